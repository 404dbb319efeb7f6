"""Flexible quasi-likelihood: does the mean abundance move with the tested variable?"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from skda._arrays import Floats, Ints
from skda._inference.calibration import Calibration
from skda._inference.design import Design, extend_basis
from skda._inference.intervals import Estimate
from skda._kernels.quasi import RIDGE, fit_quasi
from skda._kernels.spline import evaluate_basis, evaluate_variance
from skda._methods.columns import Columns, no_rows, smallest_positive, tabulate


@dataclass(frozen=True)
class QuasiSettings:
    n_splines: int = 6
    smoothing: float | None = None
    max_iter: int = 100
    tol: float = 1e-3


@dataclass(frozen=True)
class VarianceFunction:
    """One taxon's V(μ): the spline's two ends and its coefficients, for values in units of `unit`."""

    spline: Floats
    unit: float

    def __call__(self, mean: Floats) -> Floats:
        scaled = mean.ravel() / self.unit
        log_mean, basis = np.log(np.maximum(scaled, 1e-300)), np.empty((len(self.spline) - 2, len(scaled)))
        variance = np.empty(len(scaled))
        evaluate_basis(log_mean, self.spline[:2], basis)
        evaluate_variance(log_mean, basis, self.spline[2:], variance)
        return self.unit**2 * np.maximum(variance, scaled * (1 - scaled)).reshape(mean.shape)


class QuasiFit:
    """The mean model on `basis` and each taxon's `own` rows, with the log size as offset."""

    def __init__(
        self, values: Floats, size: Floats, basis: Floats, own: Floats, settings: QuasiSettings
    ) -> None:
        self.unit = smallest_positive(values)
        self.coef, self.scores, self.weights, self.splines, self.steps = fit_quasi(
            values / self.unit,
            np.log(size),
            basis,
            own,
            int(settings.n_splines),
            float(settings.smoothing or 0.0),
            int(settings.max_iter),
            float(settings.tol),
        )
        self.coef[:, 0] += np.log(self.unit[:, 0])

    def sandwich(self, rows: Floats, starts: Ints) -> Floats:
        """Equation 7 of the paper, with scores summed by subject."""
        bread = np.einsum("tji,ki->tjk", self.weights[:, None] * rows, rows) + RIDGE * np.eye(len(rows))
        totals = np.add.reduceat(self.scores[:, None] * rows, starts[:-1], axis=2)
        influence = np.linalg.solve(bread, totals)
        return np.einsum("tjg,tkg->tjk", influence, influence)


def regress(
    design: Design, rows: Floats, tested: int, values: Floats, settings: QuasiSettings
) -> tuple[Floats, Floats, VarianceFunction, int]:
    """One taxon on an intercept and `rows`, of which the first are `tested`, in their own units.

    Returns coefficients, standard errors, the variance function and the signed number of steps.
    """
    coef, se = np.zeros(len(rows) + 1), np.full(len(rows) + 1, np.nan)
    if not values.any():
        coef[0] = -np.inf
        return coef, se, VarianceFunction(np.full(settings.n_splines + 2, np.nan), np.nan), 0
    basis, used = np.ones((1, rows.shape[1])), [0]
    for j in [*range(tested, len(rows)), *range(tested)]:
        basis = extend_basis(basis, [rows[j]])
        used += [j + 1] * (len(basis) - len(used))
    fit = QuasiFit(values, design.size, basis, no_rows(values), settings)
    # The basis is a triangular mix of the centred rows, so its coefficients convert exactly.
    chosen = rows[np.array(used[1:]) - 1]
    centres = chosen.mean(axis=1)
    slopes = solve_triangular(basis[1:] @ (chosen.T - centres) / rows.shape[1], np.eye(len(basis))[1:])
    convert = np.vstack([np.eye(len(basis))[0] - centres @ slopes, slopes])
    coef[used] = convert @ fit.coef[0]
    se[used] = np.sqrt(np.diag(convert @ fit.sandwich(basis, design.starts)[0] @ convert.T))
    return coef, se, VarianceFunction(fit.splines[0], float(fit.unit[0, 0])), int(fit.steps[0])


class Quasi:
    def __init__(self, design: Design, settings: QuasiSettings, published: bool) -> None:
        self.settings, self.published = settings, published
        # The offset is all that the mean owes to depth. The calibration also allows for the rest.
        self.mean = Calibration(design, design.basis())
        self.calibration = self.mean if published else Calibration(design, design.basis(depth=True))

    def __call__(self, values: Floats) -> Columns:
        mean = self.mean
        if self.published:
            rows = np.vstack([mean.basis, mean.x])
            fit = QuasiFit(values, mean.design.size, rows, no_rows(values), self.settings)
            se = np.sqrt(fit.sandwich(rows, mean.starts)[:, -1, -1]) / mean.scale
            z = fit.coef[:, -1] / mean.scale / se
        else:
            null = QuasiFit(values, mean.design.size, mean.basis, no_rows(values), self.settings)
            test = self.calibration.weigh(null.weights)
            scored, own = test(null.scores[:, None]), test.tested_rows()
            own[:, 0] = mean.x
            fit = QuasiFit(values, mean.design.size, mean.basis, own, self.settings)
            z, se = scored.z[:, 0], scored.se[:, 0]
        estimate = Estimate(z, fit.coef[:, len(mean.basis)] / mean.scale, se)
        return tabulate(estimate.pvalue, estimate, {}, fit.steps > 0)
