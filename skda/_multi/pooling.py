"""The arithmetic of a meta-analysis. Arrays are cohorts × taxa, and NaN where a cohort says nothing."""

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Floats
from skda._inference.intervals import Estimate, estimated

#: No cohort's effect counts for more than this many times what its size and prevalence warrant.
_MOST_PRECISION = 2.0
_SEARCH = np.linspace(-4, 4, 81)


def sum_deviates(z: Floats, information: Floats) -> Floats:
    """Stouffer's weighted sum, which is standard normal if its terms are."""
    information = np.where(np.isnan(z), 0.0, information)
    return (np.sqrt(information) * np.nan_to_num(z)).sum(axis=0) / np.sqrt(information.sum(axis=0))


def pool_effects(
    test: Estimate, effects: Floats, errors: Floats, information: Floats, bounds: Floats | float = 0.0
) -> tuple[Estimate, Floats]:
    """The common effect, with an interval that agrees with `test`, and the side on which it is only a bound.

    Weights are inverse variances. A few positive samples can give a tiny standard error by chance,
    so they are capped by what the other cohorts show, and a bound has no more than the typical one.
    """
    known = np.isfinite(effects) & (errors > 0) & np.isfinite(errors) & (information > 0)
    estimates = known & (bounds == 0)
    basis = information * np.where(estimates.any(axis=0), estimates, known)
    log_dispersions = np.log(np.where(known, errors**2 * information, 1.0))
    dispersion = np.exp((basis * log_dispersions).sum(axis=0) / basis.sum(axis=0))
    least = dispersion / information / np.where(estimates, _MOST_PRECISION, 1.0)
    variances = np.where(known, np.maximum(errors**2, least), np.inf)
    precision = (1 / variances).sum(axis=0)
    shares = 1 / variances / precision
    effect, side = (shares * np.where(known, effects, 0.0)).sum(axis=0), (shares * bounds).sum(axis=0)
    assert test.z is not None
    return estimated(test.z, effect, precision**-0.5), np.where(np.abs(side) > 0.5, np.sign(side), 0.0)


def _distances(common: Floats, effects: Floats, errors: Floats, z: Floats, bounds: Floats) -> Floats:
    """How far each cohort lies from `common`, as a deviate that is its calibrated one at 0."""
    size, towards = np.abs(effects), common * np.sign(effects)
    at_zero = np.where(np.isnan(z), size / errors, np.maximum(z * np.sign(effects), 0))
    inside = at_zero * (1 - np.clip(towards / np.where(size > 0, size, 1), 0, 1))
    outside = (
        np.maximum(towards - size, 0) + np.maximum(-towards, 0) + np.abs(common) * (size == 0)
    ) / errors
    return np.where(bounds * (common - effects) > 0, 0.0, inside + outside)


def heterogeneity(
    pooled: Estimate, effects: Floats, errors: Floats, z: Floats, bounds: Floats
) -> tuple[Floats, Floats]:
    """I² and the p-value of Cochran's Q, taken at the common effect that fits best."""
    assert pooled.effect is not None
    known = np.isfinite(effects) & (errors > 0) & np.isfinite(errors)
    q, df = np.full(effects.shape[1], np.inf), known.sum(axis=0) - 1.0
    for common in (np.zeros(len(q)), *(pooled.effect + step * pooled.se for step in _SEARCH)):
        squares = _distances(common, effects, errors, z, bounds) ** 2
        q = np.fmin(q, np.where(known, squares, 0.0).sum(axis=0))
    df[df < 1] = np.nan
    return np.maximum(1 - df / q, 0.0), chdtrc(df, q)
