"""A run's results as families: each is one test of every taxon, corrected on its own."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skda._results.analysis import Analysis
from skda._results.names import short_names
from skda._results.results import Results

_RATIO = re.compile(r"log (fold change|ratio|hazard ratio)")


@dataclass(frozen=True, eq=False)
class Family:
    """One contrast of an analysis or, where `key` is None, its test for any difference."""

    analysis: Analysis
    key: str | None
    #: The taxa's names for people.
    names: np.ndarray
    #: The same analysis in each cohort.
    cohorts: list[Analysis]
    #: The subset and the rank, as far as the run has several.
    place: str
    alpha: float

    @property
    def overall(self) -> bool:
        return self.key is None

    @property
    def comparison(self) -> str:
        if self.key is not None:
            return self.analysis.contrasts[self.key].words
        return "any difference between groups" if self.analysis.design.per_level else "any association"

    @property
    def is_ratio(self) -> bool:
        """Whether the effect is the natural log of a ratio."""
        return bool(_RATIO.match(self.analysis.design.unit))

    @property
    def is_survival(self) -> bool:
        return self.analysis.design.kind == "survival"

    @property
    def is_per_unit(self) -> bool:
        return self.comparison == f"per unit of {self.analysis.variable}"

    @cached_property
    def step(self) -> float:
        """Effects are worded per so many units: a power of ten where one unit is far from a usual change."""
        samples = self.analysis.samples
        if (
            samples is None
            or not (self.is_per_unit and self.is_ratio)
            or self.analysis.variable not in samples
        ):
            return 1.0
        spread = float(samples[self.analysis.variable].std())
        return 1.0 if not spread > 0 or 0.1 <= spread < 100 else 10.0 ** math.floor(math.log10(spread))

    @property
    def per_step(self) -> str:
        return "per unit" if self.step == 1 else f"per {self.step:,.15g} units"

    @property
    def title(self) -> str:
        """Names the variable, what is compared with what, and where."""
        title = variable_words(self.analysis)
        if self.is_per_unit and self.is_ratio:
            title += f", {self.per_step}"
        elif not (self.is_per_unit or self.is_survival):
            title += f": {self.comparison}"
        return f"{title} ({self.place})" if self.place else title

    def numbers(self, column: str) -> np.ndarray:
        """NaN where the results have no such column."""
        blank = np.full(len(self.names), np.nan)
        return np.asarray(self.analysis.columns[self.key].get(column, blank), dtype=float)

    def text(self, column: str) -> np.ndarray:
        """Empty where the results have no such column or value."""
        values = self.analysis.columns[self.key].get(column, np.full(len(self.names), "", dtype=object))
        return np.where(pd.isna(values), "", values)

    @cached_property
    def significant(self) -> np.ndarray:
        return self.numbers("significant") == 1

    @cached_property
    def n_tested(self) -> int:
        return int(np.isfinite(self.numbers("pvalue")).sum())

    @property
    def n_significant(self) -> int:
        return int(self.significant.sum())

    @property
    def community(self) -> tuple[float, float]:
        """The p-value and R² of the table as a whole, which are worked out when first asked for."""
        return self.analysis.community.get(self.key, (np.nan, np.nan))

    @property
    def can_discover(self) -> bool:
        return self.analysis.design.smallest_pvalue <= self.alpha or self.n_significant > 0

    @cached_property
    def ranked(self) -> np.ndarray:
        """The tested taxa's places by p-value or, where the design cannot give a discovery, by effect."""
        pvalues = self.numbers("pvalue")
        sizes = -np.abs(self.numbers("effect"))
        keys = (sizes, pvalues, ~self.significant) if self.can_discover else (pvalues, sizes)
        order = np.lexsort(keys)
        return order[np.isfinite(pvalues[order])]


def main_analyses(results: Results) -> list[Analysis]:
    """All but those of single cohorts."""
    return [analysis for analysis in results.analyses if not analysis.cohort]


def variable_words(analysis: Analysis) -> str:
    design = analysis.design
    return f"time to event ({', '.join(design.columns)})" if design.kind == "survival" else design.variable


def subset_words(results: Results, subset: str) -> str:
    return f"{results.parameters['by']} {subset}"


def read_families(results: Results) -> list[Family]:
    """A variable's test for any difference stands before its contrasts."""
    return list(_families(results))


def _families(results: Results) -> Iterator[Family]:
    has_ranks = len(results.ranks) > 1
    names = {
        rank: np.array(short_names(results.taxonomy(rank or None), cut=str), dtype=object)
        for rank in results.ranks or [""]
    }
    cohorts: dict[tuple[str, str, str], list[Analysis]] = {}
    for analysis in results.analyses:
        if analysis.cohort:
            cohorts.setdefault((analysis.subset, analysis.rank, analysis.variable), []).append(analysis)
    for analysis in main_analyses(results):
        places = [subset_words(results, analysis.subset)] if analysis.subset else []
        if has_ranks:
            places.append(f"by {analysis.rank}")
        parts = cohorts.get((analysis.subset, analysis.rank, analysis.variable), [])
        keys = [None, *analysis.contrasts] if len(analysis.contrasts) > 1 else list(analysis.contrasts)
        for key in keys:
            yield Family(analysis, key, names[analysis.rank], parts, ", ".join(places), results.alpha)
