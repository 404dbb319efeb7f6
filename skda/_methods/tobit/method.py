"""What the published and the calibrated joint Tobit have in common: the fits, the effects, the hypotheses.

Arrays of coefficients and z-scores have a row for the slope on abundance and, in a mixture, a second for
the shift of presence against absence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._inference.combine import SMALLEST, two_sided
from skda._inference.intervals import Estimate
from skda._inference.regressor import Regressor
from skda._methods.tobit.kernels.likelihood import SHIFT, SLOPE
from skda._methods.tobit.model import LogAbundance, TobitFit, abundance_model, joint_model
from skda._route.direction import find_direction
from skda._route.findings import OK, PRESENCE, Findings, untested, with_status
from skda._route.method import Method

ABUNDANCE = "abundance"
HYPOTHESES = (ABUNDANCE, PRESENCE, "joint")
#: A test of abundance needs so many positive samples.
FEWEST_POSITIVE = 3


@dataclass(frozen=True)
class TobitSettings:
    hypothesis: str
    outcome_covariates: Sequence[str] | None
    abundance_covariates: Sequence[str] | None
    zero_covariates: Sequence[str] | None
    detection_limit: float | None
    mixture: bool


@dataclass(frozen=True)
class Coefficients:
    """The slope and the shift of Equation 3 in the data's units, with sandwich standard errors."""

    effect: Floats
    se: Floats
    #: Between the two estimates.
    correlation: Floats | float


class Tobit(Method):
    """The tested variable is the outcome of Equation 3, and `regressor` has that equation's covariates."""

    def __init__(self, design: Design, settings: TobitSettings, regressor: Regressor) -> None:
        self.design = design
        self.regressor = regressor
        self.hypothesis = settings.hypothesis
        self.mixture = settings.mixture
        limit = settings.detection_limit
        self.limit = None if limit is None else limit * design.scale.inferred_reads
        self.mean_basis = design.basis(settings.abundance_covariates)
        self.zero_basis = design.basis(settings.zero_covariates) if self.mixture else None
        self.binary = design.variable.binary
        self.outcome = (design.x == design.x.max()).astype(float) if self.binary else regressor.x
        self.outcome_scale = 1.0 if self.binary else regressor.scale

    def fit_null(self, taxa: Taxa) -> TobitFit:
        data = LogAbundance(taxa, self.limit)
        return abundance_model(data, self.mean_basis, self.zero_basis, published=self.null is None).fit()

    def _outcome_taxon_covariates(self, null_fit: TobitFit) -> Floats:
        return null_fit.model.data.taxon_covariates

    def _fit_joint(self, null_fit: TobitFit) -> TobitFit:
        taxon_covariates = self._outcome_taxon_covariates(null_fit)
        return joint_model(null_fit, self.outcome, self.binary, self.regressor.basis, taxon_covariates).fit()

    def _to_data_units(self, data: LogAbundance) -> dict[int, Floats]:
        """The factor that turns each standardised coefficient into an effect."""
        factors = {SLOPE: self.outcome_scale / data.scale}
        if self.mixture:  # presence is compared, at the mean log abundance, with absence
            factors[SHIFT] = np.where(data.detected.all(axis=1), np.nan, -self.outcome_scale)
        return factors

    def _coefficients(self, null_fit: TobitFit, joint: TobitFit) -> Coefficients:
        """Section 2.5: the estimates and their sandwich standard errors, with scores summed by cluster."""
        data = joint.model.data
        factors = self._to_data_units(data)
        clusters = self.regressor.clusters
        effect = np.array([joint.coefficient(k) * factor for k, factor in factors.items()])
        influence = np.array(
            [joint.influence(k, clusters) * factor[:, None] for k, factor in factors.items()]
        )
        se = np.sqrt(np.einsum("ktg,ktg->kt", influence, influence))
        correlation = np.einsum("tg,tg->t", *influence) / se.prod(axis=0) if self.mixture else 0.0
        se[0] *= self.regressor.autocorrelation_factor(null_fit.latent)
        if self.mixture:
            se[1] *= self.regressor.autocorrelation_factor(data.detected)
        return Coefficients(effect, se, correlation)

    def _pvalue(self, z: Floats, correlation: Floats | float) -> Floats:
        """Of the `hypothesis`. The joint one falls back on whichever coefficient has a test."""
        separate = two_sided(z)
        if self.hypothesis == ABUNDANCE or not self.mixture:
            return separate[0]
        if self.hypothesis == PRESENCE:
            return separate[1]
        slope, shift = z
        chi_squared = (slope**2 - 2 * correlation * slope * shift + shift**2) / (1 - correlation**2)
        joint = chdtrc(2, chi_squared)
        return np.where(np.isnan(joint), np.fmin(*separate), joint)

    def _findings(
        self, pvalue: Floats, z: Floats, estimates: list[Estimate], component_z: Floats, converged: Bools
    ) -> Findings:
        """`z` gives the direction, and `component_z` the p-value that is shown with each estimate."""
        names = (ABUNDANCE, PRESENCE)[: len(z)]
        components = {name: estimates[k].with_pvalue(component_z[k]) for k, name in enumerate(names)}
        overall = np.nansum(z, axis=0) / np.sqrt(len(z))
        findings = replace(
            untested(OK, len(pvalue)),
            pvalue=np.maximum(pvalue, SMALLEST),
            main=estimates[1] if self.hypothesis == PRESENCE else estimates[0],
            components=components,
            direction=find_direction(overall, overall, list(z)),
        )
        return with_status(findings, converged)

    def facts(self, n_taxa: int) -> MethodFacts:
        return MethodFacts(MethodKind.TOBIT, mixture=bool(self.mixture), hypothesis=self.hypothesis)
