"""Tail areas for many variables: from four cumulants, or from a few atoms that stand for a score's units."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.relabel import condition
from skda._kernels.saddlepoint import EXACT, NORMAL, normal_deviate

# The expansion is trusted while a sum's roughness times the fourth power of its deviate is under this.
_TRUSTED = 3.0
#: A more exact deviate takes over between a threshold and this multiple of it.
BLEND = 1.15
# Where single units hold all of the variance, what is left for the others is a rounding error.
_LARGEST_FACTOR = 10.0


@inline
def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


@kernel
def expand(
    totals: Floats, second: Floats, third: Floats, fourth: Floats, peak: Floats
) -> tuple[Floats, Floats]:
    """Cornish and Fisher's normal deviates of sums with these cumulants (variables × scores).

    Also returns the share of each that should come from the saddlepoint, because the sum is too
    rough for so large a deviate. `peak` is each score's sum of fourth powers over its squared sum
    of squares, since a kurtosis can be 0 by accident.
    """
    deviates, shares = np.empty(totals.shape), np.empty(totals.shape)
    for v in range(len(totals)):
        for s in range(totals.shape[1]):
            inverse = 1.0 / second[v, s]
            scale = math.sqrt(inverse)
            z = totals[v, s] * scale
            skew = third[v, s] * inverse * scale
            kurtosis = fourth[v, s] * inverse * inverse
            change = (
                -skew / 6.0 * (z * z - 1.0)
                - kurtosis / 24.0 * z * (z * z - 3.0)
                + skew * skew / 36.0 * z * (4.0 * z * z - 7.0)
            )
            # Near the centre, the saddlepoint gives way to the normal approximation too.
            deviate = z + _ramp(abs(z), NORMAL, EXACT) * min(max(change, -0.3 * abs(z)), 0.3 * abs(z))
            square = max(z * z, deviate * deviate)
            roughness = skew * skew + abs(kurtosis) + peak[s]
            share = _ramp(roughness * square * square, _TRUSTED, _TRUSTED * BLEND**4)
            testable = second[v, s] > 1e-12
            deviates[v, s] = deviate if testable else np.nan
            shares[v, s] = share if testable and abs(z) > NORMAL else 0.0
    return deviates, shares


@kernel
def condensed_deviates(
    tests: Ints, totals: Floats, variances: Floats, coskews: Floats,
    atoms: Floats, counts: Floats, singles: Ints,
    spreads: Floats, chances: Floats, supports: Floats, laws: Floats,
) -> Floats:  # fmt: skip
    """The saddlepoint's deviate for each column of `tests`, a variable and a score, from a few terms.

    A score is its `atoms`, each `counts` times. The first are single units, named in `singles`,
    which keep their own `spreads` and, for a label, `chances`. The others have the variable's
    average law, and make up the rest of the sum's variance.
    """
    size, n_singles = atoms.shape[1], singles.shape[1]
    deviates = np.empty(tests.shape[1])
    weight, count = np.empty(size), np.empty(size)
    chance, work = np.empty((laws.shape[1], size)), np.empty((5, size))
    for j in range(len(deviates)):
        v, s = tests[0, j], tests[1, j]
        points, mean, square = 0, 0.0, 0.0
        for k in range(laws.shape[1]):
            points += laws[v, k] > 0.0
            mean += laws[v, k] * supports[v, k]
            square += laws[v, k] * supports[v, k] ** 2
            for g in range(size):
                chance[k, g] = laws[v, k]
        variance = square - mean * mean
        left, in_bins = variances[j], 1e-300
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
        z = normal_deviate(
            totals[j], math.sqrt(variances[j]), weight, supports[v, :points], chance, work, count
        )
        deviates[j] = condition(z, coskews[j])
    return deviates
