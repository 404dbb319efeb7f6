"""The fold change that counts zeros, and standard errors, against exact answers and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester


def test_without_zeros_it_is_the_hodges_lehmann_shift():
    rng = np.random.default_rng(0)
    x = np.arange(120) % 3 == 0
    logs = 1.3 * x + rng.standard_t(4, 120)
    shift = np.median(np.subtract.outer(logs[x], logs[~x]))
    assert OmnibusTester().fit(x[:, None], np.exp(logs)).test().effect == pytest.approx(shift, abs=0.03)


def test_it_solves_gehans_equation():
    rng = np.random.default_rng(1)
    x, depth = rng.normal(size=150), rng.lognormal(8, 1, 150)
    reads = rng.poisson(depth * np.exp(-8 + 0.7 * x + rng.normal(0, 1.5, 150)))
    covariates = np.column_stack([np.ones(150), np.log(depth)])
    free = x - covariates @ np.linalg.lstsq(covariates, x)[0]

    def score(shift):
        logs = np.log(np.maximum(reads, 0.5) / depth) - shift * x
        return (np.subtract.outer(free, free) * np.greater.outer(logs, logs))[reads > 0].sum()

    assert 0.2 < np.mean(reads == 0) < 0.6
    found = OmnibusTester().fit(x[:, None], reads, depth=depth).test()
    assert found.effect == pytest.approx(optimize.brentq(score, -3, 3), abs=0.2 * found.se)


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
    assert np.log(40) < sign * found.effect < np.log(200)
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
