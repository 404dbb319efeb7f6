"""One taxon's abundance over time."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.special import stdtrit

from skda._inputs.metadata.labels import read_subjects
from skda._inputs.metadata.times import read_times
from skda._results.names import Labels, literal, shorten
from skda.pl._abundance import Abundance, read_abundance
from skda.pl._docs import documented
from skda.pl._style import (
    COLUMN,
    GREY,
    MOST_VECTOR_POINTS,
    axes_or_new,
    series_style,
    split,
)
from skda.pl._text import (
    add_legend,
    set_heading,
)

_MOST_TIMES = 8
_MOST_TICKS = 12
_FEWEST_FOR_BAND = 3
_MOST_PANELS = 6


@documented
def trajectories(
    data: Any,
    taxon: str,
    time: str,
    subject: str | None = None,
    by: str | None = None,
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: Any = None,
    subset: object = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's abundance over time: each group's average, over a faint line per subject.

    The average is a geometric mean over subjects, with a 95% band. The smallest positive value is
    added first and taken off after, so that zeros count. More than eight times are put in bins.

    A time series of up to six subjects, with more than eight samples each on average, has a panel for
    each subject instead. Times at a level of `by` other than the reference are shaded.

    Parameters
    ----------
    $data
    time : str
        The metadata column of times: numbers, dates, or labels such as ``Week 4``.
    subject : str, optional
        The column that says who gave each sample. Without it, all samples are one series.
    by : str, optional
        The column that colours the samples. A subject whose group changes has a grey line.
    $samples
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_demo_study()
    >>> skda.pl.trajectories(study, study.var_names[0], "day", "subject", by="group").get_xlabel()
    'day'
    """
    found = read_abundance(data, taxon, metadata, depth, layer, tester, subset, labels)
    groups = found.groups(by)
    names = dict(zip(groups.categories, found.group_names(groups.categories, by), strict=True))
    times = found.column(time, "time")
    subjects = "" if subject is None else read_subjects(found.column(subject, "subject"))
    samples = pd.DataFrame(
        {"x": read_times(times).positions, "y": found.values, "group": groups, "subject": subjects}
    )
    samples = samples.dropna().sort_values("x", kind="stable")
    n_subjects = samples["subject"].nunique()
    if n_subjects <= _MOST_PANELS and len(samples) > _MOST_TIMES * n_subjects:
        ax = axes_or_new(ax, (COLUMN, 1.6 + 0.9 * n_subjects))
        _draw_series(ax, found, samples, times, by)
        return ax
    ax = axes_or_new(ax)
    _label_times(ax, times)
    styles = {level: series_style(k) for k, level in enumerate(groups.categories)}
    _draw_subjects(ax, samples, styles)
    entries: dict[str, Any] = {}
    for level, rows in _averages(samples, found.smallest).groupby("group", observed=True):
        ax.fill_between(rows["x"], rows["low"], rows["high"], color=styles[level]["color"], alpha=0.2, lw=0)
        entries[names[level]] = ax.plot(rows["x"], rows["y"], linewidth=1.8, ms=4, zorder=3, **styles[level])[
            0
        ]
    found.label_axes(ax, time)
    entries["one subject"] = Line2D([], [], color=GREY, linewidth=0.6)
    entries["95% interval"] = Patch(color=GREY, alpha=0.3, linewidth=0)
    add_legend(ax, entries, "Geometric mean" + (f", by {by}" if by else ""))
    return ax


def _draw_series(ax: Axes, found: Abundance, samples: pd.DataFrame, times: pd.Series, by: str | None) -> None:
    """A panel for each subject. Without a tester's reference, the commonest level is left unshaded."""
    series = list(samples.groupby("subject", observed=True))
    panels = split(ax, len(series), 1, sharex=ax, sharey=ax)
    unshaded = found.references.get(by or "", samples["group"].value_counts().idxmax())
    shaded = [level for level in samples["group"].cat.categories if level != unshaded]
    shades: dict[str, Any] = {
        level: {"color": series_style(k)["color"], "alpha": 0.25, "lw": 0}
        for k, level in enumerate(shaded, 1)
    }
    for panel, (name, rows) in zip(panels, series, strict=True):
        x = rows["x"].to_numpy()
        panel.plot(x, rows["y"].to_numpy(), color="black", linewidth=0.7, marker="o", markersize=2)
        # A sample's shade reaches halfway to its neighbours.
        edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
        starts = np.flatnonzero(rows["group"].ne(rows["group"].shift()))
        for start, end in pairwise([*starts, len(x)]):
            if (level := rows["group"].iloc[start]) in shades:
                panel.axvspan(edges[start], edges[end], **shades[level])
        panel.text(0, 1.02, literal(shorten(name)), transform=panel.transAxes, size="x-small", weight="bold")
        panel.tick_params(labelbottom=panel is panels[-1])
    found.set_scale(ax, most_ticks=4)
    _label_times(panels[-1], times)
    panels[-1].set_xlabel(literal(str(times.name)), size="small")
    panels[(len(panels) - 1) // 2].set_ylabel(found.unit, size="small")
    set_heading(ax, found.name, found.caption([by] if by else []), above=12)
    if shades:
        add_legend(panels[-1], {shorten(level): Patch(**shade) for level, shade in shades.items()}, by or "")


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


def _label_times(ax: Axes, column: pd.Series) -> None:
    times = read_times(column)
    if times.dates:
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if times.ticks:
        places = list(times.ticks)[:: 1 + len(times.ticks) // _MOST_TICKS]
        names = [literal(shorten(times.ticks[place])) for place in places]
        ax.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
