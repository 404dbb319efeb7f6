"""What the numbers in a table are, what each sample is divided by, and how deeply it was read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import StrEnum

import numpy as np

from skda._arrays import Bools, Floats

_NAMED_WHOLES = {1.0: "proportions", 100.0: "percentages", 1e6: "parts per million"}
_ROUNDING = 1.02  # tables printed to a few decimals sum to a little more or less than the whole
COUNTS = "counts"
ESTIMATED = "estimated counts"
OTHER = "other abundances"
NORMALIZATIONS = {
    "total": "relative abundance (fraction of the sample's total)",
    "reference": "abundance relative to the typical taxon, which is not absolute abundance",
    "spike_in": "absolute abundance, against spike-in taxa",
    "load": "absolute abundance (fraction of the total times the measured load)",
    "none": "abundance as given, taken as already normalised",
}


class DepthSource(StrEnum):
    UNKNOWN = "unknown"
    GIVEN = "given"
    TOTALS = "totals"
    #: Inferred from each sample's smallest values.
    SMALLEST = "smallest"


@dataclass(frozen=True)
class Scale:
    """Each array has a value per sample."""

    kind: str
    normalization: str
    source: DepthSource
    #: The table's values times this are reads, as far as `depth` was given.
    to_reads: Floats
    #: The abundance tested is reads / size_factor, and the relative abundance is reads / total.
    size_factor: Floats
    total: Floats
    #: The sequencing effort, on which detection depends.
    depth: Floats
    empty: Bools
    #: The smallest positive value of any taxon, in reads. It is 0 where that says nothing of detection.
    smallest: Floats
    #: Whether the values stand for reads, and so can be subsampled.
    counted: bool
    #: For an estimated size factor, the variance of its log's slope on x, times the sum of squares of x.
    size_factor_error: float = 0.0
    #: What relative abundances were multiplied by, if they were turned into reads by an inferred depth.
    inferred_reads: Floats | float = 1.0

    @property
    def depth_is_known(self) -> bool:
        """Whether `depth` is meaningful. Row sums are so only if the values are reads."""
        return self.counted if self.source is DepthSource.TOTALS else self.source is not DepthSource.UNKNOWN

    def divided_by(self, size_factor: Floats, normalization: str, error: float = 0.0) -> "Scale":
        empty = self.empty | (size_factor == 0)
        return replace(
            self, normalization=normalization, size_factor=size_factor, empty=empty, size_factor_error=error
        )

    def subset(self, rows: np.ndarray) -> "Scale":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: v[rows] for name, v in values.items() if isinstance(v, np.ndarray)})


@dataclass(frozen=True)
class TableFacts:
    totals: Floats
    integer: bool
    n_taxa: int
    #: As `Scale.smallest`, in the table's units.
    smallest: Floats
    #: Gives the value that stands for one read in each sample, or None if the table does not show it.
    find_read: Callable[[], Floats | None]
    #: Whether values that are not whole are still numbers of reads.
    are_estimated_counts: Callable[[], bool]


def _constant_sum(table: TableFacts, depth: Floats | None) -> float | None:
    """Return what a whole sample sums to, such as 1 or 100, or None unless these are relative abundances."""
    filled = table.totals > 0
    totals = table.totals[filled]
    top = float(table.totals.max())
    if not table.integer and top <= 100 * _ROUNDING:
        return 1.0 if top <= _ROUNDING else 100.0
    if len(totals) < 2 or table.n_taxa < 2:
        return None
    power = 10.0 ** math.ceil(math.log10(top / _ROUNDING))
    if top <= totals.min() * _ROUNDING:
        return power if power <= top * _ROUNDING else top
    if depth is None or not (known := depth[filled] > 0).any():
        return None
    # Total reads vary at least as much as depth does. Totals that vary far less are sums of relative
    # abundances, from which some taxa were left out.
    steady = np.log(totals[known]).std() < np.log(depth[filled][known]).std() / 3
    return power if steady else None


def _with_depth(kind: str, depth: Floats, whole: float | None, empty: Bools, smallest: Floats) -> Scale:
    to_reads = np.ones(len(depth)) if whole is None else depth / whole
    reads = smallest * to_reads
    # Values well under one read show that `depth` is in other units, such as millions.
    depth_is_in_reads = (reads >= 0.5).sum() >= (reads > 0).sum() / 2
    return Scale(
        kind=kind,
        normalization="total",
        source=DepthSource.GIVEN,
        to_reads=to_reads,
        size_factor=depth,
        total=depth,
        depth=depth,
        empty=empty | (depth == 0),
        smallest=reads,
        counted=kind in (COUNTS, ESTIMATED) or bool(kind != OTHER and depth_is_in_reads),
    )


def _as_given(kind: str, depth: Floats | None, smallest: Floats) -> Scale:
    """Return the scale of values that are already normalised."""
    ones = np.ones(len(smallest))
    source = DepthSource.UNKNOWN if depth is None else DepthSource.GIVEN
    depth = ones if depth is None else depth
    return Scale(
        kind=kind,
        normalization="none",
        source=source,
        to_reads=ones,
        size_factor=ones,
        total=ones,
        depth=depth,
        empty=depth == 0,
        smallest=smallest,
        counted=False,
    )


def _effective_depth(table: TableFacts, depth: Floats, whole: float) -> Floats:
    """Cap the depths at the number of reads that rarefied or rounded relative abundances can resolve."""
    if table.integer:
        return np.minimum(depth, whole)
    read = table.find_read()
    if read is None or np.mean(whole / read < 0.9 * depth) < 0.25:
        return depth
    return np.minimum(depth, np.rint(whole / read))


def table_scale(table: TableFacts, depth: Floats | None, normalise: bool = True) -> Scale:
    """Classify a table's values, and find each sample's size factor and depth."""
    totals = table.totals
    whole = _constant_sum(table, depth)
    kind = COUNTS if table.integer else OTHER
    if whole is not None:
        kind = _NAMED_WHOLES.get(whole, f"parts per {whole:,.0f}")
    if not normalise:
        return _as_given(COUNTS if table.integer else kind, depth, table.smallest)
    if depth is not None:
        if kind == OTHER and table.are_estimated_counts():
            kind = ESTIMATED
        # In a table of a few chosen taxa, a row of zeros is an observation and not a failed sample.
        complete = table.n_taxa > 1 and np.mean(totals >= 0.5 * (whole or depth)) > 0.5
        if whole is not None:
            depth = _effective_depth(table, depth, whole)
            kind = COUNTS if table.integer and np.nanmin(depth) == whole else kind
        return _with_depth(kind, depth, whole, (totals == 0) & complete, table.smallest)
    scale = replace(_with_depth(kind, totals, None, totals == 0, table.smallest), source=DepthSource.TOTALS)
    if kind == COUNTS:
        return scale
    read = table.find_read()
    # Whole numbers with a constant sum are either rarefied counts or rounded relative abundances.
    looks_rarefied = whole not in _NAMED_WHOLES if read is None else np.median(read) <= 1
    if table.integer and looks_rarefied:
        return replace(scale, kind=COUNTS, counted=True)
    if read is not None:
        return replace(scale, source=DepthSource.SMALLEST, depth=totals / read, counted=True)
    if whole is None:
        return replace(scale, kind=ESTIMATED, counted=True) if table.are_estimated_counts() else scale
    return replace(scale, source=DepthSource.UNKNOWN, depth=np.ones(len(totals)), counted=False)


def taxon_scale(y: Floats, depth: Floats | None) -> Scale:
    """Classify one taxon's values. There are no row sums, so only `depth` can reveal relative abundances."""
    kind = COUNTS if (y == np.rint(y)).all() else OTHER
    no_limits = np.zeros(len(y))
    if depth is None:
        return _as_given(kind, None, no_limits)
    whole = None
    if kind != COUNTS and y.max() <= 100 and (depth > 100).mean() > 0.5:
        reads = np.nan_to_num(y * depth)
        if _are_whole_numbers(reads / 100):
            whole = 100.0
        elif _are_whole_numbers(reads) or y.max() <= 1:
            whole = 1.0
    if whole is not None:
        kind = _NAMED_WHOLES[whole]
    none_empty = np.zeros(len(y), bool)
    return replace(_with_depth(kind, depth, whole, none_empty, no_limits), counted=True)


def _are_whole_numbers(values: Floats) -> bool:
    return np.allclose(values, np.rint(values), rtol=1e-6)
