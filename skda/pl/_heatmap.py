"""Taxa by contrast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.patches import Patch

from skda._results.names import literal, wrap
from skda.pl._families import Family
from skda.pl._results import read_results
from skda.pl._style import BLUE, BOUND_SIGNS, PURPLE, VERMILION, add_legend, axes_or_new, evidence

MOST_COLUMNS = 24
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
    top: int = 25,
    key: str = "skda",
    taxonomy: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot taxa against every contrast of a run, coloured by direction and q-value.

    A significant cell holds its effect. Effects do not set the colour, since those of a group and
    of a year of age are not on one scale. Of more than 24 contrasts, those with most hits are shown.

    Parameters
    ----------
    results : MultiTaxonTester, DataFrame or AnnData
        As for :func:`volcano`.
    taxa : list of str, optional
        The taxa to show, from the top down. By default, each contrast's strongest in turn.
    variable : str, optional
        One variable. By default, all.
    rank : str, optional
        Which of several. By default, the first.
    top : int, default 25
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
    >>> study.obs["arm"] = ["a", "b", "c"] * 50
    >>> ax = skda.pl.heatmap(skda.MultiTaxonTester(variable="arm").fit(study))
    >>> [text.get_text() for text in ax.get_xticklabels()]
    ['b against a', 'c against a']
    """
    found = read_results(results, key, taxonomy).only("rank", rank)
    found = found if variable is None else found.only("variable", variable)
    columns = _strongest_contrasts(found.contrasts)
    if not any("qvalue" in family.table for family in columns):
        raise ValueError("This table has no test of each level. Pass the tester, or its `associations()`.")
    shown = _strongest_taxa(columns, top) if taxa is None else found.top(taxa, top)
    ax = axes_or_new(ax, (5.0 + 0.5 * len(columns), 2.2 + 0.22 * len(shown)))
    _draw_cells(ax, columns, shown)
    several = len({family.variable for family in columns}) > 1
    names = [family.title if several else family.words for family in columns]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        np.arange(len(columns)) + 0.5, [literal(wrap(name, 64)) for name in names], size="small", **slant
    )
    ax.set_yticks(np.arange(len(shown)) + 0.5, [literal(name) for name in found.names(shown)], size="small")
    ax.set_ylim(max(len(shown), 1), 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def _strongest_contrasts(contrasts: list[Family]) -> list[Family]:
    ranked = sorted(contrasts, key=lambda family: (-family.significant.sum(), family.numbers("pvalue").min()))
    return [family for family in contrasts if family in ranked[:MOST_COLUMNS]]


def _strongest_taxa(columns: list[Family], count: int) -> pd.Index:
    """Hits first, and each contrast's in turn. Taxa that are strongest in the same one stand together."""
    pvalues = pd.concat([family.numbers("pvalue") for family in columns], axis=1)
    hits = pd.concat([family.significant for family in columns], axis=1)
    places = pvalues.rank().where(hits.to_numpy()).min(axis=1)
    order = pd.DataFrame({"place": places, "pvalue": pvalues.min(axis=1)}).dropna(subset="pvalue")
    taxa = order.sort_values(["place", "pvalue"]).index[:count]
    signed = np.nan_to_num(_signed_evidence(columns, taxa))
    strongest = pvalues.loc[taxa].fillna(1).to_numpy().argmin(axis=1)
    return taxa[np.lexsort((-signed[np.arange(len(taxa)), strongest], strongest))]


def _signed_evidence(columns: list[Family], taxa: pd.Index) -> np.ndarray:
    """Zero where the direction is mixed. Results of skda 0.1 have only the sign of their effect."""
    signed = []
    for family in columns:
        signs = family.text("direction").map(_SIGNS).fillna(np.sign(family.numbers("effect"))).fillna(0)
        signed.append((signs * evidence(family.numbers("qvalue")))[taxa])
    return np.column_stack(signed)


def _draw_cells(ax: Axes, columns: list[Family], taxa: pd.Index) -> None:
    signed = _signed_evidence(columns, taxa)
    hits = np.column_stack([family.significant[taxa] for family in columns])
    colours = LinearSegmentedColormap.from_list("direction", [BLUE, "white", VERMILION]).with_extremes(
        bad=_UNTESTED
    )
    grid: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.5}
    ax.pcolormesh(signed, cmap=colours, vmin=-_STRONGEST, vmax=_STRONGEST, **grid)
    if (mixed := hits & (signed == 0)).any():
        ax.pcolormesh(np.ma.masked_array(signed, ~mixed), cmap=ListedColormap([PURPLE]))
    for j, family in enumerate(columns):
        effects, statuses = family.numbers("effect")[taxa], family.text("effect_status")[taxa]
        for i in np.flatnonzero(hits[:, j]):
            effect, bound = effects.iloc[i], BOUND_SIGNS.get(statuses.iloc[i], "")
            text = "•" if np.isnan(effect) else f"{bound}{effect:.2g}".replace("-", "−")
            ink = "white" if abs(signed[i, j]) > 0.75 * _STRONGEST else "black"
            ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", size="x-small", color=ink)
    steps = {
        "up, q ≤ 0.0001": 1.0,
        "up, q = 0.01": 0.75,
        "q = 1": 0.5,
        "down, q = 0.01": 0.25,
        "down, q ≤ 0.0001": 0.0,
    }
    key: dict[str, Any] = {name: colours(place) for name, place in steps.items()}
    key |= {"significant, mixed": PURPLE} if mixed.any() else {}
    key |= {"not tested": _UNTESTED} if np.isnan(signed).any() else {}
    add_legend(ax, {name: Patch(facecolor=colour, edgecolor=_UNTESTED) for name, colour in key.items()})
