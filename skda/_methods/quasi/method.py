"""The published and the calibrated test of whether the mean abundance moves with the variable."""

from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import two_sided
from skda._inference.intervals import Estimate, estimated, tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.per_unit import as_given, null_of_effects
from skda._inference.regressor import Regressor
from skda._methods.quasi.model import MEAN, QuasiFit, QuasiSettings
from skda._route.direction import find_direction
from skda._route.findings import OK, Findings, untested, with_status
from skda._route.method import Method


def _findings(z: Floats, main: Estimate, fit: QuasiFit) -> Findings:
    direction = find_direction(z, z if main.effect is None else main.effect, [])
    findings = replace(untested(OK, len(z)), pvalue=two_sided(z), main=main, direction=direction)
    return with_status(findings, converged=fit.steps > 0)


class Quasi(Method):
    def facts(self, n_taxa: int) -> MethodFacts:
        return MethodFacts(MethodKind.QUASI_LIKELIHOOD)


class PublishedQuasi(Quasi):
    """The Wald test with the sandwich covariance of Equation 7."""

    def __init__(self, design: Design, settings: QuasiSettings) -> None:
        self.settings = settings
        self.regressor = Regressor(as_given(design), design.basis())

    def test(self, taxa: Taxa, null_fit: None, effects: bool) -> Findings:
        regressor = self.regressor
        x = np.vstack([regressor.basis, regressor.x])
        j = len(x) - 1
        fit = QuasiFit(taxa, x, taxa.taxon_covariates, self.settings)
        beta = fit.beta[:, j] / regressor.scale
        se = np.sqrt(fit.sandwich(regressor.clusters)[:, j, j]) / regressor.scale
        z = beta / se
        return _findings(z, estimated(z, beta, se), fit)


class CalibratedQuasi(Quasi):
    """The quasi-scores of Equation 4, fitted without the variable and calibrated by the null model."""

    null: NullModel

    def __init__(self, design: Design, settings: QuasiSettings) -> None:
        self.settings = settings
        # Main effects set an empty cell apart, and a variance learnt from its zeros would make them evidence.
        interaction_between_subjects = bool(design.variable.factors) and not design.within
        self.null_settings = replace(settings, flexible=not interaction_between_subjects)
        self.null = choose_null(design, design.basis())
        self.effect_null = null_of_effects(self.null)
        self.regressor = self.effect_null.regressor

    def fit_null(self, taxa: Taxa) -> QuasiFit:
        return QuasiFit(taxa, self.regressor.basis, taxa.taxon_covariates, self.null_settings)

    def test(self, taxa: Taxa, null_fit: QuasiFit, effects: bool) -> Findings:
        scores = Scores((MEAN,), null_fit.scores[:, None], null_fit.weights)
        z = self.null.test(scores, taxa).z[:, 0]
        if not effects:
            return _findings(z, tested(z), null_fit)
        regressor = self.regressor
        multiplier = regressor.multiplier(null_fit.weights, taxa.taxon_covariates)
        tested_terms = regressor.tested_rows(multiplier, taxa.taxon_covariates)
        fit = QuasiFit(taxa, regressor.basis, tested_terms, self.settings)
        beta = fit.beta[:, len(regressor.basis)] / regressor.scale
        se = regressor.standard_error(regressor.multiplier(fit.weights, taxa.taxon_covariates), fit.scores)
        effect_z = z if self.effect_null is self.null else self.effect_null.test(scores, taxa).z[:, 0]
        return _findings(z, estimated(effect_z, beta, se), fit)
