"""The results for one variable, at one rank, in one cohort or all. Their tables are made when asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.model.contrasts import ANY_LEVEL, Contrast, find_contrast
from skda._inputs.model.description import DesignSummary
from skda._messages import warn
from skda._methods.analysis import Answer
from skda._methods.findings import OK
from skda._multi.correction import correct
from skda._multi.ranks import Rank
from skda._multi.results import TableSummary, count_statuses

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Correction:
    method: str | None
    alpha: float


@dataclass(frozen=True)
class Outcome:
    """A key is a contrast's, or None for the test of the whole variable."""

    design: DesignSummary
    rank: Rank
    cohort: str
    contrasts: Mapping[str, Contrast]
    answer: Answer
    correction: Correction
    #: Prevalence, and the summaries of each level.
    by_taxon: Columns
    n_samples: Mapping[str, int]
    #: In a pooled outcome, how the cohorts agree.
    across: Mapping[str | None, Columns] = field(default_factory=dict)

    def corrected(self, key: str | None = None) -> Columns:
        pvalues, prevalence = self.answer.findings(key).pvalue, self.by_taxon["prevalence"]
        qvalues, significant = correct(pvalues, self.correction.method, self.correction.alpha, prevalence)
        return {"qvalue": qvalues, "significant": significant}

    def columns(self, contrast: Contrast | None) -> Columns:
        """Those of the table of results. Text is in object arrays."""
        key, size = None if contrast is None else contrast.key, len(self.rank.taxa)
        findings, blank = self.answer.findings(key), np.full(size, np.nan)
        known = findings.columns() | self.corrected(key) | self.by_taxon
        first = ("pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "prevalence")
        level, reference = (
            (ANY_LEVEL, self.design.reference) if contrast is None else (contrast.level, contrast.reference)
        )
        columns = {name: known.get(name, blank) for name in first}
        columns |= {
            "level": np.full(size, level, object),
            "reference": np.full(size, reference or "", object),
        }
        return columns | {"effect_status": findings.effect_status(), **self.across.get(key, {})} | known

    def table(self, level: object) -> pd.DataFrame:
        return as_frame(self.columns(find_contrast(level, self.contrasts)), self.rank.taxa)

    def summary(self, level: object, top: int, method: str) -> TableSummary:
        table, alpha = self.table(level), self.correction.alpha
        can_discover = bool(self.design.smallest_pvalue <= alpha or table["significant"].any())
        ranking = table["pvalue"] if can_discover or table["effect"].isna().all() else -table["effect"].abs()
        return TableSummary(
            method=method,
            unit=self.design.unit,
            design=self.design,
            n_taxa=len(table),
            n_tested=int(table["pvalue"].count()),
            n_significant=int(table["significant"].sum()),
            untested=count_statuses(table["status"]),
            correction=f"{self.correction.method or 'uncorrected'} at {alpha:g}",
            top=table.loc[ranking.dropna().nsmallest(top).index],
            can_discover=can_discover,
        )


def as_frame(columns: Columns, index: pd.Index | None = None) -> pd.DataFrame:
    """Text becomes categorical, which h5ad can store."""
    return pd.DataFrame(
        {
            name: pd.Categorical(values) if values.dtype == object else values
            for name, values in columns.items()
        },
        index,
    )


def report_failures(outcomes: Sequence[Outcome], n_samples: int) -> None:
    """Raise if no taxon was tested, and warn once if any raised an error."""
    errors: dict[str, str] = {}
    for outcome in outcomes:
        if (found := outcome.answer.overall.error) is not None:
            errors |= {str(t): e for t, e in zip(outcome.rank.taxa, found, strict=True) if isinstance(e, str)}
    cause = "".join(f" The first error, for {taxon!r}, was {errors[taxon]}" for taxon in list(errors)[:1])
    if not any((outcome.answer.overall.status == OK).any() for outcome in outcomes):
        status = outcomes[0].answer.overall.status
        raise ValueError(
            f"No taxon could be tested ({n_samples} samples, n_features = {len(status)}): "
            f"{count_statuses(status)}.{cause}"
        )
    if errors:
        warn(f"{len(errors)} taxa failed and have no p-value.{cause}")
