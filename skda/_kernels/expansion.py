"""Tail areas for many variables: from four cumulants, or from a few atoms that stand for the clusters."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import kernel
from skda._kernels.permutation import condition
from skda._kernels.saddlepoint import expansion, normal_z

# Where single clusters hold all of the variance, what is left for the others is a rounding error.
_LARGEST_FACTOR = 10.0


@kernel
def expand(
    totals: Floats, variances: Floats, of_variables: Floats, of_scores: Floats
) -> tuple[Floats, Floats]:
    """Cornish and Fisher's z-scores of sums (variables × scores).

    The rows of `of_variables` are their skewness and kurtosis. Those of `of_scores`, for a sum of
    squares of 1, are their sums of cubes and of fourth powers, and what the covariates fit of the latter.

    Also returns each z-score's blend: the weight, from 0 to 1, that the saddlepoint approximation must
    get because the expansion is not accurate so far out.
    """
    z_scores, blends = np.empty(totals.shape), np.empty(totals.shape)
    cubes, fourths, fitted = of_scores[0], of_scores[1], of_scores[2]
    for v in range(len(totals)):
        skew_of_x, kurtosis_of_x = of_variables[0, v], of_variables[1, v]
        for s in range(totals.shape[1]):
            z = totals[v, s] / math.sqrt(variances[v, s])
            z_score, blend = expansion(z, skew_of_x * cubes[s], kurtosis_of_x * fourths[s], fourths[s])
            z_score = condition(z_score, skew_of_x * skew_of_x * fitted[s])
            testable = variances[v, s] > 1e-12
            z_scores[v, s] = z_score if testable else np.nan
            blends[v, s] = blend if testable else 0.0
    return z_scores, blends


@kernel
def refine(
    z_scores: Floats, blends: Floats, totals: Floats, variances: Floats, skews: Floats, fitted: Floats,
    atoms: Floats, counts: Floats, singles: Ints,
    spreads: Floats, probabilities: Floats, supports: Floats, distributions: Floats,
) -> None:  # fmt: skip
    """Move the `z_scores` of `expand` by their `blends` towards the saddlepoint's, found from a few terms.

    A score is its `atoms`, each `counts` times. The first are single clusters, named in `singles`,
    which keep their own `spreads` and, for a label, `probabilities`. The others have the variable's
    average distribution, and make up the rest of the sum's variance.
    """
    size, n_singles = atoms.shape[1], singles.shape[1]
    weight, count = np.empty(size), np.empty(size)
    probability, work = np.empty((distributions.shape[1], size)), np.empty((5, size))
    for v in range(len(z_scores)):
        for s in range(z_scores.shape[1]):
            if blends[v, s] == 0.0:
                continue
            points, mean, square = 0, 0.0, 0.0
            for k in range(distributions.shape[1]):
                points += distributions[v, k] > 0.0
                mean += distributions[v, k] * supports[v, k]
                square += distributions[v, k] * supports[v, k] ** 2
                for g in range(size):
                    probability[k, g] = distributions[v, k]
            variance = square - mean * mean
            left, in_bins = variances[v, s], 1e-300
            for g in range(n_singles):
                weight[g], count[g] = atoms[s, g] * spreads[v, singles[s, g]], 1.0
                of_cluster = variance
                if probabilities.shape[1]:
                    probability[1, g] = probabilities[v, singles[s, g]]
                    probability[0, g] = 1.0 - probability[1, g]
                    of_cluster = probability[0, g] * probability[1, g]
                left -= weight[g] ** 2 * of_cluster
            for g in range(n_singles, size):
                in_bins += counts[s, g] * atoms[s, g] ** 2 * variance
            factor = min(max(left, 0.0) / in_bins, _LARGEST_FACTOR)
            for g in range(n_singles, size):
                weight[g], count[g] = atoms[s, g], counts[s, g] * factor
            sd = math.sqrt(variances[v, s])
            z = normal_z(totals[v, s], sd, weight, supports[v, :points], probability, work, count)
            z_scores[v, s] += blends[v, s] * (condition(z, skews[v] ** 2 * fitted[s]) - z_scores[v, s])
