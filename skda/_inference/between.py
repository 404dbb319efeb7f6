"""What the null models of a variable that is constant within subjects share: subjects' totals."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from skda._arrays import Floats
from skda._design.basis import residual
from skda._design.design import Design
from skda._design.taxa import no_rows
from skda._inference.null_model import NullModel, Scored, Scores, log_arrangements
from skda._inference.regressor import WORKING_CORRELATION
from skda._kernels.residuals import residualise


def _discount(visits: Floats) -> Floats:
    """What each visit of a subject counts for, under the working correlation."""
    return 1 / (1 + WORKING_CORRELATION * (visits - 1))


class Between(NullModel):
    """`x` has a value per unit, and `rows` are the units' covariates."""

    #: The variance of each unit's redrawn x, up to a factor.
    variance: Floats

    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        self.x, self.rows = self.units.first(design.x), self.units.basis(basis)
        self.residuals = residual(self.rows, self.x)
        strata = None if design.strata is None else self.units.first(design.strata)
        self.log_labellings = log_arrangements(self.x, strata)

    @abstractmethod
    def redraw(self, totals: Floats, own: Floats, covariance: Floats) -> Floats:
        """Deviates for the units' `totals`, given each taxon's `own` rows of the units."""

    def refer(self, scores: Scores, own: Floats, covariance: bool) -> Scored:
        own = self.units.means(own)
        totals = self._totals(scores, own) if self.units.repeated else scores.values
        if scores.where_present and scores.weights is not None:
            # A subject's largest value: its share of visits with the taxon would absorb abundance too.
            found = self.units.largest(scores.weights)[:, None]
            own = np.concatenate([own, found - found.mean(axis=2, keepdims=True)], axis=1)
        matrices = np.empty((len(totals) * covariance, *[totals.shape[1]] * 2))
        z = self.redraw(totals, own, matrices)
        if np.ptp(self.units.visits):
            z /= np.sqrt(self._variance_ratio(scores.values))
        return Scored(z, matrices if covariance else None)

    def _totals(self, scores: Scores, own: Floats) -> Floats:
        """Each subject's discounted total, less its generalised least-squares fit."""
        visits, weights = self.units.visits[None] * 1.0, scores.weights
        if weights is not None:
            typical = np.einsum("ti,ti->t", weights, weights) / (weights.sum(axis=1) + 1e-300)
            visits = self.units.totals(weights) / (typical[:, None] + 1e-300)
        precision = visits * _discount(visits)
        means = self.units.totals(scores.values) / np.where(visits > 0, visits, np.inf)[:, None]
        fits = [residualise(np.ascontiguousarray(k), precision, self.rows, own) for k in means.swapaxes(0, 1)]
        return np.stack(fits, axis=1) * precision[:, None]

    @cached_property
    def _weighted_residuals(self) -> Floats:
        precision = (self.units.visits * _discount(self.units.visits))[None]
        return residualise(self.x[None], precision, self.rows, no_rows(precision))[0]

    def _variance_ratio(self, scores: Floats) -> Floats:
        """The statistic's variance given which subjects have many visits, over its variance when redrawn.

        The two differ if x follows the number of visits, on which the variance of a total depends.
        """
        visits, n = self.units.visits, scores.shape[-1]
        between = (self.units.totals(scores) ** 2 / visits).sum(axis=2)
        within = np.maximum(np.einsum("tki,tki->tk", scores, scores) - between, 0) / (n - len(visits))
        shared = np.maximum(between - len(visits) * within, 0) / n
        parts = np.array([visits, visits**2]) * _discount(visits) ** 2
        given = parts @ self._weighted_residuals**2 / (self.residuals @ self.residuals)
        redrawn = parts @ self.variance / self.variance.sum()
        return (within * given[0] + shared * given[1]) / (within * redrawn[0] + shared * redrawn[1])
