"""The first part of Section 2.1: logit P(Y > 0) = γX + Zξ + h.

The calibrated tests use the marginal model, without the random intercept h, and leave repeated visits to the
null model.
"""

from typing import NamedTuple

import numpy as np

from skda._arrays import Floats
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import Scores
from skda._inference.regressor import Regressor
from skda._kernels.logistic import PRECISE
from skda._methods.scores.logit import LogitFit, fit_logit
from skda._methods.zinql.kernels.mixed_logistic import fit_mixed_logistic
from skda._route.findings import PRESENCE

WEAK_RIDGE = 1e-4  # keeps estimates finite under separation


class MixedFit(NamedTuple):
    """A row per taxon. The last of `theta` is the standard deviation of h. See `fit_mixed_logistic`."""

    theta: Floats
    loglik: Floats
    variance: Floats
    information: Floats


def fit_presence(detected: Floats, design_matrix: Floats, taxon_covariates: Floats) -> LogitFit:
    """By maximum likelihood, without h."""
    return fit_logit(detected, design_matrix, taxon_covariates, PRECISE**3, WEAK_RIDGE)


def fit_with_random_intercept(
    detected: Floats, design_matrix: Floats, taxon_covariates: Floats, clusters: Clusters, start: Floats
) -> MixedFit:
    """By maximum likelihood, from the coefficients without h. Each taxon has a zero."""
    start_sigma = np.ones(len(detected))
    theta = np.column_stack([np.clip(start, -5, 5), start_sigma])
    return MixedFit(
        theta, *fit_mixed_logistic(detected, design_matrix, taxon_covariates, clusters.starts, theta)
    )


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
