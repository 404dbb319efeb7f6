"""The commonest taxa, which show what the samples have in common: covariates' shapes, and dependence."""

from collections.abc import Iterable

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._inputs.table.values import Table

MOST_COMMON_TAXA = 100


def common_taxa(table: Table, cohorts: Iterable[Ints], allowed: Bools | bool = True) -> Floats:
    """Their values, taxa × samples, the commonest first. Each set of rows in `cohorts` has its own taxa."""
    common = np.zeros((min(MOST_COMMON_TAXA, len(table.taxa)), table.n))
    for rows in cohorts:
        found = table.count_positive(rows) * allowed
        fewest = max(np.sort(found)[-len(common)], 1)
        candidates = np.flatnonzero(found >= fewest)
        if not len(candidates):
            continue
        # Ties are broken by abundance, so that the order of the columns does not matter.
        totals = [
            chunk.sum(axis=1) for chunk in table.chunks(rows, candidates, len(common), found[candidates])
        ]
        order = np.lexsort((-np.concatenate(totals).astype(np.float32), -found[candidates]))[: len(common)]
        columns, places = np.unique(candidates[order], return_inverse=True)
        common[: len(columns), rows] = next(table.chunks(rows, columns, len(columns)))[places]
    return common
