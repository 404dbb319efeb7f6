"""The depth plan: making a taxon equally easy to detect at every value of the tested variable.

Log depth is normally a covariate, which is enough. Two cases need the reads of the better
covered samples thinned instead: a depth that all but determines the variable, which as a
covariate would leave nothing to test, and a divisor other than the total, under which equal
depths no longer detect equal amounts.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from skda._arrays import Floats
from skda._design.basis import extend_basis, residual, spans
from skda._design.curves import curve_followed, spline_rows
from skda._design.design import Design
from skda._design.scale import NORMALIZATIONS, DepthSource
from skda._design.taxa import smallest_positive
from skda._kernels.thinning import thin

# Depth is beyond adjusting when it explains this share of x and leaves about this few units in overlap.
_STRONG_TIE, _LEAST_OVERLAP = 0.3, 12


class Thinning(Enum):
    NONE = auto()
    FOR_DIVISOR = auto()
    FOR_DEPTH = auto()
    #: For a depth that differs twofold and beyond chance, of which the user should be warned.
    FOR_FAR_DEPTH = auto()


@dataclass(frozen=True)
class DepthPlan:
    """The design to analyse, and how a taxon's values are made to fit it."""

    design: Design
    #: The share of each sample's reads that is kept.
    rate: Floats | None = None
    thinning: Thinning = Thinning.NONE

    def apply(self, values: Floats) -> Floats:
        values = values * self.design.scale.inferred_reads
        if self.rate is None:
            return values
        counts = np.isclose(values, np.rint(values), rtol=1e-6, atol=0).all(axis=1)
        # Other values are multiples of the detection limit. A taxon without zeros is far above it.
        limit = smallest_positive(values)[:, 0] * np.where(values.all(axis=1), 1e-3, 1.0)
        return thin(values, np.where(counts, 1.0, limit), self.rate, self.design.noise)

    def describe_thinning(self) -> str:
        if self.thinning is Thinning.FOR_DIVISOR:
            return (
                "The reads of the samples with the larger divisor were thinned, so that equal amounts "
                f"were equally easy to detect at every value of {self.design.name}."
            )
        return (
            f"Depth follows {self.design.name} too closely to be adjusted for, "
            "so the deeper samples were thinned to match the others."
        )

    def describe(self) -> list[str]:
        scale, rows = self.design.scale, self.design.depth_rows
        sentences = [f"The quantity tested was {NORMALIZATIONS[scale.normalization]}.", scale.source.value]
        if rows is not None:
            sentences.append(f"Log depth was adjusted for{', as a curve' * (len(rows) > 1)}.")
        if self.rate is not None:
            sentences.append(self.describe_thinning())
        if scale.divisor_error:
            sentences.append("The error of the estimated reference was added to each taxon's own.")
        return sentences


def depth_matters(depth: Floats) -> bool:
    """Below this, even a depth that follows x exactly moves a score by under a third of its SD."""
    return bool(np.log(depth).var() * len(depth) > 1)


def with_depth_rows(design: Design) -> Design:
    """Make log depth a covariate if it varies enough to matter, and a curve if x follows one."""
    if not depth_matters(design.scale.depth):
        return design
    rows = np.log(design.scale.depth)[None]
    basis = extend_basis(design.basis(), rows)
    if spans(basis, design.x):
        return design
    return replace(design, depth_rows=np.vstack([rows, curve_followed(design, basis, spline_rows(rows[0]))]))


def plan_depth(design: Design) -> DepthPlan:
    scale = design.scale
    if scale.source is DepthSource.SMALLEST:
        reads = scale.depth / scale.total
        scale = replace(scale, divisor=scale.divisor * reads, total=scale.total * reads, inferred_reads=reads)
        design = replace(design, scale=scale)
    thinning = _choose_thinning(design)
    if thinning is Thinning.NONE:
        return DepthPlan(with_depth_rows(design))
    scale, x, free = design.scale, design.centred, residual(design.basis(), design.x)
    in_depth, in_divisor, in_total = np.log([scale.depth, scale.divisor, scale.total]) @ free / (free @ free)
    # Reads of an unchanged taxon are in proportion to depth × divisor / total.
    surplus = (in_depth + in_divisor - in_total) * x
    floor = surplus.min() if design.variable.binary else np.quantile(surplus, 0.1)
    rate = np.exp(np.minimum(floor - surplus, 0.0))
    if thinning is Thinning.FOR_FAR_DEPTH and rate.min() >= 0.5:
        thinning = Thinning.FOR_DEPTH
    thinned = replace(scale, divisor=scale.divisor * rate, depth=scale.depth * np.exp(-in_depth * x))
    return DepthPlan(with_depth_rows(replace(design, scale=thinned)), rate, thinning)


def _choose_thinning(design: Design) -> Thinning:
    scale = design.scale
    if not np.array_equal(scale.divisor, scale.total):
        return Thinning.FOR_DIVISOR
    if not depth_matters(scale.depth):
        return Thinning.NONE
    x, depth = (residual(design.basis(), row) for row in (design.x, np.log(scale.depth)))
    explained, m = (x @ depth) ** 2 / (x @ x * (depth @ depth + 1e-12)), design.units.count
    if explained <= _STRONG_TIE or m * (1 - explained) ** 2 >= _LEAST_OVERLAP:
        return Thinning.NONE
    return Thinning.FOR_FAR_DEPTH if m * explained > 5**2 * (1 - explained) else Thinning.FOR_DEPTH
