"""One p-value from a rank score and the null scores of all three models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._inference.intervals import CRITICAL, Estimate, tested
from skda._inference.null_model import Scores
from skda._inference.pooled import choose_pooled
from skda._inference.training import Profiles, profiles_of
from skda._kernels.residuals import residualize
from skda._methods.combined import Combined, component_z_scores, z_scores
from skda._methods.omnibus.magnitude import POOLED_LOG, POOLED_WEIGHTS, magnitude_scores
from skda._methods.omnibus.spread import SPREAD, scatter_by_cluster, spread_score
from skda._methods.quasi.model import MEAN, QuasiFit, QuasiSettings
from skda._methods.scores.hazard_ratio import with_hazard_ratios
from skda._methods.scores.logit import LogitFit, fit_logit, tolerance
from skda._methods.scores.rank import RANK, rank_scores
from skda._methods.tobit.model import LOCATION, LogAbundance, location_score
from skda._methods.zinql.presence import estimate_presence, presence_scores
from skda._methods.zinql.quantile import MEDIAN, component_name, estimate_quantiles, quantile_scores
from skda._route.direction import (
    MIXED,
    find_direction,
    inflation_by_spread,
    is_convincing,
    is_discovery,
    rank_inflation,
)
from skda._route.findings import PRESENCE, Findings

SHIFT = "shift"
PRIOR = {RANK: 0.5, PRESENCE: 0.2, LOCATION: 0.07, SHIFT: 0.08, MEAN: 0.04, SPREAD: 0.1, MEDIAN: 0.01}
_QUANTILES = {component_name(level): level for level in (0.1, 0.25, 0.5, 0.75, 0.9)}
COMPONENTS = tuple(PRIOR | _QUANTILES)
# Any weights give a valid score, so the variance function need not be learnt.
_QUASI = QuasiSettings(tol=0.03, flexible=False)


def _standardised(scores: Floats, basis: Floats, taxa: Taxa) -> Floats:
    """Of mean square 1, and residualized, since an approximate fit leaves some of the covariates."""
    scores = residualize(scores, np.ones((1, basis.shape[1])), basis, taxa.taxon_covariates)
    root_mean_square = np.sqrt(np.einsum("ti,ti->t", scores, scores) / basis.shape[1])
    return scores / (root_mean_square[:, None] + 1e-300)


@dataclass(frozen=True)
class _NullFit:
    presence: LogitFit
    quantiles: Scores
    #: Of all components, in groups that have the same weights.
    scores: list[Scores]
    profiles: Profiles


class Omnibus(Combined):
    def __init__(self, design: Design, weights: Mapping[str, float] | None) -> None:
        super().__init__(design, weights)
        tested_quantiles = [name for name in _QUANTILES if name == MEDIAN or name in (weights or ())]
        self.levels = np.array([_QUANTILES[name] for name in tested_quantiles])
        self.pooled = choose_pooled(design) if weights is None else None

    def fit_null(self, taxa: Taxa) -> _NullFit:
        basis = self.null.basis
        approximate = self.design.variable_is_permuted
        tol = tolerance(basis, approximate)
        ranks = rank_scores(basis, taxa, approximate)
        presence = fit_logit(taxa.detected, basis, taxa.taxon_covariates, tol)

        location = _standardised(location_score(basis, LogAbundance(taxa), approximate), basis, taxa)
        settings = replace(_QUASI, tol=math.sqrt(tol)) if approximate else _QUASI
        quasi = QuasiFit(taxa, basis, taxa.taxon_covariates, settings)
        mean = _standardised(quasi.scores, basis, taxa)
        # Log abundances are seldom normal. Where they skew left, the sum is nearer the efficient score.
        shift = location + mean
        with_zeros = Scores((LOCATION, SHIFT, MEAN), np.stack([location, shift, mean], axis=1))

        residuals = residualize(taxa.present_logs, taxa.detected, basis, taxa.taxon_covariates)
        residuals *= taxa.detected
        quantiles = quantile_scores(
            basis, taxa, self.levels, self.design.noise, residuals if approximate else None
        )
        spread = spread_score(basis, taxa, residuals)
        where_present = replace(
            quantiles,
            names=(SPREAD, *quantiles.names),
            values=np.concatenate([spread[:, None], quantiles.values], axis=1),
        )

        scores = [ranks, presence_scores(taxa, presence), with_zeros, where_present]
        profiles = profiles_of(ranks.values[:, 0], taxa.n_detected / basis.shape[1])
        return _NullFit(presence, quantiles, scores, profiles)

    def test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        z = z_scores(self.null, taxa, null_fit.scores)
        findings = self._findings(taxa, z, null_fit.profiles)
        if self.design.variable.kind == "survival":
            findings = with_hazard_ratios(findings, self.null, taxa)
        elif effects:
            findings = self._with_effects(findings, taxa, null_fit.presence.probability)
            components = {**findings.components, **self._component_effects(taxa, null_fit, z)}
            findings = replace(findings, components=components)
        if not self.design.within:
            x = self.design.clusters.means(self.null.regressor.x)
            findings = replace(findings, rank_inflation=rank_inflation(z[SPREAD], x))
        if self.pooled and not self.design.within:
            findings = replace(findings, scatter=scatter_by_cluster(self.null.regressor, taxa))
        pooled = self.pooled.test(magnitude_scores(taxa), taxa) if self.pooled else None
        return replace(findings, pooled=pooled)

    def _component_effects(
        self, taxa: Taxa, null_fit: _NullFit, z: Mapping[str, Floats]
    ) -> dict[str, Estimate]:
        """The log odds ratio of presence, and the log ratio at each quantile."""
        null = self.effect_null
        effect_z = z
        if null is not self.null:
            effect_z = z_scores(null, taxa, [presence_scores(taxa, null_fit.presence), null_fit.quantiles])
        at_levels = np.column_stack([effect_z[name] for name in null_fit.quantiles.names])
        estimates = estimate_quantiles(null.regressor, taxa, self.levels, at_levels)
        estimates[PRESENCE] = estimate_presence(null.regressor, taxa, null_fit.presence, effect_z[PRESENCE])
        return {name: estimate.with_pvalue(z[name]) for name, estimate in estimates.items()}

    def _pooled_weight(self, n_taxa: int) -> float:
        return 0.0 if self.pooled is None else self.pooled.weight(n_taxa)

    def conclude(self, findings: Findings) -> Findings:
        pooled_weight = self._pooled_weight(len(findings.pvalue))
        components = dict(findings.components)
        prior = {name: (1 - pooled_weight) * weight for name, weight in PRIOR.items()}
        if pooled_weight and self.pooled and findings.pooled:
            components |= zip(
                POOLED_WEIGHTS, map(tested, self.pooled.pooled_z(findings.pooled).T), strict=True
            )
            prior |= {name: pooled_weight * weight for name, weight in POOLED_WEIGHTS.items()}
        signed = [name for name in components if name != SPREAD]
        findings = self._combine(replace(findings, components=components, pooled=None), prior, signed)
        return replace(
            findings, direction=self._direction(findings, signed), scatter=None, rank_inflation=None
        )

    def _direction(self, findings: Findings, signed: list[str]) -> np.ndarray:
        """A change in spread can pass for a shift. Where it may have, the shift must convince alone."""
        z = {name: np.nan_to_num(values) for name, values in component_z_scores(findings).items()}
        signed_z = [z[name] for name in signed]
        effect = z[RANK] if findings.main is None or findings.main.effect is None else findings.main.effect
        direction = find_direction(z[RANK], effect, signed_z)

        spread_z = np.abs(z[SPREAD])
        spread_leads = (findings.driver == SPREAD) | (spread_z > np.abs(signed_z).max(axis=0))
        direction[self._may_be_only_spread(findings, z, spread_leads & (spread_z > CRITICAL))] = MIXED
        direction[np.isnan(findings.pvalue)] = np.nan
        return direction

    def _may_be_only_spread(self, findings: Findings, z: Mapping[str, Floats], spread_leads: Bools) -> Bools:
        """Whether spread differs, in the taxon or in the whole table, and the shift does not convince."""
        may_be_spread = spread_leads
        shift_z = np.maximum(np.abs(z[RANK]), np.abs(z.get(POOLED_LOG, 0.0)))
        inflation: Floats | float | None = self._inflation_by_spread(findings)
        n_spread, *n_shifted = is_discovery(np.array([z[SPREAD], z[RANK], z[PRESENCE]])).sum(axis=1)
        if inflation is None and n_spread > max(n_shifted):
            # Discoveries of spread relax the correction, and so let in shifts that are only chance.
            inflation = 1.0 if findings.rank_inflation is None else findings.rank_inflation
        if inflation is not None:
            shift_z /= inflation
            may_be_spread = spread_leads | (findings.pvalue < 0.05)
        return may_be_spread & ~is_convincing(shift_z)

    def _inflation_by_spread(self, findings: Findings) -> float | None:
        """In a small study whose variances differ with the variable, how far that inflates a z-score."""
        if findings.scatter is None or POOLED_LOG not in findings.components:
            return None
        x = self.design.clusters.means(self.null.regressor.x)
        return inflation_by_spread(np.nan_to_num(findings.scatter), x)

    def facts(self, n_taxa: int) -> MethodFacts:
        weight = self._pooled_weight(n_taxa)
        pooled = replace(self.pooled.tests(), weight=weight) if self.pooled and weight else None
        return replace(self._facts(MethodKind.OMNIBUS, n_taxa), pooled=pooled)
