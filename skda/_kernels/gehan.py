"""The shift of log abundance at which a rank test with censored zeros finds no association.

A pair of samples is ordered only if the higher one is a detection. Ranks are counted on a grid,
with each sample shared between the two nearest points, so that a shift costs one pass and no sort.
"""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import finite_inline, inline, kernel, small
from skda._kernels.linalg import dot, fill

_POINTS = 64
_SAMPLES, _DETECTIONS, _PULL, _DETECTED_PULL = range(4)
_BELOW, _ABOVE = _PULL, _DETECTED_PULL  # these take over those columns once the score is summed


@finite_inline
def _place(logs: Floats, x: Floats, shift: float, position: Floats) -> float:
    """Put the shifted logs on the grid, and return their range."""
    low, high = 1e300, -1e300
    for i in range(len(logs)):
        value = position[i] = logs[i] - shift * x[i]
        low, high = (value if value < low else low), (value if value > high else high)
    scale = (_POINTS - 1.000001) / (high - low + 1e-9)
    for i in range(len(logs)):
        position[i] = (position[i] - low) * scale
    return high - low


@inline
def _score(position: Floats, amounts: Floats, grid: Floats) -> tuple[float, float]:
    """The sum of instrument × Gehan score, and the mean square of those scores."""
    for point in range(_POINTS):
        fill(grid[point], 0.0)
    for i in range(len(position)):
        cell = np.uint64(position[i])  # unsigned, which spares the check for an index from the end
        upper = position[i] - cell
        for k in range(4):
            grid[cell, k] += (1.0 - upper) * amounts[i, k]
            grid[cell + np.uint64(1), k] += upper * amounts[i, k]
    below = above = total = squares = 0.0
    for point in range(_POINTS):
        above += grid[point, _DETECTIONS]
    for point in range(_POINTS):
        samples, detections = grid[point, _SAMPLES], grid[point, _DETECTIONS]
        lower, higher = below + 0.5 * samples, above - 0.5 * detections
        total += grid[point, _DETECTED_PULL] * lower - grid[point, _PULL] * higher
        squares += detections * (lower - higher) ** 2 + (samples - detections) * higher**2
        below, above = below + samples, above - detections
        grid[point, _BELOW], grid[point, _ABOVE] = lower, higher
    return total, squares / len(position)


@inline
def _sample_scores(position: Floats, amounts: Floats, grid: Floats, out: Floats) -> None:
    for i in range(len(position)):
        point = int(position[i])
        upper = position[i] - point
        lower = (1.0 - upper) * grid[point, _BELOW] + upper * grid[point + 1, _BELOW]
        higher = (1.0 - upper) * grid[point, _ABOVE] + upper * grid[point + 1, _ABOVE]
        out[i] = amounts[i, _DETECTIONS] * lower - higher


@small
def _next_guess(shifts: Floats, deviates: Floats, count: int, target: float, slope: float) -> float:
    """Where the falling deviate meets `target`: between the nearest trials on each side, or beyond them."""
    left = right = -1
    for k in range(count):
        if deviates[k] > target and (left < 0 or shifts[k] > shifts[left]):
            left = k
    for k in range(count):
        beyond = left < 0 or shifts[k] > shifts[left]
        if deviates[k] <= target and beyond and (right < 0 or shifts[k] < shifts[right]):
            right = k
    if left < 0 or right < 0:
        near = max(left, right)
        return shifts[near] + (deviates[near] - target) / slope
    share = (deviates[left] - target) / (deviates[left] - deviates[right])
    return shifts[left] + share * (shifts[right] - shifts[left])


@kernel
def invert_gehan(
    logs: Floats, seen: Floats, x: Floats, instruments: Floats, reach: float
) -> tuple[Floats, Floats]:
    """Per taxon, the shifts per unit of `x` at which the deviate is 0, `reach` and -`reach`.

    `logs` holds a zero's detection limit, and `x` has mean square 1. `instruments` has a row per
    taxon, or one for all. Also returns the scores at the first shift, with a mean square of about 1.
    """
    taxa, n = logs.shape
    found, scores = np.empty((taxa, 3)), np.empty((taxa, n))
    position, amounts, grid = np.empty(n), np.empty((n, 4)), np.empty((_POINTS, 4))
    shifts, deviates = np.empty(40), np.empty(40)
    for t in range(taxa):
        instrument = instruments[t % len(instruments)]
        for i in range(n):
            # The zeros count as one detection at most, which gives a taxon absent from a group a root.
            detected = max(seen[t, i], 1.0 / n)
            amounts[i, _SAMPLES], amounts[i, _DETECTIONS] = 1.0, detected
            amounts[i, _PULL], amounts[i, _DETECTED_PULL] = instrument[i], instrument[i] * detected
        norm, count, farthest, slope = dot(instrument, instrument), 0, 0.0, 1.0
        for goal in range(3):
            target, tolerance = (0.0, 0.02) if goal == 0 else (reach * (3 - 2 * goal), 0.3)
            guess = 0.0 if goal == 0 else _next_guess(shifts, deviates, count, target, slope)
            for attempt in range(16 if goal == 0 else 8):
                guess = max(-farthest, min(guess, farthest))
                span = _place(logs[t], x, guess, position)
                total, square = _score(position, amounts, grid)
                deviate = total / math.sqrt(square * norm + 1e-300)
                shifts[count], deviates[count] = guess, deviate
                if count == 0:  # a shift by the whole range parts any two groups
                    farthest, slope = span + 1.0, 4.0 * math.sqrt(n) / (span + 1e-9)
                elif guess != shifts[0]:
                    slope = max((deviates[0] - deviate) / guess, slope / 4.0) if goal == 0 else slope
                count += 1
                following = _next_guess(shifts, deviates, count, target, slope / (1.0 + attempt * attempt))
                stopped = abs(guess) == farthest and abs(following) >= farthest and following * guess > 0.0
                if abs(deviate - target) < tolerance or stopped:
                    guess = guess if stopped else _next_guess(shifts, deviates, count, target, slope)
                    break
                # False position creeps where the deviate is curved, so every other late step is doubled.
                guess = following + (following - guess) * (attempt > 2 and attempt % 2 == 1)
            found[t, goal] = max(-farthest, min(guess, farthest))
            if goal == 0:
                _sample_scores(position, amounts, grid, scores[t])
                for i in range(n):
                    scores[t, i] /= math.sqrt(square + 1e-300)
    return found, scores
