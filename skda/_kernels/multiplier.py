"""The tested variable as a score test of repeated visits sees it: weighted within subjects."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, cholesky, copy, dot, gram, place, solve, subtract_fit


@inline
def _subject_sums(values: Floats, starts: Ints, out: Floats) -> None:
    for g in range(len(out)):
        total = 0.0
        for i in range(starts[g], starts[g + 1]):
            total += values[i]
        out[g] = total


@inline
def _discounts(weight: Floats, starts: Ints, rho: float, out: Floats) -> None:
    """The fraction of each subject's total that an exchangeable correlation `rho` takes off each visit."""
    _subject_sums(weight, starts, out)
    total = 0.0
    for g in range(len(out)):
        total += out[g]
    typical = dot(weight, weight) / (total + 1e-300) + 1e-300
    for g in range(len(out)):
        out[g] = rho / ((1.0 - rho) * typical + rho * out[g])


@inline
def _control(weight: Floats, multiplier: Floats, out: Floats) -> None:
    """Reduce the residual in `out` to its standardised part that is orthogonal to the multiplier."""
    norm = left = mass = before = information = 0.0
    for i in range(len(out)):
        norm += weight[i] * multiplier[i] ** 2
        before += weight[i] * out[i] ** 2
        information += weight[i] * multiplier[i] * out[i]
    add(-information / (norm + 1e-300), multiplier, out)
    for i in range(len(out)):
        left += weight[i] * out[i] ** 2
        mass += weight[i]
    scale = math.sqrt(mass / left) if left > 1e-8 * before and left > 1e-12 * mass else 0.0
    for i in range(len(out)):
        out[i] *= scale


@inline
def _leverages(
    design_matrix: Floats,
    weight: Floats,
    multiplier: Floats,
    starts: Ints,
    factor: Floats,
    coef: Floats,
    out: Floats,
) -> None:
    """The fraction of each subject's contribution to the score that the null fit absorbs."""
    for g in range(len(out)):
        norm = 1e-300
        for i in range(starts[g], starts[g + 1]):
            norm += weight[i] * multiplier[i] ** 2
        for j in range(len(design_matrix)):
            total = 0.0
            for i in range(starts[g], starts[g + 1]):
                total += weight[i] * multiplier[i] * design_matrix[j, i]
            coef[j] = total
        out[g] = solve(factor, coef) / norm


@kernel
def weigh_subjects(
    residuals: Floats, weights: Floats, covariates: Floats, taxon_covariates: Floats, starts: Ints, rho: float
) -> tuple[Floats, Floats, Floats]:
    """Turn each taxon's weighted least-squares `residuals` of a variable into generalised ones.

    Returns the multiplier h, so that the score is h @ s; a control column, with which a fit's
    coefficient solves that same score equation; and each subject's leverage. `weights` has a row
    per taxon, or one for all.
    """
    taxa, n = residuals.shape
    size, m = len(covariates) + taxon_covariates.shape[1], len(starts) - 1
    multipliers, controls, leverage = np.empty((taxa, n)), np.empty((taxa, n)), np.empty((taxa, m))
    design_matrix, sums = np.empty((size + 1, n)), np.empty((size + 1, m))
    cross, between = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    plain, pooled = np.empty((size, size)), np.empty((size, size))
    coef, removed, product = np.empty(size), np.empty(m), np.empty(n)
    place(covariates, np.int64(0), design_matrix)
    for t in range(taxa):
        x, weight, multiplier = residuals[t], weights[t % len(weights)], multipliers[t]
        place(taxon_covariates[t], len(covariates), design_matrix)
        copy(x, design_matrix[size])
        gram(design_matrix, weight, cross)
        _discounts(weight, starts, rho, removed)
        for j in range(size + 1):
            for i in range(n):
                product[i] = design_matrix[j, i] * weight[i]
            _subject_sums(product, starts, sums[j])
        gram(sums, removed, between)
        for j in range(size):
            coef[j] = cross[size, j] - between[size, j]
            for k in range(size):
                plain[j, k], pooled[j, k] = cross[j, k], cross[j, k] - between[j, k]
        cholesky(pooled, 0.0, pooled)
        subtract_fit(design_matrix[:size], pooled, coef, x, multiplier)
        for g in range(m):
            mean = sums[size, g]
            for j in range(size):
                mean -= coef[j] * sums[j, g]
            for i in range(starts[g], starts[g + 1]):
                multiplier[i] -= removed[g] * mean
        copy(x, controls[t])
        _control(weight, multiplier, controls[t])
        cholesky(plain, 0.0, plain)
        _leverages(design_matrix[:size], weight, multiplier, starts, plain, coef, leverage[t])
    return multipliers, controls, leverage
