"""Reshuffles of a tested variable that keep the design: its units, its strata, and its time or space."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from skda._arrays import Floats, Ints
from skda._design.model.grouping import joint_codes, varies_in
from skda._design.model.study import Study
from skda._design.series import series_weight
from skda._inference.spatial import MoranEigenvectors

#: A series or a map is moved by the one of this many draws that leaves it least like itself.
_SHIFTS = 5


def _members(codes: Ints) -> list[Ints]:
    """The positions of each code, in the order in which the codes first appear."""
    return list(pd.Series(codes).groupby(pd.factorize(codes)[0]).indices.values())


def _stretched(donor: Ints, length: int) -> Ints:
    return donor[((np.arange(length) + 0.5) * len(donor) / length).astype(int)]


def _shuffled_columns(study: Study) -> list[str]:
    """A time to event moves with its event. Of an interaction, the column that changes least is moved."""
    columns = list(study.model.tested.columns)
    if study.summary.kind == "survival":
        return columns

    def changes(name: str) -> tuple[int, int]:
        return varies_in(study.data[name], study.design.subjects).sum(), study.samples.frame[name].nunique()

    return [min(columns, key=changes)]


class _Map:
    """The `values` of units at `points`, from which others with the same autocorrelation are drawn."""

    def __init__(self, values: Floats, points: Floats) -> None:
        self.values = values - values.mean()
        self._patterns = MoranEigenvectors(points, np.full((1, len(values)), len(values) ** -0.5))

    def draw(self, rng: np.random.Generator) -> Floats:
        if not self._patterns.of(self.values).any():  # all units have the same course
            return rng.random(len(self.values))
        drawn = self._patterns.randomise(self.values, rng, _SHIFTS)
        return drawn[np.abs(drawn @ self.values).argmin()]


class Reshuffler:
    """Says from which of the input's samples each takes its values. `time` has a number for each of them.

    Units swap within their stratum and cohort, and a course is stretched over the visits of the unit
    that takes it. A time series is shifted in a circle. Either is reversed half the time.
    """

    def __init__(self, study: Study, time: Floats | None) -> None:
        design = study.design
        grouping = study.samples.grouping
        self.columns = _shuffled_columns(study)
        self._n_input = len(study.samples.frame)
        order = np.argsort(study.rows)
        if time is not None:
            order = order[np.argsort(time[study.rows[order]], kind="stable")]
        self._rows = study.rows[order]
        self._x = design.x[order]
        self._time = None if time is None else time[self._rows]

        names = list(grouping.cohort)
        blocks = [np.zeros(len(order)), *(factor.codes[study.rows] for factor in grouping.cohort.values())]
        if design.strata is not None:
            names.append(study.summary.strata)
            blocks.append(design.strata)
        self._blocks = joint_codes(blocks)[order]

        repeated = design.clusters.repeated
        self._changes = any(varies_in(study.data[name], design.subjects).any() for name in self.columns)
        is_series = self._changes and series_weight(design) > 0 if repeated else time is not None
        is_series = is_series and design.points is None
        self._shifts = is_series
        self._units = _members(design.subjects[order] if repeated or not is_series else self._blocks)

        self._map = None
        if design.points is not None:
            column = design.x if len(self.columns) > 1 else study.data[self.columns[0]]
            values = np.vstack([rankdata(getattr(column, "codes", column)), design.points])[:, order]
            means = np.column_stack([values[:, visits].mean(axis=1) for visits in self._units])
            self._map = _Map(means[0], means[1:])

        if is_series:
            how = "in time, within subjects" if repeated else "in time"
        elif repeated:
            how = "among subjects' courses" if self._changes else "among subjects"
        else:
            how = "among samples"
        within = f" within {' and '.join(names)}" if names else ""
        self.scheme = f"{' and '.join(self.columns)} {how}{within}"
        if self._map is not None:
            self.scheme += ", as smoothly in space as it was"

    def draw(self, rng: np.random.Generator) -> Ints:
        places = self._shifted(rng) if self._shifts else self._swapped(rng)
        source = np.arange(self._n_input)
        source[self._rows] = self._rows[places]
        return source

    def _swapped(self, rng: np.random.Generator) -> Ints:
        blocks = self._blocks[[visits[0] for visits in self._units]]
        shuffled = rng.permutation(len(blocks))
        takers = np.argsort(blocks, kind="stable")
        if self._map is not None:  # the k-th lowest place of a new map takes the k-th lowest value
            shuffled = shuffled[np.argsort(self._map.values[shuffled], kind="stable")]
            takers = np.lexsort((self._map.draw(rng), blocks))
        donors = shuffled[np.argsort(blocks[shuffled], kind="stable")]
        places = np.arange(len(self._rows))
        for taker, donor in zip(takers, donors, strict=True):
            course = _stretched(self._units[donor], len(self._units[taker]))
            places[self._units[taker]] = course[::-1] if self._changes and rng.random() < 0.5 else course
        return places

    def _shifted(self, rng: np.random.Generator) -> Ints:
        """A small shift, or one by a whole cycle, would keep the true effects."""
        places = np.arange(len(self._rows))
        for visits in self._units:
            x = self._x[visits] - self._x[visits].mean()
            shifts = [self._shift(visits, rng) for _ in range(_SHIFTS)]
            places[visits] = shifts[np.argmin([abs(x @ self._x[shift]) for shift in shifts])]
        return places

    def _shift(self, visits: Ints, rng: np.random.Generator) -> Ints:
        """The samples of one time move together."""
        assert self._time is not None
        starts = np.flatnonzero(np.diff(self._time[visits], prepend=np.nan, append=np.nan))
        moments = [visits[start:end] for start, end in pairwise(starts)]
        donors = np.roll(np.arange(len(moments)), rng.integers(len(moments)))[:: rng.choice([-1, 1])]
        return np.concatenate(
            [_stretched(moments[donor], len(moment)) for moment, donor in zip(moments, donors, strict=True)]
        )
