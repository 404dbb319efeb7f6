"""A scan's taxa by its variables, with like rows and columns side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from skda._messages import listed
from skda._results.names import Labels, shorten, taxon_labels
from skda.pl._style import (
    DIVERGING,
    PAGE,
    axes_or_new,
)
from skda.pl._text import (
    add_legend,
    name_cells,
)

#: Colours deepen up to this z-score at most, so that one strong pair does not wash out the others.
_STRONGEST = 8


def scan_heatmap(
    scan: Any,
    taxa: Sequence[str] | None,
    variables: Any,
    top: int,
    taxonomy: pd.DataFrame | None,
    labels: Labels,
    ax: Axes | None,
) -> Axes:
    zscores = scan.zscores_.T
    is_hit = scan.alpha_ >= scan.qvalues_.T
    if taxa is not None:
        zscores = zscores.loc[_known(taxa, zscores.index, "taxon")]
    if variables is not None:
        zscores = zscores[_known(variables, zscores.columns, "variable")]
    if not zscores.notna().any(axis=None):
        raise ValueError("The scan kept no pair of these taxa and variables, so there is nothing to draw.")
    if taxa is None:
        zscores = zscores.loc[_strongest(zscores, is_hit, top)]
    if variables is None:
        zscores = zscores[_strongest(zscores.T, is_hit.T, top)]
    zscores = zscores.iloc[_clustered(zscores), _clustered(zscores.T)]
    n_taxa, n_variables = zscores.shape
    ax = axes_or_new(ax, (max(PAGE, 2.8 + 0.1 * n_variables), 2.4 + 0.125 * n_taxa))
    limit = float(np.clip(np.ceil(zscores.abs().max(axis=None)), 4, _STRONGEST))
    cells = ax.pcolormesh(zscores.to_numpy(), cmap=DIVERGING, vmin=-limit, vmax=limit, ec="white", lw=0.5)
    rows, columns = np.nonzero(is_hit.loc[zscores.index, zscores.columns].to_numpy())
    ax.scatter(columns + 0.5, rows + 0.5, s=3, color="black", linewidths=0)
    annotations = (scan._annotations if taxonomy is None else taxonomy).reindex(zscores.index)
    name_cells(ax, list(map(shorten, zscores.columns)), taxon_labels(annotations, labels))
    dot = Line2D([], [], ls="none", marker="o", ms=3, color="black")
    add_legend(
        ax,
        {f"q ≤ {scan.alpha_:g}": dot} if len(rows) else {},
        "" if len(rows) else "No pair shown is significant",
    )
    scale = ax.inset_axes((0, 0, 1, 1))
    scale.set_axes_locator(_beside(ax))
    bar = ax.figure.colorbar(cells, cax=scale, extend="both")
    bar.set_ticks(
        [-limit, 0, limit],
        labels=[
            f"z = −{limit:.0f}:\nfalls with\nthe variable",
            "0",
            f"z = {limit:.0f}:\nrises with\nthe variable",
        ],
        size="x-small",
    )
    return ax


def _beside(ax: Axes) -> Any:
    """A place under the legend whose size, in inches, is the same for any number of cells."""

    def locate(scale: Axes, renderer: Any) -> Bbox:
        inch = ax.figure.dpi
        box = Bbox.from_bounds(ax.bbox.x1 + 0.15 * inch, ax.bbox.y1 - 1.8 * inch, 0.14 * inch, 1.2 * inch)
        return box.transformed(ax.figure.transSubfigure.inverted())

    return locate


def _known(names: Any, known: pd.Index, what: str) -> pd.Index:
    named = pd.Index(names if pd.api.types.is_list_like(names) else [names])
    if len(unknown := named.difference(known)):
        raise ValueError(f"Unknown {what} {listed(unknown)}. The scan has {listed(known, 20)}.")
    return named


def _strongest(zscores: pd.DataFrame, is_hit: pd.DataFrame, count: int) -> pd.Index:
    """The rows with the strongest pairs: only those with a hit, if any has one."""
    strength = zscores.abs().max(axis=1).dropna()
    has_hit = is_hit.loc[strength.index, zscores.columns].any(axis=1)
    return (strength[has_hit] if has_hit.any() else strength).nlargest(count).index


def _clustered(zscores: pd.DataFrame) -> np.ndarray:
    """The rows' order under average linkage."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(zscores) < 2:
        return np.arange(len(zscores))
    values = zscores.fillna(0).clip(-_STRONGEST, _STRONGEST).to_numpy()
    return leaves_list(linkage(values, "average", optimal_ordering=True))
