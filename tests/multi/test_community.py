import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.stats import combine_pvalues, kstest, rankdata

import skda
from skda import MultiTaxonTester
from skda._inference.community import community_pvalue


def community(table, sheet, estimator=None, **options):
    options = {"variable": "case"} | options
    return MultiTaxonTester(estimator, **options).fit(table, metadata=sheet).community_test()


@pytest.fixture
def table(simulate, people):
    """A small change in each of many taxa."""
    return simulate(people, {k: 0.25 * (-1) ** k * (people["case"] == "yes") for k in range(20)})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 12))
def test_over_all_labellings_it_keeps_every_level(seed, n_taxa):
    scores = np.random.default_rng(seed).lognormal(size=(7, n_taxa))
    labellings = np.array([np.isin(range(7), chosen) - 3 / 7 for chosen in combinations(range(7), 3)])
    pvalues = np.array([community_pvalue(np.roll(labellings, -k, axis=0) @ scores) for k in range(35)])
    assert all((pvalues <= level).mean() <= level + 1e-12 for level in pvalues)
    assert pvalues.min() <= 2 / 35 + 1e-12


def test_it_sees_many_small_changes_and_one_large_one(simulate, table, people):
    assert community(table, people)["pvalue"].tolist() == pytest.approx([0.001])
    one = simulate(people, {3: 1.0 * (people["case"] == "yes")}, n_taxa=100)
    assert community(one, people)["pvalue"].item() < 0.005
    assert community(simulate(people), people)["pvalue"].item() > 0.05


def test_r2_is_that_of_a_regression_of_ranks(table, people):
    table = table.assign(rest=30_000 - table.drop(columns="rest").sum(axis=1))
    ranks = rankdata(table, axis=0)

    def left(columns):
        rows = pd.get_dummies(people[columns], dtype=float).assign(one=1.0).to_numpy()
        return ((ranks - rows @ np.linalg.lstsq(rows, ranks)[0]) ** 2).sum()

    total = ((ranks - ranks.mean(axis=0)) ** 2).sum()
    found = community(table, people, covariates=["site"])
    assert found["r2"].item() == pytest.approx((left(["site"]) - left(["site", "case"])) / total)
    found = community(table, people, variable="diagnosis")
    assert found["level"].tolist() == ["UC", "healthy"]
    assert found["variable_r2"].tolist() == pytest.approx([1 - left(["diagnosis"]) / total] * 2)


def test_a_confounder_and_repeated_visits_are_allowed_for(simulate, people):
    north = people["site"].isin(["east", "north"]).to_numpy()
    sheet = people.assign(case=np.where(np.arange(120) % 5 == 0, ~north, north), person=np.arange(120) // 5)
    by_site = simulate(sheet, dict.fromkeys(range(10), north))
    assert community(by_site, sheet, subject=False)["pvalue"].item() < 0.01
    assert community(by_site, sheet, covariates=["site"])["pvalue"].item() > 0.05
    sheet["case"] = sheet["person"] % 2
    tables = [simulate(sheet, alike="person", n_taxa=8, seed=seed) for seed in range(20)]
    assert community(tables[0], sheet, subject=False)["pvalue"].item() < 0.01
    pvalues = [community(table, sheet, subject="person")["pvalue"].item() for table in tables]
    assert kstest(pvalues, "uniform").pvalue > 0.01


def test_it_depends_on_neither_the_method_nor_any_order(simulate, people):
    table = simulate(people)
    expected = community(table, people, covariates=["age"])
    shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    for estimator in (None, skda.ZINQLTester(inference="published")):
        found = community(shuffled, people, estimator, covariates=["age"], chunk_size=3)
        assert_frame_equal(found, expected)


def test_it_has_a_row_for_each_cohort_and_subset(table, people):
    pooled = community(table, people, cohort="site").set_index("cohort")
    assert pooled.loc["", "pvalue"] == pytest.approx(combine_pvalues(pooled["pvalue"].iloc[1:]).pvalue)
    assert pooled.loc["", "r2"] == pytest.approx(pooled["r2"].iloc[1:].mean())
    subsets = community(table, people, by="site").set_index("subset")
    east = people["site"] == "east"
    assert subsets.loc["east", "pvalue"] == community(table[east], people[east])["pvalue"].item()


def test_later_changes_to_the_table_change_nothing_and_a_pickle_holds_no_abundances(simulate, people):
    table = simulate(people).astype(float)
    expected = community(table, people)
    tester = MultiTaxonTester(variable="case").fit(table, metadata=people)
    table.iloc[:, :] = 1.0
    copied = pickle.loads(pickle.dumps(tester))
    assert type(copied.results_.analysis().community) is dict
    assert_frame_equal(copied.community_test(), expected)
    assert "Community" in str(tester.summary())
