"""Which way a taxon moves."""

from collections.abc import Sequence

import numpy as np

from skda._arrays import Floats
from skda._inference.intervals import CRITICAL

UP, DOWN, MIXED = "up", "down", "mixed"
_CLEAR = 2.5758293035489  # p = 0.01
_TIED = 1e-6


def find_direction(
    overall: Floats, sign: Floats, parts: Sequence[Floats], spread: Floats | None = None
) -> np.ndarray:
    """The `sign` of the overall shift, unless the deviates of `parts` or of `spread` say otherwise.

    A taxon is mixed if the `overall` deviate has the other sign; if a part points the other way clearly,
    or at p < 0.05 while that deviate is not significant; or if spread is its strongest evidence and
    the shift is not clear.
    """
    sign = np.where(np.where(np.isnan(sign), overall, sign) < 0, -1.0, 1.0)
    strength = np.abs(np.nan_to_num(overall))
    along = np.nan_to_num(np.column_stack([overall, *parts])) * sign[:, None]
    mixed = -along.min(axis=1) > np.where(strength > CRITICAL, _CLEAR, CRITICAL)
    mixed |= along[:, 0] < -_TIED
    if spread is not None:
        mixed |= (np.abs(spread) > np.maximum(np.abs(along).max(axis=1), CRITICAL)) & (strength < _CLEAR)
    return np.where(mixed, MIXED, np.where(sign > 0, UP, DOWN)).astype(object)
