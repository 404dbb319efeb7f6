"""One p-value from several calibrated scores, with one fold change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind, Weighting
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import SMALLEST, truncated_cauchy
from skda._inference.intervals import tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.per_unit import null_of_effects
from skda._inference.training import Profiles, TrainingTaxa
from skda._inference.weights import Weights, learn_weights
from skda._methods.scores.fold_change import bound_side, estimate_fold_change, mean_effect
from skda._route.findings import OK, Findings, untested, with_status
from skda._route.method import Method


def z_scores(null: NullModel, taxa: Taxa, scores: Iterable[Scores]) -> dict[str, Floats]:
    return {
        name: z for group in scores for name, z in zip(group.names, null.test(group, taxa).z.T, strict=True)
    }


def component_z_scores(findings: Findings) -> dict[str, Floats]:
    return {name: component.z for name, component in findings.components.items() if component.z is not None}


@dataclass(frozen=True)
class Combination:
    """The components' p-values and their weights, with the components along the second axis."""

    component_pvalues: Floats
    weights: Floats

    @property
    def pvalue(self) -> Floats:
        return np.maximum(truncated_cauchy(self.component_pvalues, self.weights), SMALLEST)

    @property
    def strongest(self) -> Ints:
        """The position of the component whose p-value is smallest for its weight."""
        return np.nan_to_num(self.component_pvalues / self.weights, nan=np.inf).argmin(axis=1)


def combine_components(
    z: Floats,
    prior: Mapping[str, float],
    signed: Collection[str],
    training: TrainingTaxa | None,
    learn_direction: bool,
) -> Combination:
    """Weigh z-scores, which are taxa × components, or taxa × components × variables.

    `prior` has the components' positive weights, in the order of `z`. They are used as they are
    without `training` taxa. `signed` names the components that rise with abundance.

    Unless `learn_direction`, the two tails get equal weight. That is for null models other than
    permutation, under which each tail alone is less exact than the two together.
    """
    prior_weights = np.array(list(prior.values()), float)
    if training is None:
        weights = Weights(prior_weights if z.ndim == 2 else prior_weights[:, None])
    else:
        is_signed = np.array([name in signed for name in prior])
        weights = learn_weights(z, prior_weights, is_signed, training)
        if not learn_direction:
            weights = Weights(weights.weight)
    return Combination(np.maximum(weights.pvalues(z), SMALLEST), weights.weight)


class Combined(Method):
    """A method whose components are combined with fixed `weights`, or else with learnt ones."""

    null: NullModel

    def __init__(self, design: Design, weights: Mapping[str, float] | None) -> None:
        self.design = design
        self.weights = weights
        self.null = choose_null(design, design.basis())

    @cached_property
    def effect_null(self) -> NullModel:
        return null_of_effects(self.null)

    def _findings(self, taxa: Taxa, z: Mapping[str, Floats], profiles: Profiles) -> Findings:
        """Each component's test, before they are combined."""
        components = {name: tested(values) for name, values in z.items()}
        return replace(untested(OK, len(taxa)), components=components, profiles=profiles)

    def _with_effects(self, findings: Findings, taxa: Taxa, probability: Floats) -> Findings:
        """`probability` is that of presence, fitted without the variable."""
        findings = replace(findings, main=estimate_fold_change(self.effect_null, taxa, probability))
        regressor = self.effect_null.regressor
        bound = bound_side(regressor, taxa)
        means = mean_effect(regressor, taxa.measured, taxa.taxon_covariates)
        return replace(findings, bound=bound, mean_effect=np.where(bound == 0, means, np.nan))

    def _combine(self, findings: Findings, prior: Mapping[str, float], signed: Collection[str]) -> Findings:
        """Add each taxon's p-value and driver. `signed` names the components that rise with abundance."""
        prior = {name: weight for name, weight in (self.weights or prior).items() if weight > 0}
        z_by_name = component_z_scores(findings)
        z = np.column_stack([z_by_name[name] for name in prior])
        training = None
        if self.weights is None and len(z) > 1:
            assert findings.profiles is not None
            training = findings.profiles.training
        combination = combine_components(z, prior, signed, training, self.null.is_permutation)
        driver = np.array(list(prior), dtype=object)[combination.strongest]
        return with_status(replace(findings, pvalue=combination.pvalue, driver=driver))

    def _facts(self, kind: MethodKind, n_taxa: int) -> MethodFacts:
        if self.weights is not None:
            weights = tuple((name, float(weight)) for name, weight in self.weights.items() if weight > 0)
            return MethodFacts(kind, weighting=Weighting.FIXED, weights=weights)
        learnt = Weighting.LEARNT_BY_DIRECTION if self.null.is_permutation else Weighting.LEARNT
        return MethodFacts(kind, weighting=learnt if n_taxa > 1 else Weighting.PRIOR)
