"""The non-zero cells of a block of a table, and what is summed over them. These steps release the GIL."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skda._arrays import Bools, Floats, Ints


class BlockSummary(NamedTuple):
    """As the attributes of a `Table`, for one block."""

    is_whole: Bools
    totals: Floats
    n_detected: Ints
    smallest: Floats
    roots: Floats
    taxon_sums: Floats


def nonzero_cells(block: Any) -> sparse.csr_array:
    """A copy of a dense or sparse block, in floats, that holds each cell once and no zero."""
    if sparse.issparse(block):
        cells = sparse.csr_array(block.astype(float))
        cells.sum_duplicates()
        cells.eliminate_zeros()
        return cells
    if np.isfortran(block):
        return nonzero_cells(block.T).T.tocsr()
    # scipy's own conversion takes several times as long.
    n_rows, n_columns = block.shape
    positions = np.flatnonzero(block != 0)
    values = block.ravel().take(positions).astype(float, copy=False)
    row_starts = np.arange(n_rows + 1) * n_columns
    bounds = positions.searchsorted(row_starts)
    positions -= row_starts[:-1].repeat(np.diff(bounds))
    return sparse.csr_array((values, positions.astype(np.int32), bounds.astype(np.int32)), block.shape)


def summarise_block(cells: sparse.csr_array) -> BlockSummary:
    """`cells` are positive."""
    values = cells.data
    n_detected = np.diff(cells.indptr)
    is_filled = n_detected > 0
    starts = cells.indptr[:-1][is_filled]

    def by_sample(operation: np.ufunc, of_cells: np.ndarray, if_empty: float) -> np.ndarray:
        reduced = np.full(len(n_detected), if_empty)
        reduced[is_filled] = operation.reduceat(of_cells, starts)
        return reduced

    everyone = np.ones(len(n_detected))
    return BlockSummary(
        is_whole=by_sample(np.logical_and, values == np.rint(values), True),
        totals=by_sample(np.add, values, 0.0),
        n_detected=n_detected,
        smallest=by_sample(np.minimum, values, np.inf),
        roots=by_sample(np.add, np.sqrt(values), 0.0),
        taxon_sums=sum_by_taxon(cells, everyone, everyone),
    )


def sum_by_taxon(cells: sparse.csr_array, members: Floats, weights: Floats) -> Floats:
    """As `Table.sums`, for one block."""
    found = sparse.csr_array((np.ones(cells.nnz), cells.indices, cells.indptr), cells.shape)
    return np.array([members @ found, weights @ cells])


def side_by_side(cells: sparse.csr_array, least_width: int) -> Floats:
    """Each sample's values in a row, filled up with infinity."""
    counts = np.diff(cells.indptr)
    rows = np.full((len(counts), max(counts.max(), least_width)), np.inf)
    rows[np.arange(rows.shape[1]) < counts[:, None]] = cells.data
    return rows
