"""The residual permutation test of a numeric variable.

The variable is regressed on the covariates, and its standardised residuals are permuted among clusters.
Their spread may depend on the covariates. Tail probabilities come from a saddlepoint approximation, for
which the residuals' distribution is reduced to a few points by Gaussian quadrature.
"""

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import sum_of_squares
from skda._design.design import Design, orientation
from skda._design.model.facts import NullKind
from skda._inference.null_model import residualize_known
from skda._inference.permutation import ClusterPermutation, ClusterScores
from skda._kernels.lanczos import lanczos
from skda._kernels.permutation import permute

LEAST_SPREAD = 0.1
_MOST_POINTS = 8


def residual_spread(rows: Floats, residuals: Floats, known: Bools) -> Floats:
    """Each cluster's relative residual scale, from a regression of the absolute residuals on `rows`.

    The fit is shrunk by the James-Stein factor, so that a spread that only seems to vary is constant.
    """
    count = known.sum(axis=-1, keepdims=True)
    sizes = np.abs(residuals)
    sizes *= count / sizes.sum(axis=-1, keepdims=True)
    noise = residualize_known(rows, sizes, known)
    trend = sizes - noise - known
    by_chance = (len(rows) + 1) * sum_of_squares(noise)[..., None] / np.maximum(count - len(rows), 1)
    trend *= np.maximum(0.0, 1 - by_chance / (sum_of_squares(trend)[..., None] + 1e-12))
    return np.maximum(1 + trend, LEAST_SPREAD) * known


def gauss_rules(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Gaussian quadrature: for each row, a few ascending points and their probabilities.

    With k points, 2k - 1 weighted moments agree with the row's. A rule that needs fewer points ends in
    probabilities of 0.
    """
    matrices, sizes = lanczos(values, weights, _MOST_POINTS)
    support, axes = np.linalg.eigh(matrices)
    used = np.arange(_MOST_POINTS) < sizes[:, None]
    return support * used, axes[:, 0] ** 2 * used


class ResidualPermutation(ClusterPermutation):
    kind = NullKind.RESIDUAL_PERMUTATION

    def __init__(self, design: Design, basis: Floats, block: Floats | None = None) -> None:
        super().__init__(design, basis, block)
        self.spread = self.fit_spread()
        self.variance = self.spread**2
        sd = np.sqrt(sum_of_squares(self.residuals)[..., None] / self.known.sum(axis=-1, keepdims=True))
        self.errors = self.residuals / (np.maximum(self.spread, LEAST_SPREAD) * sd)
        support, self.distribution = gauss_rules(*np.atleast_2d(self.errors, self.variance))
        self.support = support - (support * self.distribution).sum(axis=1, keepdims=True)

    def fit_spread(self) -> Floats:
        return residual_spread(self.rows, self.residuals, self.known)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        # In this order, -x has the draws of x, negated.
        keys = orientation(self.x) * rng.random((count, self.clusters.count))
        return self._assign_by_rank(self.errors, keys) * self.spread

    def cumulants(self) -> Floats:
        second, third, fourth = ((self.distribution * self.support**k).sum(axis=1) for k in (2, 3, 4))
        of_errors = np.array([second, third, fourth - 3 * second**2])
        factors = ((self.spread, self.spread), (self.spread, self.variance), (self.variance, self.variance))
        return of_errors * [np.einsum("vg,vg->v", *pair) for pair in factors] / self.clusters.count

    def resample(self, scores: ClusterScores, tests: Ints, terms: Floats) -> Floats:
        errors, spread = np.atleast_2d(self.errors, self.spread)
        means = np.zeros((1, self.clusters.count))
        return permute(
            scores.values,
            self.rows,
            scores.taxon_covariates,
            tests,
            errors,
            means,
            spread,
            self.support,
            self.distribution,
            terms,
        )
