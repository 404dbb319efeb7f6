"""What the depth plans of one variable's comparisons did, in sentences."""

import math
from collections.abc import Sequence

import numpy as np

from skda._design.depth import DepthPlan
from skda._inputs.table.scale import NORMALIZATIONS, DepthSource


def describe_plans(plans: Sequence[DepthPlan]) -> list[str]:
    """`plans` may be those of several cohorts."""
    scale = plans[0].design.scale
    sources = list(dict.fromkeys(plan.design.scale.source for plan in plans))
    sentences = [f"The quantity tested was {NORMALIZATIONS[scale.normalization]}."]
    for source in sources:
        sentences.append(source.value if len(sources) == 1 else f"In some cohorts, {source.value.lower()}")
    if changes := describe_changes(plans):
        sentences += changes
    elif sources != [DepthSource.UNKNOWN]:
        sentences.append("No samples were thinned.")
    if scale.size_factor_error:
        sentences.append("The error of the estimated reference was added to each taxon's own.")
    return sentences


def describe_changes(plans: Sequence[DepthPlan]) -> list[str]:
    """A sentence on thinning and one on the floor, where there were any."""
    design = plans[0].design
    several = len(plans) > 1
    sentences = []
    if lost := max(plan.share_lost for plan in plans):
        cost = f"{_percent(lost)} of all reads"
        if several:
            cost = f"up to {cost}, depending on the comparison"
        sentences.append(
            f"To make taxa equally easy to detect at every value of {design.name}, "
            f"the better covered samples were thinned. Thinning cost {cost}."
        )
    if thresholded := [plan for plan in plans if plan.threshold]:
        highest = max(thresholded, key=lambda plan: plan.threshold / np.median(plan.design.scale.total))
        sentences.append(
            f"So that the limit of detection did not follow {design.name}, {_describe_threshold(highest)} "
            f"counted as not found in any sample{', where the threshold was highest' if several else ''}."
        )
    return sentences


def _describe_threshold(plan: DepthPlan) -> str:
    scale = plan.design.scale
    if scale.counted:
        return f"fewer than {math.ceil(plan.threshold):,} reads"
    if scale.normalization == "none":
        return f"a value under {plan.threshold:.2g}"
    return f"a share under about {_percent(plan.threshold / float(np.median(scale.total)))}"


def far_apart(variable: str) -> str:
    return (
        f"Depth differs over twofold with {variable}. The deeper samples were thinned, which does not "
        "undo the effect of a batch. If they were sequenced apart, name the run as a covariate."
    )


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, precision=2, fractional=False, trim="-") + "%"
