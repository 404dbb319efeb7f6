"""Delimited text and workbooks become streams of numbered rows, through `csv` and openpyxl."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from skda._inputs.numerals import is_number
from skda._spelling import option
from skda.io import _files
from skda.io._files import ZIP, ReadError, Source, check_size, parsing

_INVISIBLE = re.compile("[\ufeff\u200b]")


class Row(NamedTuple):
    """A row that is not empty, and its line in the file. Cells may have spaces around them."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Page:
    """A text file, which has a separator, or a worksheet, which has a name.

    `typed_as_text` gathers a worksheet's numbers with a point or comma that its cells hold as text.
    """

    rows: Callable[[], Iterator[Row]] = lambda: iter(())
    separator: str | None = None
    name: str = ""
    hidden: bool = False
    typed_as_text: set[str] = field(default_factory=set)

    def marks_like(self, numbers: Iterable[str]) -> str | None:
        """The separator to judge decimal marks by. Text in a worksheet is as open as between semicolons."""
        return self.separator or (None if self.typed_as_text.isdisjoint(numbers) else ";")


def normalised(text: str) -> str:
    """Give text that looks the same the same characters."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def pages(source: Source, encoding: str) -> list[Page]:
    """The worksheets of a workbook, or the one page of a text file."""
    if source.read(4) == ZIP:
        import openpyxl

        with parsing("xlsx"), warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(source.read()), read_only=True, data_only=True)
        texts = set[str]()
        return [
            Page(
                partial(_worksheet_rows, page, texts), None, page.title, page.sheet_state != "visible", texts
            )
            for page in book.worksheets
        ]
    separator = _separator(list(islice(filter(str.strip, _lines(source, encoding)), 60)))
    cells = lines = 0
    with source.open() as stream:
        while block := stream.read(2**20):
            cells, lines = cells + block.count(separator.encode()), lines + block.count(b"\n")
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
    """Commas and semicolons are common inside cells, so take the one that most lines have equally often."""
    if sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    counts = {mark: Counter(line.count(mark) for line in unquoted if mark in line) for mark in "\t;,"}
    # R's header is one field short.
    alike = {mark: max((n + c[k - 1] for k, n in c.items()), default=0) for mark, c in counts.items()}
    return max(alike, key=alike.__getitem__) if any(alike.values()) else " "


def _text_rows(source: Source, encoding: str, separator: str) -> Iterator[Row]:
    taken: list[str] = []  # the lines of the row being read

    def lines() -> Iterator[str]:
        for line in _lines(source, encoding):
            taken.append(line)
            yield "" if re.fullmatch(r"sep=.[\r\n]+", line) else line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    width = 0
    while True:
        taken.clear()
        try:
            rows = [next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            if separator != "\t" and len(taken) > 1:
                raise ReadError(
                    f"Line {reader.line_num - len(taken) + 1} cannot be split into cells ({error}). "
                    "Look for an unclosed quotation mark."
                ) from error
            rows = []
        if not rows or (len(taken) > 1 and all(line.count(separator) >= width - 1 > 0 for line in taken)):
            rows = [_split_literally(line, separator) for line in taken]
        for line, cells in enumerate(rows, reader.line_num - len(rows) + 1):
            if any(map(str.strip, cells)):
                width = len(cells)
                yield Row(line, cells)


def _split_literally(line: str, separator: str) -> list[str]:
    """Split a line whose quotation marks are partly text, as in `"big" meal` or a ditto mark."""
    cell = rf' *"((?:[^"]|"")*)" *{separator}|([^{separator}]*){separator}'
    found = re.findall(cell, line.rstrip("\r\n") + separator)
    return [quoted.replace('""', '"') or bare for quoted, bare in found]


def _worksheet_rows(page: Any, typed_as_text: set[str]) -> Iterator[Row]:
    page.reset_dimensions()  # The declared size is often wrong.
    rows, scanned = enumerate(page.iter_rows(), start=1), 0
    while True:
        with parsing("xlsx"), warnings.catch_warnings(action="ignore"):
            line, cells = next(rows, (0, ()))
            texts = ["" if cell.value is None else _cell_text(cell, typed_as_text) for cell in cells]
        if not line:
            return
        check_size(scanned := scanned + len(texts), _files.MAX_CELLS, "cells")
        check_size(line, _files.MAX_IDS, "rows")
        if any(texts):
            yield Row(line, texts)


def _cell_text(cell: Any, typed_as_text: set[str]) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    text = normalised(str(value)).strip()
    if isinstance(value, str) and is_number(text) and not text.isdigit():
        typed_as_text.add(text)
    return text
