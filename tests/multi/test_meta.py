import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from skda import DesignWarning, MultiTaxonTester, OmnibusTester, ZINQLTester


@pytest.fixture
def table(people, simulate):
    """t0 rises everywhere, and t1 in the east alone."""
    case = people["case"] == "yes"
    return simulate(people, {0: 1.0 * case, 1: 3 * (case & (people["site"] == "east"))}, alike="site")


def pooled(table, metadata, *estimator, **options):
    options = {"variable": "case", "cohort": "site"} | options
    return MultiTaxonTester(*estimator, **options).fit(table, metadata=metadata)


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


def worst_over_reruns(table, people, estimator):
    reruns = [
        pooled(table[keep := people["site"] != site], people[keep], estimator).pvalues_
        for site in people["site"].unique()
    ]
    return pooled(table, people, estimator).test()["worst_leave_one_out_pvalue"] / np.max(reruns, axis=0)


def test_the_worst_pvalue_is_that_of_a_run_without_a_cohort(table, people):
    """A new run would scale its grid of variances anew."""
    fixed = OmnibusTester(weights={"rank": 1, "presence": 0.5, "spread": 0.2})
    assert_allclose(worst_over_reruns(table, people, fixed), 1, rtol=0.01)


def test_learnt_weights_leave_the_worst_pvalue_near_that_of_a_new_run(table, people):
    """A new run would also choose its training taxa anew."""
    ratios = worst_over_reruns(table, people, OmnibusTester())
    assert np.median(np.abs(ratios - 1)) < 0.02
    assert_allclose(ratios[["t0", "t1"]], 1, rtol=0.05)


@pytest.mark.filterwarnings("ignore:Cohorts .west. have no value")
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
    found = run.test().loc["t0"]
    assert found["common_pvalue"] == pytest.approx(expected, rel=1e-3, abs=0)
    assert found["common_pvalue"] <= found["pvalue"] < 0.01
    assert found["n_agreeing"] == (4 if signed else 0)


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


def test_effects_that_average_zero_fool_only_the_common_test(method):
    rng = np.random.default_rng(0)
    cohort, case = np.arange(300) // 75, np.arange(300) % 2
    effects = rng.normal(0, 0.4, (4, 300)) + 1.5 * (np.arange(300) < 10)
    logs = rng.normal(4, 1, (300, 300)) + effects[cohort] * (case[:, None] - 0.5)
    counts = pd.DataFrame(rng.poisson(np.exp(logs))).assign(rest=10**7)
    found = pooled(counts.to_numpy(), pd.DataFrame({"case": case == 1, "site": cohort}), method()).test()
    changed, null = found[:10], found[10:-1]
    assert (null["pvalue"] < 0.05).mean() < 0.08 < 0.15 < (null["common_pvalue"] < 0.05).mean()
    assert 0.92 < (null["ci_low"] * null["ci_high"] < 0).mean() < 0.99
    assert changed["significant"].sum() >= 8
    assert changed["n_agreeing"].median() == 4 > null["n_agreeing"].median()


def test_agreeing_cohorts_are_counted(table, people):
    run = pooled(table, people)
    signs = np.sign([run.test(cohort=site)["effect"] for site in run.cohorts_])
    found = run.test()
    assert list(found["n_agreeing"]) == list((signs == np.sign(found["effect"].to_numpy())).sum(axis=0))
    assert found.loc["t0", "mean_effect"] == pytest.approx(1, abs=0.3)


def test_hazard_ratios_are_averaged(people, simulate):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=len(people))
    people = people.assign(months=rng.exponential(np.exp(-risk)), died=1 * (rng.random(len(people)) < 0.8))
    run = pooled(simulate(people, {0: 2 * risk}), people, variable="Surv(months, died)")
    found = run.test().loc["t0"]
    effects = [run.test(cohort=site).loc["t0", "effect"] for site in run.cohorts_]
    assert found["significant"]
    assert 0 < found["ci_low"] < found["effect"]
    assert min(effects) < found["effect"] < max(effects)


def mixed_cohorts(seed, n_cohorts):
    """The first cohort saw its controls more often than its cases, so its null model is of another kind."""
    rng = np.random.default_rng(seed)
    visits = np.where((np.arange(24 * n_cohorts) < 24) & (np.arange(24 * n_cohorts) % 3 == 0), 5, 1)
    person = np.repeat(np.arange(24 * n_cohorts), visits)
    metadata = pd.DataFrame({"person": person, "level": np.array(["a", "b", "c"])[person % 3]})
    metadata = metadata.assign(site=person // 24, case=person % 3 > 0).rename(index=str)
    logs = rng.normal(1, 1.5, (len(person), 30)) + np.outer(metadata["case"], np.arange(30) < 12)
    found_in_cohort = rng.random((n_cohorts, 30)) < 0.85
    counts = rng.poisson(np.exp(logs)) * found_in_cohort[metadata["site"]]
    return pd.DataFrame(counts, metadata.index).add_prefix("t").assign(rest=5000), metadata


def assert_names_change_nothing(table, metadata, names, estimator, variable):
    renamed = metadata.assign(site=np.array(names)[metadata["site"]])
    options = {"subject": "person", "variable": variable}
    expected = pooled(table, metadata, estimator, **options)
    found = pooled(table[::-1], renamed[::-1], estimator, **options)
    assert_frame_equal(found.test(), expected.test(), rtol=1e-6, atol=1e-12)
    assert (found.design_.method, found.design_.inference) == (
        expected.design_.method,
        expected.design_.inference,
    )


def test_the_first_cohorts_null_model_does_not_decide_for_all():
    assert_names_change_nothing(*mixed_cohorts(0, 3), ["z", "a", "b"], OmnibusTester(), "case")


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    names=st.lists(st.sampled_from("ABcdé1"), min_size=2, max_size=4, unique=True),
    estimator=st.sampled_from([OmnibusTester(), ZINQLTester()]),
    variable=st.sampled_from(["case", "level"]),
)
def test_the_names_and_order_of_cohorts_change_nothing(seed, names, estimator, variable):
    assert_names_change_nothing(*mixed_cohorts(seed, len(names)), names, estimator, variable)
