"""Plots of one taxon's abundance in each group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from skda._results.names import Labels, literal, words, wrap
from skda.pl._abundance import read_abundance
from skda.pl._docs import documented
from skda.pl._style import (
    COLUMN,
    MOST_VECTOR_POINTS,
    axes_or_new,
    series_style,
)
from skda.pl._text import (
    add_legend,
    characters,
    room,
)

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MEAN: dict[str, Any] = {"marker": "D", "facecolor": "white", "edgecolor": "black", "s": 18, "zorder": 4}


@documented
def boxplot(
    data: Any,
    taxon: str,
    by: str | Sequence[str],
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: Any = None,
    subset: object = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's abundance in each group as a box and points, under the group's prevalence.

    Zeros count: the box has the quartiles of all samples, its whiskers the 5th and 95th
    percentiles, and a diamond marks the mean. No covariate is adjusted for. With `tester`, the effect
    and q-value of its test stand above.

    Parameters
    ----------
    $data
    by : str or pair of str
        The metadata column of groups. Of two, the first goes along the axis and the second gives
        the colour. Numbers with more than six values are cut into thirds.
    $samples
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> ax = skda.pl.boxplot(study, study.var_names[0], "group")
    >>> [text.get_text().splitlines() for text in ax.get_xticklabels()]
    [['control', 'n = 75'], ['treated', 'n = 75']]
    """
    names = [by] if isinstance(by, str) else list(by)
    if len(names) not in (1, 2):
        raise ValueError(f"`by` must name one or two columns, not {len(names)}.")
    found = read_abundance(data, taxon, metadata, depth, layer, tester, subset, labels)
    along = found.groups(names[0])
    colours = found.groups(names[-1])
    samples = pd.DataFrame({"x": along.codes, "k": colours.codes, "y": found.values})
    samples = samples[(samples["x"] >= 0) & (samples["k"] >= 0)].dropna()
    side_by_side = len(colours.categories) if len(names) == 2 else 1
    width = 0.8 / side_by_side
    ax = axes_or_new(ax, (COLUMN, 4.0))
    entries = {}
    for (x, k), values in samples.groupby(["x", "k"])["y"]:
        centre = x + width * (k % side_by_side - (side_by_side - 1) / 2)
        entries[k] = _draw_group(ax, values.to_numpy(), centre, 0.8 * width, series_style(k), len(samples))
    sizes = np.bincount(samples["x"], minlength=len(along.categories))
    found.label_axes(ax, names[0], found.caption(names), above=15)
    _name_groups(ax, found.group_names(along.categories, names[0]), sizes)
    ax.text(0, 1.01, "Prevalence", transform=ax.transAxes, ha="right", va="bottom", size="x-small")
    key = {
        "mean": Line2D([], [], ls="none", marker="D", ms=4, mfc="white", mec="black"),
        "quartiles; 5th to 95th percentile": Patch(facecolor="none", edgecolor="black", linewidth=0.8),
    }
    if len(names) == 2:
        levels = found.group_names(colours.categories, names[1])
        key = {levels[k]: entries[k] for k in sorted(entries)} | key
    add_legend(ax, key, names[1] if len(names) == 2 else "")
    return ax


def _draw_group(
    ax: Axes, values: np.ndarray, x: float, width: float, style: dict[str, Any], total: int
) -> Any:
    """Points are spread by the golden ratio, which is even and needs no random numbers."""
    spread = x + 0.9 * width * ((0.5 + np.arange(len(values)) * _GOLDEN_RATIO) % 1 - 0.5)
    size = np.interp(total, [30, 600], [16, 4])
    alpha = np.interp(total, [30, 600], [0.8, 0.4])
    many = total > MOST_VECTOR_POINTS
    points = ax.scatter(spread, values, s=size, alpha=alpha, linewidths=0, rasterized=many, **style)
    low, lower, median, upper, high = np.percentile(values, [5, 25, 50, 75, 95])
    left = x - width / 2
    right = x + width / 2
    gap = np.nan
    ax.plot(
        [left, right, right, left, left, gap, x, x, gap, x, x],
        [lower, lower, upper, upper, lower, gap, low, lower, gap, upper, high],
        color="black",
        linewidth=0.8,
    )
    ax.plot([left, right], [median, median], color="black", linewidth=2, solid_capstyle="butt")
    ax.scatter([x], [values.mean()], **_MEAN)
    prevalence = f"{np.mean(values > 0):.0%}"
    ax.text(x, 1.01, prevalence, transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="x-small")
    return points


def _name_groups(ax: Axes, names: list[str], sizes: np.ndarray) -> None:
    """Names are wrapped between words, and slanted if a word is too long for that."""
    width = int(characters(room(ax)) / (len(names) + 0.2))
    if all(len(word) <= width for name in names for word in (*words(name), "n = 100")):
        labels = [f"{wrap(name, width)}\nn = {n}" for name, n in zip(names, sizes, strict=True)]
        slant: dict[str, Any] = {}
    else:
        labels = [f"{name} (n = {n})" for name, n in zip(names, sizes, strict=True)]
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), [literal(label) for label in labels], size="small", **slant)
    ax.set_xlim(-0.6, len(names) - 0.4)


@documented
def quantile_curves(
    data: Any,
    taxon: str,
    by: str,
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: Any = None,
    subset: object = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a taxon's empirical quantiles in each group.

    A curve leaves zero at the group's proportion of zeros. Curves that part only at one end show a
    change in a tail, which a mean can miss. No covariate is adjusted for.

    Parameters
    ----------
    $data
    by : str
        The metadata column of groups. Numbers with more than six values are cut into thirds.
    $samples
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> ax = skda.pl.quantile_curves(study, study.var_names[0], "group")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['control (n = 75)', 'treated (n = 75)']
    """
    found = read_abundance(data, taxon, metadata, depth, layer, tester, subset, labels)
    groups = found.groups(by)
    ax = axes_or_new(ax)
    entries = {}
    names = found.group_names(groups.categories, by)
    for k, level in enumerate(groups.categories):
        values = np.sort(found.values[groups == level])
        entries[f"{names[k]} (n = {len(values)})"] = ax.plot(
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
