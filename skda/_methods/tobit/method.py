"""The joint mixture Tobit: does the outcome follow the taxon's latent abundance, or its absence?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import SMALLEST, two_sided
from skda._inference.intervals import estimated, tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.per_unit import as_given, null_of_effects
from skda._inference.regressor import Regressor
from skda._kernels.residuals import residualize
from skda._methods.tobit.kernels import likelihood as part
from skda._methods.tobit.model import LogAbundance, TobitFit, TobitModel
from skda._route.direction import find_direction
from skda._route.findings import OK, PRESENCE, Findings, judged, untested
from skda._route.method import Method

ABUNDANCE = "abundance"
HYPOTHESES = {
    ABUNDANCE: "The slope on abundance was tested.",
    PRESENCE: "The shift between presence and absence was tested.",
    "joint": "The slope on abundance and the shift between presence and absence were tested jointly.",
}
_FEWEST_POSITIVE = 3
#: A published estimate that its trace of a ridge moves by this many standard errors is set by that ridge.
_SET_BY_RIDGE = 0.1


@dataclass(frozen=True)
class _NullFit:
    data: LogAbundance
    fit: TobitFit


@dataclass(frozen=True)
class TobitDetails:
    """One taxon's joint fit. The arrays have a value per sample, on the scale of log abundance."""

    loglik: float
    sigma: float
    steps: int
    absence: Floats
    latent: Floats
    limit: Floats
    mean: Floats


@dataclass(frozen=True)
class _Coefficients:
    """The slope on abundance and, in a mixture, the shift for presence: a row each."""

    effect: Floats
    se: Floats
    correlation: Floats | float
    converged: np.ndarray
    #: Where the likelihood has no maximum in that coefficient.
    unbounded: np.ndarray


class Tobit(Method):
    """`covariates` names those of the outcome, abundance and absence parts."""

    def __init__(
        self,
        design: Design,
        hypothesis: str,
        covariates: Sequence[Sequence[str] | None],
        limit: float | None,
        mixture: bool,
        published: bool,
    ) -> None:
        self.design = design
        self.hypothesis = hypothesis
        self.mixture = mixture
        self.limit = None if limit is None else limit * design.scale.inferred_reads
        outcome, abundance, zero = map(design.basis, covariates)
        self.model = TobitModel(abundance, zero if mixture else None, published)
        self.null = None if published else choose_null(design, outcome)
        self.effect_null = self.null and null_of_effects(self.null)
        self.regressor = (
            self.effect_null.regressor if self.effect_null else Regressor(as_given(design), outcome)
        )
        self.kind = part.BINARY if design.variable.binary else part.CONTINUOUS
        self.outcome = (
            (design.x == design.x.max()).astype(float) if design.variable.binary else self.regressor.x
        )
        self.outcome_scale = 1.0 if design.variable.binary else self.regressor.scale

    def fit_null(self, taxa: Taxa) -> _NullFit:
        data = LogAbundance(taxa, self.limit)
        return _NullFit(data, self.model.fit_abundance(data))

    def _fit_joint(self, null_fit: _NullFit) -> TobitFit:
        data = null_fit.data
        null = null_fit.fit
        taxon_covariates = null_fit.data.taxon_covariates
        if self.null and self.regressor.clusters.repeated:
            control = self.regressor.multiplier(null.present, taxon_covariates, null.latent).control
            assert control is not None
            taxon_covariates = np.concatenate([(control * null.present)[:, None], taxon_covariates], axis=1)
        return self.model.fit_joint(
            data, null, self.outcome, self.kind, self.regressor.basis, taxon_covariates
        )

    def details(self, taxon: Taxa) -> TobitDetails:
        null_fit = self.fit_null(taxon)
        data = null_fit.data
        fit = self._fit_joint(null_fit)
        scale = data.scale[0]
        used = np.flatnonzero(fit.parts == part.MEAN)
        loglik = (
            fit.loglik[0] - data.count[0] * np.log(scale) - len(self.outcome) * np.log(self.outcome_scale)
        )
        latent, mean = data.centre + scale * np.array([fit.latent[0], fit.theta[0, used] @ fit.rows[used]])
        sigma = scale * np.exp(fit.coefficient(part.LOG_SD)[0])
        limit = np.log(data.threshold / taxon.size_factor).ravel()
        return TobitDetails(
            float(loglik), float(sigma), int(abs(fit.steps[0])), 1 - fit.present[0], latent, limit, mean
        )

    def _coefficients(self, null_fit: _NullFit) -> _Coefficients:
        data = null_fit.data
        joint = self._fit_joint(null_fit)
        units = {part.SLOPE: self.outcome_scale / data.scale}
        if self.mixture:  # presence is compared, at the mean log abundance, with absence
            units[part.SHIFT] = np.where(data.detected.all(axis=1), np.nan, -self.outcome_scale)
        effect = np.array([joint.coefficient(k) * unit for k, unit in units.items()])
        subjects = self.regressor.clusters
        influence = np.array([joint.influence(k, subjects) * u[:, None] for k, u in units.items()])
        se = np.sqrt(np.einsum("ktg,ktg->kt", influence, influence))
        correlation = np.einsum("tg,tg->t", *influence) / se.prod(axis=0) if self.mixture else 0.0
        for errors, scores in zip(se, (null_fit.fit.latent, data.detected), strict=False):
            errors *= self.regressor.widening(scores)
        unbounded = np.zeros(effect.shape, bool)
        if self.null is None:
            unbounded = np.abs([joint.shrinkage(k) * unit for k, unit in units.items()]) > _SET_BY_RIDGE * se
        return _Coefficients(effect, se, correlation, joint.steps > 0, unbounded)

    def test(self, taxa: Taxa, null_fit: _NullFit, effects: bool) -> Findings:
        found = self._coefficients(null_fit) if effects or self.null is None else None
        if self.null is not None:
            z = self._score_tests(self.null, taxa, null_fit)
            correlation = 0.0
        elif found is not None:
            z, correlation = found.effect / found.se, found.correlation  # type: ignore[assignment]
        enough = null_fit.data.count >= _FEWEST_POSITIVE
        z[0, ~enough] = np.nan
        estimates = list(map(tested, z))
        z_of_parts = z
        converged = null_fit.fit.steps > 0
        if found is not None:
            per_unit = z
            if self.effect_null is not None and self.effect_null is not self.null:
                per_unit = np.where(np.isnan(z), np.nan, self._score_tests(self.effect_null, taxa, null_fit))
            estimates = list(
                map(estimated, np.where(found.unbounded, np.nan, per_unit), found.effect, found.se)
            )
            z_of_parts = np.where(found.unbounded, np.nan, z)
            needed = [self.hypothesis != PRESENCE, self.hypothesis != ABUNDANCE][: len(z)]
            converged = found.converged & ~found.unbounded[needed].any(axis=0)
        by_name = dict(zip((ABUNDANCE, PRESENCE), estimates, strict=False))
        components = {
            name: by_name[name].with_pvalue(row) for name, row in zip(by_name, z_of_parts, strict=True)
        }
        overall = np.nansum(z, axis=0) / np.sqrt(len(z))
        findings = replace(
            untested(OK, len(taxa)),
            pvalue=np.maximum(self._pvalue(z, correlation, enough), SMALLEST),
            main=by_name[PRESENCE if self.hypothesis == PRESENCE else ABUNDANCE],
            components=components,
            direction=find_direction(overall, overall, list(z)),
        )
        return judged(findings, converged)

    def _pvalue(self, z: Floats, correlation: Floats | float, enough: np.ndarray) -> Floats:
        alone = two_sided(z)
        if not self.mixture or self.hypothesis == PRESENCE:
            return alone[-1]
        if self.hypothesis == ABUNDANCE:
            # Seen under one label only: absence elsewhere cannot be told from abundance below the limit.
            one_sided = np.isnan(z[0]) & enough & (self.null is not None)
            return np.where(one_sided, np.minimum(2 * alone[1], 1.0), alone[0])
        both = chdtrc(2, (z[0] ** 2 - 2 * correlation * z[0] * z[1] + z[1] ** 2) / (1 - correlation**2))
        return np.where(np.isnan(both), np.fmin(*alone), both)

    def _score_tests(self, null: NullModel, taxa: Taxa, null_fit: _NullFit) -> Floats:
        """Normal z-scores for the slope on abundance and, in a mixture, for presence."""
        data = null_fit.data
        fit = null_fit.fit
        basis = null.basis
        # Zeros say little of the slope, and their many small scores of one sign mislead any other null model.
        present = data.detected if self.mixture and not null.is_permutation else fit.present
        residual = residualize(fit.latent, present, basis, taxa.taxon_covariates)
        if not self.mixture:
            return null.test(Scores((ABUNDANCE,), residual[:, None], present), taxa).z.T
        absent = residualize(
            1 - present, present, basis, taxa.taxon_covariates
        )  # set aside what a free a2 would explain
        cross, squares = (np.einsum("ti,ti,ti->t", row, absent, present) for row in (residual, absent))
        slope = (residual - (cross / np.where(squares > 1e-10, squares, np.inf))[:, None] * absent) * present
        abundance = null.test(Scores((ABUNDANCE,), slope[:, None], present, where_present=True), taxa).z
        abundance[np.isnan(self.regressor.multiplier(data.detected, taxa.taxon_covariates).information)] = (
            np.nan
        )
        presence = null.test(Scores((PRESENCE,), -fit.scores[:, part.ABSENCE, None]), taxa).z
        presence[data.detected.all(axis=1)] = np.nan
        return np.hstack([abundance, presence]).T

    def describe(self, n_taxa: int) -> str:
        zeros = "structural or below a detection limit" if self.mixture else "below a detection limit"
        return (
            "Each taxon was tested with a joint Tobit model, which regresses the variable on latent log "
            f"abundance and takes each zero as {zeros} (Deng et al. 2026). {HYPOTHESES[self.hypothesis]}"
        )
