"""Finding the header and the body among a page's rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice
from operator import itemgetter
from sys import intern
from typing import Self

import pandas as pd

from skda.io import _files
from skda.io._cells import Cells, runs_of
from skda.io._files import ReadError, check_size
from skda.io._names import is_mothur_header, names_ids
from skda.io._rows import Page, Row

ONE_COLUMN = "It has only one column. Separate the columns with tabs, commas or semicolons."
#: More runs of adjacent columns are quicker to pick from a line that is split whole.
_FEW_RUNS = 5


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to recognise a layout by."""
    rows = map(Row.stripped, rows)
    first = list(islice(rows, 12))
    widest = max((len(row.cells) for row in first), default=1)
    wanted = min(100, 50_000 // widest + 1)
    return [*first, *islice(rows, max(0, wanted - 12))]


@dataclass(frozen=True)
class Sheet:
    """A header over rows of the same length, which are read only when asked for.

    Only the first column may lack a name. `above` are the rows above the header, comments aside.
    """

    header: list[str]
    rows: Callable[[], Iterator[Row]]
    page: Page
    above: list[Sequence[str]]

    @cached_property
    def head(self) -> list[Row]:
        return first_rows(self.rows())

    def top_of(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.head]

    def where(self, keep: Callable[[Row], bool]) -> Self:
        return replace(self, rows=lambda: filter(keep, self.rows()))

    def columns(self, chosen: Sequence[int], names: list[str] | None = None) -> Self:
        pick = itemgetter(*chosen, 0)  # which gives a tuple only for several
        runs = runs_of(chosen)

        def picked(cells: Sequence[str]) -> Sequence[str]:
            if isinstance(cells, Cells) and 0 < len(runs) <= _FEW_RUNS:
                return cells.pick(runs)
            return list(pick(cells if isinstance(cells, list) else list(cells)))[:-1]

        def rows() -> Iterator[Row]:
            if list(chosen) == list(range(len(self.header))):
                return self.rows()
            return (Row(line, picked(cells)) for line, cells in self.rows())

        return replace(self, header=names or [self.header[j] for j in chosen], rows=rows)

    def frame(self) -> pd.DataFrame:
        """All cells as text, indexed by line."""
        most = _files.MAX_TEXT_CELLS // len(self.header) + 1
        # Interned, a label that fills a column is stored once.
        rows = {line: [intern(cell.strip()) for cell in cells] for line, cells in islice(self.rows(), most)}
        check_size(
            len(rows) * len(self.header), _files.MAX_TEXT_CELLS, "cells of metadata, taxonomy or a long table"
        )
        return pd.DataFrame(list(rows.values()), list(rows), self.header, dtype=object)


def read_sheet(page: Page, header: list[str] | None = None) -> Sheet:
    """Leave out a page's titles, comments and empty columns. Give `header` if the page has none."""
    if not (head := first_rows(page.rows())):
        raise ReadError("The file is empty. Export it again.")
    start = -1 if header else _header_position(head)
    header = header or list(head[start].cells)
    body = [row.cells for row in head[start + 1 :] if not (row.is_comment and _filled(row) == 1)]
    if not body:
        raise ReadError(f"There are no rows of data below the header on line {head[start].line}.")
    check_size(len(header) - 1, _files.MAX_IDS, "columns")
    if _lacks_corner(header, body):
        header = ["", *header]
    first = min(next(j for j, cell in enumerate(cells) if cell) for cells in [header, *body])
    used = [j for j, name in enumerate(header) if name or j == first]
    above = [row.cells[first : used[-1] + 1] for row in head[: max(start, 0)] if not row.is_comment]
    return Sheet([header[j] for j in used], lambda: _body(page, start + 1, used), page, above)


def _body(page: Page, start: int, used: list[int]) -> Iterator[Row]:
    named = set(used)
    width = len(used)
    for count, row in enumerate(islice(page.rows(), start, None), start=1):
        check_size(count, _files.MAX_IDS, "rows")
        check_size(count * (width - 1), _files.MAX_CELLS, "cells")
        if not row.is_comment and len(row.cells) >= width == used[-1] + 1:
            if len(row.cells) == width:
                yield row
                continue
            if not any(map(str.strip, row.cells[width:])):  # as when lines end with a separator
                yield Row(row.line, row.cells[:width])
                continue
        cells = list(row.cells)
        filled = list(compress(range(len(cells)), map(str.strip, cells)))
        stray = [j for j in filled if j not in named]
        if row.is_comment and (stray or len(filled) == 1):
            continue
        if stray:
            raise ReadError(
                f"Line {row.line} has {cells[stray[0]]!r} in column {stray[0] + 1}, which has no "
                "name. Name it in the header, or put quotes around cells that contain the separator."
            )
        padded = cells + [""] * used[-1]
        yield Row(row.line, [padded[j] for j in used])


def _header_position(rows: list[Row]) -> int:
    """Return the position of the first row that names IDs, or is about as full as the data below it."""
    if is_mothur_header(rows[0].cells):  # whose rows may start with "ASV"
        return 0
    filled = list(map(_filled, rows))
    is_data = [names_ids(row.cells[0]) or not row.is_comment for row in rows]
    counts = Counter(compress(filled, is_data)) or Counter(filled)
    full = max((cells for cells, n in counts.items() if n > 1 and cells > 1), default=max(counts))
    if full < 2 and not any(names_ids(row.cells[0]) for row in rows):
        raise ReadError(ONE_COLUMN)
    # QIIME allows comments of any width above its header.
    named = is_data.index(True) if any(is_data) else 0
    for k in range(named if names_ids(rows[named].cells[0]) else 0, len(rows)):
        row = rows[k]
        after = min(k + 1, len(rows) - 1)
        is_above_ids = names_ids(rows[after].cells[0])
        if names_ids(row.cells[0]):
            # A MetaPhlAn profile has "#SampleID" on the line above its "#clade_name" header.
            if filled[k] > full / 2 and not (is_above_ids and filled[after] > filled[k]):
                return k
        elif is_above_ids and filled[after] >= full and "metaphlan" not in rows[after].cells[-1].lower():
            continue
        elif filled[k] >= min(full, max(3, 0.75 * full)):
            return k
        elif filled[k] == full - 1 and rows[after].line == row.line + 1 and not row.is_comment:
            may_be_from_r = k == 0 and filled[after] >= full
            if not row.cells[0] or may_be_from_r:
                return k
    return 0


def _lacks_corner(header: list[str], body: list[Sequence[str]]) -> bool:
    """Whether the header has no field above the row names, as R writes it."""
    if any(len(cells) != len(header) + 1 for cells in body) or not any(cells[-1] for cells in body):
        return False
    # Before a named ID column, the extra field must be a row number or that ID again.
    repeats = (cells[0] in (str(number), cells[1]) for number, cells in enumerate(body, start=1))
    return not names_ids(header[0]) or all(repeats)
