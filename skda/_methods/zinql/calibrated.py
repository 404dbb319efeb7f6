"""The default ZINQ-L: the scores of both parts, calibrated by the design's null model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.combine import two_sided
from skda._inference.intervals import Estimate, tested
from skda._inference.null_model import Scores
from skda._inference.per_unit import null_of_effects
from skda._methods.scores.logit import LogitFit, fit_logit, tolerance
from skda._methods.scores.rank import rank_scores
from skda._methods.zinql.method import ZINQL
from skda._methods.zinql.presence import estimate_presence, presence_scores
from skda._methods.zinql.quantile import estimate_quantiles, quantile_scores
from skda._route.findings import Findings

_FEWEST_BEYOND = 3


@dataclass(frozen=True)
class _NullFit:
    presence: LogitFit
    quantiles: Scores
    ranks: Scores


class CalibratedZINQL(ZINQL):
    def __init__(
        self,
        design: Design,
        quantiles: Sequence[float],
        combine: str,
        presence_covariates: Sequence[str] | None,
    ) -> None:
        super().__init__(design, quantiles, combine, presence_covariates)
        self.null = self.abundance_null
        self.abundance_effect_null = null_of_effects(self.abundance_null)
        self.presence_effect_null = null_of_effects(self.presence_null)

    def fit_null(self, taxa: Taxa) -> _NullFit:
        basis = self.abundance_null.basis
        approximate = self.design.variable_is_permuted
        tol = tolerance(basis, approximate)
        return _NullFit(
            presence=fit_logit(taxa.detected, self.presence_null.basis, taxa.taxon_covariates, tol),
            quantiles=quantile_scores(basis, taxa, self.levels, self.design.noise),
            ranks=rank_scores(basis, taxa, approximate),
        )

    def test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        effects = effects and not self.is_survival
        presence = self._test_presence(taxa, null_fit.presence, effects)
        scores = null_fit.quantiles
        scored = self.abundance_null.test(scores, taxa, covariance=True)
        if effects:
            null = self.abundance_effect_null
            effect_z = scored.z if null is self.abundance_null else null.test(scores, taxa).z
            estimates = estimate_quantiles(null.regressor, taxa, self.levels, effect_z)
        else:
            estimates = {name: tested(z) for name, z in zip(scores.names, scored.z.T, strict=True)}
        return self._findings(taxa, presence, scored, estimates, null_fit.ranks)

    def _test_presence(self, taxa: Taxa, null_fit: LogitFit, effects: bool) -> Estimate:
        scores = presence_scores(taxa, null_fit)
        z = self.presence_null.test(scores, taxa).z[:, 0]
        if not effects:
            return tested(z)
        null = self.presence_effect_null
        effect_z = z if null is self.presence_null else null.test(scores, taxa).z[:, 0]
        return estimate_presence(null.regressor, taxa, null_fit, effect_z).with_pvalue(z)

    def _pvalues_to_combine(self, taxa: Taxa, presence: Estimate, z: Floats) -> Floats:
        """A quantile with hardly a sample beyond it cannot give a small p-value, and is left out."""
        tau = np.array(self.quantiles)
        residual_df = taxa.n_detected - len(self.abundance_null.basis)
        expected_beyond = np.outer(residual_df, np.minimum(tau, 1 - tau))
        left_out = expected_beyond < _FEWEST_BEYOND
        no_other_test = left_out.all(axis=1) & np.isnan(presence.pvalue)
        left_out[no_other_test] = False
        return np.where(left_out, np.nan, two_sided(z))
