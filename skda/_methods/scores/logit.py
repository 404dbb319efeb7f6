"""Logistic regression of presence, or of any other outcome from 0 to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from skda._arrays import Floats
from skda._kernels.logistic import PRECISE, ROUGH, fit_logistic

RIDGE = 1 / 2.5**2  # on standardised slopes, so that effects stay finite under separation


@dataclass(frozen=True)
class LogitFit:
    coef: Floats
    probability: Floats

    @cached_property
    def weights(self) -> Floats:
        return self.probability * (1 - self.probability)


def tolerance(basis: Floats, approximate: bool) -> float:
    """An `approximate` fit is enough where the null model projects the covariates out of the scores again."""
    return ROUGH * basis.shape[1] if approximate else PRECISE


def fit_logit(
    outcome: Floats,
    basis: Floats,
    taxon_covariates: Floats,
    tol: float,
    ridge: float = RIDGE,
    start: Floats | None = None,
) -> LogitFit:
    """Regress each taxon's `outcome` with a logit link. One that is 1 throughout is fitted exactly."""
    mean = outcome.mean(axis=1)
    varies = mean < 1
    coef = np.zeros((len(outcome), len(basis) + taxon_covariates.shape[1]))
    if start is None:
        # The first scoring step from the mean needs no solving, since the basis is orthogonal.
        information = (outcome.shape[1] * mean * (1 - mean))[:, None]
        slopes = np.einsum("ti,ji->tj", outcome, basis[1:]) / (information + ridge)
        coef[:, 1 : len(basis)] = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1.0)
        coef[varies, 0] = logit(mean[varies])
    else:
        coef[:, : len(basis)] = start[:, : len(basis)]
    if varies.all():
        return LogitFit(coef, fit_logistic(outcome, basis, taxon_covariates, ridge, coef, tol))
    probability = np.ones(outcome.shape)
    fitted = coef[varies]
    probability[varies] = fit_logistic(outcome[varies], basis, taxon_covariates[varies], ridge, fitted, tol)
    coef[varies] = fitted
    return LogitFit(coef, probability)
