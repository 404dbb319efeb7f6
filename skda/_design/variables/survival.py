"""A right-censored time to an event. It is tested by the martingale residuals of a Cox model."""

from dataclasses import dataclass, field, replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.cox import RiskSets, fit_covariates, within_strata
from skda._design.design import Design
from skda._design.variables.base import Variable


@dataclass(frozen=True)
class Survival(Variable):
    """Its `values` are martingale residuals: each sample's events less those expected of it."""

    times: Floats = field(kw_only=True)
    events: Bools = field(kw_only=True)
    #: The log hazard that the covariates give each sample, once `given` has fitted it.
    predictor: Floats | None = field(default=None, kw_only=True)

    kind = "survival"
    exchangeable = False

    def with_values(self, values: Floats) -> "Survival":
        return self

    def subset(self, keep: Bools) -> "Survival":
        return survival(self.name, self.times[keep], self.events[keep])

    def given(self, design: Design) -> "Survival":
        """Where each subject has one outcome, it is fitted once, to the means of the subject's covariates."""
        clusters = design.clusters
        strata = strata_codes(design)
        times = self.times
        events = self.events
        basis = design.basis()
        per_subject = not clusters.changes(self.values)
        if per_subject:
            times = clusters.first(times)
            events = clusters.first(events)
            strata = clusters.first(strata)
            basis = clusters.basis(basis)
        risk_sets = RiskSets(times, events, strata)
        rows = within_strata(basis, strata)
        predictor = fit_covariates(risk_sets, rows) @ rows
        residuals = risk_sets.martingale_residuals(predictor)
        visits = clusters.visits if per_subject else 1
        return replace(self, values=residuals.repeat(visits), predictor=predictor.repeat(visits))


def survival(name: str, times: Floats, events: Bools) -> Survival:
    """Before any covariate is fitted."""
    residuals = RiskSets(times, events).martingale_residuals(np.zeros(len(times)))
    return Survival(name, residuals, times=times, events=events)


def strata_codes(design: Design) -> np.ndarray:
    return np.zeros(len(design.rows), np.int64) if design.strata is None else design.strata
