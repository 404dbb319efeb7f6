"""An analysis in the form of scanpy's ``rank_genes_groups``, for its accessors and plots."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from skda._design.model.effects import EffectScale
from skda._results.analysis import Analysis, rows_of
from skda._results.long_table import Columns


def signs(columns: Columns) -> np.ndarray:
    """1 for up and -1 for down. Where the direction is mixed or not given, the sign of the effect, or 0."""
    direction = columns.get("direction", np.array(""))
    sign_of_effect = np.nan_to_num(np.sign(columns["effect"]))
    return np.select([direction == "up", direction == "down"], [1, -1], sign_of_effect)


def _sorted_fields(analysis: Analysis, columns: Columns) -> dict[str, np.ndarray]:
    """From the highest score down. A taxon that was not tested scores 0."""
    z_scores = -ndtri(np.maximum(columns["pvalue"], np.finfo(float).tiny) / 2)
    scores = np.nan_to_num(signs(columns) * z_scores)
    if analysis.design.scale is EffectScale.FOLD_CHANGE:
        log2_fold_changes = columns["effect"] / np.log(2)
    else:
        log2_fold_changes = np.full(len(scores), np.nan)
    fields = {
        "names": np.array(list(map(str, analysis.taxa.index)), dtype=object),
        "scores": scores,
        "logfoldchanges": log2_fold_changes,
        "pvals": columns["pvalue"],
        "pvals_adj": columns["qvalue"],
    }
    order = np.argsort(-scores, kind="stable")
    return {name: values[order] for name, values in fields.items()}


def ranked_groups(analysis: Analysis) -> dict[str, Any]:
    """A group for each contrast, named by its level if all have one reference."""
    contrasts = analysis.contrasts.values()
    references = {contrast.reference for contrast in contrasts}
    has_one_reference = len(references) == 1
    reference = references.pop() if has_one_reference else None
    groups = [contrast.level if has_one_reference else contrast.key for contrast in contrasts]
    tables = [_sorted_fields(analysis, rows_of(analysis, key)) for key in analysis.contrasts]
    stored: dict[str, Any] = {}
    for name, values in tables[0].items():
        dtypes = [(group, values.dtype) for group in groups]
        stored[name] = np.rec.fromarrays([table[name] for table in tables], dtype=dtypes)
    columns = analysis.design.columns
    stored["params"] = {
        "groupby": columns[0] if len(columns) == 1 else analysis.variable,
        "reference": reference or "",
        "method": "skda",
        "use_raw": False,
    }
    return stored
