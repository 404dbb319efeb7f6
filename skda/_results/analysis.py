"""The results for one variable, at one rank, in one subset, and in one cohort or all."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import shorten

import numpy as np
import pandas as pd

from skda._design.model.contrasts import ANY_LEVEL, Contrast, ContrastKind, find_contrast
from skda._design.model.description import DesignSummary
from skda._results.display import as_html, facts_as_text
from skda._results.long_table import Columns, LongTable, RowKey, as_frame, constant_columns


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """One variable's results at one rank, in one subset, and in one cohort or all.

    Attributes
    ----------
    design : DesignSummary
        What was done, and the units of the effects.
    rank, cohort, subset : str
        Each is empty if there is none. A meta-analysis has no cohort.
    taxa : DataFrame
        What is known of each taxon, indexed by its ID.
    contrasts : dict
        By the key that :meth:`table` takes. Each has a ``level``, a ``reference``, a ``kind`` and ``words``.
    n_samples : dict
        The number of samples in each contrast.
    community : mapping
        The p-value and R² of the community test, by the keys of `columns`.
    samples : DataFrame or None
        A row per analysed sample, with the variable's columns as they were read, the reference
        first, and those of subjects, time and cohort.
    divisors : Series or None
        What each analysed sample was divided by, in the units of the table.
    reference_taxa : Index
        The taxa whose sum that was, if it was not the total.
    """

    design: DesignSummary
    rank: str
    cohort: str
    taxa: pd.DataFrame
    contrasts: Mapping[str, Contrast]
    _long_table: LongTable
    n_samples: Mapping[str, int]
    subset: str = ""
    community: Mapping[str | None, tuple[float, float]] = field(default_factory=dict)
    samples: pd.DataFrame | None = None
    divisors: pd.Series | None = None
    reference_taxa: pd.Index = field(default_factory=lambda: pd.Index([]))

    @property
    def variable(self) -> str:
        """The tested column or term."""
        return self.design.variable

    @cached_property
    def columns(self) -> dict[str | None, Columns]:
        """For each contrast's key, and under None for the whole variable, the columns of its table."""
        return {key: own_columns(self, key) for key in (*self.contrasts, None)}

    @cached_property
    def qvalues_all(self) -> dict[str, np.ndarray]:
        """Each contrast's q-values when all tests of the run are corrected together. A cohort has none."""
        groups = {key: rows_of(self, key) for key in self.contrasts}
        return {key: rows["qvalue_all"] for key, rows in groups.items() if "qvalue_all" in rows}

    def table(self, level: object = None) -> pd.DataFrame:
        """Return a row per taxon, for one contrast or the whole variable.

        Parameters
        ----------
        level : str or tuple, optional
            As for :meth:`MultiTaxonTester.test`.

        Returns
        -------
        DataFrame
            Indexed by taxon.
        """
        contrast = find_contrast(level, self.contrasts)
        return as_frame([labelled_columns(self, contrast)], self.taxa.index)

    def _facts(self) -> list[tuple[str, str]]:
        places = {"Subset": self.subset, "Rank": self.rank, "Cohort": self.cohort}
        named = [(heading, name) for heading, name in places.items() if name]
        return [("Result", count_significant(self)), *named, *self.design.facts()]

    def __repr__(self) -> str:
        name = ", ".join(filter(None, [self.variable, self.subset, self.rank, self.cohort]))
        return f"<Analysis of {shorten(name or 'a table', 36, placeholder='...')}: {count_significant(self)}>"

    def __str__(self) -> str:
        return facts_as_text(self._facts())

    def _repr_html_(self) -> str:
        return as_html(self._facts())


def count_significant(analysis: Analysis) -> str:
    """In the test of the whole variable."""
    rows = rows_of(analysis, None)
    return f"{np.sum(rows['significant'] == 1):,} significant of {pd.notna(rows['pvalue']).sum():,} tested"


def row_key(analysis: Analysis, contrast: str | None) -> RowKey:
    """None is the whole variable, whose test is that of its contrast if it has only one."""
    if contrast is None and len(analysis.contrasts) == 1:
        (contrast,) = analysis.contrasts
    return RowKey(analysis.subset, analysis.rank, analysis.variable, analysis.cohort, contrast)


def rows_of(analysis: Analysis, contrast: str | None) -> Columns:
    return analysis._long_table.groups[row_key(analysis, contrast)]


def own_columns(analysis: Analysis, contrast: str | None) -> Columns:
    """Those that do not depend on the run's other tests."""
    return {name: values for name, values in rows_of(analysis, contrast).items() if name != "qvalue_all"}


def labelled_columns(analysis: Analysis, contrast: Contrast | None) -> Columns:
    """The columns of a contrast, or of the whole variable, with those that say what the effect is."""
    design = analysis.design
    kind: str
    if contrast is None:
        key = None
        level = ANY_LEVEL
        reference = design.reference
        kind = shared_kind(each.kind for each in analysis.contrasts.values())
    else:
        key = contrast.key
        level = contrast.level
        reference = contrast.reference
        kind = contrast.kind
    size = len(analysis.taxa)
    compared = constant_columns(size, level=level, reference=reference or "")
    measured = constant_columns(size, contrast_kind=kind, effect_scale=design.scale, unit=design.unit)
    columns = list(own_columns(analysis, key).items())
    after_prevalence = [name for name, _ in columns].index("prevalence") + 1
    return dict(columns[:after_prevalence]) | compared | dict(columns[after_prevalence:]) | measured


def shared_kind(kinds: Iterable[ContrastKind]) -> str:
    """The kind of an any-difference test is that of its contrasts, or empty if they differ."""
    distinct = set(kinds)
    return distinct.pop() if len(distinct) == 1 else ""
