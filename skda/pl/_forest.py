"""Effects on abundance and on presence, with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from skda._arrays import Floats
from skda._design.model.contrasts import ContrastKind
from skda._design.model.effects import EffectUnit
from skda._messages import check_choice
from skda._results.effect_words import (
    as_shown,
    axis_title,
    describe_result,
    effect_unit,
)
from skda._results.family import Family
from skda._results.names import Label, Labels, shorten
from skda._results.words import describe_status
from skda._route.findings import LOWER_BOUND, UPPER_BOUND
from skda.pl._docs import documented
from skda.pl._effects import is_bound, mark_bounds, set_effect_axis
from skda.pl._source import as_results, choose_taxa, find_family, plot_title, side_labels, taxon_names
from skda.pl._style import (
    BLUE,
    COLUMN,
    GREY,
    PAGE,
    VERMILION,
    axes_or_new,
    series_style,
    split,
)
from skda.pl._text import (
    add_legend,
    characters,
    name_sides,
    name_taxa,
    panel_inches,
    room,
    set_heading,
    set_labels,
)

_INTERVAL = ("effect", "ci_low", "ci_high")


@documented
def forest(
    results: Any,
    taxa: Sequence[str] | None = None,
    *,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
    show: str = "abundance",
    top: int = 15,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot effects on abundance, on presence or on both, with 95% intervals.

    Ratios are on a log axis. An effect that the data do not determine is left out, and one that is only a
    bound is an arrowhead. Significant taxa are named in bold.

    Parameters
    ----------
    $results
    taxa : list of str, optional
        The taxa to show, from the top down. By default, those with the smallest p-values.
    level : str or pair of str, optional
        One contrast. By default, all are drawn.
    $which
    show : {"abundance", "presence", "both"}, default "abundance"
        With ``"both"``, each has its own panel.
    top : int, default 15
        The number of taxa to show if `taxa` names none.
    $key
    $taxonomy
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> results = skda.MultiTaxonTester(variable="group").fit(study).test()
    >>> len(skda.pl.forest(results, top=5).get_yticklabels())
    5
    """
    check_choice("show", show, ("abundance", "presence", "both"))
    main = find_family(as_results(results, key), level, variable=variable, rank=rank, subset=subset)
    families = main.by_contrast()
    parts = ["abundance", "presence"] if show == "both" else [show]
    if "presence" in parts and not any("presence_effect" in family.columns for family in families):
        raise ValueError(
            "These results have no effect on presence. Pass the tester, or use show='abundance'."
        )
    chosen = choose_taxa(main, taxa, top)
    height = 1.9 + len(chosen) * max(0.28, 0.09 * len(families))
    ax = axes_or_new(ax, (PAGE if show == "both" else COLUMN, height))
    panels = split(ax, 1, len(parts), sharey=ax)
    significant = main.significant[chosen]
    names = taxon_names(main, main.taxa[chosen], taxonomy, labels)
    if not main.overall:  # the sign of an effect does not show that a hit's direction is mixed
        mixed = significant & (main.text("direction")[chosen] == "mixed")
        names = [
            Label(name.italic, name.upright + " (mixed)" * bool(is_mixed))
            for name, is_mixed in zip(names, mixed, strict=True)
        ]
    _name_rows(ax, names, significant)
    inches = room(ax, has_legend=False) / len(parts)
    entries: dict[str, Any] = {}
    for panel, part in zip(panels, parts, strict=True):
        entries |= _draw_panel(panel, families, main.taxa[chosen], part)
        title = axis_title(main, effect_unit(main, part == "presence"))
        set_labels(panel, title, "", plot_title(main), inches)
        name_sides(panel, *side_labels(main), inches)
        panel.tick_params(labelleft=panel is ax)
    add_legend(ax, entries, "Bold: significant" if significant.any() else "None is significant", below=True)
    return ax


def _draw_panel(ax: Axes, families: Sequence[Family], taxa: pd.Index, part: str) -> dict[str, Any]:
    """Each contrast's effects on abundance or on presence. Returns the legend's entries."""
    # The Tobit's `effect` follows its hypothesis, so it has a column for abundance as well.
    prefix = f"{part}_" if f"{part}_effect" in families[0].columns else ""
    tables = [_intervals(family, prefix).loc[taxa] for family in families]
    unit = effect_unit(families[0], part == "presence")
    reach = _reach(tables)
    entries = {}
    bounds: dict[str, Any] = {}
    for k, (family, values) in enumerate(zip(families, tables, strict=True)):
        y = np.arange(len(taxa)) + 0.8 * ((k + 0.5) / len(families) - 0.5)
        name = _legend_name(family) if len(families) > 1 else "estimate and 95% interval"
        entries[name], marks = _draw_intervals(ax, _shown(family, unit, values, reach), y, series_style(k))
        bounds |= marks
    for row in np.flatnonzero(np.all([values["effect"].isna() for values in tables], axis=0)):
        _note_row(ax, int(row), "no estimate")
    _stripe_rows(ax, len(taxa))
    set_effect_axis(ax, unit, as_shown(families[0], unit, reach))
    return entries | bounds


def _note_row(ax: Axes, row: int, text: str) -> None:
    ax.text(
        0.99,
        row,
        text,
        transform=ax.get_yaxis_transform(),
        ha="right",
        va="center",
        size="x-small",
        color="0.35",
    )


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


def _reach(intervals: Sequence[pd.DataFrame]) -> Floats:
    """The ends of an axis that holds no effect and every finite value, with room for an arrowhead."""
    values = np.concatenate([[0.0], *(table[list(_INTERVAL)].to_numpy().ravel() for table in intervals)])
    values = values[np.isfinite(values)]
    span = np.ptp(values) or 1.0
    return np.array([values.min() - 0.1 * span, values.max() + 0.1 * span])


def _shown(family: Family, unit: EffectUnit, values: pd.DataFrame, reach: Floats) -> pd.DataFrame:
    """On the scale of the axis. An interval without an end runs to the edge, as does that of a bound."""
    values = values.assign(
        ci_low=values["ci_low"].mask(values["status"] == UPPER_BOUND, -np.inf),
        ci_high=values["ci_high"].mask(values["status"] == LOWER_BOUND, np.inf),
    )
    ends = {name: as_shown(family, unit, values[name].clip(*reach).to_numpy()) for name in _INTERVAL}
    return values.assign(**ends)


def _draw_intervals(
    ax: Axes, values: pd.DataFrame, y: Any, style: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Returns the legend's handle for estimates, and its entries for bounds."""
    bound = is_bound(values["status"])
    dashes: Any = [":" if is_open else "-" for is_open in bound] or "-"
    ax.hlines(y, values["ci_low"], values["ci_high"], color=style["color"], lw=1.1, linestyles=dashes)
    style = {"markersize": 4} | style
    ax.plot(values["effect"].mask(bound).to_numpy(), y, linestyle="none", **style)
    marks = mark_bounds(ax, values["effect"], y, values["status"], style["color"])
    return Line2D([], [], linewidth=1.1, **style), marks


def _name_rows(ax: Axes, names: Sequence[Label], bold: Any) -> None:
    """A name takes up to two lines, which leaves the axes half of a narrow panel."""
    width = max(
        characters(0.38 * panel_inches(ax), "x-small"), *(len(str(name)) // 2 + 4 for name in names), 0
    )
    name_taxa(ax, np.arange(len(names)), names, bold, width)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _stripe_rows(ax: Axes, count: int) -> None:
    stripes = [[(0, row - 0.5), (1, row - 0.5), (1, row + 0.5), (0, row + 0.5)] for row in range(0, count, 2)]
    ax.add_collection(
        PolyCollection(stripes, color=GREY, alpha=0.12, lw=0, zorder=0, transform=ax.get_yaxis_transform()),
        autolim=False,
    )
    ax.tick_params(left=False)


@documented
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
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one taxon's effect in each cohort of a meta-analysis, and the pooled effect.

    Parameters
    ----------
    $results
    taxon : str
        The taxon's ID.
    level : str or pair of str, optional
        One contrast. By default, the first.
    $which
    $key
    $taxonomy
    $labels
    $ax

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
    unit = effect_unit(main)
    ax = axes_or_new(ax, (COLUMN, 2.3 + 0.22 * last))
    entries = {}
    bounds: dict[str, Any] = {}
    for name, values, rows, style in (
        ("cohort, with 95% interval", cohorts, np.arange(last), {"color": BLUE, "marker": "s"}),
        ("pooled", pooled, [last], {"color": VERMILION, "marker": "D", "markersize": 6}),
    ):
        entries[name], marks = _draw_intervals(ax, _shown(main, unit, values, reach), rows, style)
        bounds |= marks
    for row, why in cohorts["status"][cohorts["effect"].isna()].items():
        _note_row(ax, row, describe_status(why))
    names = [Label("", shorten(part.analysis.cohort)) for part in parts]
    _name_rows(ax, [*names, Label("", "Pooled")], np.arange(last + 1) == last)
    _stripe_rows(ax, last + 1)
    set_effect_axis(ax, unit, as_shown(main, unit, reach))
    set_labels(ax, axis_title(main, unit), "")
    caption = f"{plot_title(main)}\nPooled " + describe_result(main, position, "\n")
    i2 = main.numbers("i2")[position]
    if not np.isnan(i2):
        caption += f"\nI² = {i2:.0%}, heterogeneity p = {main.numbers('heterogeneity_pvalue')[position]:.2g}"
    set_heading(ax, taxon_names(main, chosen, taxonomy, labels)[0], caption)
    name_sides(ax, *side_labels(main))
    add_legend(ax, entries | bounds)
    return ax
