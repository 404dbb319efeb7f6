"""Where the taxon is present, does its abundance vary more with the tested variable?"""

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.regressor import Regressor
from skda._kernels.residuals import residualise
from skda._scores.quantile import enough_present

SPREAD = "spread"


def spread_score(basis: Floats, taxa: Taxa, residuals: Floats) -> Floats:
    """The scale score of a Laplace law, for the `residuals` of log abundance where present."""
    seen = taxa.seen * enough_present(basis, taxa)[:, None]
    distance = np.abs(residuals) * seen
    return distance - seen * (distance.sum(axis=1) / taxa.n_seen)[:, None]


def scatter_by_unit(regressor: Regressor, taxa: Taxa) -> Floats:
    """Taxa × 2 × units: the squared residuals of log abundance where present, and their degrees of freedom.

    The fit includes the variable, so that a shift is not taken for spread.
    """
    logs = residualise(taxa.present_logs, taxa.seen, regressor.basis, taxa.taxon_rows) * taxa.seen
    x = residualise(regressor.x[None], taxa.seen, regressor.basis, taxa.taxon_rows) * taxa.seen
    length = np.linalg.norm(x, axis=1, keepdims=True)
    x /= np.where(length > 1e-6, length, np.inf)
    residuals = logs - x * (x * logs).sum(axis=1, keepdims=True)
    leverage = (len(regressor.basis) + taxa.taxon_rows.shape[1]) / taxa.n_seen[:, None] + x**2
    return regressor.units.totals(np.stack([residuals**2, taxa.seen * np.maximum(1 - leverage, 0)], axis=1))
