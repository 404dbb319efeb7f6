"""Time to an event, by one taxon's abundance."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from skda._design.model.survival import EVENT, parse_survival
from skda._inputs.metadata.reader import ColumnReader
from skda._messages import counted
from skda._results.names import Labels
from skda._results.survival import abundance_groups, numbers_at_risk, survival_curves
from skda.pl._abundance import read_abundance
from skda.pl._docs import documented
from skda.pl._source import as_results
from skda.pl._style import (
    BLUE,
    COLUMN,
    GREY,
    VERMILION,
    axes_or_new,
)
from skda.pl._text import (
    add_legend,
    points,
    set_heading,
    set_labels,
)

_STYLES = {"absent": (GREY, ":"), "low": (BLUE, "--"), "high": (VERMILION, "-"), "present": (VERMILION, "-")}


@documented
def kaplan_meier(
    data: Any,
    taxon: str,
    variable: str | None = None,
    *,
    metadata: pd.DataFrame | None = None,
    depth: str | None = None,
    layer: str | None = None,
    tester: Any = None,
    subset: object = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot survival over time, for samples that lack a taxon or have little or much of it.

    Carriers are split at their median abundance. Bands are pointwise 95% intervals, ticks mark censored
    samples, and the numbers at risk stand below. No covariate is adjusted for, and each sample counts once.
    With `tester`, the hazard ratio and q-value of its test stand above.

    Parameters
    ----------
    $data
    variable : str, optional
        The time and the event, as in ``"Surv(months, died)"``. By default, those that `tester` tested.
    $samples
    $labels
    $ax

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_case_control_study()
    >>> study.obs["months"] = range(1, 151)
    >>> study.obs["died"] = [0, 1] * 75
    >>> skda.pl.kaplan_meier(study, study.var_names[0], "Surv(months, died)").get_xlabel()
    'months'
    """
    if variable is None and tester is not None:
        analyses = as_results(tester).analyses
        variable = next((each.variable for each in analyses if each.design.kind == "survival"), None)
    found = read_abundance(data, taxon, metadata, depth, layer, tester, subset, labels)
    term = parse_survival(variable, list(found.metadata.columns))
    if term is None:
        raise ValueError(
            'Give `variable`, as in "Surv(months, died)", or a `tester` that was fitted with one.'
        )
    analysed = ~np.isnan(found.values)
    times, events = term.read(ColumnReader(found.metadata).of(analysed)).values()
    known = ~np.isnan(times) & events.notna()
    groups = abundance_groups(found.values[analysed][known])
    curves = survival_curves(times[known], np.asarray(events == EVENT)[known], groups)
    ax = axes_or_new(ax, (COLUMN, 4.3))
    entries = {}
    for name, curve in curves.items():
        counts = f"n = {curve['at_risk'].iloc[0]}, {counted(curve['events'].sum(), 'event')}"
        entries[f"{name}: {counts}"] = _draw_curve(ax, curve, name)
    ax.set(xlim=(0, 1.02 * times[known].max() or 1), ylim=(0, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    set_labels(ax, term.columns[0], "Without the event")
    set_heading(ax, found.name, found.caption(term.columns) or term.name)
    _count_at_risk(ax, curves)
    entries["censored"] = Line2D([], [], ls="none", marker="|", color="black", ms=5)
    entries["95% interval"] = Patch(color=GREY, alpha=0.25, linewidth=0)
    add_legend(ax, entries, "The taxon is")
    return ax


def _draw_curve(ax: Axes, curve: pd.DataFrame, name: str) -> Any:
    colour, dashes = _STYLES[name]
    ax.fill_between(curve["time"], curve["low"], curve["high"], step="post", color=colour, alpha=0.12, lw=0)
    censored = curve[curve["censored"] > 0]
    ax.scatter(censored["time"], censored["survival"], marker="|", color=colour, s=16, linewidths=0.6)
    return ax.plot(curve["time"], curve["survival"], drawstyle="steps-post", color=colour, ls=dashes, lw=1.2)[
        0
    ]


def _count_at_risk(ax: Axes, curves: dict[str, pd.DataFrame]) -> None:
    end = ax.get_xlim()[1]
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, end) if 0 <= tick <= end]
    ax.set_xticks(ticks)

    def write(text: str, x: float, row: int, shift: float = 0, **style: Any) -> None:
        place: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        ax.annotate(
            text,
            (x / end, 0),
            (shift, -1.3 * points("x-small") * row),
            va="top",
            size="x-small",
            **place,
            **style,
        )

    write("At risk", 0, 0, -13, ha="right")
    for row, (name, curve) in enumerate(curves.items(), 1):
        write(name, 0, row, -13, ha="right", color=_STYLES[name][0])
        at_risk = numbers_at_risk(curve, np.array(ticks))
        for tick, count in zip(ticks, at_risk, strict=True):
            write(str(count), tick, row, ha="center")
