"""What an analysis did, in the words of the objects that did it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from skda._inputs.model.description import DesignSummary
from skda._messages import warn
from skda._methods.comparison import Comparison


def with_account(summary: DesignSummary, comparisons: Sequence[Comparison], n_taxa: int) -> DesignSummary:
    """A study's summary, with the method, null model and depth plan by which `n_taxa` taxa were tested."""
    run = [comparison for comparison in comparisons if comparison.design.obstacle is None]
    if not run:
        return replace(summary, smallest_pvalue=1.0)
    of_whole_variable = [comparison for comparison in run if comparison.key is None] or run
    plans = [comparison.plan for comparison in run]
    for warning in [warning for plan in plans if (warning := plan.warning())][:1]:
        warn(warning)
    curved = dict.fromkeys(name for plan in plans for name in plan.design.curves)
    inference = [
        of_whole_variable[0].method.describe_inference(n_taxa),
        *(f"The covariate {name} was fitted as a curve." for name in curved),
    ]
    nulls = [comparison.method.null for comparison in of_whole_variable]
    log_labellings = max(null.log_labellings if null else math.inf for null in nulls)
    return replace(
        summary,
        method=run[0].method.describe(n_taxa),
        inference=" ".join(inference),
        depth=" ".join(dict.fromkeys(sentence for plan in plans for sentence in plan.describe())),
        notes=[*summary.notes, *next(filter(None, (plan.describe_changes() for plan in plans)), [])],
        smallest_pvalue=min(1.0, 2 * math.exp(-log_labellings)),
    )
