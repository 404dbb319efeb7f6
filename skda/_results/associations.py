"""The long table and the community test as DataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skda._design.model.contrasts import Contrast
from skda._results.analysis import Analysis, labelled_columns, rows_of
from skda._results.long_table import Columns, as_frame, constant_columns

_LEADING_COLUMNS = (
    *("rank", "variable", "level", "reference", "cohort", "subset", "comparison"),
    *("pvalue", "qvalue", "qvalue_all", "significant", "effect", "se", "ci_low", "ci_high"),
    *("status", "prevalence", "effect_status", "n_samples", "variable_pvalue", "variable_qvalue"),
)


def tabulate_associations(analyses: Sequence[Analysis]) -> pd.DataFrame:
    """The rows of every contrast."""
    return _tabulate([(analysis, each) for analysis in analyses for each in analysis.contrasts.values()])


def tabulate_any_difference(analyses: Sequence[Analysis]) -> pd.DataFrame | None:
    """The other rows: those of the any-difference tests, if there are any."""
    tests = [(analysis, None) for analysis in analyses if len(analysis.contrasts) > 1]
    return _tabulate(tests) if tests else None


def _tabulate(tests: Sequence[tuple[Analysis, Contrast | None]]) -> pd.DataFrame:
    table = as_frame([_rows(analysis, contrast) for analysis, contrast in tests])
    taxon, annotations = _taxa([analysis.taxa for analysis, _ in tests])
    annotations.columns = [
        f"taxon_{name}" if name in table or name == "taxon" else str(name) for name in annotations
    ]
    return pd.concat([taxon, table, annotations], axis=1)


def _rows(analysis: Analysis, contrast: Contrast | None) -> Columns:
    size = len(analysis.taxa)
    columns = labelled_columns(analysis, contrast)
    columns |= constant_columns(size, rank=analysis.rank, variable=analysis.variable, cohort=analysis.cohort)
    if analysis.subset:
        columns |= constant_columns(size, subset=analysis.subset)
    columns |= constant_columns(size, comparison="" if contrast is None else contrast.words)
    if contrast is not None:
        whole_variable = rows_of(analysis, None)
        columns["qvalue_all"] = rows_of(analysis, contrast.key).get("qvalue_all", np.full(size, np.nan))
        columns["n_samples"] = np.full(size, analysis.n_samples.get(contrast.key, 0))
        columns["variable_pvalue"] = whole_variable["pvalue"]
        columns["variable_qvalue"] = whole_variable["qvalue"]
        if analysis.cohort:
            columns["n_cohorts"] = np.where(np.isnan(columns["pvalue"]), 0, 1)
    leading = {name: columns[name] for name in _LEADING_COLUMNS if name in columns}
    return leading | columns


def _taxa(annotations: Sequence[pd.DataFrame]) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's taxon and what else is known of it, from the annotations of each group of rows."""
    # Most groups share one frame, whose text is then converted once.
    distinct = {id(frame): frame for frame in annotations}
    known = pd.concat(distinct.values())
    starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]), strict=False))
    positions = np.concatenate([starts[id(frame)] + np.arange(len(frame)) for frame in annotations])
    for name, dtype in known.dtypes.items():
        if dtype == np.dtype(object) or dtype == "string":
            known[name] = known[name].map(str, na_action="ignore").astype("category")
    taxon = pd.Series(pd.Categorical(known.index.to_flat_index())[positions], name="taxon")
    return taxon, known.iloc[positions].reset_index(drop=True)


def tabulate_community(analyses: Sequence[Analysis]) -> pd.DataFrame:
    if not any(analysis.community for analysis in analyses):
        raise ValueError("These results hold no community test. Run the analysis again to get one.")
    rows = []
    for analysis in analyses:
        variable_pvalue, variable_r2 = analysis.community[None]
        for key, contrast in analysis.contrasts.items():
            pvalue, r2 = analysis.community[key]
            rows.append(
                {
                    "rank": analysis.rank,
                    "variable": analysis.variable,
                    "level": contrast.level,
                    "reference": contrast.reference or "",
                    "cohort": analysis.cohort,
                    "subset": analysis.subset,
                    "comparison": contrast.words,
                    "pvalue": pvalue,
                    "r2": r2,
                    "variable_pvalue": variable_pvalue,
                    "variable_r2": variable_r2,
                }
            )
    table = pd.DataFrame(rows)
    return table if table["subset"].any() else table.drop(columns="subset")
