"""Tail areas of a weighted sum of independent discrete variables."""

import math

from skda._arrays import Floats
from skda._kernels.jit import finite_inline, inline
from skda._kernels.special import exp, sum_of_logs

# Below NORMAL standard deviations the normal approximation is used, and above EXACT the
# saddlepoint. Between them the two are blended, so that p-values stay continuous.
_NORMAL, _EXACT = 1.2, 1.6
# Four cumulants do in place of the saddlepoint while a sum's roughness times the fourth power of its
# z-score is under the first of these. The saddlepoint has taken over at the second.
_SMOOTH, _ROUGH = 2.5, 4.5
# Beyond this square of the z-score, the error that is allowed grows in proportion to it.
_FAR = 12.0
# A step that tilts no term's odds by more than this log is taken along the cubic, and ends the search.
_LAST_STEP = 0.15


@inline
def _ramp(value: float, start: float, end: float) -> float:
    """0 up to `start`, 1 from `end` on, and linear in between."""
    fraction = (value - start) / (end - start)
    return 0.0 if fraction < 0.0 else fraction if fraction < 1.0 else 1.0


@inline
def expansion(z: float, skew: float, kurtosis: float, peak: float) -> tuple[float, float]:
    """Cornish and Fisher's z-score of a sum, and the weight that the saddlepoint's must get in a blend.

    `peak` is the sum of its terms' squared fractions of the variance, since a kurtosis can be 0 by accident.
    """
    change = (
        -skew / 6.0 * (z * z - 1.0)
        - kurtosis / 24.0 * z * (z * z - 3.0)
        + skew * skew / 36.0 * z * (4.0 * z * z - 7.0)
    )
    most = 0.3 * abs(z)
    change = most if change > most else -most if change < -most else change
    z_score = z + _ramp(abs(z), _NORMAL, _EXACT) * change
    square = z * z if abs(z) > abs(z_score) else z_score * z_score
    roughness = skew * skew + abs(kurtosis) + peak
    blend = _ramp(roughness * square * (square if square < _FAR else _FAR), _SMOOTH, _ROUGH)
    return z_score, blend if abs(z) > _NORMAL else 0.0


@inline
def _copies(counts: Floats | None, g: int) -> float:
    if counts is None:
        return 1.0
    return counts[g]


@inline
def _log_mass(mass: Floats, counts: Floats | None) -> float:
    if counts is None:
        return sum_of_logs(mass)
    total = 0.0
    for g in range(len(mass)):
        total += counts[g] * math.log(mass[g])
    return total


@inline
def _cumulants(
    tilt: float, weight: Floats, support: Floats, probability: Floats, work: Floats, counts: Floats | None
) -> tuple[float, float, float]:
    """The first three cumulants of the sum's distance below its largest value, under an exponential tilt.

    Leaves each term's moment generating function, taken from its largest value, in `work[0]`.
    """
    mass, first, second, third, last = work[0], work[1], work[2], work[3], len(support) - 1
    for g in range(len(weight)):
        of_highest, of_lowest = probability[last, g], probability[0, g]
        mass[g] = of_highest if weight[g] > 0.0 else of_lowest
        first[g] = second[g] = third[g] = 0.0
    for j in range(last):
        up, down = support[last] - support[j], support[0] - support[j + 1]
        for g in range(len(weight)):
            gap = weight[g] * (up if weight[g] > 0.0 else down)
            of_lower, of_higher = probability[j, g], probability[j + 1, g]
            term = (of_lower if weight[g] > 0.0 else of_higher) * exp(-tilt * gap)
            mass[g] += term
            first[g] += term * gap
            second[g] += term * gap * gap
            third[g] += term * gap * gap * gap
    distance = variance = skew = 0.0
    for g in range(len(weight)):
        inverse = 1.0 / mass[g]
        mean, square = first[g] * inverse, second[g] * inverse
        copies = _copies(counts, g)
        distance += copies * mean
        variance += copies * (square - mean * mean)
        skew += copies * (third[g] * inverse - mean * (3.0 * square - 2.0 * mean * mean))
    return distance, variance, skew


@inline
def _reach(weight: Floats, support: Floats, probability: Floats, counts: Floats | None) -> float:
    """The sum's largest value, less its mean."""
    reach = 0.0
    for j in range(len(support)):
        up, down = support[-1] - support[j], support[0] - support[j]
        for g in range(len(weight)):
            reach += _copies(counts, g) * probability[j, g] * weight[g] * (up if weight[g] > 0.0 else down)
    return reach


@finite_inline
def _extremes(weight: Floats, negligible: float) -> tuple[float, float]:
    smallest, largest = 1e300, 0.0
    for g in range(len(weight)):
        size = abs(weight[g])
        counted = size if size > negligible else 1e300
        smallest = counted if counted < smallest else smallest
        largest = size if size > largest else largest
    return smallest, largest


@inline
def _upper_z(
    total: float, sd: float, weight: Floats, support: Floats, probability: Floats, work: Floats,
    counts: Floats | None,
) -> float:  # fmt: skip
    """Barndorff-Nielsen's r* for the sum lying `total` above its mean."""
    reach, width = _reach(weight, support, probability, counts), support[-1] - support[0]
    smallest, largest = _extremes(weight, 1e-6 * sd)
    # The largest value has no saddlepoint: half a step inside it is the continuity correction.
    target = max(reach - total, min(0.5 * smallest * width, 0.5 * reach))
    tilt, low, high = (reach - target) / (sd * sd), 0.0, math.inf
    for _ in range(60):
        distance, variance, skew = _cumulants(tilt, weight, support, probability, work, counts)
        step = (distance - target) / variance
        if abs(step) * largest * width < _LAST_STEP:
            break
        low, high = (tilt, high) if distance > target else (low, tilt)
        tilt = min(tilt + math.log(distance / target) * distance / variance, 4.0 * tilt)
        if not low < tilt < high:
            tilt = 0.5 * (low + high) if high < math.inf else 2.0 * low
    else:
        step = 0.0
    step *= 1.0 + 0.5 * step * skew / variance
    cumulant = _log_mass(work[0], counts) - step * (distance - step * (variance / 2.0 - step * skew / 6.0))
    tilt, variance = tilt + step, variance - step * skew
    root = math.sqrt(2.0 * max(-tilt * target - cumulant, 1e-12))
    # No tail exceeds Chernoff's bound, which keeps the correction in check on lumpy sums.
    return max(0.0, min(root + math.log(tilt * math.sqrt(variance) / root) / root, root + 0.5))


@inline
def normal_z(
    total: float, sd: float, weight: Floats, support: Floats, probability: Floats, work: Floats,
    counts: Floats | None,
) -> float:  # fmt: skip
    """The standard normal quantile with the tail area of Σ weight[g] (u[g] - E u[g]) at `total`.

    u[g] is `support[j]` with probability `probability[j, g]`, and the sum has standard deviation `sd`.
    With `counts`, each term stands for so many independent copies of itself.
    """
    plain = abs(total) / sd
    if not plain > _NORMAL:
        return total / sd
    sign = math.copysign(1.0, total)
    for g in range(len(weight)):
        work[4, g] = sign * weight[g]
    exact = _upper_z(abs(total), sd, work[4], support, probability, work, counts)
    blend = _ramp(plain, _NORMAL, _EXACT)
    return sign * (blend * exact + (1.0 - blend) * plain)
