"""What a run found, in counts and in a sentence."""

from collections import Counter
from dataclasses import dataclass

from anndata import AnnData

from skda._multi.tester import MultiTaxonTester
from skda._results.summary import TableSummary
from skda.pl._families import Family, Results
from skda.pl._results import read_results, read_tester, summaries_of
from skda.report._table import check_same_taxa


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


@dataclass(frozen=True)
class Run:
    """A fitted tester, with its results as the report and the command tell them."""

    tester: MultiTaxonTester
    results: Results
    parts: list[Part]
    outcomes: list[Outcome]


def read_run(adata: AnnData, tester: MultiTaxonTester) -> Run:
    summaries = summaries_of(tester)
    check_same_taxa(adata, tester)
    results = read_results(read_tester(tester, summaries), taxonomy=None if tester.ranks_ else adata.var)
    parts = [Part(results.choose(None, *key), summary) for key, summary in summaries.items()]
    return Run(
        tester, results, parts, [_outcome(family) for part in parts for family in part.results.families]
    )


def _outcome(family: Family) -> Outcome:
    hits = family.significant
    directions = Counter(family.text("direction")[hits])
    return Outcome(family, family.numbers("pvalue").count(), hits.sum(), directions)


def headline(run: Run) -> str:
    summary, outcomes, alpha = run.parts[0].summary, run.outcomes, run.tester.alpha_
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
