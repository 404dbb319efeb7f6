"""The methods paragraph of a run, and its references, from the facts of all its analyses.

It says what a reviewer needs, and cites by DOI so that a copy takes its references along. The details are in
the table of decisions and in each analysis's summary.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from skda._design.model.contrasts import ContrastKind
from skda._design.model.description import DesignSummary
from skda._design.model.facts import (
    FormKind,
    Layout,
    MethodFacts,
    MethodKind,
    NullFacts,
    NullKind,
    Procedure,
    Sensitivity,
    Weighting,
)
from skda._messages import counted, joined, unit_nouns
from skda._results.account import merge_procedures
from skda._results.analysis import Analysis
from skda._results.family import variable_words
from skda._results.overview import describe_samples, main_analyses
from skda._results.sentences import describe_pseudocount, describe_resampling, percent, prose
from skda._results.words import describe_level, describe_procedure, is_benjamini_hochberg

if TYPE_CHECKING:
    from skda._results.results import Results

MOST_WORDS = 250
#: How many names a list may hold, and whether the lesser steps are told. The first that fits is used.
_LEVELS_OF_DETAIL = ((8, True), (3, True), (3, False), (1, False), (0, False))

_ZINQL = "doi:10.3389/fgene.2024.1494401"
_QUASI_LIKELIHOOD = "doi:10.1002/sim.9880"
_TOBIT = "doi:10.1371/journal.pcbi.1014844"
_CAUCHY = "doi:10.1080/01621459.2018.1554485"
_BENJAMINI_HOCHBERG = "doi:10.1111/j.2517-6161.1995.tb02031.x"
_REFERENCES = {
    _ZINQL: "Li et al. (2025). ZINQ-L: a zero-inflated quantile approach for differential abundance analysis "
    "of longitudinal microbiome data. Frontiers in Genetics.",
    _QUASI_LIKELIHOOD: "Shi Y, Li H, Wang C, et al. (2023). A flexible quasi-likelihood model for microbiome "
    "abundance count data. Statistics in Medicine 42(25), 4632–4643.",
    _TOBIT: "Deng J, Chen D, Shen S, et al. (2026). A joint mixture Tobit method with latent microbial "
    "abundance improves detection of microbiome–disease associations in zero-inflated data. PLoS "
    "Computational Biology 22(10), e1014844.",
    _CAUCHY: "Liu Y, Xie J (2020). Cauchy combination test: a powerful test with analytic p-value "
    "calculation under arbitrary dependency structures. Journal of the American Statistical Association "
    "115, 393–402.",
    _BENJAMINI_HOCHBERG: "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical "
    "and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.",
}
_METHOD_CITATIONS = {
    MethodKind.OMNIBUS: [_ZINQL, _QUASI_LIKELIHOOD, _TOBIT, _CAUCHY],
    MethodKind.ZINQL: [_ZINQL],
    MethodKind.QUASI_LIKELIHOOD: [_QUASI_LIKELIHOOD],
    MethodKind.TOBIT: [_TOBIT],
    MethodKind.CUSTOM: [_CAUCHY],
    MethodKind.EXTERNAL: [],
}
_QUANTITIES = {
    "total": "relative abundances",
    "reference": "abundances relative to the typical taxon",
    "spike_in": "absolute abundances, from spike-ins",
    "load": "absolute abundances, from measured loads",
    "none": "abundances normalised beforehand",
}
_SENSITIVITY_TESTS = {
    Sensitivity.CHANGE: "where the adjusting measurement differed with the variable, change scores also had "
    "to be significant",
    Sensitivity.MAIN_EFFECTS: "interactions also had to hold after strong main effects were removed by "
    "subsampling",
}
_COMMUNITY = "the whole community was tested by resampling all taxa's rank scores under the same design"


def methods_paragraph(results: "Results") -> str:
    """As much as fits in `MOST_WORDS`."""
    analyses = main_analyses(results)
    for most, in_detail in _LEVELS_OF_DETAIL:
        text = prose(_clauses(results, analyses, most, in_detail))
        if len(text.split()) <= MOST_WORDS:
            break
    return text


def references(results: "Results") -> list[str]:
    """In full, those that the paragraph cites."""
    procedures = _procedures(main_analyses(results))
    cited = [doi for procedure in procedures for doi in _METHOD_CITATIONS[procedure.method.kind]]
    if results.correction and is_benjamini_hochberg(results.correction):
        cited.append(_BENJAMINI_HOCHBERG)
    return [f"{_REFERENCES[doi]} {doi}" for doi in dict.fromkeys(cited)]


def _procedures(analyses: Sequence[Analysis]) -> list[Procedure]:
    return [analysis.design.procedure for analysis in analyses if analysis.design.procedure]


def _clauses(results: "Results", analyses: Sequence[Analysis], most: int, in_detail: bool) -> Iterator[str]:
    designs = [analysis.design for analysis in analyses]
    yield _question(results, analyses, most)
    yield from _adjustments(results, designs, most)
    if in_detail:
        yield from _left_out(designs)
    yield from dict.fromkeys(describe_pseudocount(each.pseudocount) for each in designs if each.pseudocount)
    yield _tested_taxa(results, analyses, most)
    if procedures := _procedures(analyses):
        whole = merge_procedures(procedures)
        yield from _depth(whole)
        yield _method(whole.method, most)
        yield from _inference(designs, whole, most)
        yield from _within_subjects(designs, most)
        if in_detail:
            yield from _lesser_steps(procedures)
        if results.cohorts:
            yield (
                f"the {len(results.cohorts)} cohorts were analysed separately and pooled by random-effects "
                "meta-analysis, with between-cohort variances shrunk across taxa"
            )
        yield _effects(designs, whole)
    else:  # an earlier release or a plain table kept no facts of the procedure
        if results.method and most:
            yield f"the test was {results.method}"
        if designs[0].unit:
            yield f"the effect is the {designs[0].unit}"
    yield _correction(results, analyses)
    if in_detail and analyses[0].community:
        yield _COMMUNITY


def _named(names: Iterable[str], most: int, noun: str) -> str:
    """The first `most` names or, if that is 0, their number."""
    distinct = list(dict.fromkeys(names))
    return joined(distinct, most) if most else counted(len(distinct), noun)


def _span(counts: Sequence[int]) -> str:
    """As in "12" or "12–15"."""
    lowest, highest = min(counts), max(counts)
    return f"{lowest:,}" if lowest == highest else f"{lowest:,}–{highest:,}"


def _question(results: "Results", analyses: Sequence[Analysis], most: int) -> str:
    designs = [analysis.design for analysis in analyses]
    clause = "differential abundance"
    if results.variables:
        variables = [variable_words(analysis) for analysis in analyses]
        if len(results.variables) == 1:
            variables = [_compared(analyses, most)]
        clause = f"association of each taxon with {_named(variables, most, 'variable')}"
    clause += f" was tested with skda {results.version}".rstrip()
    samples = {describe_samples(design) for design in designs}
    if len(samples) == 1 and most and designs[0].n_samples:
        clause += f" in {samples.pop()}"
    elif designs[0].n_samples:
        clause += f" in {_span([design.n_samples for design in designs])} samples"
        if any(design.n_subjects < design.n_samples for design in designs):
            units = {design.subject for design in designs}
            nouns = unit_nouns(units.pop())[1] if len(units) == 1 else "clusters"
            clause += f" from {_span([design.n_subjects for design in designs])} {nouns}"
    if results.subsets:
        subsets = f"{results.by} ({joined(results.subsets, most)})" if most else "subset"
        clause += f", separately in each {subsets}"
    return clause


def _compared(analyses: Sequence[Analysis], most: int) -> str:
    """One variable, with its contrasts in all subsets."""
    first = analyses[0]
    contrasts = [contrast for analysis in analyses for contrast in analysis.contrasts.values()]
    if {contrast.kind for contrast in contrasts} <= {ContrastKind.SLOPE, ContrastKind.SURVIVAL}:
        return variable_words(first)
    comparisons = list(dict.fromkeys(contrast.words for contrast in contrasts))
    words = "; ".join(comparisons) if len(comparisons) <= most else counted(len(comparisons), "contrast")
    return f"{first.variable} ({words})"


def _adjustments(results: "Results", designs: Sequence[DesignSummary], most: int) -> Iterator[str]:
    if designs[0].layout is None:  # the covariates were not recorded
        return
    covariates = list(dict.fromkeys(name for design in designs for name in design.covariates))
    untested = [name for name in covariates if name not in results.variables]
    items = untested[:most]
    if len(untested) > most:
        items.append(counted(len(untested) - most, "other covariate" if most else "covariate"))
    if len(untested) < len(covariates):
        items.append("the other tested variables")
    if baseline := designs[0].baseline:
        visits = f" ({baseline.column} = {joined(baseline.levels, most)})" if most else ""
        items.append(f"each taxon's baseline value{visits}")
    if designs[0].taxon_covariates:
        items.append("each taxon's value in another table")
    clause = f"tests were adjusted for {joined(items)}" if items else "there were no covariates"
    unadjusted = {name: cohorts for design in designs for name, cohorts in design.unadjusted_cohorts.items()}
    for name, cohorts in unadjusted.items():
        clause += f" ({_named(cohorts, most, 'cohort')} lacked {name}, and so went unadjusted for it)"
    forms = [form for design in designs if design.procedure for form in design.procedure.forms]
    if nonlinear := [form.covariate for form in forms if form.steps or form.kind is not FormKind.LINE]:
        clause += f", with nonlinear terms for {_named(nonlinear, most, 'covariate')} chosen from the data"
    if strata := [design.strata for design in designs if design.strata and design.strata_columns]:
        clause += f"; comparisons were stratified by {_named(strata, most, 'factor')}"
    yield clause


def _left_out(designs: Sequence[DesignSummary]) -> Iterator[str]:
    items = []
    for reason in dict.fromkeys(reason for design in designs for reason in design.dropped):
        counts = [len(design.dropped.get(reason, ())) for design in designs]
        varies = len(set(counts)) > 1
        items.append(f"{_span(counts)} {reason}" if varies else designs[0].describe_dropped(reason))
    if excluded := designs[0].excluded_taxa:
        taxa = counted(len(excluded.names), "excluded taxon", "excluded taxa")
        items.append(f"{taxa} ({percent(excluded.fraction_of_total)} of the total)")
    if items:
        yield f"{'the' if len(designs) == 1 else 'each'} analysis left out {joined(items)}"


def _tested_taxa(results: "Results", analyses: Sequence[Analysis], most: int) -> str:
    n_taxa = [len(analysis.taxa) for analysis in analyses]
    n_tested = [int(analysis.table()["pvalue"].count()) for analysis in analyses]
    clause = f"of {_span(n_taxa)} {'taxon' if max(n_taxa) == 1 else 'taxa'}"
    if results.ranks:
        clause += f" (summed by {_named(results.ranks, most, 'rank')})"
    clause += f", {_span(n_tested)}"
    if least := results.parameters.get("min_prevalence"):
        clause += f" with at least {100 * least:g}% prevalence{' in some cohort' if results.cohorts else ''}"
    clause += " was tested" if max(n_tested) == 1 else " were tested"
    quantity = _QUANTITIES.get(analyses[0].design.normalization)
    return f"{clause}, as {quantity}" if quantity else clause


def _depth(procedure: Procedure) -> Iterator[str]:
    depth = procedure.depth
    steps = []
    if depth.reads_lost:
        lost = f"{'up to ' if depth.n_comparisons > 1 else ''}{percent(depth.reads_lost)}"
        steps.append(f"deeper samples were subsampled (removing {lost} of reads)")
    if depth.threshold:
        steps.append("a common detection threshold was applied")
    if steps:
        yield f"to equalise detection across the samples compared, {joined(steps)}"


def _method(method: MethodFacts, most: int) -> str:
    is_learnt = method.weighting in (Weighting.LEARNT, Weighting.LEARNT_BY_DIRECTION)
    weights = "weights learnt from the other taxa" if is_learnt else "fixed weights"
    combined = f"were joined by a Cauchy combination ({_CAUCHY}) with {weights}"
    name = method.name if most else "the user's own method"
    match method.kind:
        case MethodKind.OMNIBUS:
            parts = "ranks, presence, abundance and spread"
            if method.weights:
                parts = _named((name for name, _ in method.weights), most, "component")
            return (
                f"score tests of {parts}, drawing on zero-inflated quantile ({_ZINQL}), quasi-likelihood "
                f"({_QUASI_LIKELIHOOD}) and mixture Tobit ({_TOBIT}) models, {combined}"
            )
        case MethodKind.CUSTOM:
            return f"score tests from {name} {combined}"
        case MethodKind.ZINQL:
            how = "their smallest p-value" if method.combine == "minp" else "a Cauchy combination"
            quantiles = counted(len(method.quantiles), "quantile")
            return f"the test was ZINQ-L ({_ZINQL}), which joins tests of presence and {quantiles} by {how}"
        case MethodKind.QUASI_LIKELIHOOD:
            return (
                "mean abundance was modelled by quasi-likelihood, with the variance a smooth function of the "
                f"mean ({_QUASI_LIKELIHOOD})"
            )
        case MethodKind.TOBIT:
            model = "mixture Tobit" if method.mixture else "Tobit"
            tested = "abundance and presence" if method.hypothesis == "joint" else method.hypothesis
            return (
                f"a joint {model} model ({_TOBIT}) regressed the variable on latent log abundance, "
                f"testing {tested}"
            )
        case MethodKind.EXTERNAL:
            return f"the test was that of {name}"


def _inference(designs: Sequence[DesignSummary], whole: Procedure, most: int) -> Iterator[str]:
    if not whole.nulls:
        if whole.method.kind is not MethodKind.EXTERNAL:
            yield "p-values came from the test as published"
        return
    users: dict[str, dict[str, None]] = {}
    for design in designs:
        for null in design.procedure.nulls if design.procedure else ():
            users.setdefault(_resampling(null, design), {})[design.variable] = None
    if not most and len(users) > 1:
        nulls = "permutations or other resamplings that suited each variable's design"
    elif len({tuple(names) for names in users.values()}) == 1:
        nulls = " or ".join(users)
    else:
        nulls = joined(f"{words} (for {joined(names, most)})" for words, names in users.items())
    if designs[0].coordinates:
        nulls += ", with variances inflated for spatial autocorrelation (Moran eigenvectors)"
    yield f"p-values came from a saddlepoint approximation to the null distribution under {nulls}"


def _within_subjects(designs: Sequence[DesignSummary], most: int) -> Iterator[str]:
    """Of the variables that change within subjects, which were compared only there."""
    uses = {Layout.WITHIN_SUBJECTS: "only within", Layout.WITHIN_AND_BETWEEN: "both within and between"}
    parts = []
    for layout, words in uses.items():
        alike = [design for design in designs if design.layout is layout and design.procedure]
        within = [facts for design in alike if design.procedure for facts in design.procedure.within]
        if not within or not any(design.procedure and design.procedure.nulls for design in alike):
            continue
        columns = list(alike[0].subject_columns)
        subjects = unit_nouns(columns[-1] if columns and within[0].innermost else alike[0].subject)[1]
        variables = _named((design.variable for design in alike), most, "variable")
        parts.append(f"{words} {subjects}" + (f" for {variables}" if len(alike) < len(designs) else ""))
    if parts:
        yield f"samples were compared {', and '.join(parts)}"


def _resampling(null: NullFacts, design: DesignSummary) -> str:
    """Shorter than in an analysis's own summary."""
    subject, subjects = unit_nouns(design.subject)
    units = f"whole {subjects}" if null.clustered else "samples"
    if null.stratified:
        is_nested = design.strata in design.subject_columns
        units += f" within {unit_nouns(design.strata)[1] if is_nested else 'strata'}"
    match null.kind:
        case NullKind.LABEL_PERMUTATION | NullKind.RESIDUAL_PERMUTATION | NullKind.INTERACTION_PERMUTATION:
            return f"permutation of {units}"
        case NullKind.MARTINGALE_PERMUTATION:
            return f"permutation of Cox martingale residuals among {units}"
        case NullKind.SERIES:
            series = f"each {subject}'s time series" if null.clustered else "the time series"
            return f"resampling within {series}, allowing for autocorrelation"
    return describe_resampling(null, design.subject)


def _lesser_steps(procedures: Sequence[Procedure]) -> Iterator[str]:
    if any(procedure.method.pooled for procedure in procedures):
        yield "small comparisons also had moderated t-tests, with resamples pooled across taxa"
    for test in dict.fromkeys(test for procedure in procedures for test in procedure.sensitivity_tests):
        yield _SENSITIVITY_TESTS[test]
    if any(procedure.any_difference for procedure in procedures):
        yield "overall tests of several groups or terms used Simes' method"


def _effects(designs: Sequence[DesignSummary], whole: Procedure) -> str:
    """What the effect is, and how its interval was made."""
    kind = whole.method.kind
    others = [design for design in designs if design.kind != "survival"]
    effects = []
    if others and kind in (MethodKind.OMNIBUS, MethodKind.CUSTOM):
        effects += [
            "fold changes in abundance (robust M-estimates, zeros included)",
            "odds ratios of presence",
        ]
    elif others and others[0].unit:
        effects.append(f"the {others[0].unit}")
    if len(others) < len(designs):
        effects.append("Cox hazard ratios per SD of log abundance")
    if kind is MethodKind.EXTERNAL:
        return "effects and intervals are that method's own"
    if not whole.nulls:
        return f"effects are {joined(effects)}, with 95% confidence intervals from the same model"
    return (
        f"effects are {joined(effects)}, with 95% Wald confidence intervals whose limit nearer the null was "
        "adjusted to agree with that effect's score test"
    )


def _correction(results: "Results", analyses: Sequence[Analysis]) -> str:
    level = describe_level(results.correction, results.alpha)
    clause = f"taxa were called significant {level}"
    if not results.correction:
        return clause
    if len(analyses) > 1 or len(analyses[0].contrasts) > 1:
        clause += " within each comparison"
    if not is_benjamini_hochberg(results.correction):
        return f"{clause}, by {describe_procedure(results.correction)}"
    weighted = ", with weights learnt from taxa of like prevalence" * (results.correction == "fdr_weighted")
    return f"{clause} (Benjamini–Hochberg{weighted}; {_BENJAMINI_HOCHBERG})"
