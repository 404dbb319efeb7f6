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
from skda._inference.teachers import Teachers, Traits
from skda._inference.weights import Weights, learn_weights
from skda._methods.findings import OK, Findings, judged, untested
from skda._methods.method import Method
from skda._methods.per_unit import null_of_effects
from skda._scores.fold_change import bound_side, mean_effect


def deviates(null: NullModel, taxa: Taxa, scores: Iterable[Scores]) -> dict[str, Floats]:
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

    def _findings(self, taxa: Taxa, z: Mapping[str, Floats], traits: Traits) -> Findings:
        """What there is before the components are combined."""
        components = {name: tested(values) for name, values in z.items()}
        return replace(untested(OK, len(taxa)), components=components, traits=traits)

    def _with_effects(self, findings: Findings, taxa: Taxa, chance: Floats) -> Findings:
        """`chance` is that of presence, fitted without the variable."""
        variable = self.design.variable
        findings = replace(findings, main=variable.effect(self.effect_null, taxa, chance))
        regressor = self.effect_null.regressor
        bound = bound_side(regressor, taxa)
        means = mean_effect(regressor, taxa.measured, taxa.taxon_rows)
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
            assert findings.traits is not None
            weights = learn_weights(
                z, weights.weight, np.isin(list(prior), signed), Teachers(findings.traits)
            )
            if not self.null.redraws_alike:  # each tail alone is then less exact than the two together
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
            each = "component and direction" if self.null.redraws_alike else "component"
            how = f"A weight for each {each} was learnt from the other tested taxa."
        else:
            how = "They had the prior weights."
        return (
            f"Components were joined by a truncated Cauchy combination (after Liu and Xie 2020). {how} "
            f"{self.design.variable.describe_effect()}"
        )
