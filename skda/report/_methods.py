"""A methods paragraph for the analysis that was run, and its references."""

import math
from collections.abc import Callable, Iterable, Sequence

from skda._messages import counted, joined
from skda._results.analysis import Analysis
from skda._results.results import Results
from skda._results.words import describe_procedure
from skda.report._families import Family, main_analyses, variable_words
from skda.report._findings import strongest
from skda.report._ranges import merge_alike, split_sentences
from skda.report._scopes import by_scope, in_scope
from skda.report._study import adjustments, describe_samples

_REFERENCES = {
    "Li et al. 2025": "Li et al. (2025). ZINQ-L: a zero-inflated quantile approach for differential "
    "abundance analysis of longitudinal microbiome data. Frontiers in Genetics. "
    "doi:10.3389/fgene.2024.1494401",
    "Shi et al. 2023": "Shi Y, Li H, Wang C, et al. (2023). A flexible quasi-likelihood model for microbiome "
    "abundance count data. Statistics in Medicine 42(25), 4632–4643. doi:10.1002/sim.9880",
    "Deng et al. 2026": "Deng J, Chen D, Shen S, et al. (2026). A joint mixture Tobit method with latent "
    "microbial abundance improves detection of microbiome–disease associations in zero-inflated data. "
    "PLoS Computational Biology 22(10), e1014844. doi:10.1371/journal.pcbi.1014844",
    "Liu and Xie 2020": "Liu Y, Xie J (2020). Cauchy combination test: a powerful test with analytic p-value "
    "calculation under arbitrary dependency structures. Journal of the American Statistical Association "
    "115, 393–402. doi:10.1080/01621459.2018.1554485",
    "Ding and Li 2019": "Ding P, Li F (2019). A bracketing relationship between difference-in-differences "
    "and lagged-dependent-variable adjustment. Political Analysis 27, 605–615.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, "
    "289–300. doi:10.1111/j.2517-6161.1995.tb02031.x",
}
_ANY_DIFFERENCE = (
    "The p-value for any difference was Simes' combination of the tests of each group against the rest."
)
_COMMUNITY = (
    "The community as a whole was tested by joining all taxa's rank scores and referring them to random "
    "redrawings of the variable under the same design, without correction across comparisons; its R² is the "
    "share of the variance in the taxa's ranks that the variable explained beyond the covariates."
)
_MOST_SCOPES = 8
_MOST_NAMED = 8


def describe_methods(results: Results, families: Sequence[Family]) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites. What did the work has described itself."""
    stages: list[Callable[[Analysis], Iterable[str]]] = [
        _left_out,
        lambda analysis: split_sentences(analysis.design.depth),
        lambda analysis: [_filter(results, analysis)],
        lambda analysis: split_sentences(
            analysis.design.method or f"Each was analysed with {results.method}."
        ),
        _inference,
    ]
    has_community = any(math.isfinite(family.community[0]) for family in strongest(families, _MOST_NAMED))
    sentences = [
        f"Differential abundance was tested with skda {results.version}.",
        *_questions(results),
        *([f"Taxa were summed by {joined(results.ranks)}."] if results.ranks else []),
        *(sentence for stage in stages for sentence in _said_once(results, stage)),
        _correction(results, len(families)),
        *([_COMMUNITY] if has_community else []),
    ]
    text = " ".join(dict.fromkeys(sentences))
    return text, [reference for cited, reference in _REFERENCES.items() if cited in text]


def _left_out(analysis: Analysis) -> list[str]:
    counts = joined(map(analysis.design.describe_dropped, analysis.design.dropped))
    return [f"The analysis left out {counts}."] if counts else []


def _inference(analysis: Analysis) -> list[str]:
    design = analysis.design
    notes = [note for note in design.notes if note not in design.depth]
    return split_sentences(
        design.with_unit_names(design.inference),
        *notes,
        _ANY_DIFFERENCE if len(analysis.contrasts) > 1 else "",
    )


def _said_once(results: Results, say: Callable[[Analysis], Iterable[str]]) -> list[str]:
    merged = merge_alike({analysis: list(say(analysis)) for analysis in main_analyses(results)})
    return _scoped(by_scope(results, merged.__getitem__))


def _scoped(scopes: dict[str, list[str]]) -> list[str]:
    """What holds for all, then one sentence for each set of analyses that has something of its own."""
    sentences = scopes.pop("")
    for scope in list(scopes)[:_MOST_SCOPES]:
        sentences.append(in_scope(scope, scopes[scope]))
    if len(scopes) > _MOST_SCOPES:
        sentences.append("The report's section on the design gives such details for the other analyses.")
    return sentences


def _compared(analyses: Sequence[Analysis]) -> str:
    """One variable, with its contrasts in all subsets."""
    analysis = analyses[0]
    comparisons = list(
        dict.fromkeys(contrast.words for one in analyses for contrast in one.contrasts.values())
    )
    if comparisons == [f"per unit of {analysis.variable}"] or analysis.design.kind == "survival":
        return variable_words(analysis)
    if analysis.design.kind == "interaction" and len(comparisons) <= _MOST_NAMED:
        return f"{analysis.variable} ({'; '.join(comparisons)})"  # each has a comma of its own
    return f"{analysis.variable} ({joined(comparisons, _MOST_NAMED)})"


def _questions(results: Results) -> list[str]:
    """Variables that share their samples and covariates share a sentence."""
    by_variable: dict[str, dict[str, Analysis]] = {}
    for analysis in main_analyses(results):
        by_variable.setdefault(analysis.variable, {}).setdefault(analysis.subset, analysis)
    shared: dict[str, list[str]] = {}
    for subsets in by_variable.values():
        analyses = list(subsets.values())
        shared.setdefault(_setting(results, analyses), []).append(_compared(analyses))
    sentences = []
    for setting, variables in list(shared.items())[:_MOST_SCOPES]:
        each = "each of " if len(variables) > 1 else ""
        sentences.append(f"Association with {each}{joined(variables, _MOST_NAMED)} was tested {setting}.")
    if len(shared) > _MOST_SCOPES:
        sentences.append("The report's section on the design gives the samples of the other variables.")
    return sentences


def _setting(results: Results, analyses: Sequence[Analysis]) -> str:
    """The samples and covariates of one variable, which has an analysis in each subset."""
    setting = f"in {describe_samples(results, analyses[0])}"
    if analyses[0].subset:
        sizes = [f"{analysis.subset} ({describe_samples(results, analysis)})" for analysis in analyses]
        setting = f"separately in each {results.parameters['by']}, namely {joined(sizes, _MOST_NAMED)}"
    covariates = dict.fromkeys(name for analysis in analyses for name in adjustments(results, analysis))
    return (
        f"{setting}, adjusting for {joined(covariates)}" if covariates else f"{setting}, without covariates"
    )


def _filter(results: Results, analysis: Analysis) -> str:
    n_tested = int(analysis.table()["pvalue"].count())
    taxa = counted(len(analysis.taxa), "taxon", "taxa")
    verb = "was" if n_tested == 1 else "were"
    if not (least := results.parameters.get("min_prevalence")):
        return f"Of {taxa}, {n_tested:,} could be tested."
    samples = "a cohort's samples" if results.cohorts else "the samples"
    return (
        f"Of {taxa}, {n_tested:,} {verb} found in at least {100 * least:g}% of {samples} and could be tested."
    )


def _correction(results: Results, n_families: int) -> str:
    if results.correction is None:
        return f"P-values were not corrected for multiple testing, and were significant at {results.alpha:g}."
    apart = f", separately for each of the {n_families:,} comparisons" if n_families > 1 else ""
    procedure = describe_procedure(results.correction)
    level = f"at a level of {results.alpha:g}"
    return f"P-values were corrected across the tested taxa by {procedure}, {level}{apart}."
