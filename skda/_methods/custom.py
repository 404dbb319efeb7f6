"""Scores that a third party supplies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._inference.intervals import tested
from skda._inference.null_model import Scores
from skda._kernels.residuals import residualise
from skda._methods.combined import Combined
from skda._methods.findings import Findings
from skda._scores.rank import rank_scores


@dataclass(frozen=True)
class TaxonBatch:
    """Several taxa on the samples of one comparison, as a :class:`ScoreTester`'s function gets them.

    The tested variable is not among these: scores must be computed without it. The arrays are
    read-only, and every taxon has a positive value.

    Attributes
    ----------
    reads : ndarray
        Taxa × samples, in reads as far as those are known, after any thinning.
    divisor : ndarray
        What each sample's reads are divided by.
    abundance : ndarray
        Their ratio, taxa × samples.
    covariates : ndarray
        Rows × samples: an intercept, and orthogonal rows that span the covariates and any log depth.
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

    def fit_null(self, taxa: Taxa) -> tuple[Scores, Scores]:
        basis = self.null.basis
        given = self.function(TaxonBatch(*map(_read_only, (taxa.reads, taxa.divisor, taxa.abundance, basis))))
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
            residuals.append(residualise(values, np.ones((1, len(taxa.divisor))), basis, taxa.own))
        return Scores(tuple(map(str, named)), np.stack(residuals, axis=1)), rank_scores(
            basis, taxa, self.design.any_fit_will_do
        )

    def test(self, taxa: Taxa, null_fit: tuple[Scores, Scores], effects: bool) -> Findings:
        given, ranks = (self._deviates(taxa, [scores]) for scores in null_fit)
        findings = self._findings(taxa, ranks, effects)
        return replace(findings, components={name: tested(z) for name, z in given.items()})

    def conclude(self, findings: Findings) -> Findings:
        return self._combine(findings, dict.fromkeys(findings.components, 1.0), ())

    def describe(self, n_taxa: int) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Each taxon was tested with the scores of {name}. {self._describe_weights(n_taxa)}"
