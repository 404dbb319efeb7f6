"""What the numbers in a table are, and what each sample is divided by."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._inputs.messages import listed, warn
from skda._inputs.table import Table

_WHOLE = {"proportions": 1.0, "percentages": 100.0}
_ROUNDING = 1.02  # tables printed to a few decimals sum to a little over the whole
NORMALIZATIONS = {
    "total": "relative abundance (share of the sample's total)",
    "reference": "absolute abundance, against reference taxa that hold still",
    "spike_in": "absolute abundance, against spike-in taxa",
    "load": "absolute abundance (share of the total times the measured load)",
    "none": "abundance as given, taken as already normalised",
}


@dataclass(frozen=True)
class Scale:
    """Per sample. Methods see value × `factor`; see `Design` for `size`, `total` and `depth`."""

    kind: str
    normalization: str
    factor: Floats
    size: Floats
    total: Floats
    depth: Floats
    empty: np.ndarray

    def absolute(self, size: Floats, normalization: str) -> "Scale":
        return replace(self, normalization=normalization, size=size, empty=self.empty | (size == 0))


def positive_numbers(values: pd.Series, what: str, samples: pd.Index) -> Floats:
    """Read a depth or a load. Missing values stay NaN, for their samples to be dropped."""
    try:
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {what} must be one number per sample: {error}") from None
    if (bad := (numbers < 0) | np.isinf(numbers)).any():
        raise ValueError(f"The {what} is negative or infinite in samples {listed(samples[bad])}.")
    return numbers


def _with_depth(kind: str, depth: Floats, empty: np.ndarray) -> Scale:
    factor = depth / _WHOLE[kind] if kind in _WHOLE else np.ones(len(depth))
    return Scale(kind, "total", factor, depth, depth, depth, empty | (depth == 0))


def table_scale(table: Table, depth: Floats | None, normalise: bool = True) -> Scale:
    ones, top = np.ones(table.n), table.totals.max()
    kind = next((name for name, whole in _WHOLE.items() if top <= whole * _ROUNDING), "other abundances")
    kind = "counts" if table.integer else kind
    if not normalise:
        depth = ones if depth is None else depth
        return Scale(kind, "none", ones, ones, ones, depth, depth == 0)
    if depth is not None:
        # In a table of a few chosen taxa, a row of zeros is an observation and not a failed sample.
        complete = len(table.taxa) > 1 and np.mean(table.totals >= 0.5 * _WHOLE.get(kind, depth)) > 0.5
        return _with_depth(kind, depth, (table.totals == 0) & complete)
    scale = _with_depth("counts", table.totals, table.totals == 0)
    return replace(scale, kind=kind, depth=ones if kind in _WHOLE else table.totals)


def taxon_scale(y: Floats, depth: Floats | None) -> Scale:
    """One taxon has no row sums to tell shares from counts, so its depths have to."""
    ones, empty = np.ones(len(y)), np.zeros(len(y), bool)
    kind = "counts" if (y == np.rint(y)).all() else "other abundances"
    if depth is None:
        return Scale(kind, "none", ones, ones, ones, ones, empty)
    if kind != "counts" and y.max() <= 100 and (depth > 100).mean() > 0.5:
        reads = np.nan_to_num(y * depth)
        fits = [
            name for name, whole in _WHOLE.items() if np.allclose(reads / whole, np.rint(reads / whole), 1e-6)
        ]
        kind = fits[-1] if fits else "proportions" if y.max() <= 1 else kind
        if kind not in _WHOLE and y[y > 0].min() < 0.5:  # under half a read
            warn(
                "y is neither whole reads nor an exact share of `depth`, and was read as fractional reads. "
                "If it holds percentages, divide it by 100."
            )
    return _with_depth(kind, depth, empty)
