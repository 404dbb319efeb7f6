"""The first part of Section 2.1, without the random intercept: logit P(Y > 0) = γX + Zξ.

The calibrated tests use this marginal model, and leave repeated visits to the null model.
"""

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import Scores
from skda._inference.regressor import Regressor
from skda._kernels.logistic import PRECISE
from skda._methods.scores.logit import LogitFit, fit_logit
from skda._route.findings import PRESENCE


def presence_scores(taxa: Taxa, null_fit: LogitFit) -> Scores:
    """The scores for γ = 0, from the fit of `taxa.detected` without the variable."""
    residuals = taxa.detected - null_fit.probability
    return Scores((PRESENCE,), residuals[:, None], null_fit.weights)


def estimate_presence(regressor: Regressor, taxa: Taxa, null_fit: LogitFit, z: Floats) -> Estimate:
    """γ, the log odds ratio of presence, with its test `z`."""
    null_weights = null_fit.weights if regressor.clusters.repeated else None
    multiplier = regressor.multiplier(null_weights, taxa.taxon_covariates)
    tested_terms = regressor.tested_rows(multiplier, taxa.taxon_covariates)
    fit = fit_logit(taxa.detected, regressor.basis, tested_terms, PRECISE, start=null_fit.coef)
    gamma = fit.coef[:, len(regressor.basis)] / regressor.scale
    multiplier = regressor.multiplier(fit.weights, taxa.taxon_covariates)
    se = regressor.standard_error(multiplier, taxa.detected - fit.probability)
    return estimated(z, gamma, se)
