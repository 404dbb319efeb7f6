"""One p-value from several calibrated scores, beside one fold change."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import SMALLEST, truncated_cauchy
from skda._inference.intervals import tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.per_unit import null_of_effects
from skda._inference.training import Profiles, TrainingTaxa
from skda._inference.weights import Weights, learn_weights
from skda._methods.scores.fold_change import bound_side, estimate_fold_change, mean_effect
from skda._route.findings import OK, Findings, judged, untested
from skda._route.method import Method

_FOLD_CHANGE = (
    "The effect was the log fold change that, once divided out, left no association with "
    "log(1 + abundance / twice its geometric mean where present)."
)
_HAZARD_RATIO = (
    "The effect was the log hazard ratio per standard deviation of log abundance in a Cox model, "
    "with zeros at half the taxon's smallest abundance."
)


def z_scores(null: NullModel, taxa: Taxa, scores: Iterable[Scores]) -> dict[str, Floats]:
    return {
        name: z for group in scores for name, z in zip(group.names, null.test(group, taxa).z.T, strict=True)
    }


class Combined(Method):
    """With fixed `weights` nothing is learnt."""

    null: NullModel

    def __init__(self, design: Design, weights: Mapping[str, float] | None) -> None:
        self.design = design
        self.weights = weights
        self.null = choose_null(design, design.basis())

    @cached_property
    def effect_null(self) -> NullModel:
        return null_of_effects(self.null)

    def _findings(self, taxa: Taxa, z: Mapping[str, Floats], profiles: Profiles) -> Findings:
        """What there is before the components are combined."""
        components = {name: tested(values) for name, values in z.items()}
        return replace(untested(OK, len(taxa)), components=components, profiles=profiles)

    def _with_effects(self, findings: Findings, taxa: Taxa, probability: Floats) -> Findings:
        """`probability` is that of presence, fitted without the variable."""
        findings = replace(findings, main=estimate_fold_change(self.effect_null, taxa, probability))
        regressor = self.effect_null.regressor
        bound = bound_side(regressor, taxa)
        means = mean_effect(regressor, taxa.measured, taxa.taxon_covariates)
        return replace(findings, bound=bound, mean_effect=np.where(bound == 0, means, np.nan))

    def _combine(
        self,
        findings: Findings,
        prior: Mapping[str, float],
        signed: Iterable[str],
    ) -> Findings:
        """`signed` names the components that rise with abundance."""
        prior = {name: weight for name, weight in (self.weights or prior).items() if weight > 0}
        by_name = {name: component.z for name, component in findings.components.items()}
        z, signed = np.column_stack([by_name[name] for name in prior]), list(signed)  # type: ignore[misc]
        weights = Weights(np.array(list(prior.values()), float))
        if self.weights is None and len(z) > 1:
            assert findings.profiles is not None
            weights = learn_weights(
                z, weights.weight, np.isin(list(prior), signed), TrainingTaxa(findings.profiles)
            )
            if not self.null.is_permutation:  # each tail alone is then less exact than the two together
                weights = Weights(weights.weight)
        pvalues = np.maximum(weights.pvalues(z), SMALLEST)
        strongest = np.nan_to_num(pvalues / weights.weight, nan=np.inf).argmin(axis=1)
        pvalue = np.maximum(truncated_cauchy(pvalues, weights.weight), SMALLEST)
        driver = np.array(list(prior), dtype=object)[strongest]
        return judged(replace(findings, pvalue=pvalue, driver=driver))

    def _describe_weights(self, n_taxa: int) -> str:
        if self.weights is not None:
            chosen = ", ".join(f"{name} {weight:g}" for name, weight in self.weights.items() if weight > 0)
            how = f"Their weights were fixed ({chosen})."
        elif n_taxa > 1:
            each = "component and direction" if self.null.is_permutation else "component"
            how = f"A weight for each {each} was learnt from the other tested taxa."
        else:
            how = "They had the prior weights."
        return (
            f"Components were joined by a truncated Cauchy combination (after Liu and Xie 2020). {how} "
            f"{_HAZARD_RATIO if self.design.variable.kind == 'survival' else _FOLD_CHANGE}"
        )
