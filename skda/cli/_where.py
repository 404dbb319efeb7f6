"""``--where``: conditions on the metadata choose the samples."""

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skda._design.model.terms import find_column
from skda._inputs.metadata.columns import in_days, interpreted
from skda._inputs.metadata.labels import label
from skda._inputs.metadata.order import with_text_restored
from skda._messages import listed
from skda.cli._words import split_at

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS = ("=", "==", "!=", *_ORDERS)


def chosen_samples(
    metadata: pd.DataFrame, conditions: Sequence[str], uns: Mapping[str, Any] | None = None
) -> np.ndarray:
    """All conditions must hold, except that the values named for one column are alternatives.

    `uns` tells which columns hold words beside their numbers. They can be compared with a number once
    the other conditions have removed the words.
    """
    uns = uns or {}
    mixed = uns.get("skda_read", {}).get("numbers_among_words", {})
    parsed = {condition: _parse(condition, list(metadata.columns)) for condition in conditions}
    keep = np.ones(len(metadata), bool)
    named = dict[str, np.ndarray]()
    for name, sign, text in parsed.values():
        if sign in _ORDERS:
            continue
        column = interpreted(metadata[name].astype("category") if name in mixed else metadata[name])
        is_among = _is_among(column.rename(name), text)
        if sign == "!=":
            keep &= ~is_among & column.notna().to_numpy()
        else:
            named[name] = named.get(name, False) | is_among
    for has_named_value in named.values():
        keep &= has_named_value
    for condition, (name, sign, text) in parsed.items():
        if sign in _ORDERS and keep.any():
            rows = keep.copy() if name in mixed else np.ones(len(keep), bool)
            column = interpreted(with_text_restored(metadata.loc[rows, [name]], uns)[name]).rename(name)
            keep[rows] &= _ORDERS[sign](_numbers(column, condition), _as_number(text, column))
    if not keep.any():
        raise ValueError(f"No sample meets --where {listed(conditions, 20)}.")
    return keep


def _parse(condition: str, columns: list[str]) -> tuple[str, str, str]:
    if (parts := split_at(condition, _SIGNS, partial(find_column, columns=columns))) is None:
        raise ValueError(
            f"--where {condition!r} must be a column, one of = != < <= > >=, and a value. "
            f"The columns are {listed(columns, 40)}."
        )
    return parts


def _values(column: pd.Series) -> Any:
    """Labels, or numbers, where a date is a number of days."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    return in_days(column) if column.dtype.kind in "mM" else column.to_numpy()


def _numbers(column: pd.Series, condition: str) -> Any:
    if isinstance(values := _values(column), pd.Categorical):
        raise ValueError(
            f"--where {condition!r} needs numbers or dates, but {column.name!r} holds labels: "
            f"{listed(values.categories, 20)}. Name those to keep with =."
        )
    return values


def _as_number(text: str, column: pd.Series) -> float:
    dates = column.dtype.kind == "M"
    try:
        value = pd.to_datetime([text], format="ISO8601") if dates else [float(text)]
    except ValueError:
        kind = "dates, to be written as 2024-12-31" if dates else "numbers"
        raise ValueError(f"--where: {column.name!r} holds {kind}, and {text!r} is not one.") from None
    return in_days(pd.Series(value))[0] if dates else value[0]


def _is_among(column: pd.Series, text: str) -> np.ndarray:
    """Commas separate values, unless the whole text is one. A value that no sample has is a mistake."""
    values = _values(column)
    levels = list(values.categories) if isinstance(values, pd.Categorical) else None
    found = np.zeros(len(column), bool)
    is_one_label = levels is not None and text in levels
    words = [text] if is_one_label else [word.strip() for word in text.split(",")]
    for word in words:
        wanted = [_as_number(word, column)] if levels is None else _spellings(word, levels)
        matches = pd.Series(values).isin(wanted).to_numpy()
        if not matches.any():
            known = listed(levels or map(label, column.dropna().sort_values().unique()), 20)
            raise ValueError(f"--where: no sample has {word!r} in {column.name!r}. Its values are {known}.")
        found |= matches
    return found


def _spellings(word: str, levels: list[str]) -> list[str]:
    """The reader may have kept another case of a label, so one that differs by case alone will do."""
    alike = [level for level in levels if level.casefold() == word.casefold()]
    return alike if len(alike) == 1 else [word]
