"""The most prevalent taxa, from which covariates' functional forms and dependence are estimated."""

from collections.abc import Iterable

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._inputs.table.values import Table

MOST_COMMON_TAXA = 100
_MOST_IN_COMMUNITY = 1000
_FEWEST_IN_COMMUNITY = 30
_MOST_CELLS = 2_000_000


def common_taxa(table: Table, cohorts: Iterable[Ints], allowed: Bools | bool = True) -> Floats:
    """Return the most prevalent taxa's values, as taxa × samples. Each cohort's rows have their own taxa."""
    common = np.zeros((min(MOST_COMMON_TAXA, len(table.taxa)), table.n))
    for rows in cohorts:
        taxa = commonest(table, rows, allowed, len(common))
        common[: len(taxa), rows] = table.take(rows, taxa)
    return common


def n_community_taxa(n_samples: int) -> int:
    """How many taxa the community test and its ordination take: fewer in a large study, to bound memory."""
    return int(np.clip(_MOST_CELLS // max(n_samples, 1), _FEWEST_IN_COMMUNITY, _MOST_IN_COMMUNITY))


def commonest(table: Table, rows: Ints, allowed: Bools | bool, most: int) -> Ints:
    """The positions of the `allowed` taxa that are found in most of `rows`, the commonest first."""
    found, totals = table.taxon_sums(rows)
    found *= allowed
    # Ties are broken by abundance, so that the order of the columns does not matter.
    order = np.lexsort((-totals.astype(np.float32), -found))[:most]
    return order[found[order] > 0]
