"""What every null model shares.

A model of a taxon supplies per-sample scores from its fit without the tested variable. They are
held fixed, whatever their distribution, and a null model says how the variable is redrawn.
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
class Scored:
    """Signed z-scores (taxa × scores), NaN where a score says nothing."""

    z: Floats
    #: The null covariance of each taxon's statistics, up to a factor, if it was asked for.
    covariance: Floats | None = None
    #: A few numbers per taxon, from which `NullModel.settle` makes z-scores once the table is whole.
    pending: Floats | None = None


def log_arrangements(x: Floats, blocks: Ints | None) -> Any:
    """The log of the number of distinct shuffles of `x`, or of each row, within blocks. Gaps stay put."""
    blocks = np.zeros(x.shape[-1], np.int64) if blocks is None else blocks
    lowest = np.fmin.reduce(x, axis=-1, keepdims=True)
    span = np.fmax.reduce(x, axis=-1, keepdims=True) - lowest
    keys = np.sort(2 * blocks + ((x - lowest) / (span + 1e-300)).round(9))
    return _log_factorials_of_runs(np.floor(keys / 2)) - _log_factorials_of_runs(keys)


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
    """The residuals of a variable, or of each of a block, on `rows`. They are 0 where it is not `known`."""
    if known.all():
        block = np.atleast_2d(values)
        return residualize(block, np.ones((1, rows.shape[1])), rows, no_taxon_covariates(block)).reshape(
            values.shape
        )
    block = np.where(known, values, 0.0)
    return residualize(block, known * 1.0, rows, no_taxon_covariates(block)) * known


def products(variables: Floats, scores: Floats) -> Floats:
    """The sum of each score (its last axis) against a variable, or first against each of a block.

    One variable's sums avoid BLAS, whose last bits would depend on the size of a chunk of taxa.
    """
    if variables.ndim == 1:
        return np.einsum("...g,g->...", scores, variables)
    return np.tensordot(variables, scores, (-1, -1))


class NullModel(ABC):
    """Prepared once for a design and the covariates in `basis`.

    It redraws the design's variable, or else each of a `block` (variables × samples, with NaN for
    gaps). What it holds for a variable then has a first axis of variables; see `screen`.
    """

    kind: NullKind
    #: The log of the number of labellings that the design allows.
    log_permutations: Any
    #: Whether x itself is redrawn among units that are alike, whatever their scores' pattern.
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
        """No tail is smaller than the chance of one labelling."""
        return -ndtri(np.exp(-self.log_permutations))

    def facts(self) -> NullFacts:
        return NullFacts(self.kind, bool(self.clusters.repeated), self.design.strata is not None)

    @abstractmethod
    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> Scored:
        """Refer `scores` to their distribution given the covariates and each taxon's `taxon_covariates`."""

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> Scored:
        scored = self.calibrate(scores, taxa.taxon_covariates, covariance)
        most = self.largest_z
        z = np.clip(scored.z, -most, most) * self._share_of_error(taxa)
        if scores.where_present:
            z[np.isnan(self.regressor.multiplier(scores.weights, taxa.taxon_covariates).information)] = np.nan
        return Scored(z, scored.covariance, scored.pending)

    def settle(self, scored: Scored) -> Floats:
        """The z-scores, given what `test` returned for every taxon of the table."""
        return scored.z

    def resamples(self, rng: np.random.Generator, count: int) -> Floats:
        """Multipliers of the samples' scores: first the one observed, then `count` from this null model.

        Each is free of the covariates and has length 1. For a score that is free of them too, the
        sums against the rows are exchangeable under the null hypothesis.
        """
        rows = self._draw_multipliers(rng, count)
        rows = rows - (rows @ self.basis.T / rows.shape[1]) @ self.basis
        return normalize(rows, TOLERANCE * float(np.linalg.norm(rows[0])))

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        """Flip the sign of each unit's part of the multiplier. Units need only be independent."""
        observed = self.regressor.multiplier(None, no_taxon_covariates(self.design.x[None])).values
        signs = rng.choice([-1.0, 1.0], (count, self.clusters.count))
        return np.vstack([observed, observed * signs.repeat(self.clusters.visits, axis=1)])

    def _share_of_error(self, taxa: Taxa) -> Floats | float:
        """A taxon's own standard error over the one that counts an estimated divisor's too."""
        if not self.design.scale.size_factor_error:
            return 1.0
        variance = (np.einsum("ti,ti->t", taxa.present_logs, taxa.present_logs) + 1) / taxa.n_detected
        precision = taxa.n_detected / len(self.design.x) / variance
        return (1 + self.design.scale.size_factor_error * precision[:, None]) ** -0.5
