"""Cox's proportional hazards model, with Efron's rule for ties; see docs/methods/survival.md."""

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import orthonormal
from skda._design.clusters import Clusters
from skda._kernels.cox import fit_cox

#: A normal prior with an SD of 2.5, for a standardised log hazard ratio that has no finite estimate.
RIDGE = 1 / 2.5**2
#: On standardised slopes. It keeps a fit finite where no carrier has an event, and hardly moves another.
_TINY_RIDGE = 1e-4
#: Against the highest. Lower risks would be lost in the differences of running totals.
_LOWEST_LOG_RISK = -25.0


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

    def score_residuals(self, predictor: Floats, values: Floats) -> Floats:
        """Each sample's part in the score of a covariate with these `values`."""
        risk = np.exp(np.maximum(predictor - predictor.max(axis=-1, keepdims=True), _LOWEST_LOG_RISK))
        at_risk = self.sums_at_risk(risk)
        means = self.sums_at_risk(values * risk) / at_risk
        expected = values * self.sums_over_events(1 / at_risk) - self.sums_over_events(means / at_risk)
        return self.events * (values - self.mean_over_ties(means)) - risk * expected

    def fit(self, own: Floats, shared: Floats, start: Floats, ridge: float) -> tuple[Floats, Floats]:
        """A Cox model for each taxon, of its `own` rows (taxa × rows × samples) and the `shared` ones.

        It gives their coefficients, and the covariances of these with the first, which has the `ridge`.
        """
        n = len(self.times)
        first, end = self._tie
        before = np.where(first > self._stratum[0], first - 1, n)
        coef = np.tile(start, (len(own), 1))
        covariances = fit_cox(
            own.take(self._order, axis=2),
            shared.take(self._order, axis=1),
            self._is_event,
            np.append(np.unique(self._stratum[0]), n),
            np.array([end[self._is_event] - 1, before[self._is_event]]),
            self._efron_fraction[self._is_event],
            np.array([ridge, *[_TINY_RIDGE] * (len(start) - 1)]),
            coef,
        )
        return coef, covariances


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
    coef, _ = risk_sets.fit(np.empty((1, 0, rows.shape[1])), rows, np.zeros(len(rows)), _TINY_RIDGE)
    return coef[0]


def fit_taxa(
    risk_sets: RiskSets, own: Floats, shared: Floats, start: Floats, clusters: Clusters
) -> tuple[Floats, Floats, Bools]:
    """The coefficient of each taxon's first row, its standard error, and whether it was shrunk.

    The rows are standardised, and as for `RiskSets.fit`. Where the likelihood hardly bounds the coefficient,
    as when no carrier has an event, it is shrunk as a log odds ratio of presence is. Otherwise its standard
    error is a robust one if clusters repeat.
    """
    coef, covariances = risk_sets.fit(own, shared, start, _TINY_RIDGE)
    unbounded = covariances[:, 0] > 1 / RIDGE
    if unbounded.any():
        coef[unbounded], covariances[unbounded] = risk_sets.fit(own[unbounded], shared, start, RIDGE)
    variance = covariances[:, 0]
    if clusters.repeated:
        n_own = own.shape[1]
        predictor, direction = (
            np.einsum("tj,tji->ti", weights[:, :n_own], own) + weights[:, n_own:] @ shared
            for weights in (coef, covariances)
        )
        robust = (clusters.totals(risk_sets.score_residuals(predictor, direction)) ** 2).sum(axis=1)
        variance = np.where(unbounded, variance, robust)
    return coef[:, 0], np.sqrt(variance), unbounded
