"""Choose the permutation test for a variable that is constant within independent clusters."""

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.variables.interaction import Interaction
from skda._design.variables.survival import Survival
from skda._inference.continuous import ResidualPermutation
from skda._inference.label import null_of_column
from skda._inference.martingale import MartingalePermutation
from skda._inference.null_model import NullModel
from skda._inference.product import InteractionPermutation


def null_of_independent(design: Design, basis: Floats) -> NullModel:
    """`basis` spans the covariates."""
    variable = design.variable
    if isinstance(variable, Survival):
        return MartingalePermutation(design, basis, variable)
    if isinstance(variable, Interaction):
        products = {variable.name, *variable.margins}.difference(variable.factors)
        null = InteractionPermutation(design, basis, products)
        return null if null.permuted_factors else ResidualPermutation(design, basis)
    return null_of_column(design, basis)
