"""The parts of their docstrings that the plots share."""

from collections.abc import Callable
from inspect import cleandoc
from string import Template
from typing import TypeVar

_Plot = TypeVar("_Plot", bound=Callable[..., object])

_SHARED = {
    "results": """results : MultiTaxonTester, Results, DataFrame or AnnData
    A fitted tester, its ``results_``, the table from its ``test()`` or ``associations()``, or an
    AnnData after :func:`skda.tl.differential_abundance`.""",
    "which": """variable, rank, subset : str, optional
    Which of several. By default, the first.""",
    "key": """key : str, default "skda"
    Where an AnnData holds the results.""",
    "taxonomy": """taxonomy : DataFrame, optional
    Ranks, lineages or other annotations by taxon ID. By default, an AnnData's ``var``.""",
    "labels": """labels : str or mapping, optional
    A column of ``var``, or a label for each taxon ID. A taxon without one is labelled from its ID.""",
    "data": """data : AnnData or DataFrame
    Samples × taxa.
taxon : str
    The taxon's ID.""",
    "samples": """metadata : DataFrame, optional
    A row per sample, matched by ID. An AnnData brings its own.
depth : str, optional
    The column of total reads. By default, the row sums.
layer : str, optional
    The layer of an AnnData to read in place of its ``X``.
tester : MultiTaxonTester or Results, optional
    A tester fitted to `data`, whose samples, layer, ranks and normalization are then used.
subset : str, optional
    One of the subsets of a tester that was fitted with ``by``. By default, all samples.""",
    "ax": """ax : matplotlib.axes.Axes, optional
    Where to draw. By default, a new figure.

Returns
-------
matplotlib.axes.Axes
    The axes drawn on or, of several panels, the first.""",
}


def documented(plot: _Plot) -> _Plot:
    """Fill in each ``$name`` of a plot's docstring."""
    plot.__doc__ = Template(cleandoc(plot.__doc__ or "")).substitute(_SHARED)
    return plot
