"""What an analysis did, in the words of the objects that did it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from skda._design.depth_words import describe_changes, describe_plans, far_apart
from skda._design.design import Design
from skda._design.forms import describe_forms
from skda._design.model.description import DesignSummary
from skda._messages import joined, listed, warn
from skda._route.comparison import Comparison


def with_account(summary: DesignSummary, comparisons: Sequence[Comparison], n_taxa: int) -> DesignSummary:
    """A study's summary, with the method, null model and depth plan by which `n_taxa` taxa were tested."""
    run = [comparison for comparison in comparisons if comparison.design.skip_reason is None]
    for comparison in comparisons:
        if comparison.design.skip_reason and comparison.design.forms:
            warn(_too_close_to_test(comparison.design))
            break
    if not run:
        return replace(summary, smallest_pvalue=1.0)
    of_whole_variable = [comparison for comparison in run if comparison.key is None] or run
    plans = [comparison.plan for comparison in run]
    if any(plan.far for plan in plans):
        warn(far_apart(summary.variable))
    inference = [
        of_whole_variable[0].describe_inference(n_taxa),
        *form_sentences([plan.design for plan in plans]),
    ]
    nulls = [comparison.method.null for comparison in of_whole_variable]
    log_permutations = max(null.log_permutations if null else math.inf for null in nulls)
    return replace(
        summary,
        method=run[0].method.describe(n_taxa),
        inference=" ".join(inference),
        depth=" ".join(describe_plans(plans)),
        notes=[*summary.notes, *describe_changes(plans)],
        smallest_pvalue=min(1.0, 2 * math.exp(-log_permutations)),
    )


def form_sentences(designs: Sequence[Design]) -> list[str]:
    """The comparisons of a variable's levels may differ in a covariate's shape."""
    forms: dict[str, dict[str, None]] = {}
    for design in designs:
        for name, words in describe_forms(design).items():
            forms.setdefault(name, {})[words] = None
    covariates: dict[str, list[str]] = {}
    for name, found in forms.items():
        words = " or ".join(found)
        if len(found) > 1:
            words += ", depending on the comparison"
        covariates.setdefault(words, []).append(name)
    return [
        f"The covariate {names[0]} was fitted as {words}."
        if len(names) == 1
        else f"The covariates {joined(names, 8)} were each fitted as {words}."
        for words, names in covariates.items()
    ]


def _too_close_to_test(design: Design) -> str:
    name = next(iter(design.forms))
    return (
        f"{design.name} cannot be told apart from {listed(design.forms)}, fitted as "
        f"{design.forms[name].words}, and was not tested. If a straight line will do, write I({name})."
    )
