"""One taxon's whole regression in the units of its covariates, which the estimator shows."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from skda._arrays import Floats
from skda._design.basis import extend_basis
from skda._design.design import Design
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._methods.quasi.kernels.spline import variance_at
from skda._methods.quasi.model import QuasiFit, QuasiSettings


@dataclass(frozen=True)
class VarianceFunction:
    """V(μ) of Equation 2: the spline's two ends and its coefficients, for values in units of `unit`."""

    spline: Floats
    unit: float

    @property
    def mean_range(self) -> Floats:
        return self.unit * np.exp(self.spline[:2])

    def __call__(self, mean: Floats) -> Floats:
        mu = mean.ravel() / self.unit
        variance = variance_at(np.log(np.maximum(mu, 1e-300)), self.spline)
        lower_bound = mu * (1 - mu)
        return self.unit**2 * np.maximum(variance, lower_bound).reshape(mean.shape)


@dataclass(frozen=True)
class Regression:
    """One taxon's coefficients, the intercept first. `steps` is negative without convergence."""

    coef: Floats
    se: Floats
    variance: VarianceFunction
    steps: int


def _orthogonalise(x: Floats, n_tested: int) -> tuple[Floats, list[int]]:
    """A basis, and the rows of `x` that are not aliased. The tested rows, which come first, enter last."""
    basis = np.ones((1, x.shape[1]))
    kept: list[int] = []
    for j in [*range(n_tested, len(x)), *range(n_tested)]:
        extended = extend_basis(basis, [x[j]])
        if len(extended) > len(basis):
            kept.append(j)
        basis = extended
    return basis, kept


def _change_of_basis(basis: Floats, x: Floats) -> Floats:
    """The matrix that turns coefficients of `basis` into an intercept and slopes on `x`."""
    identity = np.eye(len(basis))
    centres = x.mean(axis=1)
    triangle = basis[1:] @ (x.T - centres) / x.shape[1]
    to_slopes = solve_triangular(triangle, identity[1:])
    to_intercept = identity[0] - centres @ to_slopes
    return np.vstack([to_intercept, to_slopes])


def regress(design: Design, x: Floats, n_tested: int, values: Floats, settings: QuasiSettings) -> Regression:
    """β and its standard errors from Equation 7, for an intercept and the design matrix `x`."""
    coef = np.zeros(len(x) + 1)
    se = np.full(len(x) + 1, np.nan)
    if not values.any():
        coef[0] = -np.inf
        return Regression(coef, se, VarianceFunction(np.full(settings.n_splines + 2, np.nan), np.nan), 0)
    basis, kept = _orthogonalise(x, n_tested)
    taxa = Taxa(values, design.scale.size_factor, no_taxon_covariates(values))
    fit = QuasiFit(taxa, basis, taxa.taxon_covariates, settings)
    convert = _change_of_basis(basis, x[kept])
    estimable = [0, *(j + 1 for j in kept)]
    coef[estimable] = convert @ fit.beta[0]
    se[estimable] = np.sqrt(np.diag(convert @ fit.sandwich(design.clusters)[0] @ convert.T))
    return Regression(coef, se, VarianceFunction(fit.splines[0], float(taxa.least[0, 0])), int(fit.steps[0]))
