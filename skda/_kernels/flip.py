"""Calibration for a variable that changes within subjects: their contributions' signs are random."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import add, dot
from skda._kernels.saddlepoint import normal_z

#: Scores are of the order of 1. Under this variance, a skewness would be a ratio of rounding errors.
_NEGLIGIBLE = 1e-8


@inline
def _central_moments(values: Floats, weight: Floats, starts: Ints, out: Floats) -> None:
    """Each subject's count, mean, and sums of squared and cubed deviations, over weighted samples."""
    for g in range(len(starts) - 1):
        count = total = squares = cubes = 0.0
        for i in range(starts[g], starts[g + 1]):
            used = 1.0 if weight[i] > 0.0 else 0.0
            value = used * values[i]
            count, total = count + used, total + value
            squares, cubes = squares + value * value, cubes + value * value * value
        mean = total / max(count, 1.0)
        out[0, g], out[1, g], out[2, g] = count, mean, max(squares - total * mean, 0.0)
        out[3, g] = cubes - 3.0 * mean * squares + 2.0 * total * mean * mean


@inline
def _sign_probabilities(multiplier: Floats, score: Floats, probability: Floats) -> float:
    """Give each contribution the two-point distribution with the skewness that resampling x would give.

    A rare exposure and a rare taxon seldom meet, so that most contributions are small and
    negative. Even odds would take that for evidence. That resampling permutes the subject's visits
    and draws its total from all subjects'.

    Returns the least variance to trust: that of the sum under the first alone, less an allowance for
    chance. A sum of squared normal terms with variances v has a standard error of √(2 Σ v²).
    """
    m = multiplier.shape[1]
    subjects = square = cube = permutation_variance = squared_variances = 0.0
    for g in range(m):
        total = multiplier[0, g] * multiplier[1, g]
        subjects += 1.0 if score[0, g] > 0.0 else 0.0
        square, cube = square + total**2, cube + total**3
    for g in range(m):
        n = score[0, g]
        within = multiplier[2, g] * score[2, g] / max(n - 1.0, 1.0)
        variance = within + score[1, g] ** 2 * square / subjects
        third = multiplier[3, g] * score[3, g] * n / ((n - 1.0) * (n - 2.0)) if n > 2.0 else 0.0
        third += score[1, g] ** 3 * cube / subjects
        skew = third / (variance * math.sqrt(variance)) if variance > _NEGLIGIBLE else 0.0
        probability[1, g] = 0.5 - 0.5 * skew / math.sqrt(4.0 + skew * skew)
        probability[0, g] = 1.0 - probability[1, g]
        permutation_variance += within
        squared_variances += within**2
    return permutation_variance**2 / (permutation_variance + math.sqrt(2.0 * squared_variances) + 1e-300)


@inline
def _absorbed_fractions(
    multiplier: Floats, weight: Floats, leverage: Floats, starts: Ints, out: Floats
) -> float:
    """The fraction of the statistic's variance that the null fit absorbs from each subject, and their sum."""
    variance = 1e-300
    for g in range(len(out)):
        own = 0.0
        for i in range(starts[g], starts[g + 1]):
            own += weight[i] * multiplier[i] ** 2
        out[g] = leverage[g] * own
        variance += own
    absorbed = 0.0
    for g in range(len(out)):
        out[g] /= variance
        absorbed += out[g]
    return min(absorbed, 1.0)


@inline
def _contributions(
    multiplier: Floats, score: Floats, starts: Ints, absorbed: Floats, kept: float, out: Floats
) -> float:
    """Each subject's contribution, and their sum, which is the statistic times `kept`.

    After the null fit, a sum with random signs has on average only that fraction of the statistic's variance.
    The statistic is shrunk by the fraction itself and not its root, as in a jackknife, since the average
    misleads where few subjects count. That is taken off the contributions, in proportion to what the fit
    `absorbed` from each, so that the observed sum is still one of those that signs can give.
    """
    statistic = 0.0
    for g in range(len(out)):
        out[g] = 0.0
        for i in range(starts[g], starts[g + 1]):
            out[g] += multiplier[i] * score[i]
        statistic += out[g]
    add(-statistic, absorbed, out)
    return statistic * kept


@kernel
def flip(
    scores: Floats, weights: Floats, multipliers: Floats, leverage: Floats, starts: Ints
) -> tuple[Floats, Floats]:
    """The z-scores and null covariances of each taxon's score statistics.

    `weights`, `multipliers` and `leverage` have a row per taxon, or one for all.
    """
    taxa, components, _ = scores.shape
    m = len(starts) - 1
    z_scores, covariance = np.empty((taxa, components)), np.empty((taxa, components, components))
    design, moments, work = np.empty((4, m)), np.empty((4, m)), np.empty((5, m))
    contributions, probability, size, support = (
        np.empty((components, m)),
        np.empty((2, m)),
        np.empty(m),
        np.empty(2),
    )
    support[0], support[1] = 0.0, 1.0
    absorbed = np.empty(m)
    for t in range(taxa):
        weight, multiplier = weights[t % len(weights)], multipliers[t % len(multipliers)]
        _central_moments(multiplier, weight, starts, design)
        kept = 1.0 - _absorbed_fractions(multiplier, weight, leverage[t % len(leverage)], starts, absorbed)
        for k in range(components):
            _central_moments(scores[t, k], weight, starts, moments)
            least_variance = kept * _sign_probabilities(design, moments, probability)
            total = _contributions(multiplier, scores[t, k], starts, absorbed, kept, contributions[k])
            variance = 0.0
            for g in range(m):
                contribution = contributions[k, g]
                size[g] = abs(contribution) / probability[0 if contribution > 0.0 else 1, g]
                variance += size[g] ** 2 * probability[0, g] * probability[1, g]
            # Contributions that are clearly smaller than permutation would make them are not trusted.
            trusted = max(variance, least_variance)
            z_scores[t, k] = np.nan
            if variance > 1e-12:
                total *= math.sqrt(variance / trusted)
                z_scores[t, k] = normal_z(total, math.sqrt(variance), size, support, probability, work, None)
            rescale = math.sqrt(trusted / (dot(contributions[k], contributions[k]) + 1e-300))
            for g in range(m):
                contributions[k, g] *= rescale
            for other in range(k + 1):
                covariance[t, k, other] = covariance[t, other, k] = dot(
                    contributions[k], contributions[other]
                )
    return z_scores, covariance
