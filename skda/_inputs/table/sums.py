"""A table at each of the ranks that are tested."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools, Ints
from skda._inputs.table.lineage import rank_name
from skda._inputs.table.ranks import group_taxa, sum_groups
from skda._inputs.table.values import Table
from skda._spelling import option


@dataclass(frozen=True)
class Rank:
    """The taxa as given, with the name "", or their sums. `groups` gives each input taxon's sum, or -1."""

    name: str
    annotations: pd.DataFrame
    groups: Ints | None = None

    @property
    def taxa(self) -> pd.Index:
        return self.annotations.index

    def sum(self, table: Table) -> Table:
        return table if self.groups is None else Table(sum_groups(table, self.groups), n_jobs=table.n_jobs)

    def without(self, taxa: Bools) -> "Rank":
        """Leave `taxa`, such as spike-ins and excluded ones, out of the sums."""
        if self.groups is None or not taxa.any():
            return self
        groups = self.groups.copy()
        groups[taxa] = -1
        remaining = np.unique(groups[groups >= 0])
        renumbered = np.where(groups < 0, -1, np.searchsorted(remaining, groups))
        return Rank(self.name, self.annotations.iloc[remaining], renumbered)


def read_ranks(table: Table, annotations: pd.DataFrame, rank: Any) -> list[Rank]:
    if rank is None:
        table.check_counted_once()
        return [Rank("", annotations.copy())]
    names = dict.fromkeys(map(rank_name, rank if pd.api.types.is_list_like(rank) else [rank]))
    if not names:
        raise ValueError(f"{option('rank')} names no rank.")
    grouped = {name: group_taxa(table, annotations, name) for name in names}
    return [Rank(name, lineages, groups) for name, (groups, lineages) in grouped.items()]
