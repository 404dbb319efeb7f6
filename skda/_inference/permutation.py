"""Permutation tests of a variable that is constant within clusters.

Each cluster's scores are summed, and the variable is permuted among whole clusters, given their covariates.
Independent samples are clusters of one. The subclasses say what is permuted: a binary label, or the
residuals of a number. Where cluster size is informative, which is to say associated with the variable, each
cluster's mean score is first standardised.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.clusters import WORKING_CORRELATION
from skda._design.design import Design
from skda._inference.null_model import (
    NullModel,
    Scores,
    ZScores,
    log_arrangements,
    products,
    residualize_known,
)
from skda._kernels.residuals import residualize


@dataclass(frozen=True)
class ClusterScores:
    """Scores with a value per cluster: taxa × scores × clusters. They do not depend on the variable."""

    values: Floats
    #: Each taxon's own covariates: taxa × rows × clusters.
    taxon_covariates: Floats
    #: Where cluster size is informative, each score's intraclass correlation (taxa × scores),
    correlation: Floats | None = None
    #: and its observed over its expected variance, if that is under 1.
    variance_ratio: Floats | None = None


@dataclass(frozen=True)
class Moments:
    """The variables' part in the cumulants of a block's statistics."""

    #: Variables × clusters: x less its mean.
    centred: np.ndarray
    #: For an average cluster: each variable's variance, and a row each for its skewness and its kurtosis.
    variance: Floats
    shape: Floats
    #: The squared coefficient of variation of the clusters' variances.
    heteroscedasticity: Floats
    #: The variables for which that is not 0, and by what share each cluster's variance exceeds their average.
    heteroscedastic: Ints
    excess: Floats


class ClusterPermutation(NullModel):
    """`x` has a value per cluster, or a row of them for each variable of a block.

    `rows` is the clusters' design matrix, transposed. Under the null hypothesis, `x` less its mean is
    `spread` times an error. Cluster size must be informative for all variables of a block, or for none.
    """

    #: The observed errors. Both they and `spread` are 0 where it is missing.
    errors: Floats
    spread: Floats
    #: The variance of each cluster's resampled x, up to a factor.
    variance: Floats
    #: The points that an average cluster's error is drawn from, and their probabilities: variables × points.
    support: Floats
    distribution: Floats

    def __init__(self, design: Design, basis: Floats, block: Floats | None = None) -> None:
        super().__init__(design, basis, block)
        self.x = self.clusters.first(self.variables)
        self.rows = self.clusters.basis(basis)
        self.known = ~np.isnan(self.x)
        self.residuals = residualize_known(self.rows, self.x, self.known)
        self.informative_size = bool(np.any(self.clusters.has_informative_size(self.residuals)))
        self.is_permutation = not self.informative_size
        strata = np.zeros(len(design.x), np.int64) if design.strata is None else design.strata
        self.strata = self.clusters.first(strata)
        self.log_permutations = log_arrangements(self.x, self.strata)

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Resampled values of one variable, up to their fit on the covariates: `count` × clusters."""

    @abstractmethod
    def cumulants(self) -> Floats:
        """The second, third and fourth of a resampled x, averaged over the clusters: 3 × variables."""

    @abstractmethod
    def resample(self, scores: ClusterScores, tests: Ints, terms: Floats) -> Floats:
        """A z-score for each column of `tests`: a variable, a taxon and a score, sorted in that order.

        `terms` is empty, or receives the signed SDs of the clusters' terms in each statistic.
        """

    @cached_property
    def moments(self) -> Moments:
        second, third, fourth = self.cumulants()
        excess = self.variance / self.variance.mean(axis=1, keepdims=True) - 1
        heteroscedasticity = np.einsum("vg,vg->v", excess, excess) / self.clusters.count
        heteroscedastic = np.flatnonzero(heteroscedasticity > 1e-12)
        shape = np.array([third / second**1.5, fourth / second**2])
        return Moments(
            (self.errors * self.spread).astype(np.float32),
            second,
            shape,
            heteroscedasticity,
            heteroscedastic,
            excess[heteroscedastic],
        )

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        cluster_scores = self.cluster_scores(scores, taxon_covariates)
        n_taxa, n_scores = scores.values.shape[:2]
        tests = np.indices((1, n_taxa, n_scores)).reshape(3, -1)
        terms = np.empty((n_taxa * n_scores if covariance else 0, self.clusters.count))
        z = self.resample(cluster_scores, tests, terms).reshape(n_taxa, n_scores)
        z = z * self.cluster_size_correction(cluster_scores)
        if not covariance:
            return ZScores(z)
        terms = terms.reshape(cluster_scores.values.shape)
        return ZScores(z, np.einsum("tag,tbg->tab", terms, terms))

    def cluster_scores(self, scores: Scores, taxon_covariates: Floats) -> ClusterScores:
        """Each cluster's weighted total or, if cluster size is informative, its standardised mean."""
        covariates = taxon_covariates = self.clusters.means(taxon_covariates)
        if scores.where_present and scores.weights is not None:
            # A subject's largest value: its share of visits with the taxon would absorb abundance too.
            found = self.clusters.largest(scores.weights)[:, None]
            covariates = np.concatenate([taxon_covariates, found - found.mean(axis=2, keepdims=True)], axis=1)
        if self.informative_size:
            means, correlation, variance_ratio = self._standardised_means(scores, taxon_covariates)
            return ClusterScores(means, covariates, correlation, variance_ratio)
        if not self.clusters.repeated:
            return ClusterScores(scores.values, covariates)
        visits = self._visits(scores)[:, None]
        totals = self.clusters.totals(scores.values) / (1 + WORKING_CORRELATION * (visits - 1))
        return ClusterScores(totals, covariates)

    def cluster_size_correction(self, scores: ClusterScores) -> Floats | float:
        """The resampled statistic's SD over its true one, where cluster size is informative.

        The weighted mean that was fitted to a score takes a part of x with it.
        """
        if scores.correlation is None or scores.variance_ratio is None:
            return 1.0
        precision = _precision(self.clusters.visits * 1.0, scores.correlation[..., None])
        x = self.residuals / np.linalg.norm(self.residuals, axis=-1, keepdims=True)
        fitted = products(x, np.sqrt(precision)) ** 2 / products(self.known * 1.0, precision)
        return np.sqrt(scores.variance_ratio / (1 - fitted))

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        if self.informative_size:
            return super()._draw_multipliers(rng, count)
        drawn = np.vstack([self.x, self.draw(rng, count)])
        drawn -= (drawn @ self.rows.T / self.clusters.count) @ self.rows
        visits = self.clusters.visits
        return (drawn / (1 + WORKING_CORRELATION * (visits - 1))).repeat(visits, axis=1)

    def _assign_by_rank(self, values: Floats, keys: Floats) -> Floats:
        """Permute `values` within strata by each row of `keys`: the k-th smallest key gets the k-th value."""
        order = np.lexsort((keys, np.broadcast_to(self.strata, keys.shape)))
        sorted_values = values[np.lexsort((values, self.strata))]
        permuted = np.empty(keys.shape)
        np.put_along_axis(permuted, order, sorted_values[None], axis=1)
        return permuted

    def _visits(self, scores: Scores) -> Floats:
        """Each subject's weight in the fit, in typical visits."""
        if (weights := scores.weights) is None:
            return self.clusters.visits[None] * 1.0
        typical = np.einsum("ti,ti->t", weights, weights) / (weights.sum(axis=1) + 1e-300)
        return self.clusters.totals(weights) / (typical[:, None] + 1e-300)

    def _standardised_means(self, scores: Scores, taxon_covariates: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's mean score less its fit, over the SD that its size gives it.

        Clusters then have equal variances, though their size is informative. Also returns the `correlation`
        and `variance_ratio` of `ClusterScores`.
        """
        clusters = self.clusters
        visits = self._visits(scores)
        used = visits if scores.weights is None else clusters.totals(np.sign(scores.weights))
        standardised = []
        correlations = []
        variance_ratios = []
        for values in scores.values.swapaxes(0, 1):
            totals = clusters.totals(values)
            squares = np.einsum("ti,ti->t", values, values) + 1e-300
            correlation = _intraclass_correlation(totals, squares, used)
            precision = _precision(visits, correlation)
            means = totals / np.where(visits > 0, visits, np.inf)
            residuals = residualize(means, precision, self.rows, taxon_covariates)
            standardised.append(residuals * np.sqrt(precision))
            correlations.append(correlation)
            variance_ratios.append(_observed_over_expected_variance(totals, squares, used, correlation))
        return np.stack(standardised, axis=1), np.column_stack(correlations), np.column_stack(variance_ratios)


def _observed_over_expected_variance(
    totals: Floats, squares: Floats, visits: Floats, correlation: Floats
) -> Floats:
    """At most 1. Single visits of a rare taxon may all be zeros, and then vary less than expected."""
    observed = (totals**2 * _precision(visits, correlation) / np.maximum(visits, 1) ** 2).sum(axis=1)
    expected = squares * np.count_nonzero(visits, axis=1) / visits.sum(axis=1)
    return np.minimum(observed / expected, 1.0)


def _intraclass_correlation(totals: Floats, squares: Floats, visits: Floats) -> Floats:
    """Of each taxon's scores, by the one-way analysis of variance: a column."""
    n = visits.sum(axis=1)
    m = np.count_nonzero(visits, axis=1)
    within = (squares - (totals**2 / np.maximum(visits, 1)).sum(axis=1)) / np.maximum(n - m, 1)
    return np.clip(1 - within * n / squares, 0.0, 1.0)[:, None]


def _precision(visits: Floats, correlation: Floats) -> Floats:
    """Of the mean of so many visits, relative to that of one visit."""
    return visits / (1 + correlation * np.maximum(visits - 1, 0))
