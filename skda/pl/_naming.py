"""Names beside points, placed anew at each drawing so that none covers another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from skda._arrays import Floats
from skda._results.names import Label
from skda.pl._text import characters, label_style, room

#: The places that are tried, along each side of the axes.
_GRID = 40
#: What it costs to cover a point and another name, against moving one line further from its own point.
_POINT_COST = 4
_NAME_COST = 1000
#: What it costs for the line to a point to cross another name.
_CROSSING_COST = 30
_MOST_AVOIDED = 500


class _Placer(Artist):
    """It draws nothing, but moves the names just before they are drawn, when the layout is known."""

    def __init__(self, names: Sequence[Annotation], points: Floats) -> None:
        super().__init__()
        self.set(zorder=0, in_layout=False)
        self.names = names
        self.points = points

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        points = ax.transData.transform(self.points)
        grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, _GRID)] * 2), axis=-1).reshape(-1, 2)
        placed: list[tuple[Floats, Floats]] = []
        along = np.linspace(0, 1, 16)[:, None]
        for name in self.names:
            line = renderer.points_to_pixels(name.get_fontsize())
            half = np.array(Text.get_window_extent(name, renderer).size) / 2 + line / 5
            centres = ax.bbox.p0 + ax.bbox.size / 2 + grid * np.maximum(ax.bbox.size / 2 - half, 0)
            point = ax.transData.transform(name.xy)
            leaders = point + along * (centres - point)[:, None]
            offsets = np.abs(centres - point)
            cost = (np.hypot(*np.maximum(offsets - half, 0).T) + 0.1 * np.hypot(*offsets.T)) / line
            cost += _POINT_COST * (np.abs(centres[:, None] - points) < half + line / 4).all(axis=2).sum(
                axis=1
            )
            for centre, other in placed:
                cost += _NAME_COST * (np.abs(centres - centre) < half + other).all(axis=1)
                cost += _CROSSING_COST * (np.abs(leaders - centre) < other).all(axis=2).any(axis=1)
            placed.append((centres[cost.argmin()], half))
            points = np.vstack([points, leaders[cost.argmin()]])
            name.xyann = ax.transAxes.inverted().transform(placed[-1][0])


def name_points(ax: Axes, points: Floats, labels: Sequence[Label]) -> None:
    """Name the first of the `points`, and keep clear of as many of the next as is quick."""
    leader = {"arrowstyle": "-", "linewidth": 0.4, "color": "0.3", "shrinkA": 0, "shrinkB": 2}
    style: dict[str, Any] = {"size": "x-small", "ha": "center", "va": "center"}
    names = []
    for point, label in zip(points, labels, strict=False):
        name = ax.annotate(
            "", tuple(point), (0.5, 0.5), textcoords="axes fraction", arrowprops=leader, **style
        )
        name.update(label_style(label, width=characters(room(ax) / 2.2, "x-small")))
        name.set(in_layout=False, bbox={"pad": 0, "facecolor": "none", "linewidth": 0})
        names.append(name)
    ax.add_artist(_Placer(names, points[:_MOST_AVOIDED]))
