"""Is the taxon found more often with the tested variable?"""

import numpy as np
from scipy.special import logit, xlogy

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.intervals import Estimate
from skda._kernels.logistic import fit_logistic
from skda._kernels.mixed_logistic import fit_mixed_logistic
from skda._methods.columns import no_rows

_RIDGE = 1 / 2.5**2  # on standardised slopes, so that effects stay finite under separation
_TRACE_RIDGE = 1e-4


def _fit(seen: Floats, basis: Floats, own: Floats, ridge: float, start: Floats) -> tuple[Floats, Floats]:
    coef = np.zeros((len(seen), len(basis) + own.shape[1]))
    coef[:, : start.shape[1]] = start
    return coef, fit_logistic(seen, basis, own, ridge, coef)


def _fit_null(seen: Floats, basis: Floats, ridge: float) -> tuple[Floats, Floats]:
    return _fit(seen, basis, no_rows(seen), ridge, logit(seen.mean(axis=1, keepdims=True)))


def estimate_presence(calibration: Calibration, values: Floats, published: bool = False) -> Estimate:
    """The log odds ratio of presence and its test. NaN for a taxon without zeros."""
    seen = (values > 0).astype(float)
    varies = ~seen.all(axis=1)
    out = np.full((3, len(values)), np.nan)
    out[:, varies] = (_likelihood_ratio if published else _score)(calibration, seen[varies])
    return Estimate(*out)


def _score(calibration: Calibration, seen: Floats) -> tuple[Floats, Floats, Floats]:
    basis = calibration.basis
    null, chance = _fit_null(seen, basis, _RIDGE)
    test = calibration.weigh(chance * (1 - chance))
    scored = test((seen - chance)[:, None])
    coef, _ = _fit(seen, basis, test.tested_rows(), _RIDGE, null)
    return scored.z[:, 0], coef[:, len(basis)] / calibration.scale, scored.se[:, 0]


def _likelihood_ratio(calibration: Calibration, seen: Floats) -> tuple[Floats, Floats, Floats]:
    """The paper's test: a logistic model, with a random intercept if subjects repeat."""
    loglik = []
    for rows in (calibration.basis, np.vstack([calibration.basis, calibration.x])):
        coef, chance = _fit_null(seen, rows, _TRACE_RIDGE)
        if calibration.design.repeated:
            coef = np.column_stack([np.clip(coef, -5, 5), np.ones(len(seen))])
            loglik.append(fit_mixed_logistic(seen, rows, calibration.starts, coef))
        else:
            loglik.append((xlogy(seen, chance) + xlogy(1 - seen, 1 - chance)).sum(axis=1))
    effect = coef[:, len(calibration.basis)] / calibration.scale
    z = np.copysign(np.sqrt(2 * np.maximum(loglik[1] - loglik[0], 0)), effect)
    rough = ((chance * (1 - chance) * calibration.x**2).sum(axis=1)) ** -0.5 / calibration.scale
    return z, effect, np.where(np.abs(z) > 0.01, np.abs(effect / z), rough)
