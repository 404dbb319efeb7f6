"""Weights that are learnt from the table, of components and of taxa."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skda import MultiTaxonTester, OmnibusTester
from skda._inference.training import TrainingTaxa, profiles_of
from skda._inference.weights import Weights, learn_weights
from skda._methods.omnibus.method import PRIOR
from skda._multi.correction import correct

SHARES, SIGNED = np.array([0.7, 0.2, 0.1]), np.array([True, True, False])


def learnt(z, scores=None, prevalence=None):
    scores = np.random.default_rng(9).normal(size=(len(z), 100)) if scores is None else scores
    profiles = profiles_of(scores, np.ones(len(z)) if prevalence is None else prevalence)
    return learn_weights(z, SHARES, SIGNED, TrainingTaxa(profiles))


def test_the_component_and_direction_of_the_other_taxa_gain_weight():
    z = np.random.default_rng(0).normal(size=(200, 3))
    z[:40, 1] -= 6
    weights = learnt(z)
    assert (weights.weight[:, 1] / weights.weight.sum(axis=1) > 0.8).all()
    assert (weights.rising[:, :2] < 0.15).all()
    np.testing.assert_allclose(weights.rising[:, 2], 0.5, atol=0.1)


def test_a_taxons_own_signal_gives_it_hardly_any_weight():
    z = np.zeros((50, 3))
    z[0, 2] = 9
    weights = learnt(z)
    gain = weights.weight[:, 2] - SHARES[2]
    assert gain[1] > SHARES[2]
    assert gain[0] < gain[1] / 10


@pytest.mark.parametrize("copies", [2, 10, 60])
def test_splitting_taxa_into_copies_changes_no_weight(copies):
    rng = np.random.default_rng(3)
    z, scores = rng.normal(1, 2, (25, 3)), rng.normal(size=(25, 200))
    whole = learnt(z, scores)
    noisy = scores.repeat(copies, axis=0) + rng.normal(0, 0.2, (25 * copies, 200))
    split = learnt(z.repeat(copies, axis=0), noisy)
    np.testing.assert_allclose(split.weight, whole.weight.repeat(copies, axis=0))
    np.testing.assert_allclose(split.rising, whole.rising.repeat(copies, axis=0))


def test_taxa_on_one_axis_do_not_teach_one_another_their_luck():
    rng = np.random.default_rng(6)
    scores = 0.45 * rng.normal(size=60) + rng.normal(size=(400, 60))
    profiles = profiles_of(scores, np.ones(400))
    z = (profiles.profile @ rng.normal(size=(60, 1500)))[:, None]
    weights = learn_weights(z, np.ones(1), np.array([True]), TrainingTaxa(profiles))
    assert np.mean(weights.pvalues(z) < 0.001) < 1.2 * np.mean(np.abs(z) > stats.norm.isf(0.0005))


def test_rare_and_common_taxa_learn_their_own_directions():
    z = np.random.default_rng(4).normal(size=(300, 3))
    z[:100:3, 0] += 6
    z[200::3, 0] -= 6
    rising = learnt(z, prevalence=np.linspace(0.1, 1, 300)).rising[:, 0]
    assert rising[:50].min() > 0.75
    assert rising[-50:].max() < 0.25


def test_a_large_table_learns_from_the_same_taxa_in_any_order():
    rng = np.random.default_rng(5)
    z, scores, order = rng.normal(0, 2, (2500, 3)), rng.normal(size=(2500, 30)), rng.permutation(2500)
    np.testing.assert_allclose(learnt(z[order], scores[order]).weight, learnt(z, scores).weight[order])


@pytest.mark.parametrize("rising", [0.1, 0.5, 0.8])
def test_unequal_tails_keep_p_values_uniform(rising):
    z = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)
    assert stats.kstest(Weights(np.ones(1), rising).pvalues(z), "uniform").statistic < 1e-3


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), size=st.integers(1, 60), scale=st.floats(0.1, 15))
def test_weights_follow_the_order_of_taxa_and_the_sign_of_the_variable(seed, size, scale):
    rng = np.random.default_rng(seed)
    z, order = (
        np.where(rng.random((size, 3)) < 0.2, np.nan, rng.normal(1, scale, (size, 3))),
        rng.permutation(size),
    )
    scores = rng.normal(size=(size, 80)) + 1.5 * rng.normal(size=(5, 80))[rng.integers(5, size=size)]
    prevalence = rng.integers(10, size=size) / 10
    weights = learnt(z, scores, prevalence)
    mirrored = learnt(-z[order], scores[order], prevalence[order])
    np.testing.assert_allclose(mirrored.weight, weights.weight[order])
    np.testing.assert_allclose(mirrored.rising, 1 - weights.rising[order])


def test_one_taxon_has_the_prior_weights_and_fixed_ones_ignore_the_table(adata):
    fixed = MultiTaxonTester(OmnibusTester(weights=PRIOR), variable="group", subject="subject").fit(adata)
    for taxon, pvalue in zip(adata.var_names, fixed.pvalues_, strict=True):
        assert OmnibusTester("group").fit(adata, taxon, subject="subject").test().pvalue == pytest.approx(
            pvalue
        )


def test_learning_finds_more_changes_of_an_unexpected_kind():
    rng = np.random.default_rng(1)
    x, logs = np.arange(100) % 2, rng.normal(size=(100, 300))
    logs[x == 1, :100] *= 0.6
    found = [
        MultiTaxonTester(OmnibusTester(weights=weights), normalization="none")
        .fit(np.exp(logs), x)
        .get_support()
        for weights in (PRIOR, None)
    ]
    assert found[1][:100].sum() > 1.3 * found[0][:100].sum()
    assert found[1][100:].sum() <= 0.1 * found[1].sum()


def test_weighted_correction_finds_more_and_keeps_its_fdr():
    rng, outcomes = np.random.default_rng(2), []
    for _ in range(300):
        prevalence = rng.random(200)
        changed = rng.random(200) < 0.6 * prevalence**2
        pvalues = stats.norm.sf(rng.normal(size=200) + 2.7 * changed)
        for name in ("fdr_bh", "fdr_weighted"):
            hits = correct(pvalues, name, 0.05, prevalence)[1]
            outcomes.append((name, (hits & changed).sum(), (hits & ~changed).sum() / max(hits.sum(), 1)))
    means = pd.DataFrame(outcomes, columns=["name", "found", "fdr"]).groupby("name").mean()
    assert means.loc["fdr_weighted", "found"] > 1.1 * means.loc["fdr_bh", "found"]
    assert means.loc["fdr_weighted", "fdr"] < 0.05


def test_weighted_correction_is_plain_until_that_finds_something():
    pvalues = np.r_[np.linspace(0.004, 1, 99), np.nan]
    qvalues, significant = correct(pvalues, "fdr_weighted", 0.05, 1 - pvalues)
    np.testing.assert_allclose(qvalues[:99], stats.false_discovery_control(pvalues[:99]))
    assert not significant.any()
