"""Plots of one taxon's abundance in each sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter
from sklearn.utils.validation import check_is_fitted

from skda._inputs.arguments import amounts, find_taxa, per_sample, table_metadata
from skda._inputs.coding import read_column
from skda._inputs.measures import scale_of
from skda._inputs.table import Table
from skda._multi.tester import MultiTaxonTester
from skda.pl._names import literal, short_names, shorten
from skda.pl._style import GREY, MOST_VECTOR_POINTS, add_legend, axes_or_new, series_style, set_labels

_MOST_NUMERIC_GROUPS = 6
_UNITS = {"total": "Relative abundance", "none": "Abundance"}


@dataclass(frozen=True)
class _Taxon:
    """`abundance` is in the order of `metadata`, and NaN for samples that are left out."""

    name: str
    unit: str
    abundance: np.ndarray
    metadata: pd.DataFrame

    def column(self, name: str, role: str) -> pd.Series:
        return per_sample(name, self.metadata, role)

    def groups(self, by: str | None) -> pd.Categorical:
        """Levels, or thirds of a continuous variable."""
        if by is None:
            return pd.Categorical(["all samples"] * len(self.abundance))
        column = self.column(by, "group").where(~np.isnan(self.abundance))
        values = read_column(column, as_factor=column.nunique() <= _MOST_NUMERIC_GROUPS)
        if isinstance(values, pd.Categorical):
            return values.remove_unused_categories()
        ends = np.unique(np.nanquantile(values, [1 / 3, 2 / 3, 1], method="lower"))
        codes = np.where(np.isnan(values), -1, np.searchsorted(ends, values))
        spans = [f"{values[codes == k].min():g} to {end:g}" for k, end in enumerate(ends)]
        return pd.Categorical.from_codes(codes, spans)

    def label_axes(self, ax: Axes, x: str) -> None:
        """Use a log scale that also has room for zeros."""
        positive = self.abundance[self.abundance > 0]
        floor = 10 ** np.floor(np.log10(positive.min())) if len(positive) else 1.0
        ax.set_yscale("symlog", linthresh=floor, linscale=0.5)
        ax.set_ylim(-0.2 * floor, max(1.5 * positive.max(initial=0), 10 * floor))
        set_labels(ax, x, self.unit, self.name)


def _read(data: Any, taxon: str, metadata: Any, depth: Any, layer: str | None, tester: Any) -> _Taxon:
    if tester is not None:
        check_is_fitted(tester)
        layer = layer or tester.layer
    table = Table(data, layer)
    frame, _ = table_metadata(table, data, metadata, None)
    position = find_taxa(table, [taxon])
    values = next(table.chunks(np.arange(table.n), position, 1))[0]
    if tester is None:
        scale = scale_of(table, amounts(depth, frame, "depth"))
        size, unit = np.where(scale.empty, np.nan, scale.divisor / scale.to_reads), _UNITS["total"]
    else:
        size = np.exp(tester.log_size_.reindex(frame.index).to_numpy())
        unit = _UNITS.get(tester.design_.normalization, "Normalised abundance")
    annotations = data.var if isinstance(data, AnnData) else pd.DataFrame(index=table.taxa)
    return _Taxon(short_names(annotations.iloc[position])[0], unit, values / size, frame)


def quantile_curves(
    data: Any,
    taxon: str,
    by: str,
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: MultiTaxonTester | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's empirical quantiles in each group.

    A curve leaves zero at the group's share of zeros. Curves that part only at one end show a
    change in a tail, which a mean can miss. No covariate is adjusted for.

    Parameters
    ----------
    data : AnnData or DataFrame
        Samples × taxa.
    taxon : str
        The taxon's ID.
    by : str
        The metadata column of groups. Numbers with more than six values are cut into thirds.
    metadata : DataFrame, optional
        A row per sample, matched by ID. An AnnData brings its own.
    depth : str, optional
        The column of total reads. By default, the row sums.
    layer : str, optional
        The layer of an AnnData to read in place of its ``X``.
    tester : MultiTaxonTester, optional
        A tester fitted to `data`, whose samples and normalization are then used in place of `depth`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> ax = skda.pl.quantile_curves(study, study.var_names[0], "group")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['control (n = 75)', 'treated (n = 75)']
    """
    found = _read(data, taxon, metadata, depth, layer, tester)
    groups, ax, entries = found.groups(by), axes_or_new(ax), {}
    for k, level in enumerate(groups.categories):
        values = np.sort(found.abundance[groups == level])
        entries[f"{shorten(level)} (n = {len(values)})"] = ax.plot(
            np.linspace(0, 1, len(values) + 1),
            np.append(values[0], values),
            drawstyle="steps-pre",
            markevery=max(1, len(values) // 8),
            markersize=4,
            **series_style(k),
        )[0]
    found.label_axes(ax, "Quantile level")
    add_legend(ax, entries, by)
    return ax


def trajectories(
    data: Any,
    taxon: str,
    time: str,
    subject: str,
    by: str | None = None,
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: MultiTaxonTester | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's abundance over time, with a line per subject.

    Parameters
    ----------
    data : AnnData or DataFrame
        Samples × taxa.
    taxon : str
        The taxon's ID.
    time : str
        The metadata column of times: numbers, dates, or labels in the order of their categories.
    subject : str
        The column that says who gave each sample.
    by : str, optional
        The column that colours the samples. A subject whose group changes has a grey line.
    metadata : DataFrame, optional
        A row per sample, matched by ID. An AnnData brings its own.
    depth : str, optional
        The column of total reads. By default, the row sums.
    layer : str, optional
        The layer of an AnnData to read in place of its ``X``.
    tester : MultiTaxonTester, optional
        A tester fitted to `data`, whose samples and normalization are then used in place of `depth`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_demo_study()
    >>> skda.pl.trajectories(study, study.var_names[0], "day", "subject", by="group").get_xlabel()
    'day'
    """
    found = _read(data, taxon, metadata, depth, layer, tester)
    groups, times = found.groups(by), found.column(time, "time")
    subjects = read_column(found.column(subject, "subject"), as_factor=True)
    ax = axes_or_new(ax)
    samples = pd.DataFrame({"x": _place(ax, times), "y": found.abundance, "group": groups, "who": subjects})
    samples = samples.dropna().sort_values("x", kind="stable")
    styles = {level: series_style(k) for k, level in enumerate(groups.categories)}
    visits = [rows for _, rows in samples.groupby("who", observed=True)]
    colours = [styles[v["group"].iloc[0]]["color"] if v["group"].nunique() == 1 else GREY for v in visits]
    lines, many = [v[["x", "y"]].to_numpy() for v in visits], len(samples) > MOST_VECTOR_POINTS
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=0.6, alpha=0.4, rasterized=many))
    entries = {
        shorten(level): ax.scatter(rows["x"], rows["y"], s=9, zorder=3, rasterized=many, **styles[level])
        for level, rows in samples.groupby("group", observed=True)
    }
    found.label_axes(ax, time)
    if by is not None:
        add_legend(ax, entries, by)
    return ax


def _place(ax: Axes, times: pd.Series) -> np.ndarray:
    """Each sample's position on the horizontal axis."""
    values = read_column(times)
    if times.dtype.kind == "M":
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if not isinstance(values, pd.Categorical):
        return values
    names = [literal(shorten(name)) for name in values.categories]
    step = 1 + len(names) // 12
    ax.set_xticks(range(0, len(names), step), names[::step], rotation=30, ha="right")
    return np.where(values.codes < 0, np.nan, values.codes)
