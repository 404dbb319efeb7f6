import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from skda import DesignWarning, MultiTaxonTester
from skda._inference.intervals import tested as as_test
from skda._multi.pooling import heterogeneity, pool_effects, sum_deviates


@pytest.fixture
def table(people, simulate):
    """t0 rises everywhere, and t1 in the east alone."""
    case = people["case"] == "yes"
    return simulate(people, {0: 1.0 * case, 1: 3 * (case & (people["site"] == "east"))}, alike="site")


def pooled(table, metadata, *estimator, **options):
    options = {"variable": "case", "cohort": "site"} | options
    return MultiTaxonTester(*estimator, **options).fit(table, metadata=metadata)


def test_with_wald_statistics_the_arithmetic_is_the_textbooks():
    rng = np.random.default_rng(0)
    effects, errors = rng.normal(1, 2, (6, 1)), rng.uniform(0.2, 0.4, (6, 1))
    z = sum_deviates(effects / errors, errors**-2)
    assert_allclose(
        2 * stats.norm.sf(z),
        2 * stats.combine_pvalues(stats.norm.sf(effects / errors), "stouffer", 1 / errors)[1],
    )
    common, _ = pool_effects(as_test(z), effects, errors, errors**-2)
    expected = combine_effects(effects[:, 0], errors[:, 0] ** 2)
    assert_allclose([common.effect[0], common.se[0]], [expected.mean_effect_fe, expected.sd_eff_w_fe])
    assert_allclose([common.ci_low[0], common.ci_high[0]], expected.conf_int(use_t=False)[0])
    i2, pvalue = heterogeneity(common, effects, errors, effects / errors, np.zeros((6, 1)))
    assert_allclose([i2[0], pvalue[0]], [expected.i2, stats.chi2.sf(expected.q, 5)])


def test_a_bound_with_a_tiny_error_does_not_dominate():
    effects, errors, bounds = np.array([[1, 1, 1, 9], [0.5, 0.5, 0.5, 0.01], [0, 0, 0, 1]])[..., None]
    common, side = pool_effects(as_test(np.array([5.0])), effects, errors, np.ones((4, 1)), bounds)
    assert (common.effect[0], side[0]) == pytest.approx((3, 0))


def test_a_shared_change_is_told_from_one_cohorts(method, table, people):
    run = pooled(table, people, method(), covariates=["age"])
    found = run.test()
    assert (
        found.loc["t0", "worst_leave_one_out_pvalue"] < 0.01 < found.loc["t1", "worst_leave_one_out_pvalue"]
    )
    assert found.loc["t0", "heterogeneity_pvalue"] > 0.05
    if (
        method.__name__ != "JointMixtureTobit"
    ):  # its effect is a log odds ratio, which separation leaves vague
        assert found.loc["t1", "heterogeneity_pvalue"] < 0.01
        assert found.loc["t0", "ci_low"] < 1 < found.loc["t0", "ci_high"]
    known = found.dropna(subset="effect")
    assert ((known["ci_low"] * known["ci_high"] > 0) == (known["effect_pvalue"] < 0.05)).all()
    east = people["site"] == "east"
    alone = MultiTaxonTester(method(), variable="case", covariates=["age"], min_prevalence=0)
    alone.fit(table[east], metadata=people[east])
    assert_allclose(
        run.test(cohort="east")[["pvalue", "effect"]], alone.test()[["pvalue", "effect"]], rtol=1e-6
    )


def test_the_worst_pvalue_is_that_of_a_run_without_a_cohort(table, people):
    reruns = [
        pooled(table[keep := people["site"] != site], people[keep]).pvalues_
        for site in people["site"].unique()
    ]
    assert_allclose(
        pooled(table, people).test()["worst_leave_one_out_pvalue"], np.max(reruns, axis=0), rtol=1e-6
    )


def test_what_one_cohort_lacks_is_tested_in_the_rest(table, people):
    west = people["site"] == "west"
    table.loc[west, "t0"] = 0
    people.loc[west, "age"] = np.nan
    people.loc[west & (people["diagnosis"] == "UC"), "diagnosis"] = "CD"
    run = pooled(table, people, variable=["case", "diagnosis"], covariates=["age"], reference="healthy")
    long = run.associations()
    assert run.design_.n_samples == 120
    rows = long[long["cohort"] == ""].set_index(["level", "taxon"])
    assert rows.loc[("yes", "t0"), "significant"]
    assert list(rows.loc[[("yes", "t0"), ("CD", "t2"), ("UC", "t2")], "n_cohorts"]) == [3, 4, 3]
    assert run.test(cohort="west").loc["t0", "status"] == "absent"
    assert run.test(variable="diagnosis")["pvalue"].notna().all()
    assert long.loc[long["cohort"] != "", "qvalue_all"].isna().all()


def test_a_cohort_of_cases_alone_is_left_out(table, people):
    rest = people["site"] != "west"
    people.loc[~rest, "case"] = "yes"
    with pytest.warns(DesignWarning, match="'west' were left out"):
        run = pooled(table, people)
    assert run.cohorts_ == ["east", "north", "south"]
    assert_allclose(run.pvalues_, pooled(table[rest], people[rest]).pvalues_)
    with pytest.raises(ValueError, match="No cohort can test"):
        pooled(table, people.assign(case=rest))
    with pytest.raises(ValueError, match="two cohorts or more"):
        pooled(table, people.assign(site="one"))


def test_each_cohort_has_its_own_kind_of_values(table, people):
    east, mixed = people["site"] == "east", table.astype(float)
    mixed[east] = 100 * table[east].div(table[east].sum(axis=1), axis=0)
    run = pooled(mixed, people)
    assert run.design_.abundance == "percentages and counts"
    assert_allclose(run.test(cohort="west")["pvalue"], pooled(table, people).test(cohort="west")["pvalue"])


def test_a_cohort_without_depths_keeps_its_samples(table, people):
    people["reads"] = table.sum(axis=1).where(people["site"] != "west")
    assert_allclose(pooled(table, people, depth="reads").pvalues_, pooled(table, people).pvalues_)


class TTest:
    def __init__(self, signed):
        self.signed = signed

    def fit(self, X, y):
        self.found = stats.linregress(X.iloc[:, 0], np.sqrt(y))

    def test(self):
        effect = {"effect": self.found.slope, "se": self.found.stderr} if self.signed else {}
        return {"pvalue": self.found.pvalue, **effect}


@pytest.mark.parametrize("signed", [True, False])
def test_a_third_partys_test_is_pooled(signed, table, people):
    run = pooled(table[["t0", "rest"]], people, TTest(signed))
    own = [run.test(cohort=site).loc["t0", "pvalue"] for site in run.cohorts_]
    expected = (
        2 * stats.norm.sf(stats.norm.isf(np.divide(own, 2)).sum() / 2)
        if signed
        else stats.combine_pvalues(own)[1]
    )
    assert run.pvalues_[0] == pytest.approx(expected, rel=1e-3)


def test_null_tables_of_small_cohorts_and_rare_taxa_hold_their_level():
    rng = np.random.default_rng(0)
    cohort, place = np.divmod(np.arange(240), 20)
    chance = rng.uniform(0.02, 0.6, (12, 600))[cohort]
    counts = pd.DataFrame(
        rng.poisson(rng.lognormal(3, 1.5, chance.shape)) * (rng.random(chance.shape) < chance)
    )
    found = pooled(counts, pd.DataFrame({"case": place < 4 + cohort % 3, "site": cohort})).test()
    assert 0.02 < (found["pvalue"] < 0.05).mean() < 0.075
    assert (found["heterogeneity_pvalue"] < 0.05).mean() < 0.07
    assert not found["significant"].any()
