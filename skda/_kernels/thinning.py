"""Binomial thinning from given uniform numbers, so that it is repeatable sample by sample."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel

_MOST_SEARCHED = 200


@inline
def _binomial(trials: float, chance: float, uniform: float) -> float:
    """The binomial quantile at `uniform`, for a `chance` of at most a half."""
    if trials * chance > _MOST_SEARCHED:  # Tukey's approximation to the normal quantile
        deviate = 4.91 * (uniform**0.14 - (1.0 - uniform) ** 0.14)
        return np.rint(trials * chance + deviate * math.sqrt(trials * chance * (1.0 - chance)))
    count, mass = 0.0, math.exp(trials * math.log1p(-chance))
    while uniform > mass > 0.0 and count < trials:
        uniform -= mass
        mass *= (trials - count) / (count + 1.0) * chance / (1.0 - chance)
        count += 1.0
    return count


@kernel
def thin(values: Floats, units: Floats, rate: Floats, noise: Floats) -> Floats:
    """Keep each of a value's reads, of which one is the taxon's unit, with its sample's `rate`."""
    out = np.zeros(values.shape)
    for t in range(len(values)):
        pattern = 1.0  # taxa draw differently from the same noise, whatever their order or names
        for i in range(len(rate)):
            pattern += i + 1.0 if values[t, i] > 0.0 else 0.0
        for i in range(len(rate)):
            if values[t, i] > 0.0:
                reads, uniform = max(1.0, np.rint(values[t, i] / units[t])), (noise[i] * pattern) % 1.0
                fewer = _binomial(reads, min(rate[i], 1.0 - rate[i]), uniform)
                out[t, i] = values[t, i] / reads * (fewer if rate[i] < 0.5 else reads - fewer)
    return out
