"""Delimited text and workbooks become the same numbered rows, without quotes or separators of their own."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice, tee
from typing import Any

from skda._inputs.sheet.numerals import CELL_BREAK, is_number
from skda._spelling import option
from skda.io import _files
from skda.io._files import ZIP, ReadError, Source, check_size, parsing

_INVISIBLE = re.compile("[\ufeff\u200b]")
_HEAD_LINES = 60
_NO_CONTENT = re.compile(r"[\s\0]*|sep=.")


@dataclass
class Row:
    """A row that is not empty, and its line in the file. Its cells stay joined until they are asked for."""

    line: int
    text: str

    @cached_property
    def cells(self) -> list[str]:
        return list(map(str.strip, self.text.split(CELL_BREAK)))

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith(("#", "```"))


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
    head = list(islice(filter(str.strip, _lines(source, encoding)), _HEAD_LINES))
    separator = _separator(head)
    # A first count, without the head, refuses a large file before it is parsed.
    cells, lines = -sum(line.count(separator) for line in head), -len(head)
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
    lines, above = enumerate(_lines(source, encoding), start=1), ""
    for number, line in lines:
        texts = [line.rstrip("\r\n").replace(separator, CELL_BREAK)]
        if '"' in line or separator == " ":
            onward = chain([line], (later for _, later in lines))
            texts = list(map(CELL_BREAK.join, _unquoted(onward, number, separator, above.count(CELL_BREAK))))
        for k, text in enumerate(texts, number):
            if not _NO_CONTENT.fullmatch(text):
                yield Row(k, above := text)


def _unquoted(lines: Iterator[str], number: int, separator: str, breaks: int) -> list[list[str]]:
    """The cells of the next row, or of the rows that a stray quotation mark would join.

    `breaks` counts the separators of the row above.
    """
    lines, again = tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [next(reader)]
    except csv.Error as error:
        if separator != "\t" and reader.line_num > 1:
            raise ReadError(
                f"Line {number} cannot be split into cells ({error}). Look for an unclosed quotation mark."
            ) from error
        rows = []
    taken = list(islice(again, reader.line_num))
    if rows and (len(taken) == 1 or not all(line.count(separator) >= breaks > 0 for line in taken)):
        return rows
    # Some of the marks are text, as in `"big" meal` or a ditto mark.
    cell = re.compile(rf' *"((?:[^"]|"")*)" *{separator}|([^{separator}]*){separator}')
    found = (cell.findall(line.rstrip("\r\n") + separator) for line in taken)
    return [[quoted.replace('""', '"') or bare for quoted, bare in cells] for cells in found]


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
        check_size(line - _HEAD_LINES, _files.MAX_IDS, "rows")
        if any(texts):
            yield Row(line, CELL_BREAK.join(texts))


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
