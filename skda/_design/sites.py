"""Whether depth follows the variable differently from one site to another.

A site is a stratum, or a level of a factor among the covariates. Slopes of opposite sign cancel in one
regression, but not in a test: a taxon responds more to depth at one site than at another.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, ndtri

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import cells_of, is_binary
from skda._design.design import Design
from skda._design.imbalance import Imbalance
from skda._design.model.facts import FormKind

#: A site with less than this proportion of the variable's variance holds one value of it.
_NEGLIGIBLE = 1e-12


def site_codes(design: Design) -> list[Ints]:
    """A code per sample, for each term that sorts the samples into groups."""
    codes = []
    for name in design.adjusted_for():
        rows = design.terms[name]
        if name in (*design.variable.factors, *design.product_terms) or not len(rows):
            continue
        if name in design.forms and design.forms[name].facts.kind is FormKind.FACTOR:
            codes.append(cells_of(rows))
        elif all(map(is_binary, rows)):
            codes.append(cells_of([np.arange(1, len(rows) + 1) @ (rows > rows.min(axis=1, keepdims=True))]))
    return codes


def heterogeneity(design: Design, sites: Ints, weights: Floats, fit: Imbalance) -> Floats:
    """For each variable, the score test that the sites share the slope of `fit`, as a positive z-score."""
    scores = _sums(weights * fit.residuals, sites)
    variances = fit.own_variance[:, None] * _sums(weights**2, sites)
    if design.clusters.repeated:
        cells = cells_of([design.subjects, sites])
        site_of_cell = sites[np.unique(cells, return_index=True)[1]]
        variances += fit.shared_variance[:, None] * _sums(_sums(weights, cells) ** 2, site_of_cell)
    informative = variances > _NEGLIGIBLE * variances.sum(axis=1, keepdims=True)
    chi_square = (scores**2 / np.where(informative, variances, np.inf)).sum(axis=1)
    df = np.maximum(informative.sum(axis=1) - 1, 1)
    # The root bounds the z-score, and stands in for it where the tail is too small to compute.
    return np.minimum(-ndtri(chdtrc(df, chi_square) / 2), np.sqrt(chi_square))


def fits_by_site(sites: Ints, x: Floats, fit: Imbalance) -> Iterator[tuple[Bools, Floats, float, Floats]]:
    """For each site in which `x` varies: its samples, their centred `x`, and its own slope and residuals."""
    for site in range(sites.max() + 1):
        members = sites == site
        within = x[members] - x[members].mean()
        if within @ within > _NEGLIGIBLE * (x @ x):
            residuals = fit.residuals[0, members]
            extra_slope = within @ residuals / (within @ within)
            yield members, within, fit.slope[0] + extra_slope, residuals - extra_slope * within


def _sums(rows: Floats, codes: Ints) -> Floats:
    """Of each row, over the samples of each code."""
    order = np.argsort(codes, kind="stable")
    starts = np.unique(codes[order], return_index=True)[1]
    return np.add.reduceat(rows.take(order, axis=1), starts, axis=1)
