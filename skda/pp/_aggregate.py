"""Summing taxa to a taxonomic rank."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd

from skda._inputs.table.ranks import Taxonomy, annotations_of, group_taxa, sum_groups
from skda._inputs.table.values import Table
from skda.pp._table import TableTransformer, like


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
    rank : str
        The rank to sum to, from "kingdom" to "species" and "sgb", or any other column of the taxa's
        annotations, such as "mechanism".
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
    groups, var = group_taxa(table, annotations_of(data, table, taxonomy), rank)
    return like(data, table, sum_groups(table, groups), var)


class TaxonAggregator(TableTransformer):
    """Sum taxa to a rank, as a Pipeline step.

    The grouping is that of :func:`aggregate`. An AnnData or DataFrame comes out as one, with its sample
    IDs, so a later step can match metadata to it.

    Parameters
    ----------
    rank : str, default="genus"
        The rank to sum to, or any other column of the taxa's annotations.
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
            self.groups_, self.taxonomy_ = group_taxa(
                table, annotations_of(X, table, self.taxonomy), self.rank
            )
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
        return self._wrapped(X, table, sum_groups(table, self.groups_), self.taxonomy_)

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
