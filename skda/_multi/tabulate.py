"""Findings become the columns of results, corrected for the number of taxa."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from skda import __version__
from skda._design.model.study import Study
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.table.measures import GroupSummary
from skda._multi.correction import correct
from skda._multi.dataset import Dataset
from skda._multi.outcome import Outcome
from skda._results.analysis import Analysis, Columns
from skda._results.results import Results
from skda._route.columns import level_column

_FIRST = ("pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "prevalence")


def make_results(
    outcomes: Sequence[Outcome],
    settings: Any,
    whole: Dataset,
    parameters: Mapping[str, Any],
    untestable: Mapping[str, str],
) -> Results:
    """`parameters` are those that were given, for the record."""
    analyses = [tabulate(outcome, settings) for outcome in outcomes]
    with config_context(print_changed_only=True):
        method = " ".join(repr(settings.estimator).split())
    return Results(
        corrected_together(analyses, settings),
        alpha=settings.alpha,
        correction=settings.correction,
        method=method,
        version=__version__,
        parameters={name: _storable(value) for name, value in parameters.items() if value is not None},
        untestable=untestable,
        input_samples=whole.frame.index,
        input_taxa=whole.table.taxa,
        sums={rank.name: rank for rank in whole.tested_ranks()},
    )


def _storable(value: Any) -> Any:
    """As h5ad can hold it. A table among the parameters is recorded by its type alone."""
    if isinstance(value, Mapping):
        return [f"{name}={_storable(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [str(_storable(item)) for item in value]
    if len(getattr(value, "shape", ())) == 2:
        return type(value).__name__
    return value if isinstance(value, str | int | float) else repr(value)


def tabulate(outcome: Outcome, settings: Any) -> Analysis:
    study, summary, findings, counts = outcome.study, outcome.summary, outcome.findings, outcome.counts
    rank, agreement, cohorts = outcome.rank, outcome.agreement, outcome.cohorts
    prevalence = counts[None].prevalence
    by_level = group_columns({level: count for level, count in counts.items() if level is not None})
    blank = np.full(len(prevalence), np.nan)

    def columns(key: str | None) -> Columns:
        found = findings[key]
        qvalues, significant = correct(found.pvalue, settings.correction, settings.alpha, prevalence)
        known = found.columns() | {"qvalue": qvalues, "significant": significant, "prevalence": prevalence}
        first = {name: known.get(name, blank) for name in _FIRST}
        across = (agreement or {}).get(key, {})
        return first | {"effect_status": found.effect_status()} | across | known | by_level

    tables: dict[str | None, Columns] = {key: columns(key) for key in study.contrasts}
    tables[None] = columns(None) if len(tables) > 1 else next(iter(tables.values()))
    run = cohorts or [study]
    samples = study.sample_columns()
    return Analysis(
        design=summary,
        subset=outcome.subset,
        community=outcome.community,
        rank=rank.name,
        cohort=study.cohort,
        taxa=rank.annotations,
        contrasts=study.contrasts,
        columns=tables,
        n_samples={key: _count_samples(key, study, cohorts) for key in study.contrasts},
        samples=samples,
        divisors=pd.concat([part.divisors() for part in run]).reindex(samples.index).dropna()
        if cohorts
        else study.divisors(),
        reference_taxa=pd.Index(dict.fromkeys(taxon for part in run for taxon in part.reference_taxa)),
    )


def _count_samples(key: str, study: Study, cohorts: Sequence[Study]) -> int:
    if not cohorts:
        return len(study.designs()[key].rows)
    designs = [cohort.designs()[key] for cohort in cohorts]
    return sum(len(design.rows) for design in designs if design.skip_reason is None)


def corrected_together(analyses: Sequence[Analysis], settings: Any) -> list[Analysis]:
    """With `qvalue_all`. A cohort's tests repeat the evidence of the meta-analysis, and are no part of it."""
    family = [(k, key) for k, each in enumerate(analyses) if not each.cohort for key in each.contrasts]
    tables = [analyses[k].columns[key] for k, key in family]
    if len(tables) == 1:
        parts = [tables[0]["qvalue"]]
    else:
        pvalues, prevalence = (np.concatenate([t[name] for t in tables]) for name in ("pvalue", "prevalence"))
        qvalues, _ = correct(pvalues, settings.correction, settings.alpha, prevalence)
        parts = np.split(qvalues, np.cumsum([len(table["pvalue"]) for table in tables])[:-1])
    found: list[dict[str, np.ndarray]] = [{} for _ in analyses]
    for (k, key), part in zip(family, parts, strict=True):
        found[k][key] = part
    return [replace(each, qvalues_all=qvalues) for each, qvalues in zip(analyses, found, strict=True)]


def group_columns(summaries: Mapping[str, GroupSummary]) -> dict[str, np.ndarray]:
    return {
        level_column(name, level): getattr(summary, name).astype(kind)
        for name, kind in (("prevalence", float), ("mean", float), ("n_present", int))
        for level, summary in summaries.items()
    }
