"""Flexible quasi-likelihood: a model of the mean, whose variance function is learnt."""

from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._design.units import Units
from skda._kernels.quasi import RIDGE, fit_quasi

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
    """The mean model on `basis` and each taxon's `taxon_rows`, with the log divisor as offset."""

    def __init__(self, taxa: Taxa, basis: Floats, taxon_rows: Floats, settings: QuasiSettings) -> None:
        self.basis = basis
        self.taxon_rows = taxon_rows
        self.coef, self.scores, self.weights, self.splines, self.steps = fit_quasi(
            taxa.reads / taxa.least,
            np.log(taxa.divisor),
            basis,
            taxon_rows,
            int(settings.n_splines),
            float(settings.smoothing or 0.0) if settings.flexible else None,
            int(settings.max_iter),
            float(settings.tol),
        )
        self.coef[:, 0] += np.log(taxa.least[:, 0])

    def sandwich(self, units: Units) -> Floats:
        """Equation 7 of the paper, with scores summed by subject."""
        rows = np.concatenate(
            [np.broadcast_to(self.basis, (len(self.taxon_rows), *self.basis.shape)), self.taxon_rows], axis=1
        )
        bread = np.einsum("tji,tki->tjk", self.weights[:, None] * rows, rows) + RIDGE * np.eye(rows.shape[1])
        influence = np.linalg.solve(bread, units.totals(self.scores[:, None] * rows))
        return np.einsum("tjg,tkg->tjk", influence, influence)
