"""What the null models of a variable that is constant within subjects share: subjects' totals."""

from abc import abstractmethod

import numpy as np

from skda._arrays import Floats
from skda._design.basis import residual
from skda._design.design import Design
from skda._inference.null_model import NullModel, Scored, Scores, log_arrangements
from skda._inference.regressor import WORKING_CORRELATION
from skda._kernels.residuals import residualise


class Between(NullModel):
    """`x` has a value per unit, and `rows` are the units' covariates."""

    #: The variance of each unit's redrawn x, up to a factor.
    variance: Floats

    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        self.x, self.rows = self.units.first(design.x), self.units.basis(basis)
        self.residuals = residual(self.rows, self.x)
        self.visits_follow_x = self.units.visits_follow(self.residuals)
        self.redraws_alike = not self.visits_follow_x
        strata = np.zeros(len(design.x), np.int64) if design.strata is None else design.strata
        self.strata = self.units.first(strata)
        self.log_labellings = log_arrangements(self.x, self.strata)

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Redrawn values of x, up to their fit on the covariates: `count` × units."""

    @abstractmethod
    def redraw(self, totals: Floats, own: Floats, covariance: Floats) -> Floats:
        """Deviates for the units' `totals`, given each taxon's `own` rows of the units."""

    def refer(self, scores: Scores, own: Floats, covariance: bool) -> Scored:
        totals, own, factor = scores.values, self.units.means(own), np.ones(1)
        if self.visits_follow_x:
            totals, factor = self._standardised_means(scores, own)
        elif self.units.repeated:
            visits = self._visits(scores)[:, None]
            totals = self.units.totals(totals) / (1 + WORKING_CORRELATION * (visits - 1))
        if scores.where_present and scores.weights is not None:
            # A subject's largest value: its share of visits with the taxon would absorb abundance too.
            found = self.units.largest(scores.weights)[:, None]
            own = np.concatenate([own, found - found.mean(axis=2, keepdims=True)], axis=1)
        matrices = np.empty((len(totals) * covariance, *[totals.shape[1]] * 2))
        return Scored(self.redraw(totals, own, matrices) * factor, matrices if covariance else None)

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        if self.visits_follow_x:
            return super()._draw_multipliers(rng, count)
        drawn = np.vstack([self.x, self.draw(rng, count)])
        drawn -= (drawn @ self.rows.T / self.units.count) @ self.rows
        visits = self.units.visits
        return (drawn / (1 + WORKING_CORRELATION * (visits - 1))).repeat(visits, axis=1)

    def _dealt(self, values: Floats, keys: Floats) -> Floats:
        """Each stratum's `values`, dealt to its units in the order of each row of `keys`."""
        order = np.lexsort((keys, np.broadcast_to(self.strata, keys.shape)))
        dealt = np.empty(keys.shape)
        np.put_along_axis(dealt, order, values[np.lexsort((values, self.strata))][None], axis=1)
        return dealt

    def _visits(self, scores: Scores) -> Floats:
        """Each subject's weight in the fit, in typical visits."""
        if (weights := scores.weights) is None:
            return self.units.visits[None] * 1.0
        typical = np.einsum("ti,ti->t", weights, weights) / (weights.sum(axis=1) + 1e-300)
        return self.units.totals(weights) / (typical[:, None] + 1e-300)

    def _standardised_means(self, scores: Scores, own: Floats) -> tuple[Floats, Floats]:
        """Each subject's mean score less its fit, over the SD that its number of visits gives it.

        Subjects are then alike in variance, though x follows the number of visits. Also returns
        a factor for the deviates.
        """
        units, visits = self.units, self._visits(scores)
        used = visits if scores.weights is None else units.totals(np.sign(scores.weights))
        standardised, factors = [], []
        for values in scores.values.swapaxes(0, 1):
            totals, squares = units.totals(values), np.einsum("ti,ti->t", values, values) + 1e-300
            correlation = _correlation(totals, squares, used)
            precision = _precision(visits, correlation)
            means = totals / np.where(visits > 0, visits, np.inf)
            standardised.append(residualise(means, precision, self.rows, own) * np.sqrt(precision))
            factors.append(self._unequal_visits(totals, squares, used, correlation))
        return np.stack(standardised, axis=1), np.column_stack(factors)

    def _unequal_visits(self, totals: Floats, squares: Floats, used: Floats, correlation: Floats) -> Floats:
        """The redrawn statistic's SD over its true one.

        Single visits of a rare taxon may all be zeros, so their variance is never taken as less
        than all visits foretell. And the weighted mean that was fitted takes a part of x with it.
        """
        seen = (totals**2 * _precision(used, correlation) / np.maximum(used, 1) ** 2).sum(axis=1)
        foretold = squares * np.count_nonzero(used, axis=1) / used.sum(axis=1)
        precision, x = _precision(self.units.visits[None] * 1.0, correlation), self.residuals
        fitted = np.einsum("tg,g->t", np.sqrt(precision), x) ** 2 / (precision.sum(axis=1) * (x @ x))
        return np.sqrt(np.minimum(seen / foretold, 1.0) / (1 - fitted))


def _correlation(totals: Floats, squares: Floats, visits: Floats) -> Floats:
    """Of the scores of two visits by one subject, by the analysis of variance: a column."""
    n, m = visits.sum(axis=1), np.count_nonzero(visits, axis=1)
    within = (squares - (totals**2 / np.maximum(visits, 1)).sum(axis=1)) / np.maximum(n - m, 1)
    return np.clip(1 - within * n / squares, 0.0, 1.0)[:, None]


def _precision(visits: Floats, correlation: Floats) -> Floats:
    """Of the mean of so many visits, over that of one."""
    return visits / (1 + correlation * np.maximum(visits - 1, 0))
