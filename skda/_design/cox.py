"""Cox's proportional hazards model, with Efron's rule for ties; see docs/methods/survival.md."""

import numpy as np
from scipy.optimize import minimize

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import orthonormal
from skda._design.clusters import Clusters

#: A normal prior with an SD of 2.5, for a standardised log hazard ratio that has no finite estimate.
RIDGE = 1 / 2.5**2
#: On standardised slopes. It keeps a fit finite where no carrier has an event, and hardly moves another.
_TINY_RIDGE = 1e-4
_MOST_STEPS = 50
_LONGEST_STEP = 3.0
_TOLERANCE = 1e-9


class RiskSets:
    """Who is at risk at each event. Arrays of samples go in and come out in the caller's order."""

    def __init__(self, times: Floats, events: Bools, strata: Ints | None = None) -> None:
        self.times = times
        self.events = events
        self.strata = np.zeros(len(times), np.int64) if strata is None else strata
        # Latest first, so that a risk set is a run from the start of its stratum. Tied events end the run.
        self._order = np.lexsort((events, -times, self.strata))
        strata = self.strata[self._order]
        times = times[self._order]
        self._is_event = events[self._order]
        self._stratum = _runs(strata)
        self._tie = _runs(strata, times, self._is_event)
        first, end = self._tie
        #: Efron's rule takes this share of the tied events out of the risk set.
        self._efron_fraction = self._is_event * (np.arange(len(times)) - first) / (end - first)

    def sums_at_risk(self, values: Floats) -> Floats:
        """For each sample's event, the sum of `values` over its risk set."""
        totals = _running_totals(values[..., self._order])
        first, end = self._tie
        tied = totals[..., end] - totals[..., first]
        return self._unsorted(totals[..., end] - totals[..., self._stratum[0]] - self._efron_fraction * tied)

    def sums_over_events(self, values: Floats) -> Floats:
        """For each sample, the sum of `values` over the events at which it was at risk."""
        values = values[..., self._order] * self._is_event
        totals = _running_totals(values)
        removed = _running_totals(values * self._efron_fraction)
        first, end = self._tie
        since = totals[..., self._stratum[1]] - totals[..., first]
        return self._unsorted(since - (removed[..., end] - removed[..., first]))

    def mean_over_ties(self, values: Floats) -> Floats:
        totals = _running_totals(values[..., self._order])
        first, end = self._tie
        return self._unsorted((totals[..., end] - totals[..., first]) / (end - first))

    def _unsorted(self, values: Floats) -> Floats:
        unsorted = np.empty(values.shape)
        unsorted[..., self._order] = values
        return unsorted

    def martingale_residuals(self, predictor: Floats) -> Floats:
        """Each sample's events less those expected of it, given its linear `predictor` of the log hazard."""
        risk = np.exp(predictor - predictor.max())
        return self.events - risk * self.sums_over_events(1 / self.sums_at_risk(risk))


def _running_totals(values: Floats) -> Floats:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


def _runs(*keys: np.ndarray) -> tuple[Ints, Ints]:
    """Where each sample's run of equal keys begins and ends."""
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    bounds = np.flatnonzero(np.concatenate([[True], changes, [True]]))
    return bounds[:-1].repeat(np.diff(bounds)), bounds[1:].repeat(np.diff(bounds))


def within_strata(basis: Floats, strata: Ints) -> Floats:
    """Orthogonal rows of mean square 1, for what the covariates add to a hazard for each stratum."""
    sizes = np.maximum(np.bincount(strata), 1)
    centred = basis - np.array([np.bincount(strata, row) / sizes for row in basis])[:, strata]
    root_n = np.sqrt(len(strata))
    return orthonormal(centred / root_n) * root_n


def fit_covariates(risk_sets: RiskSets, rows: Floats) -> Floats:
    """The coefficients of the model without any taxon."""
    if not len(rows):
        return np.zeros(0)
    from statsmodels.duration.hazard_regression import PHReg

    model = PHReg(risk_sets.times, rows.T, risk_sets.events * 1, strata=risk_sets.strata, ties="efron")
    identity = np.eye(len(rows))
    # statsmodels' own Newton steps fail where a level of a covariate has no event.
    return minimize(
        lambda coef: _TINY_RIDGE * coef @ coef / 2 - model.loglike(coef),
        np.zeros(len(rows)),
        jac=lambda coef: _TINY_RIDGE * coef - model.score(coef),
        hess=lambda coef: _TINY_RIDGE * identity - model.hessian(coef),
        method="trust-exact",
        options={"gtol": 1e-6},
    ).x


class _Derivatives:
    """Of the log partial likelihood, for taxa that each have their own `rows`: taxa × rows × samples."""

    def __init__(self, risk_sets: RiskSets, rows: Floats, coef: Floats) -> None:
        self.risk_sets = risk_sets
        self.rows = rows
        predictor = np.einsum("tj,tji->ti", coef, rows)
        self.risk = np.exp(np.maximum(predictor - predictor.max(axis=1, keepdims=True), -25.0))
        self.at_risk = risk_sets.sums_at_risk(self.risk)
        self.means = risk_sets.sums_at_risk(rows * self.risk[:, None]) / self.at_risk[:, None]
        self.expected = self.risk * risk_sets.sums_over_events(1 / self.at_risk)
        self.score = np.einsum("tji,ti->tj", rows, risk_sets.events - self.expected)
        of_events = self.means[..., risk_sets.events]
        self.information = (rows * self.expected[:, None]) @ rows.swapaxes(1, 2)
        self.information -= of_events @ of_events.swapaxes(1, 2)

    def influence(self, direction: Floats) -> Floats:
        """Each sample's score residual along a `direction` of the coefficients."""
        sets = self.risk_sets
        values, means = (np.einsum("tj,tji->ti", direction, rows) for rows in (self.rows, self.means))
        at_event = sets.events * (values - sets.mean_over_ties(means))
        return at_event - values * self.expected + self.risk * sets.sums_over_events(means / self.at_risk)


def fit_taxa(
    risk_sets: RiskSets, rows: Floats, start: Floats, clusters: Clusters
) -> tuple[Floats, Floats, Bools]:
    """The coefficient of each taxon's first row, its standard error, and whether it was shrunk.

    `rows` are standardised, taxa × rows × samples. Where the likelihood hardly bounds the coefficient, as
    when no carrier has an event, it is shrunk as a log odds ratio of presence is. Otherwise its standard
    error is a robust one if clusters repeat.
    """
    coef, variance, robust = _maximise(risk_sets, rows, start, clusters, _TINY_RIDGE)
    unbounded = variance > 1 / RIDGE
    if unbounded.any():
        coef[unbounded], variance[unbounded], robust[unbounded] = _maximise(
            risk_sets, rows[unbounded], start, clusters, RIDGE
        )
    return coef, np.sqrt(np.where(clusters.repeated & ~unbounded, robust, variance)), unbounded


def _maximise(
    risk_sets: RiskSets, rows: Floats, start: Floats, clusters: Clusters, ridge: float
) -> tuple[Floats, Floats, Floats]:
    """Newton's method. It gives the first coefficient, its variance, and that from clusters' residuals."""
    penalty = np.diag([ridge, *[_TINY_RIDGE] * (len(start) - 1)])
    coef = np.tile(start, (len(rows), 1))
    moving = np.arange(len(rows))
    for _ in range(_MOST_STEPS):
        derivatives = _Derivatives(risk_sets, rows[moving], coef[moving])
        slope = derivatives.score - np.diag(penalty) * coef[moving]
        step = np.linalg.solve(derivatives.information + penalty, slope[..., None])[..., 0]
        # No sample's log hazard may move far in one step, or Newton's steps overshoot where few carriers have
        # the events.
        step_length = np.ptp(np.einsum("tj,tji->ti", step, derivatives.rows), axis=1)
        coef[moving] += step / np.maximum(step_length / _LONGEST_STEP, 1.0)[:, None]
        moving = moving[np.einsum("tj,tj->t", step, slope) > _TOLERANCE]
        if not len(moving):
            break
    derivatives = _Derivatives(risk_sets, rows, coef)
    inverse_row = np.linalg.inv(derivatives.information + penalty)[:, 0]
    robust = (clusters.totals(derivatives.influence(inverse_row)) ** 2).sum(axis=1)
    return coef[:, 0], inverse_row[:, 0], robust
