"""Warnings, and messages that name things."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from traceback import walk_stack

import pandas as pd

from skda._spelling import option

#: Nouns for units that a column's name may hold, with their plurals. They change only the wording.
_UNITS = {"mouse": "mice", "family": "families", "child": "children", "person": "people"} | {
    noun: f"{noun}s"
    for noun in (
        "animal", "block", "cage", "donor", "farm", "household", "individual", "infant", "litter", "mother",
        "pair", "participant", "patient", "pen", "plant", "plot", "rat", "reactor", "site", "subject",
        "subplot", "tank",
    )
}  # fmt: skip


class DesignWarning(UserWarning):
    """The analysis went ahead, but left something out or read it in a way that you should check."""


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Within this block, `warn` only adds its message to the list."""
    token = _held.set(messages := list[str]())
    try:
        yield messages
    finally:
        _held.reset(token)


@contextmanager
def each_warning_once(most: int = 10) -> Iterator[None]:
    """Hold the warnings of this block, and then give each distinct one once, up to `most` of them."""
    try:
        with held_warnings() as messages:
            yield
    finally:
        distinct = list(dict.fromkeys(messages))
        for message in distinct[:most]:
            warn(message)
        if len(distinct) > most:
            warn(
                f"{len(distinct) - most} more warnings are not shown. Each variable's summary has the facts."
            )


def warn(message: str) -> None:
    """Give a DesignWarning that points at the first caller outside skda, unless warnings are being held."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    outside = (
        not frame.f_globals.get("__name__", "").startswith(("skda.", "contextlib"))
        for frame, _ in walk_stack(currentframe())
    )
    level = next((k for k, found in enumerate(outside, 1) if found), 1)
    warnings.warn(message, DesignWarning, stacklevel=level)


def listed(ids: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names, and count the rest."""
    names = [str(name) for name in ids]
    shown = ", ".join(
        repr(name if len(name) <= 60 else f"{name[:28]}...{name[-28:]}") for name in names[:limit]
    )
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def check_unique(ids: Iterable[object], what: str) -> None:
    index = ids if isinstance(ids, pd.Index) else pd.Index(ids)
    if index.has_duplicates:
        raise ValueError(
            f"Duplicate {what}: {listed(index[index.duplicated()].unique())}. Make each one unique."
        )


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise ValueError(f"{option(name)} must be one of {listed(choices, 40)}; got {value!r}.")


def counted(number: int, one: str, many: str | None = None) -> str:
    """``counted(1, "sample")`` is "1 sample", and ``counted(1200, "taxon", "taxa")`` is "1,200 taxa"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def joined(names: Iterable[object], limit: int | None = None) -> str:
    """As in "a, b and c", or with a `limit` of 2, "a, b and 1 more"."""
    words = [str(name) for name in names]
    if limit is not None and len(words) > limit:
        words[limit:] = [f"{len(words) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def unit_nouns(column: str) -> tuple[str, str]:
    """What one and several of a column's units are called: cages for ``cage_id``, or else subjects."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column)]
    noun = next((word for word in reversed(words) if word in _UNITS), "subject")
    return noun, _UNITS[noun]


def counted_units(number: int, column: str, *, name_column: bool = False) -> str:
    """As in "6 cages". The column follows if asked for, or if the noun is not its own."""
    one, many = unit_nouns(column)
    text = counted(number, one, many)
    is_named = one == column.lower() if name_column else one in column.lower()
    return text if is_named or not column else f"{text} ({column})"
