"""Taxa by contrast."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from skda._results.effect_words import (
    BOUND_SIGNS,
    as_shown,
    effect_unit,
    format_effect,
    is_ratio,
)
from skda._results.family import Family, strongest
from skda._results.names import Labels
from skda.pl._docs import documented
from skda.pl._scan import scan_heatmap
from skda.pl._source import as_results, choose_taxa, plot_title, side_labels, taxon_names
from skda.pl._style import (
    COLUMN,
    DIVERGING,
    PAGE,
    PURPLE,
    axes_or_new,
    evidence,
)
from skda.pl._text import (
    add_legend,
    name_cells,
)

_MOST_COLUMNS = 24
#: Colours deepen down to a q-value of ten to the minus this.
_STRONGEST = 4
_SIGNS = {"up": 1.0, "down": -1.0, "mixed": 0.0}
_UNTESTED = "#cccccc"


@documented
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
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot taxa against every contrast of a run, coloured by direction and q-value.

    A significant cell holds its effect, as a ratio if it is one. Effects do not set the colour, since
    those of a group and of a year of age are not on one scale. Of more than 24 contrasts, those with
    most hits are shown.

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
    $key
    $taxonomy
    $labels
    $ax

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
        return scan_heatmap(results, taxa, variable, 40 if top is None else top, taxonomy, labels, ax)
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
    families = [family for each in analyses for family in Family(each, None, found.alpha).by_contrast()]
    families = strongest(families, _MOST_COLUMNS)
    if all(np.isnan(family.numbers("qvalue")).all() for family in families):
        raise ValueError("This table has no test of each level. Pass the tester, or its `associations()`.")
    if taxa is None:
        chosen = _strongest_taxa(families, top)
    else:
        chosen = families[0].taxa[choose_taxa(families[0], taxa, top)]
    ax = axes_or_new(
        ax, (max(PAGE, 3.6 + 0.3 * len(families)) if len(families) > 3 else COLUMN, 2.6 + 0.16 * len(chosen))
    )
    entries = _draw_cells(ax, families, chosen)
    several = len({family.analysis.variable for family in families}) > 1
    titles = [plot_title(family, with_variable=several) for family in families]
    name_cells(ax, titles, taxon_names(families[0], chosen, taxonomy, labels))
    scales = {effect_unit(family).scale if is_ratio(effect_unit(family)) else "effect" for family in families}
    add_legend(ax, entries, f"Numbers: the hits' {' or '.join(sorted(scales))}")
    return ax


def _grid(families: list[Family], values: Callable[[Family], np.ndarray]) -> pd.DataFrame:
    """Taxa × families. In a table that was filtered, the families may have different taxa."""
    return pd.concat([pd.Series(values(family), family.taxa) for family in families], axis=1)


def _strongest_taxa(families: list[Family], count: int) -> pd.Index:
    """Hits first, and each contrast's in turn. Taxa that are strongest in the same one stand together."""
    pvalues = _grid(families, lambda family: family.numbers("pvalue"))
    hits = _grid(families, lambda family: family.significant).eq(True)
    best_rank = pvalues.rank().where(hits).min(axis=1)
    order = pd.DataFrame({"rank": best_rank, "pvalue": pvalues.min(axis=1)}).dropna(subset="pvalue")
    taxa = order.sort_values(["rank", "pvalue"]).index[:count]
    best = pvalues.loc[taxa].fillna(1).to_numpy().argmin(axis=1)
    signed = _grid(families, _signed_evidence).loc[taxa].fillna(0).to_numpy()
    in_best = signed[np.arange(len(taxa)), best]
    return taxa[np.lexsort((-in_best, best))]


def _signed_evidence(family: Family) -> np.ndarray:
    """Zero where the direction is mixed. Results of skda 0.1 have only the sign of their effect."""
    signs = np.nan_to_num(np.sign(family.numbers("effect")))
    directions = family.text("direction")
    for direction, sign in _SIGNS.items():
        signs[directions == direction] = sign
    return signs * evidence(family.numbers("qvalue"))


def _draw_cells(ax: Axes, families: list[Family], taxa: pd.Index) -> dict[str, Patch]:
    """Returns the legend's entries."""
    signed = _grid(families, _signed_evidence).loc[taxa].to_numpy()
    hits = _grid(families, lambda family: family.significant).loc[taxa].eq(True).to_numpy()
    effects = (
        _grid(families, lambda family: as_shown(family, effect_unit(family), family.numbers("effect")))
        .loc[taxa]
        .to_numpy()
    )
    statuses = _grid(families, lambda family: family.text("effect_status")).loc[taxa].to_numpy()
    colours = DIVERGING.with_extremes(bad=_UNTESTED)
    grid: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.5}
    ax.pcolormesh(signed, cmap=colours, vmin=-_STRONGEST, vmax=_STRONGEST, **grid)
    mixed = hits & (signed == 0)
    if mixed.any():
        ax.pcolormesh(np.ma.masked_array(signed, ~mixed), cmap=ListedColormap([PURPLE]))
    for j, i in np.argwhere(hits.T):
        bound = BOUND_SIGNS.get(statuses[i, j], "")
        text = (
            "•"
            if np.isnan(effects[i, j])
            else bound + format_effect(effects[i, j], 3 if 0.95 < effects[i, j] < 1.1 else 2)
        )
        ink = "white" if abs(signed[i, j]) > 0.75 * _STRONGEST else "black"
        ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", size="xx-small", color=ink)
    labels = set(map(side_labels, families))
    if len(labels) == 1:
        down, up = labels.pop()
    else:
        down, up = "lower than the reference, or falling", "higher than the reference, or rising"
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
    return {name: Patch(facecolor=colour, edgecolor=_UNTESTED) for name, colour in key.items()}
