"""The independent units of a study: subjects, cages, or the samples themselves."""

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import span_of

#: The working correlation of a subject's visits. It affects power only, and little.
WORKING_CORRELATION = 0.3


def axes_that_matter(projected: Floats, n: int) -> Floats:
    """The combinations of covariates that vary enough between units to move a test.

    `projected` holds rows of mean square 1 over `n` samples, in orthonormal coordinates of the
    units. An axis with a share s of its variance there moves a z-score by at most √(s × units)
    times its standardised effect, so it matters once that passes 1. The largest share comes first.
    """
    share, axes = np.linalg.eigh(projected @ projected.T / n)
    return (axes.T @ projected)[share * projected.shape[1] > 1][::-1]


class Clusters:
    """`subjects` are codes of samples that are sorted by them."""

    def __init__(self, subjects: Ints) -> None:
        #: Where each unit's samples begin, and then the number of samples.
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
        """Less each unit's mean."""
        return values - self.means(values).repeat(self.visits, axis=-1)

    def changes(self, row: Floats) -> bool:
        """Whether `row` differs between the samples of any unit."""
        return self.repeated and bool((row != self.first(row).repeat(self.visits)).any())

    def has_informative_size(self, free: Floats) -> Bools:
        """Whether the variance of units' means goes with `free`, or with each row of it, beyond chance.

        `free` has a centred value per unit.
        """
        variance = 1 / self.visits - (1 / self.visits).mean()
        if variance.std() < 0.25 * (1 / self.visits).mean():
            return np.zeros(free.shape[:-1], bool)
        return (free @ variance) ** 2 * self.count > 4 * (variance @ variance) * (free**2).sum(axis=-1)

    def basis(self, basis: Floats) -> Floats:
        """Covariates of the units: their own, and the means of others, as long as half the units are left."""
        if not self.repeated:
            return basis
        root = np.sqrt(self.visits)
        axes = axes_that_matter(self.means(basis[1:]) * root, basis.shape[1])
        of_units = np.isclose((axes**2).sum(axis=1), basis.shape[1])
        return span_of((axes / root)[of_units | (np.arange(len(axes)) + 1 < self.count / 2)], self.count)
