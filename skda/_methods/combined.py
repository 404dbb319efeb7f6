"""One p-value from several calibrated scores, beside one fold change."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.choose import choose_null
from skda._inference.combine import SMALLEST, truncated_cauchy
from skda._inference.intervals import tested
from skda._inference.null_model import NullModel, Scores
from skda._inference.weights import Weights, learn_weights
from skda._methods.direction import find_direction
from skda._methods.findings import OK, Findings, judged, untested
from skda._methods.method import Method
from skda._scores.fold_change import bound_side
from skda._scores.rank import RANK


class Combined(Method):
    """With fixed `weights` nothing is learnt. The rank score must be among the tests: it is the effect's."""

    null: NullModel

    def __init__(self, design: Design, weights: Mapping[str, float] | None) -> None:
        self.design, self.weights = design, weights
        self.null = choose_null(design, design.basis())

    def _deviates(self, taxa: Taxa, scores: Iterable[Scores]) -> dict[str, Floats]:
        return {
            name: z
            for group in scores
            for name, z in zip(group.names, self.null.test(group, taxa).z.T, strict=True)
        }

    def _findings(self, taxa: Taxa, z: Mapping[str, Floats], effects: bool) -> Findings:
        """What there is before the components are combined."""
        regressor, findings = self.null.regressor, untested(OK, len(taxa))
        findings = replace(findings, components={name: tested(deviates) for name, deviates in z.items()})
        if not effects:
            return replace(findings, main=tested(z[RANK]))
        return replace(
            findings,
            main=self.design.variable.effect(regressor, taxa, z[RANK]),
            bound=bound_side(regressor, taxa),
        )

    def _combine(
        self,
        findings: Findings,
        prior: Mapping[str, float],
        signed: Iterable[str],
        spread: Floats | None = None,
    ) -> Findings:
        """`signed` names the components that rise with abundance."""
        prior = {name: weight for name, weight in (self.weights or prior).items() if weight > 0}
        deviates = {name: component.z for name, component in findings.components.items()}
        z, signed = np.column_stack([deviates[name] for name in prior]), list(signed)  # type: ignore[misc]
        weights = Weights(np.array(list(prior.values()), float))
        if self.weights is None:
            weights = learn_weights(z, weights.weight, np.isin(list(prior), signed))
            if not self.null.redraws_alike:  # each tail alone is then less exact than the two together
                weights = Weights(weights.weight)
        pvalues = np.maximum(weights.pvalues(z), SMALLEST)
        strongest = np.nan_to_num(pvalues / weights.weight, nan=np.inf).argmin(axis=1)
        main = findings.main
        assert main is not None
        assert main.z is not None
        direction = find_direction(
            main.z,
            main.z if main.effect is None else main.effect,
            [deviates[name] for name in signed],  # type: ignore[misc]
            spread,
        )
        pvalue = np.maximum(truncated_cauchy(pvalues, weights.weight), SMALLEST)
        driver = np.array(list(prior), dtype=object)[strongest]
        return judged(replace(findings, pvalue=pvalue, driver=driver, direction=direction))

    def _describe_weights(self, n_taxa: int) -> str:
        if self.weights is not None:
            chosen = ", ".join(f"{name} {weight:g}" for name, weight in self.weights.items() if weight > 0)
            how = f"fixed weights ({chosen})"
        elif n_taxa > 1:
            sides = " and direction" * self.null.redraws_alike
            how = f"weights for each component{sides} that were learnt from the other tested taxa"
        else:
            how = "the prior weights"
        return (
            f"Components were joined by a truncated Cauchy combination (after Liu and Xie 2020), with {how}. "
            "The effect is the log fold change at which a rank test with zeros censored finds no association."
        )
