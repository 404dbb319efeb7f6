"""Finding the header and the body among a file's rows."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skda.io._files import ZIP, ReadError
from skda.io._record import Record
from skda.io._rows import Row, text_rows, workbook_rows

SAMPLE_HEADER = re.compile(r"#?\s*samples?([ _.-]?(id|name)s?)?", re.IGNORECASE)
TAXON_HEADER = re.compile(
    r"#?\s*(otu|asv|feature|taxon|taxa|taxonomy|clade|species|genus|pathway|gene family)s?"
    r"([ _.-]?(id|name))?",
    re.IGNORECASE,
)


def names_ids(cell: str) -> bool:
    """Whether a header cell is a usual name for a column of IDs."""
    return bool(SAMPLE_HEADER.fullmatch(cell) or TAXON_HEADER.fullmatch(cell)) or cell.lower() in (
        "id",
        "#id",
    )


@dataclass(frozen=True)
class Sheet:
    """A header over a rectangle of text cells. Only the first column may lack a name."""

    header: list[str]
    cells: np.ndarray
    lines: np.ndarray
    separator: str | None  # None for a workbook

    def column(self, name: str) -> np.ndarray:
        return self.cells[:, self.header.index(name)]

    def rows(self, chosen: Any) -> Self:
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

    def columns(self, chosen: list[int]) -> Self:
        return replace(self, header=[self.header[j] for j in chosen], cells=self.cells[:, chosen])


def read_sheet(data: bytes, record: Record, *, encoding: str, sheet: str | None = None) -> Sheet:
    """Read delimited text or a workbook, without its title rows, comments and empty rows and columns."""
    separator = None
    if data.startswith(ZIP):
        rows = workbook_rows(data, sheet, record)
    else:
        rows, separator = text_rows(data, encoding)
    if not rows:
        raise ReadError("The file is empty. Export it again.")
    start = _header_position(rows[:100])
    titles = [" ".join(filter(None, row.cells)) for row in rows[:start] if not _is_comment(row)]
    record.leave_out("title_rows", titles, "lines above the header")
    body = [row for row in rows[start + 1 :] if not (row.filled == 1 and _is_comment(row))]
    if not body:
        raise ReadError(f"There are no rows of data below the header on line {rows[start].line}.")
    header = rows[start].cells
    if _lacks_corner(header, body):
        header = ["", *header]
    return _rectangle(header, body, separator)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "```"))


def _header_position(rows: list[Row]) -> int:
    """Return the position of the first row that is about as full as the data below it."""
    counts = Counter(row.filled for row in rows)
    full = max((filled for filled, n in counts.items() if n > 1 and filled > 1), default=max(counts))
    if full < 2:
        raise ReadError("It has only one column. Separate the columns with tabs, commas or semicolons.")
    for position, (row, below) in enumerate(zip(rows, [*rows[1:], rows[-1]], strict=True)):
        if names_ids(row.cells[0]):
            # A MetaPhlAn profile has "#SampleID" on the line above its "#clade_name" header.
            if row.filled > full / 2 and not (names_ids(below.cells[0]) and below.filled > row.filled):
                return position
        elif names_ids(below.cells[0]) and below.filled >= full:
            continue
        elif row.filled >= min(full, max(3, 0.75 * full)):
            return position
        elif row.filled == full - 1 and below.line == row.line + 1 and not _is_comment(row):
            may_be_from_r = position == 0 and below.filled >= full
            if not row.cells[0] or may_be_from_r:
                return position
    return 0


def _lacks_corner(header: list[str], body: list[Row]) -> bool:
    """Whether the header has no field above the row names, as R writes it."""
    if any(len(row.cells) != len(header) + 1 for row in body) or not any(row.cells[-1] for row in body):
        return False
    # Before a named ID column, the extra field must be a row number or that ID again.
    repeats = (row.cells[0] in (str(number), row.cells[1]) for number, row in enumerate(body, start=1))
    return not names_ids(header[0]) or all(repeats)


def _rectangle(header: list[str], body: list[Row], separator: str | None) -> Sheet:
    width = max(len(header), *(len(row.cells) for row in body))
    header = header + [""] * (width - len(header))
    cells = np.full((len(body), width), "", dtype=object)
    for i, row in enumerate(body):
        cells[i, : len(row.cells)] = row.cells
    sheet = Sheet(header, cells, np.array([row.line for row in body]), separator)
    used = [j for j, name in enumerate(header) if name or any(cells[:, j])]
    for j in used[1:]:
        if not header[j]:
            i = np.flatnonzero(cells[:, j] != "")[0]
            raise ReadError(
                f"Line {sheet.lines[i]} has {cells[i, j]!r} in column {j + 1}, which has no name. "
                "Name it in the header, or put quotes around cells that contain the separator."
            )
    return sheet if len(used) == width else sheet.columns(used)
