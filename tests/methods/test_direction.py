import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester


def direction(method, alter):
    rng = np.random.default_rng(0)
    x, y = np.arange(300) % 2, rng.lognormal(0, 1.5, 300) * (rng.random(300) < 0.8)
    return method().fit(x[:, None], np.where(x == 1, alter(y, rng.random(300)), y)).test().direction


def test_a_fold_change_has_its_sign(method):
    assert direction(method, lambda y, u: 5 * y) == "up"
    assert direction(method, lambda y, u: y / 5) == "down"


@pytest.mark.parametrize("method", [OmnibusTester, ZINQLTester, JointMixtureTobit])
def test_fewer_but_larger_values_are_mixed(method):
    assert direction(method, lambda y, u: 8 * y * (u < 0.45)) == "mixed"


@pytest.mark.parametrize("method", [OmnibusTester, ZINQLTester])
def test_a_change_of_spread_alone_is_mixed(method):
    assert direction(method, lambda y, u: y**0.3) == "mixed"


@pytest.mark.parametrize("method", [OmnibusTester, ZINQLTester])
def test_a_marker_is_up_though_its_few_controls_have_more(method):
    group, y = pd.Series(["control", "cancer"] * 150, name="group"), np.zeros(300)
    y[1:120:2], y[[0, 2, 4]] = np.random.default_rng(1).lognormal(0, 2, 60), [1.5, 2.5, 4]
    model = method(reference="control").fit(group, y)
    assert model.summary().loc["quantile_0.5", "effect"] < 0
    assert model.test().direction == "up"
    assert method is ZINQLTester or model.test().ci_low > 0


def test_groups_are_summarised_for_every_taxon(counts, meta):
    counts["rare"] = (np.arange(72) == 5) * 9
    found = MultiTaxonTester(variable="arm", subject="subject").fit(counts, metadata=meta).test()
    shares = counts.div(counts.sum(axis=1), axis=0)
    for level, rows in meta.groupby("arm").groups.items():
        np.testing.assert_allclose(found[f"prevalence[{level}]"], (counts.loc[rows] > 0).mean())
        np.testing.assert_array_equal(found[f"n_present[{level}]"], (counts.loc[rows] > 0).sum())
        np.testing.assert_allclose(found[f"mean[{level}]"], shares.loc[rows].mean(), rtol=1e-9)


@pytest.mark.parametrize("sizes", [(6, 18), (4, 8), (12, 36)])
def test_a_small_noisy_group_has_no_direction_unless_it_also_shifts(sizes):
    rng, x = np.random.default_rng(2), np.repeat([1, 0], sizes)
    tables_with_a_direction = shifts_called_up = 0
    for _ in range(12):
        logs = rng.normal(size=(len(x), 100)) * (1 + x[:, None])
        found = MultiTaxonTester(normalization="none").fit(np.exp(logs), x).test()
        tables_with_a_direction += (found["significant"] & (found["direction"] != "mixed")).any()
        logs[:, :10] += 9 * x[:, None]
        found = MultiTaxonTester(normalization="none").fit(np.exp(logs), x).test()
        shifts_called_up += (found["direction"].iloc[:10] == "up").sum()
    assert tables_with_a_direction <= 2
    assert shifts_called_up > 100


def test_an_effect_against_the_ranks_is_mixed():
    x, y = np.arange(200) % 2, np.random.default_rng(3).lognormal(0, 0.3, 200)
    y[1:24:2] *= 1e4
    y[25::2] *= 0.8
    model = OmnibusTester().fit(x[:, None], y)
    assert stats.mannwhitneyu(y[x == 1], y[x == 0], alternative="less").pvalue < 0.05
    assert model.test().effect > 0
    assert model.test().direction == "mixed"
