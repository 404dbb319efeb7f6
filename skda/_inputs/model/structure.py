"""The groupings and orders that a sheet's columns hold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skda._arrays import Floats, Ints
from skda._inputs.sheet.columns import in_days, interpreted
from skda._inputs.sheet.labels import read_subjects
from skda._messages import held_warnings

_SHORTEST_RUN, _FEWEST_RUNS = 3, 8
_GLANCE = 20


@dataclass(frozen=True)
class Structure:
    """`values` has a number per observation, or NaN. Unless it is `ordered`, they only name groups."""

    name: str
    values: Floats
    ordered: bool = False
    dates: bool = False

    @property
    def is_measurement(self) -> bool:
        return not self.dates and bool((self.values % 1 > 0).any())

    def at(self, rows: Ints) -> "Structure":
        return Structure(self.name, self.values[rows], self.ordered, self.dates)

    def places(self) -> tuple[Ints, Floats]:
        """A code for each value, where a missing one is alone, and the share of the values that lie below."""
        known = ~np.isnan(self.values)
        _, codes, sizes = np.unique(self.values[known], return_inverse=True, return_counts=True)
        groups = len(sizes) + np.cumsum(~known) - 1
        groups[known] = codes
        places = np.full(len(known), np.nan)
        places[known] = (np.cumsum(sizes) - sizes / 2)[codes] / known.sum()
        return groups, places

    def groupings(self) -> Iterator[tuple[Ints, bool]]:
        """Its equal values and, if it is ordered, ever longer runs of them; and whether they are runs."""
        groups, places = self.places()
        if groups.max() + 1 < len(groups):
            yield groups, False
        if not self.ordered:
            return
        known = ~np.isnan(places)
        alone = np.cumsum(~known) - 1
        count = min(known.sum() // _SHORTEST_RUN, (groups[known].max(initial=0) + 1) // 2)
        while count >= _FEWEST_RUNS:
            yield np.where(known, places * count, count + alone).astype(np.int64), True
            count //= 2

    def trend(self) -> Floats:
        """Rows for a smooth trend along it, with at most a third of the contrasts of its values."""
        groups, places = self.places()
        known = ~np.isnan(places)
        degree = min((groups[known].max(initial=0) - 1) // 3, 3) if self.ordered else 0
        if degree < 1:
            return np.empty((0, len(groups)))
        return np.where(known, (places - 0.5) ** np.arange(degree + 1)[:, None], 0.0)


def _measured(column: pd.Series) -> pd.Series | None:
    """The column as numbers, dates or durations, if it reads as such."""
    try:
        meant = interpreted(column)
    except ValueError:  # in doubt, as numbers that are stored as text are
        meant = pd.to_numeric(column.astype(object), errors="coerce")
        return meant if 2 * meant.count() > column.count() else None
    return None if isinstance(meant.dtype, pd.CategoricalDtype) else meant


def read_structure(column: pd.Series) -> Structure | None:
    """None if it can group nothing, or cannot be read. Nothing is said of a column that is not in use."""
    name = str(column.name)
    if column.dtype.kind in "biuf":
        return Structure(name, column.to_numpy(dtype=float, na_value=np.nan), ordered=True)
    try:
        with held_warnings():
            distinct = column.dropna().drop_duplicates()
            may_be_measured = len(distinct) > _FEWEST_RUNS and _measured(distinct[:_GLANCE]) is not None
            if may_be_measured and (meant := _measured(column)) is not None:
                if meant.dtype.kind in "mM":
                    return Structure(name, in_days(meant), ordered=True, dates=True)
                return Structure(name, meant.to_numpy(dtype=float, na_value=np.nan), ordered=True)
            if not 1 < len(distinct) < column.count():
                return None
            codes = read_subjects(column).codes
    except (TypeError, ValueError):  # lists or the like
        return None
    return Structure(name, np.where(codes < 0, np.nan, codes))
