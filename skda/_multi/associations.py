"""All of a run's results as one long table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skda._inputs.model.contrasts import Contrast
from skda._multi.correction import correct
from skda._multi.outcome import Columns, Outcome, as_frame

_FIRST = (
    *("taxon", "rank", "variable", "level", "reference", "cohort", "comparison"),
    *("pvalue", "qvalue", "qvalue_all", "significant", "effect", "se", "ci_low", "ci_high"),
    *("status", "prevalence", "effect_status", "n_samples", "variable_pvalue", "variable_qvalue"),
)


def _rows(outcome: Outcome, contrast: Contrast) -> Columns:
    size, columns = len(outcome.rank.taxa), outcome.columns(contrast)
    names = {
        "rank": outcome.rank.name,
        "variable": outcome.design.variable,
        "cohort": outcome.cohort,
        "comparison": contrast.words,
    }
    whole = columns if len(outcome.contrasts) == 1 else outcome.corrected()
    if outcome.cohort:
        columns["n_cohorts"] = 1 * ~np.isnan(columns["pvalue"])
    return columns | {
        **{name: np.full(size, text, object) for name, text in names.items()},
        "n_samples": np.full(size, outcome.n_samples[contrast.key]),
        "variable_pvalue": outcome.answer.overall.pvalue,
        "variable_qvalue": whole["qvalue"],
    }


def _stacked(blocks: list[Columns]) -> Columns:
    """A column that a block lacks is NaN there."""
    names = dict.fromkeys(name for block in blocks for name in block)
    blanks = [np.full(len(block["pvalue"]), np.nan) for block in blocks]
    return {
        name: np.concatenate([block.get(name, blank) for block, blank in zip(blocks, blanks, strict=True)])
        for name in names
    }


def _taxa(outcomes: Sequence[Outcome]) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's taxon, and what else is known of it."""
    ranks = {outcome.rank.name: outcome.rank for outcome in outcomes}
    known = pd.concat([rank.annotations for rank in ranks.values()])
    starts = dict(zip(ranks, np.cumsum([0, *(len(rank.taxa) for rank in ranks.values())]), strict=False))
    places = np.concatenate(
        [starts[o.rank.name] + np.arange(len(o.rank.taxa)) for o in outcomes for _ in o.contrasts]
    )
    text = [name for name, kind in known.dtypes.items() if kind == np.dtype(object) or kind == "string"]
    known = known.assign(
        **{name: known[name].map(str, na_action="ignore").astype("category") for name in text}
    )
    taxon = pd.Series(pd.Categorical(known.index.to_flat_index())[places])
    return taxon, known.iloc[places].reset_index(drop=True)


def tabulate_associations(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A cohort's own tests repeat the evidence of the pooled ones, so they are no part of `qvalue_all`."""
    columns = _stacked(
        [_rows(outcome, contrast) for outcome in outcomes for contrast in outcome.contrasts.values()]
    )
    pvalues, correction = np.where(columns["cohort"] == "", columns["pvalue"], np.nan), outcomes[0].correction
    columns["qvalue_all"], _ = correct(pvalues, correction.method, correction.alpha, columns["prevalence"])
    taxon, annotations = _taxa(outcomes)
    table = as_frame({name: columns[name] for name in _FIRST[1:]} | columns)
    annotations.columns = [
        f"taxon_{name}" if name in table or name == "taxon" else str(name) for name in annotations
    ]
    return pd.concat([taxon.rename("taxon"), table, annotations], axis=1)
