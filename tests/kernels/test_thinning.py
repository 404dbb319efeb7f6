import numpy as np
import pytest
from scipy import stats

from skda._kernels.thinning import thin


@pytest.mark.parametrize("reads", [1, 7, 300, 10**6])
@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_thinned_counts_are_binomial(reads, rate):
    n = 5000
    noise = np.random.default_rng(0).random(n)
    kept = thin(np.full((1, n), 0.5 * reads), np.array([0.5]), np.full(n, rate), noise)[0] / 0.5
    grid = np.unique(kept)
    assert np.abs(stats.ecdf(kept).cdf.evaluate(grid) - stats.binom.cdf(grid, reads, rate)).max() < 0.025


def test_a_rate_of_one_changes_nothing():
    rng = np.random.default_rng(1)
    values = rng.poisson(3, (4, 50)) * 1.0
    np.testing.assert_array_equal(thin(values, np.ones(4), np.ones(50), rng.random(50)), values)
