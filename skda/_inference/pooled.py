"""Moderated t tests for a small study, with permutations pooled over taxa.

One taxon of a small study has too few permutations for a small p-value, and ranks ignore how large a change
is. So each taxon has a t statistic whose variance is shrunk to the table's median, and is compared with the
permuted statistics of all taxa. Every null taxon's own permutations are in the pool, so the expected number
of them beyond any bound is right, however much the taxa differ. See docs/methods/small-studies.md.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints
from skda._design.basis import (
    cells_of,
    indicators,
    is_binary,
    normalize,
    orthonormal,
    residual,
    sum_of_squares,
    without_axes,
)
from skda._design.clusters import axes_that_matter
from skda._design.design import Design
from skda._design.model.facts import NullKind, PooledTests
from skda._design.series import series_weight
from skda._design.taxa import Taxa
from skda._inference.null_model import NullModel, Scores, ZScores, log_arrangements
from skda._kernels.residuals import residualize

_DRAWS = 1000
_FEWEST_IN_BLOCKS = 400
_PRIOR_DF = 4
_BLOCK_TAXA = 500
_MOST_BLOCKS = 100
# The pooled tests have all of their weight up to the first number of clusters, and none from the second.
_FEW_CLUSTERS = 16
MANY_CLUSTERS = 60
_FEW_TAXA = 10
_MANY_TAXA = 30
_MOST_WEIGHT = 0.9
_MOST_IMBALANCE = 1.25
_MOST_SKEW = 0.05


class Pooled(NullModel):
    """`projection` (clusters × samples) gives each cluster one value.

    `x` and the orthonormal covariates in `rows` have a value per cluster too.
    """

    projection: Floats
    x: Floats
    rows: Floats
    #: Whether the permutations are as likely as the observed assignment.
    exchangeable: bool

    def __init__(self, design: Design) -> None:
        super().__init__(design, design.basis())
        #: Clusters × samples: 1 where the sample is in the cluster.
        self.members = np.eye(self.clusters.count).repeat(self.clusters.visits, axis=1)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Permutations of `x`, a row each."""
        raise NotImplementedError

    def weight(self, n_taxa: int) -> float:
        """The share of a combination's prior weight that these tests should have."""
        by_clusters = np.interp(self.clusters.count, [_FEW_CLUSTERS, MANY_CLUSTERS], [1, 0])
        by_clusters *= 1 - series_weight(self.design)  # samples in time cannot be permuted
        return float(_MOST_WEIGHT * by_clusters * np.interp(n_taxa, [_FEW_TAXA, _MANY_TAXA], [0, 1]))

    def tests(self) -> PooledTests:
        return PooledTests(self.kind, len(self._permutations))

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        values = scores.values
        if self.clusters.repeated:
            ones = np.ones((1, values.shape[-1]))
            fits = [
                residualize(np.ascontiguousarray(k), ones, self.basis, taxon_covariates)
                for k in values.swapaxes(0, 1)
            ]
            values = np.stack(fits, axis=1)
        per_sample = np.concatenate([values, taxon_covariates], axis=1)
        per_cluster = np.einsum("tki,gi->tkg", per_sample, self.projection)
        return ZScores(np.ones(values.shape[:2]), per_cluster=per_cluster)

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> ZScores:
        """P-values must wait for the whole table. Meanwhile `z` holds only the size factors' shrinkage."""
        result = self.calibrate(scores, taxa.taxon_covariates, covariance)
        return replace(result, z=result.z * self._size_factor_shrinkage(taxa))

    @cached_property
    def _permutations(self) -> Floats:
        """The observed x and then its distinct permutations, residualized and scaled to length 1."""
        rng = np.random.default_rng(0)
        drawn = np.vstack([self.x, self.draw(rng)])
        keys = (drawn * rng.random(len(self.x))).sum(axis=1) / np.linalg.norm(self.x)
        _, first_of_each = np.unique(keys.round(11), return_index=True)
        drawn = normalize(self._residualize(drawn[np.sort(first_of_each)]))
        return drawn[drawn.any(axis=1)]

    def _residualize(self, values: Floats) -> Floats:
        fitted = values @ self.rows.T @ self.rows
        return np.subtract(values, fitted, out=fitted)

    def pooled_z(self, result: ZScores) -> Floats:
        """The z-scores, given what `test` returned for every taxon of the table."""
        assert result.per_cluster is not None
        n_scores = result.z.shape[1]
        taxon_covariates = self._residualize(result.per_cluster[:, n_scores:])
        for k in range(taxon_covariates.shape[1]):  # Gram-Schmidt
            taxon_covariates[:, k] = normalize(
                _without_own_axes(taxon_covariates[:, k], taxon_covariates[:, :k])
            )
        z = np.full(result.z.shape, np.nan)
        for k in range(n_scores):
            values = _without_own_axes(self._residualize(result.per_cluster[:, k]), taxon_covariates)
            used = sum_of_squares(values) > 1e-12
            if used.any():
                z[used, k] = self._pool(values[used], taxon_covariates[used])
            del values
        return z * result.z

    def _pool(self, values: Floats, taxon_covariates: Floats) -> Floats:
        """Each taxon's z-score, from the rank of its statistic among the permuted ones of all taxa."""
        squares = sum_of_squares(values)
        df = max(len(self.x) - len(self.rows) - taxon_covariates.shape[1], 1)
        prior_squares = _PRIOR_DF * np.median(squares) / df

        def statistics(taxa: slice, permutations: Floats) -> Floats:
            explained = values[taxa] @ permutations.T
            if taxon_covariates.shape[1]:
                absorbed = ((taxon_covariates[taxa] @ permutations.T) ** 2).sum(axis=1)
                explained /= np.sqrt(np.maximum(1 - absorbed, 1e-6))
            residual_squares = np.maximum(squares[taxa, None] - explained**2, 0)
            return explained / np.sqrt(residual_squares + prior_squares)

        observed = statistics(slice(None), self._permutations[:1])[:, 0]
        n_taxa = len(observed)
        # A permuted statistic that ties with an observed one, but for rounding, counts in both tails.
        bounds, place = np.unique(np.concatenate([observed - 1e-9, observed + 1e-9]), return_inverse=True)
        under_bound = np.zeros(len(bounds))
        step = max(_BLOCK_TAXA, n_taxa // _MOST_BLOCKS)
        for start in range(0, n_taxa, step):
            permuted = statistics(slice(start, start + step), self._permutations)
            under_bound += np.searchsorted(np.sort(permuted, axis=None), bounds)
        pool_size = n_taxa * len(self._permutations)
        below = under_bound[place[n_taxa:]]
        above = pool_size - under_bound[place[:n_taxa]]
        tail = np.minimum(np.minimum(above, below) / pool_size, 0.5)
        return np.where(above < below, -1, 1) * ndtri(tail)


def _without_own_axes(values: Floats, rows: Floats) -> Floats:
    """Each taxon's values without their part along its own orthonormal rows."""
    along = np.einsum("tj,tjg->tg", np.einsum("tjg,tg->tj", rows, values), rows)
    return np.subtract(values, along, out=along)


class PooledPermutation(Pooled):
    """For a variable that is constant within clusters: their means are fixed, and it is permuted."""

    kind = NullKind.LABEL_PERMUTATION

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.projection = self.members / self.clusters.visits[:, None]
        rows = self.clusters.basis(self.basis)
        self.rows = rows / math.sqrt(self.clusters.count)
        residuals = residual(rows, self.clusters.first(design.x))
        self.x = self.clusters.first(design.x) - design.x.mean() if design.variable.binary else residuals
        self.x = self.x / self.x.std()
        self.blocks = self._choose_blocks()
        self.log_permutations = log_arrangements(self.x, self.blocks)
        # A cluster's variance may depend on its size, or on a factor of the interaction, so x must not.
        self.exchangeable = (
            design.variable.exchangeable
            and self._is_balanced(residuals)
            and not self.clusters.has_informative_size(residuals)
        )

    def _is_balanced(self, residuals: Floats) -> bool:
        """Whether no level of an interaction's factors holds far more than its share of x's variance."""
        for name in self.design.variable.factors:
            rows = self.clusters.first(self.design.terms[name])
            if all(map(is_binary, rows)):
                for level in indicators(rows):
                    if level @ residuals**2 >= _MOST_IMBALANCE * level.mean() * residuals @ residuals:
                        return False
        return True

    def _choose_blocks(self) -> Ints:
        """The strata, split by each factor among the covariates that leaves enough permutations."""
        design = self.design
        clusters = self.clusters
        blocks = (
            np.zeros(clusters.count, np.int64) if design.strata is None else clusters.first(design.strata)
        )
        for name in sorted(design.adjusted_for()):
            rows = design.terms[name]
            if all(is_binary(row) and not clusters.changes(row) for row in rows):
                finer = cells_of(np.vstack([blocks, clusters.first(rows)]))
                blocks = finer if log_arrangements(self.x, finer) >= math.log(_FEWEST_IN_BLOCKS) else blocks
        return blocks

    def draw(self, rng: np.random.Generator) -> Floats:
        order = np.argsort(self.blocks + rng.random((_DRAWS, len(self.x))), axis=1)
        drawn = np.empty(order.shape)
        np.put_along_axis(drawn, order, self.x[np.argsort(self.blocks, kind="stable")][None], axis=1)
        return drawn


class PooledSignFlip(Pooled):
    """For a variable that changes within clusters: the sign of each cluster's slope on it is flipped."""

    kind = NullKind.SIGN_FLIP

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        n = len(design.x)
        change = self.clusters.centred(design.x)
        covariate_changes = orthonormal(self.clusters.centred(self.basis[1:]))
        h = without_axes(change, covariate_changes) / (change.std() or 1.0)
        size = np.sqrt(self.clusters.totals(h**2))
        changing = size > 1e-6
        self.x = size[changing]
        self.projection = self.members[changing] * h / self.x[:, None]
        self.rows = orthonormal(axes_that_matter(self.basis[1:] @ self.projection.T, n))
        self.log_permutations = len(self.x) * math.log(2)
        # A rare treatment and a skewed score give changes that are not symmetric about 0.
        symmetric = abs((h**3).sum()) < _MOST_SKEW * (h @ h) ** 1.5
        self.exchangeable = bool(symmetric and 2 * len(self.x) >= self.clusters.count)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.x * rng.choice([-1.0, 1.0], (_DRAWS, len(self.x)))


def choose_pooled(design: Design) -> Pooled | None:
    """The pooled null model, if clusters are few and can be permuted."""
    if design.clusters.count >= MANY_CLUSTERS or series_weight(design) == 1:
        return None
    if design.points is not None:  # neighbours cannot be permuted
        return None
    pooled = PooledSignFlip(design) if design.within else PooledPermutation(design)
    return pooled if pooled.exchangeable and len(pooled.x) > len(pooled.rows) + 1 else None
