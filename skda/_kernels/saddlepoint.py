"""Tail areas of a weighted sum of independent discrete variables."""

import math

from skda._arrays import Floats
from skda._kernels.jit import finite_inline, inline
from skda._kernels.linalg import fill
from skda._kernels.special import accumulate_log, exp

# Below _NORMAL standard deviations the normal approximation is used, and above _EXACT the
# saddlepoint. Between them the two are blended, so that p-values stay continuous.
_NORMAL, _EXACT = 1.2, 1.6


@inline
def _cumulants(
    tilt: float, weight: Floats, support: Floats, chance: Floats, work: Floats
) -> tuple[float, float]:
    """The sum's distance below its largest value, and its variance, under an exponential tilt.

    Leaves each term's moment generating function, taken from its largest value, in `work[0]`.
    """
    mass, first, second = work[0], work[1], work[2]
    low, high = support[0], support[-1]
    for k in range(3):
        fill(work[k], 0.0)
    for j in range(len(support)):
        up, down = high - support[j], low - support[j]
        for g in range(len(weight)):
            gap = weight[g] * (up if weight[g] > 0.0 else down)
            term = chance[j, g] * exp(-tilt * gap)
            mass[g] += term
            first[g] += term * gap
            second[g] += term * gap * gap
    distance = variance = 0.0
    for g in range(len(weight)):
        mean = first[g] / mass[g]
        distance += mean
        variance += second[g] / mass[g] - mean * mean
    return distance, variance


@inline
def _reach(weight: Floats, support: Floats, chance: Floats) -> float:
    """The sum's largest value, less its mean."""
    reach = 0.0
    for j in range(len(support)):
        up, down = support[-1] - support[j], support[0] - support[j]
        for g in range(len(weight)):
            reach += chance[j, g] * weight[g] * (up if weight[g] > 0.0 else down)
    return reach


@finite_inline
def _smallest(weight: Floats, negligible: float) -> float:
    smallest = 1e300
    for g in range(len(weight)):
        size = abs(weight[g]) if abs(weight[g]) > negligible else 1e300
        smallest = size if size < smallest else smallest
    return smallest


@inline
def _upper_deviate(
    total: float, sd: float, weight: Floats, support: Floats, chance: Floats, work: Floats
) -> float:
    """Barndorff-Nielsen's r* for the sum lying `total` above its mean."""
    reach, smallest = (
        _reach(weight, support, chance),
        _smallest(weight, 1e-6 * sd) * (support[-1] - support[0]),
    )
    # The largest value has no saddlepoint: half a step inside it is the continuity correction.
    target = max(reach - total, min(0.5 * smallest, 0.5 * reach))
    tilt, low, high, variance = (reach - target) / (sd * sd), 0.0, math.inf, 0.0
    for _ in range(60):
        distance, variance = _cumulants(tilt, weight, support, chance, work)
        if (distance - target) ** 2 < 1e-7 * variance:
            break
        low, high = (tilt, high) if distance > target else (low, tilt)
        tilt = min(tilt + math.log(distance / target) * distance / variance, 4.0 * tilt)
        if not low < tilt < high:
            tilt = 0.5 * (low + high) if high < math.inf else 2.0 * low
    cumulant, product = tilt * target, 1.0
    for g in range(len(weight)):
        cumulant, product = accumulate_log(cumulant, product, work[0, g])
    root = math.sqrt(2.0 * max(-cumulant - math.log(product), 1e-12))
    # No tail exceeds Chernoff's bound, which keeps the correction in check on lumpy sums.
    return max(0.0, min(root + math.log(tilt * math.sqrt(variance) / root) / root, root + 0.5))


@inline
def normal_deviate(
    total: float, sd: float, weight: Floats, support: Floats, chance: Floats, work: Floats
) -> float:
    """The standard normal quantile with the tail area of Σ weight[g] (u[g] - E u[g]) at `total`.

    u[g] is `support[j]` with probability `chance[j, g]`, and the sum has standard deviation `sd`.
    """
    plain = abs(total) / sd
    if not plain > _NORMAL:
        return total / sd
    sign = math.copysign(1.0, total)
    for g in range(len(weight)):
        work[3, g] = sign * weight[g]
    exact = _upper_deviate(abs(total), sd, work[3], support, chance, work)
    share = min(1.0, (plain - _NORMAL) / (_EXACT - _NORMAL))
    return sign * (share * exact + (1.0 - share) * plain)
