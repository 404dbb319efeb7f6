"""The figures of a report, as images that the page holds."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import NamedTuple

import matplotlib.style
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import clone

from skda import pl
from skda._estimators.quasi import FlexibleQuasiLikelihood
from skda._estimators.tobit import JointMixtureTobit
from skda._inputs.messages import DesignWarning
from skda._inputs.terms import parse_variable
from skda._multi.tester import MultiTaxonTester
from skda.pl._style import SIZE

_TOP_TAXA = 4
_MOST_LEVELS = 8
_FOREST_SIZE = (8.0, 5.6)
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "skda"}


class Image(NamedTuple):
    caption: str
    source: str


def draw(caption: str, plot: Callable[..., Axes], size: tuple[float, float] = SIZE) -> Image:
    svg = BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        figure = Figure(size, layout="constrained")
        plot(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return Image(caption, f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}")


def table_figures(adata: AnnData, tester: MultiTaxonTester) -> Iterator[Image]:
    """Figures of all tested taxa."""
    yield draw(
        "Each tested taxon's p-value against its effect. A taxon can be significant with a small effect "
        "if its presence or its spread changes.",
        partial(pl.volcano, tester, taxonomy=adata.var),
    )
    if "presence_effect" in tester.test(tester.levels_[0]):
        yield draw(
            "The same p-values against the effect on presence.",
            partial(pl.volcano, tester, effect="presence", taxonomy=adata.var),
        )
    yield draw(
        "The p-values against those expected by chance. A lift along the whole line means that most taxa "
        "differ, or that the model lacks a subject or a confounder.",
        partial(pl.qq, tester),
    )
    for level in tester.levels_[:_MOST_LEVELS]:
        if tester.test(level)["pvalue"].notna().any():
            yield draw(
                "Effects and 95% intervals for the taxa with the smallest p-values, significant ones in "
                "bold. A missing point is an effect that the data do not determine.",
                partial(pl.forest, tester, level=level, taxonomy=adata.var),
                _FOREST_SIZE,
            )


def taxon_figures(adata: AnnData, tester: MultiTaxonTester, time: str | None) -> Iterator[Image]:
    """Figures of the taxa with the smallest p-values."""
    top = tester.summary(top=_TOP_TAXA).top
    columns = parse_variable(tester.design_.variable, list(adata.obs.columns))[0].columns
    by = min(columns, key=lambda name: adata.obs[name].nunique())
    for taxon, row in top.iterrows():
        verdict = f"q = {row['qvalue']:.2g}{'' if row['significant'] else ', not significant'}"
        yield draw(
            f"Quantiles by {by}, not adjusted for covariates ({verdict}).",
            partial(pl.quantile_curves, adata, taxon, by, tester=tester),
        )
        if time is not None and tester.subject is not None:
            yield draw(
                "The same taxon over time, with a line per subject.",
                partial(pl.trajectories, adata, taxon, time, tester.subject, by, tester=tester),
            )
    yield from _model_figure(adata, tester, top.index[0])


def _model_figure(adata: AnnData, tester: MultiTaxonTester, taxon: str) -> Iterator[Image]:
    """A one-taxon estimator divides by depth alone, so only that normalization can be fitted again."""
    has_plot = isinstance(tester.estimator, FlexibleQuasiLikelihood | JointMixtureTobit)
    if not has_plot or tester.design_.normalization != "total" or tester.variable is None:
        return
    design = {name: getattr(tester, name) for name in ("variable", "covariates", "reference")}
    model = clone(tester.estimator).set_params(**{k: v for k, v in design.items() if v is not None})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DesignWarning)  # the tester has given the same ones
        model.fit(adata, taxon, subject=tester.subject, depth=tester.depth, layer=tester.layer)
    if isinstance(model, JointMixtureTobit):
        yield draw(f"The Tobit model of {taxon}.", partial(pl.tobit_fit, model))
    else:
        plot = partial(pl.variance_function, model, adata, taxon, layer=tester.layer)
        yield draw(f"The variance function of {taxon}.", plot)
