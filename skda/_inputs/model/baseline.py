"""Which samples are baselines, and whose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skda._arrays import Bools, Ints
from skda._inputs.model.coding import label, read_column
from skda._inputs.model.grouping import Grouping, joint_codes
from skda._inputs.model.model import describe_levels, find_holders
from skda._inputs.model.terms import require_column
from skda._inputs.sheet.labels import read_subjects
from skda._spelling import option


@dataclass(frozen=True)
class Baseline:
    """Row i of `weights` averages the baseline samples of sample i, and is empty if it has none."""

    column: str
    level: str
    #: The column that tells a subject's periods apart, if there is one.
    period: str | None
    later: Ints
    weights: sparse.csr_array
    visit_unknown: Bools

    @property
    def lacking(self) -> dict[str, Bools]:
        without = np.diff(self.weights.indptr) == 0
        return {self.column: self.visit_unknown, "baseline sample": without & ~self.visit_unknown}

    def describe(self) -> str:
        period = "" if self.period is None else f" of the same {self.period}"
        return (
            f"Each taxon was adjusted for its own presence and log abundance in the subject's sample at "
            f"{self.column} = {self.level}{period}, and the other samples were analysed."
        )


def _read_argument(frame: pd.DataFrame, baseline: Any) -> tuple[str, str, list[str]]:
    if isinstance(baseline, dict) and len(baseline) == 1:
        (baseline,) = baseline.items()
    if not isinstance(baseline, tuple | list) or len(baseline) not in (2, 3):
        raise ValueError(
            f"{option('baseline')} must be a column and its level, such as ('visit', 'before'), and "
            f"optionally a column of periods; got {baseline!r}."
        )
    column, level = require_column(baseline[0], frame.columns, "baseline"), label(baseline[1])
    if not find_holders(frame, [column], [level]):
        raise ValueError(f"Unknown baseline level {level!r}. {describe_levels(frame, [column])}")
    return column, level, [require_column(name, frame.columns, "period") for name in baseline[2:]]


def _find_period(
    frame: pd.DataFrame, names: Sequence[str], subjects: Ints, first: Bools, later: Bools
) -> Any:
    """The column by which most later samples have exactly one baseline, if it is better than none."""

    def matched(name: str | None) -> int:
        codes = subjects if name is None else joint_codes([subjects, read_subjects(frame[name])])
        return int((np.bincount(codes, first)[codes[later]] == 1).sum())

    best = max([None, *names] if 2 * matched(None) < later.sum() else [None], key=matched)
    return best if 2 * matched(best) >= later.sum() else None


def read_baseline(
    frame: pd.DataFrame, baseline: Any, grouping: Grouping, usable: Bools, in_model: Sequence[str]
) -> Baseline:
    """A subject's several baselines are averaged, unless a column `in_model` shows their periods."""
    column, level, periods = _read_argument(frame, baseline)
    if not grouping.subjects:
        raise ValueError(f"{option('baseline')} needs {option('subject')}, to find each sample's baseline.")
    visits = pd.Series(read_column(frame[column], as_factor=True))
    is_first, n = (visits == level).to_numpy(), len(frame)
    if (is_first | visits.isna()).all():
        raise ValueError(f"Every sample has {column} = {level}, so none is left to analyse.")
    subjects, first = grouping.nested_codes(np.arange(n))[-1], is_first & usable
    others = [name for name in in_model if name != column and name in frame]
    period = periods[0] if periods else _find_period(frame, others, subjects, first, ~is_first)
    codes = subjects
    if period is not None:
        codes = joint_codes([subjects, known := read_subjects(frame[period])])
        first &= known.codes >= 0
    members = sparse.csr_array((np.ones(n), (np.arange(n), codes)))
    shares = 1 / np.bincount(codes, first)[codes[first]]
    averages = sparse.csr_array((shares, (codes[first], np.flatnonzero(first))), members.shape[::-1])
    later = np.flatnonzero(~is_first)
    return Baseline(column, level, period, later, members @ averages, visits.isna().to_numpy())
