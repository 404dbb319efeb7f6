"""A variable that changes within subjects is tested within them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import skda
from skda import (
    DesignWarning,
    FlexibleQuasiLikelihood,
    JointMixtureTobit,
    MultiTaxonTester,
    OmnibusTester,
    ScanTester,
    ZINQLTester,
)

WITHIN = "within subjects"
BOTH = "within and between subjects"


def counts_of(metadata, logs, rng, n_taxa=20):
    """Of equal depth. `logs` is added to the log abundance of every taxon but the last."""
    subject = pd.factorize(metadata["id"])[0]
    noise = (
        rng.normal(0, 0.5, (len(subject), n_taxa)) + rng.normal(0, 0.5, (subject.max() + 1, n_taxa))[subject]
    )
    counts = rng.poisson(np.exp(np.linspace(0, 3, n_taxa) + noise + np.asarray(logs, float)[:, None]))
    counts[:, -1] = 100_000 - counts[:, :-1].sum(axis=1)
    return pd.DataFrame(counts, metadata.index).add_prefix("t")


def attrition(effect=0.0, n=120):
    """The half who leave after their first visit have far more of every taxon."""
    rng = np.random.default_rng(0)
    metadata = pd.DataFrame({"id": np.arange(n).repeat(2), "x": np.tile([0.0, 1.0], n)}).rename(index=str)
    metadata = metadata.assign(
        leaves=metadata["id"] % 2, arm=metadata["id"] // 2 % 2, cage=metadata["id"] // 4
    )
    metadata = metadata.query("not (leaves == 1 and x == 1)")
    return counts_of(metadata, 2 * metadata["leaves"] + effect * metadata["x"], rng), metadata


def fit(table, metadata, estimator=None, **options):
    options = {"variable": "x", "subject": "id", "progress": False} | options
    return MultiTaxonTester(estimator, **options).fit(
        table, metadata=metadata.drop(columns="leaves", errors="ignore")
    )


@pytest.mark.parametrize("method", [OmnibusTester, ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit])
def test_those_who_leave_change_nothing(method):
    table, metadata = attrition()
    tester = fit(table, metadata, method())
    stay = metadata["leaves"] == 0
    np.testing.assert_allclose(tester.pvalues_, fit(table[stay], metadata[stay], method()).pvalues_)
    assert not tester.test()["significant"].any()
    assert tester.community_test()["pvalue"].iloc[0] > 0.05
    assert tester.design_.layout == WITHIN


def test_the_output_says_which_question_was_answered():
    table, metadata = attrition()
    tester = fit(table, metadata)
    (override,) = tester.decisions().query("topic == 'within subjects'")["override"]
    assert override == "within_subjects=False"
    assert "compared only within each subject" in " ".join(str(tester.summary()).split())
    both = fit(table, metadata, within_subjects=False)
    assert both.design_.layout == BOTH
    assert both.test()["significant"].sum() > 10
    assert "within subjects" not in set(both.decisions()["topic"])


def test_published_inference_has_no_choice():
    table, metadata = attrition()
    fits = [
        fit(table, metadata, FlexibleQuasiLikelihood(inference="published"), within_subjects=choice)
        for choice in ("auto", True, False)
    ]
    for tester in fits:
        np.testing.assert_array_equal(tester.pvalues_, fits[-1].pvalues_)
        assert tester.design_.layout == BOTH


def test_one_taxon_and_a_scan_agree_with_the_table():
    table, metadata = attrition(effect=0.15)
    for choice in ("auto", False):
        expected = fit(table, metadata, ZINQLTester(), within_subjects=choice).test().loc["t10"]
        one = ZINQLTester(variable="x", covariates=[]).fit(
            metadata, table["t10"], subject="id", depth=table.sum(axis=1), within_subjects=choice
        )
        assert one.test().pvalue == pytest.approx(expected["pvalue"])
        ranks = OmnibusTester(weights={"rank": 1})
        single = fit(table, metadata, ranks, within_subjects=choice).test()
        scan = ScanTester(ranks, subject="id", within_subjects=choice, progress=False)
        scan.fit(table, metadata[["x"]], metadata=metadata[["id"]])
        assert scan.variables_.loc["x", "within_subjects"] == (choice == "auto")
        assert ("within subjects" in set(scan.decisions()["topic"])) == (choice == "auto")
        z = -ndtri(single["pvalue"] / 2)
        np.testing.assert_allclose(scan.zscores_.loc["x"].abs(), z, atol=0.3)


def test_attrition_in_one_arm_is_no_interaction():
    table, metadata = attrition(n=240)
    kept = (metadata["arm"] == 1) | (metadata["leaves"] == 0)
    table, metadata = table[kept], metadata[kept]
    assert not fit(table, metadata, variable="arm:x").test()["significant"].any()
    assert fit(table, metadata, variable="arm:x", within_subjects=False).test()["significant"].any()


def test_mice_are_compared_with_themselves_when_the_cage_is_the_unit():
    tester = fit(*attrition(), subject=["cage", "id"])
    assert tester.design_.subject == "cage"
    assert not tester.test()["significant"].any()


def test_each_contrast_and_cohort_has_its_own_choice():
    table, metadata = attrition()
    state = np.where(metadata["leaves"] == 1, "healthy", np.where(metadata["x"] == 1, "better", "ill"))
    tester = fit(table, metadata.assign(x=state), reference="ill")
    assert not tester.test("better")["significant"].any()
    assert tester.test("healthy")["significant"].sum() > 10
    assert "For 'better', samples were compared only within" in " ".join(tester.design_.notes)

    once = (metadata["id"] < 60) | (metadata["x"] == metadata["arm"])
    metadata = metadata.assign(site=np.where(metadata["id"] < 60, "a", "b"))
    tester = fit(table[once], metadata[once], cohort="site")
    assert list(tester.cohorts_) == ["a", "b"]
    assert "In some cohorts, samples were compared only within" in " ".join(tester.design_.notes)


def number_study(fraction, between, within, seed=0):
    """`fraction` of the variance of x lies within subjects. Taxa have a slope on each of its two parts."""
    rng = np.random.default_rng(seed)
    subject = np.arange(80).repeat(3)
    change = rng.normal(size=(80, 3))
    change = (change - change.mean(axis=1, keepdims=True)).ravel()
    usual = rng.normal(size=80)[subject]
    change *= np.sqrt(fraction) / change.std()
    usual *= np.sqrt(1 - fraction) / usual.std()
    metadata = pd.DataFrame(
        {"id": subject, "x": usual + change, "day": change + usual + rng.normal(size=240)}
    )
    metadata = metadata.rename(index=str)
    return counts_of(metadata, between * usual + within * change, rng), metadata


@pytest.mark.parametrize("fraction", [0.01, 0.03, 0.06, 0.12, 0.2, 0.5, 0.9])
def test_both_sides_of_the_switch_answer_their_question(fraction):
    null = [fit(*number_study(fraction, 0, 0, seed)).pvalues_ for seed in range(4)]
    assert np.mean(np.concatenate(null) < 0.05) < 0.13
    tester = fit(*number_study(fraction, 0.6, 0))
    assert tester.design_.layout == (WITHIN if fraction > 0.1 else BOTH)
    n_found = tester.test()["significant"].sum()
    assert n_found <= 1 if fraction > 0.1 else n_found > 10


@pytest.mark.parametrize("covariates", [None, "I(day)"])
def test_the_effect_is_the_slope_within_subjects(covariates):
    tester = fit(*number_study(0.4, -0.5, 0.5), covariates=covariates)
    assert tester.test()["effect"].iloc[8:-1].mean() == pytest.approx(0.5, abs=0.08)


def test_a_few_who_change_leave_a_comparison_of_subjects():
    rng = np.random.default_rng(0)
    subject = np.arange(20).repeat(4)
    switches = (subject < 4) & (np.arange(80) % 4 > 1)
    metadata = pd.DataFrame({"id": subject, "x": 1.0 * (subject % 2 ^ switches)}).rename(index=str)
    table = counts_of(metadata, 0 * subject, rng)
    assert fit(table, metadata).design_.layout == BOTH
    with pytest.warns(DesignWarning, match="changes in only 4 of 20 .*within_subjects=False"):
        assert not fit(table, metadata, within_subjects=True).summary().can_discover


def test_true_needs_a_variable_that_changes():
    table, metadata = attrition()
    with pytest.raises(ValueError, match="'arm' never changes within one id"):
        fit(table, metadata, variable="arm", within_subjects=True)
    with pytest.raises(ValueError, match="name the column of subjects"):
        fit(table, metadata, subject=None, within_subjects=True)
    scan = ScanTester(subject="id", within_subjects=True, progress=False)
    with pytest.warns(DesignWarning, match="no change within subjects: 'arm'"):
        scan.fit(table, metadata[["x", "arm"]], metadata=metadata[["id"]])


def test_reshuffles_are_tested_within_subjects_too():
    table, metadata = attrition(n=60)
    tester = MultiTaxonTester(variable="x", subject="id", within_subjects=True, progress=False)
    report = skda.check_calibration(tester, table, metadata=metadata[["id", "x"]], n_permutations=5)
    assert "among subjects' courses" in str(report)


@pytest.mark.parametrize("n_discordant", [10, 25])
def test_strata_that_hold_one_group_cost_nothing(n_discordant):
    pair = np.arange(60).repeat(2)
    discordant = pair < n_discordant
    metadata = pd.DataFrame({"id": pair, "x": np.where(discordant, np.arange(120), pair) % 2}).rename(
        index=str
    )
    table = counts_of(metadata, 0.4 * metadata["x"], np.random.default_rng(0))
    tester = fit(table, metadata, subject=None, strata="id")
    alone = fit(table[discordant], metadata[discordant], subject=None, strata="id")
    np.testing.assert_allclose(tester.pvalues_, alone.pvalues_)
    assert len(tester.design_.dropped["samples in strata with nothing to compare"]) == np.sum(~discordant)


def blocks(n_blocks, size, n_taxa):
    metadata = pd.DataFrame({"id": np.arange(n_blocks).repeat(size), "x": np.arange(n_blocks * size) % 2})
    metadata = metadata.rename(index=str)
    table = counts_of(metadata, np.zeros(len(metadata)), np.random.default_rng(0), n_taxa)
    table["t5"] = (table["t5"] + 2) * (1 + 20 * metadata["x"])
    return table, metadata


def test_few_pairs_and_few_taxa_say_that_they_cannot_discover():
    with pytest.warns(DesignWarning, match="12 taxa leave almost no chance of a discovery"):
        tester = fit(*blocks(6, 2, 12))
    assert "cannot give a discovery" in str(tester.summary())
    assert fit(*blocks(6, 2, 200)).test().loc["t5", "significant"]


def test_blocks_named_as_subjects_get_advice_that_works():
    table, metadata = blocks(4, 12, 20)
    with pytest.warns(DesignWarning, match=r"use strata=\['id'\] in place of subject"):
        assert not fit(table, metadata).summary().can_discover
    assert fit(table, metadata, subject=None, strata=["id"]).test().loc["t5", "significant"]


def test_reference_taxa_are_those_that_do_not_change_within_subjects():
    table, metadata = attrition()
    changed = ["t12", "t13", "t14", "t15"]
    table[changed] = table[changed].mul(1 + 3 * metadata["x"].astype(int), axis=0)
    found = fit(table, metadata, normalization="reference").test().drop("t19")
    assert list(found.index[found["significant"]]) == changed


def test_the_community_test_takes_levels_that_change_in_different_subjects():
    rng = np.random.default_rng(0)
    visits = [list("aabb")] * 14 + [list("aacc")] * 10 + [list("aaaa")] * 4
    metadata = pd.DataFrame({"id": np.arange(28).repeat(4), "x": np.ravel(visits)}).rename(index=str)
    counts = counts_of(metadata, 1.5 * (metadata["x"] == "b"), rng)
    overall = fit(counts, metadata, contrasts="pairwise").community_test().iloc[0]
    assert overall["pvalue"] < 0.01
    assert 0.05 < overall["r2"] < 1
