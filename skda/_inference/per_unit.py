"""Effects are per unit of the variable as it was given, though a number is tested by its normal scores."""

from dataclasses import replace

from skda._design.design import Design
from skda._design.variables.column import Linear, Number
from skda._inference.choose import choose_null
from skda._inference.null_model import NullModel


def as_given(design: Design) -> Design:
    """The design whose `x` holds the variable's own values, or their changes within subjects."""
    variable = design.variable
    if not isinstance(variable, Number):
        return design
    values = variable.values if design.changes_as_given is None else design.changes_as_given
    return replace(design, variable=Linear(variable.name, values))


def null_of_effects(null: NullModel) -> NullModel:
    """The null model for an effect's own test. It is `null` itself unless the variable is a number."""
    design = as_given(null.design)
    return null if design is null.design else choose_null(design, null.basis)
