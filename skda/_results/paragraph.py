"""The methods paragraph of a run, and its references, from the facts of all its analyses."""

from collections.abc import Callable, Iterable, Sequence

from skda._design.model.contrasts import ContrastKind
from skda._design.model.description import DesignSummary
from skda._design.model.facts import MethodKind, Procedure, Sensitivity
from skda._messages import joined
from skda._results.account import merge_procedures
from skda._results.analysis import Analysis
from skda._results.family import variable_words
from skda._results.overview import adjustments, describe_samples, main_analyses, said_once
from skda._results.results import Results
from skda._results.sentences import (
    depth_clauses,
    form_clauses,
    inference_clauses,
    method_clauses,
    note_clauses,
    prose,
)
from skda._results.words import describe_procedure, is_benjamini_hochberg

_ZINQL = (
    "Li et al. (2025). ZINQ-L: a zero-inflated quantile approach for differential abundance analysis of "
    "longitudinal microbiome data. Frontiers in Genetics. doi:10.3389/fgene.2024.1494401"
)
_QUASI_LIKELIHOOD = (
    "Shi Y, Li H, Wang C, et al. (2023). A flexible quasi-likelihood model for microbiome abundance count "
    "data. Statistics in Medicine 42(25), 4632–4643. doi:10.1002/sim.9880"
)
_TOBIT = (
    "Deng J, Chen D, Shen S, et al. (2026). A joint mixture Tobit method with latent microbial abundance "
    "improves detection of microbiome–disease associations in zero-inflated data. PLoS Computational "
    "Biology 22(10), e1014844. doi:10.1371/journal.pcbi.1014844"
)
_CAUCHY = (
    "Liu Y, Xie J (2020). Cauchy combination test: a powerful test with analytic p-value calculation under "
    "arbitrary dependency structures. Journal of the American Statistical Association 115, 393–402. "
    "doi:10.1080/01621459.2018.1554485"
)
_BRACKETING = (
    "Ding P, Li F (2019). A bracketing relationship between difference-in-differences and "
    "lagged-dependent-variable adjustment. Political Analysis 27, 605–615."
)
_BENJAMINI_HOCHBERG = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. Journal of the Royal Statistical Society B 57, 289–300. "
    "doi:10.1111/j.2517-6161.1995.tb02031.x"
)
_METHOD_REFERENCES = {
    MethodKind.OMNIBUS: [_ZINQL, _QUASI_LIKELIHOOD, _TOBIT, _CAUCHY],
    MethodKind.ZINQL: [_ZINQL],
    MethodKind.QUASI_LIKELIHOOD: [_QUASI_LIKELIHOOD],
    MethodKind.TOBIT: [_TOBIT],
    MethodKind.CUSTOM: [_CAUCHY],
    MethodKind.EXTERNAL: [],
}
_COMMUNITY = (
    "the community as a whole was tested by a permutation test of all taxa's rank scores under the same "
    "design, without correction across comparisons; its R² is the fraction of the variance in the taxa's "
    "ranks that the variable explained beyond the covariates"
)
_MOST_NAMED = 8
_MORE_DETAILS = "each analysis's own summary gives further details"


def methods_paragraph(results: Results, with_community: bool) -> str:
    """What the analyses share is said once, and what holds for only some of them names those."""
    analyses = main_analyses(results)
    clauses = [f"differential abundance was tested with skda {results.version}", *_questions(results)]
    if results.ranks:
        clauses.append(f"taxa were summed by {joined(results.ranks)}")
    clauses += _dropped_samples(analyses)
    clauses += _scoped(results, note_clauses)
    clauses.append(_tested_taxa(results, analyses))
    if procedures := _procedures(results):
        whole = merge_procedures(procedures)
        variable = results.variables[0] if len(results.variables) == 1 else "the variable"
        clauses += depth_clauses(whole.depth, analyses[0].design.normalization, variable)
        clauses += _scoped(results, _method)
        clauses += _scoped(results, _inference)
        clauses += form_clauses(whole.forms)
    clauses.append(_correction(results, analyses))
    if with_community:
        clauses.append(_COMMUNITY)
    return prose(dict.fromkeys(clauses))


def references(results: Results) -> list[str]:
    """Those that the paragraph cites."""
    cited = []
    for procedure in _procedures(results):
        cited += _METHOD_REFERENCES[procedure.method.kind]
        if Sensitivity.CHANGE in procedure.sensitivity_tests:
            cited.append(_BRACKETING)
    if results.correction and is_benjamini_hochberg(results.correction):
        cited.append(_BENJAMINI_HOCHBERG)
    return list(dict.fromkeys(cited))


def _procedures(results: Results) -> list[Procedure]:
    return [analysis.design.procedure for analysis in main_analyses(results) if analysis.design.procedure]


def _method(design: DesignSummary) -> list[str]:
    return method_clauses(design, design.procedure.method) if design.procedure else []


def _inference(design: DesignSummary) -> list[str]:
    return inference_clauses(design, design.procedure) if design.procedure else []


def _scoped(results: Results, say: Callable[[DesignSummary], Iterable[str]]) -> list[str]:
    """The clauses that hold for all analyses, and then those of each set of analyses as one."""
    by_scope: dict[str, list[str]] = {"": []}
    for clause, scope in said_once(results, say).items():
        by_scope.setdefault(scope, []).append(clause)
    shared = by_scope.pop("")
    return [*shared, *_first_few([f"{scope}, {'; '.join(clauses)}" for scope, clauses in by_scope.items()])]


def _first_few(clauses: list[str]) -> list[str]:
    return clauses if len(clauses) <= _MOST_NAMED else [*clauses[:_MOST_NAMED], _MORE_DETAILS]


def _span(counts: Sequence[int]) -> str:
    """As in "12" or "12–15"."""
    lowest, highest = min(counts), max(counts)
    return f"{lowest:,}" if lowest == highest else f"{lowest:,}–{highest:,}"


def _questions(results: Results) -> list[str]:
    """Variables that share their samples and covariates share a clause."""
    by_variable: dict[str, dict[str, Analysis]] = {}
    for analysis in main_analyses(results):
        by_subset = by_variable.setdefault(analysis.variable, {})
        by_subset.setdefault(analysis.subset, analysis)  # ranks share their samples
    sharing: dict[str, list[str]] = {}
    for by_subset in by_variable.values():
        analyses = list(by_subset.values())
        sharing.setdefault(_setting(results, analyses), []).append(_compared(analyses))
    clauses = []
    for setting, variables in sharing.items():
        each = "each of " if len(variables) > 1 else ""
        clauses.append(f"association with {each}{joined(variables, _MOST_NAMED)} was tested {setting}")
    return _first_few(clauses)


def _compared(analyses: Sequence[Analysis]) -> str:
    """One variable, with its contrasts in all subsets."""
    first = analyses[0]
    contrasts = [contrast for analysis in analyses for contrast in analysis.contrasts.values()]
    kinds = {contrast.kind for contrast in contrasts}
    if kinds <= {ContrastKind.SLOPE, ContrastKind.SURVIVAL}:
        return variable_words(first)
    comparisons = dict.fromkeys(contrast.words for contrast in contrasts)
    if first.design.kind == "interaction" and len(comparisons) <= _MOST_NAMED:
        return f"{first.variable} ({'; '.join(comparisons)})"  # each has a comma of its own
    return f"{first.variable} ({joined(comparisons, _MOST_NAMED)})"


def _setting(results: Results, analyses: Sequence[Analysis]) -> str:
    """The samples and covariates of one variable, which has an analysis in each subset."""
    if analyses[0].subset:
        sizes = [f"{analysis.subset} ({describe_samples(analysis.design)})" for analysis in analyses]
        samples = f"separately in each {results.by}, namely {joined(sizes, _MOST_NAMED)}"
    else:
        samples = f"in {describe_samples(analyses[0].design)}"
    variables = results.variables
    covariates = dict.fromkeys(name for each in analyses for name in adjustments(each.design, variables))
    adjusted = f"adjusting for {joined(covariates)}" if covariates else "without covariates"
    return f"{samples}, {adjusted}"


def _dropped_samples(analyses: Sequence[Analysis]) -> list[str]:
    designs = [analysis.design for analysis in analyses]
    items = []
    for reason in dict.fromkeys(reason for design in designs for reason in design.dropped):
        counts = [len(design.dropped.get(reason, ())) for design in designs]
        varies = len(set(counts)) > 1
        items.append(f"{_span(counts)} {reason}" if varies else designs[0].describe_dropped(reason))
    which = "the analysis" if len(analyses) == 1 else "each analysis"
    return [f"{which} left out {joined(items)}"] if items else []


def _tested_taxa(results: Results, analyses: Sequence[Analysis]) -> str:
    n_taxa = [len(analysis.taxa) for analysis in analyses]
    n_tested = [int(analysis.table()["pvalue"].count()) for analysis in analyses]
    clause = f"of {_span(n_taxa)} {'taxon' if max(n_taxa) == 1 else 'taxa'}, {_span(n_tested)}"
    if least := results.parameters.get("min_prevalence"):
        samples = "a cohort's samples" if results.cohorts else "the samples"
        verb = "was" if max(n_tested) == 1 else "were"
        clause += f" {verb} found in at least {100 * least:g}% of {samples} and"
    return f"{clause} could be tested"


def _correction(results: Results, analyses: Sequence[Analysis]) -> str:
    if results.correction is None:
        return f"p-values were not corrected for multiple testing, and were significant at {results.alpha:g}"
    procedure = describe_procedure(results.correction)
    clause = f"p-values were corrected across the tested taxa by {procedure}, at a level of {results.alpha:g}"
    n_contrasts = [len(analysis.contrasts) for analysis in analyses]
    n_any_difference = sum(count > 1 for count in n_contrasts)
    n_families = sum(n_contrasts) + n_any_difference
    return clause if n_families == 1 else f"{clause}, separately for each of the {n_families:,} comparisons"
