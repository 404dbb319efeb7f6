import numpy as np
import pytest
from scipy import stats

from skda._kernels.subsample import subsample


@pytest.mark.parametrize(
    ("reads", "total"), [(1, 50), (7, 50), (45, 50), (300, 1000), (990, 1000), (10**5, 10**7)]
)
@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_subsampled_counts_are_drawn_without_replacement(reads, total, rate):
    n = 2000
    kept = subsample(np.full((1, n), float(reads)), np.full(n, float(total)), np.full(n, rate))[0]
    grid = np.unique(kept)
    exact = stats.hypergeom.cdf(grid, total, reads, round(rate * total))
    assert np.abs(stats.ecdf(kept).cdf.evaluate(grid) - exact).max() < 0.015


def test_a_taxon_loses_nearly_the_expected_number_of_its_single_reads():
    values = np.random.default_rng(0).integers(2, size=(200, 100)) * 1.0
    kept = subsample(values, np.full(100, 1000.0), np.full(100, 0.4))
    assert (
        np.abs(kept.sum(axis=1) - 0.4 * values.sum(axis=1)).max() < 2.5
    )  # independent draws have an SD of 3.5
    # Across taxa, every sample still loses that fraction of its reads.
    assert np.abs(kept.sum(axis=0) / values.sum(axis=0) - 0.4).max() < 0.2


def test_a_rate_of_one_changes_nothing():
    values = np.random.default_rng(1).poisson(3, (4, 50)) * 1.0
    np.testing.assert_array_equal(subsample(values, np.full(50, 100.0), np.ones(50)), values)
