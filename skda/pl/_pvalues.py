"""Plots of every tested taxon's p-value."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import betaincinv

from skda._inputs.messages import check_choice
from skda.pl._results import Results, presence_unit, read_results
from skda.pl._style import BLUE, GREY, MOST_VECTOR_POINTS, VERMILION, add_legend, axes_or_new, set_labels

_BADGE = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": VERMILION}


def _evidence(pvalues: Any) -> Any:
    return -np.log10(np.maximum(pvalues, np.finfo(float).tiny))


def volcano(
    results: Any,
    *,
    level: object = None,
    effect: str = "abundance",
    top: int = 6,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each tested taxon's p-value against its effect.

    A taxon that has a p-value but no estimate of the effect is a cross at zero.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        A fitted tester, the table from its ``test()``, or an AnnData after
        :func:`skda.tl.differential_abundance`.
    level : str, optional
        One level against the reference. By default, a factor of three or more levels shows the
        any-difference p-value against the largest of the levels' effects.
    effect : {"abundance", "presence"}, default "abundance"
        Whether the horizontal axis is the column ``effect`` or ``presence_effect``.
    top : int, default 6
        The number of significant taxa to number, and to name in the legend.
    key : str, default "skda"
        Where an AnnData holds the results.
    taxonomy : DataFrame, optional
        Ranks or lineages by taxon ID, for the labels. By default, an AnnData's ``var``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.pl.volcano(tester).get_title()
    'treated against control'
    """
    check_choice("effect", effect, ("abundance", "presence"))
    found = read_results(results, level, key, taxonomy)
    points = found.table[["pvalue", "significant"]].assign(x=_effects(found, effect)).dropna(subset="pvalue")
    hit, x, y = points["significant"], points["x"], _evidence(points["pvalue"])
    kinds = {
        "not significant": (~hit & x.notna(), GREY, "o"),
        "significant": (hit & x.notna(), VERMILION, "D"),
        "not significant, no estimate": (~hit & x.isna(), GREY, "x"),
        "significant, no estimate": (hit & x.isna(), VERMILION, "X"),
    }
    ax, x, many = axes_or_new(ax), x.fillna(0), len(x) > MOST_VECTOR_POINTS
    entries: dict[str, Any] = {
        name: ax.scatter(x[rows], y[rows], s=22, color=colour, marker=marker, alpha=0.8, rasterized=many)
        for name, (rows, colour, marker) in kinds.items()
        if rows.any()
    }
    reach = 1.1 * x.abs().max() if x.any() else 1.0
    ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    ax.set(xlim=(-reach, reach), ylim=(0, 1.12 * max([1.0, *y])))
    named = y[hit].nlargest(top).index
    entries |= _number_points(ax, x[named], y[named], found.names(named))
    unit = presence_unit(found.table) if effect == "presence" else found.unit
    set_labels(ax, f"{'Largest effect' if found.contrasts else 'Effect'}: {unit}", "−log₁₀ p", found.title)
    add_legend(ax, entries)
    return ax


def _effects(found: Results, effect: str) -> np.ndarray:
    column = "presence_effect" if effect == "presence" else "effect"
    tables = list(found.contrasts.values()) or [found.table]
    if not any(column in table for table in tables):
        raise ValueError(f"These results have no column {column!r}.")
    effects = np.array([table.reindex(columns=[column])[column] for table in tables], dtype=float)
    return effects[np.nan_to_num(np.abs(effects), nan=-1).argmax(axis=0), np.arange(effects.shape[1])]


def _number_points(ax: Axes, xs: pd.Series, ys: pd.Series, names: list[str]) -> dict[str, Line2D]:
    """Names would cover the points around them, so they go in the legend."""
    entries = {}
    for k, (x, y, name) in enumerate(zip(xs, ys, names, strict=True), 1):
        ax.text(x, y, str(k), ha="center", va="center", size="x-small", bbox=_BADGE, zorder=3 + 1 / k)
        entries[name] = Line2D([], [], linestyle="none", marker=f"${k}$", color="black", markeredgewidth=0)
    return entries


def qq(results: Any, *, level: object = None, key: str = "skda", ax: Axes | None = None) -> Axes:
    """Plot the sorted p-values against those expected if no taxon were associated.

    Discoveries lift the right end. A lift along the whole line means that most taxa differ, or
    that the model lacks a subject or a confounder.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        As for :func:`volcano`.
    level : str, optional
        One level against the reference. By default, the overall test.
    key : str, default "skda"
        Where an AnnData holds the results.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> skda.tl.differential_abundance(study, "group")
    >>> skda.pl.qq(study).get_xlabel()
    'Expected −log₁₀ p'
    """
    found = read_results(results, level, key)
    pvalues = np.sort(found.table["pvalue"].dropna())
    n, ax = len(pvalues), axes_or_new(ax)
    rank, many = np.arange(1, n + 1), n > MOST_VECTOR_POINTS
    expected = _evidence(rank / (n + 1))
    low, high = (_evidence(betaincinv(rank, n + 1 - rank, tail)) for tail in (0.975, 0.025))
    entries = {
        "tested taxa": ax.scatter(expected, _evidence(pvalues), s=14, color=BLUE, zorder=3, rasterized=many),
        "no association": ax.plot(expected, expected, color="black", linewidth=0.8)[0],
        "95% band for independent taxa": ax.fill_between(
            expected, low, high, color=GREY, alpha=0.3, linewidth=0, rasterized=many
        ),
    }
    set_labels(
        ax, "Expected −log₁₀ p", "Observed −log₁₀ p", "Any difference" if found.contrasts else found.title
    )
    add_legend(ax, entries)
    return ax
