"""Null p-values on sparse, heavy-tailed counts, where the published tests fail."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester

METHODS = [ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit, OmnibusTester]
DESIGNS = ["unbalanced", "confounded", "depth", "continuous", "levels", "between", "within", "interaction"]
TABLES, TAXA = 12, 250


def null_study(design, rng):
    """No taxon depends on x given z. Visits drift in time, so they are not exchangeable."""
    m, visits = (24, 5) if design in ("between", "within", "interaction") else (60, 1)
    subject, time = np.divmod(np.arange(m * visits), visits)
    z, group = rng.normal(size=m)[subject], rng.permutation(m)[subject] < m / 2
    switch = (time >= rng.integers(1, 5, m)[subject]) ^ (rng.random(m) < 0.5)[subject]
    x = {
        "unbalanced": rng.permutation(m)[subject] < m / 4,
        "confounded": z + rng.logistic(size=m)[subject] > 0,
        "continuous": rng.lognormal(size=m)[subject],
        "levels": np.array(list("aaabbc"))[rng.permutation(m)[subject] % 6],
        "within": switch,
    }.get(design, group)
    depth = rng.lognormal(9, 0.6, len(z)) * np.where(group & (design == "depth"), 0.5, 1)
    drift = rng.standard_t(3, (m, visits, TAXA)).cumsum(axis=1).reshape(-1, TAXA) / np.sqrt(visits)
    logs = rng.uniform(-10, -6, TAXA) + np.outer(z, rng.normal(0, 0.5, TAXA)) + 1.5 * drift
    counts = rng.poisson(np.exp(np.minimum(logs, -1)) * depth[:, None] * (rng.random(logs.shape) < 0.7))
    return counts, pd.DataFrame({"x": x, "z": z, "time": time, "subject": subject, "depth": depth})


def null_results(estimator, design):
    rng = np.random.default_rng(DESIGNS.index(design))
    variable = "x:time" if design == "interaction" else "x"
    tester = MultiTaxonTester(
        estimator, variable=variable, covariates=["z"], subject="subject", depth="depth"
    )
    studies = (null_study(design, rng) for _ in range(TABLES))
    return pd.concat([tester.fit(counts, metadata=metadata).test() for counts, metadata in studies])


def too_many(pvalues, level):
    """Whether there are more under `level` than a true rate of 1.2 times the level could explain."""
    return stats.binom.sf((pvalues < level).sum() - 1, pvalues.count(), 1.2 * level) < 1e-3


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", METHODS)
def test_default_p_values_hold(method, design):
    found = null_results(method(), design)
    found = found[found["prevalence"] >= 0.1]
    assert found["pvalue"].notna().mean() > 0.99
    assert not any(too_many(found["pvalue"], level) for level in (0.05, 0.01, 0.001))
    assert (found["pvalue"] < 0.05).mean() > 0.02


@pytest.mark.parametrize(
    ("method", "design"),
    [(method, "interaction") for method in METHODS[:3]] + [(method, "continuous") for method in METHODS[1:3]],
)
def test_published_p_values_fail_the_same_check(method, design):
    assert too_many(null_results(method(inference="published"), design)["pvalue"], 0.001)


@pytest.mark.parametrize("paired", [False, True])
def test_p_values_are_near_the_exact_permutation_tests(paired):
    rng = np.random.default_rng(0)
    x, subject = np.arange(32) % 2, np.arange(32) // (2 if paired else 1)
    y = np.exp(0.4 * x + rng.normal(size=32))
    found = JointMixtureTobit().fit(x[:, None], y, subject=subject).test().pvalue
    exact = stats.permutation_test(
        (np.log(y[x == 0]), np.log(y[x == 1])),
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        permutation_type="samples" if paired else "independent",
        n_resamples=200_000,
        random_state=0,
    )
    assert 2e-4 < exact.pvalue < 0.05
    assert found == pytest.approx(exact.pvalue, rel=0.25)


@pytest.mark.parametrize("method", METHODS)
def test_small_p_values_have_no_floor(method):
    rng = np.random.default_rng(0)
    x = np.arange(600) % 2
    assert 0 < method().fit(x[:, None], np.exp(3 * x + rng.normal(size=600))).test().pvalue < 1e-30
