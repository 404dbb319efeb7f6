"""What the null models of a variable that is constant within subjects share: subjects' totals."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.clusters import WORKING_CORRELATION
from skda._design.design import Design
from skda._inference.null_model import (
    NullModel,
    Scored,
    Scores,
    log_arrangements,
    products,
    residualize_known,
)
from skda._kernels.residuals import residualize


@dataclass(frozen=True)
class ClusterScores:
    """Scores with a value per unit: taxa × scores × units. They do not depend on the variable's values."""

    values: Floats
    #: Each taxon's own covariates: taxa × rows × units.
    taxon_covariates: Floats
    #: Where x follows the number of visits, each score's correlation between visits (taxa × scores),
    correlation: Floats | None = None
    #: and its variance over what all visits foretell, if that is under 1.
    shortfall: Floats | None = None


@dataclass(frozen=True)
class Moments:
    """What the cumulants of a block's statistics owe to its variables."""

    #: Variables × units: x less its mean.
    centred: np.ndarray
    #: For an average unit: each variable's variance, and a row each for its skewness and its kurtosis.
    variance: Floats
    shape: Floats
    #: The squared coefficient of variation of the units' variances.
    unevenness: Floats
    #: The variables for which that is not 0, and by what share each unit's variance exceeds their average.
    uneven: Ints
    excess: np.ndarray


class ClusterPermutation(NullModel):
    """`x` has a value per unit, or a row of them per variable of a block. `rows` are the units' covariates.

    Under the null model, `x` less its mean is `spread` times an error. The variables of a block
    must agree in whether they follow the number of visits.
    """

    #: The errors that were seen. Both they and `spread` are 0 at a gap.
    errors: Floats
    spread: Floats
    #: The variance of each unit's redrawn x, up to a factor.
    variance: Floats
    #: The points that an average unit's error is drawn from, and their probabilities: variables × points.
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
        """Redrawn values of one variable, up to their fit on the covariates: `count` × units."""

    @abstractmethod
    def cumulants(self) -> Floats:
        """The second, third and fourth of a redrawn x, averaged over the units: 3 × variables."""

    @abstractmethod
    def resample(self, scores: ClusterScores, tests: Ints, terms: Floats) -> Floats:
        """A z-score for each column of `tests`: a variable, a taxon and a score, sorted in that order.

        `terms` is empty, or receives the signed SDs of the units' terms in each statistic.
        """

    @cached_property
    def moments(self) -> Moments:
        second, third, fourth = self.cumulants()
        excess = self.variance / self.variance.mean(axis=1, keepdims=True) - 1
        unevenness = np.einsum("vg,vg->v", excess, excess) / self.clusters.count
        uneven = np.flatnonzero(unevenness > 1e-12)
        shape = np.array([third / second**1.5, fourth / second**2])
        return Moments(
            (self.errors * self.spread).astype(np.float32),
            second,
            shape,
            unevenness,
            uneven,
            excess[uneven].astype(np.float32),
        )

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> Scored:
        of_units = self.unit_scores(scores, taxon_covariates)
        n_taxa, n_scores = scores.values.shape[:2]
        tests = np.indices((1, n_taxa, n_scores)).reshape(3, -1)
        terms = np.empty((n_taxa * n_scores if covariance else 0, self.clusters.count))
        z = self.resample(of_units, tests, terms).reshape(n_taxa, n_scores) * self.visits_factor(of_units)
        if not covariance:
            return Scored(z)
        terms = terms.reshape(of_units.values.shape)
        return Scored(z, np.einsum("tag,tbg->tab", terms, terms))

    def unit_scores(self, scores: Scores, taxon_covariates: Floats) -> ClusterScores:
        covariates = taxon_covariates = self.clusters.means(taxon_covariates)
        if scores.where_present and scores.weights is not None:
            # A subject's largest value: its share of visits with the taxon would absorb abundance too.
            found = self.clusters.largest(scores.weights)[:, None]
            covariates = np.concatenate([taxon_covariates, found - found.mean(axis=2, keepdims=True)], axis=1)
        if self.informative_size:
            means, correlation, shortfall = self._standardised_means(scores, taxon_covariates)
            return ClusterScores(means, covariates, correlation, shortfall)
        if not self.clusters.repeated:
            return ClusterScores(scores.values, covariates)
        visits = self._visits(scores)[:, None]
        totals = self.clusters.totals(scores.values) / (1 + WORKING_CORRELATION * (visits - 1))
        return ClusterScores(totals, covariates)

    def visits_factor(self, scores: ClusterScores) -> Floats | float:
        """The redrawn statistic's SD over its true one, where x follows the number of visits.

        The weighted mean that was fitted to a score takes a part of x with it.
        """
        if scores.correlation is None or scores.shortfall is None:
            return 1.0
        precision = _precision(self.clusters.visits * 1.0, scores.correlation[..., None])
        x = self.residuals / np.linalg.norm(self.residuals, axis=-1, keepdims=True)
        fitted = products(x, np.sqrt(precision)) ** 2 / products(self.known * 1.0, precision)
        return np.sqrt(scores.shortfall / (1 - fitted))

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        if self.informative_size:
            return super()._draw_multipliers(rng, count)
        drawn = np.vstack([self.x, self.draw(rng, count)])
        drawn -= (drawn @ self.rows.T / self.clusters.count) @ self.rows
        visits = self.clusters.visits
        return (drawn / (1 + WORKING_CORRELATION * (visits - 1))).repeat(visits, axis=1)

    def _dealt(self, values: Floats, keys: Floats) -> Floats:
        """Each stratum's `values`, dealt to its units in the order of each row of `keys`."""
        order = np.lexsort((keys, np.broadcast_to(self.strata, keys.shape)))
        dealt = np.empty(keys.shape)
        np.put_along_axis(dealt, order, values[np.lexsort((values, self.strata))][None], axis=1)
        return dealt

    def _visits(self, scores: Scores) -> Floats:
        """Each subject's weight in the fit, in typical visits."""
        if (weights := scores.weights) is None:
            return self.clusters.visits[None] * 1.0
        typical = np.einsum("ti,ti->t", weights, weights) / (weights.sum(axis=1) + 1e-300)
        return self.clusters.totals(weights) / (typical[:, None] + 1e-300)

    def _standardised_means(self, scores: Scores, taxon_covariates: Floats) -> tuple[Floats, Floats, Floats]:
        """Each subject's mean score less its fit, over the SD that its number of visits gives it.

        Subjects are then alike in variance, though x follows the number of visits. Also returns
        the `correlation` and `shortfall` of `ClusterScores`.
        """
        clusters = self.clusters
        visits = self._visits(scores)
        used = visits if scores.weights is None else clusters.totals(np.sign(scores.weights))
        standardised = []
        correlations = []
        shortfalls = []
        for values in scores.values.swapaxes(0, 1):
            totals = clusters.totals(values)
            squares = np.einsum("ti,ti->t", values, values) + 1e-300
            correlation = _correlation(totals, squares, used)
            precision = _precision(visits, correlation)
            means = totals / np.where(visits > 0, visits, np.inf)
            standardised.append(
                residualize(means, precision, self.rows, taxon_covariates) * np.sqrt(precision)
            )
            correlations.append(correlation)
            shortfalls.append(_shortfall(totals, squares, used, correlation))
        return np.stack(standardised, axis=1), np.column_stack(correlations), np.column_stack(shortfalls)


def _shortfall(totals: Floats, squares: Floats, visits: Floats, correlation: Floats) -> Floats:
    """Single visits of a rare taxon may all be zeros, and then vary less than all visits foretell."""
    detected = (totals**2 * _precision(visits, correlation) / np.maximum(visits, 1) ** 2).sum(axis=1)
    foretold = squares * np.count_nonzero(visits, axis=1) / visits.sum(axis=1)
    return np.minimum(detected / foretold, 1.0)


def _correlation(totals: Floats, squares: Floats, visits: Floats) -> Floats:
    """Of the scores of two visits by one subject, by the analysis of variance: a column."""
    n = visits.sum(axis=1)
    m = np.count_nonzero(visits, axis=1)
    within = (squares - (totals**2 / np.maximum(visits, 1)).sum(axis=1)) / np.maximum(n - m, 1)
    return np.clip(1 - within * n / squares, 0.0, 1.0)[:, None]


def _precision(visits: Floats, correlation: Floats) -> Floats:
    """Of the mean of so many visits, over that of one."""
    return visits / (1 + correlation * np.maximum(visits - 1, 0))
