"""An analysis in the form of scanpy's ``rank_genes_groups``, for its accessors and plots."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from skda._results.analysis import Analysis, Columns


def signs(columns: Columns) -> np.ndarray:
    """1 for up and -1 for down. Where the direction is mixed or not given, the sign of the effect, or 0."""
    direction = columns.get("direction", np.array(""))
    return np.select(
        [direction == "up", direction == "down"], [1, -1], np.nan_to_num(np.sign(columns["effect"]))
    )


def _sorted_fields(analysis: Analysis, columns: Columns) -> dict[str, np.ndarray]:
    """From the highest score down. A taxon that was not tested scores 0."""
    z_scores = -ndtri(np.maximum(columns["pvalue"], np.finfo(float).tiny) / 2)
    scores = np.nan_to_num(signs(columns) * z_scores)
    unit = analysis.design.unit
    is_fold_change = unit.startswith("log ") and "hazard" not in unit
    fields = {
        "names": np.array(list(map(str, analysis.taxa.index)), dtype=object),
        "scores": scores,
        "logfoldchanges": columns["effect"] / np.log(2) if is_fold_change else np.full(len(scores), np.nan),
        "pvals": columns["pvalue"],
        "pvals_adj": columns["qvalue"],
    }
    order = np.argsort(-scores, kind="stable")
    return {name: values[order] for name, values in fields.items()}


def ranked_groups(analysis: Analysis) -> dict[str, Any]:
    """A group for each contrast, named by its level if all have one reference."""
    contrasts = analysis.contrasts.values()
    references = {contrast.reference for contrast in contrasts}
    groups = [contrast.level if len(references) == 1 else contrast.key for contrast in contrasts]
    tables = [_sorted_fields(analysis, analysis.columns[key]) for key in analysis.contrasts]
    stored: dict[str, Any] = {}
    for name, values in tables[0].items():
        kinds = [(group, values.dtype) for group in groups]
        stored[name] = np.rec.fromarrays([table[name] for table in tables], dtype=kinds)
    columns = analysis.design.columns
    stored["params"] = {
        "groupby": columns[0] if len(columns) == 1 else analysis.variable,
        "reference": (references.pop() if len(references) == 1 else None) or "",
        "method": "skda",
        "use_raw": False,
    }
    return stored
