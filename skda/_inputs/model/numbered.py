"""A covariate of a few whole numbers, such as a batch, is a factor. That is safe if it is really a trend."""

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.units import Units
from skda._inputs.model.coding import label

_MOST_VALUES, _SEVERAL = 24, 3


def numbered_factor(name: str, values: Floats, subjects: Ints) -> tuple[Floats, list[str]] | None:
    """Its indicators and their names, if it has few values and most are seen in several subjects."""
    if (values != np.rint(values)).any():
        return None
    units = Units(subjects)
    distinct, counts = np.unique(values if units.changes(values) else units.first(values), return_counts=True)
    if not 2 < len(distinct) <= _MOST_VALUES or np.quantile(counts, 0.25) < _SEVERAL:
        return None
    return (values == distinct[1:, None]) * 1.0, [f"{name}[T.{label(value)}]" for value in distinct[1:]]
