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


def spline_rows(values: Floats) -> Floats:
    """What a cubic spline with knots at the tertiles adds to a slope, or the first powers for few samples."""
    z = (values - values.mean()) / (values.std() + 1e-300)
    beyond = np.maximum(z - np.quantile(z, [[1 / 3], [2 / 3]]), 0)
    columns = len(values) // _SAMPLES_PER_COLUMN
    return np.vstack([z**2, z**3, beyond**3])[: 4 if columns >= 5 else 2 if columns >= 3 else 1]


def follows_curve(design: Design, basis: Floats, rows: Floats) -> bool:
    """Whether `rows` explain x beyond `basis` and beyond chance, by a score test on the units of x."""
    x, units = design.x, design.units
    if units.repeated and not design.within:
        x, basis, rows = units.first(x), span_of(units.means(basis[1:]), units.count), units.means(rows)
    wider = extend_basis(basis, rows)
    gained, left = len(wider) - len(basis), len(x) - len(wider)
    if not gained or left <= len(wider) or spans(wider, x):
        return False
    level = min(units.count * _LEVEL_PER_UNIT, _HIGHEST_LEVEL)
    if design.within:  # a subject's visits are not independent evidence
        parts = units.totals(wider[len(basis) :] * residual(basis, x))
        explained = np.linalg.lstsq(parts.T, np.ones(units.count))[0] @ parts.sum(axis=1)
        return bool(chdtrc(gained, explained) < level)
    if design.binary:
        label = np.rint((x - x.min()) / np.ptp(x))[None]
        chance = fit_logistic(label, basis, no_rows(label), LABEL_RIDGE, np.zeros((1, len(basis))), PRECISE)[
            0
        ]
        root = np.sqrt(chance * (1 - chance) + 1e-3)
        pearson = (label[0] - chance) / root
        explained = np.linalg.qr((wider * root).T)[0].T[len(basis) :] @ pearson
        return bool(chdtrc(gained, explained @ explained) < level)
    before, after = (float((residual(known, x) ** 2).sum()) for known in (basis, wider))
    return bool(fdtrc(gained, left, (before / after - 1) * left / gained) < level)


def with_curves(design: Design) -> Design:
    """Curve any covariate whose curve x follows, and always the time in a tested group × time."""
    curves: dict[str, Floats] = {}
    basis = design.basis()
    for name in design.adjusted_for():
        if name in design.numeric_terms and not is_binary(design.terms[name][0]):
            rows = spline_rows(design.terms[name][0])
            wider = extend_basis(basis, rows)
            needed = (name in design.factors and design.within) or follows_curve(design, basis, rows)
            if needed and len(basis) < len(wider) < len(design.x) - 2 and not spans(wider, design.x):
                curves[name], basis = rows, wider
    return replace(design, curves=curves) if curves else design
