"""A run's results: a row per subset, rank, variable, cohort, contrast and taxon."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

#: Arrays with a value per row. Text is in object arrays.
Columns = dict[str, np.ndarray]


class RowKey(NamedTuple):
    """What the rows of one test share. A name is empty where the run has none."""

    subset: str
    rank: str
    variable: str
    cohort: str
    #: The contrast's key, or None for the any-difference test of a variable with several contrasts.
    contrast: str | None


@dataclass(eq=False)
class LongTable:
    """It is held as groups of rows, one for each test, with a row per taxon in each.

    Tests differ in their columns, such as ``mean[LEVEL]``, and share some arrays. One DataFrame would
    pad and repeat those, so it is made only on request.
    """

    groups: dict[RowKey, Columns] = field(default_factory=dict)

    def column(self, name: str, keys: Iterable[RowKey]) -> np.ndarray:
        """The values in these groups, end to end."""
        return np.concatenate([self.groups[key][name] for key in keys])

    def set_column(self, name: str, keys: Iterable[RowKey], values: np.ndarray) -> None:
        """`values` are in the order of `column`."""
        start = 0
        for key in keys:
            stop = start + len(self.groups[key]["pvalue"])
            self.groups[key][name] = values[start:stop]
            start = stop


def as_frame(groups: Sequence[Columns], index: pd.Index | None = None) -> pd.DataFrame:
    """A column that a group lacks is NaN there. Text becomes categorical, which h5ad can store."""
    blanks = [np.full(len(group["pvalue"]), np.nan) for group in groups]
    columns = {}
    for name in dict.fromkeys(name for group in groups for name in group):
        values = np.concatenate([group.get(name, blank) for group, blank in zip(groups, blanks, strict=True)])
        columns[name] = pd.Categorical(values) if values.dtype == object else values
    return pd.DataFrame(columns, index)


def constant_columns(size: int, **texts: str) -> Columns:
    return {name: np.array([str(text)], dtype=object).repeat(size) for name, text in texts.items()}
