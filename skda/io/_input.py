"""One of the files given to `read`: the table, the metadata or the taxonomy."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from skda._messages import listed
from skda._spelling import option
from skda.io import _workbooks
from skda.io._containers import hdf5_table, json_table
from skda.io._features import FeatureTable
from skda.io._files import HDF5, ReadError, Source, open_source
from skda.io._kraken import is_kraken_report, kraken_table
from skda.io._r_objects import is_r_file, r_content
from skda.io._record import Record
from skda.io._rows import Page, pages
from skda.io._sheet import Sheet, read_sheet

File = str | os.PathLike[str]


class Input:
    """`sheet` is the worksheet asked for and, once the file is open, the one in use."""

    def __init__(self, file: File, role: str, encoding: str, sheet: str | None, record: Record) -> None:
        self.path = Path(file).expanduser()
        self.stem = Path(self.path.name.removesuffix(".gz")).stem
        self.role = role
        self.encoding = encoding
        self.sheet = sheet
        self.record = record
        self.other_sheets: list[str] = []
        record.facts[role] = ", ".join(filter(None, [record.facts.get(role), self.path.name]))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name at the start of any refusal, and its other worksheets at the end."""
        try:
            yield
        except ValueError as error:
            message = f"Cannot use {self.path.name} as the {self.role}. {error}"
            if self.other_sheets:
                choice = option("sheet" if self.role == "table" else "metadata_sheet")
                message += (
                    f" This is sheet {self.sheet!r}; {choice} can choose {listed(self.other_sheets, 20)}."
                )
            raise ValueError(message) from None

    def table(self, metadata: "Input | None") -> FeatureTable | Sheet:
        """Read a BIOM, h5ad or R file whole. Other tables are parsed later, once the metadata is known."""
        with self.blamed():
            source = open_source(self.path, "feature-table.biom")
            if source.read(4) == HDF5:
                table = hdf5_table(source.read())
                return replace(table, format="qza") if source.is_artifact else table
            if is_r_file(source):
                content = self._r_content(source)
                return read_sheet(content) if isinstance(content, Page) else content
            if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', source.read(1000)):
                return json_table(source)
            book = pages(source, self.encoding)
            if book and is_kraken_report(book[0]):
                return kraken_table(book[0], self.stem)
            sheet = self._use(_workbooks.table_sheet(book, self.sheet, self._taken_by(metadata)), book)
            self.record.leave_out("sheets", self.other_sheets, "of the table the other worksheets")
            return sheet

    def sheet_about(self, ids: pd.Index, table: "Input | None" = None) -> Sheet:
        """Open the text file or, in a workbook, the worksheet that lists `ids`."""
        book = self.pages()
        return self._use(_workbooks.metadata_sheet(book, self.sheet, self._taken_by(table), ids), book)

    def pages(self) -> list[Page]:
        source = open_source(self.path, f"{self.role}.tsv")
        if source.read(4) == HDF5:
            raise ReadError("It is a BIOM or h5ad table. Give a CSV, TSV or xlsx file.")
        if is_r_file(source):
            if isinstance(content := self._r_content(source), Page):
                return [content]
            raise ReadError("It is a whole study, which is read only as the table.")
        return pages(source, self.encoding)

    def _r_content(self, source: Source) -> FeatureTable | Page:
        return r_content(source, self.path.stat().st_size, self.role, self.sheet, self.record)

    def _taken_by(self, other: "Input | None") -> str | None:
        return other.sheet if other and other.path.resolve() == self.path.resolve() else None

    def _use(self, sheet: Sheet, book: list[Page]) -> Sheet:
        titles = (" ".join(filter(None, cells)) for cells in sheet.above)
        self.record.leave_out("title_rows", titles, "lines above the header")
        if sheet.page.name:
            self.sheet = self.record.facts[f"{self.role}_sheet"] = sheet.page.name
            self.other_sheets = [page.name for page in _workbooks.visible(book, self.sheet)]
        return sheet
