"""Flexible quasi-likelihood: Fisher scoring alternated with the variance spline."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, combine, fill, place, scoring_step
from skda._kernels.special import exp
from skda._kernels.spline import POWER, evaluate_basis, evaluate_variance, place_knots, update_spline

RIDGE = 0.01  # a prior SD of 10 on standardised slopes: felt only where a group is all zero
_GCV_ROUNDS = 2  # after these the smoothing is held, so that the alternation cannot cycle
_VARIANCE_ROUNDS = 8
_SETTLED = 0.1**2  # the variance is held once a step is under a tenth of a standard error


@inline
def _refit_spline(
    y: Floats, log_mean: Floats, mean: Floats, smoothing: float, spline: Floats, basis: Floats,
    work: Floats, variance: Floats,
) -> float:  # fmt: skip
    """Refit V to the squared residuals, and return the smoothing that was used."""
    ends, coef = spline[:2], spline[2:]
    place_knots(log_mean, ends)
    evaluate_basis(log_mean, ends, basis)
    evaluate_variance(log_mean, basis, coef, variance)
    for i in range(len(y)):
        variance[i] = (y[i] - mean[i]) ** 2 / variance[i]
    smoothing = update_spline(basis, variance, ends[1] - ends[0], smoothing, coef, work)
    evaluate_variance(log_mean, basis, coef, variance)
    return smoothing


@inline
def _refit_level(y: Floats, log_mean: Floats, mean: Floats, variance: Floats) -> None:
    """The same where the spline is a constant."""
    level = 1e-12
    for i in range(len(y)):
        variance[i] = exp(POWER * log_mean[i])
        level += (y[i] - mean[i]) ** 2 / variance[i]
    for i in range(len(y)):
        variance[i] *= level / len(y)


@kernel
def fit_quasi(
    values: Floats, offset: Floats, shared: Floats, taxon_covariates: Floats, n_splines: int,
    smoothing: float | None, max_iter: int, tol: float,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:  # fmt: skip
    """Fit each taxon, given in units of its smallest positive value.

    A `smoothing` of 0 is chosen by GCV, and None leaves the spline a constant.
    Returns coefficients, quasi-scores (y - μ) μ / V, weights μ² / V, splines (two ends, then
    coefficients) and the number of steps, which is negative without convergence.
    """
    taxa, n = values.shape
    size = len(shared) + taxon_covariates.shape[1]
    coefs, splines, steps = np.zeros((taxa, size)), np.zeros((taxa, n_splines + 2)), np.empty(taxa)
    scores, weights = np.empty((taxa, n)), np.empty((taxa, n))
    rows, factor, step = np.empty((size, n)), np.empty((size, size)), np.empty(size)
    basis, work = np.empty((n_splines, n)), np.empty((5, n_splines, n_splines))
    log_mean, mean, gain = np.empty(n), np.empty(n), np.empty(n)
    place(shared, np.int64(0), rows)
    for t in range(taxa):
        y, coef, score, weight = values[t], coefs[t], scores[t], weights[t]
        place(taxon_covariates[t], len(shared), rows)
        share = 0.0
        for i in range(n):
            share += y[i] * exp(-offset[i]) / n
        coef[0] = math.log(share)
        fill(gain, 1.0)
        chosen, decrement, held = 0.0, np.inf, False
        for count in range(max_iter + 1):
            combine(rows, coef, log_mean)
            add(1.0, offset, log_mean)
            for i in range(n):
                mean[i] = exp(log_mean[i])
            held = held or count >= _VARIANCE_ROUNDS or (count > _GCV_ROUNDS and decrement < _SETTLED)
            if not held:
                if smoothing is None:
                    _refit_level(y, log_mean, mean, gain)
                else:
                    chosen = smoothing if count < _GCV_ROUNDS else chosen
                    chosen = _refit_spline(y, log_mean, mean, chosen, splines[t], basis, work, gain)
                for i in range(n):
                    # In units of its smallest positive value, no abundance has a variance below μ(1 - μ).
                    least = mean[i] * (1.0 - mean[i])
                    gain[i] = mean[i] / (gain[i] if gain[i] > least else least)
            for i in range(n):
                score[i] = (y[i] - mean[i]) * gain[i]
                weight[i] = mean[i] * gain[i]
            steps[t] = count if (held or smoothing is None) and decrement < tol * tol else -count
            if steps[t] > 0 or count == max_iter:
                break
            decrement = scoring_step(rows, score, weight, RIDGE, coef, step, factor)
    return coefs, scores, weights, splines, steps
