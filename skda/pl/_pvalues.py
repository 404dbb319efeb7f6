"""Plots of every tested taxon's p-value."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv

from skda._messages import check_choice
from skda._results.effect_words import (
    as_shown,
    axis_title,
    effect_unit,
)
from skda._results.family import Family
from skda._results.names import Labels
from skda.pl._docs import documented
from skda.pl._effects import mark_bounds, set_effect_axis
from skda.pl._naming import name_points
from skda.pl._source import as_results, find_family, plot_title, side_labels, taxon_names
from skda.pl._style import (
    BLUE,
    COLUMN,
    DIRECTIONS,
    GREY,
    MOST_VECTOR_POINTS,
    axes_or_new,
    evidence,
)
from skda.pl._text import (
    add_legend,
    name_sides,
    set_labels,
)


@documented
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
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each tested taxon's p-value against its effect.

    Ratios are on a log axis. Significant taxa lie on or above the dashed line, and are marked by their
    direction. An effect that is only a bound has an arrowhead, and a taxon that has a p-value but no
    estimate of the effect is a cross on the line of no effect.

    Parameters
    ----------
    $results
    level : str or pair of str, optional
        One level against the reference, or a pair. By default, three or more levels show the
        any-difference p-value against the largest of the levels' effects.
    $which
    effect : {"abundance", "presence"}, default "abundance"
        Whether the horizontal axis is the column ``effect`` or ``presence_effect``.
    top : int, default 6
        The number of significant taxa to name.
    $key
    $taxonomy
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.pl.volcano(tester).get_title()
    'treated against control'
    """
    check_choice("effect", effect, ("abundance", "presence"))
    found = as_results(results, key)
    main = find_family(found, level, variable=variable, rank=rank, subset=subset)
    points = _points(main, "presence_effect" if effect == "presence" else "effect")
    unit = effect_unit(main, effect == "presence")
    reach = 1.15 * (points["effect"].abs().max() if points["effect"].any() else 1.0)
    points["x"] = as_shown(main, unit, points["effect"].fillna(0).to_numpy())
    ax = axes_or_new(ax, (COLUMN, 4.2))
    entries = _draw_points(ax, points) | mark_bounds(ax, points["x"], points["y"], points["status"], size=5)
    set_effect_axis(ax, unit, as_shown(main, unit, np.array([-reach, reach])))
    heights = [1.0, *points["y"]]
    for meaning, pvalue in _threshold(main, found.correction).items():
        heights.append(evidence(pvalue))
        entries[meaning] = ax.axhline(heights[-1], color="black", linewidth=0.6, linestyle="--", zorder=1)
    ax.set_ylim(0, 1.15 * max(heights))
    title = axis_title(main, unit) + (": largest of the contrasts" if main.overall else "")
    set_labels(ax, title, "−log₁₀ p", plot_title(main))
    name_sides(ax, *side_labels(main))
    add_legend(ax, entries)
    points = points.sort_values(["significant", "y"], ascending=False)
    named = points.index[points["significant"]][:top]
    name_points(ax, points[["x", "y"]].to_numpy(), taxon_names(main, named, taxonomy, labels))
    return ax


def _threshold(main: Family, correction: str | None) -> dict[str, float]:
    """The p-value that bounds the hits, by its meaning. Without hits, not every correction has one."""
    if correction is None:
        return {f"p = {main.alpha:g}": main.alpha}
    if main.n_significant:
        return {f"largest p with q ≤ {main.alpha:g}": main.numbers("pvalue")[main.significant].max()}
    if correction == "fdr_bh" and main.n_tested:
        return {f"q = {main.alpha:g} for a single hit": main.alpha / main.n_tested}
    return {}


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
        "effect": effects[largest, taxa],
        "y": evidence(main.numbers("pvalue")),
        "significant": main.significant,
        "direction": directions[largest, taxa],
        "status": statuses[largest, taxa],
    }
    return pd.DataFrame(points, main.taxa).dropna(subset="y")


def _draw_points(ax: Axes, points: pd.DataFrame) -> dict[str, Any]:
    hit = points["significant"]
    known = points["effect"].notna()
    kinds = {"not significant": (~hit & known, GREY, "o")}
    for direction, style in DIRECTIONS.items():
        name = f"significant, {direction}" if direction else "significant"
        kinds[name] = (hit & known & (points["direction"] == direction), *style)
    kinds["not significant, no estimate"] = (~hit & ~known, GREY, "x")
    kinds["significant, no estimate"] = (hit & ~known, "black", "X")
    x = points["x"]
    y = points["y"]
    many = len(points) > MOST_VECTOR_POINTS
    return {
        name: ax.scatter(
            x[rows],
            y[rows],
            s=16,
            color=colour,
            marker=marker,
            alpha=0.8,
            lw=float(marker == "x"),
            rasterized=many,
        )
        for name, (rows, colour, marker) in kinds.items()
        if rows.any()
    }


@documented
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
    $results
    level : str or pair of str, optional
        One contrast. By default, the overall test.
    $which
    $key
    $ax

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
