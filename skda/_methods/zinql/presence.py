"""Is the taxon found more often with the tested variable?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, xlogy

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import Scores
from skda._inference.regressor import Regressor
from skda._kernels.logistic import PRECISE, ROUGH, fit_logistic
from skda._methods.zinql.kernels.mixed_logistic import fit_mixed_logistic
from skda._route.findings import PRESENCE

RIDGE = 1 / 2.5**2  # on standardised slopes, so that effects stay finite under separation
_TRACE_RIDGE = 1e-4


@dataclass(frozen=True)
class LogisticFit:
    coef: Floats
    probability: Floats

    @cached_property
    def weights(self) -> Floats:
        return self.probability * (1 - self.probability)


def tolerance(basis: Floats, rough: bool) -> float:
    return ROUGH * basis.shape[1] if rough else PRECISE


def fit_share(
    outcome: Floats,
    basis: Floats,
    taxon_covariates: Floats,
    tol: float,
    ridge: float = RIDGE,
    start: Floats | None = None,
) -> LogisticFit:
    """Regress outcomes from 0 to 1 on a logit link. One that is 1 throughout is fitted exactly."""
    mean = outcome.mean(axis=1)
    varies = mean < 1
    coef = np.zeros((len(outcome), len(basis) + taxon_covariates.shape[1]))
    probability = np.ones(outcome.shape)
    if start is None:
        # The first scoring step from the mean needs no solving, since the rows are orthogonal.
        information = (outcome.shape[1] * mean * (1 - mean))[:, None]
        slopes = np.einsum("ti,ji->tj", outcome, basis[1:]) / (information + ridge)
        coef[:, 1 : len(basis)] = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1.0)
        coef[varies, 0] = logit(mean[varies])
    else:
        coef[:, : len(basis)] = start[:, : len(basis)]
    if varies.all():
        return LogisticFit(coef, fit_logistic(outcome, basis, taxon_covariates, ridge, coef, tol))
    fitted = coef[varies]
    probability[varies] = fit_logistic(outcome[varies], basis, taxon_covariates[varies], ridge, fitted, tol)
    coef[varies] = fitted
    return LogisticFit(coef, probability)


class PresenceFit:
    """The logistic model without the variable."""

    def __init__(self, basis: Floats, taxa: Taxa, rough: bool) -> None:
        self.taxa = taxa
        self.null = fit_share(taxa.detected, basis, taxa.taxon_covariates, tolerance(basis, rough))
        self.scores = Scores((PRESENCE,), (taxa.detected - self.null.probability)[:, None], self.null.weights)

    def estimate(self, regressor: Regressor, z: Floats) -> Estimate:
        """The log odds ratio of presence, with its test `z`."""
        detected = self.taxa.detected
        taxon_covariates = self.taxa.taxon_covariates
        basis = regressor.basis
        multiplier = regressor.multiplier(
            self.scores.weights if regressor.clusters.repeated else None, taxon_covariates
        )
        full = fit_share(
            detected,
            basis,
            regressor.tested_rows(multiplier, taxon_covariates),
            PRECISE,
            start=self.null.coef,
        )
        se = regressor.standard_error(
            regressor.multiplier(full.weights, taxon_covariates), detected - full.probability
        )
        return estimated(z, full.coef[:, len(basis)] / regressor.scale, se)


def published_presence(regressor: Regressor, taxa: Taxa) -> Estimate:
    """ZINQ-L's likelihood-ratio test: a logistic model, with a random intercept if subjects repeat."""
    detected = taxa.detected
    loglik = []
    varies = ~detected.all(axis=1)
    for rows in (regressor.basis, np.vstack([regressor.basis, regressor.x])):
        fit = fit_share(detected, rows, taxa.taxon_covariates, PRECISE**3, _TRACE_RIDGE)
        coef = fit.coef
        variance = 1 / regressor.multiplier(fit.weights, taxa.taxon_covariates).information
        loglik.append(
            (xlogy(detected, fit.probability) + xlogy(1 - detected, 1 - fit.probability)).sum(axis=1)
        )
        if regressor.clusters.repeated:
            theta = np.column_stack([np.clip(coef, -5, 5), np.ones(len(detected))])[varies]
            loglik[-1][varies], variance[varies] = fit_mixed_logistic(
                detected[varies], rows, taxa.taxon_covariates[varies], regressor.clusters.starts, theta
            )
            coef[varies] = theta[:, :-1]
    effect = np.where(varies, coef[:, len(regressor.basis)], np.nan) / regressor.scale
    z = np.sign(effect) * np.sqrt(2 * np.maximum(loglik[1] - loglik[0], 0))
    return estimated(z, effect, np.sqrt(variance) / regressor.scale)
