"""The regression of a property of the samples, such as their log depth, on the tested variable."""

from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._design.clusters import WORKING_CORRELATION, Clusters
from skda._design.design import Design

#: Logs are taken to vary by at least this SD, since a few percent of depth hide next to nothing.
_LEAST_SPREAD = 0.2
#: In standard errors: an imbalance up to the first stays, and from the second only `_LEFT` does.
WITHIN_CHANCE, _BEYOND_CHANCE, _LEFT = 1.5, 2.5, 0.7


def allowed(z_score: float) -> float:
    """The standard errors of an imbalance that may stay. Its mean square is then that of chance."""
    return float(np.interp(abs(z_score), [WITHIN_CHANCE, _BEYOND_CHANCE], [WITHIN_CHANCE, _LEFT]))


def excess(z_score: float) -> float:
    """The share of an imbalance that must go."""
    return 1 - allowed(z_score) / max(abs(z_score), allowed(z_score))


def slope_weights(design: Design, variables: Floats) -> Floats:
    """Per variable, the weights whose product with a row is its slope on that variable, given the covariates.

    Visits are weighted as in the tests.
    """
    basis = design.basis()
    clusters = design.clusters
    if clusters.repeated:
        shrink = 1 - (1 + clusters.visits * WORKING_CORRELATION / (1 - WORKING_CORRELATION)) ** -1
        rows = np.vstack([basis, variables])
        rows -= (shrink * clusters.means(rows)).repeat(clusters.visits, axis=-1)
        known = rows[: len(basis)]
        weights = rows[len(basis) :]
        weights -= np.linalg.solve(known @ basis.T, known @ variables.T).T @ known
    else:
        weights = variables - variables @ basis.T / basis.shape[1] @ basis
    return weights / np.einsum("vi,vi->v", weights, variables)[:, None]


@dataclass(frozen=True)
class Imbalance:
    """The regression of a row on each of some variables, given the covariates."""

    slope: Floats
    #: The standard error that the slope has by chance.
    error: Floats
    #: Variables × samples.
    residuals: Floats
    #: Their variance by chance, within clusters and between them.
    own_variance: Floats
    shared_variance: Floats

    @property
    def z_score(self) -> Floats:
        return self.slope / self.error


def measure(design: Design, variables: Floats, weights: Floats, rows: Floats) -> Imbalance:
    """`rows` has one row, or one per variable. `weights` are from `slope_weights`."""
    basis = design.basis()
    slope = (weights * rows).sum(axis=1)
    residuals = rows - slope[:, None] * variables
    residuals -= residuals @ basis.T / basis.shape[1] @ basis
    spread = np.einsum("vi,vi->v", residuals, residuals) / max(basis.shape[1] - len(basis) - 1, 1)
    shared = _shared_variance(design.clusters, residuals, spread)
    own = spread - shared + _LEAST_SPREAD**2
    variance = own * np.einsum("vi,vi->v", weights, weights)
    variance += shared * (design.clusters.totals(weights) ** 2).sum(axis=1)
    return Imbalance(slope, np.sqrt(variance), residuals, own, shared)


def _shared_variance(clusters: Clusters, residuals: Floats, spread: Floats) -> Floats:
    """The between-cluster component of the residuals' variance."""
    if not clusters.repeated:
        return np.zeros(len(residuals))
    within = (clusters.centred(residuals) ** 2).sum(axis=1) / (residuals.shape[1] - clusters.count)
    return np.maximum(spread - within, 0)


def capped_slopes(row: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The values of `row` in ascending order, and its slope when it is capped at each of them."""
    order = np.argsort(row, kind="stable")
    caps = row[order]
    weights = weights[order]
    # The weights sum to 0, so those of the capped samples are minus those of the others.
    return caps, np.cumsum(weights * caps) - np.cumsum(weights) * caps
