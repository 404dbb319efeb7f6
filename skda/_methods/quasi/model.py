"""Flexible quasi-likelihood: a model of the mean, whose variance function is learnt."""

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
    #: False leaves the variance function at the power of the mean that the spline departs from.
    flexible: bool = True


class QuasiFit:
    """The mean model on `basis` and each taxon's `taxon_covariates`, with the log divisor as offset."""

    def __init__(self, taxa: Taxa, basis: Floats, taxon_covariates: Floats, settings: QuasiSettings) -> None:
        self.basis = basis
        self.taxon_covariates = taxon_covariates
        self.coef, self.scores, self.weights, self.splines, self.steps = fit_quasi(
            taxa.reads / taxa.least,
            np.log(taxa.size_factor),
            basis,
            taxon_covariates,
            int(settings.n_splines),
            float(settings.smoothing or 0.0) if settings.flexible else None,
            int(settings.max_iter),
            float(settings.tol),
        )
        self.coef[:, 0] += np.log(taxa.least[:, 0])

    def sandwich(self, clusters: Clusters) -> Floats:
        """Equation 7 of the paper, with scores summed by subject."""
        rows = np.concatenate(
            [
                np.broadcast_to(self.basis, (len(self.taxon_covariates), *self.basis.shape)),
                self.taxon_covariates,
            ],
            axis=1,
        )
        bread = np.einsum("tji,tki->tjk", self.weights[:, None] * rows, rows) + RIDGE * np.eye(rows.shape[1])
        influence = np.linalg.solve(bread, clusters.totals(self.scores[:, None] * rows))
        return np.einsum("tjg,tkg->tjk", influence, influence)
