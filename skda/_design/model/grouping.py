"""How samples are grouped, and which of the groups are the independent units for a variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cmp_to_key
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools, Ints
from skda._design.basis import cells_of
from skda._design.model.arguments import per_sample
from skda._design.model.coding import MOST_LEVELS
from skda._design.model.terms import find_column
from skda._inputs.metadata.labels import read_subjects
from skda._spelling import option

# Strata that are this many, or this many pairs, do better as units than with a coefficient each.
_MANY_STRATA = 100
_MANY_PAIRS = 20

Factors = Mapping[str, pd.Categorical]


def joint_codes(columns: Sequence[Any]) -> Ints:
    """A code for each combination of values."""
    return cells_of([getattr(column, "codes", column) for column in columns])


def varies_in(values: Any, codes: Ints) -> np.ndarray:
    """For each group, whether `values` differ within it."""
    values = getattr(values, "codes", values)
    last = np.zeros(codes.max() + 1, np.int64)
    last[codes] = np.arange(len(codes))
    return np.bincount(codes, values != values[last[codes]]) > 0


@dataclass(frozen=True)
class Membership:
    """A code per sample for its unit of inference and for its stratum, and the columns behind them."""

    name: str = ""
    subjects: Ints | None = None
    strata_name: str = ""
    strata: Ints | None = None
    #: How many levels of nested units lie outside it.
    level: int = 0

    def subset(self, keep: Bools) -> "Membership":
        subjects = None if self.subjects is None else self.subjects[keep]
        strata = None if self.strata is None else self.strata[keep]
        return replace(self, subjects=subjects, strata=strata)


@dataclass(frozen=True)
class Grouping:
    """Each factor has a value per sample. `subjects` are nested, the outermost first."""

    subjects: Factors = field(default_factory=dict)
    strata: Factors = field(default_factory=dict)
    cohort: Factors = field(default_factory=dict)

    @property
    def factors(self) -> Factors:
        return {**self.cohort, **self.strata, **self.subjects}

    def nested_codes(self, rows: Ints) -> list[Ints]:
        """A code per sample at each level. A label means something only within its outer units and cohort."""
        columns = [factor.codes[rows] for factor in (*self.cohort.values(), *self.subjects.values())]
        return [joint_codes(columns[: k + 1]) for k in range(len(self.cohort), len(columns))]

    def inner_codes(self, rows: Ints, unit: str) -> Ints | None:
        """Those of the innermost subjects, unless they are the `unit` of inference themselves."""
        if not self.subjects or unit == list(self.subjects)[-1]:
            return None
        return self.nested_codes(rows)[-1]

    def clusters(self, rows: Ints, tested: Sequence[Any], level: int | None = None) -> Membership:
        """`tested` are the columns of the tested term, at `rows`. By default they choose the `level`."""
        strata = {name: factor.codes[rows] for name, factor in self.strata.items()}
        name = ""
        subjects = None
        k = 0
        if self.subjects:
            names = list(self.subjects)
            levels = self.nested_codes(rows)
            k = _level_of_inference(levels, tested) if level is None else level
            name = names[k]
            subjects = levels[k]
            if k:
                strata[names[k - 1]] = levels[k - 1]
        if not strata:
            return Membership(name, subjects)
        codes = joint_codes(list(strata.values()))
        strata_name = " and ".join(strata)
        sets = joint_codes([*(factor.codes[rows] for factor in self.cohort.values()), codes])
        if _are_matched_sets(sets, subjects, tested):
            return Membership(strata_name, sets)
        if codes.max() >= MOST_LEVELS:
            raise ValueError(
                f"There are {codes.max() + 1} strata of {strata_name}, and at most {MOST_LEVELS} can be "
                f"fitted. Name matched sets or families with {option('subject')}."
            )
        return Membership(name, subjects, strata_name, codes, k)


def _level_of_inference(levels: list[Ints], tested: Sequence[Any]) -> int:
    """The outermost level within which a tested column is constant, or else the innermost.

    It goes further out for as long as the outer units do better as units than as strata.
    """
    counts = [codes.max() + 1 for codes in levels]
    # At each level, the units within which the most constant of the tested columns varies.
    mixed = [min((varies_in(column, codes) for column in tested), key=np.sum) for codes in levels]
    if mixed[-1].any():
        return next((k for k, count in enumerate(counts) if count >= _MANY_PAIRS), len(levels) - 1)
    k = next(k for k, clusters in enumerate(mixed) if not clusters.any())
    while k:
        # As strata, outer units that hold one value count for nothing.
        in_mixed_unit = mixed[k - 1][levels[k - 1]]
        comparisons = len(np.unique(levels[k][in_mixed_unit])) - mixed[k - 1].sum()
        if comparisons >= counts[k - 1] and not _better_as_units(counts[k - 1], counts[k]):
            break
        k -= 1
    return k


def _better_as_units(strata: int, clusters: int) -> bool:
    return strata > _MANY_STRATA or (strata >= _MANY_PAIRS and clusters <= 2 * strata)


def _are_matched_sets(strata: Ints, subjects: Ints | None, tested: Sequence[Any]) -> bool:
    """Whether many small strata all hold the same mix of values, so that they need no adjusting for."""
    subjects = np.arange(len(strata)) if subjects is None else subjects
    sizes = np.bincount(strata)
    if not _better_as_units(len(sizes), subjects.max() + 1) or varies_in(strata, subjects).any():
        return False
    cells = joint_codes(tested)
    fractions = (np.bincount(strata, cells == k) / sizes for k in range(cells.max() + 1))
    return all(np.ptp(fraction) < 1e-9 for fraction in fractions)


def column_names(value: Any, frame: pd.DataFrame) -> list[str] | None:
    """The names in an argument that may instead hold a value for each sample."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        return None
    are_columns = len(value) != len(frame) or all(find_column(name, frame.columns) for name in set(value))
    return list(dict.fromkeys(value)) if are_columns and len(value) <= frame.shape[1] else None


def _read_factors(value: Any, frame: pd.DataFrame, role: str, labelled: bool) -> dict[str, pd.Categorical]:
    if value is None or value is False:
        return {}
    if value is True:
        raise ValueError(f"{option(role)} must name a column, not be True.")
    names = column_names(value, frame)
    columns = (per_sample(item, frame, role, labelled) for item in ([value] if names is None else names))
    return {str(column.name): read_subjects(column) for column in columns if column is not None}


def _outermost_first(subjects: Factors) -> Factors:
    """Keep the given order, unless the labels show that an earlier column lies within a later one."""

    def lies_within(inner: str, outer: str) -> bool:
        known = (subjects[inner].codes >= 0) & (subjects[outer].codes >= 0)
        return bool(known.any()) and not varies_in(subjects[outer][known], subjects[inner].codes[known]).any()

    def compare(first: str, second: str) -> int:
        return lies_within(first, second) - lies_within(second, first)

    return {name: subjects[name] for name in sorted(subjects, key=cmp_to_key(compare))}


def read_grouping(
    frame: pd.DataFrame, subject: Any, strata: Any = None, cohort: Any = None, labelled: bool = True
) -> Grouping:
    """Each argument is a column's name, several names, or a value per sample."""
    grouping = Grouping(
        _outermost_first(_read_factors(subject, frame, "subject", labelled)),
        _read_factors(strata, frame, "strata", labelled),
        _read_factors(cohort, frame, "cohort", labelled),
    )
    if len(grouping.cohort) > 1:
        raise ValueError(f"{option('cohort')} must name one column.")
    return grouping
