"""What a scan did and found, in words."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skda._design.comparisons import CONFOUNDED, TOO_FEW_SUBJECTS
from skda._design.forms import covariate_forms
from skda._design.model.description import DesignSummary, as_text
from skda._inference.pooled import MANY_CLUSTERS
from skda._messages import counted, joined
from skda._results.sentences import form_clauses, prose, scale_clauses, sentence
from skda._results.words import STATUSES
from skda._route.findings import OK
from skda._scan.checks import Kind
from skda._scan.run import Outcome
from skda._scan.study import Scan

VARIABLE_STATUSES = STATUSES | {
    CONFOUNDED: "determined by the covariates",
    TOO_FEW_SUBJECTS: "too few subjects or values",
}
_RESAMPLED = {
    Kind.NUMBER: "resampling of its residuals, for {}",
    Kind.LABEL: "permutations given the covariates, for {} of two levels",
    Kind.WITHIN: "sign flips of each subject's contribution, for {} changing within subjects",
    Kind.SERIES: "series that drift as it does, for {}",
    Kind.SPATIAL: "resampling with the variance inflated for spatial autocorrelation, for {}",
}


@dataclass(frozen=True, repr=False)
class ScanSummary:
    """What a :class:`ScanTester` fitted, dropped and found. It prints as text.

    Attributes
    ----------
    design : DesignSummary
        The covariates, the dropped samples, and what was done.
    variables, taxa : str
        How many were tested, and why the others were not.
    n_tested, n_significant : int
        The pairs with a p-value, which are the corrected family, and the discoveries.
    correction : str
        The correction and its level, in words.
    top : DataFrame
        The pairs with the smallest p-values.
    """

    design: DesignSummary
    variables: str
    taxa: str
    n_tested: int
    n_significant: int
    correction: str
    top: pd.DataFrame

    def facts(self) -> list[tuple[str, str]]:
        """Return all but the top pairs, as pairs of a heading and a sentence."""
        result = f"{self.n_significant:,} significant of {counted(self.n_tested, 'pair')}, {self.correction}"
        of_design = [fact for fact in self.design.facts() if fact[0] != "Variable"]
        return [("Result", result), ("Variables", self.variables), ("Taxa", self.taxa), *of_design]

    def __repr__(self) -> str:
        if self.top.empty:
            return as_text(self.facts())
        top = self.top[["variable", "name", "pvalue", "qvalue", "effect", "ci_low", "ci_high", "direction"]]
        table = top.rename(columns={"name": "taxon"}).to_string(float_format="{:.3g}".format, index=False)
        return f"{as_text(self.facts())}\n\n{table}"


def with_account(scan: Scan, outcome: Outcome, learnt: bool) -> DesignSummary:
    tested = outcome.checks.status == OK
    kinds = Counter(outcome.checks.kind[tested].tolist())
    resampled = joined(
        _RESAMPLED[kind].format(counted(kinds[kind], "variable")) for kind in Kind if kinds[kind]
    )
    weights = "weights that each variable learnt from the other taxa" if learnt else "fixed weights"
    notes = list(scan.summary.notes)
    if incomplete := int(np.sum(outcome.checks.n_samples[tested] < len(scan.design.rows))):
        notes.append(
            f"For {counted(incomplete, 'variable')} with missing values, the other samples were used."
        )
    cautions = list(scan.summary.cautions)
    if learnt and scan.design.clusters.count < MANY_CLUSTERS:
        cautions.append(
            "In so small a study, a test of one chosen variable has further components and finds more."
        )
    scale = prose(scale_clauses(scan.summary.normalization, [scan.design.scale.source]))
    return replace(
        scan.summary,
        design="repeated measures" if scan.design.clusters.repeated else scan.summary.design,
        method=(
            "Each pair of a variable and a taxon had an omnibus test of ranks, presence, location and "
            f"spread, whose components were joined by a truncated Cauchy combination with {weights}. "
            "Numbers were tested by their order."
        ),
        inference=" ".join(
            [
                f"Scores from the fit without the variable were held fixed and referred to {resampled}.",
                *map(sentence, form_clauses(covariate_forms(scan.with_forms))),
            ]
        ),
        depth=f"{scale} {_describe_subsampling(outcome)}",
        unit=f"{scan.summary.unit}, per unit of the variable or for the second of its two levels",
        notes=notes,
        cautions=cautions,
    )


def _describe_subsampling(outcome: Outcome) -> str:
    count = int(np.sum(outcome.depth_quantiles < 1))
    if not count:
        return "No reads were dropped."
    lost = max(plan.share_lost for plan in outcome.plans.values())
    cost = f", which cost up to {lost:.0%} of all reads" if lost else ""
    return (
        f"For {counted(count, 'variable')} that went with how much a sample could detect, the more sensitive "
        f"samples were brought down to the others{cost}."
    )
