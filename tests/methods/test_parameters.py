"""`params_` against independent fits of the same models."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import skda
from skda import FlexibleQuasiLikelihood, JointMixtureTobit, ZINQLTester
from skda._methods.regression.columns import Columns

INFERENCES = ["calibrated", "published"]
MODELS = [ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit]


@pytest.fixture
def visits():
    """200 subjects with 3 visits, and a taxon whose presence and abundance follow both columns."""
    rng = np.random.default_rng(0)
    subject = np.arange(600) // 3
    X = pd.DataFrame({"age": rng.normal(50, 10, 600), "x": subject % 2})
    h = rng.normal(size=200)[subject]
    present = rng.random(600) < expit(0.8 * X["x"] + 0.02 * X["age"] + h - 0.5)
    y = present * np.exp(0.5 * X["x"] - 0.03 * X["age"] + 0.5 * h + rng.normal(size=600))
    return X, y, subject


@pytest.mark.parametrize("inference", INFERENCES)
def test_zinql_is_a_logit_and_quantile_regressions(visits, inference):
    X, y, _ = visits
    params = ZINQLTester("x", inference=inference).fit(X, y).params_
    assert params.index.names == ["part", "term"]
    assert list(params.loc["presence"].index) == ["intercept", "age", "x"]
    exog = sm.add_constant(X)
    logit = sm.Logit(y > 0, exog).fit(disp=0)
    expected = np.column_stack([logit.params, logit.bse, logit.conf_int()])
    assert_allclose(params.loc["presence", ["coef", "se", "ci_low", "ci_high"]], expected, atol=1e-4)
    for level in (0.1, 0.25, 0.5, 0.75, 0.9):
        oracle = sm.QuantReg(np.log(y[y > 0]), exog[y > 0]).fit(level, p_tol=1e-9, max_iter=5000)
        assert_allclose(params.loc[f"quantile_{level}", "coef"], oracle.params, atol=2e-3)
        assert_allclose(params.loc[f"quantile_{level}", "se"], oracle.bse, rtol=0.25)


def test_quantile_effects_with_subjects_vary_as_their_standard_errors_say():
    """In this simulation a subject with few positive visits has low counts."""
    studies = [skda.datasets.make_zinql_simulation1(random_state=seed) for seed in range(60)]
    replicates = pd.DataFrame(np.column_stack([study.X[:, 1] for study in studies]), studies[0].obs_names)
    tester = skda.MultiTaxonTester(ZINQLTester(), variable="antibiotics", subject="subject", depth="depth")
    found = tester.fit(replicates, metadata=studies[0].obs.assign(depth=10**6)).test()
    assert found["effect"].std() == pytest.approx(found["se"].mean(), rel=0.3)


def test_calibrated_presence_sums_its_scores_by_subject(visits):
    X, y, subject = visits
    found = ZINQLTester("x").fit(X, y, subject=subject).params_.loc["presence"]
    options = {"groups": subject, "use_correction": False}
    oracle = sm.Logit(y > 0, sm.add_constant(X)).fit(disp=0, cov_type="cluster", cov_kwds=options)
    assert_allclose(found[["coef", "se"]].T, [oracle.params, oracle.bse], atol=1e-4)


def test_published_presence_maximises_the_mixed_likelihood(visits):
    X, y, subject = visits
    model = ZINQLTester("x", inference="published").fit(X, y, subject=subject)
    found = model.params_.loc["presence"]
    h = np.linspace(-6, 6, 61)

    def minus_loglik(theta):
        eta = (sm.add_constant(X).to_numpy() @ theta[:3])[:, None] + theta[3] * h
        by_subject = expit(np.where(y > 0, 1, -1)[:, None] * eta).reshape(200, 3, -1).prod(axis=1)
        return -np.log(by_subject @ stats.norm.pdf(h)).sum()

    best = optimize.minimize(minus_loglik, [0, 0, 0, 1.0]).x
    assert_allclose(found["coef"], best, atol=1e-3)
    assert_allclose(found["se"], np.diag(np.linalg.inv(approx_hess(best, minus_loglik))) ** 0.5, rtol=5e-3)
    assert found.loc["x", "coef"] == pytest.approx(model.summary().loc["presence", "effect"], abs=1e-3)


def tobit_loglik(theta, X, y, binary):
    """Equation 4 for each sample, with the integral by the midpoint rule."""
    a0, b, a1, a2, *noise, g0, g1, sigma, d0, d1 = theta
    d, z, u, depth = X.to_numpy().T[:, :, None]
    y = y.to_numpy()[:, None]

    def outcome(eta):
        return expit((2 * d - 1) * eta) if binary else stats.norm.pdf(d, eta, noise[0])

    def joint(t):
        return (
            np.exp(-0.5 * ((t - g0 - g1 * u) / sigma) ** 2) / sigma / 2.5066283 * outcome(a0 + b * z + a1 * t)
        )

    w = expit(d0 + d1 * u)
    log_value = np.log(np.maximum(y, y[y > 0].min()) / depth)
    censored = joint(log_value - np.arange(0.025, 9, 0.05)).sum(axis=1, keepdims=True) * 0.05
    zero = w * outcome(a0 + b * z + a2) + (1 - w) * censored
    return np.log(np.where(y > 0, (1 - w) * joint(log_value), zero)).ravel()


@pytest.mark.parametrize("binary", [True, False])
def test_tobit_maximises_its_likelihood(binary):
    X, y = skda.datasets.make_tobit_simulation(150, absent=0.3, absence_effect=1.0)
    subject = np.arange(150) // 2
    if not binary:
        X["outcome"] = 10 + 3 * X["outcome"] + np.random.default_rng(0).normal(size=150)
    parts = {"outcome_covariates": ["z"], "abundance_covariates": ["u"], "zero_covariates": ["u"]}
    model = JointMixtureTobit("outcome", inference="published", **parts).fit(
        X, y, depth="depth", subject=subject
    )
    found = model.params_

    def minus_loglik(theta):
        return -tobit_loglik(theta, X, y, binary).sum()

    best = optimize.minimize(minus_loglik, found["coef"] + 0.3 * found["se"], tol=1e-3).x
    assert (abs(found["coef"] - best) < 0.01 * found["se"]).all()
    scores = approx_fprime(best, tobit_loglik, args=(X, y, binary), centered=True)
    influence = np.linalg.solve(approx_hess(best, minus_loglik), (scores[::2] + scores[1::2]).T)
    assert_allclose(found["se"], np.linalg.norm(influence, axis=1), rtol=0.01)

    assert model.score(X, y) == pytest.approx(model.loglik_ / 150)
    assert model.score(X[:40], y[:40]) == pytest.approx(
        tobit_loglik(best, X, y, binary)[:40].mean(), abs=1e-3
    )
    outcomes = np.array([0, 1]) if binary else np.linspace(0, 24, 49)
    likelihood = np.exp([tobit_loglik(best, X.assign(outcome=d), y, binary) for d in outcomes])
    expected = outcomes @ likelihood / likelihood.sum(axis=0)
    assert_allclose(model.predict_outcome(X.drop(columns="outcome"), y), expected, atol=5e-3)

    # The mean given the outcome weighs each count by its likelihood, a density of log abundance.
    few, least = X[:3], y[y > 0].min()
    counts = least * np.exp(np.append(np.arange(0.01, 12, 0.02), 0))
    for (_, row), predicted in zip(few.iterrows(), model.predict(few), strict=True):
        repeated = pd.DataFrame([row] * (len(counts) + 1))
        *density, _, zero = np.exp(tobit_loglik(best, repeated, pd.Series([*counts, 0.0]), binary))
        mass = 0.02 * np.array(density)
        assert predicted == pytest.approx(mass @ counts[:-1] / (mass.sum() + zero), rel=5e-3)


@pytest.mark.parametrize("model", MODELS)
def test_parameters_follow_the_units_of_the_columns(model, visits):
    X, y, subject = visits
    years = model("x").fit(X, y, subject=subject).params_
    days = model("x").fit(X.assign(age=X["age"] * 365), y, subject=subject).params_
    per_day = np.where(years.index.get_level_values("term") == "age", 365, 1)[:, None]
    assert_allclose(days * per_day, years, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_strata_are_adjusted_for(model, visits):
    X, y, _ = visits
    site = np.where(np.random.default_rng(1).random(600) < 0.2 + 0.6 * X["x"], "north", "south")
    y = y * np.where(site == "north", 5, 1)
    stratified = model("x").fit(X, y, strata=site).params_.drop("intercept", level="term")
    adjusted = model("x").fit(X.assign(site=site), y).params_
    assert_allclose(stratified, adjusted.loc[stratified.index], atol=5e-3)


def test_what_the_data_do_not_determine_is_missing(visits):
    X, y, _ = visits
    assert ZINQLTester("x").fit(X, y + 1).params_.loc["presence"].isna().all(axis=None)
    assert JointMixtureTobit("x").fit(X, y + 1).params_.loc["zero"].isna().all(axis=None)
    only_treated = ZINQLTester("x").fit(X, y * X["x"]).params_.loc["quantile_0.5", "coef"]
    assert only_treated.isna().to_dict() == {"intercept": True, "age": False, "x": True}
    for model in MODELS:
        absent = model("x").fit(X, 0 * y)
        assert absent.params_.isna().all(axis=None)
        assert not absent.predict(X).any()


def test_separation_gives_a_wide_interval(visits):
    X, y, subject = visits
    params = ZINQLTester("x").fit(X, y * X["x"], subject=subject).params_
    assert params.loc[("presence", "x"), "se"] > 5


def test_a_time_to_event_has_no_parameters(visits):
    X, y, _ = visits
    model = ZINQLTester("Surv(age, x)").fit(X, y)
    assert not hasattr(model, "params_")
    with pytest.raises(ValueError, match="time to event"):
        model.predict(X)


@pytest.mark.parametrize("inference", INFERENCES)
@pytest.mark.parametrize("model", MODELS)
def test_a_table_fits_no_one_taxon_model(model, inference, adata, monkeypatch):
    monkeypatch.delattr(Columns, "__init__")
    tester = skda.MultiTaxonTester(model(inference=inference), variable="group", subject="subject").fit(adata)
    assert (tester.test()["status"] == "ok").sum() >= 7
    with pytest.raises(TypeError, match="takes no arguments"):
        model("group").fit(adata, "t0")
