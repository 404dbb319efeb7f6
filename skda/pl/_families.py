"""Results in the one form that plots and the report read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from skda._inputs.sheet.labels import label
from skda._messages import listed
from skda._results.names import short_names


@dataclass(frozen=True, eq=False)
class Family:
    """One test of each taxon of one rank: a contrast, or, if `overall`, the test for any difference."""

    table: pd.DataFrame
    words: str = ""
    unit: str = ""
    presence_unit: str = ""
    variable: str = ""
    rank: str = ""
    level: str = ""
    reference: str = ""
    overall: bool = False
    can_discover: bool = True
    cohorts: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def numbers(self, column: str) -> pd.Series:
        """NaN where the results have no such column."""
        return (
            self.table[column].astype(float) if column in self.table else pd.Series(np.nan, self.table.index)
        )

    def text(self, column: str) -> pd.Series:
        """Empty where the results have no such column or value."""
        if column not in self.table:
            return pd.Series("", self.table.index, dtype=object)
        return self.table[column].astype(object).where(self.table[column].notna(), "")

    @property
    def title(self) -> str:
        """The words, with the variable if they do not name it."""
        is_named = re.search(rf"(?<!\w){re.escape(self.variable)}(?!\w)", self.words) or not self.variable
        return self.words if is_named else f"{self.variable}, {self.words}"

    @property
    def ranked(self) -> pd.Index:
        """The tested taxa by p-value or, where the design cannot give a discovery, by size of effect."""
        pvalues, sizes = self.numbers("pvalue"), -self.numbers("effect").abs()
        order = np.lexsort((sizes, pvalues) if self.can_discover else (pvalues, sizes))
        return self.table.index[order[pvalues.notna().to_numpy()[order]]]

    @property
    def significant(self) -> pd.Series:
        return self.numbers("significant") == 1


@dataclass(frozen=True, eq=False)
class Results:
    """The families of a run. A variable's overall test stands before its contrasts."""

    families: Sequence[Family]
    annotations: pd.DataFrame

    @property
    def main(self) -> Family:
        return self.families[0]

    @property
    def contrasts(self) -> list[Family]:
        return [family for family in self.families if not family.overall]

    @cached_property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(family.variable for family in self.families))

    def names(self, taxa: pd.Index) -> list[str]:
        return short_names(self.annotations.reindex(taxa))

    def only(self, kind: str, wanted: object) -> Self:
        """The families of one variable or rank, by default the first."""
        known = list(dict.fromkeys(getattr(family, kind) for family in self.families))
        if wanted is not None and wanted not in known:
            raise ValueError(
                f"Unknown {kind} {wanted!r}. These results have {listed(filter(None, known), 20) or 'none'}."
            )
        wanted = known[0] if wanted is None else wanted
        return replace(self, families=[family for family in self.families if getattr(family, kind) == wanted])

    def choose(self, level: object, variable: str | None, rank: str | None) -> Self:
        """One variable at one rank, and one contrast of it if `level` names one."""
        found = self.only("rank", rank).only("variable", variable)
        if level is None:
            return found
        pair = tuple(map(label, level)) if isinstance(level, tuple | list) else None
        for matches in (
            lambda family: (family.level, family.reference) == pair,
            lambda family: (
                label(level) in (family.level, family.words, f"{family.level} vs {family.reference}")
            ),
            lambda family: f"[T.{label(level)}]" in family.level,
        ):
            if chosen := list(filter(matches, found.contrasts)):
                return replace(found, families=chosen[:1])
        known = [family.words for family in found.contrasts]
        raise ValueError(f"Unknown level {level!r}. The contrasts are {listed(known, 50)}.")

    def top(self, taxa: Sequence[str] | None, count: int) -> pd.Index:
        """The taxa named, or the first of the main test."""
        if taxa is None:
            return self.main.ranked[:count]
        shown, known = pd.Index([taxa] if isinstance(taxa, str) else taxa), self.main.table.index
        if len(unknown := shown.difference(known)):
            raise ValueError(f"Unknown taxon {listed(unknown)}. The taxa are {listed(known, 20)}.")
        return shown
