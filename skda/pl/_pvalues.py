"""Plots of every tested taxon's p-value."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D
from scipy.special import betaincinv

from skda._messages import check_choice
from skda._results.family import Family
from skda.pl._source import as_results, find_family, plot_title, side_labels, taxon_names
from skda.pl._style import (
    BLUE,
    DIRECTIONS,
    GREY,
    MOST_VECTOR_POINTS,
    add_legend,
    axes_or_new,
    describe_effect,
    evidence,
    mark_bounds,
    name_sides,
    set_labels,
)


def volcano(
    results: Any,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
    effect: str = "abundance",
    top: int = 6,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each tested taxon's p-value against its effect.

    Significant taxa are marked by their direction. An effect that is only a bound has an arrowhead,
    and a taxon that has a p-value but no estimate of the effect is a cross at zero.

    Parameters
    ----------
    results : MultiTaxonTester, Results, DataFrame or AnnData
        A fitted tester, its ``results_``, the table from its ``test()`` or ``associations()``, or an
        AnnData after :func:`skda.tl.differential_abundance`.
    level : str or pair of str, optional
        One level against the reference, or a pair. By default, three or more levels show the
        any-difference p-value against the largest of the levels' effects.
    variable, rank, subset : str, optional
        Which of several. By default, the first.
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
    main = find_family(as_results(results, key), level, variable=variable, rank=rank, subset=subset)
    points = _points(main, "presence_effect" if effect == "presence" else "effect")
    x = points["x"].fillna(0)
    y = points["y"]
    ax = axes_or_new(ax)
    entries = _draw_points(ax, points) | mark_bounds(ax, x, y, points["status"])
    reach = 1.1 * x.abs().max() if x.any() else 1.0
    ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    ax.set(xlim=(-reach, reach), ylim=(0, 1.12 * max([1.0, *y])))
    named = y[points["significant"]].nlargest(top).index
    entries |= _number_points(ax, x[named], y[named], taxon_names(main, named, taxonomy))
    what = "Largest effect" if main.overall else "Effect"
    design = main.analysis.design
    if effect == "presence":
        label = describe_effect(f"{what} on presence", design.presence_unit)
    else:
        label = describe_effect(what, design.unit)
    set_labels(ax, label, "−log₁₀ p", plot_title(main))
    name_sides(ax, *side_labels(main))
    add_legend(ax, entries)
    return ax


def _points(main: Family, column: str) -> pd.DataFrame:
    """Each tested taxon's p-value in the main test, with its largest contrast's effect and direction."""
    contrasts = main.by_contrast()
    if not any(column in family.columns for family in contrasts):
        raise ValueError(f"These results have no column {column!r}.")
    effects = np.array([family.numbers(column) for family in contrasts])
    directions = np.array([family.text("direction") for family in contrasts])
    statuses = np.array([family.text(f"{column}_status") for family in contrasts])
    largest = np.nan_to_num(np.abs(effects), nan=-1).argmax(axis=0)
    taxa = np.arange(len(main.taxa))
    points = {
        "x": effects[largest, taxa],
        "y": evidence(main.numbers("pvalue")),
        "significant": main.significant,
        "direction": directions[largest, taxa],
        "status": statuses[largest, taxa],
    }
    return pd.DataFrame(points, main.taxa).dropna(subset="y")


def _draw_points(ax: Axes, points: pd.DataFrame) -> dict[str, Any]:
    hit = points["significant"]
    known = points["x"].notna()
    kinds = {"not significant": (~hit & known, GREY, "o")}
    for direction, style in DIRECTIONS.items():
        name = f"significant, {direction}" if direction else "significant"
        kinds[name] = (hit & known & (points["direction"] == direction), *style)
    kinds["not significant, no estimate"] = (~hit & ~known, GREY, "x")
    kinds["significant, no estimate"] = (hit & ~known, "black", "X")
    x = points["x"].fillna(0)
    y = points["y"]
    many = len(points) > MOST_VECTOR_POINTS
    return {
        name: ax.scatter(x[rows], y[rows], s=22, color=colour, marker=marker, alpha=0.8, rasterized=many)
        for name, (rows, colour, marker) in kinds.items()
        if rows.any()
    }


def _number_points(ax: Axes, xs: pd.Series, ys: pd.Series, names: list[str]) -> dict[str, Line2D]:
    """Names would cover the points around them, so they go in the legend."""
    entries = {}
    for k, (x, y, name) in enumerate(zip(xs, ys, names, strict=True), 1):
        ax.annotate(str(k), (x, y), (0, 4), textcoords="offset points", ha="center", size="small")
        digits = TextPath((0, 0), str(k))
        centred = digits.transformed(Affine2D().translate(*-digits.vertices.mean(axis=0)))
        entries[name] = Line2D([], [], ls="none", marker=centred, ms=7, color="black", markeredgewidth=0)
    return entries


def qq(
    results: Any,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
    key: str = "skda",
    ax: Axes | None = None,
) -> Axes:
    """Plot the sorted p-values against those expected if no taxon were associated.

    Discoveries lift the right end. A lift along the whole line means that most taxa differ, or
    that the model lacks a subject or a confounder.

    Parameters
    ----------
    results : MultiTaxonTester, Results, DataFrame or AnnData
        As for :func:`volcano`.
    level : str or pair of str, optional
        One contrast. By default, the overall test.
    variable, rank, subset : str, optional
        Which of several. By default, the first.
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
    main = find_family(as_results(results, key), level, variable=variable, rank=rank, subset=subset)
    pvalues = np.sort(main.numbers("pvalue")[main.ranked])
    ax = axes_or_new(ax)
    n = len(pvalues)
    order = np.arange(1, n + 1)
    many = n > MOST_VECTOR_POINTS
    expected = evidence(order / (n + 1))
    # The k-th smallest of n uniform p-values is Beta(k, n + 1 − k).
    low = evidence(betaincinv(order, n + 1 - order, 0.975))
    high = evidence(betaincinv(order, n + 1 - order, 0.025))
    entries = {
        "tested taxa": ax.scatter(expected, evidence(pvalues), s=14, color=BLUE, zorder=3, rasterized=many),
        "no association": ax.plot(expected, expected, color="black", linewidth=0.8)[0],
        "95% band for independent taxa": ax.fill_between(
            expected, low, high, color=GREY, alpha=0.3, linewidth=0, rasterized=many
        ),
    }
    set_labels(ax, "Expected −log₁₀ p", "Observed −log₁₀ p", plot_title(main))
    add_legend(ax, entries)
    return ax
