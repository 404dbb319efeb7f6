"""All that the page's script shows: the taxa, the tests, a row for each pair of them, and the samples."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.table.lineage import rank_table
from skda._results.evidence import compared_prevalences, leading_components
from skda._results.family import Family
from skda._results.long_table import as_frame
from skda._results.names import Label
from skda._results.results import Results
from skda._results.words import DRIVERS, STATUSES
from skda._route.findings import RARE
from skda._threads import map_in_threads
from skda.report import _effects
from skda.report._findings import rests_on_one_cohort
from skda.report._packing import packed_table
from skda.report._samples import pack_ordinations, pack_samples
from skda.report._study import describe_threshold

#: Beyond this, the rows with the weakest evidence are left to associations.tsv.
MOST_ROWS = 150_000
_COLUMNS = (
    "pvalue", "qvalue", "qvalue_all", "effect", "ci_low", "ci_high", "mean_effect", "presence_effect",
    "presence_ci_low", "presence_ci_high", "prevalence", "n_cohorts", "n_agreeing", "i2",
    "heterogeneity_pvalue", "worst_leave_one_out_pvalue", "common_pvalue", "direction", "status",
    "effect_status", "driver",
)  # fmt: skip
_COHORT_COLUMNS = ("pvalue", "effect", "ci_low", "ci_high", "effect_status")


def first_taxa(families: Sequence[Family]) -> dict[str, int]:
    """The page lists each rank's taxa in turn. This is where each rank starts."""
    sizes = {family.analysis.rank: len(family.names) for family in families}
    return dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))


def page_data(
    adata: AnnData,
    results: Results,
    families: Sequence[Family],
    shown: Collection[Family],
    labels: Mapping[str, Sequence[Label]],
    time: str | None,
    n_jobs: int | None,
) -> dict[str, Any]:
    """Only the families that are `shown` among the findings get their community test, which takes time."""
    starts = first_taxa(families)
    rows = _rows(families, starts)
    n_left_out = max(0, len(rows) - MOST_ROWS)
    rows = rows.head(MOST_ROWS).dropna(axis=1, how="all")
    unused = ("qvalue", "qvalue_all") if results.correction is None else ()
    saved = [name for name in _COLUMNS if name in rows and name not in unused]
    taxa = _taxa(families, labels).assign(pvalue=rows.groupby("taxon")["pvalue"].min())
    # Ranks share their samples and groups.
    designs = {_design_key(family): family.analysis for family in families}
    places = {key: place for place, key in enumerate(designs)}
    table = results._table(adata, n_jobs)
    # These two take longest in a large study, and share nothing.
    steps: list[Callable[[], Any]] = [
        lambda: pack_samples(adata, table, results, list(designs.values()), taxa, time),
        lambda: [each for each in families if each in shown and np.isfinite(each.community[0])],
    ]
    (samples, ranges), with_community = map_in_threads(call, steps, n_jobs)
    ordinations, communities = pack_ordinations(adata, table, results, with_community)
    return {
        "corrected": results.correction is not None,
        "alpha": results.alpha,
        "statuses": STATUSES | {RARE: f"{STATUSES[RARE]} ({describe_threshold(results)})"},
        "drivers": DRIVERS,
        "saved_columns": saved,
        "n_left_out": n_left_out,
        "taxa": packed_table(taxa[["id", "name", "n_italic", "lineage"]].join(ranges)),
        "tests": [
            _test(family) | {"design": places[_design_key(family)], "community": communities.get(family)}
            for family in families
        ],
        "rows": packed_table(rows),
        "cohort_rows": [packed_table(part) for part in _cohort_rows(results, families, starts)],
        "samples": samples,
        "ordinations": ordinations,
    }


def _design_key(family: Family) -> tuple[str, str]:
    return family.analysis.subset, family.analysis.variable


def _taxa(families: Sequence[Family], labels: Mapping[str, Sequence[Label]]) -> pd.DataFrame:
    tables = []
    for rank, family in {family.analysis.rank: family for family in families}.items():
        known = family.analysis.taxa
        ranks = rank_table(known).to_numpy(dtype=object)
        lineages = [" › ".join(name for name in row if isinstance(name, str)) for row in ranks]
        ids = known.index.to_numpy(dtype=object)
        n_italic = [len(label.italic) for label in labels[rank]]
        columns = {"id": ids, "name": family.names, "n_italic": n_italic, "lineage": lineages}
        tables.append(pd.DataFrame(columns).assign(rank=rank))
    return pd.concat(tables, ignore_index=True)


def _test(family: Family) -> dict[str, Any]:
    analysis = family.analysis
    contrast = family.contrast
    return {
        "title": family.title,
        "subset": analysis.subset,
        "rank": analysis.rank,
        "variable": analysis.variable,
        "level": "" if contrast is None else contrast.level,
        "reference": "" if contrast is None else contrast.reference or "",
        "comparison": family.comparison,
        "overall": family.overall,
        "is_ratio": family.is_ratio,
        "is_survival": family.is_survival,
        "step": family.step,
        "context": _effects.context(family),
        "axis": _effects.describe_axis(family),
        "presence_axis": _effects.describe_axis(family, presence=True),
        "compared": _effects.compared_samples(family),
        "presence_ratio": _effects.presence_ratio(family),
        "presence_unit": analysis.design.presence_unit,
        "cautions": analysis.design.cautions,
    }


def _rows(families: Sequence[Family], starts: Mapping[str, int]) -> pd.DataFrame:
    """Significant contrasts come first, then significant tests of any difference, and untested taxa last."""
    groups = []
    for test, family in enumerate(families):
        size = len(family.taxa)
        group = {name: family.columns[name] for name in _COLUMNS if name in family.columns}
        group["test"] = np.full(size, test)
        group["taxon"] = starts[family.analysis.rank] + np.arange(size)
        group["significant"] = family.significant
        group["on_one_cohort"] = rests_on_one_cohort(family)
        group["lead"] = leading_components(family)
        group["found_in_level"], group["found_in_reference"] = compared_prevalences(family)
        group["tier"] = np.where(family.significant, int(family.overall), 2)
        group["sort_key"] = _sort_key(family)
        groups.append(group)
    return as_frame(groups).sort_values(["tier", "sort_key"]).drop(columns=["tier", "sort_key"])


def _sort_key(family: Family) -> np.ndarray:
    """The p-value or, where effects rank the taxa, a number above 1 that falls as the effect grows."""
    pvalues = family.numbers("pvalue")
    if family.can_discover:
        return pvalues
    sizes = np.nan_to_num(np.abs(family.numbers("effect")))
    return np.where(np.isnan(pvalues), np.nan, 1 + 1 / (1 + sizes))


def _cohort_rows(
    results: Results, families: Sequence[Family], starts: Mapping[str, int]
) -> Iterator[pd.DataFrame]:
    """A table for each contrast and cohort, of the taxa that were tested over all cohorts."""
    cohorts = [analysis for analysis in results.analyses if analysis.cohort]
    for test, family in enumerate(families):
        if family.overall:
            continue
        for part in family.in_cohorts(cohorts):
            rows = pd.DataFrame({name: part.columns[name][family.ranked] for name in _COHORT_COLUMNS})
            rows["found_in_level"], rows["found_in_reference"] = np.take(
                compared_prevalences(part), family.ranked, axis=1
            )
            taxa = starts[family.analysis.rank] + family.ranked
            yield rows.assign(test=test, taxon=taxa, cohort=part.analysis.cohort)
