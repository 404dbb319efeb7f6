"""A numeric variable is tested by its order, and its effect is per unit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import FlexibleQuasiLikelihood, MultiTaxonTester, OmnibusTester
from skda._design.variables.normal_scores import normal_scores


def test_normal_scores_average_over_ties_and_leave_gaps():
    quantiles = stats.norm.ppf((np.arange(4) + 0.5) / 4)
    found = normal_scores(np.array([[7, np.nan, -1, 7, 90], [np.nan] * 5, [2.0] * 5]))
    np.testing.assert_allclose(found[0], [0, np.nan, quantiles[0], 0, quantiles[3]], atol=1e-12)
    assert np.isnan(found[1]).all()
    np.testing.assert_allclose(found[2], 0, atol=1e-12)


@pytest.mark.parametrize("lowest", [-129, -128, 0, 0.5, 124, 125, 126, 255, 1e12])
def test_normal_scores_are_the_same_whether_or_not_values_fit_in_a_byte(lowest):
    genotypes = np.random.default_rng(0).choice([0, 1, 2, np.nan], (4, 50))
    np.testing.assert_array_equal(normal_scores(lowest + genotypes), normal_scores(genotypes / 7))


@pytest.mark.parametrize("design", ["independent", "between", "within"])
def test_no_monotone_change_of_scale_moves_a_p_value(method, design):
    rng = np.random.default_rng(0)
    subject = np.arange(90) // (1 if design == "independent" else 3)
    x = rng.normal(size=90) if design == "within" else rng.normal(size=90)[subject]
    table = rng.lognormal(0.5 * x[:, None], 1, (90, 12)) * (rng.random((90, 12)) < 0.8)
    sheet = pd.DataFrame({"subject": subject, "age": rng.normal(size=90)})
    tester = MultiTaxonTester(
        method(), variable="x", covariates=["age"], subject="subject", normalization="none"
    )
    plain, skewed, doubled = (
        tester.fit(table, metadata=sheet.assign(x=values)).test() for values in (x, np.exp(3 * x), 2 * x)
    )
    np.testing.assert_allclose(skewed["pvalue"], plain["pvalue"], rtol=1e-6)
    np.testing.assert_allclose(doubled["effect_pvalue"], plain["effect_pvalue"], rtol=1e-6)
    assert not np.allclose(skewed["effect_pvalue"], plain["effect_pvalue"])
    excludes_zero = (skewed["ci_low"] > 0) | (skewed["ci_high"] < 0)
    np.testing.assert_array_equal(excludes_zero, skewed["effect_pvalue"] < 0.05)


@pytest.mark.parametrize("method", [OmnibusTester, FlexibleQuasiLikelihood])
def test_the_effect_is_per_unit_of_a_skewed_variable(method):
    rng = np.random.default_rng(1)
    x = 100 * rng.exponential(size=600)
    found = method().fit(x[:, None], rng.lognormal(0.01 * x, 0.3)).test()
    assert found.effect == pytest.approx(0.01, rel=0.05)


def test_a_skewed_confounder_is_still_adjusted_for():
    rng, pvalues = np.random.default_rng(2), []
    for _ in range(6):
        z = rng.lognormal(size=200)
        logs = np.outer(np.log(z), rng.normal(size=60)) + rng.normal(size=(200, 60))
        sheet = pd.DataFrame({"x": z + rng.normal(0, 0.5, 200), "z": z})
        tester = MultiTaxonTester(variable="x", covariates=["z"], normalization="none")
        pvalues.extend(tester.fit(np.exp(logs), metadata=sheet).pvalues_)
    assert np.mean(np.array(pvalues) < 0.05) < 0.08
