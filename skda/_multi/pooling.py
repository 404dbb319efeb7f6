"""The arithmetic of a meta-analysis; see docs/methods/meta-analysis.md.

Arrays are cohorts × taxa, and NaN where a cohort says nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, softmax

from skda._arrays import Bools, Floats, Ints
from skda._inference.combine import SMALLEST, z_score
from skda._inference.intervals import Estimate, estimated

#: No cohort's effect counts for more than this many times what its size and prevalence warrant.
_MOST_PRECISION = 2.0
_SEARCH = np.linspace(-4, 4, 81)
#: The variances between cohorts that are tried, over the sampling variance of a typical cohort.
_RATIOS = 2.0 ** np.arange(-7, 9)
#: Among a table's taxa they are log-normal, with one of these medians, and one of these SDs of their logs.
_MEDIANS = 2.0 ** np.arange(-7, 8.1, 0.25)
_SPREADS = np.array([0.35, 0.75, 1.25, 1.75, 2.25])
#: A row for each of those distributions.
_DISTRIBUTIONS = softmax(-0.5 * (np.log(_RATIOS / _MEDIANS[:, None]) / _SPREADS[:, None, None]) ** 2, axis=2)
_DISTRIBUTIONS = _DISTRIBUTIONS.reshape(-1, len(_RATIOS))
#: Before the data, the median taxon's I² is uniform from 0 to 1.
_LOG_PRIOR = np.log(_MEDIANS / (1 + _MEDIANS) ** 2)
#: From a prevalence of 0 to one of 1, the median rises by one of these numbers of its steps.
_TRENDS = np.arange(0, 33, 4)
#: Prevalence is rounded to so many parts.
_CLASSES = 10


@dataclass(frozen=True)
class ZScore:
    """A z-score per taxon, and the variance between cohorts of its effect, z / √information."""

    z: Floats
    between: Floats


def common_z(z: Floats, information: Floats) -> ZScore:
    """Stouffer's weighted sum, which is standard normal if its terms are."""
    information = np.where(np.isnan(z), 0.0, information)
    total = (np.sqrt(information) * np.nan_to_num(z)).sum(axis=0)
    return ZScore(total / np.sqrt(information.sum(axis=0)), np.zeros(z.shape[1]))


class RandomEffects:
    """The random-effects test, averaged over the posterior of each taxon's variance between cohorts.

    It needs only sums over the cohorts, so a cohort is left out by subtracting its terms.
    """

    def __init__(self, z: Floats, information: Floats, prevalence: Floats) -> None:
        self._information = information = np.where(np.isnan(z), 0.0, information)
        self._z = np.where(information > 0, z, 0.0)
        self._typical = information[information > 0].mean() if information.any() else 1.0
        self._prevalence = prevalence
        self._has_taxa = information.any(axis=1)
        self._totals = sum(map(self._terms, range(1, len(z))), self._terms(0))

    def _terms(self, cohort: int) -> Floats:
        """What a cohort adds to each of the sums that `average` names: sums × ratios × taxa."""
        z = self._z[cohort]
        information = self._information[cohort] / self._typical
        precision = 1 / (1 + _RATIOS[:, None] * information)
        terms = (
            information,
            information * self._prevalence[cohort],
            precision * information,
            precision * (np.sqrt(information) * z),
            precision * z**2,
            np.log(precision),
        )
        return np.stack(np.broadcast_arrays(*terms))

    def average(self, without: int | None = None) -> ZScore:
        """Over all cohorts, or all but one."""
        used = np.arange(len(self._z)) != without
        if (self._has_taxa & used).sum() < 2:
            return common_z(self._z[used], self._information[used])
        totals = self._totals if without is None else self._totals - self._terms(without)
        tested = totals[0, 0] > 0
        information, weighted_prevalence, weight, score, squares, log_precision = totals[:, :, tested]
        z_scores = score / np.sqrt(weight)
        restricted_log_likelihoods = (log_precision - np.log(weight) - (squares - z_scores**2)) / 2
        prevalence = (weighted_prevalence[0] / information[0]).round(9)
        probabilities = _posterior_of_ratios(softmax(restricted_log_likelihoods, axis=0), prevalence)
        upper_tail = (probabilities * ndtr(-z_scores)).sum(axis=0)
        lower_tail = (probabilities * ndtr(z_scores)).sum(axis=0)
        pvalue = np.clip(2 * np.minimum(upper_tail, lower_tail), SMALLEST, 1.0)
        pooled = ZScore(np.full(len(tested), np.nan), np.zeros(len(tested)))
        pooled.z[tested] = np.where(upper_tail < lower_tail, 1, -1) * z_score(pvalue)
        pooled.between[tested] = _RATIOS @ probabilities / self._typical
        return pooled

    def common(self) -> ZScore:
        """As if the cohorts did not differ."""
        return common_z(self._z, self._information)


def _posterior_of_ratios(likelihoods: Floats, prevalence: Floats) -> Floats:
    """Each taxon's posterior (ratios × taxa), given its own cohorts' scatter and that of all other taxa.

    One fold change moves a common taxon's z-score further than a rare one's. So the variance between
    cohorts may rise with prevalence, and taxa of similar prevalence share its distribution.
    """
    classes, class_of_taxon = np.unique(np.rint(prevalence * _CLASSES), return_inverse=True)
    members = 1.0 * (class_of_taxon == np.arange(len(classes))[:, None])
    marginals = _DISTRIBUTIONS @ likelihoods + SMALLEST
    log_marginals = np.log(marginals) @ members.T
    cells = _cells_of_classes((classes - np.median(classes[class_of_taxon])) / _CLASSES)
    posterior = softmax(_LOG_PRIOR + log_marginals.take(cells).sum(axis=0))
    by_class = np.bincount(cells.ravel(), np.tile(posterior.ravel(), len(classes)), log_marginals.size)
    by_taxon = by_class.reshape(log_marginals.shape) @ members
    return likelihoods * (_DISTRIBUTIONS.T @ (by_taxon / marginals))


def _cells_of_classes(prevalence: Floats) -> Ints:
    """Each class's distribution, as a cell of distributions × classes. `prevalence` is less the median's.

    The result is classes × trends × spreads × the median taxon's medians.
    """
    classes, trends, spreads, medians = np.ogrid[
        : len(prevalence), : len(_TRENDS), : len(_SPREADS), : len(_MEDIANS)
    ]
    steps = np.rint(_TRENDS[trends] * prevalence[classes]).astype(int)
    rows = spreads * len(_MEDIANS) + np.clip(medians + steps, 0, len(_MEDIANS) - 1)
    return rows * len(prevalence) + classes


def _is_known(effects: Floats, errors: Floats) -> Bools:
    return np.isfinite(effects) & (errors > 0) & np.isfinite(errors)


def effect_variances(
    effects: Floats, errors: Floats, information: Floats, between: Floats, bounds: Floats | float = 0.0
) -> Floats:
    """Of each cohort's effect about the average one, and infinite where it has none.

    A few positive samples can give a tiny standard error by chance, so none is far under what the
    other cohorts show, and a bound has at least the typical one.
    """
    known = _is_known(effects, errors) & (information > 0)
    estimates = known & (bounds == 0)
    weights = information * np.where(estimates.any(axis=0), estimates, known)
    log_dispersions = np.log(np.where(known, errors**2 * information, 1.0))
    dispersion = np.exp((weights * log_dispersions).sum(axis=0) / weights.sum(axis=0))
    least = dispersion / information / np.where(estimates, _MOST_PRECISION, 1.0)
    return np.where(known, np.maximum(errors**2, least) + dispersion * between, np.inf)


def weighted_mean(values: Floats, variances: Floats) -> Floats:
    weights = np.where(np.isnan(values), 0.0, 1 / variances)
    return (weights * np.where(weights > 0, values, 0.0)).sum(axis=0) / weights.sum(axis=0)


def pool_effects(z: Floats, effects: Floats, variances: Floats) -> Estimate:
    """Their inverse-variance weighted mean, with an interval that agrees with the test `z`."""
    return estimated(z, weighted_mean(effects, variances), (1 / variances).sum(axis=0) ** -0.5)


def _distances(common: Floats, effects: Floats, errors: Floats, z: Floats, bounds: Floats) -> Floats:
    """How far each cohort lies from `common`, as a z-score that is its calibrated one at 0."""
    size = np.abs(effects)
    towards = common * np.sign(effects)
    at_zero = np.where(np.isnan(z), size / errors, np.maximum(z * np.sign(effects), 0))
    inside = at_zero * (1 - np.clip(towards / np.where(size > 0, size, 1), 0, 1))
    outside = np.maximum(towards - size, 0) + np.maximum(-towards, 0) + np.where(size == 0, np.abs(common), 0)
    return np.where(bounds * (common - effects) > 0, 0.0, inside + outside / errors)


def heterogeneity(
    common: Estimate, effects: Floats, errors: Floats, z: Floats, bounds: Floats
) -> tuple[Floats, Floats]:
    """I² and the p-value of Cochran's Q, taken at the effect near the `common` one that fits best."""
    assert common.effect is not None
    known = _is_known(effects, errors)
    q = np.full(effects.shape[1], np.inf)
    for effect in (np.zeros(len(q)), *(common.effect + step * common.se for step in _SEARCH)):
        squares = _distances(effect, effects, errors, z, bounds) ** 2
        q = np.fmin(q, np.where(known, squares, 0.0).sum(axis=0))
    df = known.sum(axis=0) - 1.0
    df[df < 1] = np.nan
    return np.maximum(1 - df / q, 0.0), chdtrc(df, q)
