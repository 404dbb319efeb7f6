"""The facts of what an analysis did, gathered from the objects that did it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from skda._design.depth import DepthPlan
from skda._design.forms import covariate_forms
from skda._design.model.description import DesignSummary
from skda._design.model.facts import (
    AnyDifference,
    DepthFacts,
    Layout,
    MethodFacts,
    Procedure,
    Sensitivity,
    Threshold,
    ThresholdUnit,
)
from skda._messages import listed, warn
from skda._results.sentences import describe_form, with_sentences
from skda._route.comparison import Comparison


def with_account(summary: DesignSummary, comparisons: Sequence[Comparison], n_taxa: int) -> DesignSummary:
    """A study's summary, with the procedure by which `n_taxa` taxa were tested."""
    _warn_of(comparisons, summary.variable)
    run = [comparison for comparison in comparisons if comparison.design.skip_reason is None]
    if not run:
        return with_sentences(replace(summary, smallest_pvalue=1.0))
    against_rest = [comparison for comparison in run if comparison.key is None]
    nulls = [comparison.method.null for comparison in against_rest or run]
    log_permutations = max(null.log_permutations if null else math.inf for null in nulls)
    procedure = Procedure(
        method=run[0].method.facts(n_taxa),
        nulls=tuple(dict.fromkeys(null.facts() for null in nulls if null)),
        depth=merge_depths([_depth_facts(comparison.plan) for comparison in run]),
        forms=tuple(
            dict.fromkeys(form for comparison in run for form in covariate_forms(comparison.plan.design))
        ),
        sensitivity_tests=_sensitivity_tests(summary, run[0]),
        any_difference=_any_difference(summary) if against_rest else None,
        within=tuple(replace(each.within, contrast=each.key) for each in run if each.within and each.key),
    )
    smallest_pvalue = min(1.0, 2 * math.exp(-log_permutations))
    return _completed(replace(summary, procedure=procedure, smallest_pvalue=smallest_pvalue))


def with_meta_account(
    summary: DesignSummary, cohorts: Mapping[str, DesignSummary], method: MethodFacts
) -> DesignSummary:
    """A study's summary, with the procedures of its `cohorts`, whose results `method` combined."""
    accounts = list(cohorts.values())
    procedure = replace(
        merge_procedures([account.procedure for account in accounts if account.procedure]),
        method=replace(method, pooled=None),  # a small cohort's pooled tests are not used
        cohorts=tuple(cohorts),
    )
    kinds_of_values = sorted({account.abundance for account in accounts}, reverse=True)
    one_sided = math.prod(account.smallest_pvalue / 2 for account in accounts)
    summary = replace(
        summary,
        procedure=procedure,
        normalization=accounts[0].normalization,
        abundance=" and ".join(kinds_of_values),
        smallest_pvalue=2 * one_sided,
    )
    return _completed(summary)


def _completed(summary: DesignSummary) -> DesignSummary:
    """With the layout that its tests used, and its sentences."""
    within = summary.procedure.within if summary.procedure else ()
    if summary.layout is Layout.WITHIN_SUBJECTS and not all(each.only_within for each in within):
        summary = replace(summary, layout=Layout.WITHIN_AND_BETWEEN)
    return with_sentences(summary)


def merge_procedures(procedures: Sequence[Procedure]) -> Procedure:
    """All that any of them did, in an order that does not depend on theirs."""
    nulls = {null for procedure in procedures for null in procedure.nulls}
    forms = {form for procedure in procedures for form in procedure.forms}
    any_differences = (procedure.any_difference for procedure in procedures)
    return replace(
        procedures[0],
        nulls=tuple(sorted(nulls)),
        depth=merge_depths([procedure.depth for procedure in procedures]),
        forms=tuple(sorted(forms)),
        within=tuple(sorted(each for procedure in procedures for each in procedure.within)),
        any_difference=next(filter(None, any_differences), None),
    )


def merge_depths(depths: Sequence[DepthFacts]) -> DepthFacts:
    thresholds = [depth.threshold for depth in depths if depth.threshold]
    return DepthFacts(
        sources=tuple(sorted({source for depth in depths for source in depth.sources})),
        reads_lost=max(depth.reads_lost for depth in depths),
        threshold=max(thresholds, key=lambda threshold: threshold.relative, default=None),
        n_comparisons=sum(depth.n_comparisons for depth in depths),
        size_factor_error=any(depth.size_factor_error for depth in depths),
    )


def _depth_facts(plan: DepthPlan) -> DepthFacts:
    scale = plan.design.scale
    return DepthFacts(
        sources=(scale.source,),
        reads_lost=plan.share_lost,
        threshold=_threshold(plan) if plan.threshold else None,
        n_comparisons=1,
        size_factor_error=bool(scale.size_factor_error),
    )


def _threshold(plan: DepthPlan) -> Threshold:
    scale = plan.design.scale
    relative = plan.threshold / float(np.median(scale.total))
    if scale.counted:
        return Threshold(math.ceil(plan.threshold), ThresholdUnit.READS, relative)
    if scale.normalization == "none":
        return Threshold(plan.threshold, ThresholdUnit.AS_GIVEN, relative)
    return Threshold(relative, ThresholdUnit.RELATIVE_ABUNDANCE, relative)


def _sensitivity_tests(summary: DesignSummary, comparison: Comparison) -> tuple[Sensitivity, ...]:
    tests = []
    if summary.baseline or summary.taxon_covariates:
        tests.append(Sensitivity.CHANGE)
    if comparison.subsamples_main_effects:
        tests.append(Sensitivity.MAIN_EFFECTS)
    return tuple(tests)


def _any_difference(summary: DesignSummary) -> AnyDifference:
    if summary.kind == "interaction":
        return AnyDifference.CELLS_AGAINST_REST
    return AnyDifference.LEVELS_AGAINST_REST if summary.per_level else AnyDifference.COLUMNS


def _warn_of(comparisons: Iterable[Comparison], variable: str) -> None:
    for comparison in comparisons:
        design = comparison.design
        if design.skip_reason and design.forms:
            name, first = next(iter(design.forms.items()))
            warn(
                f"{design.name} cannot be told apart from {listed(design.forms)}, fitted as "
                f"{describe_form(first.facts)}, and was not tested. "
                f"If a straight line will do, write I({name})."
            )
            break
    if any(comparison.plan.far for comparison in comparisons):
        warn(
            f"Depth differs over twofold with {variable}. The deeper samples were subsampled, which does "
            "not undo the effect of a batch. If they were sequenced apart, name the run as a covariate."
        )
