"""A scan against single fits, and its p-values under the null hypothesis."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skda import DesignWarning, MultiTaxonTester, OmnibusTester, ScanTester
from skda._scan.checks import following_depth
from skda._scan.pairs import benjamini_hochberg

DESIGNS = {
    "independent": {"covariates": ["age"], "subject": False},
    "strata": {"strata": "site", "subject": False},
    "repeated": {"covariates": ["age"], "subject": "subject"},
    "ranks alone": {"estimator": OmnibusTester(weights={"rank": 1}), "subject": "subject"},
}
EFFECTS = ["effect", "se", "ci_low", "ci_high"]


def single_fit(table, sheet, column, **design):
    return MultiTaxonTester(variable=column.name, **design).fit(table, metadata=sheet.join(column)).test()


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_small_pvalues_and_effects_are_those_of_a_single_fit(table, sheet, metabolites, design):
    scan = ScanTester(**design).fit(table, metabolites, metadata=sheet)
    hits = scan.test().set_index(["variable", "taxon"])
    for k, name in enumerate(metabolites):
        single = single_fit(table, sheet, metabolites[name], **design)
        small = single["pvalue"] < 0.01
        expected = stats.norm.isf(single["pvalue"][small] / 2)
        np.testing.assert_allclose(scan.zscores_.loc[name][small].abs(), expected, atol=0.05)
        assert scan.zscores_.loc[name, f"t{k}"] > 3
        found = hits.loc[name]
        np.testing.assert_allclose(found[EFFECTS], single.loc[found.index, EFFECTS], rtol=1e-9)
        assert found.loc[f"t{k}", "direction"] == "up"
    assert tuple(hits.loc[("carrier", "t4"), ["level", "reference"]]) == ("yes", "no")


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
def test_a_variable_that_follows_the_number_of_visits(table, sheet, metabolites):
    kept = (np.arange(160) % 2 == 0) | (metabolites["height"] > 0)
    table, sheet, height = table[kept], sheet[kept], metabolites["height"][kept]
    scan = ScanTester(subject="subject").fit(table, height, metadata=sheet)
    single = single_fit(table, sheet, height, subject="subject")
    np.testing.assert_allclose(scan.pvalues_.iloc[0], single["pvalue"], rtol=0.1)


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize("name", ["butyrate", "carrier"])
@pytest.mark.parametrize("subject", [False, "subject"])
def test_gaps_leave_samples_out_for_that_variable_alone(table, sheet, metabolites, name, subject):
    gappy = metabolites.assign(**{name: metabolites[name].where(np.arange(160) >= 30)})
    whole, scan = (
        ScanTester(subject=subject).fit(table, each, metadata=sheet) for each in (metabolites, gappy)
    )
    pd.testing.assert_frame_equal(scan.pvalues_.drop(name), whole.pvalues_.drop(name), rtol=1e-6)
    assert scan.variables_.loc[name, "n_samples"] == 130
    single = single_fit(table, sheet, gappy[name], subject=subject)
    taxon = single["pvalue"].idxmin()
    pair = scan.test([(name, taxon)]).iloc[0]
    assert pair["zscore"] == pytest.approx(stats.norm.isf(single.loc[taxon, "pvalue"] / 2), abs=0.3)
    assert pair["effect"] == pytest.approx(single.loc[taxon, "effect"], rel=1e-6)


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
def test_products_of_covariates_give_the_variance_of_a_sum_over_all_samples(table, sheet, monkeypatch):
    """The spreads follow age. One is so steep that it meets its lower limit, and one variable has gaps."""
    age = stats.zscore(sheet["age"].to_numpy())[:, None]
    values = np.random.default_rng(0).normal(size=(160, 4)) * np.exp(age * [0.3, 0.5, 2, 0.5])
    values[:10, 3] = np.nan
    scan = ScanTester(covariates=["age"], subject=False)
    found = scan.fit(table, values, metadata=sheet).zscores_
    monkeypatch.setattr("skda._inference.screen._span_of_products", lambda rows, most: rows[:0])
    np.testing.assert_allclose(found, scan.fit(table, values, metadata=sheet).zscores_, atol=1e-5)


def test_a_series_is_tested_as_a_single_fit_tests_it(table, metabolites):
    sheet = pd.DataFrame({"day": np.arange(160.0)}, table.index)
    scan = ScanTester(time="day").fit(table, metabolites[["butyrate"]], metadata=sheet)
    single = single_fit(table, sheet, metabolites["butyrate"], time="day")
    np.testing.assert_allclose(scan.pvalues_.iloc[0], single["pvalue"], rtol=1e-9)


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize("kind", ["skewed", "rare allele", "gaps", "visits"])
def test_null_pvalues_hold_in_the_tail(table, sheet, kind):
    rng = np.random.default_rng(3)
    values = np.exp(2 * rng.normal(size=(160, 1000)))
    if kind == "rare allele":
        values = rng.binomial(2, 0.03, values.shape)
    elif kind == "gaps":
        values[rng.random(values.shape) < 0.4] = np.nan
    elif kind == "visits":
        values *= np.exp(3 * rng.normal(size=(80, 1000))).repeat(2, axis=0)
    scan = ScanTester(covariates=["age"], subject=kind == "visits" and "subject")
    pvalues = scan.fit(table, values, metadata=sheet).pairs_["pvalue"]
    assert 0.6 < (pvalues < 0.01).mean() / 0.01 < 1.3
    assert (pvalues < 0.001).mean() / 0.001 < 1.6
    assert pvalues.min() > 1e-7


def test_variables_that_follow_depth_make_no_hits():
    rng = np.random.default_rng(4)
    trait = rng.normal(size=(300, 1))
    shares = np.exp(rng.normal(size=(300, 40)) + np.append(np.full(39, -8.0), 0))
    counts = rng.poisson(shares / shares.sum(axis=1, keepdims=True) * 4000 * np.exp(0.7 * trait))
    variables = np.hstack([trait + rng.normal(size=(300, 20)), rng.normal(size=(300, 20))])
    scan = ScanTester().fit(counts, variables)
    assert stats.spearmanr(variables[:, 0], (counts > 0).sum(axis=1)).pvalue < 1e-10
    assert (scan.variables_["depth_quantile"][:20] < 1).all()
    assert (scan.variables_["depth_quantile"][20:] == 1).mean() > 0.7
    assert scan.pvalues_.min(axis=None) > 1e-5
    assert "brought down" in scan.design_.depth


def test_only_imbalance_beyond_chance_counts():
    chance = stats.halfnorm.ppf((np.arange(1000) + 0.5) / 1000)
    assert not following_depth(chance).any()
    assert following_depth(np.append(chance, [6.0, np.nan])).nonzero()[0].tolist() == [1000]
    left = 1.5 * chance[~following_depth(1.5 * chance)]
    assert np.mean(left**2) < 1.4


@pytest.mark.parametrize("seed", range(3))
def test_benjamini_hochberg_is_scipys(seed, monkeypatch):
    monkeypatch.setattr("skda._scan.pairs._STEP", 64)
    rng = np.random.default_rng(seed)
    pvalues = (rng.random(500) ** (1 + 2 * seed)).round(3)
    found = benjamini_hochberg(np.append(pvalues, np.nan), 500)
    np.testing.assert_allclose(found, np.append(stats.false_discovery_control(pvalues), np.nan))


@pytest.mark.parametrize("correction", ["fdr_bh", "bonferroni", None])
def test_qvalues_of_kept_pairs_are_over_all_pairs(table, metabolites, correction):
    whole = ScanTester(correction=correction, alpha=0.01).fit(table, metabolites).pairs_
    scan = ScanTester(correction=correction, alpha=0.01, max_pvalue=0.2).fit(table, metabolites)
    pd.testing.assert_frame_equal(scan.pairs_, whole.query("pvalue <= 0.2").reset_index(drop=True), rtol=1e-4)
    assert scan.n_tested_ == len(whole)
    assert scan.pvalues_.count().sum() == len(scan.pairs_)


def test_hits_that_are_not_kept_are_warned_of(table, metabolites):
    with pytest.warns(DesignWarning, match="max_pvalue"):
        scan = ScanTester(max_pvalue=1e-300).fit(table, metabolites)
    assert scan.test().empty
    pair = scan.test([("butyrate", "t0")]).iloc[0]
    assert np.isnan(pair["pvalue"])
    assert pair["effect"] > 0
    assert "0 significant" in str(scan.summary())


def test_a_direction_does_not_depend_on_which_pairs_are_asked_for():
    """Six taxa change in spread, with shifts on both sides of what convinces among 200."""
    rng = np.random.default_rng(5)
    group = np.arange(160) % 2
    logs = rng.normal(size=(160, 200))
    scores = stats.norm.ppf((np.arange(160) // 2 + 0.5) / 80)
    logs[:, :6] = (scores * (0.5 + group))[:, None] + np.outer(group, [0.3, 0.5, 0.55, 0.6, 0.65, 1])
    counts = pd.DataFrame(rng.poisson(2000 * np.exp(logs))).add_prefix("t")
    counts["rest"] = 10**7 - counts.sum(axis=1)
    scan = ScanTester().fit(counts, pd.DataFrame({"group": group}))
    pairs = [("group", taxon) for taxon in counts]
    together = scan.test(pairs)["direction"][:6].tolist()
    assert set(together) == {"up", "mixed"}
    assert [scan.test([pair]).loc[0, "direction"] for pair in pairs[:6]] == together
    single = MultiTaxonTester(variable="group").fit(counts, metadata=pd.DataFrame({"group": group})).test()
    assert all(ours in ("mixed", single.loc[f"t{k}", "direction"]) for k, ours in enumerate(together))


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize("time", [None, "day"])
def test_a_variable_near_a_covariate_is_aliased_or_tested_in_any_order_of_samples(table, time):
    rng = np.random.default_rng(6)
    table = table.iloc[:40, -6:]
    metadata = pd.DataFrame({"age": rng.uniform(20, 70, 40), "day": np.arange(40.0)}, table.index)
    noise = np.outer(rng.normal(size=40), np.logspace(-8, -3, 16))
    variables = pd.DataFrame(metadata[["age"]].to_numpy() + noise, table.index)
    scan = ScanTester(covariates=["age"], time=time)
    status = scan.fit(table, variables, metadata=metadata).variables_["status"].tolist()
    assert list(dict.fromkeys(status)) == ["aliased with covariates", "ok"]
    assert status == sorted(status)
    assert scan.fit(table[::-1], variables, metadata=metadata).variables_["status"].tolist() == status
