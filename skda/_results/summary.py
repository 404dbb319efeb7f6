"""The summary of a table of results."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skda._design.model.contrasts import find_contrast
from skda._design.model.description import DesignSummary
from skda._results.analysis import Analysis
from skda._results.display import as_html, facts_as_text, wrapped
from skda._results.evidence import (
    Evidence,
    describe_evidence,
    describe_reading,
    explain_intervals,
    strongest_contrast,
)
from skda._results.family import Family
from skda._results.names import short_names
from skda._results.words import STATUSES, describe_community, describe_level
from skda._route.findings import OK


def count_statuses(status: np.ndarray | pd.Series) -> str:
    """The untested taxa by their status, as the tables spell it."""
    return ", ".join(f"{count} {name}" for name, count in Counter(status).most_common() if name != OK)


def _describe_untested(status: pd.Series, meanings: Mapping[str, str] = STATUSES) -> str:
    counts = Counter(status[status != OK]).most_common()
    return "; ".join(f"{meanings.get(name, name)} ({count:,})" for name, count in counts)


def _describe_taxa(n_tested: int, n_taxa: int, untested: str) -> str:
    tested = f"{n_tested:,} of {n_taxa:,} tested"
    return f"{tested}. Not tested: {untested}" if untested else tested


def describe_tested(status: pd.Series, meanings: Mapping[str, str] = STATUSES) -> str:
    return _describe_taxa(int((status == OK).sum()), len(status), _describe_untested(status, meanings))


def describe_taxa(table: pd.DataFrame) -> str:
    """How many of a table's taxa were tested, and why the others were not."""
    return _describe_taxa(int(table["pvalue"].count()), len(table), _describe_untested(table["status"]))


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
        The other taxa, counted by the reason.
    correction : str
        The correction and its level, in words.
    top : DataFrame
        The taxa with the smallest p-values or, if the design cannot give a discovery, the largest effects.
    can_discover : bool
        False where the design is too small for any taxon to be significant.
    community : tuple or None
        The p-value and R² of the test of the table as a whole.
    subset : str
        The level of ``by`` whose samples were analysed, if any.
    names : dict
        For each of the top taxa's IDs, the name that is printed, as in the plots.
    is_corrected : bool
        Whether the p-values were corrected for multiple testing.
    evidence : tuple
        For each of the top taxa, in words: the evidence that made its p-value (``first``), and the other
        effect (``second``).
    heading, on_intervals : str
        What the top taxa's effects compare, and why an interval and a verdict can disagree.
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
    community: tuple[float, float] | None = None
    subset: str = ""
    names: dict[object, str] = field(default_factory=dict)
    is_corrected: bool = True
    evidence: tuple[Evidence, ...] = ()
    heading: str = ""
    on_intervals: str = ""

    def facts(self) -> list[tuple[str, str]]:
        """Return all but the top hits, as pairs of a heading and a sentence."""
        facts = [("Result", self.describe_result())]
        if self.community is not None and not np.isnan(self.community[0]):
            facts.append(("Community", f"as a whole, {describe_community(*self.community)}"))
        if self.subset:
            facts.append(("Subset", self.subset))
        facts += self.design.facts()
        if not self.design.method:
            facts.append(("Test", self.method))
        return [*facts, ("Taxa", _describe_taxa(self.n_tested, self.n_taxa, self.untested))]

    def describe_result(self) -> str:
        """Count the discoveries, or say why there can be none."""
        if self.can_discover:
            return f"{self.n_significant} significant of {self.n_tested} tested, {self.correction}"
        return (
            f"This design cannot give a discovery {self.correction}: it is so small that no p-value can "
            f"fall much under {self.design.smallest_pvalue:.2g}. Taxa are ranked by effect."
        )

    def _rows(self) -> list[tuple[str, str, Evidence]]:
        """For each top taxon, its name, the verdict on it, and its evidence."""
        letter = "q" if self.is_corrected else "p"
        rows = []
        for (taxon, row), evidence in zip(self.top.iterrows(), self.evidence, strict=True):
            verdict = f"{letter} = {row.get('qvalue', row['pvalue']):.2g}"
            if not row["significant"]:
                verdict += ", not significant"
            elif row.get("direction") == "mixed":
                verdict += ", mixed direction"
            rows.append((str(self.names.get(taxon, taxon)), verdict, evidence))
        return rows

    def __repr__(self) -> str:
        found = f"{self.n_significant:,} significant of {self.n_tested:,} tested"
        return f"<TableSummary: {found}; print it for the whole>"

    def __str__(self) -> str:
        parts = [facts_as_text(self.facts())]
        if rows := self._rows():
            lines = [wrapped(f"{self.heading}:")]
            for name, verdict, evidence in rows:
                lines.append(wrapped(f"{name}: {verdict}", "  ", 4))
                lines += [wrapped(text, " " * 6, 8) for text in (evidence.first, evidence.second) if text]
            parts += ["\n".join(lines), wrapped(self.on_intervals)]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        rows = [(name, verdict, evidence.first, evidence.second) for name, verdict, evidence in self._rows()]
        if not rows:
            return as_html(self.facts())
        top = as_html(rows, [self.heading, "Test", "Leading evidence", "Also"])
        return as_html(self.facts()) + top + as_html([("Intervals", self.on_intervals)])


def _evidence(family: Family, taxon: int) -> Evidence:
    """Of several contrasts, that of the strongest, which it names."""
    if not family.analysis.contrasts:
        return describe_evidence(family, taxon)
    strongest = strongest_contrast(family, taxon)
    evidence = describe_evidence(strongest, taxon)
    if len(family.by_contrast()) == 1:
        return evidence
    return Evidence(f"{strongest.comparison}: {evidence.first}", evidence.second)


def _heading(family: Family) -> str:
    contrasts = family.by_contrast()
    if len(contrasts) > 1:
        return "Top taxa, each in its strongest comparison"
    return f"Top taxa for {describe_reading(contrasts[0])}" if contrasts else "Top taxa"


def summarise(
    analysis: Analysis, level: object, top: int, method: str, correction: str | None, alpha: float
) -> TableSummary:
    table = analysis.table(level)
    family = Family(analysis, find_contrast(level, analysis.contrasts), alpha)
    leading = table.iloc[family.ranked[:top]]
    return TableSummary(
        method=method,
        unit=analysis.design.unit,
        design=analysis.design,
        n_taxa=len(table),
        n_tested=family.n_tested,
        n_significant=family.n_significant,
        untested=_describe_untested(table["status"]),
        correction=describe_level(correction, alpha),
        top=leading,
        can_discover=family.can_discover,
        community=analysis.community.get(family.key),
        subset=analysis.subset,
        is_corrected=correction is not None,
        evidence=tuple(_evidence(family, taxon) for taxon in family.ranked[:top]),
        heading=_heading(family),
        on_intervals=explain_intervals(family, correction is not None),
        names=dict(zip(leading.index, short_names(analysis.taxa.loc[leading.index]), strict=True)),
    )
