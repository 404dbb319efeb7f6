"""The independent clusters of a study: subjects, cages, or the samples themselves."""

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import span_of

#: The working correlation of a subject's visits. It affects power only, and little.
WORKING_CORRELATION = 0.3


def axes_that_matter(projected: Floats, n: int) -> Floats:
    """The combinations of covariates that vary enough between clusters to move a test.

    `projected` holds rows of mean square 1 over `n` samples, in orthonormal coordinates of the clusters. An
    axis with a share s of its variance there moves a z-score by at most √(s × clusters) times its
    standardised effect, so it matters once that passes 1. The largest share comes first.
    """
    share, axes = np.linalg.eigh(projected @ projected.T / n)
    return (axes.T @ projected)[share * projected.shape[1] > 1][::-1]


class Clusters:
    """`subjects` has a cluster's code per sample, and each cluster's samples are adjacent."""

    def __init__(self, subjects: Ints) -> None:
        #: Where each cluster's samples begin, and then the number of samples.
        self.starts = np.flatnonzero(np.diff(subjects, prepend=-1, append=-2))
        self.visits = np.diff(self.starts)
        self.count = len(self.visits)
        self.repeated = self.count < len(subjects)

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1], axis=-1) if self.repeated else values

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / self.visits if self.repeated else values

    def largest(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts[:-1], axis=-1) if self.repeated else values

    def first(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.starts[:-1], axis=-1)

    def centred(self, values: Floats) -> Floats:
        """Less each cluster's mean."""
        return values - self.means(values).repeat(self.visits, axis=-1)

    def changes(self, row: Floats) -> bool:
        """Whether `row` differs between the samples of any cluster."""
        return self.repeated and bool((row != self.first(row).repeat(self.visits)).any())

    def has_informative_size(self, residuals: Floats) -> Bools:
        """Whether cluster size is informative: 1 / size is correlated with `residuals` beyond chance.

        `residuals` has a centred value per cluster, or a row of them for each variable.
        """
        variance = 1 / self.visits - (1 / self.visits).mean()
        if variance.std() < 0.25 * (1 / self.visits).mean():
            return np.zeros(residuals.shape[:-1], bool)
        # The correlation times the root of the number of clusters, a z-score, is beyond 2.
        squares = (variance @ variance) * (residuals**2).sum(axis=-1)
        return (residuals @ variance) ** 2 * self.count > 4 * squares

    def basis(self, basis: Floats) -> Floats:
        """A basis of the clusters' covariates.

        It has those that are constant within clusters, and the means of others while half of the degrees of
        residualsdom are left.
        """
        if not self.repeated:
            return basis
        root = np.sqrt(self.visits)
        axes = axes_that_matter(self.means(basis[1:]) * root, basis.shape[1])
        constant_within = np.isclose((axes**2).sum(axis=1), basis.shape[1])
        leaves_half = np.arange(len(axes)) + 1 < self.count / 2
        return span_of((axes / root)[constant_within | leaves_half], self.count)
