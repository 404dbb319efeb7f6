"""Tail areas and combinations against exact distributions."""

import numpy as np
import pytest
from scipy import integrate, stats

from skda._inference.combine import simes, truncated_cauchy, two_sided
from skda._inference.intervals import estimated
from skda._kernels.saddlepoint import normal_z
from skda._methods.zinql.combine import min_p


@pytest.mark.parametrize("probability", [0.5, 0.2])
@pytest.mark.parametrize("tail", [1e-2, 1e-4, 1e-8])
def test_saddlepoint_matches_the_exact_convolution(probability, tail):
    weights = np.random.default_rng(0).geometric(0.02, 60)
    exact = np.ones(1)
    for weight in weights:
        exact = np.convolve(exact, np.r_[1 - probability, np.zeros(weight - 1), probability])
    mid_p = exact[::-1].cumsum()[::-1] - exact / 2
    total = np.argmax(mid_p < tail)
    sd, probabilities = (
        np.sqrt(probability * (1 - probability) * weights @ weights),
        np.full((2, 60), [[1 - probability], [probability]]),
    )
    z = normal_z(
        total - probability * weights.sum(),
        sd,
        weights * 1.0,
        np.array([0.0, 1.0]),
        probabilities,
        np.empty((5, 60)),
        None,
    )
    assert stats.norm.sf(z) == pytest.approx(mid_p[total], rel=0.08)


def test_saddlepoint_rises_steadily_to_the_edge_of_the_support():
    weights, even = np.random.default_rng(1).uniform(0.5, 1.5, 12), np.full((2, 12), 0.5)
    sd = np.linalg.norm(weights) / 2
    totals = np.linspace(0, weights.sum() / 2, 200)
    z = [normal_z(t, sd, weights, np.array([0.0, 1.0]), even, np.empty((5, 12)), None) for t in totals]
    assert (np.diff(z) >= -1e-6).all()
    assert stats.norm.sf(z[-1]) == pytest.approx(0.5**12, rel=0.3)


@pytest.mark.parametrize("smallest", [0.3, 1e-2, 1e-6, 1e-12])
@pytest.mark.parametrize("rho", [0.0, 0.6, 0.95])
def test_min_p_matches_the_one_factor_integral(smallest, rho):
    bound, shared = stats.norm.isf(smallest / 2), np.linspace(-12, 12, 20001)
    one = stats.norm.sf((bound - np.sqrt(rho) * shared) / np.sqrt(1 - rho))
    beyond = np.minimum(one + one[::-1], 1 - 1e-16)
    exact = integrate.simpson(-np.expm1(5 * np.log1p(-beyond)) * stats.norm.pdf(shared), x=shared)
    covariance = 3 * (rho + (1 - rho) * np.eye(5))[None]
    found = min_p(np.array([np.nan]), np.array([[smallest, 0.5, 0.5, 0.9, 0.4]]), covariance)
    assert found[0] == pytest.approx(exact, rel=0.025, abs=0)


def test_missing_components_leave_every_combination():
    pvalues = np.array([[0.01, np.nan], [np.nan, np.nan]])
    with np.errstate(all="ignore"):
        combined = [
            simes(pvalues),
            truncated_cauchy(pvalues, np.array([0.2, 0.8])),
            min_p(np.full(2, np.nan), pvalues, np.tile(np.eye(2), (2, 1, 1))),
            min_p(pvalues[:, 0], np.full((2, 2), np.nan), np.tile(np.eye(2), (2, 1, 1))),
        ]
    np.testing.assert_allclose(combined, [[0.01, np.nan]] * 4)


def test_cauchy_keeps_its_accuracy_in_the_far_tail():
    found = truncated_cauchy(np.array([[1e-200, 1.0]]), np.array([0.25, 0.75]))
    assert found[0] == pytest.approx(4e-200, abs=0, rel=1e-6)


def test_simes_is_the_smallest_benjamini_hochberg_value():
    pvalues = np.random.default_rng(2).random((20, 4)) ** 3
    np.testing.assert_allclose(simes(pvalues), stats.false_discovery_control(pvalues, axis=1).min(axis=1))


def test_intervals_agree_with_their_test():
    rng = np.random.default_rng(3)
    z, effect, se = rng.normal(0, 2, 2000), rng.normal(size=2000).round(1), rng.lognormal(size=2000)
    found = estimated(z, effect, se).interval()
    np.testing.assert_array_equal((found["ci_low"] > 0) | (found["ci_high"] < 0), two_sided(z) < 0.05)
    np.testing.assert_array_equal(found["se"], se)
    wald = estimated(z, z * se, se)
    np.testing.assert_allclose([wald.ci_low, wald.ci_high], (z + stats.norm.ppf([[0.025], [0.975]])) * se)
