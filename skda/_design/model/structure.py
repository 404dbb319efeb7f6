"""The groupings and orders that metadata columns hold. A column that cannot be read is passed over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import rankdata

from skda._arrays import Bools, Floats, Ints
from skda._design.model.coding import MOST_LEVELS
from skda._inputs.metadata.columns import in_days, interpreted
from skda._inputs.metadata.dates import readings
from skda._inputs.metadata.missing import is_missing_number
from skda._messages import held_warnings

_SHORTEST_RUN = 3
_FEWEST_RUNS = 8
# A clock's fraction of distinct values, and their correlation with their ranks. Normal values have 0.98.
_DISTINCT = 0.8
_EVEN = 0.99
#: A number whose rank correlation with the variable is beyond this is taken for a second measurement of it.
_RESTATES = 0.9
# Reading text is slow, so it is tried only if one of the first labels starts as a number or a date does.
_FIRST_LABELS = 5
_MAY_BE_MEASURED = re.compile(r"(?i)\W{0,2}\d|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d")


@dataclass(frozen=True)
class Structure:
    """`values` has a number per observation, or NaN. Unless it is `ordered`, they only name groups."""

    name: str
    values: Floats
    ordered: bool = False
    dates: bool = False
    #: Whether it was named as the time.
    is_time: bool = False
    #: Whether it may be the ground of a refusal. If not, it can still explain another column.
    suspect: bool = True

    @property
    def is_measurement(self) -> bool:
        return not self.dates and bool((self.values % 1 > 0).any())

    @property
    def could_be_axis(self) -> bool:
        """Whether its values may be the rows or the columns of a grid."""
        return self.ordered and not self.dates and self.n_values >= _FEWEST_RUNS

    @property
    def could_be_factor(self) -> bool:
        return not self.is_measurement and self.n_groups <= MOST_LEVELS

    def at(self, rows: Ints) -> "Structure":
        return replace(self, values=self.values[rows])

    @cached_property
    def _known(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def _ranks(self) -> Ints:
        """Of the known values, among the distinct ones."""
        return np.unique(self.values[self._known], return_inverse=True)[1]

    @cached_property
    def n_values(self) -> int:
        return int(self._ranks.max(initial=-1)) + 1

    @property
    def n_groups(self) -> int:
        return self.n_values + len(self.values) - len(self._ranks)

    def _with_the_missing_alone(self, codes: Ints, count: int) -> Ints:
        if len(codes) == len(self.values):
            return codes
        groups = count + np.cumsum(~self._known) - 1
        groups[self._known] = codes
        return groups

    def groups(self) -> Ints:
        """A code for each value."""
        return self._with_the_missing_alone(self._ranks, self.n_values)

    @cached_property
    def _quantiles(self) -> Floats:
        """For each known value, the fraction of them that lie below it."""
        sizes = np.bincount(self._ranks)
        return ((np.cumsum(sizes) - sizes / 2) / len(self._ranks))[self._ranks]

    def runs(self, count: int) -> Ints:
        """A code for each of `count` runs of about equal length. Equal values are in the same one."""
        return self._with_the_missing_alone((self._quantiles * count).astype(np.int64), count)

    def groupings(self) -> Iterator[tuple[Ints, bool]]:
        """Its equal values and, if it is ordered, ever longer runs of them; and whether they are runs."""
        if 1 < self.n_groups < len(self.values):
            yield self.groups(), False
        count = min(len(self._ranks) // _SHORTEST_RUN, self.n_values // 2) if self.ordered else 0
        while count >= _FEWEST_RUNS:
            yield self.runs(count), True
            count //= 2

    @property
    def _is_clock(self) -> bool:
        """Whether it holds dates, or distinct whole numbers that are spread evenly, as a series' days are."""
        if self.dates:
            return True
        if self.n_values < max(_DISTINCT * len(self._ranks), _FEWEST_RUNS) or self.is_measurement:
            return False
        return bool(np.corrcoef(self.values[self._known], self._quantiles)[0, 1] > _EVEN)

    def restates(self, variable: Floats) -> bool:
        """Whether it is a second measurement of a numeric variable, or the variable cut into bins."""
        x = variable[self._known]
        n_distinct = len(np.unique(x))
        if self.dates or self.is_time or n_distinct <= 2 or self.n_values < 2:
            return False
        if self.ordered and abs(np.corrcoef(self._quantiles, rankdata(x))[0, 1]) > _RESTATES:
            return True
        if n_distinct <= self.n_values:
            return False
        low, high = np.full((2, self.n_values), [[np.inf], [-np.inf]])
        np.minimum.at(low, self._ranks, x)
        np.maximum.at(high, self._ranks, x)
        low.sort()
        high.sort()
        # Subjects whose values hardly change do not overlap either, but leave most of the range empty.
        return bool((high[:-1] <= low[1:]).all() and (high - low).sum() > np.ptp(x) / 2)

    def is_smooth_over(self, points: Floats) -> bool:
        """Whether it differs under half as much between the nearest places as between any two."""
        known = self._known & ~np.isnan(points).any(axis=1)
        # A row for each value at each place, in an order that owes nothing to the samples'.
        rows = np.unique(np.column_stack([points, self.values])[known], axis=0)
        values = rows[:, -1]
        if len(np.unique(values)) < 2:
            return False
        nearest = KDTree(rows[:, :-1]).query(rows[:, :-1], k=2)[1]
        other = np.where(nearest[:, 0] == np.arange(len(rows)), nearest[:, 1], nearest[:, 0])
        if self.ordered:
            ranks = rankdata(values)
            return bool(np.mean((ranks - ranks[other]) ** 2) < ranks.var())
        fractions = np.unique(values, return_counts=True)[1] / len(values)
        return bool(np.mean(values != values[other]) < (1 - fractions @ fractions) / 2)

    def trend(self) -> Floats:
        """Rows for a smooth trend along it, with at most a third of the contrasts of its values.

        A trend along a severity may be the variable's own effect. One along a clock cannot, so it has none.
        """
        degree = min((self.n_values - 2) // 3, 3) if self.ordered and not self._is_clock else 0
        if degree < 1:
            return np.empty((0, len(self.values)))
        rows = np.zeros((degree + 1, len(self.values)))
        rows[:, self._known] = np.vander(self._quantiles - 0.5, degree + 1).T
        return rows


def _measured(labels: pd.Series) -> pd.Series | None:
    """Text as numbers or dates, if most of it reads as such. The quickest readings come first."""
    for read in (_as_numbers, _as_iso_dates, _as_dates, _as_interpreted):
        typed = read(labels)
        if typed is not None and typed.dtype.kind in "iufM" and typed.count() > len(labels) / 2:
            return typed
    return None


def _as_numbers(labels: pd.Series) -> pd.Series:
    return pd.to_numeric(labels, errors="coerce")


def _as_iso_dates(labels: pd.Series) -> pd.Series:
    return pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)


def _as_dates(labels: pd.Series) -> pd.Series | None:
    """Where day and month could be swapped, the reading that spans less time is the likelier."""
    found = readings(labels.unique()).values()
    return min(found, key=lambda times: times.max() - times.min()).reindex(labels) if found else None


def _as_interpreted(labels: pd.Series) -> pd.Series | None:
    try:
        with held_warnings():
            return interpreted(labels)
    except ValueError:
        return None


def _ordered(name: str, typed: pd.Series) -> Structure:
    dates = typed.dtype.kind in "mM"
    values = in_days(typed) if dates else typed.to_numpy(dtype=float, na_value=np.nan)
    return Structure(name, np.where(np.isfinite(values), values, np.nan), ordered=True, dates=dates)


def read_structure(column: pd.Series) -> Structure | None:
    """None if the column can neither group nor order the samples."""
    name = str(column.name)
    if column.dtype.kind in "biufmM":
        return _ordered(name, column)
    try:
        codes, levels = pd.factorize(column)
    except TypeError:  # lists or the like
        return None

    if len(levels) > _FEWEST_RUNS and any(
        _MAY_BE_MEASURED.match(str(level)) for level in levels[:_FIRST_LABELS]
    ):
        typed = _measured(pd.Series([str(level).strip() for level in levels], dtype=object))
        if typed is not None:
            of_levels = _ordered(name, typed)
            return replace(of_levels, values=np.append(of_levels.values, np.nan)[codes])

    recurring = np.flatnonzero(np.bincount(codes + 1)[1:] > 1)
    if not len(recurring):
        return None
    missing = [
        code
        for code, level in zip(recurring, levels[recurring], strict=True)
        if is_missing_number(str(level))
    ]
    return Structure(name, np.where(np.isin(codes, np.array([-1, *missing])), np.nan, codes))
