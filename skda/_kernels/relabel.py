"""Calibration for a variable that is constant within subjects: its values are the random part."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, cholesky, dot, fill, gram, place, project, whiten
from skda._kernels.saddlepoint import normal_deviate


@inline
def _prepare(rows: Floats, variance: Floats, factor: Floats, inflation: Floats) -> None:
    """Make `rows` orthonormal under `variance`, and find each subject's correction for leverage."""
    gram(rows, variance, factor)
    cholesky(factor, 0.0, factor)
    whiten(factor, rows)
    for g in range(len(variance)):
        inflation[g] = 1.0
    for j in range(len(rows)):
        for g in range(len(variance)):
            inflation[g] -= variance[g] * rows[j, g] ** 2
    for g in range(len(variance)):
        inflation[g] = 1.0 / math.sqrt(inflation[g] if inflation[g] > 0.05 else 0.05)


@inline
def _moments(
    mean: Floats, support: Floats, law: Floats, chance: Floats, variance: Floats, third: Floats
) -> None:
    """Each subject's probabilities for x, and its second and third central moments."""
    second_of_law = third_of_law = 0.0
    for j in range(len(law)):
        fill(chance[j], law[j])
        second_of_law += law[j] * support[j] ** 2
        third_of_law += law[j] * support[j] ** 3
    fill(variance, second_of_law)
    fill(third, third_of_law)
    if len(law) == 0:
        for g in range(len(mean)):
            chance[0, g], chance[1, g] = 1.0 - mean[g], mean[g]
            variance[g] = mean[g] * (1.0 - mean[g])
            third[g] = variance[g] * (1.0 - 2.0 * mean[g])


@inline
def _condition(z: float, coskew: float) -> float:
    """Allow for the covariates' totals being fixed, which takes 3 × `coskew` off the kurtosis.

    The expansion is trusted only up to a factor of e in the p-value, since it overshoots far out.
    """
    change = 0.25 * coskew * z * z * (z * z - 3.0)
    change /= 1.0 + 0.5 * abs(change)
    return math.copysign(math.sqrt(z * z + max(change, -0.25 * z * z)), z)


@kernel
def relabel(
    totals: Floats, x: Floats, means: Floats, shared: Floats, own: Floats, support: Floats, law: Floats,
    covariance: Floats,
) -> Floats:  # fmt: skip
    """Normal deviates of each taxon's score statistics, and their null `covariance` unless that is empty.

    The units' `totals` are held fixed, and x is redrawn given the `shared` and `own` rows. A
    binary x is 1 with probability `means` (a row per taxon, or one for all). Otherwise `law` is
    not empty, and x is `means` plus a draw from `support` with those probabilities.
    """
    taxa, components, m = totals.shape
    size = len(shared) + own.shape[1]
    deviates = np.empty((taxa, components))
    rows, factor, coef = np.empty((size, m)), np.empty((size, size)), np.empty(size)
    chance, work, weights = np.empty((len(support), m)), np.empty((5, m)), np.empty((components, m))
    variance, third, inflation, scaled = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    for t in range(taxa):
        mean = means[t % len(means)]
        if t == 0 or own.shape[1] > 0:
            _moments(mean, support, law, chance, variance, third)
            place(shared, np.int64(0), rows)
            place(own[t], len(shared), rows)
            _prepare(rows, variance, factor, inflation)
        for k in range(components):
            weight = weights[k]
            for g in range(m):
                weight[g] = totals[t, k, g]
                scaled[g] = weight[g] * variance[g]
            before, total, after = dot(scaled, weight), 0.0, 0.0
            project(rows, scaled, coef)
            for j in range(size):
                add(-coef[j], rows[j], weight)
            for g in range(m):
                total += weight[g] * (x[g] - mean[g])
                weight[g] *= inflation[g]
                after += weight[g] ** 2 * variance[g]
                scaled[g] = weight[g] ** 2 * third[g]
            deviates[t, k] = np.nan
            if after > 1e-10 * before and after > 1e-12:
                project(rows, scaled, coef)
                z = normal_deviate(total, math.sqrt(after), weight, support, chance, work)
                deviates[t, k] = _condition(z, dot(coef, coef) / after**2)
        if len(covariance):
            gram(weights, variance, covariance[t])
    return deviates
