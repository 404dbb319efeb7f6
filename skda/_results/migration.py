"""Results that earlier versions stored are brought to today's format, 4.

| Format | Version | What it lacks                                          |
|--------|---------|--------------------------------------------------------|
| 3      | 0.3     | The effects' scales and the contrasts' kinds           |
| 2      | 0.2     | Also the record, and the column `unit`                 |
| 1      | 0.1     | Also the table of associations, and column `direction` |

This is the only code that reads a fact out of a sentence. Those sentences are in files, and cannot change.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skda._design.model.contrasts import ANY_LEVEL, ContrastKind
from skda._design.model.effects import EffectScale
from skda._results import tables
from skda._results.analysis import Analysis, row_key, shared_kind
from skda._results.long_table import LongTable

FORMAT = 4


def _scale_of(unit: str) -> EffectScale:
    if unit.startswith("log hazard ratio"):
        return EffectScale.HAZARD_RATIO
    if unit.startswith("log odds"):
        return EffectScale.ODDS_RATIO
    if unit.startswith(("log fold change", "log ratio")):
        return EffectScale.FOLD_CHANGE
    if unit.startswith(("change in the outcome", "shift in the outcome")):
        return EffectScale.DIFFERENCE
    return EffectScale.UNKNOWN


def _kind_of(variable: str, level: str, reference: str, words: str) -> ContrastKind:
    """A wide table has no `words`, and may not name its `variable`."""
    is_term = not reference or level == variable or "[T." in level
    if words == "hazard of the event" or (is_term and level.startswith("Surv(")):
        return ContrastKind.SURVIVAL
    if reference == "rest" and not words.endswith(" against rest"):
        return ContrastKind.AGAINST_REST
    if is_term and ":" in level:
        return ContrastKind.INTERACTION
    if words.startswith("trend over") or (level == "trend" and not words):
        return ContrastKind.TREND
    if is_term and words == "1 against 0":
        return ContrastKind.INDICATOR
    if words.endswith("given the term's other columns") or (is_term and not words and level.endswith("]")):
        return ContrastKind.COLUMN
    return ContrastKind.SLOPE if is_term else ContrastKind.LEVELS


def upgrade_record(record: dict[str, Any]) -> None:
    """Complete, in place, the record of format 3."""
    if record.get("format", 3) > FORMAT:
        raise ValueError(f"These results are from skda {record['version']}. Upgrade skda to open them.")
    if "format" in record:
        return
    record["by"] = record["parameters"].get("by", "")
    record["layer"] = record["parameters"].get("layer")
    for analysis in record["analyses"]:
        design = analysis["design"]
        design["scale"] = _scale_of(design["unit"])
        design["presence_scale"] = _scale_of(design["presence_unit"])
        for contrast in analysis["contrasts"]:
            reference = contrast["reference"] or ""
            contrast["kind"] = _kind_of(design["variable"], contrast["level"], reference, contrast["words"])


def release_of(table: pd.DataFrame) -> str:
    """The version that wrote a table without units, told by the columns that later ones added, or ""."""
    if "effect_status" not in table or "unit" in table or "mean_effect" in table:
        return ""
    return "0.2.0" if "direction" in table else "0.1.0"


def _unit_of_release(table: pd.DataFrame) -> str:
    """That of the omnibus test, which is told by its components."""
    release = release_of(table)
    if release == "0.1.0" and "quantile_0.5_pvalue" in table:
        return "log ratio of median abundance where present"
    if release == "0.2.0" and "rank_pvalue" in table:
        return "log fold change in abundance, zeros included"
    return "natural-log scale"


def upgrade_table(table: pd.DataFrame) -> pd.DataFrame:
    """A long or wide table, with the columns `unit`, `effect_scale` and `contrast_kind`."""
    if "unit" not in table:
        table = table.assign(unit=_unit_of_release(table))
    if "effect_scale" not in table:
        scales = {unit: _scale_of(str(unit)).value for unit in table["unit"].unique()}
        table = table.assign(effect_scale=table["unit"].map(scales))
    if "contrast_kind" not in table:
        table = table.assign(contrast_kind=_kinds_of_rows(tables.by_taxon(table).reset_index(drop=True)))
    return table


def _kinds_of_rows(table: pd.DataFrame) -> np.ndarray:
    kinds = np.empty(len(table), dtype=object)
    labels = ["variable", *tables.CONTRAST_LABELS]
    for _, rows in table.groupby(labels, sort=False):
        variable, level, reference, words = rows[labels].iloc[0]
        if words:
            kinds[rows.index] = _kind_of(variable, level, reference, words).value
        else:
            kinds[rows.index] = str(_kind_of_wide_rows(rows, variable, level, reference))
    return kinds


def _kind_of_wide_rows(rows: pd.DataFrame, variable: str, level: str, reference: str) -> str:
    keys = list(tables.wide_contrasts(rows)) if level == ANY_LEVEL else []
    has_level_named_rest = "prevalence[rest]" in rows and rows["prevalence[rest]"].notna().any()
    kinds = []
    for key in keys or [level]:
        name, _, own_reference = key.partition(" vs ")
        if reference == "rest" and has_level_named_rest and not own_reference:
            kinds.append(ContrastKind.LEVELS)
        else:
            kinds.append(_kind_of(variable, name, own_reference or reference, words=""))
    return shared_kind(kinds)


def read_without_record(
    stored: Mapping[str, Any], varm: Mapping[str | None, pd.DataFrame], long_table: LongTable
) -> tuple[list[Analysis], dict[str, Any]]:
    """The analyses of format 1 or 2, and what is known of their run.

    `varm` has the first analysis: each contrast's table if there are several, and under None the variable's.
    """
    parameters = {name: np.asarray(value).tolist() for name, value in stored["params"].items()}
    if "associations" in stored:
        units = dict(zip(stored["variables"], stored["units"], strict=True))
        table = stored["associations"]
        table = table.assign(unit=table["variable"].map(units))
        analyses = tables.read_table(upgrade_table(table), parameters["alpha"], long_table)
        first = analyses[0]
        # Only `varm` has all the columns of the any-difference test.
        if len(varm) > 1 and tables.has_same_results(varm[None], first):
            rows = varm[None].reindex(first.taxa.index)
            if len(varm[None]) == len(rows):
                long_table.groups[row_key(first, None)] = tables.columns_of(rows)
    else:
        whole = varm[None].assign(unit=stored["unit"], variable=str(parameters.get("variable", "")))
        by_contrast = {key: frame for key, frame in varm.items() if key is not None}
        analyses = [tables.from_frames(tables.by_taxon(upgrade_table(whole)), by_contrast, long_table)]

    known = {"abundance": stored["abundance"], "normalization": parameters["normalization"]}
    run = {
        "alpha": parameters["alpha"],
        "correction": parameters.get("correction"),
        "method": parameters["estimator"],
        "version": stored["version"],
        "parameters": parameters,
        "layer": parameters.get("layer"),
    }
    return [replace(analysis, design=replace(analysis.design, **known)) for analysis in analyses], run
