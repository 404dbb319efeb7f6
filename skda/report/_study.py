"""The study in a few plain lines, for the top of the report and of the terminal."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import pandas as pd

from skda._design.model.description import DesignSummary
from skda._inputs.metadata.columns import read_column
from skda._messages import counted, joined
from skda._results.account import merge_depths
from skda._results.family import variable_words
from skda._results.overview import (
    adjustments,
    describe_samples,
    main_analyses,
    name_analysis,
    said_once,
)
from skda._results.results import Results
from skda._results.sentences import sentence, subsampling_clauses
from skda._results.summary import describe_taxa

#: Pairs of a heading and a few words.
Lines = list[tuple[str, str]]
_MOST_VARIABLES = 8
_MOST_GROUPS = 12
_MOST_SCOPES = 4


def describe_study(results: Results) -> Lines:
    variables = results.variables

    def adjusted_for(design: DesignSummary) -> list[str]:
        return [joined(adjustments(design, variables), _MOST_GROUPS) or "nothing"]

    lines = []
    if cohorts := results.cohorts:
        lines.append(("Meta-analysis", f"{counted(len(cohorts), 'cohort')}: {joined(cohorts, _MOST_GROUPS)}"))
    if subsets := results.subsets:
        lines.append(("Separately", f"in each {results.by}: {joined(subsets, _MOST_GROUPS)}"))
    lines += [
        ("Samples", _in_one_line(results, lambda design: [describe_samples(design)])),
        *(("Variable", line) for line in _variables(results)),
        ("Adjusted for", _in_one_line(results, adjusted_for)),
        ("Compared within", _in_one_line(results, lambda design: [design.strata] if design.strata else [])),
        ("Left out", _in_one_line(results, lambda design: map(design.describe_dropped, design.dropped))),
    ]
    return [(heading, text) for heading, text in lines if text]


def _in_one_line(results: Results, say: Callable[[DesignSummary], Iterable[str]]) -> str:
    items = [f"{text} {scope}".strip() for text, scope in said_once(results, say).items()]
    if len(items) > _MOST_SCOPES:
        items[_MOST_SCOPES:] = ["others are listed under Design in the report"]
    return "; ".join(items)


def _variables(results: Results) -> list[str]:
    first_rank = results.analyses[0].rank
    analyses = [analysis for analysis in main_analyses(results) if analysis.rank == first_rank]
    if len(analyses) > _MOST_VARIABLES:
        return [joined(results.variables, _MOST_VARIABLES)]
    lines = []
    for analysis in analyses:
        subset = f" in {analysis.subset}" if analysis.subset else ""
        lines.append(f"{variable_words(analysis)}{subset}: {_groups(analysis.design)}")
    return lines


def _groups(design: DesignSummary) -> str:
    if not design.per_level:
        return "an interaction" if design.kind == "interaction" else "a number"
    groups = [f"{level} ({design.describe_size(*size)})" for level, size in design.per_level.items()]
    return joined(groups, _MOST_GROUPS)


def describe_subsampling(results: Results) -> list[str]:
    """What was changed in the table to make taxa equally easy to detect, if anything was."""
    depths = []
    changed = []
    for analysis in main_analyses(results):
        if procedure := analysis.design.procedure:
            depths.append(procedure.depth)
            if procedure.depth.reads_lost or procedure.depth.threshold:
                changed.append(analysis.variable)
    if not changed:
        return []
    variables = joined(dict.fromkeys(changed), _MOST_VARIABLES)
    return list(map(sentence, subsampling_clauses(merge_depths(depths), variables)))


def cautions(results: Results) -> list[str]:
    """Where the design is too small to bear much weight, and what could not be tested."""
    texts = []
    for text, scope in said_once(results, lambda design: design.cautions).items():
        texts.append(f"{scope[0].upper()}{scope[1:]}: {text}" if scope else text)
    return texts + [f"{name} was not tested. {why}" for name, why in results.untestable.items()]


def describe_threshold(results: Results) -> str:
    """The prevalence below which a taxon is not tested."""
    where = " in every cohort" if results.cohorts else ""
    return f"under {100 * results.parameters['min_prevalence']:g}%{where}"


def describe_designs(results: Results, obs: pd.DataFrame) -> tuple[Lines, list[tuple[str, Lines]]]:
    """The lines that hold for every analysis, and by name the other lines of each."""
    covariates = {name for analysis in results.analyses for name in analysis.design.covariates if name in obs}
    # A covariate's levels may be subjects, so they are not named.
    factors = {name for name in covariates if isinstance(read_column(obs[name]), pd.Categorical)}
    by_name = {}
    for analysis in main_analyses(results):
        design = analysis.design
        unnamed = dict.fromkeys(factors.intersection(design.covariates, design.coding), "factor")
        by_name[name_analysis(results, analysis)] = [
            *replace(design, coding=design.coding | unnamed).facts(),
            ("Taxa", describe_taxa(analysis.table())),
            ("Too few samples", f"a prevalence {describe_threshold(results)}"),
        ]
    first, *others = by_name.values()
    shared = set(first).intersection(*others)
    apart = []
    for name, lines in by_name.items():
        if own := [line for line in lines if line not in shared]:
            apart.append((name, own))
    return [line for line in first if line in shared], apart
