"""The test of a whole variable, from those of its comparisons."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skda._inference.combine import simes
from skda._inference.intervals import Estimate
from skda._route.comparison import Comparison
from skda._route.direction import MIXED
from skda._route.findings import OK, Findings, gather


def by_contrast(comparisons: Sequence[Comparison], found: Sequence[Findings]) -> dict[str | None, Findings]:
    """Each contrast's findings by its key, and under None those of the whole variable.

    With each level against the rest, the variable's p-value is Simes' combination over them, which does
    not depend on the reference. Without, it is its first contrast's.
    """
    pairs = list(zip(comparisons, found, strict=True))
    contrasts = {comparison.key: findings for comparison, findings in pairs if comparison.key is not None}
    directions = [findings for comparison, findings in pairs if comparison.key is None]
    whole = any_difference(directions, contrasts) if directions else found[0]
    return dict([(None, whole), *contrasts.items()])


def any_difference(directions: list[Findings], contrasts: Mapping[str, Findings]) -> Findings:
    size = len(directions[0].pvalue)
    places = np.arange(size * len(directions)).reshape(-1, size)
    stacked = gather(zip(places, directions, strict=True), places.size)
    # Where no level was tested, the reason given must not depend on their order.
    reasons = pd.factorize(stacked.status, sort=True)[0]
    order = np.where(np.isnan(stacked.pvalue), 2.0 + reasons, stacked.pvalue)
    strongest = stacked.select(order[places].argmin(axis=0) * size + places[0])
    with np.errstate(all="ignore"):
        pvalue = simes(stacked.pvalue[places.T])
        components = {
            name: Estimate(simes(found.pvalue[places.T])) for name, found in stacked.components.items()
        }
    effects = {
        level: found.main.effect
        for level, found in contrasts.items()
        if found.main and found.main.effect is not None
    }
    return Findings(
        strongest.status,
        pvalue,
        components=components,
        direction=_common_direction(list(contrasts.values()), strongest.status == OK),
        driver=strongest.driver,
        error=strongest.error,
        level_effects=effects,
    )


def _common_direction(contrasts: list[Findings], tested: np.ndarray) -> np.ndarray | None:
    """Against the reference: that of the significant contrasts if they agree, or else of the strongest."""
    known = [found for found in contrasts if found.direction is not None]
    if not known:
        return None
    pvalues = np.nan_to_num([found.pvalue for found in known], nan=2.0)
    directions = np.array([found.direction for found in known])
    lead = directions[pvalues.argmin(axis=0), np.arange(len(tested))]
    disputed = ((pvalues < 0.05) & (directions != lead)).any(axis=0)
    return np.where(tested, np.where(disputed, MIXED, lead), np.nan)
