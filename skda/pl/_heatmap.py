"""Taxa by contrast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from skda.pl._scan import scan_heatmap
from skda.pl._source import Shown, as_results
from skda.pl._style import BOUND_SIGNS, DIVERGING, PURPLE, add_legend, axes_or_new, evidence, name_cells

_MOST_COLUMNS = 24
#: Colours deepen down to a q-value of ten to the minus this.
_STRONGEST = 4
_SIGNS = {"up": 1.0, "down": -1.0, "mixed": 0.0}
_UNTESTED = "#cccccc"


def heatmap(
    results: Any,
    taxa: Sequence[str] | None = None,
    *,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
    top: int | None = None,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot taxa against every contrast of a run, coloured by direction and q-value.

    A significant cell holds its effect. Effects do not set the colour, since those of a group and
    of a year of age are not on one scale. Of more than 24 contrasts, those with most hits are shown.

    Of a scan it shows the taxa and variables with the strongest hits, clustered on both axes and coloured
    by z-score. A dot marks a significant pair, and a pair that was not tested or kept is blank.

    Parameters
    ----------
    results : MultiTaxonTester, ScanTester, Results, DataFrame or AnnData
        As for :func:`volcano`, or a fitted scan.
    taxa : list of str, optional
        The taxa to show, from the top down. By default, each contrast's strongest in turn.
    variable, subset : str, optional
        One of several, or for a scan a list of variables. By default, all.
    rank : str, optional
        Which of several. By default, the first.
    top : int, optional
        The number of taxa to show if `taxa` names none: by default 25. For a scan it is 40, and also the
        number of variables.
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
    >>> study.obs["arm"] = ["a", "b", "c"] * 50
    >>> ax = skda.pl.heatmap(skda.MultiTaxonTester(variable="arm").fit(study))
    >>> [text.get_text() for text in ax.get_xticklabels()]
    ['b against a', 'c against a']
    """
    if hasattr(results, "zscores_"):
        return scan_heatmap(results, taxa, variable, 40 if top is None else top, ax)
    top = 25 if top is None else top
    found = as_results(results, key)
    first = found.analysis(variable=variable, rank=rank, subset=subset)
    analyses = [
        analysis
        for analysis in found.analyses
        if analysis.rank == first.rank and analysis.cohort == first.cohort
        if variable is None or analysis.variable == first.variable
        if subset is None or analysis.subset == first.subset
    ]
    columns = _strongest_contrasts([shown for each in analyses for shown in Shown.of(each).contrasts])
    if not any(shown.numbers("qvalue").notna().any() for shown in columns):
        raise ValueError("This table has no test of each level. Pass the tester, or its `associations()`.")
    chosen = _strongest_taxa(columns, top) if taxa is None else columns[0].top(taxa, top, found.alpha)
    ax = axes_or_new(ax, (5.0 + 0.5 * len(columns), 2.2 + 0.22 * len(chosen)))
    _draw_cells(ax, columns, chosen)
    several = len({shown.analysis.variable for shown in columns}) > 1
    names = [shown.title_with_variable if several else shown.title for shown in columns]
    name_cells(ax, names, columns[0].names(chosen, taxonomy))
    return ax


def _strongest_contrasts(contrasts: list[Shown]) -> list[Shown]:
    ranked = sorted(contrasts, key=lambda shown: (-shown.significant.sum(), shown.numbers("pvalue").min()))
    return [shown for shown in contrasts if shown in ranked[:_MOST_COLUMNS]]


def _strongest_taxa(columns: list[Shown], count: int) -> pd.Index:
    """Hits first, and each contrast's in turn. Taxa that are strongest in the same one stand together."""
    pvalues = pd.concat([shown.numbers("pvalue") for shown in columns], axis=1)
    hits = pd.concat([shown.significant for shown in columns], axis=1)
    places = pvalues.rank().where(hits.to_numpy()).min(axis=1)
    order = pd.DataFrame({"place": places, "pvalue": pvalues.min(axis=1)}).dropna(subset="pvalue")
    taxa = order.sort_values(["place", "pvalue"]).index[:count]
    signed = np.nan_to_num(_signed_evidence(columns, taxa))
    strongest = pvalues.loc[taxa].fillna(1).to_numpy().argmin(axis=1)
    return taxa[np.lexsort((-signed[np.arange(len(taxa)), strongest], strongest))]


def _signed_evidence(columns: list[Shown], taxa: pd.Index) -> np.ndarray:
    """Zero where the direction is mixed. Results of skda 0.1 have only the sign of their effect."""
    signed = []
    for shown in columns:
        signs = shown.text("direction").map(_SIGNS).fillna(np.sign(shown.numbers("effect"))).fillna(0)
        signed.append((signs * evidence(shown.numbers("qvalue")))[taxa])
    return np.column_stack(signed)


def _draw_cells(ax: Axes, columns: list[Shown], taxa: pd.Index) -> None:
    signed = _signed_evidence(columns, taxa)
    hits = np.column_stack([shown.significant[taxa] for shown in columns])
    colours = DIVERGING.with_extremes(bad=_UNTESTED)
    grid: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.5}
    ax.pcolormesh(signed, cmap=colours, vmin=-_STRONGEST, vmax=_STRONGEST, **grid)
    if (mixed := hits & (signed == 0)).any():
        ax.pcolormesh(np.ma.masked_array(signed, ~mixed), cmap=ListedColormap([PURPLE]))
    for j, shown in enumerate(columns):
        effects = shown.numbers("effect")[taxa]
        statuses = shown.text("effect_status")[taxa]
        for i in np.flatnonzero(hits[:, j]):
            effect = effects.iloc[i]
            bound = BOUND_SIGNS.get(statuses.iloc[i], "")
            text = "•" if np.isnan(effect) else f"{bound}{effect:.2g}".replace("-", "−")
            ink = "white" if abs(signed[i, j]) > 0.75 * _STRONGEST else "black"
            ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", size="x-small", color=ink)
    sides = {shown.sides() for shown in columns}
    down, up = (
        sides.pop()
        if len(sides) == 1
        else ("lower than the reference, or falling", "higher than the reference, or rising")
    )
    steps = {
        f"q ≤ 0.0001: {up}": 1.0,
        f"q = 0.01: {up}": 0.75,
        "q = 1": 0.5,
        f"q = 0.01: {down}": 0.25,
        f"q ≤ 0.0001: {down}": 0.0,
    }
    key: dict[str, Any] = {name: colours(place) for name, place in steps.items()}
    if mixed.any():
        key["significant, mixed"] = PURPLE
    if np.isnan(signed).any():
        key["not tested"] = _UNTESTED
    add_legend(ax, {name: Patch(facecolor=colour, edgecolor=_UNTESTED) for name, colour in key.items()})
