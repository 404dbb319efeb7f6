"""Subsampling and a detection threshold, which make a taxon as easy to detect at any value of the variable.

Depth is not a covariate, since it is associated with composition: where one group was sequenced less,
samples of equal depth differ in composition. The deeper samples are subsampled instead. Where it takes more
than one read to detect a taxon, all samples also get one detection threshold. docs/methods/depth.md has the
reasons.
"""

from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import residual
from skda._design.design import Design
from skda._design.imbalance import Imbalance, allowed, capped_slopes, excess, measure, slope_weights
from skda._design.sites import fits_by_site, heterogeneity, site_codes
from skda._inputs.table.scale import DepthSource, Scale
from skda._kernels.subsample import subsample

#: These more standard errors are allowed to a difference in spread, or in slope between sites. Either moves
#: a test only as far as the response to depth is curved.
_MARGIN = 0.5
#: A depth that differs this many times, and by so many standard errors, suggests separate batches.
_FAR_RATIO, _FAR_Z = 2.0, 5.0
#: Without a variable to compare them along, smallest values above this quantile are taken to be no limits.
_HIGHEST_LIMIT = 0.95
_ROUNDING = 1 + 1e-6


@dataclass(frozen=True)
class DepthPlan:
    """The design to analyse, and how a taxon's values are made to fit it."""

    design: Design
    #: The share of each sample's reads that is kept, if any are dropped.
    rate: Floats | None = None
    #: The value, in the reads that are kept, under which a taxon counts as not detected.
    threshold: float = 0.0
    #: Whether depth differs so much with the variable that the user should be warned.
    far: bool = False

    @property
    def changes_values(self) -> bool:
        return self.rate is not None or self.threshold > 0

    @property
    def share_lost(self) -> float:
        """Of all reads."""
        scale = self.design.scale
        if self.rate is None or not scale.counted:
            return 0.0
        return float(1 - scale.total.sum() / (scale.total / self.rate).sum())

    def apply(self, values: Floats) -> Floats:
        """Taxa × samples, from the table's reads to those that are tested."""
        scale = self.design.scale
        values = values * scale.inferred_reads
        if self.rate is not None and scale.counted:
            values = subsample(values, scale.total / self.rate, self.rate)
        elif self.rate is not None:  # the threshold then does what subsampling would
            values = values * self.rate
        if self.threshold:
            values[values < self.threshold / _ROUNDING] = 0
        return values


def in_reads(design: Design) -> Design:
    """With relative abundances turned back into the reads that they imply."""
    scale = design.scale
    if scale.source is not DepthSource.SMALLEST:
        return design
    reads = scale.depth / scale.total
    scale = replace(
        scale,
        size_factor=scale.size_factor * reads,
        total=scale.total * reads,
        smallest=scale.smallest * reads,
        inferred_reads=reads,
    )
    return replace(design, scale=scale)


def plan_depth(design: Design) -> DepthPlan:
    """Subsample as far as is needed to bring the slope of depth on the variable within chance.

    Where the slope differs between sites, each site's own is removed first.
    """
    design = in_reads(design)
    scale = design.scale
    x = design.centred
    weights = slope_weights(design, x[None])
    logs = _log_depth(scale)
    level, spread = _level_and_spread(design, x[None], weights, logs)
    z_score = float(_z_scores(level, spread)[0])
    ratio = np.exp(abs(level.slope[0]) * min(np.ptp(x), 4 * x.std()))
    far = bool(ratio > _FAR_RATIO and abs(level.z_score[0]) > _FAR_Z)

    rate = np.ones(len(x))
    share = excess(z_score)
    variables = [x] if share or not scale.depth_is_known else []
    detection = measure(design, x[None], weights, _log_detection(scale)[None])
    sites, site_share = _uneven_sites(design, weights, detection)
    if site_share:
        for members, within, slope, residuals in fits_by_site(sites, x, level):
            rate[members] = _matching_rate(within, within / (within @ within), slope, residuals, site_share)
        variables.append(_fitted_by_site(sites, x, detection))
        level, spread = _level_and_spread(design, x[None], weights, logs + np.log(rate))
        share = 1 - allowed(z_score) / max(float(_z_scores(level, spread)[0]), allowed(z_score))
    if share:
        rate *= _matching_rate(x, weights[0], level.slope[0], level.residuals[0], share)

    threshold = 0.0
    if scale.smallest.any():
        threshold = max((_common_threshold(design, each, rate) for each in variables), default=0.0)
    return _plan(design, rate, threshold, far and scale.counted and scale.normalization == "total")


def plan_common_depth(design: Design, quantile: float) -> DepthPlan:
    """A plan that ignores the variable: no sample detects more than one like it at `quantile` of depth."""
    design = in_reads(design)
    if quantile == 1:
        return DepthPlan(design)
    scale = design.scale
    rate = np.exp(-_above_quantile(design, _log_depth(scale), quantile))
    threshold = 0.0
    if scale.smallest.any():
        level = min(1 - quantile, _HIGHEST_LIMIT)
        threshold = float(np.quantile(_limits(scale, rate), level, method="lower"))
    return _plan(design, rate, threshold)


def imbalance(design: Design, variables: Floats, quantile: float = 1.0) -> Floats:
    """By how many standard errors detection follows each row of `variables` under `plan_common_depth`.

    With all reads, `plan_depth` changes nothing for a variable whose figure is under `WITHIN_CHANCE`.
    """
    logs = _log_detection(in_reads(design).scale)
    weights = slope_weights(design, variables)
    level, spread = _level_and_spread(design, variables, weights, logs)
    if quantile < 1:
        capped = logs - _above_quantile(design, logs, quantile)
        # A test is moved by the slope that is left, however little the capped depths still vary.
        left = _level_and_spread(design, variables, weights, capped)
        level = replace(level, slope=left[0].slope, residuals=left[0].residuals)
        spread = replace(spread, slope=left[1].slope)
    between_sites = (heterogeneity(design, sites, weights, level) - _MARGIN for sites in site_codes(design))
    return np.max([_z_scores(level, spread), *between_sites], axis=0)


def _above_quantile(design: Design, logs: Floats, quantile: float) -> Floats:
    """How far each sample is above the `quantile` of samples like it, as at its own site.

    Without known depths only a threshold evens out detection, and that is the same for all samples.
    """
    if design.scale.depth_is_known:
        logs = residual(design.basis(), logs)
    return np.maximum(logs - np.quantile(logs, quantile), 0)


def _uneven_sites(design: Design, weights: Floats, detection: Imbalance) -> tuple[Ints, float]:
    """The sites between which the slope of `detection` differs most, and the share of it that must go."""
    candidates = site_codes(design)
    z_scores = [float(heterogeneity(design, sites, weights, detection)[0]) for sites in candidates]
    if not candidates:
        return np.zeros(len(design.x), np.int64), 0.0
    return candidates[np.argmax(z_scores)], excess(max(max(z_scores) - _MARGIN, 0))


def _fitted_by_site(sites: Ints, x: Floats, detection: Imbalance) -> Floats:
    """`x` times each site's own slope: a variable with which detection rises at every site."""
    fitted = np.zeros(len(x))
    for members, within, slope, _ in fits_by_site(sites, x, detection):
        fitted[members] = slope * within
    return fitted


def _plan(design: Design, rate: Floats, threshold: float, far: bool = False) -> DepthPlan:
    """With `rate` in whole reads, of which each sample keeps at least one."""
    scale = design.scale
    if scale.counted:
        most = np.maximum(np.rint(scale.total) - 1, 0)
        dropped = np.minimum(np.rint((1 - rate) * scale.total), most)
        rate = 1 - dropped / scale.total
        # Any count passes a threshold of one read. Others lie between counts, which may have been rounded.
        threshold = float(np.rint(threshold)) - 0.5 if threshold > 1.5 else 0.0
    if rate.min() == 1 or scale.normalization == "none":
        return DepthPlan(design, None, threshold)
    subsampled = replace(
        scale, size_factor=scale.size_factor * rate, total=scale.total * rate, depth=scale.depth * rate
    )
    return DepthPlan(replace(design, scale=subsampled), rate, threshold, far)


def _log_depth(scale: Scale) -> Floats:
    """Reads of an unchanged taxon are in proportion to this depth, whatever the normalization."""
    if scale.source is DepthSource.UNKNOWN:
        return np.log(scale.size_factor)
    return np.log(scale.depth * scale.size_factor / scale.total)


def _log_detection(scale: Scale) -> Floats:
    """Log depth or, where that is not known, what each sample's limit of detection shows of it."""
    logs = _log_depth(scale)
    if scale.depth_is_known or not scale.smallest.any():
        return logs
    limits = _limits(scale, np.ones(len(logs)))
    return logs - np.log(np.minimum(limits, np.quantile(limits, _HIGHEST_LIMIT, method="lower")))


def _level_and_spread(
    design: Design, variables: Floats, weights: Floats, logs: Floats
) -> tuple[Imbalance, Imbalance]:
    """The regressions on each variable of `logs`, and of the size of their residuals."""
    level = measure(design, variables, weights, logs[None])
    return level, measure(design, variables, weights, np.abs(level.residuals))


def _z_scores(level: Imbalance, spread: Imbalance) -> Floats:
    return np.maximum(np.abs(level.z_score), np.abs(spread.z_score) - _MARGIN)


def _matching_rate(x: Floats, weights: Floats, mean_slope: float, residuals: Floats, share: float) -> Floats:
    """Rates that remove `share` of the slope of log depth on `x`, at every quantile of its `residuals`.

    With two groups and a share of 1, each sample falls to the other group's depth at its own quantile.
    """
    residuals = residuals.round(9)
    slope = np.full(len(x), mean_slope)
    for side in _sides(x, mean_slope):
        there = _matching_quantiles(residuals, side)
        slope[side] += (residuals[side] - there) / (x[side].mean() - x[~side].mean())
    distance = np.where(slope > 0, _above_pivot(x, weights, share), _above_pivot(-x, -weights, share))
    return np.exp(-np.abs(slope) * distance)


def _sides(centred: Floats, slope: float) -> tuple[Bools, Bools]:
    """The samples on the deeper side of the variable's mean, and the rest. `slope` is that of depth on it.

    Samples at the mean itself go with the shallower side, so the variable's sign does not matter.
    """
    towards_deeper = centred if slope >= 0 else -centred
    deeper = towards_deeper > 1e-9 * centred.std()
    return deeper, ~deeper


def _matching_quantiles(values: Floats, side: Bools) -> Floats:
    """For each sample on `side`, the value that the other samples have at its quantile."""
    here = np.sort(values[side])
    there = np.sort(values[~side])
    ranks = (here.searchsorted(values[side], "left") + here.searchsorted(values[side], "right")) / 2
    return np.interp(ranks / len(here), (np.arange(len(there)) + 0.5) / len(there), there)


def _above_pivot(x: Floats, weights: Floats, share: float) -> Floats:
    """How far x is above the value beyond which `share` of its slope lies. Samples below keep all reads."""
    caps, slopes = capped_slopes(x, weights)
    return np.maximum(x - np.interp(1 - share, np.maximum.accumulate(slopes), caps), 0)


def _limits(scale: Scale, rate: Floats) -> Floats:
    """Each sample's limit of detection, which is its smallest value, in the reads that are kept."""
    limits = np.where(scale.smallest > 0, scale.smallest, np.median(scale.smallest[scale.smallest > 0]))
    if scale.normalization == "none":
        return limits
    if not scale.counted:
        return limits * rate
    # Denoising, for one, leaves no single reads, so subsampling must make none.
    return np.maximum(np.rint(limits * rate), max(np.rint(limits.min()), 1))


def _common_threshold(design: Design, x: Floats, rate: Floats) -> float:
    """The lowest threshold above which the samples' limits of detection follow x no more than is allowed."""
    weights = slope_weights(design, x[None])
    limits = _limits(design.scale, rate)
    for side in _sides(x, -np.log(limits) @ weights[0]):
        # A smallest value far above the others on its side is no limit of detection.
        low, high = np.quantile(limits[side], [0.25, 0.75])
        limits[side] = np.minimum(limits[side], high * np.sqrt(high / low))
    level, spread = _level_and_spread(design, x[None], weights, -np.log(limits))
    z_score = float(_z_scores(level, spread)[0])
    tolerance = allowed(z_score) * level.error[0]
    if design.scale.depth_is_known:
        # A sample of few taxa has a large smallest value too. What depth cannot explain is of that kind.
        explained = max(-np.log(rate) @ weights[0] * np.sign(level.slope[0]), 0)
        tolerance += max(abs(level.slope[0]) - explained, 0)
    caps, slopes = capped_slopes(-np.log(limits), weights[0])
    too_steep = np.flatnonzero(np.abs(slopes) > tolerance)
    if excess(z_score) and len(too_steep):
        return float(np.exp(-caps[too_steep[0] - 1]))
    return float(limits.min()) if design.scale.counted else 0.0
