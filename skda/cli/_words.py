"""Options that take several values, and options that are given twice."""

import re
from collections.abc import Callable, Iterable, Iterator
from os.path import exists, expanduser, isdir
from typing import Any

from typer.core import TyperCommand

#: Returns the stored form of a name that it knows.
Finder = Callable[[str], str | None]

_SEPARATING_COMMA = re.compile(r",(?![^()]*\))")
_OPTION = re.compile(r"--|-[A-Za-z]")


class ListCommand(TyperCommand):
    """Reads ``--covariates age sex`` as the option given twice, and refuses two values where one fits."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)
        options = {
            name: option
            for option in self.params
            if option.param_type_name == "option" and not option.is_flag  # type: ignore[attr-defined]
            for name in option.opts
        }
        spread: list[str] = []
        single: dict[str, str] = {}
        for name, value in _pairs(args, {name: option.multiple for name, option in options.items()}):
            if name is not None and not options[name].multiple and single.setdefault(name, value) != value:
                ctx.fail(f"{name} takes one value, but was given {single[name]!r} and {value!r}.")
            spread += [value] if name is None else [name, value]
        return super().parse_args(ctx, spread)


def _pairs(args: list[str], takes_several: dict[str, bool]) -> Iterator[tuple[str | None, str]]:
    """Yield each value with the option that it belongs to, and any other word with None.

    An existing file ends an option's list of values if no table has been named yet, since it is the table.
    """
    words = iter(args)
    listing = None
    has_table = False
    for word in words:
        name, equals, attached = word.partition("=")
        if word == "--":
            yield from ((None, rest) for rest in (word, *words))
        elif name in takes_several and (value := attached if equals else next(words, None)) is not None:
            listing = name if takes_several[name] else None
            yield name, value
        elif _OPTION.match(word):
            listing = None
            yield None, word
        elif listing and (has_table or not _is_file(word)):
            yield listing, word
        else:
            listing = None
            has_table = True
            yield None, word


def _is_file(word: str) -> bool:
    """Whether `word` names an existing file or pipe."""
    return exists(expanduser(word)) and not isdir(expanduser(word))


def split_names(values: Iterable[str] | None, find: Finder = lambda name: None) -> list[str] | None:
    """Split at commas and spaces, except within a known name or a formula. A repeat counts once."""
    names: list[str] = []
    for value in values or ():
        parts = [value] if find(value) else [part.strip() for part in _SEPARATING_COMMA.split(value)]
        for part in parts:
            is_several_names = not find(part) and all(map(find, part.split()))
            names += part.split() if is_several_names else [part]
    stored_names = [find(name) or name for name in names if name not in ("+", "~")]
    return list(dict.fromkeys(stored_names)) or None


def split_at(text: str, signs: Iterable[str], find: Finder) -> tuple[str, str, str] | None:
    """The longest known name that `text` starts with, the sign after it, and the rest."""
    for end in range(len(text) - 1, 0, -1):
        sign = max((sign for sign in signs if text.startswith(sign, end)), key=len, default=None)
        if sign and (name := find(text[:end].strip())):
            return name, sign, text[end + len(sign) :].strip()
    return None
