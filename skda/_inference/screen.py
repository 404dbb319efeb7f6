"""Score tests of a block of variables against the same scores, for a scan.

Matrix products give every statistic and its cumulants, and from them an approximate z-score. Only those far
enough in the tail for its error to matter go on to the null model's own saddlepoint approximation, which
every test of a single variable has.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.basis import orthonormal, sum_of_squares
from skda._design.clusters import Clusters
from skda._design.taxa import no_taxon_covariates
from skda._inference.label import LabelPermutation
from skda._inference.null_model import NullModel, Scores
from skda._inference.permutation import ClusterPermutation
from skda._inference.sign_flip import SignFlip
from skda._kernels.expansion import expand, refine
from skda._kernels.residuals import residualize

#: The most numbers in an array that is made along the way.
_CELLS = 2**19
#: Z-scores beyond a limit come from the null model's kernel. Between clusters, the limit is lowest once the
#: squared coefficient of variation of the clusters' variances is `_HETEROSCEDASTIC`, and recedes as that
#: falls.
_LIMIT_BETWEEN = 2.4
_HETEROSCEDASTIC = 0.3
_LIMIT_WITHIN = 1.8
#: The kernel takes over gradually, within this share of the limit.
_BLEND = 0.15
#: So many clusters at each end of a score stand alone. Bins of the rest grow by this factor inwards.
_SINGLES = 6
_GROWTH = 1.6
#: What is left of a sum of squares by rounding is a smaller share of it.
_NEGLIGIBLE = 1e-13
#: Those of the intercept and 14 covariates. More would take longer to prepare than a short scan saves.
_MOST_PRODUCTS = 120


def _slices(count: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _squares_within(clusters: Clusters, values: Floats, count: Floats) -> Floats:
    """Each cluster's sum of squares about its mean. `values` are 0 but in `count` of its samples."""
    return clusters.totals(values**2) - clusters.totals(values) ** 2 / np.maximum(count, 1)


def _largest(values: Floats, count: int) -> Ints:
    """The positions of each row's few largest values, which are overwritten. It beats `argpartition`."""
    positions = np.empty((len(values), count), np.int64)
    for k in range(count):
        positions[:, k] = values.argmax(axis=1)
        values[np.arange(len(values)), positions[:, k]] = -np.inf
    return positions


def _span_of_products(rows: Floats, most: int) -> Floats:
    """Orthonormal rows that span the products of any two `rows`, or none if those are over `most`."""
    first, second = np.triu_indices(len(rows))
    return orthonormal(rows[first] * rows[second]) if len(first) <= most else rows[:0]


def condense(weights: Floats) -> tuple[Floats, Floats, Ints]:
    """Bin each row into a few values and counts that keep its sums of squares and cubes.

    Also returns the positions of the most extreme clusters, each of which is a bin of its own.
    """
    m = weights.shape[1]
    ends = min(_SINGLES, (m - 1) // 2)
    singles = np.hstack([_largest(-weights, ends), _largest(weights.copy(), ends)])
    rest = np.sort(weights, axis=1)[:, ends : m - ends]
    size = rest.shape[1]
    edges = np.cumsum(np.ceil(_GROWTH ** np.arange(1, 50))).astype(int)
    edges = edges[edges < size / 2]
    starts = np.unique([0, *edges, size // 2, *(size - edges)])
    powers = rest**2
    squares = np.add.reduceat(powers, starts, axis=1)
    powers *= rest
    cubes = np.add.reduceat(powers, starts, axis=1)
    typical = np.sqrt(squares / np.diff(starts, append=size))
    atoms = np.copysign(np.maximum(np.abs(cubes) / (squares + 1e-300), 0.2 * typical), cubes)
    counts = squares / (atoms**2 + 1e-300)
    alone = np.take_along_axis(weights, singles, axis=1)
    return np.hstack([alone, atoms]), np.hstack([np.ones(alone.shape), counts]), singles


class Screen(ABC):
    """Scores that are prepared once, for all blocks whose null model is of the kind given."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores

    @abstractmethod
    def approximate(self, null: Any) -> tuple[Floats, Floats]:
        """Z-scores (variables × all scores), and for each variable the size past which `exact` is needed."""

    @abstractmethod
    def exact(self, null: Any, tests: Ints) -> Floats:
        """The z-score for each column of `tests`: a variable, a taxon and a score."""

    def z_scores(self, null: NullModel) -> Floats:
        """Variables × taxa × scores, with NaN where a score says nothing."""
        z, limits = self.approximate(null)
        variables, columns = np.nonzero(np.abs(z) > limits[:, None])
        n_taxa, n_scores, n = self.scores.values.shape
        for batch in _slices(len(variables), _CELLS // n):
            chosen = variables[batch], columns[batch]
            exact = self.exact(null, np.array([chosen[0], *np.divmod(chosen[1], n_scores)]))
            shares = np.minimum((np.abs(z[chosen]) / limits[chosen[0]] - 1) / _BLEND, 1)
            z[chosen] += shares * (exact - z[chosen])
        z = z.reshape(len(z), n_taxa, n_scores)
        most = np.reshape(null.largest_z, (-1, 1, 1))
        return np.clip(self.rescaled(null, z), -most, most, out=z)

    def rescaled(self, null: Any, z: Floats) -> Floats:
        return z


def screen_for(null: NullModel, scores: Scores) -> Screen:
    if isinstance(null, SignFlip):
        return SignFlipScreen(null, scores)
    assert isinstance(null, ClusterPermutation)
    return PermutationScreen(null, scores)


class PermutationScreen(Screen):
    """The cumulants of a sum are sums of the clusters' own, times powers of their scores.

    Where all clusters' x varies alike, each is a product of the variable's part and the score's. Otherwise
    a second matrix product gives the variance, and the rest is taken from an average cluster. Products are
    in single precision, which halves their time and moves a z-score by under 1e-5.
    """

    def __init__(self, null: ClusterPermutation, scores: Scores) -> None:
        super().__init__(scores)
        self.cluster_scores = null.cluster_scores(scores, no_taxon_covariates(scores.values))
        totals = self.cluster_scores.values
        taxon_covariates = self.cluster_scores.taxon_covariates
        rows = null.rows
        ones = np.ones((1, rows.shape[1]))
        m = rows.shape[1]
        residuals = np.empty(totals.shape)
        for k in range(totals.shape[1]):
            residuals[:, k] = residualize(np.ascontiguousarray(totals[:, k]), ones, rows, taxon_covariates)
        residuals *= sum_of_squares(residuals)[..., None] > 1e-10 * sum_of_squares(totals)[..., None]
        # Whether a cluster has the taxon is the only covariate of its own that a scan gives it.
        presence = taxon_covariates - taxon_covariates @ rows.T / m @ rows
        presence /= np.sqrt(sum_of_squares(presence))[..., None] + 1e-6
        leverage = (rows**2).sum(axis=0) / m + (presence**2).sum(axis=1, keepdims=True)
        self.residuals = residuals.reshape(-1, m).astype(np.float32)
        weights = (residuals / np.sqrt(np.maximum(1 - leverage, 0.05))).reshape(-1, m)
        self.atoms = condense(weights)
        squares = weights**2
        self.sums = squares.sum(axis=1)
        squares /= self.sums[:, None] + 1e-300
        cubes = np.einsum("sg,sg->s", squares, weights) / np.sqrt(self.sums + 1e-300)
        fitted = (
            sum_of_squares(squares @ rows.T) / m
            + sum_of_squares(squares.reshape(residuals.shape) @ presence.swapaxes(1, 2)).ravel()
        )
        self.shape = np.array([cubes, sum_of_squares(squares), fitted])
        #: Each cluster's share of a score's variance.
        self.cluster_shares = squares.astype(np.float32)
        self.products = _span_of_products(rows, min(m // 4, len(squares) // 4, _MOST_PRODUCTS))
        self.shares_of_products = self.products @ squares.T

    def _excess_variance(self, excess: Floats) -> Floats:
        """From each cluster's excess of variance, that of each sum: variables × all scores.

        A number's spread is linear in the covariates, so its variance mostly lies in the span of their few
        products. Only the variables of which that leaves something need a product over all clusters.
        """
        coordinates = excess @ self.products.T
        outside = sum_of_squares(coordinates) < (1 - _NEGLIGIBLE) * sum_of_squares(excess)
        of_sums = coordinates @ self.shares_of_products
        of_sums[outside] = excess[outside].astype(np.float32) @ self.cluster_shares.T
        return of_sums

    def approximate(self, null: ClusterPermutation) -> tuple[Floats, Floats]:
        moments = null.moments
        totals = (moments.centred @ self.residuals.T).astype(float)
        variances = np.outer(moments.variance, self.sums)
        variances[moments.heteroscedastic] *= 1 + self._excess_variance(moments.excess)
        z, shares = expand(totals, variances, moments.shape, self.shape)
        probabilities = null.probability if isinstance(null, LabelPermutation) else np.empty((len(z), 0))
        distributions = (null.spread, probabilities, null.support, null.distribution)
        refine(z, shares, totals, variances, moments.shape[0], self.shape[2], *self.atoms, *distributions)
        limits = _LIMIT_BETWEEN * np.maximum(_HETEROSCEDASTIC / (moments.heteroscedasticity + 1e-300), 1) ** (
            1 / 6
        )
        if isinstance(null, LabelPermutation) and self.cluster_scores.taxon_covariates.shape[1]:
            # The propensity scores then differ between taxa, which the approximation ignores.
            limits[:] = _LIMIT_BETWEEN
        return z, limits

    def exact(self, null: ClusterPermutation, tests: Ints) -> Floats:
        return null.resample(self.cluster_scores, tests, np.empty((0, 0)))

    def rescaled(self, null: ClusterPermutation, z: Floats) -> Floats:
        return z * null.cluster_size_correction(self.cluster_scores) if null.informative_size else z


class SignFlipScreen(Screen):
    """A subject's contribution is a product over its visits.

    A test weighs the variable as the taxon's null fit weighs its samples. Here that is done to the
    scores instead, which gives the same sum for every variable, and nearly the same contributions.
    """

    def __init__(self, null: SignFlip, scores: Scores) -> None:
        super().__init__(scores)
        weights = np.ones((1, scores.values.shape[2])) if scores.weights is None else scores.weights
        inverse = np.divide(1, weights, out=np.zeros(weights.shape), where=weights > 1e-12)
        weighted = [
            null.regressor.multiplier(weights, no_taxon_covariates(values), values * inverse).values * weights
            for values in scores.values.swapaxes(0, 1)
        ]
        values = np.stack(weighted, axis=1)
        self.weighted = values.reshape(-1, values.shape[2])
        # Permuting a subject's visits gives its contribution this variance, per unit of the variable's.
        clusters = null.clusters
        used = np.sign(weights)[:, None]
        count = clusters.totals(used)
        squares = _squares_within(clusters, scores.values, count)
        permutation_variance = squares * (count > 1) / np.maximum(clusters.visits - 1, 1)
        self.permutation_variance = permutation_variance.reshape(-1, clusters.count)
        self.testable = (sum_of_squares(scores.values) > 1e-12).ravel()

    def approximate(self, null: SignFlip) -> tuple[Floats, Floats]:
        clusters = null.clusters
        known = null.known
        x = null.x
        totals = x @ self.weighted.T
        variances = np.zeros(totals.shape)
        for part in _slices(len(self.weighted), _CELLS // 16 // len(x)):
            squares = np.zeros(variances[:, part].shape)
            for start, end in zip(clusters.starts[:-1], clusters.starts[1:], strict=True):
                contributions = x[:, start:end] @ self.weighted[part, start:end].T
                squares += np.square(contributions, out=contributions)
            variances[:, part] = squares
        changes = _squares_within(clusters, x, clusters.totals(known * 1.0))
        # The least variance that `flip` trusts.
        expected = changes @ self.permutation_variance.T
        error = np.sqrt(2 * changes**2 @ self.permutation_variance.T**2)
        variances = np.maximum(variances, expected**2 / (expected + error + 1e-300))
        z = totals / np.sqrt(np.where(self.testable & (variances > 1e-12), variances, np.nan))
        return z, np.full(len(z), _LIMIT_WITHIN)

    def exact(self, null: SignFlip, tests: Ints) -> Floats:
        return null.flip_signs(self.scores, tests)
