"""Typing a file's metadata columns, by the rules that an analysis applies to any text.

A column that would raise an error or a warning stays text, so only an analysis that uses it reports that.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skda._design.model.terms import stored_name
from skda._inputs.metadata.columns import Notation, from_text, written_unit
from skda._inputs.metadata.dates import readings
from skda._inputs.metadata.labels import label
from skda._inputs.metadata.missing import INSDC, MISSING, is_missing_number
from skda._inputs.metadata.numbers import AmbiguousText, Marks, is_number, to_floats
from skda._messages import check_unique, held_warnings, listed
from skda.io._files import ReadError
from skda.io._record import Record

_NAMES_SUBJECTS = re.compile(r"((.*[\W_])?id|(subject|patient|participant)(id)?)", re.IGNORECASE)
_SCHEMES = {"": MISSING, "insdc:missing": INSDC}
_BLANK = re.compile("")


@dataclass(frozen=True)
class Conventions:
    """The options of `read` that say how cells are meant."""

    missing: Any
    merge_labels: bool
    decimal: str | None
    date_order: str | None

    def without_codes(self, column: pd.Series) -> pd.Series:
        """Empty the cells that hold one of the user's codes. As numbers, -9 and -9.0 are one code."""
        codes = self.missing
        if isinstance(codes, Mapping):
            by_name = {stored_name(str(name)).casefold(): value for name, value in codes.items()}
            codes = by_name.get(stored_name(str(column.name)).casefold())
        wanted = {_code(code) for code in (codes if is_list_like(codes) else [codes]) if code is not None}
        found = [cell for cell in column.unique() if _code(cell) in wanted] if wanted else []
        return column.mask(column.isin(found)) if found else column


def _code(cell: object) -> str:
    return re.sub(r"(?<=\d)[.,]0$", "", label(cell).strip())


class Declared(NamedTuple):
    """A column's QIIME 2 type and its scheme of missing values. Either may be empty."""

    type: str = ""
    missing: str = ""


def typed_columns(
    text: pd.DataFrame,
    conventions: Conventions,
    separator: str | None,
    declared: Mapping[str, Declared],
    record: Record,
) -> pd.DataFrame:
    said = {name: declared.get(name, Declared()) for name in text}
    cells = {name: conventions.without_codes(_without_missing(text[name], said[name])) for name in text}
    notation = _notation(cells, conventions, separator)
    typed = {name: _typed(cells[name], said[name], notation, conventions.merge_labels) for name in text}
    for name, column in typed.items():
        labels = [cell for cell in cells[name].dropna().unique() if not is_missing_number(cell)]
        numbers = list(filter(is_number, labels))
        if len(numbers) == len(labels) or said[name].type:
            continue
        if column.dtype.kind in "if":
            record.units[stored_name(name)] = written_unit(labels)
        elif numbers:
            with suppress(AmbiguousText):
                marks = Marks()
                marks.find_numbers(numbers)
                mark = marks.decimal_mark("", separator, notation.decimal)
                record.numbers_among_words[stored_name(name)] = mark
    return pd.DataFrame(typed, index=text.index)


def _without_missing(column: pd.Series, declared: Declared) -> pd.Series:
    pattern = _SCHEMES.get(declared.missing, _BLANK)
    tidied = {cell: " ".join(cell.split()) for cell in column.dropna().unique()}
    kept = {cell: text for cell, text in tidied.items() if text and not pattern.fullmatch(text)}
    return pd.Series([kept.get(cell, np.nan) for cell in column], column.index, object, column.name)


def _notation(columns: Mapping[str, pd.Series], conventions: Conventions, separator: str | None) -> Notation:
    """The columns together may settle the decimal mark, and day against month."""
    marks = Marks()
    orders: set[str] = set()
    for column in columns.values():
        labels = column.dropna().unique()
        if sum(map(is_number, labels)) > len(labels) / 2:
            marks.find_numbers(labels if separator else [])  # a worksheet's numbers have no notation
        elif len(fitting := readings(labels)) == 1:
            orders.update(fitting)
    return Notation(
        separator,
        conventions.decimal or (min(marks.proofs) if len(marks.proofs) == 1 else None),
        conventions.date_order or (min(orders) if len(orders) == 1 else None),
    )


def _typed(text: pd.Series, declared: Declared, notation: Notation, merge_labels: bool) -> pd.Series:
    labels = text.dropna().unique()
    if declared.type == "categorical" and not readings(labels):  # QIIME 2 has no type for dates
        return text.astype("category")
    if not len(labels):
        return text.astype(float)
    if declared.type == "numeric" and all(map(is_number, labels)):
        with suppress(AmbiguousText):
            marks = Marks()
            marks.find_numbers(labels)
            numbers = to_floats(labels, marks.decimal_mark("", ",", notation.decimal))
            return _narrowed(text.map(dict(zip(labels, numbers, strict=True))))
    if _has_decimal_ids(text) or (declared.missing and any(map(is_missing_number, labels))):
        return text.astype("category")
    try:
        with held_warnings() as joined_spellings:
            typed = from_text(text, notation)
    except AmbiguousText:
        return text
    if typed.dtype.kind == "f":
        return _narrowed(typed)
    if declared.type == "numeric":
        odd = listed(cell for cell in labels if not is_number(cell))
        raise ReadError(
            f"Column {text.name!r} is declared numeric, but holds {odd}. Correct the #q2:types row."
        )
    if typed.dtype.kind == "M":  # h5ad cannot store dates
        return typed.dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00").astype(object)
    if joined_spellings:
        return text if merge_labels else text.where(typed.notna()).astype("category")
    return typed if typed.count() == text.count() else text


def _has_decimal_ids(text: pd.Series) -> bool:
    """Whether these are subject IDs that would coincide as numbers, as 1.1 and 1.10 would."""
    dotted = [cell for cell in text.dropna().unique() if "." in cell]
    is_id = _NAMES_SUBJECTS.fullmatch(str(text.name))
    return bool(is_id) and len({cell.rstrip("0") for cell in dotted}) < len(dotted)


def _narrowed(numbers: pd.Series) -> pd.Series:
    values = numbers.to_numpy(dtype=float)
    is_whole = ((values == values.round()) & (abs(values) < 2**53)).all()
    return numbers.astype(np.int64 if is_whole else float)


def storable(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Rename the columns whose names h5ad cannot store."""
    names = list(map(stored_name, frame.columns))
    check_unique(names, "column names")
    for old, new in zip(frame.columns, names, strict=True):
        if old != new:
            record.notes.append(
                f"Column {old!r} is stored as {new!r}, since h5ad needs that. Both names work."
            )
    return frame.set_axis(names, axis=1)
