"""The tested variable as a score test sees it: free of covariates, and weighted within subjects."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, cholesky, combine, copy, dot, gram, place, solve


@inline
def subject_sums(values: Floats, starts: Ints, out: Floats) -> None:
    if len(out) == len(values):
        copy(values, out)
        return
    for g in range(len(out)):
        total = 0.0
        for i in range(starts[g], starts[g + 1]):
            total += values[i]
        out[g] = total


@inline
def _discounts(weight: Floats, starts: Ints, rho: float, mass: Floats, kept: Floats) -> None:
    """The share of each subject's mean that an exchangeable correlation `rho` lets count."""
    subject_sums(weight, starts, mass)
    total = 0.0
    for g in range(len(mass)):
        total += mass[g]
    typical = dot(weight, weight) / (total + 1e-300) + 1e-300
    for g in range(len(mass)):
        kept[g] = (1.0 - rho) / (1.0 - rho + rho * mass[g] / typical)
        mass[g] = (1.0 - kept[g]) / (mass[g] + 1e-300)


@inline
def _residualise(rows: Floats, factor: Floats, coef: Floats, x: Floats, out: Floats) -> None:
    solve(factor, coef)
    combine(rows, coef, out)
    for i in range(len(x)):
        out[i] = x[i] - out[i]


@inline
def _control(weight: Floats, instrument: Floats, information: float, out: Floats) -> None:
    """Reduce the residual in `out` to its standardised part that is orthogonal to the instrument."""
    norm = left = mass = before = 0.0
    for i in range(len(out)):
        norm += weight[i] * instrument[i] ** 2
        before += weight[i] * out[i] ** 2
    add(-information / (norm + 1e-300), instrument, out)
    for i in range(len(out)):
        left += weight[i] * out[i] ** 2
        mass += weight[i]
    scale = math.sqrt(mass / left) if left > 1e-8 * before and left > 1e-12 * mass else 0.0
    for i in range(len(out)):
        out[i] *= scale


@inline
def _leverages(
    rows: Floats, weight: Floats, instrument: Floats, starts: Ints, factor: Floats, coef: Floats, out: Floats
) -> None:
    """The share of each subject's contribution to the score that the null fit absorbs."""
    for g in range(len(out)):
        norm = 1e-300
        for i in range(starts[g], starts[g + 1]):
            norm += weight[i] * instrument[i] ** 2
        for j in range(len(rows)):
            total = 0.0
            for i in range(starts[g], starts[g + 1]):
                total += weight[i] * instrument[i] * rows[j, i]
            coef[j] = total
        out[g] = solve(factor, coef) / norm


@kernel
def build_instruments(
    variables: Floats, weights: Floats, rows: Floats, starts: Ints, rho: float, within: bool
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """For each taxon's sample `weights`, generalised least-squares residuals of its variable on `rows`.

    `variables` has a row per taxon, or one for all. Returns the instrument h, so that the score
    is h @ s; a control column, with which a fit's coefficient solves that same score equation;
    the score's slope; each subject's discount; and, if `within`, each subject's leverage.
    """
    taxa, n = weights.shape
    size, m = len(rows), len(starts) - 1
    instruments, controls, information = np.empty((taxa, n)), np.empty((taxa, n)), np.empty(taxa)
    kept, leverage = np.empty((taxa, m)), np.zeros((taxa, m))
    both, sums = np.empty((size + 1, n)), np.empty((size + 1, m))
    cross, between = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    plain, pooled = np.empty((size, size)), np.empty((size, size))
    coef, removed, product = np.empty(size), np.empty(m), np.empty(n)
    place(rows, np.int64(0), both)
    for t in range(taxa):
        x, weight, instrument = variables[t % len(variables)], weights[t], instruments[t]
        copy(x, both[size])
        gram(both, weight, cross)
        for j in range(size):
            copy(cross[j, :size], plain[j])
            coef[j] = cross[size, j]
        cholesky(plain, 0.0, plain)
        _residualise(rows, plain, coef, x, controls[t])
        _discounts(weight, starts, rho, removed, kept[t])
        copy(controls[t], instrument)
        if m < n:
            for j in range(size + 1):
                for i in range(n):
                    product[i] = both[j, i] * weight[i]
                subject_sums(product, starts, sums[j])
            gram(sums, removed, between)
            for j in range(size):
                coef[j] = cross[size, j] - between[size, j]
                for k in range(size):
                    pooled[j, k] = cross[j, k] - between[j, k]
            cholesky(pooled, 0.0, pooled)
            _residualise(rows, pooled, coef, x, instrument)
            for g in range(m):
                mean = sums[size, g]
                for j in range(size):
                    mean -= coef[j] * sums[j, g]
                for i in range(starts[g], starts[g + 1]):
                    instrument[i] -= removed[g] * mean
        for i in range(n):
            product[i] = weight[i] * instrument[i]
        slope = dot(product, controls[t])
        information[t] = slope if slope > 1e-10 * cross[size, size] else np.nan
        _control(weight, instrument, slope, controls[t])
        if within:
            _leverages(rows, weight, instrument, starts, plain, coef, leverage[t])
    return instruments, controls, information, kept, leverage
