"""The probability in Equation 5 that any of the correlated rank-score statistics passes a bound."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import kernel
from skda._kernels.linalg import add, cholesky, fill


@kernel
def effective_tests(bounds: Floats, correlation: Floats, normals: Floats, excess: Floats) -> Floats:
    """P(any |z| > bound) / P(one |z| > bound), per taxon. A zero diagonal marks an absent statistic.

    Each statistic in turn is drawn beyond the bound and the others given it. The mean of one
    over the number beyond the bound then has a relative error that does not grow in the tail.
    `normals` and `excess` (chi-squared on 2 degrees of freedom) are fixed quasi-random points.
    """
    size, n = normals.shape
    out = np.zeros(len(bounds))
    factor, draws = np.empty((size, size)), np.empty((size, n))
    beyond, weight, count = np.empty(n), np.empty(n), np.empty(n)
    for t in range(len(bounds)):
        bound, total = bounds[t], 0.0
        cholesky(correlation[t], 0.0, factor)
        for i in range(n):  # a Rayleigh tail, reweighted to the normal's
            beyond[i] = math.sqrt(bound * bound + excess[i])
            weight[i] = 1.0 / beyond[i]
            total += weight[i]
        for j in range(size):
            fill(draws[j], 0.0)
            add(1.0 / factor[j, j] if factor[j, j] > 0.0 else 0.0, normals[j], draws[j])
            for k in range(j):
                add(factor[j, k], normals[k], draws[j])
        for j in range(size):
            if correlation[t, j, j] == 0.0:
                continue
            fill(count, 1.0)
            for k in range(size):
                if k != j:
                    rho = correlation[t, j, k]
                    for i in range(n):
                        count[i] += 1.0 if abs(draws[k, i] + rho * (beyond[i] - draws[j, i])) > bound else 0.0
            weighted_sum = 0.0
            for i in range(n):
                weighted_sum += weight[i] / count[i]
            out[t] += weighted_sum / total
    return out
