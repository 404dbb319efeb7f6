"""What every null model shares. See docs/methods/calibration.md.

Every calibrated test is a score test. A taxon's model is fitted without the tested variable, and gives a
score per sample. The statistic is the sum of the scores times the variable. Its null distribution comes
from holding the scores fixed and resampling the variable, so it does not rest on the taxon's model. A null
model says how the variable is resampled: by permutation, or by sign flips.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import TOLERANCE, normalize
from skda._design.design import Design
from skda._design.model.facts import NullFacts, NullKind
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.regressor import Regressor
from skda._kernels.residuals import residualize


@dataclass(frozen=True)
class Scores:
    """Named scores of one null fit: taxa × names × samples."""

    names: tuple[str, ...]
    values: Floats
    #: Minus each score's slope in the fit's linear predictor (taxa × samples), if it is not constant.
    weights: Floats | None = None
    #: Whether the weights mark where the taxon is present, whose own association with x is set aside.
    where_present: bool = False


@dataclass(frozen=True)
class ZScores:
    """Signed z-scores (taxa × scores), NaN where a score says nothing."""

    z: Floats
    #: The null covariance of each taxon's statistics, up to a factor, if it was asked for.
    covariance: Floats | None = None
    #: Each cluster's values, from which `Pooled.pooled_z` makes z-scores once all taxa have been fitted.
    per_cluster: Floats | None = None


def log_arrangements(x: Floats, blocks: Ints | None) -> Any:
    """The log of the number of distinct permutations of `x`, or of each row, within blocks.

    Missing values stay in place.
    """
    blocks = np.zeros(x.shape[-1], np.int64) if blocks is None else blocks
    lowest = np.fmin.reduce(x, axis=-1, keepdims=True)
    span = np.fmax.reduce(x, axis=-1, keepdims=True) - lowest
    from_0_to_1 = ((x - lowest) / (span + 1e-300)).round(9)
    block_and_value = np.sort(2 * blocks + from_0_to_1)
    block_alone = np.floor(block_and_value / 2)
    return _log_factorials_of_runs(block_alone) - _log_factorials_of_runs(block_and_value)


def _log_factorials_of_runs(keys: Floats) -> Any:
    """The sum of log(k!) over each row's runs of k equal keys. NaN equals nothing."""
    is_start = np.ones(keys.shape, bool)
    is_start[..., 1:] = keys[..., 1:] != keys[..., :-1]
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=keys.size)
    tied = lengths > 1
    width = keys.shape[-1]
    sums = np.bincount(starts[tied] // width, gammaln(lengths[tied] + 1), keys.size // width)
    return sums.reshape(keys.shape[:-1])[()]


def residualize_known(rows: Floats, values: Floats, known: Bools) -> Floats:
    """The residuals of a variable, or of each in a block, on the design matrix `rows`.

    They are 0 where it is not `known`.
    """
    if known.all():
        block = np.atleast_2d(values)
        weights = np.ones((1, rows.shape[1]))
        return residualize(block, weights, rows, no_taxon_covariates(block)).reshape(values.shape)
    block = np.where(known, values, 0.0)
    return residualize(block, known * 1.0, rows, no_taxon_covariates(block)) * known


def products(variables: Floats, scores: Floats) -> Floats:
    """The sum of each score (its last axis) times a variable. A block of variables adds a first axis.

    One variable's sums avoid BLAS, whose last bits would depend on the size of a chunk of taxa.
    """
    if variables.ndim == 1:
        return np.einsum("...g,g->...", scores, variables)
    return np.tensordot(variables, scores, (-1, -1))


class NullModel(ABC):
    """The null distribution of score statistics, for one design and the covariates that `basis` spans.

    It resamples the design's variable, or else each of a `block` (variables × samples, with NaN for missing
    values). What it holds for a variable then has a first axis of variables; see `screen`.
    """

    kind: NullKind
    #: The log of the number of permutations that the design allows.
    log_permutations: Any
    #: Whether x itself is permuted among exchangeable clusters, so that any pattern of scores is valid.
    is_permutation = False

    def __init__(self, design: Design, basis: Floats, block: Floats | None = None) -> None:
        self.design = design
        self.basis = basis
        self.clusters = design.clusters
        self.variables = design.x if block is None else block

    @cached_property
    def regressor(self) -> Regressor:
        return Regressor(self.design, self.basis)

    @property
    def largest_z(self) -> Any:
        """No tail probability is smaller than that of a single permutation."""
        return -ndtri(np.exp(-self.log_permutations))

    def facts(self) -> NullFacts:
        return NullFacts(self.kind, bool(self.clusters.repeated), self.design.strata is not None)

    @abstractmethod
    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        """Z-scores from the null distribution, given the covariates and each taxon's own covariates."""

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> ZScores:
        """`calibrate`, with the limits that hold for every null model."""
        result = self.calibrate(scores, taxa.taxon_covariates, covariance)
        most = self.largest_z
        z = np.clip(result.z, -most, most) * self._size_factor_shrinkage(taxa)
        if scores.where_present:
            # The covariates may determine the variable among the samples that hold the taxon.
            multiplier = self.regressor.multiplier(scores.weights, taxa.taxon_covariates)
            z[np.isnan(multiplier.information)] = np.nan
        return ZScores(z, result.covariance, result.per_cluster)

    def resamples(self, rng: np.random.Generator, count: int) -> Floats:
        """Multipliers of the samples' scores: first the observed one, then `count` resampled ones.

        Each is residualized on the covariates and has length 1. For a score that is residualized too, its
        sums against the rows are exchangeable under the null hypothesis.
        """
        rows = self._draw_multipliers(rng, count)
        rows = rows - (rows @ self.basis.T / rows.shape[1]) @ self.basis
        return normalize(rows, TOLERANCE * float(np.linalg.norm(rows[0])))

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        """Flip the sign of each cluster's part of the multiplier. Clusters need only be independent."""
        observed = self.regressor.multiplier(None, no_taxon_covariates(self.design.x[None])).values
        signs = rng.choice([-1.0, 1.0], (count, self.clusters.count))
        return np.vstack([observed, observed * signs.repeat(self.clusters.visits, axis=1)])

    def _size_factor_shrinkage(self, taxa: Taxa) -> Floats | float:
        """The factor, at most 1, that allows in a z-score for the error of estimated size factors."""
        if not self.design.scale.size_factor_error:
            return 1.0
        variance = (np.einsum("ti,ti->t", taxa.present_logs, taxa.present_logs) + 1) / taxa.n_detected
        precision = taxa.n_detected / len(self.design.x) / variance
        return (1 + self.design.scale.size_factor_error * precision[:, None]) ** -0.5
