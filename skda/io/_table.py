"""Reading one table and its metadata into an AnnData."""

from typing import NamedTuple

import pandas as pd
from anndata import AnnData

from skda._design.model.terms import require_column
from skda._spelling import option
from skda.io._columns import Conventions
from skda.io._copies import Namesakes, drop_copies
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._input import Input
from skda.io._layouts import Orientation, find_layout, with_ids_in
from skda.io._long import find_long_columns, long_table
from skda.io._matrix import sheet_table
from skda.io._metadata import annotate, by_sample
from skda.io._orientation import orient
from skda.io._record import Record
from skda.io._sheet import Sheet
from skda.io._taxa import describe_samples, keep_taxa


class Settings(NamedTuple):
    """Options of `read`. `ends` are the first and the last taxon, and `columns` are `table_columns`."""

    conventions: Conventions
    orientation: Orientation | None
    ends: tuple[str | None, str | None]
    rank: str | list[str] | None
    id_column: str | None
    drop_unmatched: bool
    columns: list[str]


def read_table(file: Input, metadata_file: Input | None, settings: Settings, record: Record) -> AnnData:
    found = file.table(metadata_file)
    cells = pd.DataFrame()
    if metadata_file:
        with file.blamed():
            names = _first_names(found)
        with metadata_file.blamed():
            sheet = metadata_file.sheet_about(names, file)
            cells = sheet.frame()
    named = Namesakes(cells)
    with file.blamed():
        if isinstance(found, Sheet):
            found = _parse(found, file.stem, named, settings, record)
        elif settings.columns:
            raise ReadError(f"Its format says where the IDs are, so it needs no {option('table_columns')}.")
        elif any(settings.ends):
            raise ReadError(
                f"It holds only taxa, so it needs no {option('first_taxon')} or {option('last_taxon')}."
            )
    metadata = None
    if metadata_file:
        with metadata_file.blamed():
            metadata = by_sample(sheet, cells, found, settings.id_column, record)
    with file.blamed():
        orient(found, settings.orientation, list(metadata.cells.index) if metadata else [], record)
        if metadata:
            drop_copies(found, metadata.cells, named, record)
        describe_samples(found, named, settings.conventions, record)
        keep_taxa(found, settings.rank, record)
    if metadata_file and metadata:
        with metadata_file.blamed():
            annotate(found, metadata, settings.conventions, settings.drop_unmatched, record)
    return found.data


def _parse(sheet: Sheet, stem: str, named: Namesakes, settings: Settings, record: Record) -> FeatureTable:
    decimal = settings.conventions.decimal
    columns = [require_column(name, sheet.header, option("table_columns")) for name in settings.columns]
    if not columns and not any(settings.ends):
        columns = find_long_columns(sheet)
    if len(columns) == 3:
        return long_table(sheet, columns, decimal, record)
    if columns:
        layout = with_ids_in(sheet, sheet.header.index(columns[0]))
    else:
        layout = find_layout(sheet, stem, named.cells.to_numpy().ravel(), record)
    return sheet_table(layout, named, settings.ends, decimal, record)


def _first_names(table: FeatureTable | Sheet) -> pd.Index:
    """Names of its rows and columns, some of which are samples."""
    if isinstance(table, Sheet):
        return pd.Index([*table.top_of(0), *table.header[1:]])
    return table.data.obs_names.append(table.data.var_names)
