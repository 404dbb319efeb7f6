"""Linear algebra of the design matrix, which is kept transposed: a row per covariate, a column per sample.

A basis is such a matrix whose rows are orthogonal, with a mean square of 1. The first is the intercept.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from skda._arrays import Floats, Ints

#: A length under this is rounding error, in a vector whose values would otherwise be of the order of 1.
TOLERANCE = 1e-7


def extend_basis(basis: Floats, rows: Iterable[Floats]) -> Floats:
    """Add to a basis what is linearly independent in `rows`, by Gram-Schmidt, whatever their scales."""
    n = basis.shape[1]
    for row in rows:
        centred = row - row.sum() / n
        rest = centred - (basis @ centred / n) @ basis
        rest -= (basis @ rest / n) @ basis
        norm = rest @ rest
        if norm > 1e-14 * (centred @ centred) + 1e-26 * (row @ row):
            rest *= np.sqrt(n / norm)
            # Zeros must be exact. A fit to only the samples that hold a taxon may see nothing else of
            # this row, and would take its rounding error for a covariate.
            rest[np.abs(rest) < 1e-12] = 0.0
            basis = np.concatenate([basis, rest[None]])
    return basis


def span_of(rows: Iterable[Floats], n: int) -> Floats:
    """A basis for an intercept and `rows`."""
    return extend_basis(np.ones((1, n)), rows)


def spans(basis: Floats, row: Floats) -> bool:
    return len(extend_basis(basis, [row])) == len(basis)


def residual(basis: Floats, row: Floats) -> Floats:
    return row - (basis @ row / len(row)) @ basis


def orthonormal(rows: Floats) -> Floats:
    """Orthonormal rows with the same span, for rows whose values are of the order of 1.

    The tolerance has an absolute floor, unlike that of `scipy.linalg.orth`. Rows that hold nothing but
    rounding error, such as a subject's own covariate less its mean in the subject, then span nothing.
    """
    _, singular_values, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[singular_values > TOLERANCE * singular_values.max(initial=1.0)]


def sum_of_squares(rows: Floats) -> Floats:
    """Along the last axis."""
    return np.einsum("...i,...i->...", rows, rows)


def normalize(rows: Floats, tolerance: float = TOLERANCE) -> Floats:
    """Scale each row to length 1. A row no longer than `tolerance` becomes 0."""
    lengths = np.sqrt(sum_of_squares(rows))[..., None]
    return rows / np.where(lengths > tolerance, lengths, np.inf)


def without_axes(rows: Floats, axes: Floats) -> Floats:
    """Each row less its projection on the orthonormal `axes`."""
    return rows - rows @ axes.T @ axes


def is_binary(row: Floats) -> bool:
    """Whether it has two values, but for rounding."""
    low = row.min()
    high = row.max()
    return bool((np.minimum(row - low, high - row) <= 1e-9 * (high - low)).all())


def indicators(rows: Floats | Sequence[np.ndarray]) -> Floats:
    """A row of 0 and 1 per distinct column."""
    cells = cells_of(rows)
    return (cells == np.arange(cells.max() + 1)[:, None]) * 1.0


def cells_of(rows: Floats | Sequence[np.ndarray]) -> Ints:
    """A code per distinct column."""
    codes = np.zeros(len(rows[0]), np.int64)
    for row in rows:
        codes = np.unique(codes * len(codes) + np.unique(row, return_inverse=True)[1], return_inverse=True)[1]
    return codes
