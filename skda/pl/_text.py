"""Titles, labels and legends, wrapped to the room that the axes have."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import ScaledTranslation

from skda._results.names import Label, literal, wrap

#: The mean width of a character of DejaVu Sans, the widest usual font, in units of its size.
_CHARACTER = 0.57
#: In a panel that is narrower than this many inches, the legend stands below the axes.
_WIDE = 5.0
_LEGEND_INCHES = 1.7
_LINE = 1.25
_MOST_SLANTED = 10


def typeset(label: Label, bold: bool = False, width: int | None = None) -> str:
    """Only the letters of a Latin name are set as mathematics, which is how part of a text is slanted."""
    text = str(label) if width is None else wrap(str(label), width)
    font = "mathbfit" if bold else "mathit"
    lines = text[: len(label.italic)].split("\n")
    italic = "\n".join(" ".join(rf"$\{font}{{{word}}}$" for word in line.split()) for line in lines)
    return italic + literal(text[len(label.italic) :])


def label_style(label: Label, bold: bool = False, width: int | None = None) -> dict[str, Any]:
    """The properties of a text that shows a label. One in a single style is plain text."""
    style = {"fontweight": "bold" if bold else "normal"}
    if label.italic and label.upright:
        return style | {"text": typeset(label, bold, width)}
    text = literal(str(label) if width is None else wrap(str(label), width))
    return style | {"text": text, "fontstyle": "italic" if label.italic else "normal"}


def points(size: str) -> float:
    return FontProperties(size=size).get_size_in_points()


def characters(inches: float, size: str = "small") -> int:
    """About how many fit on a line."""
    return max(int(72 * inches / (_CHARACTER * points(size))), 8)


def panel_inches(ax: Axes) -> float:
    """The width of the axes' part of the figure, with its margins."""
    inches = ax.figure.bbox.width / ax.figure.dpi
    place = ax.get_subplotspec()
    if place is None:
        return inches * ax.get_position().width
    outer = place.get_topmost_subplotspec()
    return inches * len(outer.colspan) / outer.get_gridspec().ncols


def _left_margin(ax: Axes) -> float:
    box = ax.yaxis.get_tightbbox()
    return max(ax.bbox.x0 - box.x0, 0) / ax.figure.dpi if box else 0.0


def room(ax: Axes, has_legend: bool = True) -> float:
    """The inches that are left for the axes themselves, once the vertical axis has its labels."""
    inches = panel_inches(ax)
    return inches - _left_margin(ax) - (_LEGEND_INCHES if has_legend and inches >= _WIDE else 0.1)


def fitted(text: str, inches: float, size: str = "small") -> str:
    return literal("\n".join(wrap(line, characters(inches, size)) for line in text.splitlines()))


def set_labels(ax: Axes, x: str, y: str, title: str = "", inches: float | None = None) -> None:
    """`inches` is the width of the axes, if they share their panel."""
    ax.set_ylabel(literal(wrap(y, 32)), size="small")
    inches = inches or room(ax)
    ax.set_xlabel(fitted(x, inches), size="small")
    ax.set_title(fitted(title, inches), size="small", y=1)


def set_heading(ax: Axes, title: Label | str, caption: str = "", above: float = 4) -> None:
    """A title over a caption in small print, which starts `above` points over the axes."""
    inches = room(ax)
    if caption:
        text = fitted(caption, inches, "x-small")
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate(text, (0.5, 1), (0, above), ha="center", va="bottom", size="x-small", **place)
        above += len(text.splitlines()) * _LINE * points("x-small") + 3
    label = Label("", title) if isinstance(title, str) else title
    ax.set_title("", size="small", y=1, pad=above + 2).update(label_style(label, width=characters(inches)))


def name_sides(ax: Axes, negative: str, positive: str, inches: float | None = None) -> None:
    """Say under each end of the horizontal axis what an effect on that side means."""
    half = (inches or room(ax)) / 2
    place: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
    left, right = (
        textwrap.fill(text, characters(half, "x-small") - 1, break_long_words=False)
        for text in (negative, positive)
    )
    for x, side, text in ((0, "left", literal(f"← {left}")), (1, "right", literal(f"{right} →"))):
        ax.annotate(text, (x, 0), (0, -3), ha=side, va="top", size="x-small", style="italic", **place)


def name_taxa(
    ax: Axes, places: Any, labels: Sequence[Label], bold: Any = False, width: int | None = None
) -> None:
    """Along the vertical axis."""
    weights = np.broadcast_to(bold, len(labels))
    styles = [label_style(label, weight, width) for label, weight in zip(labels, weights, strict=True)]
    ax.set_yticks(places, [style["text"] for style in styles], size="x-small")
    for tick, style in zip(ax.get_yticklabels(), styles, strict=True):
        tick.update(style)


def name_cells(ax: Axes, columns: Sequence[str], rows: Sequence[Label]) -> None:
    """Slanted names would touch in narrow columns, so many stand upright."""
    are_many = len(columns) > _MOST_SLANTED
    slant: dict[str, Any] = {
        "rotation": 90 if are_many else 50,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    columns = columns if are_many else [wrap(name, 36) for name in columns]
    ax.set_xticks(np.arange(len(columns)) + 0.5, list(map(literal, columns)), size="x-small", **slant)
    name_taxa(ax, np.arange(len(rows)) + 0.5, rows)
    ax.set_ylim(max(len(rows), 1), 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def add_legend(ax: Axes, entries: Mapping[str, Any], title: str = "", below: bool = False) -> None:
    """Put the legend where it hides no data: beside wide axes, and under all else of narrow ones."""
    inches = panel_inches(ax)
    if below or inches < _WIDE:
        box = ax.get_tightbbox()
        assert box is not None
        margin = min(_left_margin(ax), inches)
        shift = ScaledTranslation(-margin, (box.y0 - ax.bbox.y0) / ax.figure.dpi, ax.figure.dpi_scale_trans)
        width = characters(inches, "x-small")
        # A key takes the room of six characters.
        columns = max(width // (max(map(len, entries), default=0) + 6), 1)
        place = {"bbox_to_anchor": (0, 0), "bbox_transform": ax.transAxes + shift, "ncols": columns}
    else:
        width = characters(_LEGEND_INCHES, "x-small")
        place = {"bbox_to_anchor": (1, 1)}
    ax.legend(
        list(entries.values()),
        [literal(wrap(name, width - 5)) for name in entries],
        title=literal(wrap(title, width)) or None,
        loc="upper left",
        alignment="left",
        frameon=False,
        fontsize="x-small",
        title_fontsize="x-small",
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1,
        **place,
    )
