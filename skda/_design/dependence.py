"""The variance inflation, or design effect, from a grouping that a test ignores.

A test sums scores times h, the variable's residual on the covariates. If the scores in a group have an
intraclass correlation r, the sum's variance is 1 + r Σ hᵢ hⱼ / Σ hᵢ² times what the test assumes, where i
and j are the pairs in a group. This is Moulton's factor. The ratio of sums says how clustered the variable
is, and r is estimated from the table's commonest taxa. See docs/methods/dependence.md.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, orthonormal, sum_of_squares, without_axes
from skda._design.clusters import WORKING_CORRELATION, axes_that_matter
from skda._design.correlation import Changes, Observations, Pairs, totals
from skda._design.design import Design
from skda._kernels.ranks import rank_above_zeros, sorting_order

#: An inflation beyond this matters.
TOLERATED_INFLATION = 1.1
_LEAST_PREVALENCE = 0.1
_FEWEST_POSITIVE = 3
_CACHE_SIZE = 8


def common_ranks(design: Design) -> Floats:
    """The centred ranks of the commonest taxa, which stand for the scores of all: taxa × samples."""
    reads = design.common
    n_detected = np.count_nonzero(reads, axis=1)
    is_prevalent = n_detected >= max(_LEAST_PREVALENCE * len(design.x), _FEWEST_POSITIVE)
    abundance = reads[is_prevalent] / design.scale.size_factor
    ranks = rank_above_zeros(abundance, sorting_order(abundance))
    return ranks - ranks.mean(axis=1, keepdims=True)


def _residualize(values: Floats, rows: Floats) -> Floats:
    """Each row of `values` less its projection on the span of `rows`."""
    return without_axes(values, orthonormal(rows))


class ScoreTests:
    """The score tests of several `terms`, each of one or more rows, with one design's covariates and
    clusters.
    """

    def __init__(self, design: Design, terms: Sequence[Floats]) -> None:
        self.design = design
        self.terms = terms
        self.basis = design.basis()
        # A factor's reference level has no row, and is tested too.
        tested = [rows if len(rows) == 1 else np.vstack([rows, rows.sum(axis=0)]) for rows in terms]
        #: Which term each test is of.
        self.term_of = np.repeat(np.arange(len(terms)), [len(rows) for rows in tested])
        rows = np.vstack(tested)
        rows = rows - rows.mean(axis=1, keepdims=True)
        #: Tests × samples.
        self.x = rows / np.maximum(rows.std(axis=1, keepdims=True), 1e-300)
        self.h = self.x - self.x @ self.basis.T @ self.basis / len(design.x)

    @cached_property
    def _ranks(self) -> Floats:
        return common_ranks(self.design)

    def term(self, test: int) -> Floats:
        """The rows of a test's whole term."""
        return self.terms[self.term_of[test]]

    def rows_of(self, test: int | None) -> Floats:
        """The rows of a test's whole term, less their fit on the covariates."""
        return self.h[:0] if test is None else self.h[self.term_of == self.term_of[test]]

    def taxa(self, test: int | None) -> Floats:
        """The common taxa's residuals on the covariates and on any test's term, each with a variance of 1."""
        taxa = _residualize(self._ranks, np.vstack([self.basis, self.rows_of(test)]))
        taxa = taxa[sum_of_squares(taxa) > 1e-9]
        return taxa / np.sqrt(sum_of_squares(taxa) / taxa.shape[1])[:, None]


class ObservationLevel(ABC):
    """One level at which the tests sum over observations as if they were independent."""

    #: For each observation, the position in the design of a sample that stands for it.
    samples: Ints
    #: Tests × observations: what the scores are multiplied by.
    multipliers: Floats
    #: The share of each test's variance that this part has.
    shares: Floats | float = 1.0
    #: A code per observation, if the test allows for dependence among those that share one.
    clusters: Ints | None = None

    def __init__(self, tests: ScoreTests) -> None:
        self.tests = tests
        #: The common taxa in these observations, given a test's term or, for None, the covariates alone.
        self.observations = lru_cache(_CACHE_SIZE)(self._observe)

    @abstractmethod
    def _observe(self, test: int | None) -> Observations: ...

    def at_level(self, rows: Floats) -> Floats:
        """Rows with a value per observation, treated as the taxa are."""
        return rows

    def shared_observations(self, test: int) -> Observations:
        """Observations that all tests share where they can, whose correlation is no less than any test's."""
        return self.observations(test if len(self.tests.terms) == 1 else None)

    @cached_property
    def _scales(self) -> Floats:
        return self.shares / (sum_of_squares(self.multipliers) + 1e-9)

    def clustering(self, pairs: Pairs) -> Floats:
        """For each test, how clustered its variable is: the inflation less 1 at a correlation of 1."""
        return pairs.products(self.multipliers) * self._scales

    def chance_scale(self, pairs: Pairs) -> Floats | float:
        """A shuffled variable's clustering is about this times (χ² / df - 1)."""
        return 1.0


class SampleLevel(ObservationLevel):
    """Samples that are taken as independent."""

    def __init__(self, tests: ScoreTests) -> None:
        super().__init__(tests)
        self.samples = np.arange(len(tests.design.x))
        self.multipliers = tests.h

    def _observe(self, test: int | None) -> Observations:
        return Observations(self.tests.taxa(test), np.vstack([self.tests.basis, self.tests.rows_of(test)]))


def _share_between(tests: ScoreTests, clusters: Ints) -> Floats:
    """Of each test's variance, under the working correlation, the share that compares clusters' means."""
    visits = np.bincount(clusters)
    means = totals(tests.h, clusters) ** 2 / visits
    between = means @ (1 / (1 + WORKING_CORRELATION * (visits - 1)))
    within = (sum_of_squares(tests.h) - means.sum(axis=1)) / (1 - WORKING_CORRELATION)
    return between / (between + within + 1e-9)


class ClusterMeans(ObservationLevel):
    """Each subject's mean."""

    def __init__(self, tests: ScoreTests) -> None:
        super().__init__(tests)
        clusters = tests.design.clusters
        self.samples = clusters.starts[:-1]
        self._basis = clusters.basis(tests.basis)
        self.multipliers = _residualize(clusters.means(tests.h), self._basis)
        self.shares = _share_between(tests, np.repeat(np.arange(clusters.count), clusters.visits))

    def _observe(self, test: int | None) -> Observations:
        means = self.tests.design.clusters.means
        fitted = np.vstack([self._basis, means(self.tests.rows_of(test))])
        return Observations(means(self.tests.taxa(test)), fitted)


class ClusterSlopes(ObservationLevel):
    """Each subject's slope on the variable, for the subjects in which it changes."""

    def __init__(self, tests: ScoreTests) -> None:
        super().__init__(tests)
        clusters = tests.design.clusters
        self._changes = _residualize(clusters.centred(tests.x), clusters.centred(tests.basis))
        sizes = np.sqrt(clusters.totals(self._changes**2))
        self._changing = (sizes > 1e-6).any(axis=0)
        self.samples = clusters.starts[:-1][self._changing]
        self.multipliers = sizes[:, self._changing]
        self.shares = 1 - _share_between(tests, np.repeat(np.arange(clusters.count), clusters.visits))

    def shared_observations(self, test: int) -> Observations:
        return self.observations(test)

    def _observe(self, test: int | None) -> Observations:
        assert test is not None
        tests = self.tests
        sizes = self.multipliers[test]

        def changes(rows: Floats) -> Floats:
            products = tests.design.clusters.totals(rows * self._changes[test])
            return products[:, self._changing] / (sizes + 1e-9)

        covariates = axes_that_matter(changes(tests.basis[1:]), len(tests.design.x))
        return Observations(changes(tests.taxa(test)), np.vstack([sizes, covariates]))


class WithinClusters(ObservationLevel):
    """Samples less the mean of their cluster, of which only those of different clusters count as a pair.

    With `parts`, a cluster is split by them, and each part loses its mean.
    """

    def __init__(self, tests: ScoreTests, clusters: Ints, parts: Ints | None = None) -> None:
        super().__init__(tests)
        self.samples = np.arange(len(clusters))
        self.clusters = clusters
        self._codes = cells_of([clusters] if parts is None else [clusters, parts])
        self._basis = self.at_level(tests.basis)
        self.multipliers = _residualize(self.at_level(tests.x), self._basis)
        self.shares = 1 - _share_between(tests, self._codes)

    def at_level(self, rows: Floats) -> Floats:
        return rows - (totals(rows, self._codes) / np.bincount(self._codes))[:, self._codes]

    def _observe(self, test: int | None) -> Observations:
        fitted = np.vstack([self.tests.basis[0], self._basis, self.at_level(self.tests.rows_of(test))])
        return Observations(self.at_level(self.tests.taxa(test)), fitted)


class AcrossClusters(WithinClusters):
    """Samples as parts of their subject's mean, for a few batches that cut across subjects.

    The test compares the subjects' means. The batches' effects are measured within subjects, where the
    differences between subjects do not hide them.
    """

    def __init__(self, tests: ScoreTests) -> None:
        super().__init__(tests, tests.design.subjects)
        #: The variance of the sum over a sample's subject, per sample, under the working correlation.
        self._design_effects = 1 + WORKING_CORRELATION * (np.bincount(self._codes)[self._codes] - 1)
        self.multipliers = (tests.h - self.at_level(tests.h)) / self._design_effects
        self.shares = 1 - self.shares

    def _observe(self, test: int | None) -> Observations:
        within = super()._observe(test)
        return Changes(within.taxa, within.fitted, self.tests.design.clusters)

    @cached_property
    def _scales(self) -> Floats:
        return self.shares / (self.multipliers**2 @ self._design_effects + 1e-9)

    def chance_scale(self, pairs: Pairs) -> Floats:
        return sum_of_squares(pairs.in_cells(self.multipliers)) * self._scales
