"""Effects on abundance and on presence, with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skda._inputs.messages import listed
from skda.pl._names import literal, shorten
from skda.pl._results import Results, read_results
from skda.pl._style import GREY, add_legend, axes_or_new, series_style, set_labels

_PREFIXES = {"abundance": "", "presence": "presence_"}


def forest(
    results: Any,
    taxa: Sequence[str] | None = None,
    *,
    level: object = None,
    top: int = 15,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot effects on abundance (filled) and on presence (open), with 95% intervals.

    An effect that the data do not determine is left out. Significant taxa are named in bold.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        As for :func:`volcano`.
    taxa : list of str, optional
        The taxa to show, from the top down. By default, those with the smallest p-values.
    level : str, optional
        One level against the reference. By default, every level is drawn.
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
    found = read_results(results, level, key, taxonomy)
    shown = _choose(found.table, taxa, top)
    series = _series(found, shown)
    ax = axes_or_new(ax, (8.0, 1.6 + len(shown) * (0.12 + 0.1 * max(2, len(series)))))
    rows, entries = np.arange(len(shown)), {}
    for k, (name, (values, style)) in enumerate(series.items()):
        y = rows + 0.8 * ((k + 0.5) / len(series) - 0.5)
        ax.hlines(y, values[:, 1], values[:, 2], color=style["color"], linewidth=1.2)
        entries[name] = ax.plot(values[:, 0], y, linestyle="none", markersize=5, **style)[0]
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.12, linewidth=0, zorder=0)
    ax.axvline(0, color="black", linewidth=0.6, zorder=1)
    ax.set_yticks(rows, [literal(name) for name in found.names(shown)], fontsize="small")
    for tick, significant in zip(ax.get_yticklabels(), found.table["significant"][shown], strict=True):
        tick.set_fontweight("bold" if significant else "normal")
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    set_labels(ax, "Effect (natural-log scale)", "", found.title)
    add_legend(ax, entries)
    return ax


def _choose(table: pd.DataFrame, taxa: Sequence[str] | None, top: int) -> pd.Index:
    if taxa is None:
        return table["pvalue"].dropna().nsmallest(top).index
    shown = pd.Index([taxa] if isinstance(taxa, str) else taxa)
    if len(unknown := shown.difference(table.index)):
        raise ValueError(f"Unknown taxon {listed(unknown)}. The taxa are {listed(table.index, 20)}.")
    return shown


def _series(found: Results, taxa: pd.Index) -> dict[str, tuple[np.ndarray, dict[str, Any]]]:
    """By legend entry: the effects with the ends of their intervals, and how to draw them."""
    series = {}
    for k, (level, table) in enumerate((found.contrasts or {"": found.table}).items()):
        for j, (part, prefix) in enumerate(_PREFIXES.items()):
            own = f"{part}_" if f"{part}_effect" in table else prefix
            columns = [own + name for name in ("effect", "ci_low", "ci_high")]
            values = table.reindex(index=taxa, columns=columns).to_numpy(dtype=float)
            if not np.isnan(values[:, 0]).all():
                style = series_style(k if level else j) | ({"markerfacecolor": "white"} if j else {})
                series[f"{shorten(level)}: {part}" if level else part] = values, style
    return series
