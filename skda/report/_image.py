"""A plot becomes an image that the page holds."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import StringIO
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

#: Of the axes alone, in inches. Labels and legends add to it, so none is cut off or squeezes the data.
AXES_SIZE = (4.2, 3.3)
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "skda"}
_POINTS_PER_INCH, _PIXELS_PER_INCH, _MARGIN = 72, 88, 0.12


class Image(NamedTuple):
    """`source` is empty for a figure that could not be drawn, and `width` is in pixels."""

    caption: str
    source: str = ""
    width: int = 0


def draw(caption: str, plot: Callable[..., Axes], size: tuple[float, float] = AXES_SIZE) -> Image:
    """A figure that fails costs only itself: the page and a warning say why."""
    try:
        with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tester has warned already, and the browser supplies fonts
            return Image(caption, *_render(plot, size))
    except Exception as error:
        warnings.warn(f"A figure was left out of the report: {error or type(error).__name__}", stacklevel=2)
        return Image(f"Not drawn: {caption}")


def _render(plot: Callable[..., Axes], size: tuple[float, float]) -> tuple[str, int]:
    """Measuring the labels once takes half the time of a layout engine."""
    figure, svg = Figure(size, dpi=_POINTS_PER_INCH), StringIO()
    FigureCanvasSVG(figure)
    plot(ax=figure.add_axes((0, 0, 1, 1)))
    box = figure.get_tightbbox(RendererSVG(*figure.bbox.size, StringIO())).padded(_MARGIN)
    figure.savefig(svg, format="svg", dpi=150, bbox_inches=box, metadata={"Date": None})
    content = b64encode(svg.getvalue().encode(errors="replace")).decode()
    return f"data:image/svg+xml;base64,{content}", round(box.width * _PIXELS_PER_INCH)
