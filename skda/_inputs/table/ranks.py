"""Grouping a table's taxa by their lineage down to a rank, and summing each group."""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._inputs.metadata.labels import label
from skda._inputs.metadata.missing import MISSING
from skda._inputs.table.lineage import RANKS, misplaced_names, rank_name, rank_table, unresolved_at
from skda._inputs.table.nesting import SAMPLES_COMPARED, one_rank
from skda._inputs.table.values import Table, var_of
from skda._messages import check_unique, counted, listed, warn
from skda._spelling import option

Taxonomy: TypeAlias = pd.DataFrame | pd.Series | None
_MAX_UNRESOLVED = 0.05


def annotations_of(data: Any, table: Table, taxonomy: Taxonomy) -> pd.DataFrame:
    """Return what is known of each taxon, in the order of the table's columns."""
    taxa = table.taxa
    n_taxa = len(table.taxa)
    if taxonomy is None:
        return var_of(data) if isinstance(data, AnnData) else pd.DataFrame(index=taxa)
    frame = taxonomy.to_frame("taxonomy") if isinstance(taxonomy, pd.Series) else taxonomy
    if not table.named:
        if len(frame) != n_taxa:
            raise ValueError(f"taxonomy has {len(frame)} rows for the {n_taxa} columns of a bare matrix.")
        return frame
    check_unique(frame.index, "taxon IDs in taxonomy")
    if len(unmatched := taxa.difference(frame.index, sort=False)):
        raise ValueError(f"taxonomy has no row for {listed(unmatched)}. Index it by the table's taxon IDs.")
    return frame.loc[taxa]


def group_taxa(table: Table, annotations: pd.DataFrame, rank: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the group of each taxon, or -1 for a row of another rank, and a row of ranks per group."""
    rank = rank_name(rank)
    kept = one_rank(annotations, table.in_memory(slice(SAMPLES_COMPARED)), rank).kept
    if not kept.all():
        warn(f"The table lists its reads at several ranks. Left out {(~kept).sum():,} rows.")
    annotations = annotations[kept]
    ranks = _ranks_down_to(annotations, rank) if rank in RANKS else own_level(annotations, rank)
    lineages = [tuple(row) for row in ranks.to_numpy(dtype=object, na_value="")]
    position = {lineage: j for j, lineage in enumerate(sorted(set(lineages)))}
    groups = np.array([position[lineage] for lineage in lineages])
    var = ranks.iloc[np.unique(groups, return_index=True)[1]].set_axis(_names(list(position), rank))
    of_taxon = np.full(len(kept), -1)
    of_taxon[kept] = groups
    return of_taxon, var.assign(n_taxa=np.bincount(groups))


def _ranks_down_to(annotations: pd.DataFrame, rank: str) -> pd.DataFrame:
    ranks = rank_table(annotations)
    _check_resolved(annotations, ranks, rank)
    ranks = _without_misplaced(ranks)
    if rank not in ranks:
        raise ValueError(
            f"No taxon has a {rank} (known ranks: {', '.join(ranks.columns) or 'none'}). "
            f"Choose a known rank, or give {option('taxonomy')}."
        )
    return ranks[[name for name in ranks if RANKS.index(name) <= RANKS.index(rank)]]


def own_level(annotations: pd.DataFrame, rank: str) -> pd.DataFrame:
    """A column that is no taxonomic rank, such as a resistance mechanism. Its labels alone group the taxa."""
    columns = [name for name in annotations if rank_name(name) == rank]
    if not columns:
        known = dict.fromkeys([*rank_table(annotations), *map(rank_name, annotations)])
        choice = f"Choose from {listed(known, 20)}, or give" if known else "Give"
        raise ValueError(f"Unknown rank {rank!r}. {choice} {option('taxonomy')} with such a column.")
    if len(columns) > 1:
        raise ValueError(f"The rank {rank!r} may be any of the columns {listed(columns)}. Rename the others.")
    labels = ["" if pd.isna(value) else " ".join(label(value).split()) for value in annotations[columns[0]]]
    named = [None if MISSING.fullmatch(text) or text.lower() == "unassigned" else text for text in labels]
    return pd.DataFrame({rank: pd.Categorical(named)}, annotations.index)


def _check_resolved(annotations: pd.DataFrame, ranks: pd.DataFrame, rank: str) -> None:
    """A few stray lineages, such as eukaryotes in a 16S table, stay unassigned. More are refused."""
    unresolved = unresolved_at(annotations, rank) & (ranks[rank].isna().to_numpy() if rank in ranks else True)
    if not unresolved.any():
        return
    found = (
        f"The ranks cannot be told in the lineages of {unresolved.sum()} taxa "
        f"({listed(annotations.index[unresolved], 3)}): they have no prefixes, and not one level per rank"
    )
    if unresolved.mean() > _MAX_UNRESOLVED:
        raise ValueError(
            f"{found}. Give {option('taxonomy')} with a column per rank, or prefixes such as g__."
        )
    warn(f"{found}. They are summed as unassigned at {rank} rank.")


def _without_misplaced(ranks: pd.DataFrame) -> pd.DataFrame:
    """A few taxa whose names stand under the wrong rank keep only their kingdom. More are refused."""
    shown = misplaced_names(ranks)
    is_wrong = (shown != "").any(axis=1)
    if not is_wrong.any():
        return ranks
    examples = {column: shown.index[shown[column] != ""] for column in shown}
    faults = "; ".join(
        f"{column!r} holds the {shown.at[taxa[0], column]} {ranks.at[taxa[0], column]!r}"
        for column, taxa in examples.items()
        if len(taxa)
    )
    found = f"The names of {counted(is_wrong.sum(), 'taxon', 'taxa')} stand under the wrong rank: {faults}"
    if is_wrong.mean() > _MAX_UNRESOLVED:
        raise ValueError(f"{found}. Check that each column of the taxonomy stands under its header.")
    warn(f"{found}. They are summed as unassigned.")
    ranks = ranks.copy()
    ranks.loc[shown.index[is_wrong], ranks.columns != "kingdom"] = None
    return ranks


def _names(lineages: list[tuple[str, ...]], rank: str) -> list[str]:
    short = [_short_name(lineage, rank) for lineage in lineages]
    uses = Counter(short)
    return [
        name if uses[name] == 1 else ";".join(level or "unassigned" for level in lineage)
        for name, lineage in zip(short, lineages, strict=True)
    ]


def _short_name(lineage: tuple[str, ...], rank: str) -> str:
    named = [level for level in lineage if level]
    if not lineage[-1]:
        return " ".join(["unassigned", *named[-1:]])
    is_epithet = rank == "species" and lineage[-1][0].islower()
    return " ".join(named[-2:]) if is_epithet else lineage[-1]


def sum_groups(table: Table, groups: np.ndarray) -> Any:
    # 64-bit sums, because a group's total can overflow the table's own type.
    taxa = np.flatnonzero(groups >= 0)
    ones = np.ones(len(taxa), dtype=np.float64 if table.matrix.dtype.kind == "f" else np.int64)
    members = sparse.csr_matrix((ones, (taxa, groups[taxa])), (len(groups), groups.max() + 1))
    if table.format != "dense":
        return table.in_memory() @ members
    # A dense table is copied to be multiplied, so a few rows at a time.
    return np.concatenate([block @ members for *_, block in table.blocks()])
