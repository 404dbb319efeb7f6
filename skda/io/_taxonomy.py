"""Taxonomy in ``var``."""

import pandas as pd
from anndata import AnnData

from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANKS, is_lineage, rank_table
from skda._messages import check_unique, listed
from skda.io._files import ReadError
from skda.io._names import TAXONOMY_COLUMNS
from skda.io._record import Record
from skda.io._rows import Page
from skda.io._sheet import first_rows, read_sheet
from skda.io._workbooks import taxonomy_sheet


def add_taxonomy(adata: AnnData, pages: list[Page], record: Record) -> None:
    """Replace the taxonomy in ``var`` by that of a file with taxon IDs in its first column."""
    head = first_rows(pages[0].rows())
    has_header = any(cell.lower() in TAXONOMY_COLUMNS for row in head for cell in row.cells[1:])
    first = next((row.cells for row in head if not row.is_comment), [""])
    if not has_header and len(first) > 1 and (first[0] in adata.var_names or is_lineage(first[1])):
        # As in QIIME 2, a file without a header has IDs, then lineages, then anything.
        extra = [f"column {j + 1}" for j in range(2, max(len(row.cells) for row in head))]
        sheet = read_sheet(pages[0], ["id", "taxonomy", *extra])
    else:
        sheet = taxonomy_sheet(pages)
    cells = sheet.where(lambda row: not row.is_comment).frame().set_index(sheet.header[0])
    if not has_header and _is_sintax(cells):
        cells = cells.iloc[:, [2]].set_axis(["taxonomy"], axis=1)
    if not adata.var_names.isin(cells.index).any():
        cells.index = cells.index.str.replace(r";size=\d+;?$", "", regex=True)  # as USEARCH annotates IDs
    check_unique(cells.index, "taxon IDs")
    if not (known := adata.var_names.isin(cells.index)).any():
        raise ReadError(
            f"None of its IDs ({listed(cells.index, 3)}) is a taxon of the table "
            f"({listed(adata.var_names, 3)}). Check that the files belong together."
        )
    ranks = rank_table(cells)
    lineages = [name for name in cells if name.lower() in LINEAGE_COLUMNS]
    if ranks.columns.empty:
        raise ReadError("It has no taxonomy. Name a column 'taxonomy' or 'Taxon', or name a column per rank.")
    if not known.all():
        record.warn(
            f"Taxa missing from the taxonomy file stay unassigned: {listed(adata.var_names[~known])}."
        )
    if lineages:
        ranks["taxonomy"] = cells[lineages[0]].astype("category")
    others = [name for name in adata.var if name not in RANKS and name.lower() not in LINEAGE_COLUMNS]
    adata.var = ranks.reindex(adata.var_names).join(adata.var[others])


def _is_sintax(cells: pd.DataFrame) -> bool:
    """SINTAX writes its best guess, the strand and, if given a cutoff, the part of the guess that passed."""
    return cells.shape[1] >= 3 and bool(
        cells.iloc[:, 1].isin(["+", "-", ""]).all() and cells.iloc[:, 1].any()
    )
