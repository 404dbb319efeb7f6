"""Making a taxon equally easy to detect at every value of the tested variable.

Log depth is normally a covariate, which is enough. Two cases need the reads of the better
covered samples thinned instead: a depth that all but determines the variable, which as a
covariate would leave nothing to test, and a divisor other than the total, under which equal
depths no longer detect equal amounts.
"""

from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.design import Design, extend_basis
from skda._kernels.thinning import thin
from skda._methods.columns import smallest_positive

# Depth is beyond adjusting when it explains this share of x and leaves about this few subjects in overlap.
_STRONG_TIE, _LEAST_OVERLAP = 0.3, 12


@dataclass(frozen=True)
class Detection:
    """The design to analyse, and the share of each sample's reads to keep.

    `tied` says that depth was the cause, and `stark` that it differs twofold and beyond chance.
    """

    design: Design
    rate: Floats | None = None
    tied: bool = False
    stark: bool = False

    def thin(self, values: Floats) -> Floats:
        if self.rate is None:
            return values
        counts = np.isclose(values, np.rint(values), rtol=1e-6, atol=0).all(axis=1)
        # Other values are multiples of the detection limit. A taxon without zeros is far above it.
        limit = smallest_positive(values)[:, 0] * np.where(values.all(axis=1), 1e-3, 1.0)
        return thin(values, np.where(counts, 1.0, limit), self.rate, self.design.noise)


def equalise_detection(design: Design) -> Detection:
    absolute = not np.array_equal(design.size, design.total)
    if not absolute and not design.depth_matters:
        return Detection(design)
    basis = design.basis()
    adjusted = Calibration(design, basis)
    free, slope_of = adjusted.x, adjusted.x / (adjusted.scale * len(design.x))
    x, depth, excess = design.x - design.x.mean(), design.depth, 0.0
    if absolute:
        in_size, in_total = slope_of @ np.log(design.size), slope_of @ np.log(design.total)
        # If the totals moved with the changing taxa and the divisor did not, the divisor is the effort.
        if abs(in_size) < 0.75 * abs(in_total):
            depth = depth * design.size / design.total
        else:
            excess = in_size - in_total
    design = replace(design, depth=depth) if absolute else design
    explained = (extend_basis(basis, [np.log(depth)])[-1] @ free / len(x)) ** 2
    m = len(design.starts) - 1
    overlap = m * (1 - explained) ** 2
    tied = bool(design.depth_matters and explained > _STRONG_TIE and overlap < _LEAST_OVERLAP)
    if tied:
        in_depth = slope_of @ np.log(depth)
        depth, excess = depth * np.exp(-in_depth * x), excess + in_depth
    if abs(excess) * np.ptp(x) < 1e-9:
        return Detection(design)
    surplus = excess * x
    floor = surplus.min() if design.binary else np.quantile(surplus, 0.1)
    rate = np.exp(np.minimum(floor - surplus, 0.0))
    stark = bool(tied and rate.min() < 0.5 and m * explained > 5**2 * (1 - explained))
    return Detection(replace(design, size=design.size * rate, depth=depth), rate, tied, stark)
