"""The choices that the caller left to skda, each with its reason and the argument that overrules it.

They are written from the facts when they are asked for, so that an argument is spelt as its reader needs.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, fields, replace
from typing import TYPE_CHECKING

import pandas as pd

from skda._design.model.description import DesignSummary
from skda._design.model.facts import CovariateForm, Decision, DepthFacts, FormKind, Layout, Topic
from skda._inputs.table.scale import COUNTS, ESTIMATED, OTHER, DepthSource
from skda._messages import joined
from skda._results.account import merge_procedures
from skda._results.analysis import Analysis
from skda._results.overview import main_analyses
from skda._results.sentences import (
    describe_form,
    describe_pseudocount,
    describe_reads_lost,
    describe_threshold,
)
from skda._results.within import within_decisions
from skda._spelling import option

if TYPE_CHECKING:
    from skda._results.results import Results

ALL_VARIABLES = "all variables"
_MOST_NAMED = 6
_NO_OTHER = "none, as these data allow no other choice"
#: For each source of depth, the choice and its reason.
_DEPTH_SOURCES = {
    DepthSource.TOTALS: ("each sample's total", "no column of reads was named"),
    DepthSource.SMALLEST: (
        "inferred from each sample's smallest values",
        "no column of reads was named, and the smallest values are multiples of what one read would be",
    ),
    DepthSource.UNKNOWN: ("not known", "no column of reads was named, and the values do not show the reads"),
}


def tabulate_decisions(decisions: Iterable[Decision]) -> pd.DataFrame:
    rows = [list(map(str, astuple(decision))) for decision in decisions]
    return pd.DataFrame(rows, columns=[field.name for field in fields(Decision)])


def list_decisions(results: "Results") -> list[Decision]:
    """A choice that was the same for all of several variables is listed once."""
    by_variable: dict[str, list[Analysis]] = {}
    for analysis in main_analyses(results):
        by_variable.setdefault(analysis.variable, []).append(analysis)
    holders: dict[Decision, list[str]] = {}
    for variable, analyses in by_variable.items():
        for decision in _of_variable(results, analyses):
            holders.setdefault(replace(decision, variable=""), []).append(variable)
    decisions = []
    for decision, variables in holders.items():
        is_shared = len(variables) == len(by_variable) > 1
        decisions += [
            replace(decision, variable=name) for name in ([ALL_VARIABLES] if is_shared else variables)
        ]
    order = {name: place for place, name in enumerate([ALL_VARIABLES, *by_variable])}
    return sorted(decisions, key=lambda decision: order[decision.variable])


def _of_variable(results: "Results", analyses: Sequence[Analysis]) -> Iterator[Decision]:
    """Its subsets, ranks and cohorts share rows. A choice that holds for only some subsets names them."""
    reasons: dict[Decision, dict[str, str]] = {}
    for analysis in analyses:
        design = analysis.design
        forms = of_forms(analysis.variable, design.procedure.forms if design.procedure else ())
        for decision in (*_of_reference(results, analysis), *of_design(design), *forms):
            choice = replace(decision, reason="", override=decision.override or _NO_OTHER)
            reasons.setdefault(choice, {})[analysis.subset] = decision.reason
    n_subsets = len({analysis.subset for analysis in analyses})
    for decision, by_subset in reasons.items():
        where = "" if len(by_subset) == n_subsets else f" (in {results.by} {joined(by_subset, _MOST_NAMED)})"
        subset, reason = next(iter(by_subset.items()))
        if len(set(by_subset.values())) > 1:
            reason = f"in {results.by} {subset}, for example, {reason}"
        yield replace(decision, choice=decision.choice + where, reason=reason)
    if procedures := [analysis.design.procedure for analysis in analyses if analysis.design.procedure]:
        yield from _of_depth(analyses[0].variable, merge_procedures(procedures).depth)


def _of_reference(results: "Results", analysis: Analysis) -> Iterator[Decision]:
    design = analysis.design
    is_given = design.reference_is_given
    if design.layout is None:  # an earlier release stored these results, at best with its parameters
        is_given = not results.parameters or bool(results.parameters.get("reference"))
    asked = results.parameters.get("contrasts", "reference")
    if isinstance(asked, dict):
        asked = asked.get(design.variable, "reference")
    requests = asked if isinstance(asked, list | tuple) else [asked]
    is_used = any(request in ("reference", "pairwise") for request in requests)
    others = [level for level in design.per_level if level != design.reference]
    if design.reference is None or is_given or not is_used or design.kind == "survival" or not others:
        return
    reason = "none was named, so it is the first testable level, in the categories' order or else sorted"
    subjects = {level: count for level, (_, count) in design.per_level.items()}
    if lone := [level for level in others if subjects[level] < 2 <= subjects.get(design.reference, 0)]:
        reason += f"; {joined(lone, _MOST_NAMED)} cannot be tested, having only one subject"
    others.sort(key=lambda level: level in lone)
    other = {design.columns[0]: others[0]} if len(design.columns) == 1 else others[0]
    yield Decision(design.variable, Topic.REFERENCE, design.reference, reason, option("reference", other))


def of_design(design: DesignSummary) -> Iterator[Decision]:
    """The choices that were made before any taxon was tested."""
    if design.subject and design.layout and list(design.subject_columns) != [design.subject]:
        yield _of_unit(design)
    yield from within_decisions(design)
    if design.layout is Layout.SERIES_PER_SUBJECT:
        choice = f"the time series of each {design.subject}"
        reason = f"{design.n_subjects} are too few to compare alone, so the results hold only for these"
        yield Decision(design.variable, Topic.UNIT, choice, reason, f"leave out {option('time')}")
    if design.abundance and design.normalization != "none":
        yield _of_values(design)
    if design.pseudocount:
        reason = "there were no zeros, and the smallest value was by far the commonest"
        override = f"none, as depth would pass for a change; {option('normalization', 'none')} leaves it in"
        choice = describe_pseudocount(design.pseudocount)
        yield Decision(design.variable, Topic.PSEUDOCOUNT, choice, reason, override)


def _of_unit(design: DesignSummary) -> Decision:
    unit = design.subject
    columns = list(design.subject_columns)
    if unit not in columns:
        reason = "the strata are many small matched sets, each with the same mix of values"
        factors = [f"C({name})" for name in design.strata_columns]
        override = f"{option('covariates', factors)} in place of {option('strata')}"
        return Decision(design.variable, Topic.UNIT, unit, reason, override)
    outer = columns[: columns.index(unit)]
    if design.effect_differs_by_unit:
        reason = f"the taxa's association with {design.variable} differed from one {unit} to another"
    elif design.outer_unit:
        reason = f"the units within each {unit} could not be taken as independent"
    elif design.layout is Layout.BETWEEN_SUBJECTS or design.layout is Layout.INDEPENDENT:
        reason = f"it is the largest of the nested units within which {design.variable} is constant"
    else:
        reason = f"{design.variable} changes within each {unit}, and this level gives enough comparisons"
    if outer:
        override = option("subject", outer)
    else:
        override = f"{option('subject', columns[1:])}, if those are independent and their labels unique"
    return Decision(design.variable, Topic.UNIT, unit, reason, override)


def _of_values(design: DesignSummary) -> Decision:
    if design.cohort_column and design.procedure:
        reason = "each cohort was judged by whether its values are whole numbers, and by its samples' totals"
    elif design.abundance == COUNTS:
        reason = "all values are whole numbers"
    elif design.abundance == ESTIMATED:
        reason = "some values are not whole numbers, but the small ones lie near them"
    elif design.abundance == OTHER:
        reason = "some values are not whole numbers, and the samples' totals differ"
    else:
        reason = (
            "the samples' totals fit parts of one constant whole, and do not vary as numbers of reads would"
        )
    override = (
        f"none, as the values show their kind; {option('depth')} names the reads behind them, and "
        f"{option('normalization', 'none')} tests them as given"
    )
    return Decision(design.variable, Topic.VALUES, design.abundance, reason, override)


def of_depth_sources(variable: str, sources: Iterable[DepthSource]) -> Iterator[Decision]:
    for source in sources:
        if source is not DepthSource.GIVEN:
            yield Decision(variable, Topic.DEPTH, *_DEPTH_SOURCES[source], option("depth"))


def _of_depth(variable: str, depth: DepthFacts) -> Iterator[Decision]:
    yield from of_depth_sources(variable, depth.sources)
    override = (
        f"none, as depth would then give false discoveries; {option('inference', 'published')}, in one of "
        "the three published methods, tests the values unchanged"
    )
    if depth.reads_lost:
        choice = f"the deeper samples were subsampled, which cost {describe_reads_lost(depth)}"
        reason = "depth differed with the variable beyond chance, and deeper samples show more taxa"
        yield Decision(variable, Topic.SUBSAMPLING, choice, reason, override)
    if depth.threshold:
        where = ", where the threshold was highest" if depth.n_comparisons > 1 else ""
        choice = f"{describe_threshold(depth.threshold)} counted as not found{where}"
        reason = "the smallest value that a sample could show would otherwise differ with the variable"
        yield Decision(variable, Topic.THRESHOLD, choice, reason, override)


def of_forms(variable: str, forms: Sequence[CovariateForm]) -> Iterator[Decision]:
    for form in forms:
        covariate = form.covariate
        name = covariate if covariate.isidentifier() else f"`{covariate}`"
        if form.steps or form.kind is not FormKind.LINE:
            reason = "the data departed from a straight line, which could have left confounding"
            override = option("covariates", f"I({name})")
        else:
            reason = "there was too little evidence that a straight line leaves confounding"
            override = option("covariates", f"bs({name}, df=4)")
        yield Decision(variable, Topic.FORM, f"{covariate} as {describe_form(form)}", reason, override)
