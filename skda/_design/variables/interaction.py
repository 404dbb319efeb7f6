"""One column of an interaction, such as group × time."""

from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Floats
from skda._design.basis import indicators, is_binary, residual
from skda._design.design import Design
from skda._design.variables.column import Column


@dataclass(frozen=True)
class Interaction(Column):
    #: All of its lower-order terms: its factors, and the products of some of them.
    margins: tuple[str, ...] = ()

    kind = "interaction"

    def with_values(self, values: Floats) -> "Interaction":
        return replace(self, values=values)

    def centred(self, design: Design) -> Floats:
        """Less its main effects, so that it is the same whichever levels are references."""
        return residual(design.basis(()), self.x)

    def cells(self, design: Design) -> Floats | None:
        rows = np.vstack([design.terms[name] for name in self.factors])
        return indicators(rows) if all(map(is_binary, rows)) else None
