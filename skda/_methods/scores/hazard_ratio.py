"""The effects of a taxon on a time to event, from Cox models."""

from dataclasses import replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.cox import RiskSets, fit_taxa, within_strata
from skda._design.taxa import Taxa, smallest_positive
from skda._design.variables.survival import Survival, strata_codes
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import NullModel, Scores
from skda._kernels.residuals import residualize
from skda._route.findings import PRESENCE, Findings


def with_hazard_ratios(findings: Findings, null: NullModel, taxa: Taxa) -> Findings:
    """The tests of any calibrated method, with hazard ratios as their effects."""
    components = dict(findings.components)
    if PRESENCE in components and (z := components[PRESENCE].z) is not None:
        components[PRESENCE], _ = _hazard_ratio(null, taxa, taxa.detected, z)
    main, shrunk = _per_sd_of_log_abundance(null, taxa)
    return replace(findings, main=main, shrunk=shrunk.astype(float), components=components)


def _per_sd_of_log_abundance(null: NullModel, taxa: Taxa) -> tuple[Estimate, Bools]:
    """A zero counts as half the taxon's smallest abundance."""
    logs = np.log(np.maximum(taxa.abundance, smallest_positive(taxa.abundance) / 2))
    logs = (logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, ddof=1, keepdims=True)
    scores = residualize(logs, np.ones((1, logs.shape[1])), null.basis, taxa.taxon_covariates)
    z = null.test(Scores(("log",), scores[:, None]), taxa).z[:, 0]
    return _hazard_ratio(null, taxa, logs, z)


def _hazard_ratio(null: NullModel, taxa: Taxa, measure: Floats, z: Floats) -> tuple[Estimate, Bools]:
    """Per unit of a `measure` of each taxon, with an interval that agrees with `z`, and if it was shrunk."""
    design = null.design
    outcome = design.variable
    assert isinstance(outcome, Survival)
    assert outcome.predictor is not None
    strata = strata_codes(design)
    risk_sets = RiskSets(outcome.times, outcome.events, strata)
    covariates = within_strata(design.basis(), strata)
    sd = measure.std(axis=1)
    standardised = (measure - measure.mean(axis=1, keepdims=True)) / np.where(sd, sd, 1)[:, None]
    own = np.concatenate([standardised[:, None], taxa.taxon_covariates], axis=1)
    start = np.append(np.zeros(own.shape[1]), covariates @ outcome.predictor / len(strata))
    coef, se, shrunk = fit_taxa(risk_sets, own, covariates, start, design.clusters)
    se *= null.regressor.autocorrelation_factor(standardised)
    sd = np.where(sd > 0, sd, np.nan)
    return estimated(z, coef / sd, se / sd), shrunk
