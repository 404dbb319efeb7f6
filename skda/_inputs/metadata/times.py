"""Converting a column of times to positions on an axis."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skda._inputs.metadata.columns import in_days, interpreted
from skda._inputs.metadata.labels import is_categorical
from skda._inputs.metadata.order import numbers_in, rising_order
from skda._messages import listed


@dataclass(frozen=True)
class Times:
    """`positions` has a number per sample, or NaN; for `dates` it is days since 1970.

    `ticks` names the positions of a column of labels, in rising order.
    """

    positions: np.ndarray
    dates: bool = False
    ticks: dict[float, str] = field(default_factory=dict)


def read_times(column: pd.Series, strict: bool = False) -> Times:
    """Numbers and dates as they are, and labels by their given order or by the numbers in them.

    Other labels keep their order of appearance, as for a plot. `strict` refuses more than two of them.
    """
    typed = interpreted(column)
    if not is_categorical(typed):
        values = in_days(typed) if typed.dtype.kind in "mM" else typed.to_numpy()
        return Times(values, dates=typed.dtype.kind == "M")
    levels = list(typed.dropna().unique())
    order = rising_order(column, levels)
    if order is None and strict and len(levels) > 2:
        raise ValueError(
            f"The times in {column.name!r} have no order: {listed(levels, 20)}. Write them as numbers, as "
            "dates or as labels such as 'week 0' and 'week 4', or make the column an ordered Categorical."
        )
    levels = order or levels
    places = [numbers[0] for numbers in numbers_in(levels).values()]
    if not places or places != sorted(set(places)):
        places = [float(k) for k in range(len(levels))]
    positions = typed.astype(object).map(dict(zip(levels, places, strict=True))).to_numpy(dtype=float)
    return Times(positions, ticks=dict(zip(places, levels, strict=True)))
