"""From a table file and a metadata file to one AnnData."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from anndata import AnnData
from scipy import sparse

from skda._inputs.messages import listed
from skda._inputs.table import check_abundances
from skda.io._containers import hdf5_table, json_table
from skda.io._files import HDF5, ZIP, ReadError, load, unpack_artifact
from skda.io._layouts import Orientation, Table, sheet_table
from skda.io._metadata import annotate, sheet_metadata
from skda.io._orientation import find_orientation
from skda.io._record import Record
from skda.io._sheet import Sheet, read_sheet
from skda.io._taxonomy import add_ranks, add_taxonomy, has_nested_clades, one_rank, summed_to_rank
from skda.pp._lineage import check_rank

File = str | os.PathLike[str]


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
        The rank to keep from a MetaPhlAn table (by default species). Any other table is summed to this
        rank with :func:`skda.pp.aggregate`.
    id_column : str, optional
        The metadata column of sample IDs. By default, the one that matches the table.
    drop_unmatched : bool, default=False
        Leave out samples that have no metadata row, instead of refusing them.
    merge_labels : bool, default=True
        Read labels that differ only by case, spaces or a final period as one group, with a warning.
    sheet, metadata_sheet : str, optional
        The worksheet of each workbook. By default, the first that is visible and not empty.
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
    _check_options(orientation, rank, decimal)
    record, samples = Record(), None
    with _about(table, "table", record) as path:
        found = _read_table(path, record, sheet, encoding, decimal, merge_labels)
    if metadata is not None:
        with _about(metadata, "metadata", record) as path:
            rows = _read_sheet(path, "metadata.tsv", record, metadata_encoding or encoding, metadata_sheet)
            samples = sheet_metadata(rows, found.data, id_column, record)
    with _about(table, "table", record):
        adata = _samples_by_taxa(found, orientation, set(samples.ids if samples else ()), record)
        if found.format == "metaphlan" or has_nested_clades(adata.var_names):
            adata, rank = one_rank(adata, rank, record), None
        if found.format != "h5ad":
            check_abundances(adata.X, adata.obs_names, adata.var_names)
            add_ranks(adata)
    if taxonomy is not None:
        with _about(taxonomy, "taxonomy", record) as path:
            add_taxonomy(adata, _read_sheet(path, "taxonomy.tsv", record, encoding, None), record)
    if metadata is not None and samples is not None:
        with _about(metadata, "metadata", record):
            adata = annotate(
                adata,
                samples,
                record,
                drop_unmatched=drop_unmatched,
                decimal=decimal,
                merge_labels=merge_labels,
            )
    if rank is not None:
        adata = summed_to_rank(adata, rank, record)
    adata.uns["skda_read"] = record.to_uns()
    for note in record.warnings:
        warnings.warn(note, stacklevel=2)
    return adata


def _check_options(orientation: str | None, rank: str | None, decimal: str | None) -> None:
    if orientation not in (None, *get_args(Orientation)):
        raise ValueError(f"orientation must be one of {listed(get_args(Orientation))}, not {orientation!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if rank is not None:
        check_rank(rank)


@contextmanager
def _about(file: File, role: str, record: Record) -> Iterator[Path]:
    """Record a file's name, and put it at the start of any refusal."""
    path = Path(file).expanduser()
    record.facts[role] = path.name
    try:
        yield path
    except ValueError as error:
        raise ValueError(f"Cannot use {path.name} as the {role}. {error}") from None


def _read_table(
    path: Path, record: Record, sheet: str | None, encoding: str, decimal: str | None, merge_labels: bool
) -> Table:
    packed = load(path)
    data = unpack_artifact(packed, "feature-table.biom")
    if data.startswith(HDF5):
        table = hdf5_table(data, record, merge_labels)
        return replace(table, format="qza") if packed.startswith(ZIP) else table
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', data):
        return json_table(data, record, merge_labels)
    stem = Path(path.name.removesuffix(".gz")).stem
    return sheet_table(read_sheet(data, record, encoding=encoding, sheet=sheet), stem, decimal, record)


def _read_sheet(path: Path, member: str, record: Record, encoding: str, sheet: str | None) -> Sheet:
    data = unpack_artifact(load(path), member)
    if data.startswith(HDF5):
        raise ReadError("It is a BIOM or h5ad table. Give a CSV, TSV or xlsx sheet.")
    return read_sheet(data, record, encoding=encoding, sheet=sheet)


def _samples_by_taxa(
    table: Table, orientation: Orientation | None, known: set[str], record: Record
) -> AnnData:
    orientation, source = (orientation, "option") if orientation else find_orientation(table, known)
    record.facts.update(format=table.format, orientation=orientation, orientation_source=source)
    adata = table.data
    if orientation == "samples_as_columns":
        adata = adata.T.copy()
        adata.X = adata.X.tocsr() if sparse.issparse(adata.X) else np.ascontiguousarray(adata.X)
    elif table.orientation is None and len(adata.obs.columns):
        # Beside such columns, an age or a depth would pass for a taxon.
        raise ReadError(
            f"Its rows are samples, but it has columns that are not abundances: {listed(adata.obs.columns)}. "
            "Move all sample information to the metadata file."
        )
    return adata
