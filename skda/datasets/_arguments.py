"""Argument types and checks that the simulators share."""

from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

Seed = int | np.random.Generator | None


def check_sizes(minimum: int, **sizes: int) -> None:
    """Raise unless every size is an integer of at least `minimum`."""
    for name, size in sizes.items():
        check_scalar(size, name, Integral, min_val=minimum)
