import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.duration.hazard_regression import PHReg

import skda
from skda import MultiTaxonTester
from skda._design.cox import RiskSets
from skda._inference.community import community_pvalue

SURV = "Surv(months, died)"


@pytest.fixture
def table(simulate, people):
    counts = simulate(people, noise=1.2)
    return counts.assign(rest=30_000 - counts.drop(columns="rest").sum(axis=1))


@pytest.fixture
def sheet(table, people):
    """t0 raises the hazard, t1 lowers it, and age raises it. Whole months give ties."""
    rng = np.random.default_rng(3)
    logs = np.log(table[["t0", "t1"]] + 1)
    hazard = np.exp(0.8 * (logs["t0"] - logs["t1"]) + 0.02 * (people["age"] - 45))
    event, end = rng.exponential(12 / hazard), rng.uniform(6, 40, 120)
    return people.assign(months=np.ceil(np.minimum(event, end)), died=1 * (event < end))


def fit(table, sheet, variable=SURV, estimator=None, **options):
    return MultiTaxonTester(estimator, variable=variable, **options).fit(table, metadata=sheet)


def log_shares(table, taxon):
    share = table[taxon] / table.sum(axis=1)
    logs = np.log(share.clip(lower=share[share > 0].min() / 2))
    return logs / logs.std()


@pytest.mark.parametrize(
    "estimator", [None, skda.ZINQLTester(), skda.ScoreTester(scores=lambda b: b.reads**0.2)]
)
def test_it_finds_the_taxa_in_their_directions(table, sheet, estimator):
    tester = fit(table, sheet, estimator=estimator, covariates=["age"])
    hits = tester.test().drop("rest").query("significant")
    assert hits["direction"].astype(str).to_dict() == {"t0": "up", "t1": "down"}
    assert np.sign(hits["effect"]).tolist() == [1, -1]
    assert tester.design_.unit == "log hazard ratio per SD of log abundance"
    assert tester.design_.per_level["event"][0] == sheet["died"].sum()


@pytest.mark.parametrize("strata", [None, "site"])
def test_hazard_ratios_are_those_of_a_cox_model(table, sheet, strata):
    found = fit(table, sheet, covariates="I(age)", strata=strata).test()
    blocks = None if strata is None else sheet[strata]
    for taxon in ("t0", "t1", "t18", "t19"):
        measures = {"": log_shares(table, taxon), "presence_": 1.0 * (table[taxon] > 0)}
        for prefix, measure in measures.items():
            if measure.nunique() == 1 or (measure == 0).sum() in (1, 2, 3):
                continue
            rows = np.column_stack([measure, sheet["age"]])
            cox = PHReg(sheet["months"], rows, sheet["died"], strata=blocks, ties="efron").fit()
            ours = found.loc[taxon, [f"{prefix}effect", f"{prefix}se"]].to_numpy(float)
            assert_allclose(ours, [cox.params[0], cox.bse[0]], atol=1e-4)
    assert found.loc[["t18", "t19"], "presence_effect"].notna().all()


def test_repeating_each_sample_adds_no_evidence(table, sheet):
    sheet = sheet.assign(months=sheet["months"] + np.linspace(0, 0.5, 120), patient=sheet.index)
    once = fit(table, sheet).test()
    repeated = [pd.concat([each] * 3, ignore_index=True) for each in (table, sheet)]
    thrice = fit(*repeated, subject="patient").test()
    assert_allclose(thrice["rank_pvalue"], once["rank_pvalue"], rtol=0.02)
    assert_allclose(thrice["effect"], once["effect"], atol=0.03)
    assert 0.85 < (thrice["se"] / once["se"]).median() < 1.15


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 1)), min_size=2, max_size=15))
def test_residuals_follow_efrons_rule(samples):
    times, events, strata = map(np.array, zip(*samples, strict=True))
    predictor = np.sin(np.arange(len(times)))
    risk, expected = np.exp(predictor), np.zeros(len(times))
    for time, stratum in {(t, s) for t, event, s in samples if event}:
        tied = (times == time) & events & (strata == stratum)
        for k in range(tied.sum()):
            weights = risk * ((times >= time) & (strata == stratum)) * (1 - tied * k / tied.sum())
            expected += weights / weights.sum()
    found = RiskSets(times * 1.0, events, strata).martingale_residuals(predictor)
    assert_allclose(found, events - expected, atol=1e-10)


@pytest.mark.parametrize(
    ("variable", "recode"),
    [
        (SURV, lambda died: died + 1),
        (SURV, lambda died: died == 1),
        (SURV, lambda died: died.map({0: "No", 1: "Yes"})),
        ("Surv(time = months, event = died)", lambda died: died),
        ("Surv(event=died, time=months)", lambda died: died),
        ("Surv(event = died == 2, months)", lambda died: died + 1),
        ("Surv(died, time=months)", lambda died: died),
        ("Surv(months, died == 'relapsed')", lambda died: died.map({0: "well", 1: "relapsed"})),
        ("Surv(months, died != 0)", lambda died: died * (1 + np.arange(120) % 2)),
        ("Surv(months, died>=2)", lambda died: died * (2 + np.arange(120) % 2)),
    ],
)
def test_every_coding_of_events_gives_one_result(table, sheet, variable, recode):
    found = fit(table, sheet.assign(died=recode(sheet["died"])), variable).test()
    assert_frame_equal(found.drop(columns="level"), fit(table, sheet).test().drop(columns="level"))


def test_only_the_order_of_times_matters(table, sheet):
    shuffled = sheet.assign(months=sheet["months"] ** 2 * 30).sample(frac=1, random_state=0)
    assert_frame_equal(fit(table.loc[shuffled.index], shuffled).test(), fit(table, sheet).test())


def test_taxa_that_go_with_the_length_of_follow_up_hold_their_level():
    """Carriers are followed six times as long, so their residuals vary more."""
    rng, pvalues = np.random.default_rng(0), []
    long = np.arange(200) < 40
    for _ in range(10):
        counts = rng.poisson(20, (200, 60)) * (rng.random((200, 60)) < np.where(long, 0.7, 0.03)[:, None])
        counts[:, -1] = 5000 - counts[:, :-1].sum(axis=1)
        event, end = rng.exponential(size=200), np.where(long, 1.2, 0.2)
        sheet = pd.DataFrame({"months": np.minimum(event, end), "died": event < end})
        pvalues += [fit(counts, sheet, subject=False).test()["presence_pvalue"].dropna()]
    assert (np.concatenate(pvalues) < 0.05).mean() < 0.09


def test_nobody_need_be_censored(table, sheet):
    for died in (1, (np.arange(120) > 0) * 1):
        assert fit(table, sheet.assign(died=died)).test().loc["t0", "significant"]


def test_a_taxon_whose_carriers_have_no_event_has_a_finite_ratio(table, sheet):
    found = fit(table.assign(t5=table["t5"] * (1 - sheet["died"])), sheet).test().loc["t5"]
    assert -10 < found["presence_effect"] < found["presence_ci_high"] < 0


def test_cohorts_are_pooled_and_one_without_events_is_left_out(table, sheet):
    sheet = sheet.assign(died=sheet["died"] * (sheet["site"] != "west"))
    with pytest.warns(skda.DesignWarning, match="'west' were left out"):
        tester = fit(table, sheet, cohort="site")
    assert tester.cohorts_ == ["east", "north", "south"]
    assert tester.test().loc["t0", "effect"] > 0 > tester.test().loc["t1", "effect"]


def test_it_stands_beside_other_variables_and_works_for_one_taxon(table, sheet):
    both = fit(table, sheet, [SURV, "case"])
    assert list(both.designs_["case"].coding) == ["case"]
    assert_frame_equal(both.test(), fit(table, sheet, covariates=["case"]).test())
    one = skda.OmnibusTester(SURV).fit(sheet[["months", "died"]], table["t0"], depth=table.sum(axis=1))
    assert one.test().effect == pytest.approx(fit(table, sheet).test().loc["t0", "effect"])


@pytest.mark.parametrize(
    ("variable", "columns", "options", "message"),
    [
        (SURV, {"months": np.arange(120) - 2.0}, {}, "'months' is negative in samples 's000', 's001'"),
        (SURV, {"died": np.arange(120) % 3}, {}, "must have two values"),
        (SURV, {"died": np.resize(["alive", "dead"], 120)}, {}, r"died == 'dead'\)"),
        (SURV, {"died": 0}, {}, "has no events"),
        ("Surv(months, site == 'up')", {}, {}, "'site' holds 'east'"),
        ("Surv(site, died)", {}, {}, "'site' must hold numbers"),
        ("Surv(time=months, time=died)", {}, {}, "one argument twice"),
        ("Surv(months)", {}, {}, "needs two columns"),
        ("Surv(age, months, died)", {}, {}, "Only right censoring"),
        ("Surv(months, dead)", {}, {}, "Unknown event column 'dead'"),
        (SURV, {}, {"covariates": ["months"]}, "cannot also be adjusted for"),
        (SURV, {}, {"estimator": skda.JointMixtureTobit()}, "not with this JointMixtureTobit"),
        (SURV, {}, {"estimator": skda.FlexibleQuasiLikelihood()}, "omnibus test, calibrated ZINQ-L"),
        (SURV, {}, {"estimator": skda.ZINQLTester(inference="published")}, "calibrated ZINQ-L"),
    ],
)
def test_bad_outcomes_are_named(table, sheet, variable, columns, options, message):
    with pytest.raises(ValueError, match=message):
        fit(table, sheet.assign(**columns), variable, **options)


def test_a_ratio_that_the_prior_has_shrunk_says_so(table, sheet):
    """No carrier of `spared` has the event, so that Cox's estimate is infinite."""
    spared = (sheet["died"] == 0) & (sheet["months"] > 15)
    found = fit(table.assign(spared=20 * spared), sheet, min_prevalence=0).test()
    assert found.loc["spared", "effect_status"] == "shrunk"
    assert found.loc["spared", "effect"] < 0
    assert (found.loc[["t0", "t1"], "effect_status"] == "ok").all()


@pytest.mark.parametrize("censored", [0, 0.05, 0.25, 0.9])
def test_after_a_common_end_the_community_test_is_that_of_permuted_residuals(table, sheet, censored):
    event = np.random.default_rng(0).exponential(size=len(sheet))
    end = np.quantile(event, 1 - censored)
    sheet = sheet.assign(months=np.minimum(event, end), died=1 * (event <= end))
    residuals = RiskSets(sheet["months"].to_numpy(), event <= end).martingale_residuals(np.zeros(len(sheet)))
    ranks = table.div(table.sum(axis=1), axis=0).rank().to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    drawn = np.random.default_rng(1).permuted(np.tile(residuals, (3999, 1)), axis=1)
    expected = community_pvalue(np.vstack([residuals, drawn]) @ ranks)
    assert fit(table, sheet).community_test()["pvalue"].item() == pytest.approx(expected, abs=0.06)
