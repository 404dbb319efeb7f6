"""Tables of results, long or wide, become analyses again."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skda._design.model.contrasts import REST, TREND, Contrast, ContrastKind
from skda._design.model.description import DesignSummary, with_units
from skda._design.model.effects import HAZARD_OF_CARRIERS, ODDS_OF_PRESENCE, EffectScale, EffectUnit
from skda._inputs.metadata.labels import label
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANK_OF_COLUMN
from skda._results.analysis import Analysis, row_key, rows_of
from skda._results.long_table import Columns, LongTable
from skda._route.columns import level_column, levels_in

#: The columns that say which analysis a row belongs to.
ANALYSIS_LABELS = ["subset", "rank", "variable", "cohort"]
CONTRAST_LABELS = ["level", "reference", "comparison"]
_LABELS = [*ANALYSIS_LABELS, *CONTRAST_LABELS, "contrast_kind"]
_ABOUT_ROWS = {*_LABELS, "effect_scale", "unit", "n_samples", "variable_pvalue", "variable_qvalue"}
_ABOUT_TAXA = {*RANK_OF_COLUMN, *LINEAGE_COLUMNS, "n_taxa"}
_ABOUT_LEVELS = ("prevalence[", "mean[", "n_present[")
_REQUIRED = ("pvalue", "qvalue", "significant", "effect", "status", "prevalence")
_USUAL_ALPHA = 0.05


def is_long(table: pd.DataFrame) -> bool:
    return {"variable", *CONTRAST_LABELS} <= set(table.columns)


def by_taxon(table: pd.DataFrame) -> pd.DataFrame:
    """With every label as text. In a file, an empty label is NaN, and others may have become numbers."""
    labels = {}
    for name in _LABELS:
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
    significant = table["significant"].astype(bool)
    lowest_allowed = table["qvalue"][significant].max()
    too_high = np.nanmin([1.0, table["qvalue"][~significant].min()])
    highest_allowed = np.nextafter(too_high, 0)
    return float(np.nanmax([lowest_allowed, min(_USUAL_ALPHA, highest_allowed)]))


def read_table(table: pd.DataFrame, alpha: float, long_table: LongTable) -> list[Analysis]:
    """Add the rows of a table in today's format to `long_table`, and return their analyses."""
    analyses = []
    for _, of_variable in by_taxon(table).groupby(["subset", "rank", "variable"], sort=False):
        cohorts = dict(list(of_variable.groupby("cohort", sort=False)))
        for cohort in sorted(cohorts, key=bool):  # the meta-analysis before its cohorts
            if is_long(table):
                analyses.append(_from_long(cohorts[cohort], alpha, long_table))
            else:
                analyses.append(from_frames(cohorts[cohort], wide_contrasts(cohorts[cohort]), long_table))
    return analyses


def _from_long(rows: pd.DataFrame, alpha: float, long_table: LongTable) -> Analysis:
    # A table that was sorted or filtered may not have the same taxa in each contrast.
    per_taxon = rows[~rows.index.duplicated()]
    usual_reference = rows["reference"].iloc[0]
    contrasts = {}
    frames: dict[str | None, pd.DataFrame] = {}
    n_samples = {}
    for _, part in rows.groupby(CONTRAST_LABELS, sort=False):
        _check_one_row_per_taxon(part)
        level, reference, words = part[CONTRAST_LABELS].iloc[0]
        kind = ContrastKind(part["contrast_kind"].iloc[0])
        is_named_by_level = reference in (usual_reference, "") and kind is not ContrastKind.AGAINST_REST
        key = level if is_named_by_level else f"{level} vs {reference}"
        contrasts[key] = Contrast(key, level, reference or None, words, kind=kind)
        frames[key] = part.reindex(per_taxon.index)
        if "n_samples" in part:
            n_samples[key] = int(part["n_samples"].iloc[0])
    if len(contrasts) > 1:
        whole = per_taxon.filter(["variable_pvalue", "variable_qvalue", "prevalence", "status"])
        whole = whole.rename(columns={"variable_pvalue": "pvalue", "variable_qvalue": "qvalue"})
        frames[None] = whole.assign(significant=whole.get("qvalue", np.nan) <= alpha)
    return _add_analysis(per_taxon, contrasts, frames, n_samples, long_table)


def wide_contrasts(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each contrast's table, from columns such as ``effect[LEVEL]``. A single contrast has none."""
    about_levels = [name for name in map(str, rows) if name.startswith(_ABOUT_LEVELS)]
    shared = rows.filter(["prevalence", *about_levels])
    frames = {}
    for key in levels_in("effect", rows):
        suffix = level_column("", key)
        names = [name for name in map(str, rows) if name.endswith(suffix) and name not in shared]
        is_of_another_variable = len(names) > 1 and rows[names].isna().all(axis=None)
        if not is_of_another_variable:
            frames[key] = (
                rows[names].set_axis([name.removesuffix(suffix) for name in names], axis=1).join(shared)
            )
    return frames


def from_frames(
    whole: pd.DataFrame, by_contrast: Mapping[str, pd.DataFrame], long_table: LongTable
) -> Analysis:
    """From the table of a whole variable, after `by_taxon`, and of each contrast if it has several."""
    _check_one_row_per_taxon(whole)
    first = whole.iloc[0]
    by_contrast = by_contrast or {first["level"]: whole}
    contrasts = {
        key: _contrast_of_key(key, first["reference"], first["contrast_kind"]) for key in by_contrast
    }
    frames: dict[str | None, pd.DataFrame] = {None: whole} if len(contrasts) > 1 else {}
    frames.update(by_contrast.items())
    return _add_analysis(whole, contrasts, frames, {}, long_table)


def _contrast_of_key(key: str, usual_reference: str, shared_kind: str) -> Contrast:
    level, _, own_reference = key.partition(" vs ")
    reference = own_reference or usual_reference
    # Only the contrasts of a factor can differ in kind, and their keys tell them apart.
    if shared_kind:
        kind = ContrastKind(shared_kind)
    elif own_reference == REST:
        kind = ContrastKind.AGAINST_REST
    elif key == TREND:
        kind = ContrastKind.TREND
    else:
        kind = ContrastKind.LEVELS
    if kind is ContrastKind.AGAINST_REST:
        return Contrast(key, level, REST, f"{level} against all the others", kind=kind)
    if kind is ContrastKind.LEVELS and reference:
        return Contrast(key, level, reference, f"{level} against {reference}", kind=kind)
    return Contrast(key, level, None, key, kind=kind)


def _add_analysis(
    per_taxon: pd.DataFrame,
    contrasts: Mapping[str, Contrast],
    frames: Mapping[str | None, pd.DataFrame],
    n_samples: Mapping[str, int],
    long_table: LongTable,
) -> Analysis:
    first = per_taxon.iloc[0]
    effect = EffectUnit(EffectScale(first["effect_scale"]), str(first["unit"]))
    comparisons = {key: contrast.words for key, contrast in contrasts.items()}
    design = DesignSummary(first["variable"], first["reference"] or None, comparisons=comparisons)
    analysis = Analysis(
        with_units(design, effect, _presence_unit(per_taxon, effect.scale)),
        rank=first["rank"],
        cohort=first["cohort"],
        subset=first["subset"],
        taxa=per_taxon[[name for name in per_taxon if str(name).lower() in _ABOUT_TAXA]],
        contrasts=contrasts,
        n_samples=n_samples,
        _long_table=long_table,
    )
    for key, frame in frames.items():
        long_table.groups[row_key(analysis, key)] = columns_of(frame)
    return analysis


def _presence_unit(table: pd.DataFrame, scale: EffectScale) -> EffectUnit:
    """`scale` is that of the main effect."""
    if "presence_pvalue" not in table:
        return EffectUnit(EffectScale.UNKNOWN, "")
    if scale is EffectScale.HAZARD_RATIO:
        return HAZARD_OF_CARRIERS
    if "abundance_pvalue" in table:  # only the Tobit model has this component
        return EffectUnit(scale, "shift in the outcome where present")
    return ODDS_OF_PRESENCE


def columns_of(rows: pd.DataFrame) -> Columns:
    """The results in the rows of one test."""
    columns = {}
    for heading, column in rows.items():
        name = str(heading)
        is_label = name in _ABOUT_ROWS or name.lower() in _ABOUT_TAXA
        is_of_another_test = "[" in name and column.isna().all()
        if not is_label and not is_of_another_test:
            is_numeric = column.dtype.kind in "biuf"
            columns[name] = column.to_numpy() if is_numeric else column.to_numpy(dtype=object)
    for name in _REQUIRED:
        columns.setdefault(name, np.full(len(rows), np.nan))
    columns["significant"] = columns["significant"] == 1
    return columns


def _check_one_row_per_taxon(rows: pd.DataFrame) -> None:
    if rows.index.has_duplicates:
        raise ValueError(
            "This table has several rows for a taxon in one test, so it is not as skda wrote it."
        )


def has_same_results(frame: pd.DataFrame, analysis: Analysis) -> bool:
    """Whether each taxon in a whole variable's table has the results that the analysis has by its name."""
    positions = analysis.taxa.index.get_indexer(frame.index)
    if (positions < 0).any():
        return False
    rows = rows_of(analysis, None)
    names = [name for name in rows if name in ("pvalue", "prevalence") or name.startswith(_ABOUT_LEVELS)]
    return all(
        np.array_equal(frame[name], rows[name][positions], equal_nan=True) for name in names if name in frame
    )
