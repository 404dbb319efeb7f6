"""The fold change that, once it is divided out, leaves no association with the variable.

It solves Σ h log(1 + exp(l - βx)) = 0 over a taxon's detections, whose log abundances are l.
"""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel
from skda._kernels.special import softplus

_MOST_STEPS = 60
_LONGEST_STEP = 4.0
_TOLERANCE = 1e-4  # Newton's last step squares this error


@inline
def _sides(logs: Floats, x: Floats, h: Floats, shift: float) -> tuple[float, float, float, float]:
    """The equation's positive and its negative terms, summed apart, and minus the slope of each sum."""
    above = below = above_slope = below_slope = 0.0
    for i in range(len(logs)):
        value, slope = softplus(logs[i] - shift * x[i])
        positive = h[i] if h[i] > 0.0 else 0.0
        negative = positive - h[i]
        above += positive * value
        below += negative * value
        above_slope += positive * slope * x[i]
        below_slope += negative * slope * x[i]
    return above, below, above_slope, below_slope


@inline
def _solve(logs: Floats, x: Floats, h: Floats, prior: float) -> tuple[float, float]:
    """The root, and minus the equation's slope there. Both are NaN if none is found.

    Newton's steps are taken on the log ratio of the two sides, which is nearly straight.
    """
    shift, low, high = 0.0, -math.inf, math.inf
    for _ in range(_MOST_STEPS):
        above, below, above_slope, below_slope = _sides(logs, x, h, shift)
        value, slope = softplus(shift)
        above += prior * (value - shift)
        below += prior * value
        above_slope += prior * (1.0 - slope)
        below_slope -= prior * slope
        if above <= 0.0 or below <= 0.0:
            break
        gap, fall = math.log(above / below), above_slope / above - below_slope / below
        if fall > 0.0 and abs(gap) < _TOLERANCE * fall:
            return shift + gap / fall, above_slope - below_slope
        if gap > 0.0:
            low = shift
        else:
            high = shift
        shift += gap / max(fall, abs(gap) / _LONGEST_STEP)
        if not low < shift < high:
            shift = (low + high) / 2
    return math.nan, math.nan


@kernel
def solve_fold_change(
    logs: Floats, detected: Floats, variables: Floats, contrasts: Floats, priors: Floats
) -> tuple[Floats, Floats]:
    """Each taxon's root β, and minus the equation's slope there.

    `variables` (x) and `contrasts` (h) have a row per taxon, or one for all. A taxon's prior is
    the weight of two pseudo-observations with l = 0: one with x and h at 1, and one with both at -1.
    """
    taxa, n = logs.shape
    roots, slopes = np.empty(taxa), np.empty(taxa)
    found = np.empty((3, n))
    for t in range(taxa):
        x, h = variables[t % len(variables)], contrasts[t % len(contrasts)]
        count = 0
        for i in range(n):
            found[0, count] = logs[t, i]
            found[1, count] = x[i]
            found[2, count] = h[i]
            count += detected[t, i] > 0.0
        roots[t], slopes[t] = _solve(found[0, :count], found[1, :count], found[2, :count], priors[t])
    return roots, slopes


@kernel
def soften(logs: Floats, detected: Floats, variables: Floats, shifts: Floats) -> Floats:
    """log(1 + exp(l - βx)) where the taxon is detected, and 0 elsewhere."""
    taxa, n = logs.shape
    values = np.empty((taxa, n))
    for t in range(taxa):
        x, shift = variables[t % len(variables)], shifts[t]
        for i in range(n):
            values[t, i] = detected[t, i] * softplus(logs[t, i] - shift * x[i])[0]
    return values
