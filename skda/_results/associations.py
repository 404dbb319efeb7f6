"""All of a run's results as one long table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skda._design.model.contrasts import Contrast
from skda._results.analysis import Analysis, Columns, as_frame, labelled_columns

_FIRST = (
    *("rank", "variable", "level", "reference", "cohort", "subset", "comparison"),
    *("pvalue", "qvalue", "qvalue_all", "significant", "effect", "se", "ci_low", "ci_high"),
    *("status", "prevalence", "effect_status", "n_samples", "variable_pvalue", "variable_qvalue"),
)


def _rows(analysis: Analysis, contrast: Contrast) -> Columns:
    size = len(analysis.taxa)
    columns = labelled_columns(analysis, contrast)
    names = {
        "rank": analysis.rank,
        "variable": analysis.variable,
        "cohort": analysis.cohort,
        "comparison": contrast.words,
    }
    if analysis.subset:
        names["subset"] = analysis.subset
    if analysis.cohort:
        columns["n_cohorts"] = 1 * ~np.isnan(columns["pvalue"])
    whole = analysis.columns[None]
    return columns | {
        **{name: np.full(size, text, object) for name, text in names.items()},
        "qvalue_all": analysis.qvalues_all.get(contrast.key, np.full(size, np.nan)),
        "n_samples": np.full(size, analysis.n_samples.get(contrast.key, 0)),
        "variable_pvalue": whole["pvalue"],
        "variable_qvalue": whole["qvalue"],
    }


def stacked(blocks: list[Columns]) -> Columns:
    """A column that a block lacks is NaN there."""
    names = dict.fromkeys(name for block in blocks for name in block)
    blanks = [np.full(len(block["pvalue"]), np.nan) for block in blocks]
    return {
        name: np.concatenate([block.get(name, blank) for block, blank in zip(blocks, blanks, strict=True)])
        for name in names
    }


def _taxa(analyses: Sequence[Analysis]) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's taxon, and what else is known of it."""
    ranks = {analysis.rank: analysis.taxa for analysis in analyses}
    known = pd.concat(ranks.values())
    starts = dict(zip(ranks, np.cumsum([0, *map(len, ranks.values())]), strict=False))
    places = np.concatenate(
        [starts[each.rank] + np.arange(len(each.taxa)) for each in analyses for _ in each.contrasts]
    )
    text = [name for name, kind in known.dtypes.items() if kind == np.dtype(object) or kind == "string"]
    known = known.assign(
        **{name: known[name].map(str, na_action="ignore").astype("category") for name in text}
    )
    taxon = pd.Series(pd.Categorical(known.index.to_flat_index())[places])
    return taxon, known.iloc[places].reset_index(drop=True)


def tabulate_associations(analyses: Sequence[Analysis]) -> pd.DataFrame:
    columns = stacked([_rows(each, contrast) for each in analyses for contrast in each.contrasts.values()])
    taxon, annotations = _taxa(analyses)
    table = as_frame({name: columns[name] for name in _FIRST if name in columns} | columns)
    annotations.columns = [
        f"taxon_{name}" if name in table or name == "taxon" else str(name) for name in annotations
    ]
    return pd.concat([taxon.rename("taxon"), table, annotations], axis=1)


def tabulate_community(analyses: Sequence[Analysis]) -> pd.DataFrame:
    if not any(analysis.community for analysis in analyses):
        raise ValueError("These results hold no community test. Run the analysis again to get one.")
    rows = []
    for analysis in analyses:
        for key, contrast in analysis.contrasts.items():
            names = {
                "rank": analysis.rank,
                "variable": analysis.variable,
                "level": contrast.level,
                "reference": contrast.reference or "",
                "cohort": analysis.cohort,
                "subset": analysis.subset,
                "comparison": contrast.words,
            }
            figures = (*analysis.community[key], *analysis.community[None])
            rows.append(
                names | dict(zip(("pvalue", "r2", "variable_pvalue", "variable_r2"), figures, strict=True))
            )
    table = pd.DataFrame(rows)
    return table if table["subset"].any() else table.drop(columns="subset")
