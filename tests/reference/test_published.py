from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, ZINQLTester


def load(name, **options):
    return pd.read_csv(Path(__file__).with_name(f"{name}.tsv"), sep="\t", **options)


@pytest.mark.parametrize("taxon", [f"y{k}" for k in range(1, 9)])
def test_zinql(taxon):
    data, expected = load("zinql_input"), load("zinql_expected", index_col=0).loc[taxon]
    model = ZINQLTester("x", inference="published").fit(
        data[["x", "age"]], data[taxon], subject=data["subject"]
    )
    minp = model.test()
    for name, pvalue in expected.filter(like="quantile").items():
        assert minp.components[name] == pytest.approx(pvalue, rel=1e-5)
    if (data[taxon] > 0).all():
        assert "presence" not in minp.components
    else:
        assert minp.components["presence"] == pytest.approx(expected["presence"], rel=0.01)
    assert model.summary().loc["cauchy", "pvalue"] == pytest.approx(expected["cauchy"], rel=0.01)
    if expected["minp"] > 1e-3:
        # The reference came from a million draws, so it has a standard error of its own.
        assert (
            abs(minp.pvalue - expected["minp"])
            < 0.01 * expected["minp"] + 3 * (expected["minp"] / 1e6) ** 0.5
        )
    else:
        smallest = min(minp.components.values())
        assert smallest < minp.pvalue <= len(minp.components) * smallest


#: The paper's four distributions: how to draw each at a mean, and its variance there.
DISTRIBUTIONS = {
    "negbin": (lambda rng, mu: rng.negative_binomial(2, 2 / (2 + mu)), lambda mu: mu + mu**2 / 2),
    "poisson": (lambda rng, mu: rng.poisson(mu), lambda mu: mu),
    "gamma": (lambda rng, mu: rng.gamma(mu**1.5, mu**-0.5), np.sqrt),
    "pareto": (lambda rng, mu: 0.6 * mu * (1 + rng.pareto(2.5, len(mu))), lambda mu: 0.8 * mu**2),
}


@pytest.mark.parametrize("taxon", DISTRIBUTIONS)
def test_quasi_likelihood(taxon):
    data, expected = load("fql_input"), load("fql_expected", index_col=[0, 1]).loc[taxon]
    model = FlexibleQuasiLikelihood("x", inference="published")
    found = model.fit(data[["x", "z"]], data[taxon], depth=data["depth"]).summary().loc[expected.index]
    errors, tolerance = (1.5, 0.5) if taxon == "pareto" else (0.6, 0.15)
    assert (abs(found["effect"] - expected["estimate"]) < errors * expected["se"]).all()
    np.testing.assert_allclose(found["se"], expected["se"], rtol=tolerance)
    np.testing.assert_allclose([model.intercept_, *model.coef_], found["effect"], rtol=1e-8)
    np.testing.assert_allclose(model.params_.loc["mean", ["coef", "se"]], found[["effect", "se"]], rtol=1e-5)

    # Those means span too little to tell one variance function from another, so these span far more.
    draw, variance = DISTRIBUTIONS[taxon]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 9, 10_000)})
    model.fit(X, draw(rng, np.exp(X["x"])))
    ends = np.exp([2.0, 8.0])
    power, true_power = (np.diff(np.log(v(ends)))[0] / 6 for v in (model.variance, variance))
    assert power == pytest.approx(true_power, abs=0.25)  # without the spline it is 1.5


@pytest.mark.parametrize("case", [1, 2, 3])
def test_tobit(case):
    data = load("mtobit_input").query("case == @case")
    expected = load("mtobit_expected", index_col=0).loc[case]
    model = JointMixtureTobit(
        "disease",
        outcome_covariates=["z"],
        abundance_covariates=["u"],
        zero_covariates=[],
        inference="published",
    ).fit(data[["disease", "z", "u"]], data["count"], depth=data["depth"])
    assert model.loglik_ == pytest.approx(expected["loglik"], abs=1e-3)
    assert model.test().effect == pytest.approx(expected["a1"], abs=1e-3)
    assert model.test().se == pytest.approx(expected["se_a1"], rel=0.01)
    assert model.sigma_ == pytest.approx(expected["sigma"], abs=1e-3)
    in_order = ["a0", "b_z", "a1", "a2", "g0", "g_u", "sigma", "logit_w"]
    np.testing.assert_allclose(model.params_["coef"], expected[in_order], atol=2e-3)
    assert model.params_.loc[("outcome", "log_abundance"), "se"] == pytest.approx(expected["se_a1"], rel=0.01)
