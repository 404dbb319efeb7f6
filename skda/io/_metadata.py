"""Matching the metadata to a table's samples by ID."""

from dataclasses import dataclass

import pandas as pd

from skda._design.model.terms import find_column
from skda._messages import check_unique, listed
from skda.io._columns import Conventions, Declared, storable, typed_columns
from skda.io._copies import COPIES
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._ids import explain_mismatch, find_id_column, partners
from skda.io._names import names_ids
from skda.io._record import Record
from skda.io._sheet import Sheet

_DIRECTIVES = {
    "#q2:types": ("categorical", "numeric"),
    "#q2:missing": ("blank", "insdc:missing", "no-missing"),
}


@dataclass(frozen=True)
class Metadata:
    """The metadata's text by sample ID, and what QIIME 2 directives say of its columns."""

    cells: pd.DataFrame
    separator: str | None
    declared: dict[str, Declared]


def _check_header(sheet: Sheet, column: int, ids: set[str], axes: list[pd.Index]) -> None:
    """Refuse metadata whose header is really a sample's row, or repeats a name."""
    tops = {row[column] for row in (*sheet.above, sheet.header) if len(row) > column} - ids
    if tops and not names_ids(sheet.header[column]):
        for axis in axes:
            matched = set(partners(axis, ids | tops).values())
            if matched & tops and matched & ids:
                raise ReadError(
                    f"It has no header: its first row is that of the sample {min(matched & tops)!r}. "
                    "Add a first line that names the columns."
                )
    check_unique(sheet.header, "column names")


def by_sample(
    sheet: Sheet, cells: pd.DataFrame, table: FeatureTable, id_column: str | None, record: Record
) -> Metadata:
    """Drop directives and comments, and index by the column whose IDs are on an axis of `table`."""
    rows = table.data.obs_names
    columns = table.data.var_names
    axes = [pd.Index([*rows, *table.skipped[0]]), pd.Index([*columns, *table.skipped[1]])]
    if id_column is None:
        position = find_id_column(cells, axes)
    elif (found := find_column(id_column, sheet.header)) is not None:
        position = sheet.header.index(found)
    else:
        raise ReadError(f"It has no column {id_column!r}. Columns: {listed(cells, 20)}.")
    _check_header(sheet, position, set(cells.iloc[:, position]), axes)
    name = sheet.header[position]
    record.facts["id_column"] = name
    declared = declarations(cells)
    is_sample = cells[name].isin(rows) | cells[name].isin(columns)
    cells = cells[is_sample | ~cells.iloc[:, 0].str.startswith("#")]
    blank = cells[name] == ""
    record.leave_out("metadata_lines", map(str, cells.index[blank]), "metadata lines without a sample ID")
    if blank.all():
        raise ReadError("It has no row with a sample ID.")
    cells = cells[~blank].set_index(name).drop(columns="", errors="ignore")
    check_unique(cells.index, "sample IDs")
    return Metadata(cells, sheet.page.separator, declared)


def declarations(cells: pd.DataFrame) -> dict[str, Declared]:
    types, schemes = (_directive(cells, directive) for directive in _DIRECTIVES)
    return {column: Declared(types[column], schemes[column]) for column in cells}


def _directive(cells: pd.DataFrame, name: str) -> dict[str, str]:
    """What a QIIME 2 directive says of each column, in lower case."""
    rows = cells[cells.iloc[:, 0].str.lower() == name]
    said = {column: rows[column].iloc[0].lower() for column in cells.columns[1:]} if len(rows) else {}
    if unknown := sorted(set(said.values()) - {"", *_DIRECTIVES[name]}):
        raise ReadError(f"The {name} row has {listed(unknown)}. Write one of {listed(_DIRECTIVES[name])}.")
    return dict.fromkeys(cells, "") | said


def annotate(
    table: FeatureTable, metadata: Metadata, conventions: Conventions, drop_unmatched: bool, record: Record
) -> None:
    """Add the metadata to ``obs``, in the table's order. Its columns replace any of the same name."""
    samples = table.data.obs_names
    ids = metadata.cells.index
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
    if as_text := partners(table.data.var.columns, ids.difference(rows)):
        raise ReadError(
            f"Its samples {listed(as_text)} have text in the table, where abundances must be numbers."
        )
    record.leave_out("samples", samples[~matched], "samples without a metadata row")
    record.leave_out("metadata_rows", ids[~ids.isin(rows)], "metadata rows without a table sample")
    table.keep(samples=matched)
    if renamed := [pair for pair in pairs.items() if pair[0] != pair[1]]:
        record.notes.append(
            "Sample IDs were matched apart from case, a suffix or R's renaming: {!r} is {!r}.".format(
                *renamed[0]
            )
        )
        table.data.obs_names = [min(pairs[name], name, key=len) for name in samples[matched]]
    text = metadata.cells.loc[rows].set_axis(table.data.obs_names)
    obs = storable(typed_columns(text, conventions, metadata.separator, metadata.declared, record), record)
    replaced = [name for name in table.data.obs if name in obs]
    record.leave_out("table_columns", replaced, COPIES)
    table.data.obs = table.data.obs.drop(columns=replaced).join(obs).rename_axis(None)
