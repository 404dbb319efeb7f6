"""Equations 1 and 2: log μ = Xβ and Var(Y) = V(μ), where V is smooth and unknown."""

from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._methods.quasi.kernels.scoring import RIDGE, fit_quasi

MEAN = "mean"


@dataclass(frozen=True)
class QuasiSettings:
    n_splines: int = 6
    smoothing: float | None = None
    max_iter: int = 100
    tol: float = 1e-3
    #: False leaves out the spline, so that V is a dispersion times a fixed power of μ.
    flexible: bool = True


class QuasiFit:
    """The solution of Equation 4, where X is `basis` and `taxon_covariates`, with a log size factor offset.

    `beta` has a row per taxon. So do `scores`, (y - μ) μ / V, and `weights`, μ² / V: with D = μX, they are
    what multiplies X in Equation 4 and XX' in Equation 6. `steps` is negative without convergence.
    """

    def __init__(self, taxa: Taxa, basis: Floats, taxon_covariates: Floats, settings: QuasiSettings) -> None:
        self.basis = basis
        self.taxon_covariates = taxon_covariates
        self.beta, self.scores, self.weights, self.splines, self.steps = fit_quasi(
            taxa.reads / taxa.least,
            np.log(taxa.size_factor),
            basis,
            taxon_covariates,
            int(settings.n_splines),
            float(settings.smoothing or 0.0) if settings.flexible else None,
            int(settings.max_iter),
            float(settings.tol),
        )
        self.beta[:, 0] += np.log(taxa.least[:, 0])

    def sandwich(self, clusters: Clusters) -> Floats:
        """Equation 7: each taxon's covariance of β, with the scores summed by cluster."""
        covariates = np.broadcast_to(self.basis, (len(self.beta), *self.basis.shape))
        x = np.concatenate([covariates, self.taxon_covariates], axis=1)
        information = np.einsum("tji,tki->tjk", self.weights[:, None] * x, x) + RIDGE * np.eye(x.shape[1])
        u = clusters.totals(self.scores[:, None] * x)
        influence = np.linalg.solve(information, u)
        return np.einsum("tjg,tkg->tjk", influence, influence)
