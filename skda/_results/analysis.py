"""The results for one variable, at one rank, in one subset, and in one cohort or all."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skda._design.model.contrasts import ANY_LEVEL, Contrast, find_contrast
from skda._design.model.description import DesignSummary

#: Arrays with a value per taxon. Text is in object arrays.
Columns = dict[str, np.ndarray]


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
        By the key that :meth:`table` takes. Each has a ``level``, a ``reference`` and ``words``.
    columns : dict
        For each contrast's key, and under None for the whole variable, the columns of its table.
    n_samples : dict
        The number of samples in each contrast.
    qvalues_all : dict
        Each contrast's q-values when all tests of the run are corrected together. A cohort has none.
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
    columns: Mapping[str | None, Columns]
    n_samples: Mapping[str, int]
    subset: str = ""
    qvalues_all: Mapping[str, np.ndarray] = field(default_factory=dict)
    community: Mapping[str | None, tuple[float, float]] = field(default_factory=dict)
    samples: pd.DataFrame | None = None
    divisors: pd.Series | None = None
    reference_taxa: pd.Index = field(default_factory=lambda: pd.Index([]))

    @property
    def variable(self) -> str:
        """The tested column or term."""
        return self.design.variable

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
        return as_frame(labelled_columns(self, find_contrast(level, self.contrasts)), self.taxa.index)


def labelled_columns(analysis: Analysis, contrast: Contrast | None) -> Columns:
    """The columns of a contrast, or of the whole variable, with those that say what the effect is."""
    if contrast is None:
        key = None
        level = ANY_LEVEL
        reference = analysis.design.reference
    else:
        key = contrast.key
        level = contrast.level
        reference = contrast.reference
    size = len(analysis.taxa)
    labels = {"level": np.full(size, level, object), "reference": np.full(size, reference or "", object)}
    items = list(analysis.columns[key].items())
    place = [name for name, _ in items].index("prevalence") + 1
    return (
        dict(items[:place])
        | labels
        | dict(items[place:])
        | {"unit": np.full(size, analysis.design.unit, object)}
    )


def as_frame(columns: Columns, index: pd.Index | None = None) -> pd.DataFrame:
    """Text becomes categorical, which h5ad can store."""
    typed = {name: pd.Categorical(v) if v.dtype == object else v for name, v in columns.items()}
    return pd.DataFrame(typed, index)
