"""What the analysis asks of the tested variable. Its kinds are in the files beside this one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from skda._arrays import Bools, Floats

if TYPE_CHECKING:
    from skda._design.design import Design


@dataclass(frozen=True)
class Variable(ABC):
    """One tested column, with a value per sample of its design."""

    name: str
    #: As they were given. Effects are per unit of these.
    values: Floats
    #: For an interaction, the terms that it is the product of.
    factors: tuple[str, ...] = ()

    #: The word for it in a summary.
    kind: ClassVar[str]
    #: Whether it sorts the samples into two groups, whose labels can be permuted.
    binary: ClassVar[bool] = False
    #: Whether any cluster could have had another's value. One that was followed only briefly could not.
    exchangeable: ClassVar[bool] = True

    @property
    def x(self) -> Floats:
        """The column that scores are summed against."""
        return self.values

    @abstractmethod
    def with_values(self, values: Floats) -> "Variable":
        """Another column of the same term, such as another contrast."""

    def subset(self, keep: Bools) -> "Variable":
        return self.with_values(self.values[keep])

    def given(self, design: "Design") -> "Variable":
        """The variable to test once the covariates have their forms. An outcome is first fitted to them."""
        return self

    def centred(self, design: "Design") -> Floats:
        return self.x - self.x.mean()

    def cells(self, design: "Design") -> Floats | None:
        """An indicator row for each group of samples that it compares, if it compares groups."""
        return None
