"""Matching a metadata sheet to a table's samples by ID."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.messages import check_unique, listed
from skda.io._columns import typed_columns
from skda.io._files import ReadError
from skda.io._record import Record
from skda.io._sheet import SAMPLE_HEADER, Sheet

# What MetaPhlAn, HUMAnN and Bracken add to a sample's name.
_TOOL_SUFFIX = re.compile(r"(_(taxonomic_)?profile|_Abundance(-\w+)?|[._]bracken(\.\w+)?)$")


@dataclass(frozen=True)
class Metadata:
    """The sample rows of a sheet, the position of its ID column, and its QIIME 2 column types."""

    sheet: Sheet
    id_position: int
    declared: dict[str, str]

    @property
    def ids(self) -> np.ndarray:
        return self.sheet.cells[:, self.id_position]


def sheet_metadata(sheet: Sheet, table: AnnData, id_column: str | None, record: Record) -> Metadata:
    """Set the QIIME 2 directives apart, and find the column whose IDs are on an axis of ``table``."""
    check_unique(sheet.header, "column names")
    first = [cell.lower() for cell in sheet.cells[:, 0]]
    declared = {}
    if "#q2:types" in first:
        types = [cell.lower() for cell in sheet.cells[first.index("#q2:types"), 1:]]
        if unknown := sorted(set(types) - {"", "categorical", "numeric"}):
            raise ReadError(f"The #q2:types row has {listed(unknown)}. Write 'categorical' or 'numeric'.")
        declared = dict(zip(sheet.header[1:], types, strict=True))
    sheet = sheet.rows([not cell.startswith("#q2:") for cell in first])
    if id_column is not None and id_column not in sheet.header:
        raise ReadError(f"It has no column {id_column!r}. Columns: {listed(sheet.header, 20)}.")
    position = _id_position(sheet, table) if id_column is None else sheet.header.index(id_column)
    record.facts["id_column"] = sheet.header[position]
    blank = sheet.cells[:, position] == ""
    record.leave_out("metadata_lines", map(str, sheet.lines[blank]), "metadata lines without a sample ID")
    metadata = Metadata(sheet.rows(~blank), position, declared)
    if not len(metadata.ids):
        raise ReadError("It has no row with a sample ID.")
    check_unique(metadata.ids, "sample IDs")
    return metadata


def _id_position(sheet: Sheet, table: AnnData) -> int:
    """Prefer the first column or one named for sample IDs; any other must list a whole axis of the table."""
    axes = [set(table.obs_names), set(table.var_names)]
    values = [set(column) for column in sheet.cells.T]
    named = [j for j, name in enumerate(sheet.header) if SAMPLE_HEADER.fullmatch(name)]
    matches = {j: max(len(values[j] & axis) for axis in axes) for j in [*named, 0]}
    best = max(matches, key=matches.__getitem__)
    if matches[best] or named:
        return best
    unique = (j for j, cells in enumerate(values) if len(cells) == len(sheet.cells))
    return next((j for j in unique if any(axis <= values[j] for axis in axes)), best)


def annotate(
    adata: AnnData,
    metadata: Metadata,
    record: Record,
    *,
    drop_unmatched: bool,
    decimal: str | None,
    merge_labels: bool,
) -> AnnData:
    """Add the metadata to ``obs``, in the table's order. Its columns replace any of the same name."""
    ids = pd.Index(metadata.ids)
    _drop_tool_suffix(adata, ids, record)
    matched = adata.obs_names.isin(ids)
    if not matched.any() or not (matched.all() or drop_unmatched):
        raise ReadError(_mismatch(adata, ids, matched))
    record.leave_out("samples", adata.obs_names[~matched], "samples without a metadata row")
    record.leave_out("metadata_rows", ids[~ids.isin(adata.obs_names)], "metadata rows without a table sample")
    if not matched.all():
        adata = adata[matched].copy()
    sheet = metadata.sheet.rows(ids.get_indexer(adata.obs_names))
    sheet = sheet.columns([j for j, name in enumerate(sheet.header) if name and j != metadata.id_position])
    obs = typed_columns(
        pd.DataFrame(sheet.cells, index=adata.obs_names, columns=sheet.header),
        record,
        declared=metadata.declared,
        separator=sheet.separator,
        decimal=decimal,
        merge_labels=merge_labels,
    )
    replaced = [name for name in adata.obs if name in obs]
    record.leave_out("table_columns", replaced, "the table's own copies of metadata columns")
    adata.obs = adata.obs.drop(columns=replaced).join(obs).rename_axis(None)
    return adata


def _drop_tool_suffix(adata: AnnData, ids: pd.Index, record: Record) -> None:
    bare = pd.Index([_TOOL_SUFFIX.sub("", name) for name in adata.obs_names])
    if not adata.obs_names.isin(ids).any() and bare.isin(ids).any() and bare.is_unique:
        record.notes.append(
            f"Sample IDs lost their suffix to match the metadata: {adata.obs_names[0]!r} is {bare[0]!r}."
        )
        adata.obs_names = bare


def _mismatch(adata: AnnData, ids: pd.Index, matched: np.ndarray) -> str:
    """Name the samples without metadata, and the likeliest cause."""
    missing = adata.obs_names[~matched]
    found = f"It has no row for {len(missing)} of the table's {adata.n_obs} samples: {listed(missing)}."
    spare = {_loosely(name): name for name in ids.difference(adata.obs_names)}
    for name in missing:
        if _loosely(name) in spare:
            return (
                f"{found} IDs are compared as text, and the table's {name!r} is not the metadata's "
                f"{spare[_loosely(name)]!r}. Spell them alike."
            )
    if matched.any():
        return f"{found} Add their rows, or set drop_unmatched to leave them out."
    if adata.var_names.isin(ids).any():
        return f"{found} Its IDs match the taxa, so the table is transposed. Set orientation the other way."
    return f"{found} Its IDs are {listed(ids, 3)}. Check that the files belong together, or set id_column."


def _loosely(name: str) -> str:
    """Undo what R and spreadsheets do to IDs: a leading X, changed punctuation, lost zeros, an added .0."""
    bare = re.sub(r"^x(?=\d)|\.0$", "", name.casefold())
    return re.sub(r"[\W_]", "", re.sub(r"(?<!\d)0+(?=\d)", "", bare))
