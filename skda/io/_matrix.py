"""A sheet is split into abundances, which NumPy parses in chunks, and the text that describes them."""

import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.sheet.labels import label
from skda._inputs.sheet.missing import is_missing_number
from skda._inputs.sheet.numerals import CELL_BREAK, NotANumber, NumberReader, is_number
from skda._messages import check_unique, listed
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._layouts import Layout
from skda.io._names import ANNOTATIONS, SAMPLE_FACT, TOTAL, names_ids, plain_name, sample_facts
from skda.io._record import Record
from skda.io._rows import Row
from skda.io._sheet import Sheet

_CHUNK_CELLS = 50_000
_MOST_CELLS_WIDENED = 20_000_000
_CELL = re.compile(f"[^{CELL_BREAK}]+")
_NO_NUMBERS = "It has no {} of numbers. Check that this is the feature table, not the metadata."


@dataclass
class _Scan:
    """Reads a sheet whose IDs are followed by the columns of text, and then by the abundances.

    `text_columns` tells of each whether its name shows it to be text. The others only began as text.
    """

    sheet: Sheet
    text_columns: dict[str, bool]
    is_skipped: Callable[[str], bool]
    ids: list[str] = field(default_factory=list)
    lines: array = field(default_factory=lambda: array("q"))
    text: list[str] = field(default_factory=list)
    text_rows: dict[str, list[str]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def _numbers(self) -> Iterator[str]:
        """The joined abundances of each row that has some. All else is set aside."""
        for row in self.sheet.rows():
            name, *text, numbers = row.text.split(CELL_BREAK, len(self.text_columns) + 1)
            if not (name := name.strip()):
                raise ReadError(f"Line {row.line} has no ID in its first cell. Name or remove the row.")
            if self.is_skipped(name):
                self.skipped.append(name)
            elif SAMPLE_FACT.fullmatch(name) or _is_text(cell[0] for cell in _CELL.finditer(numbers)):
                self.text_rows[name] = row.cells[len(text) + 1 :]
                if set(self.text_rows[name]) <= set(self.sheet.header):
                    raise ReadError(
                        f"Line {row.line} is a second header. Join the two tables by their column names."
                    )
            else:
                self.ids.append(name)
                self.lines.append(row.line)
                self.text.extend(map(str.strip, text))
                yield numbers

    def read(self, reader: NumberReader) -> AnnData:
        rows, columns = self._numbers(), self.sheet.header[len(self.text_columns) + 1 :]
        values: array = array("i")  # Counts take four bytes each, until a value needs eight.
        while chunk := list(islice(rows, _CHUNK_CELLS // len(columns) + 1)):
            try:
                numbers = reader.read_all(CELL_BREAK.join(chunk), "The table")
            except NotANumber as error:
                i, j = divmod(len(values) + error.args[0], len(columns))
                raise _not_a_number(self.lines[i], self.ids[i], columns[j], error.args[1]) from None
            if values.typecode == "i" and not ((abs(numbers) < 2**31) & (numbers == numbers.round())).all():
                values = array("d", values)
            values.frombytes(numbers.astype(values.typecode).tobytes())
        if not self.ids:
            raise ReadError(_NO_NUMBERS.format("row"))
        check_unique(self.ids, "IDs in the first column")
        text = np.array(self.text, dtype=object).reshape(len(self.ids), len(self.text_columns))
        for (name, is_known), cells in zip(self.text_columns.items(), text.T, strict=True):
            if not is_known and any(map(is_number, cells)):
                i = next(i for i, cell in enumerate(cells) if cell and not is_number(cell))
                raise _not_a_number(self.lines[i], self.ids[i], name, cells[i])
        return AnnData(
            np.asarray(values, float if len(values) <= _MOST_CELLS_WIDENED else None).reshape(len(text), -1),
            pd.DataFrame(text, self.ids, list(self.text_columns)),
            pd.DataFrame(self.text_rows, columns),
        )


def sheet_table(layout: Layout, named: Collection[str], decimal: str | None, record: Record) -> FeatureTable:
    """Read the abundances. `named` are the metadata's columns, as plain names, which are never taxa."""

    def is_skipped(name: str) -> bool:
        return bool(TOTAL.fullmatch(name)) or (plain_name(name) in named and name.lower() not in ANNOTATIONS)

    sheet = layout.sheet.where(lambda row: not _is_remark(row))
    skipped = list(filter(is_skipped, sheet.header[1:]))
    sheet, text = _text_first(sheet, skipped)
    scan, reader = _Scan(sheet, text, is_skipped), NumberReader()
    data = scan.read(reader)
    mark = reader.settled_mark("The table", sheet.page.marks_like(reader.ambiguous.values()), decimal)
    if mark == "," and reader.ambiguous:
        del data
        data = _Scan(sheet, text, is_skipped).read(NumberReader(","))
    skipped += scan.skipped
    record.leave_out("totals", filter(TOTAL.fullmatch, skipped), "rows and columns of totals")
    copies = [name for name in skipped if not TOTAL.fullmatch(name)]
    record.leave_out("table_columns", copies, "the table's own copies of metadata columns")
    table = FeatureTable(data, layout.format, layout.orientation, sheet.header[0], sheet.page)
    is_fact = sample_facts(scan.ids, True) if scan.text_rows else np.zeros(len(scan.ids), dtype=bool)
    for row in np.flatnonzero(is_fact):
        data.var[scan.ids[row]] = list(map(label, data.X[row]))
    table.keep(samples=~is_fact)
    _fill_blanks(table.data, np.array(scan.lines)[~is_fact], record)
    return table


def _text_first(sheet: Sheet, skipped: list[str]) -> tuple[Sheet, dict[str, bool]]:
    """Put the columns that are no abundances after the IDs, and tell of each whether its name shows that."""
    names = sheet.header[1:]
    check_unique(names, "IDs in the header")
    kept = ~pd.Index(names).isin(skipped)
    words = [_is_text(row.cells[j] for row in sheet.head) for j in range(1, len(sheet.header))]
    known = sample_facts(names, any(words)) | [name.lower() in ANNOTATIONS for name in names]
    text, values = np.flatnonzero(kept & (known | words)), np.flatnonzero(kept & ~(known | words))
    if not len(values):
        raise ReadError(_NO_NUMBERS.format("column"))
    return sheet.columns((np.r_[-1, text, values] + 1).tolist()), {names[j]: known[j] for j in text}


def _is_text(cells: Iterable[str]) -> bool:
    """Whether cells hold words and no number."""
    has_words = False
    for cell in map(str.strip, cells):
        if is_number(cell):
            return False
        has_words = has_words or bool(re.search(r"[^\W\d]", cell) and not is_missing_number(cell))
    return has_words


def _is_remark(row: Row) -> bool:
    """A comment of several cells, such as MetaPhlAn 2's second header."""
    return row.is_comment and (names_ids(row.cells[0]) or _is_text(row.cells[1:]))


def _not_a_number(line: int, row: str, column: str, text: str) -> ReadError:
    found = f"{listed([text])}, which is not a number," if text else "an empty cell"
    return ReadError(
        f"Line {line} ({listed([row])}) has {found} in column {listed([column])}. "
        "Every abundance must be a number; write 0 for absence."
    )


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
