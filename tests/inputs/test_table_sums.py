"""The pass over a table gives plain numpy's sums, however the table is stored and split."""

import numpy as np
import pytest
from scipy import sparse

from skda._inputs.table.values import Table


def with_repeated_cells_and_zeros(values):
    """Every cell is stored twice, as two halves."""
    n, taxa = values.shape
    halves = np.tile(values / 2, 2).ravel()
    return sparse.csr_matrix((halves, np.tile(np.arange(taxa), 2 * n), np.arange(n + 1) * 2 * taxa))


STORES = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda values: values.repeat(2, axis=1)[:, ::2],
    lambda values: values.astype(np.uint8),
    sparse.csr_matrix,
    sparse.csc_array,
    with_repeated_cells_and_zeros,
]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("density", "n_jobs"), [(0.1, 2), (0.7, 1)])
def test_sums_are_those_of_numpy(store, density, n_jobs, monkeypatch):
    monkeypatch.setattr("skda._inputs.table.values._BLOCK_CELLS", 400)
    rng = np.random.default_rng(0)
    values = rng.integers(1, 250, (41, 23)) * (rng.random((41, 23)) < density)
    values[[0, 17, 40]] = 0
    table = Table(store(values), n_jobs=n_jobs)
    assert table.integer
    np.testing.assert_array_equal(table.totals, values.sum(axis=1))
    np.testing.assert_array_equal(table.n_detected, (values > 0).sum(axis=1))
    np.testing.assert_array_equal(table.smallest, np.where(values > 0, values, np.inf).min(axis=1))
    np.testing.assert_allclose(table.roots, np.sqrt(values).sum(axis=1))
    in_order = np.sort(np.where(values > 0, values, np.inf), axis=1)
    np.testing.assert_array_equal(table.few_smallest, in_order[:, :10])
    np.testing.assert_array_equal(Table(store(values) / 2).is_whole, (values % 2 == 0).all(axis=1))
    for rows in (np.arange(41), np.arange(1, 40), np.arange(5, 30, 2)):
        expected = [(values[rows] > 0).sum(axis=0), values[rows].sum(axis=0)]
        np.testing.assert_array_equal(table.taxon_sums(rows), expected)


@pytest.mark.parametrize("order", "CF")
def test_a_bad_value_is_named_from_a_thread(order, monkeypatch):
    monkeypatch.setattr("skda._inputs.table.values._BLOCK_CELLS", 400)
    values = np.ones((41, 23), order=order)
    values[30, 19] = np.nan
    with pytest.raises(ValueError, match="taxon 'x19' in sample '30' is NaN"):
        Table(values, n_jobs=2)
