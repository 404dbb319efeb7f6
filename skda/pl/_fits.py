"""Plots of a model fitted to one taxon."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter
from scipy.special import log_ndtr, ndtr
from sklearn.utils.validation import check_is_fitted

from skda._design.model.arguments import as_frame, read_taxon
from skda._methods.quasi.estimator import FlexibleQuasiLikelihood
from skda._methods.tobit.estimator import JointMixtureTobit
from skda.pl._style import BLUE, GREY, ORANGE, SKY, VERMILION, axes_or_new
from skda.pl._text import add_legend, set_labels

_MOST_BINS = 10
_TOBIT_BINS = 30


def _check_model(model: Any, kind: type) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"Expected a {kind.__name__} fitted to one taxon, not {type(model).__name__}.")
    check_is_fitted(model)


def variance_function(
    model: FlexibleQuasiLikelihood,
    X: Any = None,
    y: Any = None,
    *,
    depth: Any = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the fitted variance against the mean, beside the Poisson variance.

    Parameters
    ----------
    model : FlexibleQuasiLikelihood
        A fitted estimator.
    X : DataFrame, array or AnnData, optional
        As at fit. With `y`, it adds the mean squared residuals of samples with similar means.
    y : Series, array or str, optional
        As at fit.
    depth : Series, array or str, optional
        As at fit. If a column gave the depth then, that column is the default.
    layer : str, optional
        As at fit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import skda
    >>> X, y = skda.datasets.make_fql_simulation("gamma", effect=0.5)
    >>> model = skda.FlexibleQuasiLikelihood().fit(X, y)
    >>> skda.pl.variance_function(model, X, y).get_ylabel()
    'Variance'
    """
    _check_model(model, FlexibleQuasiLikelihood)
    ends = model.mean_range_
    if not np.isfinite(ends).all():
        raise ValueError(f"The model has no variance function: its status is {model.test().status!r}.")
    mean = np.geomspace(ends[0], ends[1], 200)
    ax = axes_or_new(ax)
    entries: dict[str, Any] = {
        "fitted": ax.plot(mean, model.variance(mean), color=BLUE, linewidth=2)[0],
        "Poisson": ax.plot(mean, mean, color=GREY, linestyle="--")[0],
    }
    if X is not None:
        means, variances = _binned_residuals(model, X, y, depth, layer)
        entries["observed, in bins"] = ax.scatter(means, variances, color=VERMILION, s=22, zorder=3)
    ax.set(xscale="log", yscale="log")
    ax.xaxis.set_minor_formatter(LogFormatter())
    ax.xaxis.set_major_formatter("{x:g}")
    set_labels(ax, "Fitted mean", "Variance")
    add_legend(ax, entries)
    return ax


def _binned_residuals(
    model: FlexibleQuasiLikelihood, X: Any, y: Any, depth: Any, layer: str | None
) -> tuple[list[float], list[float]]:
    values, scale, *_ = read_taxon(X, y, as_frame(X), model.depth_column_ if depth is None else depth, layer)
    mean = model.predict(X, scale.size_factor)
    squares = (values * scale.to_reads - mean) ** 2
    known = np.flatnonzero(mean > 0)
    bins = np.array_split(known[np.argsort(mean[known])], np.clip(len(known) // 10, 1, _MOST_BINS))
    return [mean[rows].mean() for rows in bins], [squares[rows].mean() for rows in bins]


def tobit_fit(model: JointMixtureTobit, *, ax: Axes | None = None) -> Axes:
    """Plot a taxon's log abundances with the fitted distribution and the detection limit.

    Zeros that the model takes as undetected are spread over the values that they could have had.
    The title says how many it takes as structural. Each sample's limit follows its depth, so the
    plot shows their median and range.

    Parameters
    ----------
    model : JointMixtureTobit
        A fitted estimator.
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
    >>> model = skda.JointMixtureTobit(variable="group").fit(study, study.var_names[0])
    >>> skda.pl.tobit_fit(model).get_ylabel()
    'Samples'
    """
    _check_model(model, JointMixtureTobit)
    used = np.isfinite(model.latent_log_abundance_)
    if not used.any() or not model.sigma_ > 0:
        raise ValueError(f"The model has no fit to show: its status is {model.test().status!r}.")
    logs = [model.latent_log_abundance_, model.log_detection_limit_, model.mean_log_abundance_]
    latent, limit, mean = np.array(logs)[:, used] / np.log(10)
    sigma = model.sigma_ / np.log(10)
    present = 1 - model.structural_zero_proba_[used]
    zero = latent < limit - 1e-9
    edges = np.linspace(latent.min() - sigma, latent.max() + sigma / 2, _TOBIT_BINS + 1)
    detected = np.histogram(latent[~zero], edges)[0]
    z = (edges[:, None] - mean) / sigma
    below_limit = np.exp(np.minimum(log_ndtr(z) - log_ndtr((limit - mean) / sigma), 0))
    undetected = np.diff(below_limit, axis=0) @ (present * zero)
    centres = (edges[1:] + edges[:-1]) / 2
    width = edges[1] - edges[0]
    ax = axes_or_new(ax)
    entries = {
        "observed": ax.bar(centres, detected, width, color=SKY),
        "undetected zeros": ax.bar(
            centres, undetected, width, detected, color=ORANGE, hatch="//", ec="white"
        ),
        "fitted": ax.plot(centres, np.diff(ndtr(z), axis=0) @ present, color=BLUE, linewidth=2)[0],
        "detection limit": ax.axvline(np.median(limit), color="black", linestyle="--"),
    }
    if np.ptp(limit) > 0:
        entries["range of limits"] = ax.axvspan(limit.min(), limit.max(), color=GREY, alpha=0.2, zorder=0)
    ax.set_ylim(0, 1.05 * ax.dataLim.ymax)
    unit = "relative abundance" if model.design_.normalization == "total" else "abundance"
    title = f"{zero.sum()} zeros in {len(zero)} samples, about {(1 - present).sum():.0f} of them structural"
    set_labels(ax, f"log₁₀ {unit}", "Samples", title)
    add_legend(ax, entries)
    return ax
