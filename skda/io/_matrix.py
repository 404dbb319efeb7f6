"""Splitting a text table or worksheet into its abundances and its annotations, a chunk at a time."""

from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._arrays import Floats
from skda._inputs.metadata.labels import label
from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import Marks, is_number
from skda._messages import check_unique, listed
from skda._spelling import option
from skda.io._copies import COPIES, Namesakes
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._layouts import Layout, Orientation
from skda.io._names import ANNOTATIONS, METADATA_NAME, TOTAL, are_metadata, is_text, names_ids
from skda.io._numbers import to_numbers
from skda.io._record import Record
from skda.io._rows import Row
from skda.io._sheet import Sheet

CHUNK_CELLS = 30_000
_MOST_CELLS_WIDENED = 20_000_000
_NO_NUMBERS = "It has no {} of numbers. Check that this is the feature table, not the metadata."


def _are_small_integers(numbers: np.ndarray) -> bool:
    is_whole = numbers.dtype.kind == "i" or (numbers == numbers.round()).all()
    return bool(is_whole and numbers.min() > -(2**31) and numbers.max() < 2**31)


@dataclass
class _MatrixReader:
    """Reads a sheet whose IDs are followed by the columns of text, and then by the abundances.

    `text_columns` tells of each whether its name shows it to be text. The others only began as text.
    """

    sheet: Sheet
    text_columns: dict[str, bool]
    is_skipped: Callable[[str, Sequence[str]], bool]
    metadata_names: Collection[str]
    ids: list[str] = field(default_factory=list)
    lines: array = field(default_factory=lambda: array("q"))
    text: list[str] = field(default_factory=list)
    text_rows: dict[str, list[str]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def _abundances(self) -> Iterator[Sequence[str]]:
        """Yield the abundance cells of each row, and store its ID and text. Rows of text are set aside."""
        start = len(self.text_columns) + 1
        for line, cells in self.sheet.rows():
            abundances = cells[start:]
            if not (name := cells[0].strip()):
                raise ReadError(
                    f"Line {line} has no ID in its first cell. Name or remove the row, or name the "
                    f"column of IDs with {option('table_columns')}."
                )
            if self.is_skipped(name, abundances):
                self.skipped.append(name)
            elif name in self.metadata_names or METADATA_NAME.fullmatch(name) or is_text(abundances):
                self.text_rows[name] = list(map(str.strip, abundances))
                if set(self.text_rows[name]) <= set(self.sheet.header):
                    raise ReadError(
                        f"Line {line} is a second header. Join the two tables by their column names."
                    )
            else:
                self.ids.append(name)
                self.lines.append(line)
                self.text.extend(map(str.strip, cells[1:start]))
                yield abundances

    def read(self, marks: Marks, mark: str) -> Floats:
        rows = self._abundances()
        columns = self.sheet.header[len(self.text_columns) + 1 :]
        values: array = array("i")  # Counts take four bytes each, until a value needs eight.
        while chunk := list(islice(rows, CHUNK_CELLS // len(columns) + 1)):
            numbers, words = to_numbers(chunk, marks, mark)
            if words:
                i, j = next((i, j) for i, j in np.argwhere(np.isnan(numbers)) if chunk[i][j].strip())
                raise self.refusal(len(self.ids) - len(chunk) + i, columns[j], chunk[i][j].strip())
            if values.typecode == "i" and not _are_small_integers(numbers):
                values = array("d", values)
            values.frombytes(numbers.astype(values.typecode, copy=False).data.cast("B"))
        if not self.ids:
            raise ReadError(_NO_NUMBERS.format("row"))
        for j, (name, is_known) in enumerate(self.text_columns.items()):
            cells = self.text[j :: len(self.text_columns)]
            if not is_known and any(map(is_number, cells)):
                i = next(i for i, cell in enumerate(cells) if cell and not is_number(cell))
                raise self.refusal(i, name, cells[i])
        dtype = float if len(values) <= _MOST_CELLS_WIDENED else None
        return np.asarray(values, dtype).reshape(-1, len(columns))

    def refusal(self, row: int, column: str, cell: str) -> ReadError:
        found = f"{listed([cell])}, which is not a number," if cell else "an empty cell"
        text = [name for name in (*self.text_columns, *self.text_rows) if name.lower() not in ANNOTATIONS]
        advice = "; write 0 for absence."
        if (text and not self.metadata_names) or not is_missing_number(cell):
            beside = f", such as {listed(text)}" if text else ""
            advice = f". If the file also holds sample information{beside}, {how_to_split()}"
        return ReadError(
            f"Line {self.lines[row]} ({listed([self.ids[row]])}) has {found} in column {listed([column])}. "
            f"Every abundance must be a number{advice}"
        )


def how_to_split() -> str:
    return f"name the first taxon with {option('first_taxon')}, or the last with {option('last_taxon')}."


def sheet_table(
    layout: Layout,
    named: Namesakes,
    ends: tuple[str | None, str | None],
    decimal: str | None,
    record: Record,
) -> FeatureTable:
    """Read the abundances.

    `ends` are the first and the last taxon, if the user gave them.
    """

    def is_skipped(name: str, cells: Sequence[str]) -> bool:
        return bool(TOTAL.fullmatch(name)) or (name in named and named.is_no_taxon(name, cells))

    sheet = layout.sheet.where(lambda row: not _is_remark(row))
    metadata_names, orientation = _outside(sheet, *ends) if any(ends) else (set(), layout.orientation)
    namesakes = [j for j, name in enumerate(sheet.header) if j and name in named]
    rows = [row.cells for row in sheet.columns(namesakes).rows()] if namesakes else []
    cells_of = {j: [cells[k] for cells in rows] for k, j in enumerate(namesakes)}
    skipped = [name for j, name in enumerate(sheet.header) if j and is_skipped(name, cells_of.get(j, ()))]
    sheet, text_columns = _text_first(sheet, skipped, metadata_names, layout.before_ids)
    marks = Marks()
    reader = _MatrixReader(sheet, text_columns, is_skipped, metadata_names)
    values = reader.read(marks, ".")
    # In a format of whole counts, the separator is no evidence that 1.200 has a decimal point.
    separator = None if layout.format in ("bracken", "dada2") else sheet.page.separator
    if marks.decimal_mark("The table", separator, decimal) == "," and marks.open:
        del values
        values = _MatrixReader(sheet, text_columns, is_skipped, metadata_names).read(marks, ",")
    passed_over = [*skipped, *reader.skipped]
    record.leave_out("totals", filter(TOTAL.fullmatch, passed_over), "rows and columns of totals")
    copies = [name for name in passed_over if not TOTAL.fullmatch(name)]
    record.leave_out("table_columns", copies, COPIES)

    columns = sheet.header[len(text_columns) + 1 :]
    of_rows = pd.DataFrame(
        np.array(reader.text, object).reshape(len(reader.ids), -1), reader.ids, list(text_columns)
    )
    of_columns = layout.above.reindex(columns).join(pd.DataFrame(reader.text_rows, columns))
    is_metadata = (
        are_metadata(reader.ids, True)
        if reader.text_rows and not metadata_names
        else np.zeros(len(reader.ids), bool)
    )
    for row in np.flatnonzero(is_metadata):
        of_columns[reader.ids[row]] = list(map(label, values[row]))
        values[row] = 1
    _fill_blanks(values, reader, columns, layout.format == "emu", record)
    if of_rows.index.has_duplicates:
        repeated = of_rows.index.duplicated()
        if layout.format != "lefse" and not of_rows.index[repeated].str.contains("[;|]").all():
            raise ReadError(
                f"Duplicate IDs in the first column: {listed(of_rows.index[repeated].unique())}. Make each "
                f"one unique. If another column holds the IDs, name it with {option('table_columns')}. If "
                "there is a row for each sample and taxon, name three: the samples', the taxa's and the "
                "abundances'."
            )
        record.notes.append(f"Summed the rows that share a name: {listed(of_rows.index[repeated].unique())}.")
        values = pd.DataFrame(values).groupby(of_rows.index, sort=False).sum().to_numpy(copy=True)
        of_rows = of_rows[~repeated]
        is_metadata = is_metadata[~repeated]
    corner = "" if layout.above.shape[1] else sheet.header[0]
    table = FeatureTable(AnnData(values, of_rows, of_columns), layout.format, orientation, corner)
    table.separator = sheet.page.separator
    table.skipped = (reader.skipped, skipped)
    table.declared_metadata = {*metadata_names, *layout.above}
    table.keep(samples=~is_metadata)
    return table


def _outside(sheet: Sheet, first: str | None, last: str | None) -> tuple[set[str], Orientation]:
    """The names before the first taxon and after the last, and the orientation that they show."""
    names = sheet.header[1:]
    in_header = (first or last) in names
    if not in_header:
        names = [row.cells[0].strip() for row in sheet.rows()]
    if unknown := [name for name in (first, last) if name and name not in names]:
        raise ReadError(f"It has no taxon {listed(unknown)}. Its header is {listed(sheet.header, 20)}.")
    before = names[: names.index(first)] if first else []
    after = names[names.index(last) + 1 :] if last else []
    return {*before, *after}, "samples_as_rows" if in_header else "samples_as_columns"


def _text_first(
    sheet: Sheet, skipped: list[str], metadata_names: set[str], before_ids: int
) -> tuple[Sheet, dict[str, bool]]:
    """Put the columns that are no abundances after the IDs, and tell of each whether its name shows that."""
    names = sheet.header[1:]
    check_unique(names, "IDs in the header")
    kept = ~pd.Index(names).isin(skipped)
    first_cells = zip(*(row.cells[1:] for row in sheet.head), strict=True)
    words = [is_text(cells) for cells in first_cells] if sheet.head else [False] * len(names)
    known = np.array([name in metadata_names or name.lower() in ANNOTATIONS for name in names])
    known[:before_ids] = True
    if not metadata_names:
        known |= are_metadata(names, any(words))
    text = np.flatnonzero(kept & (known | words))
    values = np.flatnonzero(kept & ~(known | words))
    if not len(values):
        raise ReadError(_NO_NUMBERS.format("column"))
    order = [0, *(text + 1).tolist(), *(values + 1).tolist()]
    return sheet.columns(order), {names[j]: known[j] for j in text}


def _is_remark(row: Row) -> bool:
    """A comment of several cells, such as MetaPhlAn 2's second header."""
    return row.is_comment and (names_ids(row.cells[0].strip()) or is_text(row.cells[1:]))


def _fill_blanks(
    values: Floats, reader: _MatrixReader, columns: list[str], format_omits_zeros: bool, record: Record
) -> None:
    """Read blank cells as zeros in a table that leaves its zeros blank, and refuse them otherwise."""
    if not np.isnan(values.min()):
        return
    blank = np.isnan(values)
    i, j = divmod(int(blank.argmax()), len(columns))
    is_cut_short = i == len(blank) - 1 and blank[i, j:].all() and len(columns) - j > 1
    zeros = values.size - np.count_nonzero(values)
    has_metadata = not reader.metadata_names and not all(
        reader.text_columns.values()
    )  # whose gaps are no zeros
    blanks_are_missing = is_cut_short or blank.sum() <= zeros or (zeros and has_metadata)
    if blanks_are_missing and not format_omits_zeros:
        raise reader.refusal(i, columns[j], "")
    values[blank] = 0
    record.notes.append(f"The table leaves its zeros blank: {blank.sum():,} empty cells are read as 0.")
