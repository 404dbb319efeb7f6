"""Findings become the columns of results, corrected for the number of taxa."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.model.description import DesignSummary
from skda._inputs.model.study import Study
from skda._inputs.table.measures import GroupSummary, group_columns
from skda._inputs.table.sums import Rank
from skda._messages import warn
from skda._methods.findings import OK, Findings
from skda._multi.correction import correct
from skda._results.analysis import Analysis, Columns
from skda._results.summary import count_statuses

_FIRST = ("pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "prevalence")


def tabulate(
    study: Study,
    summary: DesignSummary,
    findings: Mapping[str | None, Findings],
    counts: Mapping[str | None, GroupSummary],
    rank: Rank,
    settings: Any,
    agreement: Mapping[str | None, Columns] | None = None,
    cohorts: Sequence[Study] = (),
) -> Analysis:
    """A meta-analysis also gives its `cohorts`, and for each contrast the columns of their `agreement`."""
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
    return sum(len(design.rows) for design in designs if design.obstacle is None)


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


def report_failures(analyses: Sequence[Analysis], n_samples: int) -> None:
    """Raise if no taxon was tested, and warn once if any raised an error."""
    errors: dict[str, str] = {}
    for analysis in analyses:
        for taxon, error in zip(analysis.taxa.index, analysis.columns[None].get("error", ()), strict=False):
            if isinstance(error, str):
                errors[str(taxon)] = error
    cause = "".join(f" The first error, for {taxon!r}, was {errors[taxon]}" for taxon in list(errors)[:1])
    if not any((analysis.columns[None]["status"] == OK).any() for analysis in analyses):
        status = analyses[0].columns[None]["status"]
        raise ValueError(
            f"No taxon could be tested ({n_samples} samples, n_features = {len(status)}): "
            f"{count_statuses(status)}.{cause}"
        )
    if errors:
        warn(f"{len(errors)} taxa failed and have no p-value.{cause}")
