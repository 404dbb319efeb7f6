"""The study in a few plain lines, for the top of the report and of the terminal."""

from skda._messages import counted, counted_units, joined
from skda._results.analysis import Analysis
from skda._results.results import Results
from skda._results.summary import describe_taxa
from skda.report._families import main_analyses, subset_words, variable_words
from skda.report._ranges import merge_alike, split_sentences
from skda.report._scopes import by_scope, in_scope

Facts = list[tuple[str, str]]
_MOST_VARIABLES = 8
_MOST_GROUPS = 12
_MOST_SCOPES = 4


def named_columns(results: Results, parameter: str) -> list[str]:
    """The columns of the sheet that a parameter of the tester names."""
    given = results.parameters.get(parameter)
    names = given if isinstance(given, list | tuple) else [given]
    return [name for name in names if isinstance(name, str) and name]


def describe_samples(results: Results, analysis: Analysis) -> str:
    """As in "48 samples from 12 mice (mouse_id) in 6 cages (cage_id)"."""
    design = analysis.design
    samples = analysis.samples
    assert samples is not None
    nesting = [name for name in named_columns(results, "subject") if name in samples]
    units = [
        counted_units(len(samples[nesting[: depth + 1]].drop_duplicates()), name, name_column=True)
        for depth, name in enumerate(nesting)
    ]
    if not units and design.n_subjects < design.n_samples:
        units = [counted_units(design.n_subjects, design.subject, name_column=True)]
    words = counted(design.n_samples, "sample")
    return f"{words} from {' in '.join(reversed(units))}" if units else words


def adjustments(results: Results, analysis: Analysis) -> list[str]:
    """The covariates, with the other tested variables as one item."""
    design = analysis.design
    others = [name for name in design.coding if name != design.variable and name not in design.aliased]
    variables = set(results.variables)
    covariates = [name for name in others if name not in variables]
    tested = [name for name in others if name in variables]
    if tested and len(tested) == len(variables) - 1:
        others = [*covariates, f"the other tested {'variable' if len(tested) == 1 else 'variables'}"]
    if "baseline" in results.parameters:
        others.append("the taxon at baseline")
    if "taxon_covariates" in results.parameters:
        others.append("the taxon in another table")
    return others


def _groups(analysis: Analysis) -> str:
    design = analysis.design
    groups = [f"{level} ({design.describe_size(*size)})" for level, size in design.per_level.items()]
    return joined(groups, _MOST_GROUPS) or ("an interaction" if design.kind == "interaction" else "a number")


def _scoped(scopes: dict[str, list[str]]) -> str:
    lines = [f"{text} {scope}".strip() for scope, texts in scopes.items() for text in texts]
    more = ["others are listed under Design in the report"] if len(lines) > _MOST_SCOPES else []
    return "; ".join([*lines[:_MOST_SCOPES], *more])


def describe_study(results: Results) -> Facts:
    """Pairs of a heading and a few words."""
    facts = []
    if cohorts := results.cohorts:
        facts.append(("Meta-analysis", f"{counted(len(cohorts), 'cohort')}: {joined(cohorts, _MOST_GROUPS)}"))
    if subsets := results.subsets:
        facts.append(("Separately", f"in each {results.parameters['by']}: {joined(subsets, _MOST_GROUPS)}"))
    facts.append(("Samples", _scoped(by_scope(results, lambda one: [describe_samples(results, one)]))))
    facts += [("Variable", line) for line in _variables(results)]
    adjusted = by_scope(results, lambda one: [joined(adjustments(results, one), _MOST_GROUPS) or "nothing"])
    facts.append(("Adjusted for", _scoped(adjusted)))
    if strata := _scoped(by_scope(results, lambda one: filter(None, [one.design.strata]))):
        facts.append(("Compared within", strata))
    if dropped := _scoped(
        by_scope(results, lambda one: map(one.design.describe_dropped, one.design.dropped))
    ):
        facts.append(("Left out", dropped))
    return facts


def _variables(results: Results) -> list[str]:
    first_rank = results.analyses[0].rank
    analyses = [analysis for analysis in main_analyses(results) if analysis.rank == first_rank]
    if len(analyses) > _MOST_VARIABLES:
        return [joined(results.variables, _MOST_VARIABLES)]
    lines = []
    for analysis in analyses:
        subset = f" in {analysis.subset}" if analysis.subset else ""
        lines.append(f"{variable_words(analysis)}{subset}: {_groups(analysis)}")
    return lines


def describe_subsampling(results: Results) -> list[str]:
    """What was changed in the table to make taxa equally easy to detect, if anything was."""
    changes = {
        analysis: split_sentences(*(note for note in analysis.design.notes if note in analysis.design.depth))
        for analysis in main_analyses(results)
    }
    scopes = by_scope(results, merge_alike(changes).__getitem__)
    return [in_scope(scope, sentences) for scope, sentences in scopes.items() if sentences]


def cautions(results: Results) -> list[str]:
    """Where the design is too small to bear much weight, and what could not be tested."""
    scopes = by_scope(results, lambda one: map(one.design.with_unit_names, one.design.cautions))
    untested = [f"{name} was not tested. {why}" for name, why in results.untestable.items()]
    return [*(in_scope(scope, [text]) for scope, texts in scopes.items() for text in texts), *untested]


def describe_designs(results: Results) -> tuple[Facts, list[tuple[str, Facts]]]:
    """The facts that hold for every analysis, and by name the other facts of each."""
    facts = {}
    for analysis in main_analyses(results):
        name = [analysis.variable]
        if analysis.subset:
            name.append(f"in {subset_words(results, analysis.subset)}")
        if analysis.rank:
            name.append(f"by {analysis.rank}")
        facts[" ".join(name)] = [*analysis.design.facts(), ("Taxa", describe_taxa(analysis.table()))]
    first, *others = facts.values()
    common = set(first).intersection(*others)
    apart = [(name, [fact for fact in pairs if fact not in common]) for name, pairs in facts.items()]
    return [fact for fact in first if fact in common], [(name, pairs) for name, pairs in apart if pairs]
