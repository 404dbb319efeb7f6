"""The samples on the principal axes of the taxa's ranks, which the community test compares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.linalg import eigh

from skda._arrays import Floats
from skda._inputs.metadata.labels import read_subjects
from skda._inputs.table.common import n_community_taxa
from skda._inputs.table.values import obs_of
from skda._kernels.ranks import rank_above_zeros, sorting_order
from skda._results.analysis import Analysis, rows_of
from skda._results.results import Results
from skda._results.stored import stored_abundances


@dataclass(frozen=True)
class Ordination:
    #: A row per analysed sample, by its ID and in the table's order, and a column for each of two axes.
    coordinates: pd.DataFrame
    #: The fraction of the ranks' variance along each axis.
    explained: Floats


def ordinate(data: Any, results: Results, analysis: Analysis, key: str = "skda") -> Ordination:
    """`data` is the table that was fitted or, for stored results, the AnnData that has them under `key`.

    Taxa are ranked within each cohort, as for the test. Nothing is adjusted for covariates or subsampled.
    """
    taxa = _commonest_tested(analysis)
    column = analysis.design.cohort_column
    if analysis.samples is None:
        abundances, samples = _as_stored(data, results, analysis, taxa, key)
    else:
        abundances = results.abundances(data, taxa, rank=analysis.rank or None)
        samples = analysis.samples
    abundances = abundances[abundances.index.isin(samples.index)].dropna()
    if min(abundances.shape) < 2:
        raise ValueError("An ordination needs at least two analysed samples and two tested taxa.")
    cohorts = samples[column].reindex(abundances.index) if column else np.zeros(len(abundances))
    ranks = np.zeros(abundances.shape)
    for rows in abundances.groupby(cohorts, observed=True).indices.values():
        ranks[rows] = _centred_ranks(abundances.to_numpy(dtype=float)[rows])
    coordinates, explained = _principal_axes(ranks)
    return Ordination(pd.DataFrame(coordinates, abundances.index, ["PC1", "PC2"]), explained)


def _commonest_tested(analysis: Analysis) -> pd.Index:
    rows = rows_of(analysis, None)
    prevalence = pd.Series(rows["prevalence"], analysis.taxa.index)[~np.isnan(rows["pvalue"])]
    return prevalence.sort_index().nlargest(n_community_taxa(analysis.design.n_samples)).index


def _as_stored(
    data: Any, results: Results, analysis: Analysis, taxa: pd.Index, key: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The abundances, and the metadata of the analysis's samples."""
    if not isinstance(data, AnnData) or not analysis.community:
        raise ValueError(
            "These results hold no community test. Pass the fitted tester, or the AnnData after "
            "`skda.tl.differential_abundance`."
        )
    samples = obs_of(data)
    if analysis.subset:
        samples = samples[np.asarray(read_subjects(samples[results.by])).astype(str) == analysis.subset]
    dropped = [sample for ids in analysis.design.dropped.values() for sample in ids]
    return stored_abundances(data, key, analysis.rank, taxa), samples[~samples.index.isin(dropped)]


def _centred_ranks(abundances: Floats) -> Floats:
    by_taxon = np.array(abundances.T, order="C")
    ranks = rank_above_zeros(by_taxon, sorting_order(by_taxon)).T
    return ranks - ranks.mean(axis=0)


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """Each axis points the way of its largest loading, so that the picture is the same on any machine."""
    products = centred.T @ centred
    variances, loadings = eigh(products, subset_by_index=(len(products) - 2, len(products) - 1))
    loadings *= np.sign(loadings[np.abs(loadings).argmax(axis=0), [0, 1]])
    return centred @ loadings[:, ::-1], variances[::-1] / (np.trace(products) or 1.0)
