"""Scores that a third party supplies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._inference.null_model import Scores
from skda._inference.training import profiles_of
from skda._kernels.residuals import residualize
from skda._methods.combined import Combined, z_scores
from skda._methods.scores.hazard_ratio import with_hazard_ratios
from skda._methods.scores.logit import fit_logit, tolerance
from skda._route.direction import find_direction
from skda._route.findings import Findings


@dataclass(frozen=True)
class TaxonBatch:
    """Several taxa on the samples of one comparison, as a :class:`ScoreTester`'s function gets them.

    The tested variable is not among these: scores must be computed without it. The arrays are
    read-only, and every taxon has a positive value.

    Attributes
    ----------
    reads : ndarray
        Taxa × samples, in reads as far as those are known, after any subsampling.
    divisor : ndarray
        Each sample's size factor, which its reads are divided by.
    abundance : ndarray
        Their ratio, taxa × samples.
    covariates : ndarray
        The design matrix, terms × samples: an intercept, and orthogonal rows that span the covariates.
    """

    reads: Floats
    divisor: Floats
    abundance: Floats
    covariates: Floats


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view


class Custom(Combined):
    def __init__(
        self, design: Design, function: Callable[[TaxonBatch], Any], weights: Mapping[str, float] | None
    ) -> None:
        super().__init__(design, weights)
        self.function = function

    def fit_null(self, taxa: Taxa) -> Scores:
        basis = self.null.basis
        given = self.function(
            TaxonBatch(*map(_read_only, (taxa.reads, taxa.size_factor, taxa.abundance, basis)))
        )
        named = given if isinstance(given, Mapping) else {"score": given}
        if not named or (unknown := set(self.weights or ()).difference(named)):
            raise ValueError(f"The function gave no score{f' named {sorted(unknown)}' if named else ''}.")
        residuals = []
        for name, values in named.items():
            values = np.array(values, dtype=float, order="C")
            if values.shape != taxa.reads.shape or not np.isfinite(values).all():
                raise ValueError(
                    f"The score {name!r} must be finite, with a row per taxon and a column per sample."
                )
            values -= values.mean(axis=1, keepdims=True)
            values /= np.abs(values).max(axis=1, keepdims=True) + 1e-300
            residuals.append(
                residualize(values, np.ones((1, len(taxa.size_factor))), basis, taxa.taxon_covariates)
            )
        return Scores(tuple(map(str, named)), np.stack(residuals, axis=1))

    def test(self, taxa: Taxa, null_fit: Scores, effects: bool) -> Findings:
        profiles = profiles_of(null_fit.values[:, 0], taxa.n_detected / len(taxa.size_factor))
        findings = self._findings(taxa, z_scores(self.null, taxa, [null_fit]), profiles)
        if self.design.variable.kind == "survival":
            return with_hazard_ratios(findings, self.null, taxa)
        if not effects:
            return findings
        tol = tolerance(self.null.basis, self.design.variable_is_permuted)
        presence = fit_logit(taxa.detected, self.null.basis, taxa.taxon_covariates, tol)
        return self._with_effects(findings, taxa, presence.probability)

    def conclude(self, findings: Findings) -> Findings:
        main = findings.main
        if main is not None and main.z is not None:
            sign = main.z if main.effect is None else main.effect
            findings = replace(findings, direction=find_direction(main.z, sign, []))
        return self._combine(findings, dict.fromkeys(findings.components, 1.0), ())

    def facts(self, n_taxa: int) -> MethodFacts:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return replace(self._facts(MethodKind.CUSTOM, n_taxa), name=name)
