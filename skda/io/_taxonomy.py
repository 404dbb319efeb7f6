"""Taxonomy in ``var``."""

import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import is_number
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANKS, is_lineage, rank_table
from skda._messages import check_unique, listed
from skda.io._columns import storable
from skda.io._files import ReadError
from skda.io._ids import renamed_by_r
from skda.io._names import TAXONOMY_COLUMNS
from skda.io._record import Record
from skda.io._rows import Page
from skda.io._sheet import first_rows, read_sheet
from skda.io._workbooks import taxonomy_sheet


def add_taxonomy(adata: AnnData, pages: list[Page], record: Record) -> None:
    """Replace the taxonomy in ``var`` by that of a file with a row per taxon. Its other columns are kept."""
    head = first_rows(pages[0].rows())
    has_header = any(cell.lower() in TAXONOMY_COLUMNS for row in head for cell in row.cells[1:])
    first = next((row.cells for row in head if not row.is_comment), [""])
    is_headerless = (
        not has_header and len(first) > 1 and (first[0] in adata.var_names or is_lineage(first[1]))
    )
    if is_headerless:
        # As in QIIME 2, a file without a header has IDs, then lineages, then anything.
        extra = [f"column {j + 1}" for j in range(2, max(len(row.cells) for row in head))]
        sheet = read_sheet(pages[0], ["id", "taxonomy", *extra])
    else:
        sheet = taxonomy_sheet(pages)
    check_unique(sheet.header, "column names")
    cells = _by_taxon(sheet.where(lambda row: not row.is_comment).frame(), adata.var_names, record)
    if not has_header and _is_sintax(cells):
        cells = cells.iloc[:, [2]].set_axis(["taxonomy"], axis=1)
    elif is_headerless:
        cells = cells[["taxonomy"]]
    check_unique(cells.index, "taxon IDs")
    if not (known := adata.var_names.isin(cells.index)).any():
        raise ReadError(
            f"None of its IDs ({listed(cells.index, 3)}) is a taxon of the table "
            f"({listed(adata.var_names, 3)}). Check that the files belong together."
        )
    ranks = rank_table(cells)
    lineages = [name for name in cells if name.lower() in LINEAGE_COLUMNS]
    own = [
        name for name in cells if name and name.lower() not in TAXONOMY_COLUMNS and _has_labels(cells[name])
    ]
    if ranks.columns.empty and not own:
        raise ReadError("It has no taxonomy. Name a column 'taxonomy' or 'Taxon', or name a column per rank.")
    if not known.all():
        record.warn(
            f"Taxa missing from the taxonomy file stay unassigned: {listed(adata.var_names[~known])}."
        )
    if lineages:
        ranks["taxonomy"] = cells[lineages[0]].astype("category")
    if len(ranks.columns):
        replaced = [name for name in adata.var if name in RANKS or name.lower() in LINEAGE_COLUMNS]
        adata.var = adata.var.drop(columns=replaced)
    added = ranks.join(storable(cells[own].mask(cells[own] == "").astype("category"), record))
    adata.var = added.reindex(adata.var_names).join(adata.var.drop(columns=added.columns, errors="ignore"))


def _by_taxon(cells: pd.DataFrame, taxa: pd.Index, record: Record) -> pd.DataFrame:
    """Index by the first column that lists any of `taxa`, and spell its IDs as the table does."""
    for name in cells:
        ids = pd.Index(cells[name])
        if not taxa.isin(ids).any():
            ids = ids.str.replace(r";size=\d+;?$", "", regex=True)  # as USEARCH annotates IDs
        renamed = renamed_by_r(taxa, ids)
        if renamed or taxa.isin(ids).any():
            if renamed:
                record.notes.append(
                    "Taxon IDs were matched apart from R's renaming: {!r} is {!r}.".format(
                        *min(renamed.items())
                    )
                )
            of_table = {theirs: ours for ours, theirs in renamed.items()}
            return cells.drop(columns=name).set_axis([of_table.get(taxon, taxon) for taxon in ids])
    return cells.set_index(cells.columns[0])


def _has_labels(column: pd.Series) -> bool:
    """Whether it could group or describe taxa: it has words, or whole numbers that recur, as clusters do."""
    labels = [cell for cell in column.unique() if cell]
    if all(map(str.isdecimal, labels)):
        return 0 < len(labels) <= len(column) / 2
    return not all(is_number(cell) or is_missing_number(cell) for cell in labels)


def _is_sintax(cells: pd.DataFrame) -> bool:
    """SINTAX writes its best guess, the strand and, if given a cutoff, the part of the guess that passed."""
    return cells.shape[1] >= 3 and bool(
        cells.iloc[:, 1].isin(["+", "-", ""]).all() and cells.iloc[:, 1].any()
    )
