"""The shift of log abundance at which a rank test with censored zeros finds no association.

A pair of samples is ordered only if the higher one is a detection. Ranks are counted on a grid,
with each sample shared between the two nearest points, so that a shift costs one pass and no sort.
"""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import finite_inline, inline, kernel, small
from skda._kernels.linalg import dot

_POINTS = 64
_ZEROS, _DETECTIONS = range(2)
# The sums over a cell's samples: of 1 and of the instrument, and of the shares of both that pass upwards.
_COUNT, _PULL, _UPPER_COUNT, _UPPER_PULL = range(4)


@finite_inline
def _place(logs: Floats, seen: Floats, x: Floats, shift: float, cells: Ints, upper: Floats) -> float:
    """Give each shifted log a cell and its share of the way to the next point; return their range.

    Each point of the grid has two cells: one for zeros, and then one for detections.
    """
    low, high = 1e300, -1e300
    for i in range(len(logs)):
        value = upper[i] = logs[i] - shift * x[i]
        low, high = (value if value < low else low), (value if value > high else high)
    scale = (_POINTS - 1.000001) / (high - low + 1e-9)
    for i in range(len(logs)):
        position = (upper[i] - low) * scale
        point = np.floor(position)
        cells[i], upper[i] = np.int32(2.0 * point + seen[i]), position - point
    return high - low


@inline
def _at_point(sums: Floats, cell: int) -> tuple[float, float]:
    """The count and the pull that stay in `cell` or come up to it. The last point passes none round."""
    return (
        sums[cell, _COUNT] - sums[cell, _UPPER_COUNT] + sums[cell - 2, _UPPER_COUNT],
        sums[cell, _PULL] - sums[cell, _UPPER_PULL] + sums[cell - 2, _UPPER_PULL],
    )


@inline
def _score(cells: Ints, upper: Floats, instrument: Floats, sums: Floats, grid: Floats) -> tuple[float, float]:
    """The sum of instrument × Gehan score, and the mean square of the scores, which go to `grid` by cell.

    The zeros count as one detection at most, which gives a taxon absent from a group a root.
    """
    for cell in range(len(sums)):
        sums[cell, _COUNT] = sums[cell, _PULL] = sums[cell, _UPPER_COUNT] = sums[cell, _UPPER_PULL] = 0.0
    for i in range(len(cells)):
        own, share, pull = cells[i], upper[i], instrument[i]
        sums[own, _COUNT] += 1.0
        sums[own, _PULL] += pull
        sums[own, _UPPER_COUNT] += share
        sums[own, _UPPER_PULL] += share * pull
    below = above = total = squares = 0.0
    trace = 1.0 / len(cells)
    for cell in range(0, len(sums), 2):
        above += trace * sums[cell + _ZEROS, _COUNT] + sums[cell + _DETECTIONS, _COUNT]
    for cell in range(0, len(sums), 2):
        zeros, zeros_pull = _at_point(sums, cell + _ZEROS)
        found, found_pull = _at_point(sums, cell + _DETECTIONS)
        samples, detections = zeros + found, trace * zeros + found
        lower, higher = below + 0.5 * samples, above - 0.5 * detections
        grid[cell + _ZEROS], grid[cell + _DETECTIONS] = trace * lower - higher, lower - higher
        total += zeros_pull * grid[cell + _ZEROS] + found_pull * grid[cell + _DETECTIONS]
        squares += detections * (lower - higher) ** 2 + (samples - detections) * higher**2
        below, above = below + samples, above - detections
    return total, squares / len(cells)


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
    cells, upper = np.empty(n, np.uint32), np.empty(n)  # unsigned, so never counted from the end
    sums, grid = np.empty((2 * _POINTS, 4)), np.empty(2 * _POINTS)
    shifts, deviates = np.empty(40), np.empty(40)
    for t in range(taxa):
        instrument = instruments[t % len(instruments)]
        norm, count, farthest, slope = dot(instrument, instrument), 0, 0.0, 1.0
        for goal in range(3):
            target, tolerance = (0.0, 0.02) if goal == 0 else (reach * (3 - 2 * goal), 0.3)
            guess = 0.0 if goal == 0 else _next_guess(shifts, deviates, count, target, slope)
            for attempt in range(16 if goal == 0 else 8):
                guess = max(-farthest, min(guess, farthest))
                span = _place(logs[t], seen[t], x, guess, cells, upper)
                total, square = _score(cells, upper, instrument, sums, grid)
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
                for i in range(n):
                    score = (1.0 - upper[i]) * grid[cells[i]] + upper[i] * grid[cells[i] + 2]
                    scores[t, i] = score / math.sqrt(square + 1e-300)
    return found, scores
