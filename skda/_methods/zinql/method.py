"""ZINQ-L: presence and quantiles, combined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import two_sided
from skda._inference.intervals import Estimate, tested
from skda._inference.null_model import Scored, Scores
from skda._inference.per_unit import as_given, null_of_effects
from skda._methods.scores.hazard_ratio import with_hazard_ratios
from skda._methods.scores.rank import rank_scores
from skda._methods.zinql.combine import min_p, t_cauchy
from skda._methods.zinql.presence import PresenceFit, published_presence
from skda._methods.zinql.quantile import MEDIAN, QuantileFit, component_name, published_rank_test
from skda._route.direction import find_direction
from skda._route.findings import OK, PRESENCE, Findings, judged, untested
from skda._route.method import Method

_FEWEST_BEYOND = 3


@dataclass(frozen=True)
class _NullFit:
    presence: PresenceFit
    quantiles: QuantileFit
    ranks: Scores


class ZINQL(Method):
    """`jitter` is given for the published test only."""

    def __init__(
        self,
        design: Design,
        quantiles: Sequence[float],
        combine: str,
        presence_covariates: Sequence[str] | None,
        jitter: Floats | None,
    ) -> None:
        self.published = jitter is not None
        self.design = design = as_given(design) if self.published else design
        self.quantiles = sorted(set(quantiles))
        self.combine = combine
        self.jitter = jitter
        self.abundance = self.presence = choose_null(design, design.basis())
        if presence_covariates is not None:
            self.presence = choose_null(design, design.basis(presence_covariates))
        self.null = None if self.published else self.abundance
        self.abundance_effects = null_of_effects(self.abundance)
        self.presence_effects = null_of_effects(self.presence)

    def fit_null(self, taxa: Taxa) -> _NullFit:
        basis = self.abundance.basis
        rough = self.design.variable_is_permuted
        quantiles = QuantileFit(self.design, basis, taxa, [*self.quantiles, 0.5])
        return _NullFit(
            PresenceFit(self.presence.basis, taxa, rough), quantiles, rank_scores(basis, taxa, rough)
        )

    def test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        if self.design.variable.kind == "survival":
            return with_hazard_ratios(self._test(taxa, null_fit, False), self.abundance, taxa)
        return self._test(taxa, null_fit, effects)

    def _test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        fit = null_fit.quantiles
        presence = self._test_presence(taxa, null_fit.presence, effects)
        if self.jitter is None:
            scored = self.abundance.test(fit.scores, taxa, covariance=True)
        else:
            scored = published_rank_test(self.abundance.regressor, taxa, fit.levels, self.jitter)
        if effects:
            null = self.abundance_effects
            per_unit = scored if null is self.abundance else null.test(fit.scores, taxa)
            estimates = fit.estimate(null.regressor, per_unit.z)
        else:
            estimates = dict(zip(fit.scores.names, map(tested, scored.z.T), strict=True))
        components = {PRESENCE: presence}
        for name in map(component_name, self.quantiles):
            components[name] = estimates[name].with_pvalue(scored.z[:, fit.scores.names.index(name)])
        used = np.isin(fit.levels, self.quantiles)
        assert scored.covariance is not None
        pvalue = self._combine(
            taxa, presence, Scored(scored.z[:, used], scored.covariance[:, used][:, :, used])
        )
        # The median where present can rest on a few samples, so the direction is that of all the ranks.
        shift = self.abundance.test(null_fit.ranks, taxa).z[:, 0]
        findings = replace(
            untested(OK, len(taxa)),
            pvalue=pvalue,
            main=estimates[MEDIAN],
            components=components,
            direction=find_direction(shift, shift, [presence.z, scored.z[:, used]]),  # type: ignore[list-item]
        )
        return judged(findings)

    def _test_presence(self, taxa: Taxa, fit: PresenceFit, effects: bool) -> Estimate:
        if self.published:
            return published_presence(self.presence.regressor, taxa)
        z = self.presence.test(fit.scores, taxa).z[:, 0]
        if not effects:
            return tested(z)
        null = self.presence_effects
        per_unit = z if null is self.presence else null.test(fit.scores, taxa).z[:, 0]
        return fit.estimate(null.regressor, per_unit).with_pvalue(z)

    def _combine(self, taxa: Taxa, presence: Estimate, quantiles: Scored) -> Floats:
        pvalues = two_sided(quantiles.z)
        if not self.published:
            # A quantile with hardly a sample beyond it cannot give a small p-value, and would only dilute.
            spare = taxa.n_detected[:, None] - len(self.abundance.basis)
            idle = spare * np.minimum(self.quantiles, 1 - np.array(self.quantiles)) < _FEWEST_BEYOND
            pvalues[idle & ~(idle.all(axis=1) & np.isnan(presence.pvalue))[:, None]] = np.nan
        if self.combine == "minp":
            assert quantiles.covariance is not None
            return min_p(presence.pvalue, pvalues, quantiles.covariance)
        return t_cauchy(presence.pvalue, pvalues, taxa.detected.mean(axis=1))

    def describe(self, n_taxa: int) -> str:
        levels = ", ".join(f"{level:g}" for level in self.quantiles)
        how = "their smallest p-value" if self.combine == "minp" else "a truncated Cauchy combination"
        return (
            f"Each taxon was tested with ZINQ-L (Li et al. 2025), which joins tests of presence and of the "
            f"{levels} quantiles of abundance by {how}."
        )
