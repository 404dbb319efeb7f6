"""Giving a numeric covariate a curve where a slope would leave confounding.

A slope is enough if either the taxon or the variable is linear in the covariate. Whether the
variable is can be seen without looking at any taxon.
"""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from skda._arrays import Floats
from skda._design.basis import extend_basis, is_binary, residual, span_of, spans
from skda._design.design import Design

_EVIDENCE = 0.01
_SAMPLES_PER_COLUMN = 8


def spline_rows(values: Floats) -> Floats:
    """What a cubic spline with knots at the tertiles adds to a slope, or the first powers for few samples."""
    z = (values - values.mean()) / (values.std() + 1e-300)
    beyond = np.maximum(z - np.quantile(z, [[1 / 3], [2 / 3]]), 0)
    columns = len(values) // _SAMPLES_PER_COLUMN
    return np.vstack([z**2, z**3, beyond**3])[: 4 if columns >= 5 else 2 if columns >= 3 else 1]


def follows_curve(design: Design, basis: Floats, rows: Floats) -> bool:
    """Whether `rows` explain x beyond `basis` and beyond chance, by an F test on the units of x."""
    x = design.x
    if design.units.repeated and not design.within:
        units = design.units
        x, basis, rows = units.first(x), span_of(units.means(basis[1:]), units.count), units.means(rows)
    wider = extend_basis(basis, rows)
    gained, left = len(wider) - len(basis), len(x) - len(wider)
    if not gained or left <= len(wider) or spans(wider, x):
        return False
    before, after = (float((residual(known, x) ** 2).sum()) for known in (basis, wider))
    return bool(fdtrc(gained, left, (before / after - 1) * left / gained) < _EVIDENCE)


def with_curves(design: Design) -> Design:
    """Curve the numbers in a tested interaction, and any other covariate whose curve x follows."""
    curves: dict[str, Floats] = {}
    basis = design.basis()
    for name in design.adjusted_for():
        if name in design.numeric_terms and not is_binary(design.terms[name][0]):
            rows = spline_rows(design.terms[name][0])
            wider = extend_basis(basis, rows)
            needed = name in design.factors or follows_curve(design, basis, rows)
            if needed and len(basis) < len(wider) < len(design.x) - 2 and not spans(wider, design.x):
                curves[name], basis = rows, wider
    return replace(design, curves=curves) if curves else design
