"""Section 2.5: maximising the likelihood of Equation 5, by Newton's method and not by Nelder–Mead."""

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, ascent_step, copy, fill, place, step_length
from skda._kernels.special import exp, expit
from skda._methods.tobit.kernels.likelihood import (
    ABSENCE,
    LOG_NOISE,
    LOG_SD,
    abundance_likelihood,
    joint_likelihood,
)

# Where no zero looks structural, the maximum lies far along a flat ridge, and near enough will do.
_PATIENCE, _FLAT = 25, 1e-4


@inline
def _predictors(design_matrix: Floats, predictor: Ints, theta: Floats, eta: Floats) -> None:
    """The linear predictors of Equations 1 to 3. That of absence is turned into the probability w."""
    mixture = False
    for k in range(len(eta)):
        fill(eta[k], 0.0)
    for j in range(len(design_matrix)):
        add(theta[j], design_matrix[j], eta[predictor[j]])
        mixture = mixture or predictor[j] == ABSENCE
    if mixture:
        for i in range(eta.shape[1]):
            eta[ABSENCE, i] = expit(eta[ABSENCE, i])


@inline
def _assemble(
    design_matrix: Floats,
    predictor: Ints,
    score: Floats,
    second: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """Carry per-sample derivatives from the linear predictors to the parameters."""
    n = design_matrix.shape[1]
    for a in range(len(score)):
        for b in range(a + 1):
            for i in range(n):
                second[a, b, i] -= score[a, i] * score[b, i]
    for j in range(len(design_matrix)):
        total, of_row = 0.0, predictor[j]
        for i in range(n):
            total += design_matrix[j, i] * score[of_row, i]
        gradient[j] = total
        for k in range(j + 1):
            total, a, b = 0.0, max(of_row, predictor[k]), min(of_row, predictor[k])
            for i in range(n):
                total += design_matrix[j, i] * design_matrix[k, i] * second[a, b, i]
            information[j, k] = information[k, j] = -total


@inline
def _penalise(
    theta: Floats, predictor: Ints, ridge: Floats, least_error: float, gradient: Floats, information: Floats
) -> float:
    """Add the Gaussian priors, and `least_error`: a little squared error that keeps an SD from reaching 0."""
    penalty = 0.0
    for j in range(len(theta)):
        is_log_sd = predictor[j] == LOG_SD or predictor[j] == LOG_NOISE
        sd_penalty = least_error * exp(-2.0 * theta[j]) if is_log_sd else 0.0
        penalty += 0.5 * (ridge[j] * theta[j] ** 2 + sd_penalty)
        gradient[j] += sd_penalty - ridge[j] * theta[j]
        information[j, j] += 2.0 * sd_penalty + ridge[j]
    return penalty


@kernel
def fit_tobit(
    values: Floats, detected: Floats, outcome: Floats | None, kind: int, covariates: Floats,
    taxon_covariates: Floats,
    predictor: Ints, ridge: Floats, least_error: Floats, tol: float, max_steps: int, theta: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:  # fmt: skip
    """Maximise each taxon's penalised likelihood, starting from and updating `theta`.

    Parameter j multiplies row j of `covariates` and `taxon_covariates` in linear predictor `predictor[j]`.
    Returns the log-likelihood, per-sample scores for the predictors, the posterior P(present)
    and E[t | present], the information, and the number of steps (negative without convergence).
    """
    taxa, n = values.shape
    size, n_predictors = len(predictor), 0
    for j in range(size):
        n_predictors = max(n_predictors, predictor[j] + 1, ABSENCE + 1)
    loglik, steps, information = np.empty(taxa), np.empty(taxa), np.empty((taxa, size, size))
    scores, posterior = np.zeros((taxa, n_predictors, n)), np.empty((taxa, 2, n))
    design_matrix, eta, second = np.empty((size, n)), np.empty((7, n)), np.zeros((7, 7, n))
    score, factor = np.zeros((7, n)), np.empty((size, size))
    gradient, step = np.empty(size), np.zeros(size)
    place(covariates, np.int64(0), design_matrix)
    for t in range(taxa):
        place(taxon_covariates[t], len(covariates), design_matrix)
        best, length = -np.inf, 0.0
        for count in range(1, max_steps + 1):
            _predictors(design_matrix, predictor, theta[t], eta[:n_predictors])
            if outcome is None:
                loglik[t] = abundance_likelihood(values[t], detected[t], eta, score, second, posterior[t])
            else:
                loglik[t] = joint_likelihood(
                    values[t], detected[t], outcome, kind, eta, score, second, posterior[t]
                )
            steps[t] = -count
            if count == max_steps:
                break
            _assemble(design_matrix, predictor, score[:n_predictors], second, gradient, information[t])
            value = loglik[t] - _penalise(
                theta[t], predictor, ridge, least_error[t], gradient, information[t]
            )
            if not value > best - 1e-4:  # halve the step; the slack covers the quadrature's error
                length /= 2.0
                add(-length, step, theta[t])
                continue
            best = value
            copy(gradient, step)
            decrement = ascent_step(information[t], step, factor)
            if decrement < (tol if count < _PATIENCE else max(tol, _FLAT)):
                steps[t] = count
                break
            length = step_length(step, 2.0)
            add(length, step, theta[t])
        place(score[:n_predictors], np.int64(0), scores[t])
    return loglik, scores, posterior, information, steps
