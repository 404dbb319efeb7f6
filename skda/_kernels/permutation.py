"""Calibration for a variable that is constant within subjects: its values are the random part."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import cholesky, combine, dot, fill, gram, project, whiten
from skda._kernels.saddlepoint import expansion, normal_z


@inline
def _multiply(values: Floats, factors: Floats, out: Floats) -> None:
    for g in range(len(out)):
        out[g] = values[g] * factors[g]


@inline
def _prepare(design_matrix: Floats, variance: Floats, factor: Floats, inflation: Floats) -> None:
    """Make `design_matrix` orthonormal under `variance`, and find each subject's correction for leverage."""
    gram(design_matrix, variance, factor)
    cholesky(factor, 0.0, factor)
    whiten(factor, design_matrix)
    for g in range(len(variance)):
        inflation[g] = 1.0
    for j in range(len(design_matrix)):
        for g in range(len(variance)):
            inflation[g] -= variance[g] * design_matrix[j, g] ** 2
    for g in range(len(variance)):
        inflation[g] = 1.0 / math.sqrt(inflation[g] if inflation[g] > 0.05 else 0.05)


@inline
def _cumulants(mean: Floats, support: Floats, distribution: Floats, probability: Floats, out: Floats) -> int:
    """Each subject's probabilities for x, and its second, third and fourth cumulants. Returns x's points."""
    second = third = fourth = 0.0
    points = 2
    for j in range(len(distribution)):
        if distribution[j] > 0.0:
            fill(probability[j], distribution[j])
            term = distribution[j] * support[j] * support[j]
            second += term
            third += term * support[j]
            fourth += term * support[j] * support[j]
            points = j + 1
    if len(distribution):
        for g in range(len(mean)):
            out[0, g], out[1, g], out[2, g] = second, third, fourth - 3.0 * second * second
    else:
        for g in range(len(mean)):
            probability[0, g], probability[1, g] = 1.0 - mean[g], mean[g]
        for g in range(len(mean)):
            variance = mean[g] * (1.0 - mean[g])
            out[0, g] = variance
            out[1, g] = variance * (1.0 - 2.0 * mean[g])
            out[2, g] = variance * (1.0 - 6.0 * variance)
    return points


@inline
def condition(z: float, coskew: float) -> float:
    """Allow for the covariates' totals being fixed, which takes 3 × `coskew` off the kurtosis.

    The expansion is trusted only up to a factor of e in the p-value, since it overshoots far out.
    """
    change = 0.25 * coskew * z * z * (z * z - 3.0)
    change /= 1.0 + 0.5 * abs(change)
    size = math.sqrt(z * z + (change if change > -0.25 * z * z else -0.25 * z * z))
    return size if z > 0.0 else -size


@kernel
def permute(
    totals: Floats, covariates: Floats, taxon_covariates: Floats, tests: Ints,
    x: Floats, means: Floats, spreads: Floats, supports: Floats, distributions: Floats, terms: Floats,
) -> Floats:  # fmt: skip
    """A z-score for each column of `tests`: a variable, a taxon, and one of its scores in `totals`.

    The clusters' totals are held fixed, and x is resampled given `covariates` and the taxon's
    `taxon_covariates`. If `distributions` has columns, x is a draw from `supports` with those
    probabilities. Otherwise x is binary, and 1 with probability `means`. `spreads` multiply x, and are 0
    where it is missing. These five arrays have a row per variable, or one for all.

    If `terms` has a row per test, it receives the signed SD of each cluster's term in the statistic.
    """
    m = totals.shape[2]
    size = len(covariates) + taxon_covariates.shape[1]
    z_scores = np.empty(tests.shape[1])
    design_matrix, factor, coef = np.empty((size, m)), np.empty((size, size)), np.empty(size)
    probability, work, cumulants = np.empty((supports.shape[1], m)), np.empty((5, m)), np.empty((3, m))
    weight, inflation, scaled, error = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    variance, third, fourth = cumulants[0], cumulants[1], cumulants[2]
    points = 0
    for j in range(len(z_scores)):
        v, t, k = tests[0, j], tests[1, j], tests[2, j]
        spread, support = spreads[v % len(spreads)], supports[v % len(supports)]
        new_variable = j == 0 or v != tests[0, j - 1]
        if new_variable:
            value, mean = x[v % len(x)], means[v % len(means)]
            points = _cumulants(mean, support, distributions[v % len(distributions)], probability, cumulants)
            for g in range(m):
                difference = value[g] - mean[g]
                error[g] = difference if spread[g] > 0.0 else 0.0
        if new_variable or (taxon_covariates.shape[1] > 0 and t != tests[1, j - 1]):
            for r in range(size):
                row = covariates[r] if r < len(covariates) else taxon_covariates[t, r - len(covariates)]
                _multiply(row, spread, design_matrix[r])
            _prepare(design_matrix, variance, factor, inflation)
        values = totals[t, k]
        before = 0.0
        for g in range(m):
            weight[g] = values[g] * spread[g]
            scaled[g] = weight[g] * variance[g]
            before += weight[g] * scaled[g]
        project(design_matrix, scaled, coef)
        combine(design_matrix, coef, scaled)
        total = after = cubes = fourths = peak = 0.0
        for g in range(m):
            residual = weight[g] - scaled[g]
            total += residual * error[g]
            weight[g] = residual * inflation[g]
        for g in range(m):
            square = weight[g] * weight[g]
            scaled[g] = square * third[g]
            after += square * variance[g]
            cubes += scaled[g] * weight[g]
            fourths += square * square * fourth[g]
            peak += square * square * variance[g] * variance[g]
        z_scores[j] = np.nan
        if after > 1e-10 * before and after > 1e-12:
            sd, squared = math.sqrt(after), after * after
            z, blend = expansion(total / sd, cubes / (sd * after), fourths / squared, peak / squared)
            if blend > 0.0:
                z += blend * (normal_z(total, sd, weight, support[:points], probability, work, None) - z)
            project(design_matrix, scaled, coef)
            z_scores[j] = condition(z, dot(coef, coef) / squared)
        if len(terms):
            for g in range(m):
                terms[j, g] = weight[g] * math.sqrt(variance[g])
    return z_scores
