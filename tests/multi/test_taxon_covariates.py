import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy import sparse

from skda import DesignWarning, MultiTaxonTester, check_calibration

BEFORE = ("visit", "before")


@pytest.fixture
def trial():
    subject, visit = np.divmod(np.arange(96), 2)
    columns = {
        "subject": subject,
        "arm": np.array(["a", "b"])[subject % 2],
        "visit": np.array(["before", "after"])[visit],
    }
    return pd.DataFrame(columns).rename(index=str)


@pytest.fixture
def table(trial, simulate):
    treated = (trial["arm"] == "b") & (trial["visit"] == "after")
    return simulate(trial, dict.fromkeys(range(4), 0.8 * treated), alike="subject", noise=0.3)


def pvalues(table, metadata, *estimator, **options):
    return MultiTaxonTester(*estimator, variable="arm", **options).fit(table, metadata=metadata).pvalues_


def test_a_baseline_is_a_table_of_covariates_and_gains_power(method, table, trial):
    after = trial["visit"] == "after"
    adjusted = pvalues(table, trial, method(), subject="subject", baseline=BEFORE)
    earlier = {"before": table[~after].set_axis(table.index[after])}
    by_hand = pvalues(table[after], trial[after], method(), subject="subject", taxon_covariates=earlier)
    assert_allclose(adjusted, by_hand, rtol=1e-6)
    plain = pvalues(table[after], trial[after], method())
    assert np.median(adjusted[:4]) < 1e-3 < np.median(plain[:4])
    assert (table[~after] == 0).any().any()


def test_a_subject_without_a_baseline_is_dropped_and_counted(table, trial):
    with pytest.warns(DesignWarning, match=r"baseline sample \(1 in a\)"):
        run = MultiTaxonTester(variable="arm", subject="subject", baseline=BEFORE).fit(
            table[1:], metadata=trial[1:]
        )
    assert run.design_.n_samples == 47
    assert "visit = before" in str(run.summary())


@pytest.mark.parametrize(
    "options",
    [
        {"baseline": (*BEFORE, "period")},
        {"baseline": BEFORE},
    ],
)
def test_each_period_of_a_crossover_has_its_own_baseline(options, table, trial):
    trial = trial.assign(period=trial["subject"] % 2, subject=trial["subject"] // 2)
    trial["arm"] = np.where((trial["subject"] + trial["period"]) % 2, "a", "b")
    after = trial["visit"] == "after"
    earlier = [table[~after].set_axis(table.index[after])]
    expected = pvalues(table[after], trial[after], subject="subject", taxon_covariates=earlier)
    assert_allclose(pvalues(table, trial, subject="subject", **options), expected, rtol=1e-6)


def test_reshuffles_leave_the_baselines_with_their_subjects(table, trial):
    tester = MultiTaxonTester(variable="arm", subject="subject", baseline=BEFORE)
    assert not check_calibration(tester, table, metadata=trial, n_permutations=8).inflated


def test_dna_explains_away_what_only_follows_it(people, simulate):
    case = people["case"] == "yes"
    dna = simulate(people, {0: 1.5 * case})
    rates = dna * np.exp(np.random.default_rng(1).normal(0, 0.2, dna.shape))
    rates["t1"] *= 1 + case
    rna = pd.DataFrame(np.random.default_rng(2).poisson(rates), dna.index, dna.columns)
    study = AnnData(
        sparse.csr_matrix(dna),
        people,
        dna.T[[]],
        layers={"rna": rna.to_numpy(), "dna": sparse.csc_matrix(dna)},
    )
    found = MultiTaxonTester(variable="case", layer="rna", taxon_covariates=["dna"]).fit(study).test()
    assert found.loc["t1", "pvalue"] < 1e-6 < 0.05 < found.loc["t0", "pvalue"]
    shuffled = {"dna": (dna * 3).iloc[::-1, ::-1]}
    by_name = MultiTaxonTester(variable="case", taxon_covariates=shuffled).fit(rna, metadata=people)
    assert_allclose(by_name.pvalues_, found["pvalue"], rtol=1e-5)
    with pytest.warns(DesignWarning) as caught:
        partial = by_name.set_params(taxon_covariates={"dna": dna.iloc[2:, 1:]}).fit(rna, metadata=people)
    assert len(caught) == 2
    assert (partial.test().loc["t0", "status"], partial.design_.n_samples) == ("no taxon covariate", 118)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": BEFORE}, "baseline needs subject"),
        ({"baseline": "visit", "subject": "subject"}, "a column and its level"),
        ({"baseline": ("visit", "pre"), "subject": "subject"}, "Unknown baseline level 'pre'"),
        ({"taxon_covariates": ["dna"]}, "X is no AnnData"),
        ({"taxon_covariates": [np.ones((96, 3))]}, "There are 3 taxa in 'table 1'"),
        ({"taxon_covariates": [pd.DataFrame({"t0": [1]}, ["x"])]}, "None of the samples"),
    ],
)
def test_bad_arguments_are_named(options, message, table, trial):
    with pytest.raises(ValueError, match=message):
        pvalues(table, trial, **options)


def cohort_study(simulate, imbalance, gain=0.0, n_taxa=120):
    """A third of the taxa have an `imbalance` at both visits. The last ten `gain` in one arm."""
    subject, visit = np.divmod(np.arange(200), 2)
    arm = subject % 2
    frame = pd.DataFrame({"subject": subject, "arm": arm, "visit": np.array(["before", "after"])[visit]})
    frame = frame.rename(index=str)
    shifts = dict.fromkeys(range(0, n_taxa - 10, 3), imbalance * arm)
    shifts |= dict.fromkeys(range(n_taxa - 10, n_taxa), 2 + gain * arm * visit)
    table = simulate(frame, shifts, n_taxa=n_taxa, alike="subject", noise=1)
    table["rest"] += 10**7 - table.sum(axis=1)
    return table, frame


@pytest.mark.parametrize("imbalance", [0, 0.4, 0.8, 1.5, 3])
def test_a_lasting_difference_of_any_size_is_no_change(imbalance, simulate):
    table, frame = cohort_study(simulate, imbalance, n_taxa=300)
    found = (
        MultiTaxonTester(variable="arm", subject="subject", baseline=BEFORE).fit(table, metadata=frame).test()
    )
    differing = found.iloc[:290:3]
    assert (differing["pvalue"] < 0.05).mean() < 0.12
    assert not found["significant"].any()
    assert ((found["ci_low"] * found["ci_high"] > 0) == (found["effect_pvalue"] < 0.05)).all()


def test_a_change_is_found_beside_lasting_differences(method, simulate):
    table, frame = cohort_study(simulate, 3, gain=1.5)
    found = pvalues(table, frame, method(), subject="subject", baseline=BEFORE)
    assert np.median(found[110:120]) < 1e-3 < 0.2 < np.median(found[:110:3])


def test_cohorts_do_not_add_up_their_lasting_differences(simulate):
    table, frame = cohort_study(simulate, 3, gain=1.5)
    frame["site"] = frame["subject"] // 25
    run = MultiTaxonTester(variable="arm", subject="subject", baseline=BEFORE, cohort="site")
    found = run.fit(table, metadata=frame).test()
    assert found["pvalue"][110:120].median() < 0.01
    assert (found[["pvalue", "common_pvalue"]][:110:3] < 0.05).mean().max() < 0.12


@pytest.fixture
def visits():
    subject, visit = np.divmod(np.arange(96), 4)
    return pd.DataFrame({"subject": subject, "arm": subject % 2, "number": visit + 1}).rename(index=str)


STAGES = ["screening", "baseline", "end", "follow-up"]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([1, 2, 3, 4], {}),
        (["week -1", "week 0", "week 4", "week 12"], {}),
        (["week -1", "baseline", "week 4", "week 12"], {}),
        (pd.Categorical(STAGES, STAGES), {}),
        (STAGES, {"time": "number"}),
    ],
)
def test_only_visits_after_the_baseline_are_outcomes(labels, options, visits, simulate):
    table = simulate(visits, alike="subject")
    visits["visit"] = pd.Series(labels).take(visits["number"] - 1).array
    options = {"variable": "arm", "subject": "subject", "baseline": ("visit", labels[1]), **options}
    run = MultiTaxonTester(**options).fit(table, metadata=visits)
    rest = visits["number"] > 1
    assert run.design_.n_samples == 48
    assert "left out 24 earlier samples" in " ".join(run.design_.notes)
    assert_allclose(
        run.pvalues_, MultiTaxonTester(**options).fit(table[rest], metadata=visits[rest]).pvalues_
    )


def test_several_baseline_visits_are_averaged(visits, simulate):
    table = simulate(visits, alike="subject")
    later = visits["number"] > 2
    means = table.div(table.sum(axis=1), axis=0)[~later].groupby(visits["subject"]).mean()
    earlier = means.loc[visits["subject"][later]].set_axis(table.index[later])
    assert_allclose(
        pvalues(table, visits, subject="subject", baseline=("number", [2, 1])),
        pvalues(table[later], visits[later], subject="subject", taxon_covariates=[earlier]),
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (("stage", "baseline"), "nothing shows which of 'end', 'follow-up', 'screening'"),
        (("number", 4), "No sample comes after number = 4"),
        (("number", [1, 9]), "Unknown baseline level '9'"),
        (("number", []), "names no level"),
    ],
)
def test_visits_that_cannot_be_placed_are_refused(baseline, message, visits, simulate):
    visits["stage"] = np.array(STAGES)[visits["number"] - 1]
    with pytest.raises(ValueError, match=message):
        pvalues(simulate(visits), visits, subject="subject", baseline=baseline)
