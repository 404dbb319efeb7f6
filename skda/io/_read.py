"""From a table file and a metadata file to one AnnData."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from anndata import AnnData

from skda._inputs.dates import DATE_ORDERS
from skda._inputs.messages import check_choice, listed
from skda._inputs.terms import require_column
from skda._spelling import option
from skda.io import _workbooks
from skda.io._columns import Conventions
from skda.io._containers import hdf5_table, json_table
from skda.io._features import FeatureTable
from skda.io._files import HDF5, ReadError, Source, open_source
from skda.io._layouts import Layout, Orientation, find_layout
from skda.io._matrix import sheet_table
from skda.io._metadata import annotate, column_names, sheet_metadata
from skda.io._nesting import drop_strata, keep_one_rank
from skda.io._orientation import describe_axes, orient
from skda.io._record import Record
from skda.io._rows import Page, pages
from skda.io._sheet import Sheet
from skda.io._taxonomy import add_ranks, add_taxonomy
from skda.pp import aggregate
from skda.pp._lineage import check_rank

File = str | os.PathLike[str]
Codes = str | float | Iterable[str | float]


def read(
    table: File,
    metadata: File | None = None,
    *,
    taxonomy: File | None = None,
    orientation: Orientation | None = None,
    rank: str | None = None,
    id_column: str | None = None,
    drop_unmatched: bool = False,
    merge_labels: bool = True,
    missing: Codes | Mapping[str, Codes] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    sheet: str | None = None,
    metadata_sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
    metadata_encoding: str | None = None,
) -> AnnData:
    """Read a feature table and its sample metadata.

    The format is recognised from the content. IDs stay text, and metadata is matched by ID. The manual's
    page on file formats has the rules and the size limits.

    Parameters
    ----------
    table : path
        CSV, TSV, xlsx, h5ad, BIOM, a QIIME 2 ``.qza``, or the output of MetaPhlAn, mothur, Bracken, DADA2
        or HUMAnN. It may be gzipped.
    metadata : path, optional
        CSV, TSV, xlsx or a QIIME sheet, with a row per sample.
    taxonomy : path, optional
        A QIIME 2 taxonomy artifact, or a sheet of taxon IDs with lineages or a column per rank.
    orientation : {"samples_as_rows", "samples_as_columns"}, optional
        Where the file has its samples. By default the format or the IDs decide.
    rank : str, optional
        The rank to keep from a table that has rows for several, as MetaPhlAn's does (by default species).
        Any other table is summed to this rank with :func:`skda.pp.aggregate`.
    id_column : str, optional
        The metadata column of sample IDs. By default, the one that matches the table.
    drop_unmatched : bool, default=False
        Leave out samples that have no metadata row, instead of refusing them.
    merge_labels : bool, default=True
        Read labels that differ only by case, spaces or a final period as one group, with a warning.
        Genotypes such as ``AA`` and ``Aa`` always stay apart.
    missing : str, number, list or dict, optional
        Your own codes for a missing value, in all metadata columns or as ``{column: codes}``.
    date_order : {"dmy", "mdy"}, optional
        Whether day or month comes first, where dates such as ``01/02/2024`` leave it open.
    sheet, metadata_sheet : str, optional
        The worksheet of each workbook. By default, the one whose content fits.
    decimal : {".", ","}, optional
        The decimal mark, where numbers such as ``1,234`` leave it open.
    encoding : str, default="utf-8"
        The encoding of text files.
    metadata_encoding : str, optional
        The encoding of the metadata, if it differs from ``encoding``.

    Returns
    -------
    AnnData
        Samples × taxa, with metadata in ``obs`` and taxonomy in ``var``. ``uns["skda_read"]`` records the
        format, the orientation, and what was left out and why.

    Raises
    ------
    FileNotFoundError
        If a file does not exist.
    ValueError
        If a file is damaged, ambiguous or too large, or a sample has no metadata.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skda.io import read
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table, metadata = pathlib.Path(folder, "table.csv"), pathlib.Path(folder, "samples.csv")
    ...     _ = table.write_text("taxon,001,002\\nDorea,5,0\\nBlautia,7,9\\n")
    ...     _ = metadata.write_text("sample;bmi\\n002;31,5\\n001;22,0\\n")
    ...     adata = read(table, metadata)
    >>> adata.obs["bmi"].to_dict()
    {'001': 22.0, '002': 31.5}
    >>> adata.uns["skda_read"]["orientation"]
    'samples_as_columns'
    """
    check_choice(option("orientation"), orientation, (None, *get_args(Orientation)))
    check_choice(option("decimal"), decimal, (None, ".", ","))
    check_choice(option("date_order"), date_order, (None, *DATE_ORDERS))
    rank = None if rank is None else check_rank(rank)
    conventions, record = Conventions(missing, merge_labels, decimal, date_order), Record()
    table_file = _Input(table, "table", record)
    metadata_file = None if metadata is None else _Input(metadata, "metadata", record)
    is_one_file = metadata_file is not None and metadata_file.path.resolve() == table_file.path.resolve()
    with table_file.blamed():
        found = _open_table(table_file, encoding, sheet, metadata_sheet if is_one_file else None)
    named, samples = set[str](), None
    if metadata_file:
        with metadata_file.blamed():
            book = metadata_file.pages(
                open_source(metadata_file.path, "metadata.tsv"), metadata_encoding or encoding
            )
            taken = table_file.sheet if is_one_file else None
            rows = metadata_file.use(_workbooks.metadata_sheet(book, metadata_sheet, taken, _some_ids(found)))
            named = column_names(cells := rows.frame())
    with table_file.blamed():
        features = sheet_table(found, named, decimal, record) if isinstance(found, Layout) else found
    if metadata_file:
        with metadata_file.blamed():
            samples = sheet_metadata(cells, rows.page, features.data, id_column, record)
    with table_file.blamed():
        orient(features, orientation, list(samples.cells.index) if samples else [], record)
        describe_axes(features, named, conventions, record)
        drop_strata(features, record)
        own_rank = keep_one_rank(features, rank, record)
        if features.format != "h5ad":
            add_ranks(features.data)
    if taxonomy is not None:
        with (taxonomy_file := _Input(taxonomy, "taxonomy", record)).blamed():
            source = open_source(taxonomy_file.path, "taxonomy.tsv")
            add_taxonomy(features.data, taxonomy_file.pages(source, encoding), record)
    if metadata_file and samples:
        with metadata_file.blamed():
            annotate(features, samples, conventions, drop_unmatched, record)
    for name in missing if isinstance(missing, Mapping) else ():
        require_column(name, features.data.obs.columns, option("missing"))
    adata = _at_rank(features.data, own_rank, rank, record)
    adata.uns["skda_read"] = record.to_uns()
    for note in record.warnings:
        warnings.warn(note, stacklevel=2)
    return adata


class _Input:
    """One of the files given, and the worksheet of it in use."""

    def __init__(self, file: File, role: str, record: Record) -> None:
        self.path, self.role, self.record = Path(file).expanduser(), role, record
        self.sheet: str | None = None
        self._pages: list[Page] = []
        record.facts[role] = self.path.name

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name at the start of any refusal, and its other worksheets at the end."""
        try:
            yield
        except ValueError as error:
            message = f"Cannot use {self.path.name} as the {self.role}. {error}"
            if self.sheet and (others := self._other_sheets()):
                choice = option("sheet" if self.role == "table" else "metadata_sheet")
                message += f" This is sheet {self.sheet!r}; {choice} can choose among {listed(others, 20)}."
            raise ValueError(message) from None

    def pages(self, source: Source, encoding: str) -> list[Page]:
        if source.read(4) == HDF5:
            raise ReadError("It is a BIOM or h5ad table. Give a CSV, TSV or xlsx sheet.")
        self._pages = pages(source, encoding)
        return self._pages

    def use(self, sheet: Sheet) -> Sheet:
        self.sheet = sheet.page.name or None
        self.record.leave_out("title_rows", sheet.titles, "lines above the header")
        if self.sheet:
            self.record.facts[f"{self.role}_sheet"] = self.sheet
            if self.role == "table":
                self.record.leave_out("sheets", self._other_sheets(), "of the table the other worksheets")
            elif self._other_sheets():
                self.record.notes.append(f"Read the {self.role} from worksheet {self.sheet!r}.")
        return sheet

    def _other_sheets(self) -> list[str]:
        return [
            page.name
            for page in self._pages
            if page.name != self.sheet and not page.hidden and any(page.rows())
        ]


def _open_table(file: _Input, encoding: str, sheet: str | None, taken: str | None) -> FeatureTable | Layout:
    """A container is read whole. A sheet waits for the metadata, which says what in it is no taxon."""
    source = open_source(file.path, "feature-table.biom")
    start = source.read(1000)
    if start.startswith(HDF5):
        table = hdf5_table(source.read())
        return replace(table, format="qza") if source.is_artifact else table
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
        return json_table(source.read())
    rows = file.use(_workbooks.table_sheet(file.pages(source, encoding), sheet, taken))
    return find_layout(rows, Path(file.path.name.removesuffix(".gz")).stem, file.record)


def _some_ids(table: FeatureTable | Layout) -> set[str]:
    if isinstance(table, Layout):
        return {*table.sheet.header[1:], *table.sheet.top_of(0)}
    return {*table.data.obs_names, *table.data.var_names}


def _at_rank(adata: AnnData, own_rank: str | None, rank: str | None, record: Record) -> AnnData:
    if known := rank or own_rank:
        record.facts["rank"] = known
    if rank in (None, own_rank):
        return adata
    summed = aggregate(adata, str(rank))
    record.notes.append(f"Summed {adata.n_vars:,} taxa to {summed.n_vars:,} at {rank} rank.")
    return summed
