"""Effects on abundance and on presence, with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from skda._results.names import literal, shorten
from skda.pl._families import Family, Results
from skda.pl._results import read_results
from skda.pl._style import (
    BLUE,
    GREY,
    VERMILION,
    add_legend,
    axes_or_new,
    mark_bounds,
    series_style,
    set_labels,
)

_PREFIXES = {"abundance": "", "presence": "presence_"}
_INTERVAL = ("effect", "ci_low", "ci_high")


def forest(
    results: Any,
    taxa: Sequence[str] | None = None,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    top: int = 15,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot effects on abundance (filled) and on presence (open), with 95% intervals.

    An effect that the data do not determine is left out, and one that is only a bound has an
    arrowhead. Significant taxa are named in bold, with their direction.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        As for :func:`volcano`.
    taxa : list of str, optional
        The taxa to show, from the top down. By default, those with the smallest p-values.
    level : str or pair of str, optional
        One contrast. By default, all are drawn.
    variable, rank : str, optional
        Which of several. By default, the first.
    top : int, default 15
        The number of taxa to show if `taxa` names none.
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
    >>> results = skda.MultiTaxonTester(variable="group").fit(study).test()
    >>> len(skda.pl.forest(results, top=5).get_yticklabels())
    5
    """
    found = read_results(results, key, taxonomy).choose(level, variable, rank)
    shown, main = found.top(taxa, top), found.main
    series = _series(found, shown)
    ax = axes_or_new(ax, (8.0, 1.6 + len(shown) * (0.12 + 0.1 * max(2, len(series)))))
    rows, entries, bounds = np.arange(len(shown)), {}, dict[str, Any]()
    reach = _reach([values for values, _ in series.values()])
    for k, (name, (values, style)) in enumerate(series.items()):
        y = rows + 0.8 * ((k + 0.5) / len(series) - 0.5)
        entries[name] = _draw_intervals(ax, values, y, reach, style)
        bounds |= mark_bounds(ax, values["effect"], y, values["status"])
    significant = main.significant[shown].to_numpy()
    _name_rows(ax, found.names(shown), significant, reach)
    if len(found.contrasts) == 1:
        for row, direction in zip(rows[significant], main.text("direction")[shown][significant], strict=True):
            ax.text(
                0.99,
                row,
                direction,
                transform=ax.get_yaxis_transform(),
                ha="right",
                va="center",
                size="small",
            )
    units = [f"Effect: {main.unit}", *[f"Presence: {main.presence_unit}"] * bool(main.presence_unit)]
    set_labels(ax, ". ".join(units), "", main.words)
    add_legend(ax, entries | bounds)
    return ax


def _series(found: Results, taxa: pd.Index) -> dict[str, tuple[pd.DataFrame, dict[str, Any]]]:
    """By legend entry: the effects with their intervals, and how to draw them."""
    series, several = {}, len(found.contrasts) > 1
    one_reference = len({family.reference for family in found.contrasts}) == 1
    for k, family in enumerate(found.contrasts):
        name = family.level if one_reference and family.words.startswith(family.level) else family.words
        for j, (part, prefix) in enumerate(_PREFIXES.items()):
            values = _intervals(family, f"{part}_" if f"{part}_effect" in family.table else prefix).loc[taxa]
            if values["effect"].notna().any():
                style = series_style(k if several else j) | ({"markerfacecolor": "white"} if j else {})
                series[f"{name}: {part}" if several else part] = values, style
    return series


def _intervals(family: Family, prefix: str = "") -> pd.DataFrame:
    columns = {name: family.numbers(prefix + name) for name in _INTERVAL}
    return pd.DataFrame(columns | {"status": family.text(f"{prefix}effect_status")})


def _reach(intervals: Sequence[pd.DataFrame]) -> tuple[float, float]:
    """The ends of an axis that holds zero and every finite value."""
    values = np.concatenate([[0.0], *(table[list(_INTERVAL)].to_numpy().ravel() for table in intervals)])
    values = values[np.isfinite(values)]
    span = np.ptp(values) or 1.0
    return values.min() - 0.05 * span, values.max() + 0.15 * span


def _draw_intervals(
    ax: Axes, values: pd.DataFrame, y: Any, reach: tuple[float, float], style: dict[str, Any]
) -> Any:
    """An interval without an end runs to the edge."""
    ax.hlines(y, values["ci_low"].clip(*reach), values["ci_high"].clip(*reach), color=style["color"], lw=1.2)
    return ax.plot(values["effect"].to_numpy(), y, linestyle="none", markersize=5, **style)[0]


def _name_rows(ax: Axes, names: Sequence[str], bold: Sequence[bool], reach: tuple[float, float]) -> None:
    rows = np.arange(len(names))
    stripes = [[(0, row - 0.5), (1, row - 0.5), (1, row + 0.5), (0, row + 0.5)] for row in rows[::2]]
    ax.axvline(0, color="black", linewidth=0.6, zorder=1)
    ax.add_collection(
        PolyCollection(stripes, color=GREY, alpha=0.12, lw=0, zorder=0, transform=ax.get_yaxis_transform()),
        autolim=False,
    )
    ax.set_yticks(rows, [literal(name) for name in names], fontsize="small")
    for tick, is_bold in zip(ax.get_yticklabels(), bold, strict=True):
        tick.set_fontweight("bold" if is_bold else "normal")
    ax.set(xlim=reach, ylim=(max(len(names), 1) - 0.5, -0.5))


def cohort_forest(
    results: Any,
    taxon: str,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one taxon's effect in each cohort of a meta-analysis, and the pooled effect.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        As for :func:`volcano`, from a run with `cohort`. A DataFrame is that of ``associations()``.
    taxon : str
        The taxon's ID.
    level : str or pair of str, optional
        One contrast. By default, the first.
    variable, rank : str, optional
        Which of several. By default, the first.
    key : str, default "skda"
        Where an AnnData holds the results.
    taxonomy : DataFrame, optional
        Ranks or lineages by taxon ID, for the title. By default, an AnnData's ``var``.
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
    >>> study.obs["site"] = ["north"] * 50 + ["south"] * 100
    >>> tester = skda.MultiTaxonTester(variable="group", cohort="site").fit(study)
    >>> ax = skda.pl.cohort_forest(tester, tester.test()["pvalue"].idxmin())
    >>> [text.get_text() for text in ax.get_yticklabels()]
    ['north', 'south', 'Pooled']
    """
    found = read_results(results, key, taxonomy).choose(level, variable, rank)
    family, shown = found.contrasts[0], found.top(taxon, 1)
    if not family.cohorts:
        raise ValueError(
            "These results have no cohorts. Fit with `cohort`, and pass the tester or `associations()`."
        )
    own = Family(pd.concat([table.reindex(shown) for table in family.cohorts.values()], ignore_index=True))
    cohorts, pooled, last = _intervals(own), _intervals(family).loc[shown], len(family.cohorts)
    ax, reach = axes_or_new(ax), _reach([cohorts, pooled])
    _draw_intervals(ax, cohorts, np.arange(last), reach, {"color": BLUE, "marker": "s"})
    _draw_intervals(ax, pooled, [last], reach, {"color": VERMILION, "marker": "D"}).set_markersize(8)
    both = pd.concat([cohorts, pooled])
    if bounds := mark_bounds(ax, both["effect"], np.arange(last + 1), both["status"]):
        add_legend(ax, bounds)
    for row, why in own.text("effect_status")[cohorts["effect"].isna()].items():
        ax.text(0.99, row, why, transform=ax.get_yaxis_transform(), ha="right", va="center", size="small")
    _name_rows(ax, [*map(shorten, family.cohorts), "Pooled"], [False] * last + [True], reach)
    i2, pvalue = (family.numbers(name)[taxon] for name in ("i2", "heterogeneity_pvalue"))
    title = found.names(shown)[0] + (
        "" if np.isnan(i2) else f"\nI² = {i2:.0%}, heterogeneity p = {pvalue:.2g}"
    )
    set_labels(ax, f"{family.words}: {family.unit}", "", title)
    return ax
