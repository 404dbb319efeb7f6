"""Small studies."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import MultiTaxonTester, OmnibusTester

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")
DESIGNS = {
    "groups": ({"x": np.arange(12) % 2}, {}),
    "covariate": ({"x": np.arange(16) % 2, "z": np.arange(16) // 2 % 2}, {"covariates": ["z"]}),
    "levels": ({"x": list("abc") * 5}, {}),
    "number": ({"x": np.linspace(0, 1.5, 12)}, {}),
    "cages": ({"x": np.arange(36) // 3 % 2, "unit": np.arange(36) // 3}, {"subject": "unit"}),
    "pairs": ({"x": np.arange(18) % 2, "unit": np.arange(18) // 2}, {"subject": "unit"}),
}


def study(rng, metadata, changed=0, shallow=1.0, drop=3.5):
    """Taxa whose SDs range from 0.3 to 2.5, of which the first have logs that fall by `drop`."""
    n, x = len(metadata), (metadata["x"] == "c" if metadata["x"].dtype.kind not in "if" else metadata["x"])
    x, unit = x.to_numpy(dtype=float), np.asarray(metadata.get("unit", range(n)))
    noise = (rng.normal(size=(n, 120)) + rng.normal(size=(n, 120))[unit]) / np.sqrt(2)
    logs = rng.uniform(-9, -6, 120) + noise * np.exp(rng.uniform(np.log(0.3), np.log(2.5), 120))
    logs[:, :changed] -= drop * x[:, None]
    depth = np.rint(rng.lognormal(10, 0.4, n) * shallow**x)
    counts = rng.poisson(np.exp(logs) * depth[:, None] * (rng.random(logs.shape) < 0.9))
    return counts, metadata.assign(depth=depth)


def fit(counts, metadata, estimator=None, **options):
    return MultiTaxonTester(estimator, variable="x", depth="depth", **options).fit(counts, metadata=metadata)


def test_p_values_are_those_of_the_pooled_relabellings():
    logs, x = np.random.default_rng(0).normal(size=(8, 40)) * np.linspace(0.5, 2, 40), np.arange(8) < 4
    found = MultiTaxonTester(normalization="none").fit(np.exp(logs), x).test()["pooled_log_pvalue"]
    prior = 4 * np.median(logs.var(axis=0, ddof=1))

    def moderated_t(cases):
        a, b = logs[cases], np.delete(logs, cases, axis=0)
        return (a.mean(axis=0) - b.mean(axis=0)) / np.sqrt(4 * (a.var(axis=0) + b.var(axis=0)) + prior)

    pool = np.abs([moderated_t(list(cases)) for cases in combinations(range(8), 4)])
    np.testing.assert_allclose(found, [(pool >= t - 1e-9).mean() for t in pool[0]])


@pytest.mark.parametrize("design", DESIGNS)
def test_borrowing_finds_more_and_keeps_the_fdr(design):
    rng, (columns, options), found = np.random.default_rng(1), DESIGNS[design], []
    drop = {"covariate": 2.5, "cages": 1.7}.get(design, 3.5)
    for _ in range(12):
        data = study(rng, pd.DataFrame(columns), changed=15, drop=drop)
        hits, alone = (
            fit(*data, e, **options).get_support() for e in (None, OmnibusTester(weights={"rank": 1}))
        )
        found.append([hits[:15].mean(), alone[:15].mean(), hits[15:].sum() / max(hits.sum(), 1)])
    recall, rank_recall, fdr = np.mean(found, axis=0)
    assert recall > max(0.2, 2 * rank_recall)
    assert fdr < 0.05 + 2 * stats.sem(found)[2]


@pytest.mark.parametrize("design", ["groups", "cages", "pairs"])
def test_a_shallower_group_gives_no_excess_of_small_p_values(design):
    rng, (columns, options) = np.random.default_rng(2), DESIGNS[design]
    fits = [fit(*study(rng, pd.DataFrame(columns), shallow=1 / 3), **options) for _ in range(25)]
    pvalues = np.concatenate([tester.pvalues_ for tester in fits])
    assert 0.025 < np.mean(pvalues < 0.05) < 0.065
    assert sum(tester.get_support().any() for tester in fits) <= 3


def test_nothing_depends_on_names_order_or_the_reference():
    rng = np.random.default_rng(3)
    counts, metadata = study(rng, pd.DataFrame({"x": np.arange(20) % 2}), changed=15, shallow=0.1)
    expected = fit(counts, metadata)
    assert "deeper samples were subsampled" in expected.design_.depth
    assert "pooled over all tested taxa" in expected.design_.inference
    rows, columns = rng.permutation(20), rng.permutation(120)
    renamed = metadata.iloc[rows].set_axis([f"n{k}" for k in rng.permutation(20)])
    table = pd.DataFrame(counts[rows][:, columns], renamed.index)
    np.testing.assert_allclose(
        fit(table, renamed, reference=1, chunk_size=7).pvalues_, expected.pvalues_[columns], 1e-6
    )


def test_few_taxa_borrow_nothing():
    counts, metadata = study(np.random.default_rng(4), pd.DataFrame({"x": np.arange(10) % 2}), changed=4)
    tester = fit(counts[:, :6], metadata)
    assert "pooled_log_pvalue" not in tester.test()
    assert np.nanmin(tester.pvalues_) > 1 / 252


def test_three_against_three_says_that_it_cannot_discover():
    counts, metadata = study(np.random.default_rng(5), pd.DataFrame({"x": np.arange(6) % 2}), changed=60)
    summary = fit(counts, metadata).summary()
    assert (summary.n_significant, summary.can_discover) == (0, False)
    assert "cannot give a discovery" in str(summary)
    assert summary.top["effect"].abs().is_monotonic_decreasing
    assert "only 3 subjects" in summary.design.cautions[0]
