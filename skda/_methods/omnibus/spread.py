"""Where the taxon is present, does its abundance vary more with the tested variable?"""

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.regressor import Regressor
from skda._kernels.residuals import residualize
from skda._methods.zinql.quantile import enough_present

SPREAD = "spread"


def spread_score(basis: Floats, taxa: Taxa, residuals: Floats) -> Floats:
    """The scale score of a Laplace distribution, for the `residuals` of log abundance where present."""
    detected = taxa.detected * enough_present(basis, taxa)[:, None]
    distance = np.abs(residuals) * detected
    return distance - detected * (distance.sum(axis=1) / taxa.n_detected)[:, None]


def scatter_by_cluster(regressor: Regressor, taxa: Taxa) -> Floats:
    """Taxa × 2 × clusters: squared residuals of log abundance where present, and their degrees of freedom.

    The fit includes the variable, so that a shift is not taken for spread.
    """
    basis, detected = regressor.basis, taxa.detected
    logs = residualize(taxa.present_logs, detected, basis, taxa.taxon_covariates) * detected
    x = residualize(regressor.x[None], detected, basis, taxa.taxon_covariates) * detected
    length = np.linalg.norm(x, axis=1, keepdims=True)
    x /= np.where(length > 1e-6, length, np.inf)
    residuals = logs - x * (x * logs).sum(axis=1, keepdims=True)
    n_covariates = len(basis) + taxa.taxon_covariates.shape[1]
    leverage = n_covariates / taxa.n_detected[:, None] + x**2
    df = detected * np.maximum(1 - leverage, 0)
    return regressor.clusters.totals(np.stack([residuals**2, df], axis=1))
