"""The values per sample that the page draws. No ID of a sample or a subject is among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.order import with_text_restored
from skda._inputs.metadata.times import read_times
from skda._inputs.table.values import Table
from skda._results.analysis import Analysis
from skda._results.family import Family
from skda._results.ordination import ordinate
from skda._results.results import Results
from skda._results.words import describe_abundance
from skda.report._packing import packed, packed_column, packed_table

#: A value takes a byte: 0 for none, then equal steps of its log from the taxon's lowest to its highest.
_STEPS, _NOT_ANALYSED = 253, 255
#: The page holds the values of as many taxa as fit in this, those with the smallest p-values first.
MOST_VALUES = 24_000_000
_BLOCK_VALUES = 2_000_000


def pack_samples(
    adata: AnnData,
    table: Table,
    results: Results,
    analyses: Sequence[Analysis],
    taxa: pd.DataFrame,
    time: str | None,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Also returns where each of `taxa` stands among the abundances, and the range of its logs."""
    order = _order(adata)
    held = taxa.sort_values("pvalue", kind="stable").head(MOST_VALUES // adata.n_obs).sort_index()
    block_size = max(1, _BLOCK_VALUES // adata.n_obs)
    blocks = []
    for rank, of_rank in held.groupby("rank", sort=False):
        for start in range(0, len(of_rank), block_size):
            ids = of_rank["id"].iloc[start : start + block_size]
            abundances = results.abundances(table, ids, rank=rank or None)
            blocks.append(_quantised(abundances.to_numpy().T))
    codes, lowest, highest = map(np.concatenate, zip(*blocks, strict=True))
    ranges = pd.DataFrame(
        {"place": range(len(held)), "log_lowest": lowest, "log_highest": highest}, held.index
    )
    normalization = analyses[0].design.normalization
    obs = with_text_restored(adata.obs, adata.uns).iloc[order]
    samples = {
        "count": adata.n_obs,
        "abundances": packed(codes.take(order, axis=1), "uint8"),
        "unit": describe_abundance(normalization),
        "is_relative": normalization == "total",
        "time": None if time is None else _times(obs[time]),
        "designs": [_design(analysis, obs) for analysis in analyses],
    }
    return samples, ranges.reindex(taxa.index).fillna({"place": -1})


def pack_ordinations(
    adata: AnnData, table: Table, results: Results, families: Sequence[Family]
) -> tuple[list[dict[str, Any]], dict[Family, dict[str, Any]]]:
    """The ordinations, and each family's community test with the place of its ordination among them.

    The variables of a subset and rank share one, that of the variable with most samples.
    """
    sharing: dict[tuple[str, str], list[Family]] = {}
    for family in families:
        if family.n_tested > 1:
            sharing.setdefault((family.analysis.subset, family.analysis.rank), []).append(family)
    ordinations = []
    communities = {}
    for place, members in enumerate(sharing.values()):
        largest = max((family.analysis for family in members), key=lambda each: each.design.n_samples)
        found = ordinate(table, results, largest)
        coordinates = found.coordinates.reindex(adata.obs_names[_order(adata)])
        ordinations.append(packed_table(coordinates) | {"explained": found.explained.tolist()})
        for family in members:
            pvalue, r2 = family.community
            communities[family] = {"ordination": place, "words": f"p = {pvalue:.2g}, R² = {r2:.1%}"}
    return ordinations, communities


def _order(adata: AnnData) -> np.ndarray:
    """A fixed shuffle, so that a sample's place does not tell its row in the metadata."""
    return np.random.default_rng(0).permutation(adata.n_obs)


def _quantised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of taxa × samples. A taxon that spans a millionfold is kept to within 3%."""
    places = np.flatnonzero(values > 0)
    taxon = places // values.shape[1]
    logs = np.log(values.take(places))
    lowest, highest = np.full((2, len(values)), np.nan)
    np.fmin.at(lowest, taxon, logs)
    np.fmax.at(highest, taxon, logs)
    span = np.where(highest > lowest, highest - lowest, 1.0)
    codes = np.isnan(values) * np.uint8(_NOT_ANALYSED)
    codes.put(places, 1 + np.rint((logs - lowest[taxon]) * (_STEPS / span)[taxon]).astype(np.uint8))
    return codes, lowest, highest


def _times(column: pd.Series) -> dict[str, Any]:
    times = read_times(column)
    axis = {"name": str(column.name), "dates": bool(times.dates), "ticks": list(times.ticks.items())}
    return axis | packed_column(np.asarray(times.positions, dtype=float))


def _column(values: pd.Series, obs: pd.DataFrame) -> dict[str, Any]:
    """The analysis holds dates as numbers of days."""
    name = values.name
    was_converted = values.dtype.kind == "f" and name in obs and obs[name].dtype.kind in "MO"
    are_dates = was_converted and bool(read_times(obs[name]).dates)
    return {"name": name, "dates": are_dates} | packed_column(values)


def _design(analysis: Analysis, obs: pd.DataFrame) -> dict[str, Any]:
    """Which samples were analysed, with their groups or numbers. Subjects are only numbered."""
    assert analysis.samples is not None
    samples = analysis.samples.reindex(obs.index)
    subjects = [name for name in analysis.design.subject_columns if name in samples]
    # Of an interaction's columns, the one with fewest values gives the colour.
    names = list(analysis.design.columns)
    if analysis.design.kind == "interaction":
        names.sort(key=lambda name: samples[name].nunique())
    design = {
        "analysed": packed(obs.index.isin(analysis.samples.index), "uint8"),
        "columns": [_column(samples[name], obs) for name in names],
    }
    if subjects:
        numbers = samples.groupby(subjects, observed=True, sort=False, dropna=False).ngroup()
        design["subjects"] = packed(numbers.to_numpy(), "int32")
    return design
