"""Which of a run's tests a plot shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skda._design.model.contrasts import REST, TREND, Contrast, find_contrast
from skda._messages import listed
from skda._results.analysis import Analysis
from skda._results.names import short_names
from skda._results.results import Results


def as_results(source: Any, key: str = "skda") -> Results:
    if isinstance(source, Results):
        return source
    if isinstance(source, AnnData):
        return Results.from_anndata(source, key)
    if isinstance(source, pd.DataFrame) and {"pvalue", "significant"} <= set(source.columns):
        return Results.from_table(source)
    if isinstance(source, BaseEstimator):
        check_is_fitted(source)
        if hasattr(source, "results_"):
            return source.results_
    raise TypeError(
        "Expected a fitted MultiTaxonTester, its `results_`, the DataFrame from its `test()` or "
        "`associations()`, or an AnnData after `skda.tl.differential_abundance`, "
        f"not {type(source).__name__}."
    )


@dataclass(frozen=True, eq=False)
class Shown:
    """One contrast of an analysis or, without one, its test for any difference."""

    analysis: Analysis
    contrast: Contrast | None

    @classmethod
    def of(cls, analysis: Analysis, level: object = None) -> "Shown":
        in_words = [contrast for contrast in analysis.contrasts.values() if contrast.words == level]
        return cls(analysis, in_words[0] if in_words else find_contrast(level, analysis.contrasts))

    @property
    def contrasts(self) -> list["Shown"]:
        """Itself, or all that make up the test for any difference."""
        if self.contrast is not None:
            return [self]
        return [replace(self, contrast=contrast) for contrast in self.analysis.contrasts.values()]

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.analysis.table(None if self.contrast is None else self.contrast.key)

    def numbers(self, column: str) -> pd.Series:
        """NaN where the results have no such column."""
        if column not in self.table:
            return pd.Series(np.nan, self.table.index)
        return self.table[column].astype(float)

    def text(self, column: str) -> pd.Series:
        """Empty where the results have no such column or value."""
        if column not in self.table:
            return pd.Series("", self.table.index, dtype=object)
        return self.table[column].astype(object).where(self.table[column].notna(), "")

    @property
    def significant(self) -> pd.Series:
        return self.numbers("significant") == 1

    @property
    def words(self) -> str:
        """What was compared, with the reference."""
        if self.analysis.design.kind == "survival":
            return self.analysis.variable
        if self.contrast is not None:
            return self.contrast.words
        references = {contrast.reference for contrast in self.analysis.contrasts.values()}
        if len(references) > 1 or None in references or REST in references:
            return "any difference"
        return f"any difference from {references.pop()}"

    @property
    def title(self) -> str:
        subset = self.analysis.subset
        return f"{self.words}, in {subset}" if subset else self.words

    @property
    def title_with_variable(self) -> str:
        variable = self.analysis.variable
        is_named = not variable or re.search(rf"(?<!\w){re.escape(variable)}(?!\w)", self.words)
        return self.title if is_named else f"{variable}, {self.title}"

    def names(self, taxa: pd.Index, taxonomy: pd.DataFrame | None) -> list[str]:
        return short_names((self.analysis.taxa if taxonomy is None else taxonomy).reindex(taxa))

    def top(self, taxa: Sequence[str] | None, count: int, alpha: float) -> pd.Index:
        """The taxa named, or the first by p-value or, if the design can give no discovery, by effect."""
        known = self.table.index
        if taxa is not None:
            named = pd.Index([taxa] if isinstance(taxa, str) else taxa)
            if len(unknown := named.difference(known)):
                raise ValueError(f"Unknown taxon {listed(unknown)}. The taxa are {listed(known, 20)}.")
            return named
        pvalues = self.numbers("pvalue")
        sizes = -self.numbers("effect").abs()
        can_discover = self.analysis.design.smallest_pvalue <= alpha or self.significant.any()
        order = np.lexsort((sizes, pvalues) if can_discover else (pvalues, sizes))
        return known[order[pvalues.notna().to_numpy()[order]]][:count]

    def sides(self) -> tuple[str, str]:
        """What a negative and a positive effect mean, in a few words."""
        if "hazard" in self.analysis.design.unit:
            return "lower risk with more of the taxon", "higher risk with more of the taxon"
        contrasts = [shown.contrast for shown in self.contrasts if shown.contrast]
        meanings = {_sides(contrast, alone=len(contrasts) == 1) for contrast in contrasts}
        return (
            meanings.pop()
            if len(meanings) == 1
            else ("lower than the reference", "higher than the reference")
        )


def _sides(contrast: Contrast, alone: bool) -> tuple[str, str]:
    if "[T." in contrast.level or contrast.words.startswith("change per unit"):
        return "falls more, or rises less", "rises more, or falls less"
    if contrast.level == TREND and contrast.reference is None:
        return "falls along the trend", "rises along the trend"
    level, against, reference = contrast.words.partition(" against ")
    if against and alone and contrast.reference != REST:
        return f"higher in {reference}", f"higher in {level}"
    if against:
        return f"lower than in {reference}", f"higher than in {reference}"
    number = contrast.level if alone else "that column of the term"
    return (f"falls with {number}", f"rises with {number}") if number else ("lower", "higher")
