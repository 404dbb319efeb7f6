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
    against_rest = [findings for comparison, findings in pairs if comparison.key is None]
    whole = _any_difference(against_rest, contrasts) if against_rest else found[0]
    return dict([(None, whole), *contrasts.items()])


def _any_difference(against_rest: list[Findings], contrasts: Mapping[str, Findings]) -> Findings:
    n_taxa = len(against_rest[0].pvalue)
    # The levels' findings go one below another. `places` is levels × taxa.
    places = np.arange(n_taxa * len(against_rest)).reshape(-1, n_taxa)
    # Only what has one value per taxon, since levels may be tested on different samples.
    tests = [
        Findings(each.status, each.pvalue, components=each.components, driver=each.driver, error=each.error)
        for each in against_rest
    ]
    stacked = gather(zip(places, tests, strict=True), places.size)
    # Where no level was tested, the status given must not depend on their order.
    status_order = pd.factorize(stacked.status, sort=True)[0]
    ranking = np.where(np.isnan(stacked.pvalue), 2.0 + status_order, stacked.pvalue)
    strongest_level = ranking[places].argmin(axis=0)
    strongest = stacked.select(places[strongest_level, np.arange(n_taxa)])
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
