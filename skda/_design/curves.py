"""Giving a numeric covariate a curve where a slope would leave confounding.

A slope is enough if either the taxon or the variable is linear in the covariate. Whether the
variable is can be seen without looking at any taxon.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from skda._arrays import Floats
from skda._design.basis import extend_basis, is_binary, residual, span_of, spans
from skda._design.design import Design
from skda._design.taxa import no_rows
from skda._kernels.logistic import PRECISE, fit_logistic

#: A prior SD of 10 on the standardised slopes of a label's logistic regression.
LABEL_RIDGE = 0.01
# A curve that is there by chance takes about 12 units' worth of x with it. At this level per unit,
# that costs each covariate 0.3% of the information on average.
_LEVEL_PER_UNIT, _HIGHEST_LEVEL = 1 / 4000, 0.1
_SAMPLES_PER_COLUMN = 8
_EVIDENT = 3.0  # standard errors


def spline_rows(values: Floats) -> Floats:
    """What a cubic spline with knots at the tertiles adds to a slope, or the first powers for few samples."""
    z = (values - values.mean()) / (values.std() + 1e-300)
    tertiles = np.interp([1, 2], np.arange(len(z)) * 3 / (len(z) - 1), np.sort(z))
    beyond = np.maximum(z - tertiles[:, None], 0)
    columns = len(values) // _SAMPLES_PER_COLUMN
    return np.vstack([z**2, z**3, beyond**3])[: 4 if columns >= 5 else 2 if columns >= 3 else 1]


def _fit_label(label: Floats, basis: Floats) -> tuple[Floats, Floats]:
    coef = np.zeros((1, len(basis)))
    chance = fit_logistic(label[None], basis, no_rows(label[None]), LABEL_RIDGE, coef, PRECISE)
    return coef[0], chance[0]


def _pvalue_within(design: Design, basis: Floats, wider: Floats) -> float:
    """A score test on subjects' sums, since their visits are not independent evidence."""
    parts = design.units.totals(wider[len(basis) :] * residual(basis, design.x))
    explained = np.linalg.lstsq(parts.T, np.ones(design.units.count))[0] @ parts.sum(axis=1)
    return float(chdtrc(len(parts), explained))


def _pvalue_of_label(label: Floats, basis: Floats, wider: Floats) -> float:
    chance = _fit_label(label, basis)[1]
    root = np.sqrt(chance * (1 - chance) + 1e-3)
    explained = np.linalg.qr((wider * root).T)[0].T[len(basis) :] @ ((label - chance) / root)
    return float(chdtrc(len(explained), explained @ explained))


def _pvalue_of_number(x: Floats, basis: Floats, wider: Floats) -> float:
    gained, left = len(wider) - len(basis), len(x) - len(wider)
    before, after = (float((residual(known, x) ** 2).sum()) for known in (basis, wider))
    return float(fdtrc(gained, left, (before / after - 1) * left / gained))


def curve_followed(design: Design, basis: Floats, rows: Floats, confounds: bool = False) -> Floats:
    """What to adjust for beyond `basis`: nothing, unless `rows` explain x or their covariate `confounds`.

    Between units that is the one curve that x follows, which leaves x as free of all `rows`.
    """
    x, units, of_units = design.x, design.units, rows
    if units.repeated and not design.within:
        x, basis, of_units = units.first(x), span_of(units.means(basis[1:]), units.count), units.means(rows)
    wider = extend_basis(basis, of_units)
    if len(wider) == len(basis) or len(x) <= 2 * len(wider) or spans(wider, x):
        return rows[:0]
    level = min(units.count * _LEVEL_PER_UNIT, _HIGHEST_LEVEL)
    if design.within:
        return rows if _pvalue_within(design, basis, wider) < level else rows[:0]
    x = np.rint((x - x.min()) / np.ptp(x)) if design.variable.binary else x
    if (
        not confounds
        and (_pvalue_of_label if design.variable.binary else _pvalue_of_number)(x, basis, wider) >= level
    ):
        return rows[:0]
    coef = _fit_label(x, wider)[0] if design.variable.binary else wider @ x
    added = wider[len(basis) :]
    return np.linalg.lstsq(added @ of_units.T, coef[len(basis) :])[0][None] @ rows


def _confounds(design: Design, values: Floats) -> bool:
    """Whether x evidently rises or falls with `values`. Little then suggests that it does so in a line."""
    x, z = (means - means.mean() for means in map(design.units.means, (design.centred, values)))
    return bool(len(x) * (x @ z) ** 2 > _EVIDENT**2 * (x @ x) * (z @ z))


def with_curves(design: Design) -> Design:
    """Curve any covariate that x follows, and always the time in a tested group × time."""
    curves: dict[str, Floats] = {}
    basis = design.basis()
    for name in design.adjusted_for():
        if name in design.numeric_terms and not is_binary(design.terms[name][0]):
            rows = spline_rows(design.terms[name][0])
            if not (name in design.variable.factors and design.within):
                rows = curve_followed(design, basis, rows, _confounds(design, design.terms[name][0]))
            wider = extend_basis(basis, rows)
            if len(basis) < len(wider) < len(design.x) - 2 and not spans(wider, design.x):
                curves[name], basis = rows, wider
    return replace(design, curves=curves) if curves else design
