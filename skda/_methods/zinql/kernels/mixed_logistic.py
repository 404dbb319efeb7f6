"""Section 2.1, the first part: logit P(Y > 0) = γX + Zξ + h, where a subject's h is N(0, σ²).

h is integrated out by adaptive Gauss–Hermite quadrature. The parameters `theta` are ξ, γ and σ.
"""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import allocating_inline, inline, kernel
from skda._kernels.linalg import add, ascent_step, combine, copy, dot, fill, place, step_length
from skda._kernels.special import LOG_SQRT_2PI, exp, expit

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(25)
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2 - LOG_SQRT_2PI
_RIDGE = 1e-4  # keeps estimates finite under separation, and is too weak to matter otherwise


@inline
def _posterior_mode(y: Floats, eta: Floats, sigma: float) -> tuple[float, float]:
    """The posterior mode and SD of one subject's h / σ."""
    mode, curvature = 0.0, 1.0
    high = abs(sigma) * len(y)
    low = -high
    for _ in range(60):
        slope, curvature = -mode, 1.0
        for i in range(len(y)):
            probability = expit(eta[i] + sigma * mode)
            slope += sigma * (y[i] - probability)
            curvature += sigma * sigma * probability * (1.0 - probability)
        if slope * slope < 1e-14 * curvature:
            break
        low, high = (mode, high) if slope > 0 else (low, mode)
        mode += max(-1.0, min(1.0, slope / curvature))
        if not low < mode < high:
            mode = 0.5 * (low + high)
    return mode, 1.0 / math.sqrt(curvature)


@inline
def _node_masses(y: Floats, eta: Floats, sigma: float, nodes: Floats, mass: Floats) -> float:
    """Place the nodes, weigh them by their posterior, and return the subject's log-likelihood."""
    mode, spread = _posterior_mode(y, eta, sigma)
    top = -np.inf
    for k in range(len(nodes)):
        nodes[k] = mode + spread * _NODES[k]
        mass[k] = _LOG_WEIGHTS[k] - 0.5 * nodes[k] ** 2
        for i in range(len(y)):
            mass[k] -= math.log(1.0 + exp((1.0 - 2.0 * y[i]) * (eta[i] + sigma * nodes[k])))
        top = max(top, mass[k])
    total = 0.0
    for k in range(len(nodes)):
        mass[k] = exp(mass[k] - top)
        total += mass[k]
    for k in range(len(nodes)):
        mass[k] /= total
    return top + math.log(total * spread)


@inline
def _add_outer(scale: float, vector: Floats, out: Floats) -> None:
    for j in range(len(vector)):
        for k in range(j + 1):
            out[j, k] += scale * vector[j] * vector[k]


@allocating_inline
def _evaluate(
    y: Floats, design_matrix: Floats, starts: Ints, theta: Floats, gradient: Floats, information: Floats
) -> float:
    """Log-likelihood and its derivatives by Louis' identity. The last parameter is σ."""
    size = len(theta)
    eta, nodes, mass = np.empty(len(y)), np.empty(len(_NODES)), np.empty(len(_NODES))
    row, score, mean = np.empty(size), np.empty(size), np.empty(size)
    combine(design_matrix, theta, eta)
    loglik = -0.5 * _RIDGE * dot(theta, theta)
    for j in range(size):
        gradient[j] = -_RIDGE * theta[j]
        fill(information[j], 0.0)
        information[j, j] = _RIDGE
    for g in range(len(starts) - 1):
        first, last = starts[g], starts[g + 1]
        loglik += _node_masses(y[first:last], eta[first:last], theta[-1], nodes, mass)
        fill(mean, 0.0)
        for k in range(len(nodes)):
            if mass[k] < 1e-10:
                continue
            fill(score, 0.0)
            row[-1] = nodes[k]
            for i in range(first, last):
                for j in range(size - 1):
                    row[j] = design_matrix[j, i]
                probability = expit(eta[i] + theta[-1] * nodes[k])
                add(y[i] - probability, row, score)
                _add_outer(mass[k] * probability * (1.0 - probability), row, information)
            _add_outer(-mass[k], score, information)
            add(mass[k], score, mean)
        _add_outer(1.0, mean, information)
        add(1.0, mean, gradient)
    return loglik


@kernel
def fit_mixed_logistic(
    outcome: Floats, covariates: Floats, taxon_covariates: Floats, starts: Ints, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """Maximise each taxon's likelihood from the values in `theta`.

    Returns the maxima, the variances of the coefficient of the last row of `covariates`, and the lower
    triangles of the information matrices.

    σ must start away from 0, which is a stationary point whether or not it is the maximum.
    """
    size = theta.shape[1]
    loglik, variance = np.empty(len(outcome)), np.empty(len(outcome))
    gradient, step, trial = np.empty(size), np.empty(size), np.empty(size)
    informations, factor = np.empty((len(outcome), size, size)), np.empty((size, size))
    design_matrix = np.empty((size - 1, outcome.shape[1]))
    place(covariates, np.int64(0), design_matrix)
    for t in range(len(outcome)):
        information = informations[t]
        place(taxon_covariates[t], len(covariates), design_matrix)
        loglik[t] = _evaluate(outcome[t], design_matrix, starts, theta[t], gradient, information)
        for _ in range(100):
            copy(gradient, step)
            if not ascent_step(information, step, factor) > 1e-9:
                break
            length, value = step_length(step, 2.0), -np.inf
            while length > 1e-3 and not value > loglik[t]:
                copy(theta[t], trial)
                add(length, step, trial)
                value = _evaluate(outcome[t], design_matrix, starts, trial, gradient, information)
                length /= 3.0
            if not value > loglik[t]:
                break
            loglik[t] = value
            copy(trial, theta[t])
        fill(step, 0.0)
        step[len(covariates) - 1] = 1.0
        variance[t] = ascent_step(information, step, factor)
    return loglik, variance, informations
