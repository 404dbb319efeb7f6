"""A right-censored time to an event. It is tested as the events that a Cox model of the covariates leaves."""

from dataclasses import dataclass, field, replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.taxa import Taxa, smallest_positive
from skda._design.variable import Variable
from skda._inference.intervals import Estimate, estimated
from skda._inference.martingale import Martingale
from skda._inference.null_model import NullModel, Scores
from skda._kernels.residuals import residualise
from skda._scores.cox import RiskSets, fit_covariates, fit_taxa, within_strata

PRESENCE_UNIT = "log hazard ratio of carriers against others"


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
        units = design.units
        strata = _strata(design)
        times = self.times
        events = self.events
        basis = design.basis()
        per_subject = not units.changes(self.values)
        if per_subject:
            times = units.first(times)
            events = units.first(events)
            strata = units.first(strata)
            basis = units.basis(basis)
        risk_sets = RiskSets(times, events, strata)
        rows = within_strata(basis, strata)
        predictor = fit_covariates(risk_sets, rows) @ rows
        residuals = risk_sets.martingale_residuals(predictor)
        visits = units.visits if per_subject else 1
        return replace(self, values=residuals.repeat(visits), predictor=predictor.repeat(visits))

    def null_model(self, design: Design, basis: Floats) -> NullModel:
        return Martingale(design, basis, self.events)

    def effect(self, null: NullModel, taxa: Taxa, chance: Floats | None = None, /) -> Estimate:
        """The log hazard ratio per SD of log abundance, in which a zero is half the taxon's smallest."""
        logs = np.log(np.maximum(taxa.abundance, smallest_positive(taxa.abundance) / 2))
        logs = (logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, ddof=1, keepdims=True)
        scores = residualise(logs, np.ones((1, logs.shape[1])), null.basis, taxa.taxon_rows)
        z = null.test(Scores(("log",), scores[:, None]), taxa).z[:, 0]
        return self.hazard_ratio(null.design, taxa, logs, z)

    def hazard_ratio(self, design: Design, taxa: Taxa, measure: Floats, z: Floats) -> Estimate:
        """Per unit of a `measure` of each taxon, with an interval that agrees with its test `z`."""
        assert self.predictor is not None
        strata = _strata(design)
        risk_sets = RiskSets(self.times, self.events, strata)
        covariates = within_strata(design.basis(), strata)
        spread = measure.std(axis=1)
        standardised = (measure - measure.mean(axis=1, keepdims=True)) / np.where(spread, spread, 1)[:, None]
        shared = np.broadcast_to(covariates, (len(taxa), *covariates.shape))
        rows = np.concatenate([standardised[:, None], taxa.taxon_rows, shared], axis=1)
        start = np.append(np.zeros(1 + taxa.taxon_rows.shape[1]), covariates @ self.predictor / len(strata))
        coef, se = fit_taxa(risk_sets, rows, start, design.units)
        spread = np.where(spread > 0, spread, np.nan)
        return estimated(z, coef / spread, se / spread)

    @property
    def unit(self) -> str:
        return "log hazard ratio per SD of log abundance"

    def describe_effect(self) -> str:
        return (
            "The effect was the log hazard ratio per standard deviation of log abundance in a Cox model, "
            "with zeros at half the taxon's smallest abundance."
        )


def survival(name: str, times: Floats, events: Bools) -> Survival:
    """Before any covariate is fitted."""
    residuals = RiskSets(times, events).martingale_residuals(np.zeros(len(times)))
    return Survival(name, residuals, times=times, events=events)


def _strata(design: Design) -> np.ndarray:
    return np.zeros(len(design.rows), np.int64) if design.strata is None else design.strata
