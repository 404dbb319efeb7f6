"""Summing taxa to a taxonomic rank."""

import warnings
from collections import Counter
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._inputs.messages import check_unique, listed
from skda._inputs.table import Table
from skda._spelling import option
from skda.pp._lineage import RANKS, check_rank, rank_table, untold_at
from skda.pp._nesting import SAMPLES_COMPARED, one_rank
from skda.pp._table import TableTransformer, like, var_of

_MOST_UNTOLD = 0.05
Taxonomy: TypeAlias = pd.DataFrame | pd.Series | None


def aggregate(data: Any, rank: str, *, taxonomy: Taxonomy = None, layer: str | None = None) -> Any:
    """Sum the taxa that share a lineage down to a rank.

    Taxa are grouped by their whole lineage, so genera called "uncultured" in two families stay apart.
    Taxa without a name at ``rank`` are summed under their last named ancestor, so every sample keeps
    its total, and the sums at several ranks share each sample's depth. Of a table that lists its reads at
    every rank, as MetaPhlAn's does, the rows of one rank are used.

    Parameters
    ----------
    data : AnnData or DataFrame
        Abundances, samples × taxa. Not changed.
    rank : {"kingdom", "phylum", "class", "order", "family", "genus", "species", "sgb"}
        The rank to sum to.
    taxonomy : DataFrame or Series, optional
        Rank columns or lineage strings, indexed by taxon ID. By default they come from ``data.var``, or
        from taxon IDs that are lineages.
    layer : str, optional
        The AnnData layer to sum instead of ``X``.

    Returns
    -------
    AnnData or DataFrame
        A new table, sparse if ``data`` is, with a taxon per lineage in alphabetical order of lineage.
        A taxon goes by its name at ``rank``, or by its whole lineage if that name is shared. An AnnData
        keeps ``obs``, ``obsm`` and ``uns``, and has the ranks and ``n_taxa`` in ``var``.

    See Also
    --------
    TaxonAggregator : The same as a Pipeline step.

    Examples
    --------
    >>> import pandas as pd
    >>> from skda.pp import aggregate
    >>> counts = pd.DataFrame({"asv1": [5, 0], "asv2": [1, 2], "asv3": [4, 8]}, index=["s1", "s2"])
    >>> lineages = pd.Series({"asv1": "f__Lachnospiraceae; g__Dorea",
    ...                       "asv2": "f__Lachnospiraceae; g__Dorea",
    ...                       "asv3": "f__Lachnospiraceae; g__"})
    >>> aggregate(counts, "genus", taxonomy=lineages)
        unassigned Lachnospiraceae  Dorea
    s1                           4      6
    s2                           8      2
    """
    table = Table(data, layer)
    groups, var = _group(table, _annotations(data, table, taxonomy), rank)
    return like(data, table, _sum_groups(table, groups), var)


class TaxonAggregator(TableTransformer):
    """Sum taxa to a rank, as a Pipeline step.

    The grouping is that of :func:`aggregate`. An AnnData or DataFrame comes out as one, with its sample
    IDs, so a later step can match metadata to it.

    Parameters
    ----------
    rank : str, default="genus"
        The rank to sum to.
    taxonomy : DataFrame or Series, optional
        Rank columns or lineage strings, indexed by taxon ID; for a bare matrix, a row per column. By
        default they come from ``var`` or the taxon IDs. A bare matrix has neither, and passes through
        with a warning.
    layer : str, optional
        The AnnData layer to sum instead of ``X``.

    Attributes
    ----------
    groups_ : ndarray of shape (n_taxa,)
        The output column of each input taxon, or -1 where a table of several ranks counts its reads again.
    taxonomy_ : DataFrame
        The ranks of each output column, and in ``n_taxa`` how many taxa it sums.
    n_features_in_ : int
        The number of taxa seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_taxa,)
        Their IDs, when these are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from skda.pp import TaxonAggregator
    >>> counts = pd.DataFrame({"g__Dorea|s__longicatena": [5, 0], "g__Dorea|s__formicigenerans": [1, 2]},
    ...                       index=["s1", "s2"])
    >>> TaxonAggregator("genus").fit_transform(counts)
        Dorea
    s1      6
    s2      2
    """

    def __init__(self, rank: str = "genus", *, taxonomy: Taxonomy = None, layer: str | None = None) -> None:
        self.rank = rank
        self.taxonomy = taxonomy
        self.layer = layer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the lineage of each taxon.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Abundances, samples × taxa.
        y : None
            Ignored.

        Returns
        -------
        TaxonAggregator
            This transformer, fitted.
        """
        table = self._validated(X, reset=True)
        if self.taxonomy is None and not table.named:
            warnings.warn(
                "A bare matrix has no lineages, so nothing is summed. Pass taxonomy=.", stacklevel=2
            )
            self.groups_ = np.arange(len(table.taxa))
            self.taxonomy_ = pd.DataFrame({"n_taxa": 1}, index=table.taxa)
        else:
            self.groups_, self.taxonomy_ = _group(table, _annotations(X, table, self.taxonomy), self.rank)
        return self

    def transform(self, X: Any) -> Any:
        """Sum the taxa of each lineage.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Abundances of the taxa seen in ``fit``.

        Returns
        -------
        AnnData, DataFrame, array or sparse matrix
            Samples × lineages, in the container of ``X``.
        """
        table = self._validated(X, reset=False)
        return self._wrapped(X, table, _sum_groups(table, self.groups_), self.taxonomy_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the names seen in ``fit``.

        Returns
        -------
        ndarray of str
            A name per lineage.
        """
        self._input_names(input_features)
        return self.taxonomy_.index.to_numpy(dtype=object)


def _annotations(data: Any, table: Table, taxonomy: Taxonomy) -> pd.DataFrame:
    """Return what is known of each taxon, in the order of the table's columns."""
    taxa, n_taxa = table.taxa, len(table.taxa)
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


def _group(table: Table, annotations: pd.DataFrame, rank: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the group of each taxon, or -1 for a row of another rank, and a row of ranks per group."""
    rank = check_rank(rank)
    kept = one_rank(annotations, table.in_memory(slice(SAMPLES_COMPARED)), rank).kept
    if not kept.all():
        warnings.warn(
            f"The table lists its reads at several ranks. Left out {(~kept).sum():,} rows.", stacklevel=3
        )
    annotations = annotations[kept]
    ranks = rank_table(annotations)
    _check_told(annotations, ranks, rank)
    if rank not in ranks:
        raise ValueError(
            f"No taxon has a {rank} (known ranks: {', '.join(ranks.columns) or 'none'}). "
            f"Choose a known rank, or give {option('taxonomy')}."
        )
    ranks = ranks[[name for name in ranks if RANKS.index(name) <= RANKS.index(rank)]]
    lineages = [tuple(row) for row in ranks.to_numpy(dtype=object, na_value="")]
    position = {lineage: j for j, lineage in enumerate(sorted(set(lineages)))}
    groups = np.array([position[lineage] for lineage in lineages])
    var = ranks.iloc[np.unique(groups, return_index=True)[1]].set_axis(_names(list(position), rank))
    of_taxon = np.full(len(kept), -1)
    of_taxon[kept] = groups
    return of_taxon, var.assign(n_taxa=np.bincount(groups))


def _check_told(annotations: pd.DataFrame, ranks: pd.DataFrame, rank: str) -> None:
    """A few stray lineages, such as eukaryotes in a 16S table, stay unassigned. More are refused."""
    untold = untold_at(annotations, rank) & (ranks[rank].isna().to_numpy() if rank in ranks else True)
    if not untold.any():
        return
    found = (
        f"The ranks cannot be told in the lineages of {untold.sum()} taxa "
        f"({listed(annotations.index[untold], 3)}): they have no prefixes, and not one level per rank"
    )
    if untold.mean() > _MOST_UNTOLD:
        raise ValueError(
            f"{found}. Give {option('taxonomy')} with a column per rank, or prefixes such as g__."
        )
    warnings.warn(f"{found}. They are summed as unassigned at {rank} rank.", stacklevel=4)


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


def _sum_groups(table: Table, groups: np.ndarray) -> Any:
    # 64-bit sums, because a group's total can overflow the table's own type.
    taxa = np.flatnonzero(groups >= 0)
    ones = np.ones(len(taxa), dtype=np.float64 if table.matrix.dtype.kind == "f" else np.int64)
    members = sparse.csr_matrix((ones, (taxa, groups[taxa])), (len(groups), groups.max() + 1))
    if table.format != "dense":
        return table.in_memory() @ members
    # A dense table is copied to be multiplied, so a few rows at a time.
    return np.concatenate([block @ members for *_, block in table.blocks()])
