"""Metadata columns of text become numbers, dates or labels.

A doubtful column stays as written, and is refused by an analysis that uses it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skda._inputs.model.terms import stored_name
from skda._inputs.sheet.columns import CODE
from skda._inputs.sheet.dates import readings, to_dates
from skda._inputs.sheet.labels import as_written, label, other_spellings, tidied
from skda._inputs.sheet.missing import INSDC, MISSING, is_missing_number, missing_labels, number_codes
from skda._inputs.sheet.numerals import Doubt, NumberReader, is_number, quantities, to_floats
from skda._messages import check_unique, listed
from skda._spelling import option
from skda.io._record import Record
from skda.io._rows import Page

_NAMES_SUBJECTS = re.compile(r"((.*[\W_])?id|(subject|patient|participant)(id)?)", re.IGNORECASE)
_SCHEMES = {"": MISSING, "insdc:missing": INSDC}


@dataclass(frozen=True)
class Conventions:
    """The options of `read` that say how cells are meant."""

    missing: Any
    merge_labels: bool
    decimal: str | None
    date_order: str | None

    def is_missing(self, column: pd.Series) -> pd.Series:
        """Which cells hold one of the user's codes. As numbers, -9 and -9.0 are one code."""
        codes, name = self.missing, stored_name(str(column.name))
        if isinstance(codes, Mapping):
            codes = next((own for key, own in codes.items() if stored_name(str(key)) == name), None)
        wanted = {_code(code) for code in (codes if is_list_like(codes) else [codes]) if code is not None}
        return column.isin([cell for cell in column.unique() if wanted and _code(cell) in wanted])


def _code(cell: object) -> str:
    return re.sub(r"(?<=\d)[.,]0$", "", tidied(label(cell)))


class Declared(NamedTuple):
    """A column's QIIME 2 type and its scheme of missing values. Either may be empty."""

    type: str = ""
    missing: str = ""


def typed_columns(
    text: pd.DataFrame,
    conventions: Conventions,
    record: Record,
    page: Page,
    declared: Mapping[str, Declared],
) -> pd.DataFrame:
    """Convert each column. The columns together may settle the decimal mark, and day against month."""
    cells = {name: _without_missing(text[name], declared.get(name, Declared()), conventions) for name in text}
    survey, orders = NumberReader(), set[str]()
    for column in cells.values():
        labels = set(column.dropna())
        if sum(map(is_number, labels)) > len(labels) / 2:
            list(map(survey, labels if page.separator else labels & page.typed_as_text))
        elif len(fitting := readings(labels)) == 1:
            orders.update(fitting)
    conventions = replace(
        conventions,
        decimal=conventions.decimal or (next(iter(survey.proofs)) if len(survey.proofs) == 1 else None),
        date_order=conventions.date_order or (orders.pop() if len(orders) == 1 else None),
    )
    typed = {
        name: _typed(cells[name], declared.get(name, Declared()), conventions, page, record) for name in text
    }
    return storable(pd.DataFrame(typed, index=text.index), record)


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


def _without_missing(column: pd.Series, declared: Declared, conventions: Conventions) -> pd.Series:
    column = column.map(tidied).astype(object)
    pattern = _SCHEMES.get(declared.missing)
    missing = {"", *(filter(pattern.fullmatch, set(column)) if pattern else ())}
    return column.mask(column.isin(missing) | conventions.is_missing(column))


def _typed(
    cells: pd.Series, declared: Declared, conventions: Conventions, page: Page, record: Record
) -> pd.Series:
    name, counts = str(cells.name), Counter(cells.dropna())
    measured = {text: n for text, n in counts.items() if declared.missing or not is_missing_number(text)}
    is_id, is_categorical = bool(_NAMES_SUBJECTS.fullmatch(name)), declared.type == "categorical"
    if not counts:
        return cells.astype("category" if is_categorical else float)
    if measured and all(map(is_number, measured)) and _are_codes(is_id, measured, declared):
        codes = cells.where(cells.isin(measured.keys() - missing_labels(counts)))
        record.notes += [f"Column {name!r} is read as labels: its numbers look like codes."] * (
            not declared.type
        )
        return _marked(codes, record) if is_categorical else codes.astype("category")
    if is_id and not all(map(is_number, measured)):
        return _labels(cells, declared, conventions, record)
    try:
        if dates := to_dates(
            name, sorted(measured.keys() - missing_labels(measured)), conventions.date_order
        ):
            return cells.map({text: _iso(moment) for text, moment in dates.items()}).astype("category")
        if not is_categorical and (found := quantities(name, measured)):
            units = {quantity.unit for quantity in found.values()} - {""}
            record.notes += [f"Column {name!r} is read as numbers in {unit!r}." for unit in units]
            return _numbers(
                cells.map(to_floats(name, found, page.marks_like(found), conventions.decimal)), record
            )
        if declared.type == "numeric":
            odd = listed(text for text in measured if not is_number(text))
            raise Doubt(f"Column {name!r} is declared numeric but holds {odd}, so it is read as labels.")
    except Doubt as doubt:
        record.warn(f"{doubt} This matters only if an analysis uses the column.")
        return cells.astype("category")
    return _labels(cells, declared, conventions, record)


def _iso(moment: pd.Timestamp) -> str:
    return moment.tz_localize(None).isoformat(" ").removesuffix(" 00:00:00")


def _are_codes(is_id: bool, numbers: Iterable[str], declared: Declared) -> bool:
    if declared.type:
        return declared.type == "categorical"
    dotted = [text for text in numbers if "." in text]
    return any(map(CODE.fullmatch, numbers)) or (
        is_id and len({text.rstrip("0") for text in dotted}) < len(dotted)
    )


def _numbers(values: pd.Series, record: Record) -> pd.Series:
    values = values.astype(float)
    if codes := number_codes(values.to_numpy()).certain:
        record.notes.append(f"In column {values.name!r}, {listed(map(label, codes))} is read as missing.")
        values = values.mask(values.isin(codes))
    is_whole = ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return values.astype(np.int64) if is_whole else values


def _labels(cells: pd.Series, declared: Declared, conventions: Conventions, record: Record) -> pd.Series:
    """Make a categorical without codes for missing, in which each label has its most common spelling."""
    if not declared.missing and (codes := missing_labels(Counter(cells.dropna()))):
        record.notes.append(f"In column {cells.name!r}, {listed(sorted(codes))} is read as missing.")
        cells = cells.mask(cells.isin(codes))
    merged = other_spellings(Counter(cells.dropna()))
    if merged and conventions.merge_labels:
        changes = ", ".join(f"{old!r} as {new!r}" for old, new in list(merged.items())[:5])
        record.warn(
            f"Column {cells.name!r} spells {len(set(merged.values()))} label(s) in several ways. "
            f"Read {changes}. If they are different groups, use {option('merge_labels', False)}."
        )
        cells = cells.map(lambda text: merged.get(text, text))
    is_literal = declared.missing and any(map(is_missing_number, cells.dropna()))
    return (
        _marked(cells, record)
        if is_literal or (merged and not conventions.merge_labels)
        else cells.astype("category")
    )


def _marked(cells: pd.Series, record: Record) -> pd.Series:
    record.as_written.append(stored_name(str(cells.name)))
    return as_written(cells.astype("category"))


def stored_columns(
    stored: pd.DataFrame, marked: Iterable[str], conventions: Conventions, record: Record
) -> pd.DataFrame:
    """An h5ad's columns keep their types, lose the user's codes and regain the marks that h5ad drops."""
    obs = stored.copy()
    for name in obs:
        if (missing := conventions.is_missing(obs[name])).any():
            obs[name] = obs[name].mask(missing)
        if name in marked:
            obs[name] = _marked(obs[name], record)
    return obs
