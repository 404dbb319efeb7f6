"""Which samples are baselines, whose they are, and which samples come after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._design.model.coding import label, read_column
from skda._design.model.facts import BaselineVisits
from skda._design.model.grouping import Grouping, joint_codes
from skda._design.model.model import describe_levels, find_holders
from skda._design.model.terms import require_column
from skda._inputs.metadata.labels import read_subjects
from skda._inputs.metadata.order import numbers_in, rising_order
from skda._messages import joined, listed
from skda._spelling import option


@dataclass(frozen=True)
class Baseline:
    """Row i of `weights` averages the baseline samples of sample i, and is empty if it has none."""

    column: str
    levels: list[str]
    #: The column that tells a subject's periods apart, if there is one.
    period: str | None
    #: The samples that are outcomes, and the number that came too early to be.
    later: Ints
    n_earlier: int
    weights: sparse.csr_array
    visit_unknown: Bools

    @property
    def lacking(self) -> dict[str, Bools]:
        without = np.diff(self.weights.indptr) == 0
        return {self.column: self.visit_unknown, "baseline sample": without & ~self.visit_unknown}

    @property
    def visits(self) -> BaselineVisits:
        return BaselineVisits(self.column, tuple(self.levels), self.period or "", int(self.n_earlier))


def _read_argument(frame: pd.DataFrame, baseline: Any) -> tuple[str, list[str], str | None]:
    """The column of visits, its levels that are baselines, and any column of periods."""
    if isinstance(baseline, dict) and len(baseline) == 1:
        (baseline,) = baseline.items()
    if not isinstance(baseline, tuple | list) or len(baseline) not in (2, 3):
        raise ValueError(
            f"{option('baseline')} must be a column and its level or levels, such as ('visit', 'before') or "
            f"('visit', [1, 2]), and optionally a column of periods; got {baseline!r}."
        )
    column = require_column(baseline[0], frame.columns, "baseline")
    given = baseline[1] if pd.api.types.is_list_like(baseline[1]) else [baseline[1]]
    levels = list(dict.fromkeys(map(label, given)))
    if not levels:
        raise ValueError(f"{option('baseline')} names no level. {describe_levels(frame, [column])}")
    for level in levels:
        if not find_holders(frame, [column], [level]):
            raise ValueError(f"Unknown baseline level {level!r}. {describe_levels(frame, [column])}")
    period = require_column(baseline[2], frame.columns, "period") if len(baseline) == 3 else None
    return column, levels, period


def _find_period(
    frame: pd.DataFrame, names: Sequence[str], subjects: Ints, baselines: Bools, others: Bools, most: int
) -> str | None:
    """The column by which most other samples have from one to `most` baselines, if none is not enough."""

    def matched(name: str | None) -> int:
        codes = subjects if name is None else joint_codes([subjects, read_subjects(frame[name])])
        count = np.bincount(codes, baselines)[codes[others]]
        return int(((count > 0) & (count <= most)).sum())

    if 2 * matched(None) >= others.sum():
        return None
    best = max([None, *names], key=matched)
    return best if 2 * matched(best) >= others.sum() else None


def _not_after(places: Floats, baselines: Bools, groups: Ints) -> Bools:
    """Whether each sample's place is at or before that of the last baseline in its group."""
    last = pd.Series(np.where(baselines, places, np.nan)).groupby(groups).transform("max")
    return places <= last.to_numpy()


def _order_of_visits(column: pd.Series, visits: pd.Series) -> Floats | None:
    """Each sample's place in the order of visits, if the column was given one or has numbers or dates."""
    order = rising_order(column, list(visits.dropna().unique()))
    if order is None:
        return None
    return visits.astype(object).map({visit: k for k, visit in enumerate(order)}).to_numpy(float)


def _earlier_by_labels(column: str, visits: pd.Series, levels: list[str]) -> Bools:
    """Without an order, one other visit is the later one, and numbered ones count from the baseline."""
    others = sorted(set(visits.dropna()).difference(levels))
    numbers = numbers_in(others)
    if len(others) > 1 and not numbers:
        raise ValueError(
            f"Only visits after the baseline are analysed, and nothing shows which of {listed(others, 20)} "
            f"in {column!r} those are. Name a column of times with {option('time')}, number the visits, or "
            "make the column an ordered Categorical."
        )
    return visits.isin([visit for visit, number in numbers.items() if number[0] < 0]).to_numpy()


def _averages(groups: Ints, baselines: Bools) -> sparse.csr_array:
    """Samples × samples: each row averages the baselines in that sample's group."""
    n = len(groups)
    members = sparse.csr_array((np.ones(n), (np.arange(n), groups)))
    weights = 1 / np.bincount(groups, baselines)[groups[baselines]]
    return members @ sparse.csr_array(
        (weights, (groups[baselines], np.flatnonzero(baselines))), members.shape[::-1]
    )


def read_baseline(
    frame: pd.DataFrame,
    baseline: Any,
    grouping: Grouping,
    usable: Bools,
    in_model: Sequence[str],
    time: pd.Series | None = None,
) -> Baseline:
    """A subject's several baselines are averaged, unless a column `in_model` shows their periods."""
    column, levels, period = _read_argument(frame, baseline)
    if not grouping.subjects:
        raise ValueError(f"{option('baseline')} needs {option('subject')}, to find each sample's baseline.")
    visits = pd.Series(read_column(frame[column], as_factor=True))
    is_baseline = visits.isin(levels).to_numpy()
    unknown = visits.isna().to_numpy()
    subjects = grouping.nested_codes(np.arange(len(frame)))[-1]
    if period is None:
        names = [name for name in in_model if name != column and name in frame]
        period = _find_period(frame, names, subjects, is_baseline & usable, ~is_baseline, len(levels))
    periods = np.zeros(len(frame), int) if period is None else read_subjects(frame[period]).codes
    groups = subjects if period is None else joint_codes([subjects, read_subjects(frame[period])])

    if (places := _order_of_visits(frame[column], visits)) is not None:
        earlier = _not_after(places, is_baseline, groups)
    elif time is not None and time.name != column:
        earlier = _not_after(time.to_numpy(), is_baseline, groups)
    else:
        earlier = _earlier_by_labels(column, visits, levels)
    earlier = earlier & ~is_baseline
    if (is_baseline | earlier | unknown).all():
        raise ValueError(f"No sample comes after {column} = {joined(levels)}, so none is left to analyse.")
    weights = _averages(groups, is_baseline & usable & (periods >= 0))
    later = np.flatnonzero(~is_baseline & ~earlier)
    return Baseline(column, levels, period, later, int(earlier.sum()), weights, unknown)
