"""Penalised Newton fits of the mixture Tobit model."""

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, ascent_step, copy, fill, place, step_length
from skda._kernels.special import exp, expit
from skda._kernels.tobit_sample import ABSENCE, LOG_NOISE, LOG_SD, abundance_likelihood, joint_likelihood

# Where no zero looks structural, the maximum lies far along a flat ridge, and near enough will do.
_PATIENCE, _FLAT = 25, 1e-4


@inline
def _predictors(rows: Floats, part: Ints, theta: Floats, eta: Floats) -> None:
    mixture = False
    for k in range(len(eta)):
        fill(eta[k], 0.0)
    for j in range(len(rows)):
        add(theta[j], rows[j], eta[part[j]])
        mixture = mixture or part[j] == ABSENCE
    if mixture:
        for i in range(eta.shape[1]):
            eta[ABSENCE, i] = expit(eta[ABSENCE, i])


@inline
def _assemble(
    rows: Floats, part: Ints, score: Floats, second: Floats, gradient: Floats, information: Floats
) -> None:
    """Carry per-sample derivatives from the linear predictors to the parameters."""
    n = rows.shape[1]
    for a in range(len(score)):
        for b in range(a + 1):
            for i in range(n):
                second[a, b, i] -= score[a, i] * score[b, i]
    for j in range(len(rows)):
        total, row_part = 0.0, part[j]
        for i in range(n):
            total += rows[j, i] * score[row_part, i]
        gradient[j] = total
        for k in range(j + 1):
            total, a, b = 0.0, max(row_part, part[k]), min(row_part, part[k])
            for i in range(n):
                total += rows[j, i] * rows[k, i] * second[a, b, i]
            information[j, k] = information[k, j] = -total


@inline
def _penalise(
    theta: Floats, part: Ints, ridge: Floats, least_error: float, gradient: Floats, information: Floats
) -> float:
    """Add the Gaussian priors, and `least_error`: a little squared error that keeps an SD from reaching 0."""
    penalty = 0.0
    for j in range(len(theta)):
        threshold = least_error * exp(-2.0 * theta[j]) if part[j] == LOG_SD or part[j] == LOG_NOISE else 0.0
        penalty += 0.5 * (ridge[j] * theta[j] ** 2 + threshold)
        gradient[j] += threshold - ridge[j] * theta[j]
        information[j, j] += 2.0 * threshold + ridge[j]
    return penalty


@kernel
def fit_tobit(
    values: Floats, detected: Floats, outcome: Floats | None, kind: int, shared: Floats,
    taxon_covariates: Floats,
    part: Ints, ridge: Floats, least_error: Floats, tol: float, max_steps: int, theta: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:  # fmt: skip
    """Maximise each taxon's penalised likelihood, starting from and updating `theta`.

    Parameter j multiplies row j of `shared` and `taxon_covariates` in the linear predictor `part[j]`.
    Returns the log-likelihood, per-sample scores for the predictors, P(present) and
    E[t | present], the information, and the number of steps (negative without convergence).
    """
    taxa, n = values.shape
    size, used = len(part), 0
    for j in range(size):
        used = max(used, part[j] + 1, ABSENCE + 1)
    loglik, steps, information = np.empty(taxa), np.empty(taxa), np.empty((taxa, size, size))
    scores, latent = np.zeros((taxa, used, n)), np.empty((taxa, 2, n))
    rows, eta, second = np.empty((size, n)), np.empty((7, n)), np.zeros((7, 7, n))
    score, factor = np.zeros((7, n)), np.empty((size, size))
    gradient, step = np.empty(size), np.zeros(size)
    place(shared, np.int64(0), rows)
    for t in range(taxa):
        place(taxon_covariates[t], len(shared), rows)
        best, length = -np.inf, 0.0
        for count in range(1, max_steps + 1):
            _predictors(rows, part, theta[t], eta[:used])
            if outcome is None:
                loglik[t] = abundance_likelihood(values[t], detected[t], eta, score, second, latent[t])
            else:
                loglik[t] = joint_likelihood(
                    values[t], detected[t], outcome, kind, eta, score, second, latent[t]
                )
            steps[t] = -count
            if count == max_steps:
                break
            _assemble(rows, part, score[:used], second, gradient, information[t])
            value = loglik[t] - _penalise(theta[t], part, ridge, least_error[t], gradient, information[t])
            if not value > best - 1e-4:  # the slack covers the quadrature's error
                length /= 2.0
                add(-length, step, theta[t])
                continue
            best = value
            copy(gradient, step)
            if ascent_step(information[t], step, factor) < (tol if count < _PATIENCE else max(tol, _FLAT)):
                steps[t] = count
                break
            length = step_length(step, 2.0)
            add(length, step, theta[t])
        place(score[:used], np.int64(0), scores[t])
    return loglik, scores, latent, information, steps
