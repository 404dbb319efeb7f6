"""A single column: two groups, or a number."""

from functools import cached_property

import numpy as np

from skda._arrays import Floats
from skda._design.basis import indicators, is_binary
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._design.variable import Variable
from skda._inference.between import Between
from skda._inference.continuous import Continuous
from skda._inference.intervals import CRITICAL, Estimate, estimated
from skda._inference.label import Label
from skda._inference.null_model import NullModel
from skda._scores import fold_change
from skda._variables.normal_scores import normal_scores


class Column(Variable):
    """A variable whose effect is a fold change in the taxon."""

    kind = "number"

    def with_values(self, values: Floats) -> Variable:
        return groups_or_number(self.name, values)

    def null_model(self, design: Design, basis: Floats) -> NullModel:
        return Continuous(design, basis)

    def effect(self, null: NullModel, taxa: Taxa, chance: Floats, /) -> Estimate:
        fit = fold_change.FoldChangeFit(null.basis, taxa, chance)
        z = null.test(fit.scores(), taxa).z[:, 0]
        effect, se = fit.estimate(null.regressor)
        # A few detections in a few subjects leave too few scores to show the error.
        least = np.where(np.abs(z) < CRITICAL, np.abs(effect) / CRITICAL, 0.0)
        return estimated(z, effect, np.maximum(se, least))

    @property
    def unit(self) -> str:
        return fold_change.UNIT

    def describe_effect(self) -> str:
        return (
            "The effect was the log fold change that, once divided out, left no association with "
            "log(1 + abundance / twice its geometric mean where present)."
        )


class Number(Column):
    """It takes more than two values, and is tested by their order alone."""

    @cached_property
    def x(self) -> Floats:
        return normal_scores(self.values[None])[0]


class Linear(Column):
    """A number that is tested on the scale that it was given on."""

    def with_values(self, values: Floats) -> Variable:
        return groups_or_linear(self.name, values)


class Groups(Column):
    """It takes two values."""

    kind = "groups"
    binary = True

    def cells(self, design: Design) -> Floats:
        return indicators([self.x])

    def null_model(self, design: Design, basis: Floats) -> Between:
        label = Label(design, basis)
        return Continuous(design, basis) if label.separated else label


def groups_or_number(name: str, values: Floats) -> Column:
    return Groups(name, values) if is_binary(values) else Number(name, values)


def groups_or_linear(name: str, values: Floats) -> Column:
    return Groups(name, values) if is_binary(values) else Linear(name, values)
