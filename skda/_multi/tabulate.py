"""What was found becomes the rows of the long table, and the facts beside it."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from skda import __version__
from skda._design.model.terms import require_column
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.table.measures import GroupSummary
from skda._multi.correction import add_qvalues
from skda._multi.dataset import Dataset
from skda._multi.outcome import Outcome
from skda._multi.too_small import mark_too_small
from skda._results.analysis import Analysis, row_key
from skda._results.long_table import Columns, LongTable
from skda._results.results import Results
from skda._route.columns import level_column
from skda._route.findings import Findings

#: Every test has these, in this order.
_LEADING_COLUMNS = (
    "pvalue",
    "qvalue",
    "significant",
    *INTERVAL_COLUMNS,
    "status",
    "prevalence",
    "effect_status",
)


def make_results(
    outcomes: Sequence[Outcome],
    settings: Any,
    whole: Dataset,
    parameters: Mapping[str, Any],
    untestable: Mapping[str, str],
) -> Results:
    """`parameters` are those that were given, for the record."""
    long_table = LongTable()
    analyses = []
    for outcome in outcomes:
        analysis = _analysis(outcome, long_table)
        for key, rows in _rows(outcome).items():
            long_table.groups[row_key(analysis, key)] = rows
        analyses.append(analysis)
    add_qvalues(long_table, settings.correction, settings.alpha)
    with config_context(print_changed_only=True):
        method = " ".join(repr(settings.estimator).split())
    results = Results(
        analyses,
        alpha=float(settings.alpha),
        correction=settings.correction,
        method=method,
        version=__version__,
        parameters={name: _plain(value) for name, value in parameters.items() if value is not None},
        untestable=untestable,
        input_samples=whole.frame.index,
        input_taxa=whole.table.taxa,
        sums={rank.name: rank for rank in whole.tested_ranks()},
        by=require_column(settings.by, whole.frame.columns, "by") if settings.by else "",
        layer=settings.layer,
        _long_table=long_table,
        _pseudocounts=whole.pseudocounts,
    )
    mark_too_small(results)
    return results


def _plain(value: Any) -> Any:
    """A parameter as a plain Python value that h5ad can hold. A table is recorded by its type alone."""
    if isinstance(value, Mapping):
        return [f"{name}={_plain(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [str(_plain(item)) for item in value]
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, str):
        return str(value)
    is_table = len(getattr(value, "shape", ())) == 2
    return type(value).__name__ if is_table else repr(value)


def _rows(outcome: Outcome) -> dict[str | None, Columns]:
    """Those of each contrast and, if there are several, of the any-difference test. No q-values yet."""
    keys: list[str | None] = list(outcome.study.contrasts)
    if len(keys) > 1:
        keys.append(None)
    prevalence = outcome.counts[None].prevalence
    by_level = _level_columns({level: each for level, each in outcome.counts.items() if level is not None})
    blanks = dict.fromkeys(_LEADING_COLUMNS, np.full(len(prevalence), np.nan))
    rows = {}
    for key in keys:
        agreement = outcome.agreement.get(key, {})
        found = findings_columns(outcome.findings[key])
        rows[key] = blanks | {"prevalence": prevalence} | agreement | found | by_level
    return rows


def findings_columns(findings: Findings) -> Columns:
    """As the columns of a table of results."""
    columns = {
        "pvalue": findings.pvalue,
        "status": findings.status,
        "effect_status": findings.effect_status(),
    }
    if findings.main is not None:
        columns |= findings.main.interval()
        columns["effect_pvalue"] = findings.main.pvalue
    for name in ("mean_effect", "direction", "driver"):
        if getattr(findings, name) is not None:
            columns[name] = getattr(findings, name)
    for name, component in findings.components.items():
        columns[f"{name}_pvalue"] = component.pvalue
        columns |= {f"{name}_{key}": values for key, values in component.interval().items()}
    for level, effects in findings.level_effects.items():
        columns[level_column("effect", level)] = effects
    if findings.error is not None:
        columns["error"] = findings.error
    return columns


def _level_columns(summaries: Mapping[str, GroupSummary]) -> Columns:
    columns = {}
    for name, dtype in (("prevalence", float), ("mean", float), ("n_present", int)):
        for level, summary in summaries.items():
            columns[level_column(name, level)] = getattr(summary, name).astype(dtype)
    return columns


def _analysis(outcome: Outcome, long_table: LongTable) -> Analysis:
    study = outcome.study
    samples = study.sample_columns()
    if outcome.cohorts:
        size_factors = pd.concat([cohort.divisors() for cohort in outcome.cohorts])
        size_factors = size_factors.reindex(samples.index).dropna()
    else:
        size_factors = study.divisors()
    reference_taxa = [taxon for each in outcome.cohorts or [study] for taxon in each.reference_taxa]
    return Analysis(
        design=outcome.summary,
        subset=outcome.subset,
        rank=outcome.rank.name,
        cohort=study.cohort,
        taxa=outcome.rank.annotations,
        contrasts=study.contrasts,
        n_samples={key: _count_samples(outcome, key) for key in study.contrasts},
        community=outcome.community,
        samples=samples,
        divisors=size_factors,
        reference_taxa=pd.Index(dict.fromkeys(reference_taxa)),
        _long_table=long_table,
    )


def _count_samples(outcome: Outcome, key: str) -> int:
    if not outcome.cohorts:
        return len(outcome.study.designs()[key].rows)
    designs = [cohort.designs()[key] for cohort in outcome.cohorts]
    return sum(len(design.rows) for design in designs if design.skip_reason is None)
