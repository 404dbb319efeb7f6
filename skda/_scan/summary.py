"""What a scan did and found, in words."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skda._design.comparisons import CONFOUNDED, TOO_FEW_SUBJECTS
from skda._design.forms import covariate_forms
from skda._design.model.description import DesignSummary
from skda._design.model.facts import Decision, Topic
from skda._inference.pooled import MANY_CLUSTERS
from skda._messages import counted, joined
from skda._results.decisions import ALL_VARIABLES, of_depth_sources, of_design, of_forms
from skda._results.display import as_html, facts_as_text, wrapped
from skda._results.sentences import form_clauses, prose, scale_clauses, sentence
from skda._results.words import STATUSES
from skda._route.findings import OK
from skda._scan.checks import Kind
from skda._scan.run import Outcome
from skda._scan.study import Scan
from skda._spelling import option

VARIABLE_STATUSES = STATUSES | {
    CONFOUNDED: "determined by the covariates",
    TOO_FEW_SUBJECTS: "too few subjects or values",
}
_MOST_NAMED = 6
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

    def _rows(self) -> list[tuple[str, str, str, str, str]]:
        """For each top pair: its variable, taxon, q-value, direction and effect."""
        rows = []
        for pair in self.top.to_dict("records"):
            effect = f"{pair['effect']:.3g} (95% CI {pair['ci_low']:.3g} to {pair['ci_high']:.3g})"
            rows.append((pair["variable"], pair["name"], f"{pair['qvalue']:.2g}", pair["direction"], effect))
        return rows

    def __repr__(self) -> str:
        found = f"{self.n_significant:,} significant of {counted(self.n_tested, 'pair')}"
        return f"<ScanSummary: {found}; print it for the whole>"

    def __str__(self) -> str:
        lines = [facts_as_text(self.facts())]
        if rows := self._rows():
            lines += ["", "Top pairs:"]
        for variable, taxon, qvalue, direction, effect in rows:
            lines.append(wrapped(f"{variable} and {taxon}: q = {qvalue}", "  ", 4))
            lines.append(wrapped(f"{direction}, log fold change {effect}", " " * 6, 8))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = self._rows()
        top = as_html(rows, ["Variable", "Taxon", "q", "Direction", "Log fold change"]) if rows else ""
        return as_html(self.facts()) + top


def scan_decisions(scan: Scan, variables: pd.DataFrame, subject: object) -> list[Decision]:
    """`variables` is the tester's table of them, and `subject` its argument."""
    design = replace(scan.summary, variable=ALL_VARIABLES)
    decisions = []
    if isinstance(subject, list | tuple) and len(subject) > 1 and design.subject in subject:
        reason = "it is the outermost of the nested units, the only one that suits any variable"
        inner = [name for name in subject if name != design.subject]
        override = f"{option('subject', inner)}, if those are independent and their labels unique"
        decisions.append(Decision(ALL_VARIABLES, Topic.UNIT, design.subject, reason, override))
    decisions += of_design(design)
    within = variables.index[variables["within_subjects"] & (variables["status"] == OK)]
    if len(within) and scan.design.within_subjects == "auto":
        choice = "samples were compared only within each subject"
        reason = "enough of the variable's variance lies within subjects"
        override = option("within_subjects", False)
        decisions.append(
            Decision(joined(within, _MOST_NAMED), Topic.WITHIN_SUBJECTS, choice, reason, override)
        )
    decisions += of_depth_sources(ALL_VARIABLES, [scan.design.scale.source])
    decisions += of_forms(ALL_VARIABLES, covariate_forms(scan.with_forms))
    subsampled = variables.index[variables["depth_quantile"] < 1]
    if len(subsampled):
        choice = "the more sensitive samples were brought down to the others"
        reason = "what a sample could detect differed with the variable beyond chance"
        override = "none, as depth would then give false discoveries"
        decisions.append(
            Decision(joined(subsampled, _MOST_NAMED), Topic.SUBSAMPLING, choice, reason, override)
        )
    return decisions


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
    if only_within := int(np.sum(outcome.checks.only_within[tested])):
        variables = counted(only_within, "variable")
        notes.append(f"For {variables}, samples were compared only within each subject.")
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
