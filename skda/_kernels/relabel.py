"""Calibration for a variable that is constant within subjects: its values are the random part."""

import math

import numpy as np

from skda._kernels.instrument import subject_sums
from skda._kernels.jit import kernel
from skda._kernels.linalg import add, cholesky, copy, dot, gram, place, project, whiten
from skda._kernels.saddlepoint import normal_deviate
from skda._kernels.special import Floats, Ints


@kernel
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


@kernel
def relabel(
    scores: Floats, kept: Floats, starts: Ints, x: Floats, means: Floats, shared: Floats, own: Floats,
    support: Floats, law: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Normal deviates and null covariances of each taxon's score statistics.

    Subject totals of the scores are held fixed, and x is redrawn given the `shared` and `own`
    rows. A binary x is 1 with probability `means` (a row per taxon, or one for all). Otherwise
    `law` is not empty, and x is `means` plus a draw from `support` with those probabilities.
    """
    taxa, components, _ = scores.shape
    m, size = len(x), len(shared) + own.shape[1]
    deviates, covariance = np.empty((taxa, components)), np.empty((taxa, components, components))
    rows, factor, coef = np.empty((size, m)), np.empty((size, size)), np.empty(size)
    chance, work, weights = np.empty((len(support), m)), np.empty((4, m)), np.empty((components, m))
    variance, inflation, residual, scaled = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    for j in range(len(law)):
        for g in range(m):
            chance[j, g] = law[j]
    spread = 0.0
    for j in range(len(law)):
        spread += law[j] * support[j] ** 2
    for t in range(taxa):
        if t == 0 or own.shape[1] > 0:
            mean = means[t % len(means)]
            for g in range(m):
                residual[g] = x[g] - mean[g]
                variance[g] = spread if len(law) else mean[g] * (1.0 - mean[g])
            if len(law) == 0:
                copy(mean, chance[1])
                for g in range(m):
                    chance[0, g] = 1.0 - mean[g]
            place(shared, np.int64(0), rows)
            place(own[t], len(shared), rows)
            _prepare(rows, variance, factor, inflation)
        for k in range(components):
            weight = weights[k]
            subject_sums(scores[t, k], starts, weight)
            for g in range(m):
                weight[g] *= kept[t, g]
                scaled[g] = weight[g] * variance[g]
            before = dot(scaled, weight)
            project(rows, scaled, coef)
            for j in range(size):
                add(-coef[j], rows[j], weight)
            total, after = dot(weight, residual), 0.0
            for g in range(m):
                weight[g] *= inflation[g]
                after += weight[g] ** 2 * variance[g]
            deviates[t, k] = np.nan
            if after > 1e-10 * before and after > 1e-12:
                deviates[t, k] = normal_deviate(total, math.sqrt(after), weight, support, chance, work)
        gram(weights, variance, covariance[t])
    return deviates, covariance
