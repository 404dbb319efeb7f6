"""What the published and the calibrated ZINQ-L have in common: from the marginal tests to the findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import two_sided
from skda._inference.intervals import Estimate
from skda._inference.null_model import Scores, ZScores
from skda._methods.scores.hazard_ratio import with_hazard_ratios
from skda._methods.zinql.combine import min_p, t_cauchy
from skda._methods.zinql.quantile import MEDIAN, component_name
from skda._route.direction import find_direction
from skda._route.findings import OK, PRESENCE, Findings, untested, with_status
from skda._route.method import Method


class ZINQL(Method):
    def __init__(
        self,
        design: Design,
        quantiles: Sequence[float],
        combine: str,
        presence_covariates: Sequence[str] | None,
    ) -> None:
        self.design = design
        self.quantiles = sorted(set(quantiles))
        #: The levels that are fitted. The median gives the effect, whether or not it is tested.
        self.levels = np.unique([*self.quantiles, 0.5])
        self.combine = combine
        self.abundance_null = self.presence_null = choose_null(design, design.basis())
        if presence_covariates is not None:
            self.presence_null = choose_null(design, design.basis(presence_covariates))
        self.is_survival = design.variable.kind == "survival"

    def _pvalues_to_combine(self, taxa: Taxa, presence: Estimate, z: Floats) -> Floats:
        """Of the `quantiles`, whose z-scores are `z`."""
        return two_sided(z)

    def _findings(
        self, taxa: Taxa, presence: Estimate, scored: ZScores, estimates: dict[str, Estimate], ranks: Scores
    ) -> Findings:
        """Section 2.3. `scored` has the tests at all `levels`, and `estimates` their effects."""
        assert presence.z is not None
        assert scored.covariance is not None
        is_tested = np.isin(self.levels, self.quantiles)
        z = scored.z[:, is_tested]
        p_quantiles = self._pvalues_to_combine(taxa, presence, z)
        if self.combine == "minp":
            pvalue = min_p(presence.pvalue, p_quantiles, scored.covariance[:, is_tested][:, :, is_tested])
        else:
            pvalue = t_cauchy(presence.pvalue, p_quantiles, taxa.detected.mean(axis=1))

        components = {PRESENCE: presence}
        for name, z_of_level in zip(map(component_name, self.quantiles), z.T, strict=True):
            components[name] = estimates[name].with_pvalue(z_of_level)
        # The median where present can rest on a few samples, so the direction is that of all the ranks.
        shift = self.abundance_null.test(ranks, taxa).z[:, 0]
        findings = replace(
            untested(OK, len(taxa)),
            pvalue=pvalue,
            main=estimates[MEDIAN],
            components=components,
            direction=find_direction(shift, shift, [presence.z, z]),
        )
        findings = with_status(findings)
        return with_hazard_ratios(findings, self.abundance_null, taxa) if self.is_survival else findings

    def facts(self, n_taxa: int) -> MethodFacts:
        quantiles = tuple(map(float, self.quantiles))
        return MethodFacts(MethodKind.ZINQL, quantiles=quantiles, combine=self.combine)
