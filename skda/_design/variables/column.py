"""A single column: two groups, or a number."""

from functools import cached_property

from skda._arrays import Floats
from skda._design.basis import indicators, is_binary
from skda._design.design import Design
from skda._design.variables.base import Variable
from skda._design.variables.normal_scores import normal_scores


class Column(Variable):
    """Any variable but a time to event."""

    kind = "number"

    def with_values(self, values: Floats) -> Variable:
        return groups_or_number(self.name, values)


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


def groups_or_number(name: str, values: Floats) -> Column:
    return Groups(name, values) if is_binary(values) else Number(name, values)


def groups_or_linear(name: str, values: Floats) -> Column:
    return Groups(name, values) if is_binary(values) else Linear(name, values)
