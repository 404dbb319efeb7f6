"""Null designs in which the variable, the covariates and the taxa's variance are tied together."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import MultiTaxonTester

pytestmark = pytest.mark.filterwarnings("ignore:Depth differs")
N, TAXA, TABLES = 144, 200, 5


def sparse_counts(rng, shift=0.0, present=0.7, depth=None, subject=None):
    """`shift` and `present` may have a value per sample. The last column keeps the depths true."""
    n = N if subject is None else len(subject)
    depth = np.rint(rng.lognormal(9.5, 0.3, n)) if depth is None else depth
    logs = rng.uniform(-10, -7, TAXA) + rng.normal(0, 1.2, (n, TAXA)) + np.reshape(shift, (-1, 1))
    if subject is not None:
        logs += rng.normal(size=(n, TAXA))[subject]
    counts = rng.poisson(
        np.exp(logs) * depth[:, None] * (rng.random(logs.shape) < np.reshape(present, (-1, 1)))
    )
    return np.column_stack([counts, np.maximum(depth - counts.sum(axis=1), 1)])


def numbered_batches(rng):
    batch = np.arange(N) % 6
    odd = np.isin(batch, [0, 2, 5])
    x = rng.random(N) < np.where(odd, 0.8, 0.2)
    return sparse_counts(rng, -2.0 * odd), {"x": x, "batch": batch + 1}, {"covariates": ["batch"]}


def shares_of_unequal_depth(rng):
    x = np.arange(N) % 2
    counts = sparse_counts(rng, depth=np.rint(rng.uniform(8000, 30_000, N) / np.where(x, 5, 1)))
    return (100 * counts / counts.sum(axis=1, keepdims=True)).round(6), {"x": x}, {}


def depth_that_varies_more(rng):
    x = np.arange(N) % 2
    return sparse_counts(rng, depth=np.rint(rng.lognormal(9.5, np.where(x, 1.5, 0.3)))), {"x": x}, {}


def unbalanced_product(rng):
    a = np.arange(N) >= N / 4
    columns = {"a": a, "b": rng.permutation(N) % 2 == 0}
    return sparse_counts(rng, present=np.where(a, 0.15, 0.8)), columns, {"variable": "a:b"}


def two_main_effects(rng):
    a, b = np.arange(N) >= N / 4, rng.permutation(N) >= N / 3
    return sparse_counts(rng, 1 - 1.6 * a - 1.6 * b), {"a": a, "b": b}, {"variable": "a:b"}


def spread_by_site(rng):
    site = np.arange(N) >= N / 3
    columns = {"x": rng.normal(size=N) * np.where(site, 1, 2.5), "site": site}
    return sparse_counts(rng, present=np.where(site, 0.15, 0.8)), columns, {"covariates": ["site"]}


def curved_confounder(rng):
    z = rng.normal(size=N)
    x = z**2 + rng.normal(size=N)
    return sparse_counts(rng, -np.minimum(z**2, 3)), {"x": x, "z": z}, {"covariates": ["z"]}


def confounder_with_a_threshold(rng):
    z = rng.normal(size=N)
    x = rng.random(N) < np.where(z > 0, 0.8, 0.2)
    return sparse_counts(rng, -2.0 * (z > 0)), {"x": x, "z": z}, {"covariates": ["z"]}


def early_dropout(rng):
    subject, visit = np.divmod(np.arange(36 * 5), 5)
    time = (visit + rng.random(len(visit))) * np.where(subject % 2, 0.3, 1)
    counts = sparse_counts(rng, 2 * np.tanh(time) - 2, subject=subject)
    columns = {"group": subject % 2 == 1, "time": time, "subject": subject}
    return counts, columns, {"variable": "group:time", "subject": "subject"}


def visited_once(cases):
    def make(rng):
        subject = np.repeat(np.arange(40), np.where(np.arange(40) < cases, 1, 8))
        columns = {"x": subject < cases, "subject": subject}
        return sparse_counts(rng, subject=subject), columns, {"subject": "subject"}

    return pytest.param(make, id=f"{cases}_seen_once")


DESIGNS = [
    numbered_batches, shares_of_unequal_depth, depth_that_varies_more, unbalanced_product, spread_by_site,
    two_main_effects, curved_confounder, confounder_with_a_threshold, early_dropout,
    visited_once(10), visited_once(20),
]  # fmt: skip


@pytest.mark.parametrize("make", DESIGNS)
def test_p_values_hold(make, method):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(TABLES):
        counts, columns, options = make(rng)
        tester = MultiTaxonTester(method(), **{"variable": "x"} | options)
        pvalues.append(tester.fit(counts, metadata=pd.DataFrame(columns)).pvalues_[:-1])
    pvalues = pd.Series(np.concatenate(pvalues)).dropna()
    assert len(pvalues) > TAXA * TABLES / 2
    for level in (0.05, 0.01, 0.001):
        assert stats.binom.sf((pvalues < level).sum() - 1, len(pvalues), 1.2 * level) > 1e-3
    if make is not two_main_effects:  # which needs two tests to agree; test_interactions.py shows its power
        assert (pvalues < 0.05).mean() > 0.01


def test_a_product_is_tested_where_strata_determine_one_factor():
    rng = np.random.default_rng(1)
    block, b = np.arange(N) // 12, np.arange(N) % 2
    columns = {"a": block % 2 == 0, "b": b == 1, "block": block}
    counts = sparse_counts(rng, -1 + 2.2 * b * (block % 2))
    tester = MultiTaxonTester(variable="a:b", strata="block").fit(counts, metadata=pd.DataFrame(columns))
    assert tester.get_support().sum() > TAXA / 4


def product_with_one_group_seen_once(rng):
    subject = np.repeat(np.arange(40), np.where(np.arange(40) < 20, 1, 4))
    columns = {"a": np.where(subject < 20, "u", "v"), "b": rng.random(len(subject)), "subject": subject}
    return sparse_counts(rng, subject=subject), columns, {"subject": "subject"}


def product_that_depth_follows(rng):
    a, b = np.arange(N) % 2, rng.random(N)
    depth = np.rint(rng.lognormal(9.5 + 3 * (a - 0.5) * (b - 0.5), 0.05))
    return sparse_counts(rng, depth=depth), {"a": np.where(a, "u", "v"), "b": b}, {}


@pytest.mark.parametrize("make", [product_with_one_group_seen_once, product_that_depth_follows])
def test_a_products_reference_changes_only_the_sign(make):
    counts, columns, options = make(np.random.default_rng(0))
    first, second = (
        MultiTaxonTester(variable="a:b", reference=level, **options)
        .fit(counts, metadata=pd.DataFrame(columns))
        .test()
        for level in "uv"
    )
    np.testing.assert_allclose(first["pvalue"], second["pvalue"], rtol=1e-4)
    np.testing.assert_allclose(first["effect"], -second["effect"], atol=1e-4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (numbered_batches, "permutations of the variable among samples"),
        (spread_by_site, "residuals among samples"),
        (unbalanced_product, "each interacting factor"),
        (early_dropout, "sign flips"),
        (curved_confounder, "z was fitted as a curve"),
        (confounder_with_a_threshold, "z was fitted as a straight line with a step at"),
        (shares_of_unequal_depth, "inferred from each sample's smallest values"),
        (depth_that_varies_more, "subsampled, which cost"),
    ],
)
def test_the_summary_says_what_was_done(make, words):
    counts, columns, options = make(np.random.default_rng(0))
    tester = MultiTaxonTester(**{"variable": "x"} | options).fit(counts, metadata=pd.DataFrame(columns))
    assert words in " ".join(str(tester.summary()).split())
