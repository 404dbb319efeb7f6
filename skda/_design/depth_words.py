"""What the depth plans of one variable's comparisons did, in sentences."""

from collections.abc import Sequence

import numpy as np

from skda._design.depth import DepthPlan
from skda._design.scale import NORMALIZATIONS, DepthSource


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
    if scale.divisor_error:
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
            thinned = sum(plan.share_lost > 0 for plan in plans)
            cost = f"up to {_percent(lost)} of the reads, in {thinned} of {len(plans)} comparisons"
        sentences.append(
            f"To make taxa equally easy to detect at every value of {design.name}, "
            f"the better covered samples were thinned. Thinning cost {cost}."
        )
    if floor := max(plan.floor for plan in plans):
        height = _percent(floor) if design.scale.normalization == "total" else f"{floor:.2g}"
        sentences.append(
            f"The limit of detection followed {design.name}, so in every sample an abundance under "
            f"a floor was taken as not found. The floor was {f'at most {height}' if several else height}."
        )
    return sentences


def far_apart(variable: str) -> str:
    return (
        f"Depth differs over twofold with {variable}. The deeper samples were thinned, which does not "
        "undo the effect of a batch. If they were sequenced apart, name the run as a covariate."
    )


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, precision=2, fractional=False, trim="-") + "%"
