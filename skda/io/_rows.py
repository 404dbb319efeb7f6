"""Reading delimited text and worksheets as numbered rows of text.

The `csv` module splits the text. pandas refuses a row that is longer than the first, as under a title, and it
works a column at a time, so that a table of 30,000 columns takes three times as long.
"""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from skda._spelling import option
from skda.io import _cells, _files
from skda.io._files import ZIP, ReadError, Source, check_size, parsing

_INVISIBLE = re.compile("[\ufeff\u200b]")
_HEAD_LINES = 60


class Row(NamedTuple):
    """A row that is not empty, and its line in the file."""

    line: int
    cells: Sequence[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].lstrip().startswith(("#", "```", "sep="))

    def stripped(self) -> "Row":
        return Row(self.line, list(map(str.strip, self.cells)))


class Page(NamedTuple):
    """A text file, which has a separator, or a worksheet, which has a name."""

    rows: Callable[..., Iterator[Row]]
    separator: str | None = None
    name: str = ""
    hidden: bool = False
    format: str = "xlsx"  # of a page without a separator


def normalised(text: str) -> str:
    """Normalise Unicode and remove invisible characters, so that text that looks equal compares equal."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def pages(source: Source, encoding: str) -> list[Page]:
    """The worksheets of a workbook, or the one page of a text file."""
    if source.read(4) == ZIP:
        import openpyxl

        with parsing("xlsx"), warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(source.read()), read_only=True, data_only=True)
        return [
            Page(partial(_worksheet_rows, page), None, page.title, page.sheet_state != "visible")
            for page in book.worksheets
        ]
    head = list(islice(filter(str.strip, _lines(source, encoding)), _HEAD_LINES))
    separator = _separator(head)
    # A first count, without the head, refuses a large file before it is parsed.
    cells = -sum(line.count(separator) for line in head)
    lines = -len(head)
    with source.open() as stream:
        while block := stream.read(2**20):
            codes = np.frombuffer(block, np.uint8)
            cells += int(np.count_nonzero(codes == ord(separator)))
            lines += int(np.count_nonzero(codes == ord("\n")))
    check_size(cells, _files.MAX_CELLS, "cells")
    check_size(lines, _files.MAX_IDS, "rows")
    return [Page(partial(_text_rows, source, encoding, separator), separator)]


def _lines(source: Source, encoding: str) -> Iterator[str]:
    try:
        with source.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            for line in text:
                if "\0" in line:
                    raise ReadError("It holds NUL characters, so it is binary or UTF-16. Save it as UTF-8.")
                yield normalised(line)
    except (UnicodeError, LookupError) as error:
        raise ReadError(
            f"It is not {encoding} text ({error}). Save it as UTF-8, or set {option('encoding')} "
            f"({option('metadata_encoding')} for the metadata alone): Excel writes 'cp1252' or 'utf-16'."
        ) from error


def _separator(lines: list[str]) -> str:
    """The mark that most lines have equally often. `csv.Sniffer` takes the semicolons of lineages for it."""
    if sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    counts = {mark: Counter(line.count(mark) for line in unquoted if mark in line) for mark in "\t;,"}
    agreeing = {mark: _most_agreeing_lines(lines_by_count) for mark, lines_by_count in counts.items()}
    return max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else " "


def _most_agreeing_lines(lines_by_count: Counter[int]) -> int:
    """Count the most lines that have a separator equally often, or once less, as R's header does."""
    return max((lines + lines_by_count[count - 1] for count, lines in lines_by_count.items()), default=0)


def _split(lines: Iterator[str], separator: str, indented: bool) -> Iterator[tuple[Sequence[str], int]]:
    """Each row's cells, and the line on which it ends. Once a table is seen to be wide, lines stay whole."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not indented)
    for cells in reader:
        yield cells, reader.line_num
        if len(cells) >= _cells.MANY:
            break
    last_line = reader.line_num
    for text in lines:
        if whole := _cells.unsplit(text, separator):
            last_line += 1
            yield whole, last_line
        else:
            reader = csv.reader(chain([text], lines), reader.dialect)
            cells = next(reader)
            last_line += reader.line_num
            yield cells, last_line


def _text_rows(source: Source, encoding: str, separator: str, indented: bool = False) -> Iterator[Row]:
    """`indented` keeps the spaces that cells start with."""
    line = 1
    width = 1
    try:
        for cells, last_line in _split(_lines(source, encoding), separator, indented):
            if last_line > line and max(cell.count(separator) for cell in cells) >= width - 1 > 0:
                raise csv.Error("a quoted cell holds a whole row")
            if any(map(str.strip, cells)):
                width = len(cells)
                yield Row(line, cells)
            line = last_line + 1
    except csv.Error as error:
        raise ReadError(
            f"Line {line} cannot be split into cells ({error}). Look for an unclosed quotation mark."
        ) from error


def _worksheet_rows(page: Any) -> Iterator[Row]:
    page.reset_dimensions()  # The declared size is often wrong.
    rows = enumerate(page.iter_rows(), start=1)
    scanned = 0
    while True:
        with parsing("xlsx"), warnings.catch_warnings(action="ignore"):
            line, cells = next(rows, (0, ()))
            texts = ["" if cell.value is None else _cell_text(cell) for cell in cells]
        if not line:
            return
        scanned += len(texts)
        check_size(scanned, _files.MAX_CELLS, "cells")
        check_size(line - _HEAD_LINES, _files.MAX_IDS, "rows")
        if any(texts):
            yield Row(line, texts)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float) and re.search(r"\.\d{3}$", str(value)):
        return f"{value}0"  # so that 1.234 cannot be read as 1234
    return normalised(str(value)).strip()
