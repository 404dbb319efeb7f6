"""Colours, axes and legends that all plots share."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

from matplotlib.axes import Axes

from skda.pl._names import literal

# Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#999999"
SIZE = (6.4, 4.4)
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#000000")
_MARKERS = "os^DvP"
#: Above this many points, vector output holds them as an image.
MOST_VECTOR_POINTS = 2000


def series_style(k: int) -> dict[str, Any]:
    """A colour and a marker; the pair repeats only after 42 series."""
    return {"color": _COLOURS[k % len(_COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # callers who bring their own axes need no backend

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def set_labels(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(literal(fill(x, 64)))
    ax.set_ylabel(literal(fill(y, 48)))
    ax.set_title(literal(fill(title, 56)), fontsize="medium")


def add_legend(ax: Axes, entries: Mapping[str, Any], title: str = "") -> None:
    """Put the legend beside the axes, where it hides no data."""
    ax.legend(
        list(entries.values()),
        [literal(fill(name, 26)) for name in entries],
        title=literal(fill(title, 22)) or None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        alignment="left",
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
