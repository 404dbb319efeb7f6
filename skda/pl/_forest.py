"""Effects on abundance and on presence, with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from skda._design.model.contrasts import ContrastKind
from skda._results.family import Family
from skda._results.names import literal, shorten
from skda.pl._source import as_results, choose_taxa, find_family, plot_title, side_labels, taxon_names
from skda.pl._style import (
    BLUE,
    GREY,
    VERMILION,
    add_legend,
    axes_or_new,
    describe_effect,
    mark_bounds,
    name_sides,
    series_style,
    set_labels,
)

_INTERVAL = ("effect", "ci_low", "ci_high")


def forest(
    results: Any,
    taxa: Sequence[str] | None = None,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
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
    results : MultiTaxonTester, Results, DataFrame or AnnData
        As for :func:`volcano`.
    taxa : list of str, optional
        The taxa to show, from the top down. By default, those with the smallest p-values.
    level : str or pair of str, optional
        One contrast. By default, all are drawn.
    variable, rank, subset : str, optional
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
    main = find_family(as_results(results, key), level, variable=variable, rank=rank, subset=subset)
    chosen = choose_taxa(main, taxa, top)
    series = _series(main, main.taxa[chosen])
    ax = axes_or_new(ax, (8.0, 1.9 + len(chosen) * (0.12 + 0.1 * max(2, len(series)))))
    rows = np.arange(len(chosen))
    reach = _reach([values for values, _ in series.values()])
    entries = {}
    bounds: dict[str, Any] = {}
    for k, (name, (values, style)) in enumerate(series.items()):
        y = rows + 0.8 * ((k + 0.5) / len(series) - 0.5)
        entries[name] = _draw_intervals(ax, values, y, reach, style)
        bounds |= mark_bounds(ax, values["effect"], y, values["status"])
    significant = main.significant[chosen]
    _name_rows(ax, taxon_names(main, main.taxa[chosen], taxonomy), significant, reach)
    if not main.overall:
        directions = main.text("direction")[chosen]
        for row in rows[significant]:
            _note_row(ax, row, directions[row])
    design = main.analysis.design
    label = describe_effect("Effect", design.unit)
    if design.presence_unit:
        label += f". Presence: {design.presence_unit}"
    set_labels(ax, label, "", plot_title(main))
    name_sides(ax, *side_labels(main))
    add_legend(ax, entries | bounds)
    return ax


def _note_row(ax: Axes, row: int, text: str) -> None:
    ax.text(0.99, row, text, transform=ax.get_yaxis_transform(), ha="right", va="center", size="small")


def _series(main: Family, taxa: pd.Index) -> dict[str, tuple[pd.DataFrame, dict[str, Any]]]:
    """By legend entry: the effects with their intervals, and how to draw them."""
    series = {}
    families = main.by_contrast()
    several = len(families) > 1
    for k, family in enumerate(families):
        # The Tobit's `effect` follows its hypothesis, so it has a column for abundance as well.
        prefixes = {
            "abundance": "abundance_" if "abundance_effect" in family.columns else "",
            "presence": "presence_",
        }
        for j, (part, prefix) in enumerate(prefixes.items()):
            values = _intervals(family, prefix).loc[taxa]
            if values["effect"].isna().all():
                continue
            style = series_style(k if several else j)
            if part == "presence":
                style["markerfacecolor"] = "white"
            name = f"{_legend_name(family)}: {part}" if several else part
            series[name] = values, style
    return series


def _legend_name(family: Family) -> str:
    """A level alone, where all contrasts have one reference."""
    contrast = family.contrast
    assert contrast is not None
    references = {other.reference for other in family.analysis.contrasts.values()}
    is_level = contrast.kind in (ContrastKind.LEVELS, ContrastKind.AGAINST_REST, ContrastKind.COLUMN)
    return contrast.level if is_level and len(references) == 1 else contrast.words


def _intervals(family: Family, prefix: str = "") -> pd.DataFrame:
    columns = {name: family.numbers(prefix + name) for name in _INTERVAL}
    return pd.DataFrame(columns | {"status": family.text(f"{prefix}effect_status")}, family.taxa)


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


def _name_rows(ax: Axes, names: Sequence[str], bold: Any, reach: tuple[float, float]) -> None:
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
    subset: object = None,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one taxon's effect in each cohort of a meta-analysis, and the pooled effect.

    Parameters
    ----------
    results : MultiTaxonTester, Results, DataFrame or AnnData
        As for :func:`volcano`, from a run with `cohort`. A DataFrame is that of ``associations()``.
    taxon : str
        The taxon's ID.
    level : str or pair of str, optional
        One contrast. By default, the first.
    variable, rank, subset : str, optional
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
    found = as_results(results, key)
    main = find_family(found, level, variable=variable, rank=rank, subset=subset).by_contrast()[0]
    (position,) = choose_taxa(main, [taxon], 1)
    chosen = main.taxa[[position]]
    parts = main.in_cohorts(found.analyses)
    if not parts:
        raise ValueError(
            "These results have no cohorts. Fit with `cohort`, and pass the tester or `associations()`."
        )
    cohorts = pd.concat([_intervals(part).reindex(chosen) for part in parts], ignore_index=True)
    pooled = _intervals(main).loc[chosen]
    last = len(parts)
    reach = _reach([cohorts, pooled])
    ax = axes_or_new(ax)
    _draw_intervals(ax, cohorts, np.arange(last), reach, {"color": BLUE, "marker": "s"})
    _draw_intervals(ax, pooled, [last], reach, {"color": VERMILION, "marker": "D"}).set_markersize(8)
    both = pd.concat([cohorts, pooled])
    bounds = mark_bounds(ax, both["effect"], np.arange(last + 1), both["status"])
    if bounds:
        add_legend(ax, bounds)
    for row, why in cohorts["status"][cohorts["effect"].isna()].items():
        _note_row(ax, row, why)
    names = [shorten(part.analysis.cohort) for part in parts]
    _name_rows(ax, [*names, "Pooled"], np.arange(last + 1) == last, reach)
    title = f"{taxon_names(main, chosen, taxonomy)[0]}\n{plot_title(main)}"
    i2 = main.numbers("i2")[position]
    if not np.isnan(i2):
        title += f"\nI² = {i2:.0%}, heterogeneity p = {main.numbers('heterogeneity_pvalue')[position]:.2g}"
    set_labels(ax, describe_effect("Effect", main.analysis.design.unit), "", title)
    name_sides(ax, *side_labels(main))
    return ax
