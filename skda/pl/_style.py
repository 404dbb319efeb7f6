"""Colours, axes and legends that all plots share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.path import Path

from skda._results.names import literal, wrap
from skda._route.findings import LOWER_BOUND, UPPER_BOUND

# Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#999999"
DIVERGING = LinearSegmentedColormap.from_list("direction", [BLUE, "white", VERMILION])
SIZE = (6.4, 4.4)
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#000000")
_MARKERS = "os^DvP"
#: Above this many points, vector output holds them as an image.
MOST_VECTOR_POINTS = 2000
#: How a significant taxon is drawn, by its direction. Results of skda 0.1 have none.
DIRECTIONS = {"up": (VERMILION, "^"), "down": (BLUE, "v"), "mixed": (PURPLE, "s"), "": (VERMILION, "D")}
BOUND_SIGNS = {LOWER_BOUND: "≥", UPPER_BOUND: "≤"}
# An arrowhead that stands clear of the point's own marker.
_ARROW = np.array([(0.4, 0.3), (1.0, 0.0), (0.4, -0.3), (0.4, 0.3)])
_BOUNDS = {LOWER_BOUND: Path(_ARROW, closed=True), UPPER_BOUND: Path(-_ARROW, closed=True)}


def mark_bounds(ax: Axes, x: Any, y: Any, status: Any) -> dict[str, Any]:
    """Put an arrowhead on each effect that is a bound, on the side where the truth lies."""
    marks = {}
    for bound, marker in _BOUNDS.items():
        if (rows := np.asarray(status) == bound).any():
            place = np.asarray(x)[rows], np.asarray(y)[rows]
            marks[bound] = ax.plot(*place, ls="none", marker=marker, color="black", ms=18, mew=0, zorder=3)[0]
    return marks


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
    ax.set_xlabel(literal(wrap(x, 64)))
    ax.set_ylabel(literal(wrap(y, 48)))
    ax.set_title(literal("\n".join(wrap(line, 56) for line in title.splitlines())), fontsize="medium", y=1)


def name_sides(ax: Axes, negative: str, positive: str) -> None:
    """Say under each end of the horizontal axis what an effect on that side means."""
    for x, side, text in ((0, "left", f"← {wrap(negative, 24)}"), (1, "right", f"{wrap(positive, 24)} →")):
        place: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        ax.annotate(literal(text), (x, 0), (0, -3), ha=side, va="top", size="small", style="italic", **place)


def name_cells(ax: Axes, columns: Sequence[str], rows: Sequence[str]) -> None:
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        np.arange(len(columns)) + 0.5, [literal(wrap(name, 64)) for name in columns], size="small", **slant
    )
    ax.set_yticks(np.arange(len(rows)) + 0.5, [literal(name) for name in rows], size="small")
    ax.set_ylim(max(len(rows), 1), 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def describe_effect(what: str, unit: str) -> str:
    """A bare table may not state its unit."""
    return f"{what}: {unit}" if unit else what


def add_legend(ax: Axes, entries: Mapping[str, Any], title: str = "") -> None:
    """Put the legend beside the axes, where it hides no data."""
    ax.legend(
        list(entries.values()),
        [literal(wrap(name, 28)) for name in entries],
        title=literal(wrap(title, 22)) or None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        alignment="left",
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def evidence(pvalues: Any) -> Any:
    """−log₁₀ p, kept finite for a p-value that underflows."""
    return -np.log10(np.maximum(pvalues, np.finfo(float).tiny))
