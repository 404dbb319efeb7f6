"""Effects against other software, and intervals against the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(2, size=401) * 1.0, "age": rng.normal(50, 10, 401)})
    present = rng.random(401) < 0.55 + 0.25 * X["x"]
    return X, present * np.exp(0.8 * X["x"] + 0.02 * X["age"] + rng.normal(size=401))


@pytest.mark.parametrize("inference", ["calibrated", "published"])
def test_zinql_effects_are_regression_coefficients(study, inference):
    X, y = study
    levels = (0.137, 0.513, 0.871)  # no group's size times these is whole, so each solution is unique
    found = ZINQLTester("x", quantiles=levels, inference=inference).fit(X, y).summary()["effect"]
    exog = sm.add_constant(X)
    assert found["presence"] == pytest.approx(sm.Logit(y > 0, exog).fit(disp=0).params["x"], rel=0.005)
    for level in levels:
        oracle = sm.QuantReg(np.log(y[y > 0]), exog[y > 0]).fit(level, p_tol=1e-9, max_iter=5000)
        assert found[f"quantile_{level}"] == pytest.approx(oracle.params["x"], abs=2e-3)


def test_published_presence_without_subjects_is_the_likelihood_ratio_test(study):
    X, y = study
    full, null = (sm.Logit(y > 0, sm.add_constant(X[names])).fit(disp=0) for names in (["x", "age"], ["age"]))
    found = ZINQLTester("x", inference="published").fit(X, y).test().components["presence"]
    assert found == pytest.approx(chi2.sf(2 * (full.llf - null.llf), 1), rel=1e-4)


def test_quasi_likelihood_with_two_means_gives_their_ratio_and_robust_error(study):
    X, y = study
    model = FlexibleQuasiLikelihood(inference="published").fit(X[["x"]], y)
    oracle = sm.GLM(y, sm.add_constant(X["x"]), sm.families.Poisson()).fit(cov_type="HC0")
    assert model.test().effect == pytest.approx(oracle.params["x"], rel=1e-3)
    assert model.test().se == pytest.approx(oracle.bse["x"], rel=1e-3)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_variance_function_finds_the_true_one(power):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 4000)
    mean = np.exp(1 + x)
    y = rng.gamma(mean ** (2 - power) / 0.3, 0.3 * mean ** (power - 1))
    grid = np.exp([1.5, 3, 4.5])
    np.testing.assert_allclose(
        FlexibleQuasiLikelihood().fit(x[:, None], y).variance(grid), 0.3 * grid**power, 0.2
    )


@pytest.mark.parametrize("binary", [True, False])
def test_tobit_without_zeros_is_a_regression_on_log_abundance(binary):
    rng = np.random.default_rng(2)
    t = rng.normal(-4, 2, 300)
    outcome = 0.4 * t + rng.logistic(size=300)
    outcome = (outcome > -1.6) * 1.0 if binary else outcome
    oracle = (sm.Logit if binary else sm.OLS)(outcome, sm.add_constant(t)).fit(cov_type="HC0", disp=0)
    result = JointMixtureTobit(inference="published").fit(outcome[:, None], np.exp(t)).test()
    assert (result.effect, result.se) == pytest.approx((oracle.params[1], oracle.bse[1]), rel=1e-3)


def test_tobit_tells_structural_zeros_from_censored_ones():
    rng = np.random.default_rng(3)
    depth, absent = rng.lognormal(8, 1.5, 600), rng.random(600) < 0.25
    latent = rng.normal(-6.5, 1, 600)
    counts = np.exp(latent) * depth * ~absent
    counts[counts < 1] = 0
    model = JointMixtureTobit(inference="published").fit(rng.integers(2, size=(600, 1)), counts, depth=depth)
    chance, zero = model.structural_zero_proba_, counts == 0
    assert (chance[~zero] == 0).all()
    assert chance.mean() == pytest.approx(absent.mean(), abs=0.04)
    assert chance[absent].mean() > chance[zero & ~absent].mean() + 0.25
    np.testing.assert_allclose(model.latent_log_abundance_[~zero], latent[~zero])
    assert (model.latent_log_abundance_[zero] < model.log_detection_limit_[zero]).all()


@pytest.mark.parametrize("estimator", [OmnibusTester(), FlexibleQuasiLikelihood()], ids=type)
@pytest.mark.parametrize("design", ["independent", "between", "within"])
def test_intervals_cover_a_true_effect(estimator, design):
    rng = np.random.default_rng(4)
    subject = np.repeat(np.arange(60), 1 if design == "independent" else rng.integers(2, 7, 60))
    x = rng.integers(2, size=len(subject)) if design == "within" else subject % 2
    logs = 0.5 * x[:, None] + rng.normal(0, 0.7, (60, 600))[subject] + rng.normal(0, 0.5, (len(x), 600))
    tester = MultiTaxonTester(estimator, variable="x", subject="subject", normalization="none")
    table = np.exp(logs) * (rng.random(logs.shape) < 0.85)
    found = tester.fit(table, metadata=pd.DataFrame({"x": x, "subject": subject})).test()
    assert found["effect"].mean() == pytest.approx(0.5, abs=0.04)
    assert 0.92 < ((found["ci_low"] < 0.5) & (found["ci_high"] > 0.5)).mean() < 0.995


@pytest.mark.parametrize(
    ("driver", "alter"),
    [
        ("presence", lambda y, rng: y * (rng.random(len(y)) < 0.3)),
        ("spread", lambda y, rng: np.where(y > 0, y**0.25, 0)),
    ],
)
def test_omnibus_names_what_drove_it(driver, alter):
    rng = np.random.default_rng(5)
    x, y = np.arange(200) % 2, rng.lognormal(0, 1.5, 200) * (rng.random(200) < 0.8)
    result = OmnibusTester().fit(x[:, None], np.where(x == 1, alter(y, rng), y)).test()
    assert result.pvalue < 1e-5
    assert result.driver == driver


def test_omnibus_with_one_weight_is_that_component(study):
    result = OmnibusTester("x", weights={"location": 2}).fit(*study).test()
    assert result.pvalue == pytest.approx(result.components["location"])
