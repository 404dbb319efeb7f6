"""Steps 1 to 3 of the paper's estimation: Fisher scoring for β, alternated with fitting V(μ)."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, combine, fill, place, scoring_step
from skda._kernels.special import exp
from skda._methods.quasi.kernels.spline import (
    POWER,
    evaluate_basis,
    evaluate_variance,
    place_knots,
    update_spline,
)

RIDGE = 0.01  # a prior SD of 10 on standardised slopes: felt only where a group is all zero
_GCV_ROUNDS = 2  # after these the smoothing is held, so that the alternation cannot cycle
_VARIANCE_ROUNDS = 8
_SETTLED = 0.1**2  # the variance is held once a step is under a tenth of a standard error


@inline
def _refit_spline(
    y: Floats, log_mu: Floats, mu: Floats, smoothing: float, spline: Floats, basis: Floats,
    work: Floats, variance: Floats,
) -> float:  # fmt: skip
    """Step 2: refit V to the squared residuals, and return the smoothing that was used."""
    ends, alpha = spline[:2], spline[2:]
    place_knots(log_mu, ends)
    evaluate_basis(log_mu, ends, basis)
    evaluate_variance(log_mu, basis, alpha, variance)
    for i in range(len(y)):
        variance[i] = (y[i] - mu[i]) ** 2 / variance[i]
    smoothing = update_spline(basis, variance, ends[1] - ends[0], smoothing, alpha, work)
    evaluate_variance(log_mu, basis, alpha, variance)
    return smoothing


@inline
def _refit_dispersion(y: Floats, log_mu: Floats, mu: Floats, variance: Floats) -> None:
    """Step 2 without the spline: V is a dispersion times a fixed power of μ."""
    dispersion = 1e-12
    for i in range(len(y)):
        variance[i] = exp(POWER * log_mu[i])
        dispersion += (y[i] - mu[i]) ** 2 / variance[i]
    for i in range(len(y)):
        variance[i] *= dispersion / len(y)


@kernel
def fit_quasi(
    values: Floats, offset: Floats, covariates: Floats, taxon_covariates: Floats, n_splines: int,
    smoothing: float | None, max_iter: int, tol: float,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:  # fmt: skip
    """Solve the quasi-score equation (4) for each taxon, given in units of its smallest positive value.

    A `smoothing` (λ) of 0 is chosen by GCV, and None leaves the spline a constant.
    Returns β, quasi-scores (y - μ) μ / V, weights μ² / V, splines (two ends, then
    coefficients) and the number of steps, which is negative without convergence.
    """
    taxa, n = values.shape
    size = len(covariates) + taxon_covariates.shape[1]
    betas, splines, steps = np.zeros((taxa, size)), np.zeros((taxa, n_splines + 2)), np.empty(taxa)
    scores, weights = np.empty((taxa, n)), np.empty((taxa, n))
    design_matrix, factor, step = np.empty((size, n)), np.empty((size, size)), np.empty(size)
    basis, work = np.empty((n_splines, n)), np.empty((5, n_splines, n_splines))
    log_mu, mu, variance, mu_over_v = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    place(covariates, np.int64(0), design_matrix)
    for t in range(taxa):
        y, beta, score, weight = values[t], betas[t], scores[t], weights[t]
        place(taxon_covariates[t], len(covariates), design_matrix)
        # Step 1: β starts from the overall mean.
        overall_mean = 0.0
        for i in range(n):
            overall_mean += y[i] * exp(-offset[i]) / n
        beta[0] = math.log(overall_mean)
        fill(mu_over_v, 1.0)
        chosen, decrement, held = 0.0, np.inf, False
        for count in range(max_iter + 1):
            combine(design_matrix, beta, log_mu)  # Equation 1
            add(1.0, offset, log_mu)
            for i in range(n):
                mu[i] = exp(log_mu[i])
            settled = count > _GCV_ROUNDS and decrement < _SETTLED
            held = held or settled or count >= _VARIANCE_ROUNDS
            if not held:  # Step 2
                if smoothing is None:
                    _refit_dispersion(y, log_mu, mu, variance)
                else:
                    chosen = smoothing if count < _GCV_ROUNDS else chosen
                    chosen = _refit_spline(y, log_mu, mu, chosen, splines[t], basis, work, variance)
                for i in range(n):
                    # In units of its smallest positive value, no abundance has a variance below μ(1 - μ).
                    lower_bound = mu[i] * (1.0 - mu[i])
                    mu_over_v[i] = mu[i] / (variance[i] if variance[i] > lower_bound else lower_bound)
            for i in range(n):
                score[i] = (y[i] - mu[i]) * mu_over_v[i]
                weight[i] = mu[i] * mu_over_v[i]
            converged = (held or smoothing is None) and decrement < tol * tol
            steps[t] = count if converged else -count
            if steps[t] > 0 or count == max_iter:
                break
            # Step 3, Equation 6: the score is Σ D (y - μ) / V and the information Σ D D' / V, with D = μX.
            decrement = scoring_step(design_matrix, score, weight, RIDGE, beta, step, factor)
    return betas, scores, weights, splines, steps
