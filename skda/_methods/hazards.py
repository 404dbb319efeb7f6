"""Any calibrated method against a time to event: its tests, with hazard ratios in place of its effects."""

from dataclasses import replace
from typing import Any

from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._methods.findings import Findings
from skda._methods.method import Method
from skda._scores.presence import PRESENCE
from skda._variables.survival import Survival


class WithHazardRatios(Method):
    def __init__(self, method: Method, design: Design) -> None:
        assert isinstance(design.variable, Survival)
        self.method = method
        self.variable = design.variable
        self.null = method.null

    def fit_null(self, taxa: Taxa) -> Any:
        return self.method.fit_null(taxa)

    def test(self, taxa: Taxa, null_fit: Any, effects: bool) -> Findings:
        assert self.null is not None
        findings = self.method.test(taxa, null_fit, False)
        components = dict(findings.components)
        if PRESENCE in components and (z := components[PRESENCE].z) is not None:
            components[PRESENCE] = self.variable.hazard_ratio(self.null.design, taxa, taxa.seen, z)
        return replace(findings, main=self.variable.effect(self.null, taxa), components=components)

    def conclude(self, findings: Findings) -> Findings:
        return self.method.conclude(findings)

    def describe(self, n_taxa: int) -> str:
        return self.method.describe(n_taxa)

    def describe_inference(self, n_taxa: int) -> str:
        return (
            "The outcome was each sample's martingale residual from a Cox model of the covariates, with "
            f"Efron's handling of ties. {self.method.describe_inference(n_taxa)}"
        )
