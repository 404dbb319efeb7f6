"""Which null model a design has."""

from skda._arrays import Floats
from skda._design.design import Design
from skda._inference.between import Between
from skda._inference.continuous import Continuous
from skda._inference.label import Label
from skda._inference.null_model import NullModel
from skda._inference.product import Product
from skda._inference.signs import Signs


def choose_null(design: Design, basis: Floats) -> NullModel:
    if design.within:
        return Signs(design, basis)
    if design.factors and (product := Product(design, basis, _between)).redraws:
        return product
    return _between(design, basis)


def _between(design: Design, basis: Floats) -> Between:
    if design.binary and not (label := Label(design, basis)).separated:
        return label
    return Continuous(design, basis)
