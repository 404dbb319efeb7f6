"""The picture of the community test."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from scipy.special import chdtri

from skda._arrays import Floats
from skda._design.model.survival import parse_survival
from skda._inputs.metadata.order import with_text_restored
from skda._inputs.metadata.reader import ColumnReader
from skda._inputs.table.values import obs_of
from skda._results.family import Family
from skda._results.names import shorten
from skda._results.ordination import ordinate
from skda.pl._abundance import read_groups
from skda.pl._docs import documented
from skda.pl._source import as_results, find_family, plot_title
from skda.pl._style import MOST_VECTOR_POINTS, axes_or_new, series_style
from skda.pl._text import add_legend, set_heading, set_labels

_FEWEST_FOR_ELLIPSE = 5
_MOST_ELLIPSES = 6


@documented
def ordination(
    data: Any,
    *,
    tester: Any = None,
    level: object = None,
    variable: str | None = None,
    rank: str | None = None,
    subset: object = None,
    key: str = "skda",
    ax: Axes | None = None,
) -> Axes:
    """Plot the samples on the first two principal axes of the taxa's ranks, under the community test.

    Samples are coloured by the variable: by its levels, by thirds of a number, or by whether they had
    the event. The test allows for covariates and depth, and the picture does not.

    Parameters
    ----------
    data : AnnData or DataFrame
        The table that was fitted.
    tester : MultiTaxonTester or Results, optional
        By default, the results that :func:`skda.tl.differential_abundance` stored in `data`.
    level : str or pair of str, optional
        The contrast whose p-value and R² are given. By default, those of the whole variable.
    $which
    $key
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.pl.ordination(study, tester=tester).get_title()
    'treated against control'
    """
    results = as_results(data if tester is None else tester, key)
    main = find_family(results, level, variable=variable, rank=rank, subset=subset)
    analysis = main.analysis
    found = ordinate(data, results, analysis, key)
    metadata = with_text_restored(obs_of(data), data.uns) if analysis.samples is None else analysis.samples
    groups, legend_title = _colour_groups(main, metadata.loc[found.coordinates.index])
    ax = axes_or_new(ax)
    n = len(groups)
    dots: dict[str, Any] = {
        "s": np.interp(np.log10(n), [1.5, 4], [20, 1]),
        "alpha": np.interp(np.log10(n), [1.5, 3.5], [0.85, 0.35]),
        "linewidths": 0,
        "rasterized": n > MOST_VECTOR_POINTS,
    }
    entries = {}
    ellipses = {}
    for k, name in enumerate(groups.categories):
        places = found.coordinates.to_numpy()[groups == name]
        style = series_style(k)
        ax.scatter(places[:, 0], places[:, 1], **dots, **style)
        entries[f"{shorten(name)} (n = {len(places):,})"] = Line2D([], [], ls="none", ms=4, **style)
        if len(places) >= _FEWEST_FOR_ELLIPSE and len(groups.categories) <= _MOST_ELLIPSES:
            ax.add_patch(_ellipse(places, style["color"]))
            ellipses = {"normal 68% ellipse": Line2D([], [], color="black", linewidth=1)}
    ax.set_aspect("equal", adjustable="datalim")
    first, second = found.explained
    set_labels(ax, f"PC1 of ranks ({first:.1%})", f"PC2 of ranks ({second:.1%})")
    set_heading(ax, plot_title(main), _caption(main))
    add_legend(ax, entries | ellipses, legend_title)
    return ax


def _colour_groups(main: Family, metadata: pd.DataFrame) -> tuple[pd.Categorical, str]:
    design = main.analysis.design
    if main.is_survival and main.analysis.samples is not None:
        return pd.Categorical(metadata[design.columns[1]]), ""
    if main.is_survival:
        term = parse_survival(design.variable, list(metadata.columns))
        assert term is not None
        _, events = term.read(ColumnReader(metadata)).values()
        return events, ""
    # Of an interaction's columns, the one with fewest values gives the colour.
    name = min(design.columns, key=lambda column: metadata[column].nunique())
    return read_groups(metadata[name], design.reference), name


def _caption(main: Family) -> str:
    pvalue, r2 = main.community
    lines = ["No community test" if np.isnan(pvalue) else f"Community test: p = {pvalue:.2g}, R² = {r2:.1%}"]
    design = main.analysis.design
    if design.cohort_column:
        lines.append("Ranked within each cohort")
    if design.procedure and design.procedure.depth.reads_lost:
        lines.append("Drawn before the test's subsampling")
    return "\n".join(lines)


def _ellipse(places: Floats, colour: str) -> Ellipse:
    """It would hold 68% of a normal distribution with these points' mean and covariance."""
    variances, directions = np.linalg.eigh(np.cov(places.T))
    width, height = 2 * np.sqrt(chdtri(2, 0.32) * variances.clip(min=0))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    return Ellipse(tuple(places.mean(axis=0)), width, height, angle=angle, fill=False, color=colour, zorder=3)
