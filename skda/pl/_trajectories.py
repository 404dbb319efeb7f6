"""One taxon's abundance over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter
from scipy.special import stdtrit

from skda._inputs.metadata.labels import read_subjects
from skda._inputs.metadata.times import read_times
from skda._results.names import literal, shorten
from skda.pl._abundance import read_abundance
from skda.pl._style import GREY, MOST_VECTOR_POINTS, add_legend, axes_or_new, series_style

_MOST_TIMES = 8
_MOST_TICKS = 12
_FEWEST_FOR_BAND = 3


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
    tester: Any = None,
    subset: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's abundance over time: each group's average, over a faint line per subject.

    The average is a geometric mean over subjects, with a 95% band. The smallest positive value is
    added first and taken off after, so that zeros count. More than eight times are put in bins.

    Parameters
    ----------
    data : AnnData or DataFrame
        Samples × taxa.
    taxon : str
        The taxon's ID.
    time : str
        The metadata column of times: numbers, dates, or labels such as ``Week 4``.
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
    tester : MultiTaxonTester or Results, optional
        A tester fitted to `data`, whose samples, layer, ranks and normalization are then used.
    subset : str, optional
        One of the subsets of a tester that was fitted with ``by``. By default, all samples.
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
    found = read_abundance(data, taxon, metadata, depth, layer, tester, subset)
    groups = found.groups(by)
    names = dict(zip(groups.categories, found.group_names(groups.categories, by), strict=True))
    times = found.column(time, "time")
    subjects = read_subjects(found.column(subject, "subject"))
    ax = axes_or_new(ax)
    samples = pd.DataFrame({"x": _place(ax, times), "y": found.values, "group": groups, "subject": subjects})
    samples = samples.dropna().sort_values("x", kind="stable")
    styles = {level: series_style(k) for k, level in enumerate(groups.categories)}
    _draw_subjects(ax, samples, styles)
    entries = {}
    for level, rows in _averages(samples, found.smallest).groupby("group", observed=True):
        ax.fill_between(rows["x"], rows["low"], rows["high"], color=styles[level]["color"], alpha=0.2, lw=0)
        entries[names[level]] = ax.plot(rows["x"], rows["y"], linewidth=2.2, zorder=3, **styles[level])[0]
    found.label_axes(ax, time)
    if by is not None:
        add_legend(ax, entries, by)
    return ax


def _draw_subjects(ax: Axes, samples: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    """The more there are, the fainter. A subject with one sample has no line, and so gets a point."""
    points = samples[["x", "y"]].to_numpy()
    groups = samples["group"].to_numpy()
    visits = list(samples.groupby("subject", observed=True).indices.values())
    colours = [styles[groups[v[0]]]["color"] if len(set(groups[v])) == 1 else GREY for v in visits]
    faint = {
        "alpha": np.clip(8 / len(samples) ** 0.65, 0.1, 0.4),
        "rasterized": len(samples) > MOST_VECTOR_POINTS,
    }
    ax.add_collection(LineCollection([points[v] for v in visits], colors=colours, linewidths=0.6, **faint))
    alone = [v[0] for v in visits if len(v) == 1]
    point_colours = [styles[group]["color"] for group in groups[alone]]
    ax.scatter(points[alone, 0], points[alone, 1], s=9, color=point_colours, **faint)


def _averages(samples: pd.DataFrame, offset: float) -> pd.DataFrame:
    """By group and time, where a subject counts once."""
    times = samples["x"]
    bins = times if times.nunique() <= _MOST_TIMES else pd.qcut(times, _MOST_TIMES, False, duplicates="drop")
    logs = samples.assign(bin=bins, y=np.log(samples["y"] + offset))
    subjects = logs.groupby(["group", "bin", "subject"], observed=True)[["x", "y"]].mean()
    cells = subjects.groupby(["group", "bin"], observed=True)
    mean = cells.mean()
    count = cells.size()
    margin = (stdtrit(count - 1, 0.975) * cells["y"].sem()).where(count >= _FEWEST_FOR_BAND)
    ends = {"y": mean["y"], "low": mean["y"] - margin, "high": mean["y"] + margin}
    abundances = {name: (np.exp(end) - offset).clip(lower=0) for name, end in ends.items()}
    return mean.assign(**abundances).reset_index()


def _place(ax: Axes, column: pd.Series) -> np.ndarray:
    """Each sample's position on the horizontal axis."""
    times = read_times(column)
    if times.dates:
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if times.ticks:
        places = list(times.ticks)[:: 1 + len(times.ticks) // _MOST_TICKS]
        names = [literal(shorten(times.ticks[place])) for place in places]
        ax.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
    return times.positions
