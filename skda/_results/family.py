"""One comparison's rows and facts, as the plots, the summary, the terminal and the report read them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats, Ints
from skda._design.model.contrasts import Contrast, ContrastKind
from skda._design.model.effects import EffectScale
from skda._results.analysis import Analysis, rows_of
from skda._results.long_table import Columns


@dataclass(frozen=True, eq=False)
class Family:
    """One test of every taxon, corrected on its own. Its arrays are in the order of `taxa`."""

    analysis: Analysis
    #: None for the test of any difference.
    contrast: Contrast | None
    alpha: float
    #: The subset and the rank, where a run has several to tell apart.
    place: str = ""
    #: Every taxon's readable name, which the families of a rank share. Plots name only the taxa they draw.
    names: Sequence[str] = ()

    @property
    def key(self) -> str | None:
        return None if self.contrast is None else self.contrast.key

    @property
    def overall(self) -> bool:
        return self.contrast is None

    def by_contrast(self) -> list["Family"]:
        """Itself or, for the test of any difference, a family for each contrast."""
        if self.contrast is not None:
            return [self]
        return [replace(self, contrast=contrast) for contrast in self.analysis.contrasts.values()]

    def in_cohorts(self, analyses: Sequence[Analysis]) -> list["Family"]:
        """The same test in each cohort, from all analyses of the run."""
        pooled = self.analysis
        return [
            replace(self, analysis=other)
            for other in analyses
            if other.cohort and not pooled.cohort
            if (other.subset, other.rank, other.variable) == (pooled.subset, pooled.rank, pooled.variable)
            if self.overall or self.key in other.contrasts
        ]

    @property
    def taxa(self) -> pd.Index:
        return self.analysis.taxa.index

    @property
    def columns(self) -> Columns:
        """Its rows of the long table."""
        return rows_of(self.analysis, self.key)

    def numbers(self, column: str) -> Floats:
        """NaN where the results have no such column."""
        if column not in self.columns:
            return np.full(len(self.taxa), np.nan)
        return np.asarray(self.columns[column], dtype=float)

    def text(self, column: str) -> np.ndarray:
        """Empty where the results have no such column or value."""
        if column not in self.columns:
            return np.full(len(self.taxa), "", dtype=object)
        values = np.asarray(self.columns[column], dtype=object)
        return np.where(pd.isna(values), "", values)

    @cached_property
    def significant(self) -> Bools:
        return self.numbers("significant") == 1

    @cached_property
    def n_tested(self) -> int:
        return int(np.isfinite(self.numbers("pvalue")).sum())

    @property
    def n_significant(self) -> int:
        return int(self.significant.sum())

    @property
    def community(self) -> tuple[float, float]:
        """The community test's p-value and R², which are worked out when first asked for."""
        return self.analysis.community.get(self.key, (np.nan, np.nan))

    @property
    def can_discover(self) -> bool:
        design = self.analysis.design
        return self.n_significant > 0 or (design.smallest_pvalue <= self.alpha and not design.too_small)

    @cached_property
    def ranked(self) -> Ints:
        """The tested taxa's positions, by p-value or, where the design cannot give a discovery, by effect."""
        pvalues = self.numbers("pvalue")
        largest_first = -np.abs(self.numbers("effect"))
        # The last key sorts first.
        order = np.lexsort((largest_first, pvalues) if self.can_discover else (pvalues, largest_first))
        return order[np.isfinite(pvalues[order])]

    @property
    def is_ratio(self) -> bool:
        """Whether the effect reads as "so many times higher": a ratio of abundances or of hazards."""
        return self.analysis.design.scale in (EffectScale.FOLD_CHANGE, EffectScale.HAZARD_RATIO)

    @property
    def is_survival(self) -> bool:
        return self.contrast is not None and self.contrast.kind == ContrastKind.SURVIVAL

    @property
    def is_per_unit(self) -> bool:
        """Whether the effect is a slope along the variable itself."""
        if self.contrast is None:
            return False
        return self.contrast.kind == ContrastKind.SLOPE and self.contrast.level == self.analysis.variable

    @cached_property
    def step(self) -> float:
        """Effects are worded per so many units: a power of ten where one unit is far from a usual change."""
        samples = self.analysis.samples
        variable = self.analysis.variable
        if not (self.is_per_unit and self.is_ratio) or samples is None or variable not in samples:
            return 1.0
        deviation = float(samples[variable].std())
        if 0 < deviation < 0.1 or deviation >= 100:
            return 10.0 ** math.floor(math.log10(deviation))
        return 1.0

    @property
    def per_step(self) -> str:
        return "per unit" if self.step == 1 else f"per {self.step:,.15g} units"

    @property
    def comparison(self) -> str:
        if self.contrast is not None:
            return self.contrast.words
        return "any difference between groups" if self.analysis.design.per_level else "any association"

    @property
    def title(self) -> str:
        """Names the variable, what is compared with what, and where."""
        title = variable_words(self.analysis)
        if self.is_per_unit and self.is_ratio:
            title += f", {self.per_step}"
        elif not (self.is_per_unit or self.is_survival):
            title += f": {self.comparison}"
        return f"{title} ({self.place})" if self.place else title


def strongest(families: Sequence[Family], most: int) -> list[Family]:
    """Those with most hits, and then with the smallest p-value, in their own order."""
    smallest = {family: np.nanmin(family.numbers("pvalue"), initial=1.0) for family in families}
    kept = sorted(families, key=lambda family: (-family.n_significant, smallest[family]))[:most]
    return [family for family in families if family in kept]


def variable_words(analysis: Analysis) -> str:
    design = analysis.design
    return f"time to event ({', '.join(design.columns)})" if design.kind == "survival" else design.variable
