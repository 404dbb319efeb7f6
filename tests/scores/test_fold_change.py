"""The fold change that counts zeros, and standard errors, against exact answers and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester


@pytest.mark.parametrize("fold", [1 / 300, 0.5, 5])
@pytest.mark.parametrize("variable", ["a", "a:b", "dose"])
def test_without_zeros_a_true_fold_change_is_exact(variable, fold):
    cells = pd.MultiIndex.from_product([[0.0, 1.0], [0.0, 1.0], [0.0, 1.5, 7.0], range(9)])
    X = cells.to_frame(index=False, name=["a", "b", "dose", "replicate"])
    base = np.random.default_rng(0).lognormal(0, 2, 9)[X["replicate"]] * 20 ** X["b"]
    tested = X.eval(variable.replace(":", "*"))
    found = OmnibusTester(variable, covariates=["b"]).fit(X, base * fold**tested).test()
    assert found.effect == pytest.approx(np.log(fold), rel=1e-6)
    assert found.mean_effect == pytest.approx(np.log(fold), rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_it_is_the_root_of_its_equation(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1.5, 90) if seed % 2 else (np.arange(90) < rng.integers(10, 80)) * 1.0
    y = rng.lognormal(0.8 * x / x.std(), 2) * (rng.random(90) < rng.uniform(0.2, 0.9) + 0.1 * (x > x.mean()))
    h, typical = x - x.mean(), 2 * stats.gmean(y[y > 0])
    centre = np.average(x, weights=np.abs(h))
    half_span = h @ x / np.abs(h).sum()
    prior = min(np.average(y == 0, weights=np.abs(h)), 0.5) * half_span**2

    def score(effect):
        return h @ np.log1p(y * np.exp(-effect * (x - centre)) / typical) - prior * effect

    root = optimize.brentq(score, -20 / x.std(), 20 / x.std())
    assert OmnibusTester().fit(x[:, None], y).test().effect == pytest.approx(root, rel=1e-6)


def test_a_loss_of_carriers_is_moderate_at_any_detection_limit():
    rng = np.random.default_rng(1)
    x = np.arange(400) % 2
    abundance = rng.lognormal(-6, 1, 400) * (rng.random(400) < 0.8 - 0.4 * x)
    shallow, deep = (
        OmnibusTester().fit(x[:, None], rng.poisson(abundance * depth), depth=np.full(400, depth)).test()
        for depth in (1e5, 1e9)
    )
    assert shallow.effect == pytest.approx(deep.effect, rel=0.05)
    assert 1 < deep.effect / np.log(0.5) < 2.5


def test_mean_effect_is_the_ratio_of_means_or_poissons_coefficient():
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"x": np.arange(100) % 3 == 0, "z": rng.integers(2, size=100)}).astype(float)
    y = rng.lognormal(X["x"] + X["z"], 2) * (rng.random(100) < 0.6)
    plain = np.log(y[X["x"] == 1].mean() / y[X["x"] == 0].mean())
    assert OmnibusTester().fit(X[["x"]], y).test().mean_effect == pytest.approx(plain, abs=1e-3)
    adjusted = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().params["x"]
    assert OmnibusTester("x").fit(X, y).test().mean_effect == pytest.approx(adjusted, abs=1e-3)


@pytest.mark.parametrize("variable", ["a", "a:b"])
def test_a_fivefold_change_is_recovered_from_sparse_counts(variable):
    rng = np.random.default_rng(2)
    a, b, depth = np.arange(200) % 2, np.arange(200) // 2 % 2, rng.lognormal(9, 0.5, 200)
    change = np.log(5) * (a if variable == "a" else a * b) - 0.5 * b
    means = depth[:, None] * np.exp(rng.normal(-8.5, 1.5, (200, 300)) + change[:, None])
    counts = rng.poisson(means * (rng.random(means.shape) < 0.8))
    metadata = pd.DataFrame({"a": a, "b": b, "depth": depth})
    tester = MultiTaxonTester(variable=variable, covariates=["b"], depth="depth")
    found = tester.fit(counts, metadata=metadata).test()
    assert found["effect"].median() == pytest.approx(np.log(5), rel=0.12)
    assert ((found["ci_low"] < np.log(5)) & (found["ci_high"] > np.log(5))).mean() > 0.88


@pytest.mark.parametrize(("reference", "side", "sign"), [("a", "lower bound", 1), ("b", "upper bound", -1)])
def test_a_taxon_absent_from_one_group_has_a_finite_bound(reference, side, sign):
    group = pd.Series(["a", "b"] * 30, name="group")
    reads = np.random.default_rng(3).poisson(40, 60) * (group == "b") * (np.arange(60) % 3 > 0)
    found = OmnibusTester(reference=reference).fit(group, reads).test()
    assert found.effect_status == side
    assert np.log(40) < sign * found.effect < np.log(1000)
    assert np.isnan(found.mean_effect)
    assert min(sign * found.ci_low, sign * found.ci_high) > 0
    assert np.isfinite([found.se, found.ci_low, found.ci_high]).all()
    assert found.n_present == {"a": 0, "b": 20}


@pytest.mark.parametrize("method", [OmnibusTester, ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit])
@pytest.mark.parametrize("design", ["independent", "between", "within"])
def test_standard_errors_of_large_effects_match_their_spread(method, design):
    rng = np.random.default_rng(4)
    subject = np.arange(180) // (1 if design == "independent" else 3)
    x = np.arange(180) % 2 if design == "within" else subject % 2
    logs = 1.5 * x[:, None] + rng.normal(0, 0.7, (180, 400))[subject] + rng.normal(0, 0.7, (180, 400))
    tester = MultiTaxonTester(method(), variable="x", subject="subject", normalization="none")
    table = np.exp(logs) * (rng.random(logs.shape) < 0.9)
    found = tester.fit(table, metadata=pd.DataFrame({"x": x, "subject": subject})).test()
    spread = stats.median_abs_deviation(found["effect"], scale="normal")
    assert found["se"].median() == pytest.approx(spread, rel=0.22)


def test_the_rank_component_alone_is_wilcoxons_test():
    rng = np.random.default_rng(5)
    x = np.arange(200) < 80
    counts = rng.negative_binomial(0.4, 0.1 / (1 + 0.3 * x[:, None]), (200, 60))
    tester = MultiTaxonTester(OmnibusTester(weights={"rank": 1}), normalization="none").fit(counts, x)
    expected = stats.mannwhitneyu(counts[x], counts[~x], use_continuity=False).pvalue
    np.testing.assert_allclose(np.log(tester.pvalues_), np.log(expected), rtol=0.06, atol=0.02)
