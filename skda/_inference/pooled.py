"""The null model of a small study: moderated t statistics, referred to relabellings pooled over taxa.

One taxon of a small study has too few labellings for a small p-value, and ranks ignore how large
a change is. Every null taxon's own relabellings are in the pool, so the expected number of them
beyond any bound is right, however much the taxa differ.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, indicators, is_binary, normalize, orthonormal, residual, without_axes
from skda._design.clusters import axes_that_matter
from skda._design.design import Design
from skda._design.model.facts import NullKind, PooledTests
from skda._design.series import series_weight
from skda._design.taxa import Taxa
from skda._inference.null_model import NullModel, Scored, Scores, log_arrangements
from skda._kernels.residuals import residualize

_DRAWS = 1000
_FEWEST_IN_BLOCKS = 400
_PRIOR_DF = 4
_BLOCK_TAXA = 500
_MOST_BLOCKS = 100
# The pooled tests have all of their weight up to the first number of units, and none from the second.
_FEW_CLUSTERS = 16
MANY_CLUSTERS = 60
_FEW_TAXA = 10
_MANY_TAXA = 30
_MOST_WEIGHT = 0.9
_MOST_IMBALANCE = 1.25
_MOST_SKEW = 0.05


class Pooled(NullModel):
    """`projection` (units × samples) gives each unit one value, and `x` and `rows` are in those terms."""

    projection: Floats
    x: Floats
    rows: Floats
    #: Whether the relabellings are as likely as the labelling that was seen.
    exchangeable: bool

    def __init__(self, design: Design) -> None:
        super().__init__(design, design.basis())
        self.members = np.eye(self.clusters.count)[
            :, np.repeat(np.arange(self.clusters.count), self.clusters.visits)
        ]

    def draw(self, rng: np.random.Generator) -> Floats:
        """Relabellings of `x`, a row each."""
        raise NotImplementedError

    def weight(self, n_taxa: int) -> float:
        """The share of a combination's prior weight that these tests should have."""
        by_units = np.interp(self.clusters.count, [_FEW_CLUSTERS, MANY_CLUSTERS], [1, 0])
        by_units *= 1 - series_weight(self.design)  # samples in time cannot be relabelled
        return float(_MOST_WEIGHT * by_units * np.interp(n_taxa, [_FEW_TAXA, _MANY_TAXA], [0, 1]))

    def tests(self) -> PooledTests:
        return PooledTests(self.kind, len(self._labellings))

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> Scored:
        values = scores.values
        if self.clusters.repeated:
            ones = np.ones((1, values.shape[-1]))
            fits = [
                residualize(np.ascontiguousarray(k), ones, self.basis, taxon_covariates)
                for k in values.swapaxes(0, 1)
            ]
            values = np.stack(fits, axis=1)
        per_unit = np.einsum(
            "tki,gi->tkg", np.concatenate([values, taxon_covariates], axis=1), self.projection
        )
        return Scored(np.ones(values.shape[:2]), pending=per_unit)

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> Scored:
        """Until it is settled, `z` holds the factor by which an estimated divisor shrinks the z-scores."""
        scored = self.calibrate(scores, taxa.taxon_covariates, covariance)
        return replace(scored, z=scored.z * self._share_of_error(taxa))

    @cached_property
    def _labellings(self) -> Floats:
        """Distinct relabellings and, first, the one seen: free of covariates, and of length 1."""
        rng = np.random.default_rng(0)
        drawn = np.vstack([self.x, self.draw(rng)])
        keys = (drawn * rng.random(len(self.x))).sum(axis=1) / np.linalg.norm(self.x)
        drawn = normalize(self._free(drawn[np.sort(np.unique(keys.round(11), return_index=True)[1])]))
        return drawn[drawn.any(axis=1)]

    def _free(self, values: Floats) -> Floats:
        fitted = values @ self.rows.T @ self.rows
        return np.subtract(values, fitted, out=fitted)

    def settle(self, scored: Scored) -> Floats:
        assert scored.pending is not None
        n_scores = scored.z.shape[1]
        taxon_covariates = self._free(scored.pending[:, n_scores:])
        for k in range(taxon_covariates.shape[1]):  # Gram and Schmidt's steps
            taxon_covariates[:, k] = normalize(_less(taxon_covariates[:, k], taxon_covariates[:, :k]))
        z = np.full(scored.z.shape, np.nan)
        for k in range(n_scores):
            values = _less(self._free(scored.pending[:, k]), taxon_covariates)
            used = np.einsum("tg,tg->t", values, values) > 1e-12
            if used.any():
                z[used, k] = self._pool(values[used], taxon_covariates[used])
            del values
        return z * scored.z

    def _pool(self, values: Floats, taxon_covariates: Floats) -> Floats:
        squares = np.einsum("tg,tg->t", values, values)
        prior = (
            _PRIOR_DF * np.median(squares) / max(len(self.x) - len(self.rows) - taxon_covariates.shape[1], 1)
        )

        def statistics(taxa: slice, labellings: Floats) -> Floats:
            explained = values[taxa] @ labellings.T
            if taxon_covariates.shape[1]:
                explained /= np.sqrt(
                    np.maximum(1 - ((taxon_covariates[taxa] @ labellings.T) ** 2).sum(axis=1), 1e-6)
                )
            return explained / np.sqrt(np.maximum(squares[taxa, None] - explained**2, 0) + prior)

        detected = statistics(slice(None), self._labellings[:1])[:, 0]
        ranked, place = np.unique(np.concatenate([detected - 1e-9, detected + 1e-9]), return_inverse=True)
        under = np.zeros(len(ranked))
        step = max(_BLOCK_TAXA, len(detected) // _MOST_BLOCKS)
        for start in range(0, len(detected), step):
            under += np.searchsorted(
                np.sort(statistics(slice(start, start + step), self._labellings), axis=None), ranked
            )
        below = under[place[len(detected) :]]
        above = len(detected) * len(self._labellings) - under[place[: len(detected)]]
        tail = np.minimum(np.minimum(above, below) / (len(detected) * len(self._labellings)), 0.5)
        return np.where(above < below, -1, 1) * ndtri(tail)


def _less(values: Floats, rows: Floats) -> Floats:
    """Each taxon's values without their part along its own orthonormal rows."""
    along = np.einsum("tj,tjg->tg", np.einsum("tjg,tg->tj", rows, values), rows)
    return np.subtract(values, along, out=along)


class PooledShuffles(Pooled):
    """For a variable that is constant within units: their means are fixed, and it is shuffled."""

    kind = NullKind.LABEL_PERMUTATION

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.projection = self.members / self.clusters.visits[:, None]
        rows = self.clusters.basis(self.basis)
        self.rows = rows / math.sqrt(self.clusters.count)
        free = residual(rows, self.clusters.first(design.x))
        self.x = self.clusters.first(design.x) - design.x.mean() if design.variable.binary else free
        self.x = self.x / self.x.std()
        self.blocks = self._choose_blocks()
        self.log_permutations = log_arrangements(self.x, self.blocks)
        # A unit's variance may follow its number of visits, or a factor of the product, but x must not.
        factors = (self.clusters.first(design.terms[name]) for name in design.variable.factors)
        cells = (cell for rows in factors if all(map(is_binary, rows)) for cell in indicators(rows))
        balanced = all(cell @ free**2 < _MOST_IMBALANCE * cell.mean() * free @ free for cell in cells)
        self.exchangeable = (
            design.variable.exchangeable and balanced and not self.clusters.has_informative_size(free)
        )

    def _choose_blocks(self) -> Ints:
        """The strata, split by each factor among the covariates that leaves enough labellings."""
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
    """For a variable that changes within units: the change in each is fixed, and its sign is flipped."""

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
        # A rare exposure and a skewed score give changes that are not symmetric about 0.
        symmetric = abs((h**3).sum()) < _MOST_SKEW * (h @ h) ** 1.5
        self.exchangeable = bool(symmetric and 2 * len(self.x) >= self.clusters.count)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.x * rng.choice([-1.0, 1.0], (_DRAWS, len(self.x)))


def choose_pooled(design: Design) -> Pooled | None:
    """The pooled null model, if units are few and can be relabelled."""
    if design.clusters.count >= MANY_CLUSTERS or series_weight(design) == 1:
        return None
    pooled = PooledSignFlip(design) if design.within else PooledShuffles(design)
    return pooled if pooled.exchangeable and len(pooled.x) > len(pooled.rows) + 1 else None
