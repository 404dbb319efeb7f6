"""Tables of results, long or wide, become analyses again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skda._design.model.contrasts import REST, TREND, Contrast, ContrastKind
from skda._design.model.description import DesignSummary
from skda._inputs.metadata.labels import label
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANK_OF_COLUMN
from skda._results.analysis import Analysis, Columns
from skda._route.columns import level_column, levels_in

#: The columns that say which analysis a row belongs to.
PLACE = ["subset", "rank", "variable", "cohort"]
_CONTRAST = ["level", "reference", "comparison"]
_ABOUT_ROWS = {*PLACE, *_CONTRAST, "unit", "qvalue_all", "n_samples", "variable_pvalue", "variable_qvalue"}
_ABOUT_TAXA = {*RANK_OF_COLUMN, *LINEAGE_COLUMNS, "n_taxa"}
_ABOUT_GROUPS = ("prevalence[", "mean[", "n_present[")
_ALWAYS = ("pvalue", "qvalue", "significant", "effect", "status", "prevalence")
_USUAL_ALPHA = 0.05


def is_long(table: pd.DataFrame) -> bool:
    return {"variable", *_CONTRAST} <= set(table.columns)


def by_taxon(table: pd.DataFrame) -> pd.DataFrame:
    """With every label as text. In a file, an empty label is NaN, and others may have become numbers."""
    labels = {}
    for name in (*PLACE, *_CONTRAST):
        if name in table:
            codes, values = pd.factorize(table[name])
            labels[name] = np.array([*map(label, values), ""], dtype=object)[codes]
        else:
            labels[name] = np.full(len(table), "", dtype=object)
    taxa = pd.Index(table["taxon"].tolist()) if "taxon" in table else table.index.rename(None)
    return table.drop(columns="taxon", errors="ignore").assign(**labels).set_axis(taxa)


def consistent_alpha(table: pd.DataFrame) -> float:
    """The usual level or, if the column `significant` rules that out, the nearest that it allows."""
    if "qvalue" not in table:
        return _USUAL_ALPHA
    is_hit = table["significant"].astype(bool)
    too_high = np.nanmin([1.0, table["qvalue"][~is_hit].min()])
    return float(np.nanmax([table["qvalue"][is_hit].max(), min(_USUAL_ALPHA, np.nextafter(too_high, 0))]))


def read_table(table: pd.DataFrame, alpha: float) -> list[Analysis]:
    read: Any = partial(_from_long, alpha=alpha) if is_long(table) else _from_wide
    analyses: list[Analysis] = []
    for _, run in by_taxon(table).groupby(["subset", "rank", "variable"], sort=False):
        found = [read(rows) for _, rows in run.groupby("cohort", sort=False)]
        analyses += sorted(found, key=lambda analysis: analysis.cohort != "")  # the pool before its cohorts
    return analyses


def release_of(table: pd.DataFrame) -> str:
    """The version that wrote a table without units, told by the columns that later ones added, or ""."""
    if "effect_status" not in table or "unit" in table or "mean_effect" in table:
        return ""
    return "0.2.0" if "direction" in table else "0.1.0"


def _unit(table: pd.DataFrame) -> str:
    """As the table states it, or as the omnibus test had it in the release that wrote the table."""
    if "unit" in table:
        return str(table["unit"].iloc[0])
    release = release_of(table)
    if release == "0.1.0" and "quantile_0.5_pvalue" in table:
        return "log ratio of median abundance where present"
    if release == "0.2.0" and "rank_pvalue" in table:
        return "log fold change in abundance, zeros included"
    return "natural-log scale"


def _presence_unit(table: pd.DataFrame) -> str:
    """Only the Tobit model has a component named abundance."""
    if "presence_pvalue" not in table:
        return ""
    if "hazard" in _unit(table):
        return "log hazard ratio of carriers against others"
    return (
        "shift in the outcome where present" if "abundance_pvalue" in table else "log odds ratio of presence"
    )


def _columns(rows: pd.DataFrame) -> Columns:
    """Those of one test. A column that is empty here belongs to another."""
    found = {
        str(name): column.to_numpy() if column.dtype.kind in "biuf" else column.to_numpy(dtype=object)
        for name, column in rows.items()
        if name not in _ABOUT_ROWS and str(name).lower() not in _ABOUT_TAXA
        if column.notna().any() or "[" not in str(name)
    }
    found |= {name: np.full(len(rows), np.nan) for name in _ALWAYS if name not in found}
    return found | {"significant": found["significant"] == 1}


def _check_single(rows: pd.DataFrame) -> None:
    if rows.index.has_duplicates:
        raise ValueError(
            "This table has several rows for a taxon in one test, so it is not as skda wrote it."
        )


def _analysis(
    rows: pd.DataFrame, contrasts: Mapping[str, Contrast], columns: Mapping[str | None, Columns]
) -> Analysis:
    """`rows` has one for each taxon."""
    _check_single(rows)
    first = rows.iloc[0]
    design = DesignSummary(
        first["variable"],
        first["reference"] or None,
        comparisons={key: contrast.words for key, contrast in contrasts.items()},
        unit=_unit(rows),
        presence_unit=_presence_unit(rows),
    )
    return Analysis(
        design,
        rank=first["rank"],
        cohort=first["cohort"],
        subset=first["subset"],
        taxa=rows[[name for name in rows if str(name).lower() in _ABOUT_TAXA]],
        contrasts=contrasts,
        columns=columns,
        n_samples={},
    )


def _long_contrasts(rows: pd.DataFrame) -> Iterator[tuple[Contrast, pd.DataFrame]]:
    usual = rows["reference"].iloc[0]
    for (level, reference, words), part in rows.groupby(_CONTRAST, sort=False):
        _check_single(part)
        is_plain = reference in (usual, "") and reference != REST
        yield (
            Contrast(
                level if is_plain else f"{level} vs {reference}",
                level,
                reference or None,
                words,
                kind=ContrastKind.LEVELS,
            ),
            part,
        )


def _from_long(rows: pd.DataFrame, alpha: float) -> Analysis:
    found = list(_long_contrasts(rows))
    first = found[0][1]
    # A table that was sorted or filtered may not have the same taxa in each contrast.
    taxa = rows[~rows.index.duplicated()] if len(found) > 1 else first
    parts = {
        contrast.key: part if part.index.equals(taxa.index) else part.reindex(taxa.index)
        for contrast, part in found
    }
    columns: dict[str | None, Columns] = {key: _columns(part) for key, part in parts.items()}
    if len(found) == 1:
        columns[None] = columns[found[0][0].key]
    else:
        whole = taxa.filter(regex=r"^(variable_[pq]value|prevalence|status)$")
        whole = whole.rename(columns=lambda name: name.removeprefix("variable_"))
        columns[None] = _columns(whole.assign(significant=whole.get("qvalue", np.nan) <= alpha))
    return replace(
        _analysis(taxa, {contrast.key: contrast for contrast, _ in found}, columns),
        n_samples={
            contrast.key: int(part["n_samples"].iloc[0]) for contrast, part in found if "n_samples" in part
        },
        qvalues_all={
            key: part["qvalue_all"].to_numpy() for key, part in parts.items() if "qvalue_all" in part
        },
    )


def _wide_contrast(key: str, reference: str) -> Contrast:
    level, _, other = key.partition(" vs ")
    reference = other or reference
    if not reference or "[T." in level or level == TREND:
        return Contrast(key, level, None, key, kind=ContrastKind.SLOPE)
    return Contrast(
        key,
        level,
        reference,
        f"{level} against {'all the others' if other == REST else reference}",
        kind=ContrastKind.LEVELS,
    )


def _from_wide(rows: pd.DataFrame) -> Analysis:
    """A variable with several contrasts has columns such as ``effect[LEVEL]`` for each."""
    parts = {}
    for key in levels_in("effect", rows):
        suffix = level_column("", key)
        names = [
            name for name in map(str, rows) if name.endswith(suffix) and not name.startswith(_ABOUT_GROUPS)
        ]
        if rows[names].notna().any(axis=None) or len(names) == 1:
            part = rows[names].set_axis([name.removesuffix(suffix) for name in names], axis=1)
            parts[key] = part.join(rows.filter(regex=r"^(prevalence$|prevalence\[|mean\[|n_present\[)"))
    return from_frames(rows, parts)


def from_frames(whole: pd.DataFrame, parts: Mapping[str, pd.DataFrame]) -> Analysis:
    """From the table of a whole variable, after `by_taxon`, and of each contrast if it has several."""
    first = whole.iloc[0]
    parts = parts or {first["level"]: whole}
    contrasts = {key: _wide_contrast(key, first["reference"]) for key in parts}
    columns: dict[str | None, Columns] = {key: _columns(part) for key, part in parts.items()}
    return _analysis(whole, contrasts, columns | {None: _columns(whole)})
