"""A sheet is split into abundances and the rows and columns that describe them, a row at a time."""

import math
import re
import struct
from array import array
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.labels import label
from skda._inputs.messages import check_unique, listed
from skda._inputs.missing import is_missing_number
from skda._inputs.numerals import NumberReader, is_number
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._layouts import Layout
from skda.io._names import (
    ANNOTATIONS,
    SAMPLE_FACT,
    TOTAL,
    names_ids,
    plain_name,
    sample_facts,
)
from skda.io._record import Record
from skda.io._sheet import Sheet, is_comment

_MOST_CELLS_WIDENED = 20_000_000


class _Columns(NamedTuple):
    """Masks over a sheet's header. `began_as_text` were judged by their first rows alone."""

    values: list[bool]
    text: list[bool]
    began_as_text: list[bool]


class _Abundances(dict[str, float]):
    """The value of each cell, NaN for a blank, or a KeyError. Most cells repeat, so each is parsed once."""

    def __init__(self, reader: NumberReader) -> None:
        self.reader = reader

    def __missing__(self, cell: str) -> float:
        value = self.reader(text := cell.strip())
        if text and math.isnan(value):
            raise KeyError(text)
        if len(self) > 100_000:
            self.clear()
        return self.setdefault(cell, int(value) if value.is_integer() else value)


@dataclass
class _Scan:
    """The rows of abundances with their text cells, and the rows that hold something else."""

    values: array = field(default_factory=lambda: array("i"))
    ids: list[str] = field(default_factory=list)
    lines: array = field(default_factory=lambda: array("q"))
    text: list[str] = field(default_factory=list)
    text_rows: dict[str, list[str]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def add(self, row: list[float]) -> None:
        """Counts take four bytes each, until a value needs eight."""
        try:
            self.values.frombytes(struct.pack(f"{len(row)}{self.values.typecode}", *row))
        except struct.error:
            self.values = array("d", self.values)
            self.values.fromlist(row)


def sheet_table(layout: Layout, named: Collection[str], decimal: str | None, record: Record) -> FeatureTable:
    """Read the abundances. `named` are the metadata's columns, as plain names, which are never taxa."""

    def is_skipped(name: str) -> bool:
        return bool(TOTAL.fullmatch(name)) or (plain_name(name) in named and name.lower() not in ANNOTATIONS)

    sheet = layout.sheet.where(lambda cells: not _is_remark(cells))
    columns = _sort_columns(sheet, is_skipped)
    reader = NumberReader()
    scan = _scan(sheet, columns, is_skipped, reader)
    mark = reader.settled_mark("The table", sheet.page.marks_like(reader.ambiguous.values()), decimal)
    if mark == "," and reader.ambiguous:
        del scan
        scan = _scan(sheet, columns, is_skipped, NumberReader(","))
    totals = list(filter(TOTAL.fullmatch, scan.skipped))
    record.leave_out("totals", totals, "rows and columns of totals")
    copies = [name for name in scan.skipped if name not in totals]
    record.leave_out("table_columns", copies, "the table's own copies of metadata columns")
    data = _assembled(scan, sheet.header, columns)
    table = FeatureTable(data, layout.format, layout.orientation, sheet.header[0], sheet.page)
    is_fact = sample_facts(scan.ids, True) if scan.text_rows else np.zeros(len(scan.ids), dtype=bool)
    for row in np.flatnonzero(is_fact):
        table.data.var[scan.ids[row]] = list(map(label, table.data.X[row]))
    table.keep(samples=~is_fact)
    _fill_blanks(table.data, np.array(scan.lines)[~is_fact], record)
    return table


def _is_text(cells: Sequence[str]) -> bool:
    """Whether cells hold words and no number."""
    if any(map(is_number, filter(None, map(str.strip, cells)))):
        return False
    return any(re.search(r"[^\W\d]", cell) and not is_missing_number(cell.strip()) for cell in cells)


def _is_remark(cells: list[str]) -> bool:
    """A comment of several cells, such as MetaPhlAn 2's second header."""
    return is_comment(cells) and (names_ids(cells[0].strip()) or _is_text(cells[1:]))


def _sort_columns(sheet: Sheet, is_skipped: Callable[[str], bool]) -> _Columns:
    names = sheet.header[1:]
    check_unique(names, "IDs in the header")
    kept = ~np.array(list(map(is_skipped, names)))
    words = np.array([_is_text(sheet.top_of(j)) for j in range(1, len(sheet.header))])
    known = np.array([name.lower() in ANNOTATIONS for name in names]) | sample_facts(names, bool(words.any()))
    if not (values := kept & ~words & ~known).any():
        raise ReadError(
            "It has no column of numbers. Check that this is the feature table, not the metadata."
        )
    masks = (values, kept & ~values, kept & words & ~known)
    return _Columns(*([False, *mask.tolist()] for mask in masks))


def _scan(sheet: Sheet, columns: _Columns, is_skipped: Callable[[str], bool], reader: NumberReader) -> _Scan:
    abundances = _Abundances(reader)
    scan = _Scan(skipped=list(filter(is_skipped, sheet.header[1:])))
    for line, cells in sheet.rows():
        name, numbers = cells[0].strip(), list(compress(cells, columns.values))
        if not name:
            raise ReadError(f"Line {line} has no ID in its first cell. Name or remove the row.")
        if is_skipped(name):
            scan.skipped.append(name)
        elif SAMPLE_FACT.fullmatch(name) or _is_text(numbers):
            scan.text_rows[name] = list(map(str.strip, numbers))
            if set(scan.text_rows[name]) <= set(sheet.header):
                raise ReadError(f"Line {line} is a second header. Join the two tables by their column names.")
        else:
            try:
                scan.add(list(map(abundances.__getitem__, numbers)))
            except KeyError as error:
                j = next(
                    j for j, cell in enumerate(cells) if columns.values[j] and cell.strip() == error.args[0]
                )
                raise _not_a_number(line, name, sheet.header[j], error.args[0]) from None
            scan.ids.append(name)
            scan.lines.append(line)
            scan.text.extend(map(str.strip, compress(cells, columns.text)))
    return scan


def _not_a_number(line: int, row: str, column: str, text: str) -> ReadError:
    found = f"{listed([text])}, which is not a number," if text else "an empty cell"
    return ReadError(
        f"Line {line} ({listed([row])}) has {found} in column {listed([column])}. "
        "Every abundance must be a number; write 0 for absence."
    )


def _assembled(scan: _Scan, header: list[str], columns: _Columns) -> AnnData:
    if not scan.ids:
        raise ReadError("It has no row of numbers. Check that this is the feature table, not the metadata.")
    check_unique(scan.ids, "IDs in the first column")
    text = np.array(scan.text, dtype=object).reshape(len(scan.ids), sum(columns.text))
    rows = pd.DataFrame(text, scan.ids, list(compress(header, columns.text)))
    for name in compress(header, columns.began_as_text):
        if any(map(is_number, rows[name])):
            i = next(i for i, cell in enumerate(rows[name]) if cell and not is_number(cell))
            raise _not_a_number(scan.lines[i], scan.ids[i], name, rows[name].iloc[i])
    values = np.asarray(scan.values).reshape(len(scan.ids), -1)
    if values.size <= _MOST_CELLS_WIDENED:
        values = values.astype(float, copy=False)
    return AnnData(values, rows, pd.DataFrame(scan.text_rows, list(compress(header, columns.values))))


def _fill_blanks(data: AnnData, lines: np.ndarray, record: Record) -> None:
    """Some programs and people leave zeros blank. Beside written zeros, a blank is a missing value."""
    if not data.X.size or not np.isnan(data.X.min()):
        return
    has_zeros, blank = not data.X.all(), np.isnan(data.X)
    i, j = np.unravel_index(blank.argmax(), blank.shape)
    is_cut_short = i == len(blank) - 1 and blank[i, j:].all() and blank.shape[1] - j > 1
    if has_zeros or is_cut_short:
        raise _not_a_number(lines[i], data.obs_names[i], data.var_names[j], "")
    data.X[blank] = 0
    record.notes.append(f"The table has no zeros, so its {blank.sum():,} empty cells are read as zeros.")
