"""The groupings and orders that metadata columns hold. A column that cannot be read is passed over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats, Ints
from skda._inputs.metadata.columns import in_days, interpreted
from skda._inputs.metadata.dates import readings
from skda._inputs.metadata.missing import is_missing_number
from skda._messages import held_warnings

_SHORTEST_RUN = 3
_FEWEST_RUNS = 8
# A clock's fraction of distinct values, and their correlation with their ranks. Normal values have 0.98.
_DISTINCT = 0.8
_EVEN = 0.99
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

    @property
    def is_measurement(self) -> bool:
        return not self.dates and bool((self.values % 1 > 0).any())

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
