"""The axis of effects, and the marks of effects that are only bounds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import CARETLEFTBASE, CARETRIGHTBASE
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from skda._arrays import Floats
from skda._design.model.effects import EffectUnit
from skda._results.effect_words import format_effect, is_ratio
from skda._route.findings import LOWER_BOUND, UPPER_BOUND

#: A bound is a triangle that points to the side where the truth lies.
_BOUNDS = {LOWER_BOUND: (CARETRIGHTBASE, "at least this"), UPPER_BOUND: (CARETLEFTBASE, "at most this")}


class _RatioLocator(Locator):
    """Round ratios that include 1, as many as fit along the axis."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        most = int(np.clip(self.axis.get_tick_space(), 3, 7))  # type: ignore[union-attr]
        if high / low < 5:
            # Ratios near 1 have many digits, so fewer fit.
            return MaxNLocator(most - 1 if high / low > 1.02 else 3, steps=[1, 2, 5, 10]).tick_values(
                low, high
            )
        base = 2.0 if high / low < 2**most and low > 1 / 8 else 10.0
        if base == 10 and high / low < 1000 and np.log10(high / low) * 2 <= most:
            return np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), [1, 3]).ravel()
        first, last = np.log([low, high]) / np.log(base)
        step = np.ceil((last - first) / most)
        return base ** (step * np.arange(np.floor(first / step), np.ceil(last / step) + 1))


def _format_tick(value: float, position: int) -> str:
    return format_effect(value, digits=12)


def set_effect_axis(ax: Axes, unit: EffectUnit, limits: Floats) -> None:
    """Ratios have a log axis. A line marks no effect."""
    if is_ratio(unit):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(_RatioLocator())
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(FuncFormatter(_format_tick))
    ax.set_xlim(*limits)
    ax.axvline(1 if is_ratio(unit) else 0, color="0.5", linewidth=0.6, zorder=1)


def is_bound(status: Any) -> Any:
    return np.isin(np.asarray(status), list(_BOUNDS))


def mark_bounds(
    ax: Axes, x: Any, y: Any, status: Any, colour: str = "black", size: float = 7
) -> dict[str, Any]:
    """Return the legend's entries."""
    entries = {}
    for bound, (marker, meaning) in _BOUNDS.items():
        if (rows := np.asarray(status) == bound).any():
            style: dict[str, Any] = {"ls": "none", "marker": marker, "ms": size, "mew": 0}
            ax.plot(np.asarray(x)[rows], np.asarray(y)[rows], color=colour, zorder=3, **style)
            entries[f"{bound}: {meaning}"] = Line2D([], [], color="black", **style)
    return entries
