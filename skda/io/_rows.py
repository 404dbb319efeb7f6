"""Delimited text and workbooks become numbered rows of text cells."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from skda._inputs.messages import listed
from skda.io import _files
from skda.io._files import ReadError, check_size, parsing
from skda.io._record import Record

_INVISIBLE = re.compile("[\ufeff\u200b]")


class Row(NamedTuple):
    """A row that is not empty, and its line in the file."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def normalised(text: str) -> str:
    """Give text that looks the same the same characters."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def text_rows(data: bytes, encoding: str) -> tuple[list[Row], str]:
    """Return the rows of delimited text, and its separator."""
    try:
        text = normalised(data.decode(encoding))
    except (UnicodeError, LookupError) as error:
        raise ReadError(
            f"It is not {encoding} text ({error}). Save it as UTF-8, or give its encoding: "
            "Excel writes 'cp1252' or 'utf-16'."
        ) from error
    if "\0" in text:
        raise ReadError("It holds NUL characters, so it is binary or UTF-16. Save it as UTF-8 text.")
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)
    lines = io.StringIO(text, newline="")
    separator = _separator(list(islice((line for line in lines if line.strip()), 60)))
    check_size(text.count(separator), _files.MAX_CELLS, "cells")
    lines.seek(0)
    reader = _reader(lines, separator)
    try:
        return _kept((reader.line_num, list(map(str.strip, cells))) for cells in reader), separator
    except csv.Error as error:
        raise ReadError(
            f"Line {reader.line_num} cannot be split into cells ({error}). "
            "Look for an unclosed quotation mark on or above it."
        ) from error


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _separator(lines: list[str]) -> str:
    """Choose the separator that splits most lines alike. R's header may be one field short."""

    def agreement(separator: str) -> int:
        widths = Counter(_width(line, separator) for line in lines)
        return max(
            (n + widths[width - 1] * (width > 2) for width, n in widths.items() if width > 1), default=0
        )

    scores = {separator: agreement(separator) for separator in "\t;,"}
    if not any(scores.values()):
        return " "
    # Commas and semicolons are common inside cells; tabs are not.
    tabbed = sum("\t" in line for line in lines) > len(lines) / 2
    return "\t" if tabbed else max(scores, key=scores.__getitem__)


def _width(line: str, separator: str) -> int:
    try:
        return len(next(_reader([line], separator)))
    except csv.Error:
        return 0


def _kept(rows: Iterable[tuple[int, list[str]]]) -> list[Row]:
    """Drop empty rows, and stop as soon as the rectangle around the others is too large."""
    kept, width, scanned = [], 0, 0
    for line, cells in rows:
        scanned += len(cells)
        if any(cells):
            kept.append(Row(line, cells))
            width = max(width, len(cells))
        if max(scanned, len(kept) * width) > _files.MAX_CELLS or line > _files.MAX_IDS:
            check_size(line, _files.MAX_IDS, "rows")
            check_size(max(scanned, len(kept) * width), _files.MAX_CELLS, "cells")
    return kept


def workbook_rows(data: bytes, sheet: str | None, record: Record) -> list[Row]:
    """Return the rows of the named worksheet, or of the first visible one that has any."""
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet is not None:
            if sheet not in book.sheetnames:
                raise ReadError(f"It has no sheet {sheet!r}. Sheets: {listed(book.sheetnames, 20)}.")
            return _kept(_worksheet_cells(book[sheet]))
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        for position, page in enumerate(visible):
            if rows := _kept(_worksheet_cells(page)):
                others = [other.title for other in visible[position + 1 :]]
                record.leave_out("sheets", others, f"the worksheets after {page.title!r}")
                return rows
    return []


def _worksheet_cells(page: Any) -> Iterator[tuple[int, list[str]]]:
    page.reset_dimensions()  # The declared size is often wrong.
    for line, cells in enumerate(page.iter_rows(), start=1):
        yield line, ["" if cell.value is None else _cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return normalised(str(value)).strip()
