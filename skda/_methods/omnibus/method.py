"""One p-value from a rank score and the null scores of all three models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.intervals import CRITICAL, Estimate, tested
from skda._inference.null_model import Scores
from skda._inference.pooled import choose_pooled
from skda._inference.training import Profiles, profiles_of
from skda._kernels.residuals import residualize
from skda._methods.combined import Combined, z_scores
from skda._methods.omnibus.magnitude import POOLED_LOG, POOLED_WEIGHTS, magnitude_scores
from skda._methods.omnibus.spread import SPREAD, scatter_by_cluster, spread_score
from skda._methods.quasi.model import MEAN, QuasiFit, QuasiSettings
from skda._methods.scores.hazard_ratio import with_hazard_ratios
from skda._methods.scores.rank import RANK, rank_scores
from skda._methods.tobit.model import LOCATION, LogAbundance, location_score
from skda._methods.zinql.presence import PresenceFit, tolerance
from skda._methods.zinql.quantile import MEDIAN, QuantileFit, component_name
from skda._route.direction import MIXED, find_direction, inflation_by_spread, is_convincing
from skda._route.findings import PRESENCE, Findings

SHIFT = "shift"
PRIOR = {RANK: 0.5, PRESENCE: 0.2, LOCATION: 0.07, SHIFT: 0.08, MEAN: 0.04, SPREAD: 0.1, MEDIAN: 0.01}
_QUANTILES = {component_name(level): level for level in (0.1, 0.25, 0.5, 0.75, 0.9)}
COMPONENTS = tuple(PRIOR | _QUANTILES)
# Any weights give a valid score, so the variance function need not be learnt.
_QUASI = QuasiSettings(tol=0.03, flexible=False)


def _standardised(scores: Floats, basis: Floats, taxa: Taxa) -> Floats:
    """Of mean square 1, and free of what a rough fit has left of the covariates."""
    scores = residualize(scores, np.ones((1, basis.shape[1])), basis, taxa.taxon_covariates)
    return scores / (np.sqrt(np.einsum("ti,ti->t", scores, scores) / basis.shape[1])[:, None] + 1e-300)


@dataclass(frozen=True)
class _NullFit:
    presence: PresenceFit
    quantiles: QuantileFit
    scores: list[Scores]
    profiles: Profiles


class Omnibus(Combined):
    def __init__(self, design: Design, weights: Mapping[str, float] | None) -> None:
        super().__init__(design, weights)
        self.levels = [
            level for name, level in _QUANTILES.items() if name == MEDIAN or name in (weights or ())
        ]
        self.pooled = choose_pooled(design) if weights is None else None

    def fit_null(self, taxa: Taxa) -> _NullFit:
        basis = self.null.basis
        rough = self.design.variable_is_permuted
        presence = PresenceFit(basis, taxa, rough)
        location = _standardised(location_score(basis, LogAbundance(taxa), rough), basis, taxa)
        settings = replace(_QUASI, tol=math.sqrt(tolerance(basis, rough))) if rough else _QUASI
        quasi = QuasiFit(taxa, basis, taxa.taxon_covariates, settings)
        mean = _standardised(quasi.scores, basis, taxa)
        # Log abundances are seldom normal. Where they skew left, the sum is nearer the efficient score.
        overall = Scores((LOCATION, SHIFT, MEAN), np.stack([location, location + mean, mean], axis=1))
        residuals = residualize(taxa.present_logs, taxa.detected, basis, taxa.taxon_covariates)
        residuals *= taxa.detected
        quantiles = QuantileFit(self.design, basis, taxa, self.levels, residuals if rough else None)
        spread = spread_score(basis, taxa, residuals)
        present = replace(
            quantiles.scores,
            names=(SPREAD, *quantiles.scores.names),
            values=np.concatenate([spread[:, None], quantiles.scores.values], axis=1),
        )
        ranks = rank_scores(basis, taxa, rough)
        profiles = profiles_of(ranks.values[:, 0], taxa.n_detected / basis.shape[1])
        return _NullFit(presence, quantiles, [ranks, presence.scores, overall, present], profiles)

    def test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        z = z_scores(self.null, taxa, null_fit.scores)
        findings = self._findings(taxa, z, null_fit.profiles)
        if self.design.variable.kind == "survival":
            findings = with_hazard_ratios(findings, self.null, taxa)
        elif effects:
            findings = self._with_effects(findings, taxa, null_fit.presence.null.probability)
            components = {**findings.components, **self._component_effects(taxa, null_fit, z)}
            findings = replace(findings, components=components)
        if self.pooled and not self.design.within:
            findings = replace(findings, scatter=scatter_by_cluster(self.null.regressor, taxa))
        pooled = self.pooled.test(magnitude_scores(taxa), taxa) if self.pooled else None
        return replace(findings, pooled=pooled)

    def _component_effects(
        self, taxa: Taxa, null_fit: _NullFit, z: Mapping[str, Floats]
    ) -> dict[str, Estimate]:
        null = self.effect_null
        per_unit = z
        if null is not self.null:
            per_unit = z_scores(null, taxa, [null_fit.presence.scores, null_fit.quantiles.scores])
        at_levels = np.column_stack([per_unit[name] for name in null_fit.quantiles.scores.names])
        estimates = null_fit.quantiles.estimate(null.regressor, at_levels)
        estimates[PRESENCE] = null_fit.presence.estimate(null.regressor, per_unit[PRESENCE])
        return {name: estimate.with_pvalue(z[name]) for name, estimate in estimates.items()}

    def _pooled_weight(self, n_taxa: int) -> float:
        return 0.0 if self.pooled is None else self.pooled.weight(n_taxa)

    def conclude(self, findings: Findings) -> Findings:
        share = self._pooled_weight(len(findings.pvalue))
        components = dict(findings.components)
        prior = {name: (1 - share) * weight for name, weight in PRIOR.items()}
        if share and self.pooled and findings.pooled:
            components |= zip(POOLED_WEIGHTS, map(tested, self.pooled.settle(findings.pooled).T), strict=True)
            prior |= {name: share * weight for name, weight in POOLED_WEIGHTS.items()}
        signed = [name for name in components if name != SPREAD]
        findings = self._combine(replace(findings, components=components, pooled=None), prior, signed)
        return replace(findings, direction=self._direction(findings, signed), scatter=None)

    def _direction(self, findings: Findings, signed: list[str]) -> np.ndarray:
        """A change in spread can pass for a shift. Where there is one, the shift must convince alone."""
        z = {name: np.nan_to_num(part.z) for name, part in findings.components.items() if part.z is not None}
        effect = z[RANK] if findings.main is None or findings.main.effect is None else findings.main.effect
        direction = find_direction(z[RANK], effect, [z[name] for name in signed])
        shift = np.maximum(np.abs(z[RANK]), np.abs(z.get(POOLED_LOG, 0.0)))
        strongest = np.abs([z[name] for name in signed]).max(axis=0)
        in_doubt = np.abs(z[SPREAD]) > np.where(
            findings.driver == SPREAD, CRITICAL, np.maximum(strongest, CRITICAL)
        )
        if findings.scatter is not None and POOLED_LOG in z:
            x = self.design.clusters.means(self.null.regressor.x)
            inflation = inflation_by_spread(np.nan_to_num(findings.scatter), x)
            if inflation is not None:
                shift /= inflation
                in_doubt |= findings.pvalue < 0.05
        direction[in_doubt & ~is_convincing(shift)] = MIXED
        direction[np.isnan(findings.pvalue)] = np.nan
        return direction

    def describe(self, n_taxa: int) -> str:
        return (
            "Each taxon had an omnibus test of ranks, presence, location and spread, with scores from a rank "
            "test, a zero-inflated quantile model (Li et al. 2025), a flexible quasi-likelihood model (Shi "
            f"et al. 2023) and a mixture Tobit model (Deng et al. 2026). {self._describe_weights(n_taxa)}"
        )

    def describe_inference(self, n_taxa: int) -> str:
        pooled = [self.pooled.describe()] if self.pooled and self._pooled_weight(n_taxa) else []
        return " ".join([self.null.describe(), *pooled])
