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
