"""Which null model a design has."""

from skda._arrays import Floats
from skda._design.design import Design
from skda._inference.null_model import NullModel
from skda._inference.series import Series, series_weight
from skda._inference.signs import Signs


def choose_null(design: Design, basis: Floats) -> NullModel:
    if weight := series_weight(design):
        return Series(design, basis, weight)
    if design.within:
        return Signs(design, basis)
    return design.variable.null_model(design, basis)
