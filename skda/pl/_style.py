"""Colours and axes that all plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

# Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#999999"
DIVERGING = LinearSegmentedColormap.from_list("direction", [BLUE, "white", VERMILION])
#: The inches of a journal's column and of its page: 85 and 175 mm.
COLUMN, PAGE = 3.35, 6.89
SIZE = (COLUMN, 3.6)
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#000000")
_MARKERS = "os^DvP"
#: Above this many points, vector output holds them as an image.
MOST_VECTOR_POINTS = 2000
#: How a significant taxon is drawn, by its direction. Results of skda 0.1 have none.
DIRECTIONS = {"up": (VERMILION, "^"), "down": (BLUE, "v"), "mixed": (PURPLE, "s"), "": (VERMILION, "D")}


def series_style(k: int) -> dict[str, Any]:
    """A colour and a marker; the pair repeats only after 42 series."""
    return {"color": _COLOURS[k % len(_COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # callers who bring their own axes need no backend

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    return ax


def split(ax: Axes, rows: int, columns: int, **shared: Any) -> list[Axes]:
    """Panels in the place of `ax`, which becomes the first. They share the axes named, as in `sharey=ax`."""
    place = ax.get_subplotspec()
    if rows * columns == 1:
        return [ax]
    if place is None:
        raise ValueError("This plot has several panels, so `ax` must be a subplot, as from `plt.subplots()`.")
    grid = place.subgridspec(rows, columns)
    first, *others = (grid[k] for k in range(rows * columns))
    ax.set_subplotspec(first)
    return [ax, *(axes_or_new(ax.figure.add_subplot(other, **shared)) for other in others)]


def evidence(pvalues: Any) -> Any:
    """−log₁₀ p, kept finite for a p-value that underflows."""
    return -np.log10(np.maximum(pvalues, np.finfo(float).tiny))
