"""The compiled fits against general-purpose optimisers."""

import numba
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.interpolate import BSpline
from scipy.special import expit
from statsmodels.tools.numdiff import approx_hess

from skda._kernels import special
from skda._kernels.logistic import fit_logistic
from skda._kernels.quantile import fit_quantiles
from skda._methods.quasi.kernels.spline import evaluate_basis
from skda._methods.zinql.kernels.mixed_logistic import fit_mixed_logistic

LEVELS = np.array([0.1, 0.5, 0.75])


def design(rng, n, size):
    return np.vstack([np.ones(n), rng.normal(size=(size - 2, n)), rng.integers(2, size=n)])


def least_check_loss(rows, y, level):
    n = len(y)
    cost = np.r_[np.zeros(len(rows)), np.full(n, level), np.full(n, 1 - level)]
    bounds = [(None, None)] * len(rows) + [(0, None)] * 2 * n
    return optimize.linprog(cost, A_eq=np.c_[rows.T, np.eye(n), -np.eye(n)], b_eq=y, bounds=bounds).fun


def test_exp_is_accurate_and_never_overflows():
    exp = numba.njit(lambda x: special.exp(x))
    grid = np.linspace(-690, 690, 501)
    np.testing.assert_allclose([exp(x) for x in grid], np.exp(grid), rtol=2e-13)
    assert 0 < exp(-1e9) < exp(1e9) < np.inf


def test_normal_mass_is_accurate_in_both_tails():
    normal_mass = numba.njit(lambda z: special.normal_mass(z))
    grid = np.linspace(-34, 8, 401)
    expected = np.transpose([stats.norm.cdf(grid), stats.norm.pdf(grid) / stats.norm.cdf(grid)])
    np.testing.assert_allclose([normal_mass(z) for z in grid], expected, rtol=1e-9)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), n=st.integers(12, 90), size=st.integers(2, 5), ties=st.booleans())
def test_quantile_fits_reach_the_linear_programmes_optimum(seed, n, size, ties):
    rng = np.random.default_rng(seed)
    rows, x = design(rng, n, size), rng.normal(size=n)
    y = (rng.integers(1, 4, n) if ties else rng.lognormal(sigma=2, size=n)) * (rng.random(n) < 0.9) * 1.0
    detected = y > 0
    scores, _, _ = fit_quantiles(y[None], rows, np.empty((1, 0, n)), LEVELS, rng.random(n), True)
    _, effects, _ = fit_quantiles(y[None], rows, x[None, None], LEVELS, rng.random(n), True)
    for level, score, effect in zip(LEVELS, scores[0], effects[0], strict=True):
        full = least_check_loss(np.vstack([rows, x])[:, detected], y[detected], level)
        assert least_check_loss(rows[:, detected], (y - effect * x)[detected], level) == pytest.approx(
            full, 1e-5, 1e-5
        )
        assert (score[~detected] == 0).all()
        assert (np.abs(score - level + 0.5)[detected] <= 0.5 + 1e-6).all()
        if not ties:  # the rank scores solve the dual programme
            assert score @ y == pytest.approx(least_check_loss(rows[:, detected], y[detected], level), 1e-5)
            np.testing.assert_allclose(rows @ score, 0, atol=1e-6)


def test_quantile_fit_on_many_tied_samples():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000) * 1.0
    y = 1.0 + rng.poisson(2 + 3 * x)
    ones = np.ones((1, len(x)))
    _, effects, _ = fit_quantiles(y[None], ones, x[None, None], LEVELS, rng.random(len(x)), True)
    expected = np.quantile(y[x == 1], LEVELS) - np.quantile(y[x == 0], LEVELS)
    np.testing.assert_allclose(effects[0], expected, atol=1e-6)


def test_logistic_matches_statsmodels():
    rng = np.random.default_rng(1)
    rows = design(rng, 200, 4)
    y = (rng.random(200) < expit(np.array([-0.5, 1, 0, 1]) @ rows)) * 1.0
    coef = np.zeros((1, 4))
    fitted = fit_logistic(y[None], rows[:3], rows[None, 3:], 0.0, coef, 1e-7)
    oracle = sm.Logit(y, rows.T).fit(disp=0)
    np.testing.assert_allclose(coef[0], oracle.params, atol=1e-6)
    np.testing.assert_allclose(fitted[0], oracle.predict(), atol=1e-6)


def test_mixed_logistic_maximises_the_integrated_likelihood():
    rng = np.random.default_rng(2)
    rows = design(rng, 120, 2)
    y = (rng.random(120) < expit(rows[1] + np.repeat(rng.normal(0, 1.5, 24), 5))) * 1.0
    grid = np.linspace(-8, 8, 401)

    def loglik(theta):
        probability = expit((2 * y - 1)[:, None] * ((theta[:2] @ rows)[:, None] + theta[2] * grid))
        return np.log(
            integrate.simpson(probability.reshape(24, 5, -1).prod(1) * stats.norm.pdf(grid), x=grid)
        ).sum()

    theta = np.array([[0.0, 0.0, 1.0]])
    found, variance, _ = fit_mixed_logistic(y[None], rows, np.empty((1, 0, 120)), np.arange(0, 121, 5), theta)
    oracle = optimize.minimize(lambda theta: -loglik(theta), [0, 0, 1])
    assert found[0] == pytest.approx(-oracle.fun, abs=1e-3)
    np.testing.assert_allclose(theta[0], oracle.x, atol=2e-3)
    assert variance[0] == pytest.approx(np.linalg.inv(-approx_hess(oracle.x, loglik))[1, 1], rel=0.01)


def test_spline_basis_matches_scipy():
    x, basis = np.linspace(-1, 5, 50), np.empty((7, 50))
    evaluate_basis(x, np.array([-1.0, 5.0]), basis)
    knots = -1 + 1.5 * np.arange(-3, 8)
    np.testing.assert_allclose(basis.T, BSpline.design_matrix(x, knots, 3).toarray(), atol=1e-12)


@pytest.mark.parametrize(("n", "n_rare"), [(60, 3), (200, 4), (1500, 40)])
def test_logistic_fits_converge_for_a_rare_group(n, n_rare):
    """With two groups, the fitted probabilities are the groups' own prevalences."""
    is_rare = np.arange(n) < n_rare
    rows = np.vstack([np.ones(n), stats.zscore(is_rare * 1.0)])
    absent = [(few, many) for few in range(1, n_rare) for many in (1, n // 50, n // 10, n // 2)]
    found = np.ones((len(absent), n))
    for taxon, (few, many) in zip(found, absent, strict=True):
        taxon[:few] = taxon[n - many :] = 0
    coef = np.zeros((len(found), 2))
    coef[:, 0] = stats.logistic.ppf(found.mean(axis=1))
    fitted = fit_logistic(found, rows, np.empty((len(found), 0, n)), 1e-6, coef, 1e-8)
    for group in (is_rare, ~is_rare):
        np.testing.assert_allclose(fitted[:, group].mean(axis=1), found[:, group].mean(axis=1), atol=1e-3)
