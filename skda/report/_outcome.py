"""What a run found, in counts and in a sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from skda._multi.results import TableSummary
from skda._multi.tester import MultiTaxonTester
from skda.pl._families import Family, Results


@dataclass(frozen=True)
class Part:
    """One variable at one rank."""

    results: Results
    summary: TableSummary

    @property
    def name(self) -> str:
        main = self.results.main
        return f"{main.variable}, by {main.rank}" if main.rank else main.variable


@dataclass(frozen=True)
class Outcome:
    """The counts of one family. `directions` counts its significant taxa."""

    family: Family
    n_tested: int
    n_significant: int
    directions: dict[str, int]

    @property
    def obstacle(self) -> str:
        """Why a count of zero would mislead, if it would."""
        if not self.n_tested:
            why = self.family.text("status").mode().iloc[0] or "see its contrasts"
            return f"no taxon could be tested ({why})"
        return "" if self.family.can_discover else "the design cannot give a discovery"


def parts_of(tester: MultiTaxonTester, results: Results) -> list[Part]:
    return [
        Part(results.choose(None, variable, rank), tester.summary(variable=variable, rank=rank or None))
        for variable, rank in product(tester.variables_, tester.ranks_ or [""])
    ]


def outcomes_of(parts: Sequence[Part]) -> list[Outcome]:
    return [_outcome(family) for part in parts for family in part.results.families]


def _outcome(family: Family) -> Outcome:
    hits = family.significant
    directions = Counter(family.text("direction")[hits])
    return Outcome(family, family.numbers("pvalue").count(), hits.sum(), directions)


def headline(parts: Sequence[Part], outcomes: Sequence[Outcome], alpha: float) -> str:
    summary = parts[0].summary
    if not any(outcome.family.can_discover for outcome in outcomes):
        return summary.describe_result()
    if len(outcomes) == 1:
        return (
            f"{summary.n_significant} of {summary.n_tested} tested taxa are significant "
            f"({summary.correction}) in {summary.design.n_samples} samples."
        )
    families = [outcome.family for outcome in outcomes]
    hits = {(family.rank, taxon) for family in families for taxon in family.table.index[family.significant]}
    over_run = {
        (f.rank, taxon) for f in families for taxon in f.table.index[f.numbers("qvalue_all") <= alpha]
    }
    return (
        f"{len(hits)} taxa are significant ({summary.correction}) in at least one of {len(outcomes)} tests, "
        f"and {len(over_run)} when all contrasts are corrected together."
    )
