"""The summary of a table of results."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skda._inputs.model.description import DesignSummary, as_text
from skda._methods.columns import level_column
from skda._methods.findings import OK
from skda._results.analysis import Analysis


def count_statuses(status: np.ndarray | pd.Series) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(status).most_common() if name != OK)


@dataclass(frozen=True, repr=False)
class TableSummary:
    """What a :class:`MultiTaxonTester` fitted, dropped and found. It prints as text.

    Attributes
    ----------
    method : str
        The estimator and its settings.
    unit : str
        What the effect measures.
    design : DesignSummary
        The variable, covariates, levels and dropped samples.
    n_taxa, n_tested, n_significant : int
        The taxa given, those with a p-value, which are the corrected family, and the discoveries.
    untested : str
        The other taxa, counted by status.
    correction : str
        The correction and its level.
    top : DataFrame
        The taxa with the smallest p-values or, if the design cannot give a discovery, the largest effects.
    can_discover : bool
        False where the design has too few labellings for any taxon to be significant.
    """

    method: str
    unit: str
    design: DesignSummary
    n_taxa: int
    n_tested: int
    n_significant: int
    untested: str
    correction: str
    top: pd.DataFrame
    can_discover: bool = True

    def facts(self) -> list[tuple[str, str]]:
        """Return all but the top hits, as pairs of a heading and a sentence."""
        return [
            ("Method", self.method),
            *self.design.facts(),
            (
                "Taxa",
                f"{self.n_tested} of {self.n_taxa} tested" + (f"; {self.untested}" if self.untested else ""),
            ),
            ("Result", self.describe_result()),
        ]

    def describe_result(self) -> str:
        """Count the discoveries, or say why there can be none."""
        if self.can_discover:
            return f"{self.n_significant} significant ({self.correction}) in a family of {self.n_tested}"
        return (
            f"This design cannot give a discovery ({self.correction}): it has so few labellings that no "
            f"q-value can fall much under {self.design.smallest_pvalue:.2g}. Taxa are ranked by effect."
        )

    def __repr__(self) -> str:
        wanted = [
            "pvalue",
            "qvalue",
            "effect",
            "ci_low",
            "ci_high",
            "direction",
            "presence_effect",
            "prevalence",
            *(
                level_column(name, level)
                for name in ("prevalence", "mean", "n_present")
                for level in self.design.per_level
            ),
            "driver",
        ]
        top = self.top.filter(wanted).dropna(axis=1, how="all")
        return f"{as_text(self.facts())}\n\n{top.to_string(float_format='{:.3g}'.format, index_names=False)}"


def summarise(
    analysis: Analysis, level: object, top: int, method: str, correction: str | None, alpha: float
) -> TableSummary:
    table = analysis.table(level)
    can_discover = bool(analysis.design.smallest_pvalue <= alpha or table["significant"].any())
    ranking = table["pvalue"] if can_discover or table["effect"].isna().all() else -table["effect"].abs()
    return TableSummary(
        method=method,
        unit=analysis.design.unit,
        design=analysis.design,
        n_taxa=len(table),
        n_tested=int(table["pvalue"].count()),
        n_significant=int(table["significant"].sum()),
        untested=count_statuses(table["status"]),
        correction=f"{correction or 'uncorrected'} at {alpha:g}",
        top=table.loc[ranking.dropna().nsmallest(top).index],
        can_discover=can_discover,
    )
