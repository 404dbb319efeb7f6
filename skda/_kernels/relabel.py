"""Calibration for a variable that is constant within subjects: its values are the random part."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, cholesky, dot, fill, gram, project, whiten
from skda._kernels.saddlepoint import normal_deviate


@inline
def _multiply(values: Floats, factors: Floats, out: Floats) -> None:
    for g in range(len(out)):
        out[g] = values[g] * factors[g]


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
) -> int:
    """Each subject's probabilities for x, and its second and third central moments. Returns x's points."""
    second_of_law = third_of_law = 0.0
    points = 2
    for j in range(len(law)):
        if law[j] > 0.0:
            fill(chance[j], law[j])
            second_of_law += law[j] * support[j] ** 2
            third_of_law += law[j] * support[j] ** 3
            points = j + 1
    fill(variance, second_of_law)
    fill(third, third_of_law)
    if len(law) == 0:
        for g in range(len(mean)):
            chance[0, g], chance[1, g] = 1.0 - mean[g], mean[g]
            variance[g] = mean[g] * (1.0 - mean[g])
            third[g] = variance[g] * (1.0 - 2.0 * mean[g])
    return points


@inline
def condition(z: float, coskew: float) -> float:
    """Allow for the covariates' totals being fixed, which takes 3 × `coskew` off the kurtosis.

    The expansion is trusted only up to a factor of e in the p-value, since it overshoots far out.
    """
    change = 0.25 * coskew * z * z * (z * z - 3.0)
    change /= 1.0 + 0.5 * abs(change)
    return math.copysign(math.sqrt(z * z + max(change, -0.25 * z * z)), z)


@kernel
def relabel(
    totals: Floats, shared: Floats, own: Floats, tests: Ints,
    x: Floats, means: Floats, spreads: Floats, supports: Floats, laws: Floats, covariance: Floats,
) -> Floats:  # fmt: skip
    """A normal deviate for each column of `tests`: a variable, a taxon, and one of its scores in `totals`.

    The units' totals are held fixed, and x is redrawn given the `shared` rows and the taxon's
    `own`. A binary x is 1 with probability `means`. Otherwise `laws` has columns, and x is a draw
    from `supports` with those probabilities. `spreads` multiply x, and are 0 at its gaps. These
    five arrays have a row per variable, or one for all.

    If `covariance` is not empty, it receives that of each taxon's statistics, which must all be in `tests`.
    """
    components, m = totals.shape[1:]
    size = len(shared) + own.shape[1]
    deviates = np.empty(tests.shape[1])
    rows, factor, coef = np.empty((size, m)), np.empty((size, size)), np.empty(size)
    chance, work, weights = np.empty((supports.shape[1], m)), np.empty((5, m)), np.empty((components, m))
    variance, third, inflation, scaled = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    error, points = np.empty(m), 0
    for j in range(len(deviates)):
        v, t, k = tests[0, j], tests[1, j], tests[2, j]
        spread, support, weight = spreads[v % len(spreads)], supports[v % len(supports)], weights[k]
        new_variable = j == 0 or v != tests[0, j - 1]
        if new_variable:
            value, mean = x[v % len(x)], means[v % len(means)]
            points = _moments(mean, support, laws[v % len(laws)], chance, variance, third)
            for g in range(m):
                difference = value[g] - mean[g]
                error[g] = difference if spread[g] > 0.0 else 0.0
        if new_variable or (own.shape[1] > 0 and t != tests[1, j - 1]):
            for r in range(size):
                _multiply(shared[r] if r < len(shared) else own[t, r - len(shared)], spread, rows[r])
            _prepare(rows, variance, factor, inflation)
        _multiply(totals[t, k], spread, weight)
        _multiply(weight, variance, scaled)
        before, total, after = dot(scaled, weight), 0.0, 0.0
        project(rows, scaled, coef)
        for r in range(size):
            add(-coef[r], rows[r], weight)
        for g in range(m):
            total += weight[g] * error[g]
            weight[g] *= inflation[g]
            after += weight[g] ** 2 * variance[g]
            scaled[g] = weight[g] ** 2 * third[g]
        deviates[j] = np.nan
        if after > 1e-10 * before and after > 1e-12:
            project(rows, scaled, coef)
            z = normal_deviate(total, math.sqrt(after), weight, support[:points], chance, work, None)
            deviates[j] = condition(z, dot(coef, coef) / after**2)
        if len(covariance) and k == components - 1:
            gram(weights, variance, covariance[t])
    return deviates
