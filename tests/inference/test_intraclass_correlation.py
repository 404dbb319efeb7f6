"""The figure of inflation against variances that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

from skda._design.correlation import Observations, Pairs
from skda._inference.drift import Cosines, Drift


def test_pairs_are_those_of_a_group_in_different_units():
    rng = np.random.default_rng(0)
    groups, clusters, values = rng.integers(4, size=30), rng.integers(6, size=30), rng.normal(size=(3, 30))
    paired = 1.0 * (groups == groups[:, None]) * (clusters != clusters[:, None])
    pairs = Pairs(groups, clusters)
    assert pairs.count == paired.sum()
    assert_allclose(pairs.partners(values), values @ paired, atol=1e-12)
    assert_allclose(pairs.products(values), np.diag(values @ paired @ values.T))


@pytest.mark.parametrize("correlation", [0.0, 0.1, 0.6])
@pytest.mark.parametrize("count", [3, 6, 30])
def test_the_correlation_is_found_though_the_fit_takes_contrasts(correlation, count):
    rng, groups = np.random.default_rng(0), np.arange(60) % count
    taxa = np.sqrt(correlation) * rng.normal(size=(400, count))[:, groups]
    taxa += np.sqrt(1 - correlation) * rng.normal(size=taxa.shape)
    icc = Observations(taxa, np.array([np.ones(60), groups % 2])).icc(Pairs(groups))
    assert icc.correlation == pytest.approx(correlation, abs=0.03)
    assert icc.contrasts == pytest.approx(count - 2, rel=0.5)
    assert (icc.pvalue < 1e-3) == (correlation > 0)


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9])
def test_the_inflation_by_drift_is_that_of_the_true_covariance(rho):
    rng, n = np.random.default_rng(0), 300
    covariance = toeplitz(rho ** np.arange(n))
    x, *scores = rng.multivariate_normal(np.zeros(n), covariance, 101)
    x -= x.mean()
    cosines = Cosines(np.zeros(n, int), np.arange(n) * 1.0, np.zeros(n))
    drift = Drift(cosines, np.ones((1, n)), x, np.array(scores))
    expected = x @ covariance @ x / (x @ x) / (1 - covariance.mean())
    assert drift.inflation(np.array(scores)).mean() == pytest.approx(expected, rel=0.15)
    assert_allclose(cosines.sum(cosines.of(x[None]))[0], x, atol=1e-10)
