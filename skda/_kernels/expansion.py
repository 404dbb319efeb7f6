"""Tail areas for many variables: from four cumulants, or from a few atoms that stand for a score's units."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import kernel
from skda._kernels.relabel import condition
from skda._kernels.saddlepoint import expansion, normal_deviate

# Where single units hold all of the variance, what is left for the others is a rounding error.
_LARGEST_FACTOR = 10.0


@kernel
def expand(
    totals: Floats, variances: Floats, of_variables: Floats, of_scores: Floats
) -> tuple[Floats, Floats]:
    """Cornish and Fisher's normal deviates of sums (variables × scores).

    The rows of `of_variables` are their skewness and kurtosis. Those of `of_scores`, for a sum of
    squares of 1, are their sums of cubes and of fourth powers, and what the covariates fit of the latter.

    Also returns the share of each deviate that should come from the saddlepoint, because the sum is
    too rough for one so large.
    """
    deviates, shares = np.empty(totals.shape), np.empty(totals.shape)
    cubes, fourths, fitted = of_scores[0], of_scores[1], of_scores[2]
    for v in range(len(totals)):
        skew_of_x, kurtosis_of_x = of_variables[0, v], of_variables[1, v]
        for s in range(totals.shape[1]):
            z = totals[v, s] / math.sqrt(variances[v, s])
            deviate, share = expansion(z, skew_of_x * cubes[s], kurtosis_of_x * fourths[s], fourths[s])
            deviate = condition(deviate, skew_of_x * skew_of_x * fitted[s])
            testable = variances[v, s] > 1e-12
            deviates[v, s] = deviate if testable else np.nan
            shares[v, s] = share if testable else 0.0
    return deviates, shares


@kernel
def refine(
    deviates: Floats, shares: Floats, totals: Floats, variances: Floats, skews: Floats, fitted: Floats,
    atoms: Floats, counts: Floats, singles: Ints,
    spreads: Floats, chances: Floats, supports: Floats, laws: Floats,
) -> None:  # fmt: skip
    """Move the `deviates` of `expand` by their `shares` towards the saddlepoint's, found from a few terms.

    A score is its `atoms`, each `counts` times. The first are single units, named in `singles`,
    which keep their own `spreads` and, for a label, `chances`. The others have the variable's
    average law, and make up the rest of the sum's variance.
    """
    size, n_singles = atoms.shape[1], singles.shape[1]
    weight, count = np.empty(size), np.empty(size)
    chance, work = np.empty((laws.shape[1], size)), np.empty((5, size))
    for v in range(len(deviates)):
        for s in range(deviates.shape[1]):
            if shares[v, s] == 0.0:
                continue
            points, mean, square = 0, 0.0, 0.0
            for k in range(laws.shape[1]):
                points += laws[v, k] > 0.0
                mean += laws[v, k] * supports[v, k]
                square += laws[v, k] * supports[v, k] ** 2
                for g in range(size):
                    chance[k, g] = laws[v, k]
            variance = square - mean * mean
            left, in_bins = variances[v, s], 1e-300
            for g in range(n_singles):
                weight[g], count[g] = atoms[s, g] * spreads[v, singles[s, g]], 1.0
                of_unit = variance
                if chances.shape[1]:
                    chance[1, g] = chances[v, singles[s, g]]
                    chance[0, g] = 1.0 - chance[1, g]
                    of_unit = chance[0, g] * chance[1, g]
                left -= weight[g] ** 2 * of_unit
            for g in range(n_singles, size):
                in_bins += counts[s, g] * atoms[s, g] ** 2 * variance
            factor = min(max(left, 0.0) / in_bins, _LARGEST_FACTOR)
            for g in range(n_singles, size):
                weight[g], count[g] = atoms[s, g], counts[s, g] * factor
            sd = math.sqrt(variances[v, s])
            z = normal_deviate(totals[v, s], sd, weight, supports[v, :points], chance, work, count)
            deviates[v, s] += shares[v, s] * (condition(z, skews[v] ** 2 * fitted[s]) - deviates[v, s])
