"""Taxonomy in ``var``, and one rank per table."""

import re

import pandas as pd
from anndata import AnnData

from skda._inputs.messages import check_unique, listed
from skda.io._files import ReadError
from skda.io._record import Record
from skda.io._sheet import Sheet
from skda.pp import aggregate
from skda.pp._lineage import RANK_OF_COLUMN, RANK_OF_LETTER, RANKS, rank_table


def add_ranks(adata: AnnData) -> None:
    """Put a column per known rank first in ``var``, in place of rank columns spelled otherwise."""
    ranks = rank_table(adata.var)
    others = [name for name in adata.var if name.lower() not in RANK_OF_COLUMN]
    adata.var = ranks.join(adata.var[others])


def add_taxonomy(adata: AnnData, sheet: Sheet, record: Record) -> None:
    """Replace the ranks in ``var`` by those of a sheet with taxon IDs in its first column."""
    ids = list(sheet.cells[:, 0])
    check_unique(ids, "taxon IDs")
    check_unique(sheet.header, "column names")
    known = adata.var_names.isin(ids)
    if not known.any():
        raise ReadError(
            f"None of its IDs ({listed(ids, 3)}) is a taxon of the table ({listed(adata.var_names, 3)}). "
            "Check that the files belong together."
        )
    ranks = rank_table(pd.DataFrame(sheet.cells[:, 1:], index=ids, columns=sheet.header[1:]))
    if ranks.columns.empty:
        raise ReadError("It has no taxonomy. Name a column 'taxonomy' or 'Taxon', or name a column per rank.")
    if not known.all():
        record.warn(
            f"Taxa missing from the taxonomy file stay unassigned: {listed(adata.var_names[~known])}."
        )
    adata.var = ranks.reindex(adata.var_names).join(adata.var.drop(columns=list(RANKS), errors="ignore"))


def has_nested_clades(taxa: pd.Index) -> bool:
    """Whether clades stand beside their own parents, as MetaPhlAn lists them."""
    names = set(taxa)
    return any(re.match(r"[dk]__.*\|", name) and name.rpartition("|")[0] in names for name in names)


def one_rank(adata: AnnData, rank: str | None, record: Record) -> AnnData:
    """Keep the clades of one rank: by default species, or else the lowest there is."""
    letters = [name.rpartition("|")[2].partition("__")[0] for name in adata.var_names]
    ranks = pd.Index([RANK_OF_LETTER.get(letter) for letter in letters])
    present = [name for name in RANKS if name in ranks]
    if rank is None and not present:
        return adata
    rank = rank or present[-1]
    if rank not in present:
        raise ReadError(f"It has no {rank} rows. Set rank to one of: {', '.join(present) or 'none'}.")
    record.facts["rank"] = rank
    record.leave_out("other_ranks", adata.var_names[ranks != rank], f"rows that are not at {rank} rank")
    return adata[:, ranks == rank].copy()


def summed_to_rank(adata: AnnData, rank: str, record: Record) -> AnnData:
    """Aggregate, and say so."""
    summed = aggregate(adata, rank)
    record.facts["rank"] = rank
    record.notes.append(f"Summed {adata.n_vars:,} taxa to {summed.n_vars:,} at {rank} rank.")
    return summed
