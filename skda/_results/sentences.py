"""The facts of an analysis in words.

Most functions return clauses, which begin with a common word in lower case and have no full stop,
so that a caller can put "For donor, " before one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from skda._design.model.checks import FEW_CLUSTERS, few_outer_units
from skda._design.model.description import DesignSummary
from skda._design.model.facts import (
    AnyDifference,
    BaselineVisits,
    CovariateForm,
    DepthFacts,
    FormKind,
    Layout,
    MethodFacts,
    MethodKind,
    NullFacts,
    NullKind,
    Procedure,
    Pseudocount,
    Sensitivity,
    Threshold,
    ThresholdUnit,
    Weighting,
)
from skda._inputs.table.scale import NORMALIZATIONS, DepthSource
from skda._messages import counted, joined, listed, unit_nouns
from skda._results.within import within_clauses

DEPTH_SOURCES = {
    DepthSource.UNKNOWN: "sequencing depth was not known",
    DepthSource.GIVEN: "sequencing depth came from the metadata",
    DepthSource.TOTALS: "sequencing depth was each sample's total",
    DepthSource.SMALLEST: "sequencing depth was inferred from each sample's smallest values",
}
_TOBIT_HYPOTHESES = {
    "abundance": "the slope on abundance was tested",
    "presence": "the shift between presence and absence was tested",
    "joint": "the slope on abundance and the shift between presence and absence were tested jointly",
}
_SENSITIVITY_TESTS = {
    Sensitivity.CHANGE: "where the measurement that a taxon was adjusted for appeared to differ with the "
    "variable, the change from it also had to be significant (after Ding and Li 2019)",
    Sensitivity.MAIN_EFFECTS: "where two factors both appeared to change a taxon, their interaction also had "
    "to hold once their main effects were removed by subsampling",
}
_ANY_DIFFERENCE = {
    AnyDifference.LEVELS_AGAINST_REST: "each group against the rest",
    AnyDifference.CELLS_AGAINST_REST: "each cell of the interaction against the rest",
    AnyDifference.COLUMNS: "each column of the term",
}
_MOST_NAMED = 8


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def prose(clauses: Iterable[str]) -> str:
    return " ".join(map(sentence, clauses))


def with_sentences(design: DesignSummary) -> DesignSummary:
    """A copy whose attributes of text say what its facts hold."""
    design = replace(
        design,
        design=_layout(design),
        notes=list(map(sentence, note_clauses(design))),
        cautions=_cautions(design),
    )
    procedure = design.procedure
    if procedure is None:
        return design
    return replace(
        design,
        method=prose(method_clauses(design, procedure.method)),
        inference=prose([*inference_clauses(design, procedure), *form_clauses(procedure.forms)]),
        depth=prose(depth_clauses(procedure.depth, design.normalization, design.variable)),
    )


def _layout(design: DesignSummary) -> str:
    subject, subjects = unit_nouns(design.subject)
    repeated = f"repeated measures; {design.variable}"
    return {
        None: "",
        Layout.INDEPENDENT: "independent samples",
        Layout.BETWEEN_SUBJECTS: f"{repeated} differs between {subjects}",
        Layout.WITHIN_SUBJECTS: f"{repeated} changes within {subjects}",
        Layout.WITHIN_AND_BETWEEN: f"{repeated} differs between {subjects} and within them",
        Layout.ONE_SERIES: "one time series",
        Layout.SERIES_PER_SUBJECT: f"{repeated} changes within each {subject}'s time series",
    }[design.layout]


def _cautions(design: DesignSummary) -> list[str]:
    subject, subjects = unit_nouns(design.subject)
    cautions = []
    if design.layout is Layout.SERIES_PER_SUBJECT:
        cautions.append(
            f"The results hold for the {design.n_subjects} {subjects} that were followed, and not for "
            f"{subjects} in general."
        )
    else:
        for level in design.small_groups:
            size = counted(design.per_level[level][1], subject, subjects)
            cautions.append(f"Group {level!r} has only {size}, so its results rest on very few.")
    if design.outer_unit and design.n_subjects < FEW_CLUSTERS:
        cautions.append(few_outer_units(design.subject, design.n_subjects))
    return cautions


def note_clauses(design: DesignSummary) -> list[str]:
    """The units, the strata, and what was done to the table before it was tested."""
    clauses = []
    if design.strata:
        clauses.append(f"samples were compared only within the {design.n_strata} strata of {design.strata}")
    clauses += within_clauses(design)
    if design.effect_differs_by_unit:
        clauses.append(
            f"the taxa's association with {design.variable} differed from one {design.subject} to another"
        )
    if len(design.subject_columns) > 1:
        nesting = " within ".join(reversed(design.subject_columns))
        clauses.append(f"with {nesting}, the unit of inference was {design.subject}")
    if design.baseline:
        clauses += _baseline_clauses(design.baseline)
    if design.taxon_covariates:
        tables = listed(design.taxon_covariates)
        clauses.append(f"each taxon was adjusted for its own presence and log abundance in {tables}")
    if design.pseudocount:
        clauses.append(describe_pseudocount(design.pseudocount))
    if excluded := design.excluded_taxa:
        clauses.append(
            f"before totals were formed, {counted(len(excluded.names), 'taxon', 'taxa')} with "
            f"{excluded.fraction_of_total:.1%} of the table's total were taken out: {listed(excluded.names)}"
        )
    if reference := design.reference_taxa:
        clauses.append(
            f"changes are relative to the typical taxon, for which {reference.n_chosen} of the "
            f"{reference.n_candidates} most prevalent taxa stood. They may all have risen or fallen "
            "together: only a measured load or a spike-in shows absolute change"
        )
    if design.untested_cohorts:
        clauses.append(f"cohorts {listed(design.untested_cohorts, 20)} could not test the variable")
    for covariate, cohorts in design.unadjusted_cohorts.items():
        clauses.append(f"cohorts {listed(cohorts, 20)} lacked {covariate} and were not adjusted for it")
    if design.untested_variables:
        clauses.append(f"the variables {listed(design.untested_variables, 20)} could not be tested")
    if design.procedure and design.procedure.cohorts:
        clauses += _meta_analysis_clauses(design.procedure.cohorts)
    return clauses


def describe_pseudocount(pseudocount: Pseudocount) -> str:
    values = " or ".join(f"{value:g}" for value in pseudocount.values)
    return f"a pseudocount{f' of {values}' if values else ''} was taken off"


def _baseline_clauses(baseline: BaselineVisits) -> list[str]:
    source = "the subject's sample" if len(baseline.levels) == 1 else "the mean of the subject's samples"
    visits = f"{baseline.column} = {joined(baseline.levels)}"
    if baseline.period:
        visits += f" of the same {baseline.period}"
    later = "only later samples were analysed"
    if baseline.n_earlier:
        later += f", which left out {counted(baseline.n_earlier, 'earlier sample')}"
    return [f"each taxon was adjusted for its own presence and log abundance in {source} at {visits}", later]


def _meta_analysis_clauses(cohorts: Sequence[str]) -> list[str]:
    return [
        f"each of {len(cohorts)} cohorts ({joined(cohorts)}) was analysed alone, and their z-scores were "
        "pooled in a random-effects meta-analysis, with weights from each cohort's size and the taxon's "
        "prevalence, and a variance between cohorts that was borrowed across taxa",
        "heterogeneity was tested by Cochran's Q",
    ]


def method_clauses(design: DesignSummary, method: MethodFacts) -> list[str]:
    match method.kind:
        case MethodKind.OMNIBUS:
            return [
                "each taxon had an omnibus test of ranks, presence, location and spread, with scores from "
                "a rank test, a zero-inflated quantile model (Li et al. 2025), a flexible quasi-likelihood "
                "model (Shi et al. 2023) and a mixture Tobit model (Deng et al. 2026)",
                *_combination(method),
                _effect(design),
            ]
        case MethodKind.CUSTOM:
            return [
                f"each taxon was tested with the scores of {method.name}",
                *_combination(method),
                _effect(design),
            ]
        case MethodKind.ZINQL:
            levels = ", ".join(f"{level:g}" for level in method.quantiles)
            how = "their smallest p-value" if method.combine == "minp" else "a truncated Cauchy combination"
            return [
                "each taxon was tested with ZINQ-L (Li et al. 2025), which joins tests of presence and of "
                f"the {levels} quantiles of abundance by {how}"
            ]
        case MethodKind.QUASI_LIKELIHOOD:
            return [
                "each taxon was tested with a quasi-likelihood model of mean abundance, whose variance is a "
                "smooth function of the mean that is learnt from the data (Shi et al. 2023)"
            ]
        case MethodKind.TOBIT:
            zeros = "structural or below a detection limit" if method.mixture else "below a detection limit"
            return [
                "each taxon was tested with a joint Tobit model, which regresses the variable on latent log "
                f"abundance and takes each zero as {zeros} (Deng et al. 2026)",
                _TOBIT_HYPOTHESES[method.hypothesis],
            ]
        case MethodKind.EXTERNAL:
            return [f"each taxon was tested with {method.name}"]


def _combination(method: MethodFacts) -> list[str]:
    if method.weighting is Weighting.PRIOR:
        weights = "the prior weights"
    elif method.weighting is Weighting.FIXED:
        weights = f"fixed weights ({', '.join(f'{name} {weight:g}' for name, weight in method.weights)})"
    else:
        weights = "weights that were learnt from the other taxa"
    clauses = [
        f"components were joined by a truncated Cauchy combination (after Liu and Xie 2020), with {weights}"
    ]
    if method.weighting is Weighting.LEARNT_BY_DIRECTION:
        clauses.append("increases and decreases had their own weights")
    return clauses


def _effect(design: DesignSummary) -> str:
    if design.kind == "survival":
        return (
            "the effect was the log hazard ratio per standard deviation of log abundance in a Cox model, "
            "with zeros at half the taxon's smallest abundance"
        )
    return (
        "the effect was the log fold change that, once divided out, left no association with "
        "log(1 + abundance / twice its geometric mean where present)"
    )


def inference_clauses(design: DesignSummary, procedure: Procedure) -> list[str]:
    """How p-values were found."""
    clauses = []
    if design.kind == "survival":
        clauses.append(
            "the outcome was each sample's martingale residual from a Cox model of the covariates, with "
            "Efron's handling of ties"
        )
    if procedure.nulls:
        resamplings = dict.fromkeys(describe_resampling(null, design.subject) for null in procedure.nulls)
        clauses.append("p-values came from score tests, by a saddlepoint approximation")
        clauses.append(f"the null distribution was that over {', or over '.join(resamplings)}")
        if design.coordinates:
            clauses.append(
                "its variance was inflated for spatial autocorrelation in "
                f"{' and '.join(design.coordinates)}, as estimated from each score's spectrum over "
                "Moran's eigenvectors"
            )
    elif procedure.method.kind is MethodKind.EXTERNAL:
        clauses.append("p-values came from that estimator's own test")
    else:
        clauses.append("p-values came from the test as published")
    if pooled := procedure.method.pooled:
        resamples = "sign flips" if pooled.kind is NullKind.SIGN_FLIP else "permutations"
        clauses.append(
            "as the study was small, log abundance, its level where present, and presence were also tested "
            "by t statistics with variances shrunk to the table's median, against "
            f"{resamples} pooled over all tested taxa"
        )
    clauses += [_SENSITIVITY_TESTS[test] for test in procedure.sensitivity_tests]
    if procedure.any_difference:
        tests = _ANY_DIFFERENCE[procedure.any_difference]
        clauses.append(f"the p-value for any difference was Simes' combination of the tests of {tests}")
    return clauses


def describe_resampling(null: NullFacts, subject_column: str) -> str:
    subject, subjects = unit_nouns(subject_column)
    units = f"whole {subjects}" if null.clustered else "samples"
    if null.stratified:
        units += " within strata"
    sign_flips = f"sign flips of each {subject}'s contribution"
    match null.kind:
        case NullKind.LABEL_PERMUTATION:
            return f"permutations of the variable among {units}, given the covariates"
        case NullKind.RESIDUAL_PERMUTATION:
            return (
                f"permutations of the variable's residuals among {units}, with a variance that could "
                "depend on the covariates"
            )
        case NullKind.MARTINGALE_PERMUTATION:
            return (
                f"permutations of the martingale residuals among {units}, with a variance that followed "
                "the expected number of events"
            )
        case NullKind.INTERACTION_PERMUTATION:
            return f"permutations of each interacting factor among {units}, given the others"
        case NullKind.SIGN_FLIP:
            return sign_flips
        case NullKind.SERIES:
            series = f"each {subject}'s time series" if null.clustered else "the time series"
            text = (
                f"resamplings of the variable within {series}, with the variance inflated for autocorrelation"
            )
            if null.series_weight < 1:
                text += f" ({null.series_weight:.0%} of the weight), and over {sign_flips} (the rest)"
            return text


def describe_form(form: CovariateForm) -> str:
    if form.kind is FormKind.FACTOR:
        return f"a factor with {form.n_levels} levels"
    words = "a curve" if form.kind is FormKind.CURVE else "a straight line"
    if not form.steps:
        return words
    places = joined(f"{value:.6g}" for value in form.steps)
    return f"{words} with {'a step' if len(form.steps) == 1 else 'steps'} at {places}"


def form_clauses(forms: Iterable[CovariateForm]) -> list[str]:
    """Covariates of the same form share a clause."""
    sharing: dict[str, list[str]] = {}
    for form in forms:
        sharing.setdefault(describe_form(form), []).append(form.covariate)
    return [
        f"the covariate {names[0]} was fitted as {words}"
        if len(names) == 1
        else f"the covariates {joined(names, _MOST_NAMED)} were each fitted as {words}"
        for words, names in sharing.items()
    ]


def scale_clauses(normalization: str, sources: Sequence[DepthSource]) -> list[str]:
    """The quantity that was tested, and where its depth came from."""
    where = "in some cohorts or subsets, " if len(sources) > 1 else ""
    depths = [where + DEPTH_SOURCES[source] for source in sources]
    return [f"the quantity tested was {NORMALIZATIONS[normalization]}", *depths]


def depth_clauses(depth: DepthFacts, normalization: str, variable: str) -> list[str]:
    clauses = scale_clauses(normalization, depth.sources)
    if changes := subsampling_clauses(depth, variable):
        clauses += changes
    elif depth.sources != (DepthSource.UNKNOWN,):
        clauses.append("no samples were subsampled")
    if depth.size_factor_error:
        clauses.append("the error of the estimated reference was added to each taxon's own")
    return clauses


def subsampling_clauses(depth: DepthFacts, variable: str) -> list[str]:
    """One on subsampling and one on the detection threshold, where there were any."""
    clauses = []
    if depth.reads_lost:
        clauses.append(
            f"to make taxa equally easy to detect at every value of {variable}, the deeper samples were "
            f"subsampled, which cost {describe_reads_lost(depth)}"
        )
    if depth.threshold:
        where = ", where the threshold was highest" if depth.n_comparisons > 1 else ""
        clauses.append(
            f"so that the limit of detection did not follow {variable}, "
            f"{describe_threshold(depth.threshold)} counted as not found in any sample{where}"
        )
    return clauses


def describe_reads_lost(depth: DepthFacts) -> str:
    lost = f"{percent(depth.reads_lost)} of all reads"
    return lost if depth.n_comparisons == 1 else f"up to {lost}, depending on the comparison"


def describe_threshold(threshold: Threshold) -> str:
    if threshold.unit is ThresholdUnit.READS:
        return f"fewer than {threshold.value:,.0f} reads"
    if threshold.unit is ThresholdUnit.AS_GIVEN:
        return f"a value under {threshold.value:.2g}"
    return f"a relative abundance under about {percent(threshold.value)}"


def percent(fraction: float) -> str:
    return np.format_float_positional(100 * fraction, precision=2, fractional=False, trim="-") + "%"
