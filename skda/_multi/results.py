"""The table of results, and its summary."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from skda._arrays import Floats
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.description import DesignSummary, as_text
from skda._inputs.messages import warn
from skda._inputs.table import Table
from skda._methods.columns import OK, Columns


def correct(pvalues: Floats, correction: str | None, alpha: float) -> tuple[Floats, np.ndarray]:
    """Adjust within the family of taxa that have a p-value."""
    tested = ~np.isnan(pvalues)
    qvalues, significant = pvalues.copy(), pvalues <= alpha
    if correction is not None and tested.any():
        significant[tested], qvalues[tested], *_ = multipletests(pvalues[tested], alpha, correction)
    return qvalues, significant


def tabulate_results(
    columns: Columns, taxa: pd.Index, level: str, reference: str | None, by_level: bool
) -> pd.DataFrame:
    """`columns` already holds q-values and prevalence. Text becomes categorical, which h5ad can store."""
    blank = np.full(len(taxa), np.nan)
    first = ("pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "prevalence")
    table = {name: columns.get(name, blank) for name in first}
    for name, text in (("level", level), ("reference", reference or "")):
        table[name] = pd.Categorical.from_codes(np.zeros(len(taxa), np.int8), [text])
    lacking = np.where(
        columns["status"] == OK, "see each level" if by_level else "not estimable", columns["status"]
    )
    table["effect_status"] = np.where(np.isnan(table["effect"]), lacking, OK)
    table |= {name: values for name, values in columns.items() if name not in table}
    return pd.DataFrame(
        {
            name: pd.Categorical(values) if values.dtype == object else values
            for name, values in table.items()
        },
        taxa,
    )


def count_statuses(status: np.ndarray | pd.Series) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(status).most_common() if name != OK)


def report_failures(results: Columns, table: Table) -> None:
    """Raise if no taxon was tested, and warn once if any raised an error."""
    errors = [(k, error) for k, error in enumerate(results.get("error", ())) if isinstance(error, str)]
    cause = "".join(f" The first error, for {str(table.taxa[k])!r}, was {error}" for k, error in errors[:1])
    if not (results["status"] == OK).any():
        raise ValueError(
            f"No taxon could be tested ({table.n} samples, n_features = {len(table.taxa)}): "
            f"{count_statuses(results['status'])}.{cause}"
        )
    if errors:
        warn(f"{len(errors)} taxa failed and have no p-value.{cause}")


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
        The taxa with the smallest p-values.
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

    def facts(self) -> list[tuple[str, str]]:
        """Return all but the top hits, as pairs of a heading and a sentence."""
        return [
            ("Method", self.method),
            *self.design.facts(),
            (
                "Taxa",
                f"{self.n_tested} of {self.n_taxa} tested" + (f"; {self.untested}" if self.untested else ""),
            ),
            (
                "Result",
                f"{self.n_significant} significant ({self.correction}) in a family of {self.n_tested}",
            ),
        ]

    def __repr__(self) -> str:
        wanted = [
            "pvalue",
            "qvalue",
            "effect",
            "ci_low",
            "ci_high",
            "presence_effect",
            "prevalence",
            "driver",
        ]
        top = self.top.filter(wanted).dropna(axis=1, how="all")
        return f"{as_text(self.facts())}\n\n{top.to_string(float_format='{:.3g}'.format, index_names=False)}"
