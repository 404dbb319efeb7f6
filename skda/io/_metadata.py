"""Matching a metadata sheet to a table's samples by ID."""

from dataclasses import dataclass, field

import pandas as pd
from anndata import AnnData

from skda._messages import check_unique, listed
from skda.io._columns import Conventions, Declared, typed_columns
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._ids import explain_mismatch, partners
from skda.io._names import SAMPLE_HEADER, plain_name
from skda.io._record import Record
from skda.io._rows import Page

_DIRECTIVES = {
    "#q2:types": ("categorical", "numeric"),
    "#q2:missing": ("blank", "insdc:missing", "no-missing"),
}


@dataclass(frozen=True)
class Metadata:
    """A sheet's text, its page, and what QIIME 2 directives say of its columns."""

    cells: pd.DataFrame
    page: Page
    declared: dict[str, Declared] = field(default_factory=dict)

    def column_names(self) -> set[str]:
        """Their plain names, except any that may also be a sample's ID."""
        ids = self.cells.loc[
            :, [not j or bool(SAMPLE_HEADER.fullmatch(name)) for j, name in enumerate(self.cells)]
        ]
        return set(map(plain_name, self.cells)) - set(map(plain_name, ids.to_numpy().ravel()))

    def by_sample(self, table: AnnData, id_column: str | None, record: Record) -> "Metadata":
        """Drop directives and comments, and index by the column whose IDs are on an axis of ``table``."""
        cells = self.cells
        first = cells.iloc[:, 0]
        types, schemes = (_directive(cells, name) for name in _DIRECTIVES)
        if id_column is not None and id_column not in cells:
            raise ReadError(f"It has no column {id_column!r}. Columns: {listed(cells, 20)}.")
        record.facts["id_column"] = id_column = _id_column(cells, table) if id_column is None else id_column
        ids = cells[id_column]
        is_sample = ids.isin(table.obs_names) | ids.isin(table.var_names)
        cells = cells[is_sample | ~first.str.startswith("#")]
        blank = cells[id_column] == ""
        record.leave_out("metadata_lines", map(str, cells.index[blank]), "metadata lines without a sample ID")
        if blank.all():
            raise ReadError("It has no row with a sample ID.")
        cells = cells[~blank].set_index(id_column).drop(columns="", errors="ignore")
        check_unique(cells.index, "sample IDs")
        return Metadata(cells, self.page, {name: Declared(types[name], schemes[name]) for name in cells})


def _directive(cells: pd.DataFrame, name: str) -> dict[str, str]:
    """What a QIIME 2 directive says of each column, in lower case."""
    rows = cells[cells.iloc[:, 0].str.lower() == name]
    said = {column: rows[column].iloc[0].lower() for column in cells.columns[1:]} if len(rows) else {}
    if unknown := sorted(set(said.values()) - {"", *_DIRECTIVES[name]}):
        raise ReadError(f"The {name} row has {listed(unknown)}. Write one of {listed(_DIRECTIVES[name])}.")
    return dict.fromkeys(cells, "") | said


def _id_column(cells: pd.DataFrame, table: AnnData) -> str:
    """Prefer the first column or one named for sample IDs; any other must list a whole axis of the table."""
    axes = sorted([table.obs_names, table.var_names], key=len)
    named = [name for name in cells if SAMPLE_HEADER.fullmatch(name)]
    matches = {
        name: max(len(partners(axis, cells[name])) for axis in axes) for name in [*named, cells.columns[0]]
    }
    best = max(matches, key=matches.__getitem__)
    if matches[best] or named:
        return best
    listings = (
        (name, axis) for name in cells if cells[name].is_unique for axis in axes if len(axis) <= len(cells)
    )
    return next((name for name, axis in listings if len(partners(axis, cells[name])) == len(axis)), best)


def annotate(
    table: FeatureTable, metadata: Metadata, conventions: Conventions, drop_unmatched: bool, record: Record
) -> None:
    """Add the metadata to ``obs``, in the table's order. Its columns replace any of the same name."""
    samples, ids = table.data.obs_names, metadata.cells.index
    pairs = partners(samples, ids)
    matched = samples.isin(pairs.keys())
    if not matched.any() or not (matched.all() or drop_unmatched):
        raise ReadError(explain_mismatch(samples[~matched], samples, table.data.var_names, ids))
    rows = pd.Index([pairs[name] for name in samples[matched]])
    if rows.has_duplicates:
        shared = rows[rows.duplicated()][0]
        raise ReadError(
            f"The samples {listed(samples[matched][rows == shared])} all match its ID {shared!r}. "
            "Sum them if they are runs of one sample, or give each a row under its full name."
        )
    record.leave_out("samples", samples[~matched], "samples without a metadata row")
    record.leave_out("metadata_rows", ids[~ids.isin(rows)], "metadata rows without a table sample")
    table.keep(samples=matched)
    if renamed := [pair for pair in pairs.items() if pair[0] != pair[1]]:
        record.notes.append("Sample IDs were matched without their suffix: {!r} is {!r}.".format(*renamed[0]))
        table.data.obs_names = [min(name, pairs[name], key=len) for name in samples[matched]]
    text = metadata.cells.loc[rows].set_axis(table.data.obs_names)
    obs = typed_columns(text, conventions, record, metadata.page, metadata.declared)
    replaced = [name for name in table.data.obs if name in obs]
    record.leave_out("table_columns", replaced, "the table's own copies of metadata columns")
    table.data.obs = table.data.obs.drop(columns=replaced).join(obs).rename_axis(None)
