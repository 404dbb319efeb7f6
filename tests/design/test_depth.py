"""Detection is made equal, whatever the table holds and however far depth differs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from skda import MultiTaxonTester
from skda._design.depth import imbalance, plan_common_depth
from skda._design.imbalance import WITHIN_CHANCE, allowed, capped_slopes
from skda._route import comparison

pytestmark = pytest.mark.filterwarnings("ignore:Depth differs")
N, TAXA = 160, 150
GROUP = np.arange(N) % 2


def shares_and_depths(rng):
    """Samples with more reads also have more of the rare taxa, as in real tables."""
    richness = rng.normal(size=N)
    logs = rng.uniform(-11, -7, TAXA) + rng.normal(0, 1.2, (N, TAXA)) + 0.4 * richness[:, None]
    shares = np.column_stack([np.exp(logs), 1 - np.exp(logs).sum(axis=1)])
    return shares, np.exp(9.5 + 0.3 * richness + rng.normal(0, 0.2, N))


def counts(rng, rate):
    shares, depth = shares_and_depths(rng)
    return rng.multinomial((depth * rate).astype(int), shares)


def denoised(rng, rate):
    table = counts(rng, 3 * rate)
    return np.where(table < 4, 0, table)


def proportions(rng, rate):
    table = counts(rng, rate)
    return table / table.sum(axis=1, keepdims=True)


def shotgun(rng, rate):
    """Percentages, whose limit of detection falls with depth but is no whole read."""
    shares, depth = shares_and_depths(rng)
    return 100 * np.where(shares * (depth * rate)[:, None] > rng.lognormal(0, 0.2, shares.shape), shares, 0)


def rescaled(rng, rate):
    """Their totals are neither a whole nor a depth."""
    return shotgun(rng, rate) * rng.uniform(8000, 10_000, (N, 1))


def fit(table, x, **options):
    columns = {name: options.pop(name) for name in ("reads", "subject_id", "site") if name in options}
    tester = MultiTaxonTester(variable="x", **options)
    return tester.fit(table, metadata=pd.DataFrame({"x": x, **columns}))


@pytest.fixture
def plans(monkeypatch):
    """Each depth plan that a fit makes, with the design that it was made for."""
    made, plan_depth = [], comparison.plan_depth

    def recording(design):
        made.append((design, plan_depth(design)))
        return made[-1][1]

    monkeypatch.setattr(comparison, "plan_depth", recording)
    return made


@pytest.mark.parametrize("make", [counts, denoised, proportions, shotgun, rescaled])
@pytest.mark.parametrize("x", [GROUP, np.linspace(0, 1, N)], ids=["groups", "number"])
def test_no_ratio_of_depths_makes_hits(make, x):
    rng = np.random.default_rng(0)
    pvalues = np.concatenate([fit(make(rng, r**x), x).pvalues_ for r in (1, 0.9, 0.8, 0.6, 0.4, 0.15)])
    pvalues = pvalues[~np.isnan(pvalues)]
    assert len(pvalues) > 4 * TAXA
    assert (pvalues < 0.01).mean() < 0.025


def test_the_tables_of_these_tests_do_mislead_a_rank_test():
    table = shotgun(np.random.default_rng(0), 0.15**GROUP)
    assert (stats.mannwhitneyu(table[GROUP == 0], table[GROUP == 1]).pvalue < 0.01).mean() > 0.3


def test_samples_of_a_few_taxa_neither_raise_the_floor_nor_hide_the_need_for_one(plans):
    table = shotgun(np.random.default_rng(10), 0.2**GROUP)
    fit(table, GROUP)
    table[1:9:2, :-1] = 0
    table[9:17:2, :-1] = 0
    table[9:17:2, :3] = 1
    fit(table, GROUP)
    (_, plain), (_, with_odd_samples) = plans
    assert 0.7 < with_odd_samples.threshold / plain.threshold < 1.5


def test_depth_that_differs_within_subjects_makes_no_hits():
    table = counts(np.random.default_rng(1), 0.2**GROUP)
    tester = fit(table, GROUP, subject_id=np.arange(N) // 2, subject="subject_id")
    assert np.nanmean(tester.pvalues_ < 0.05) < 0.1


def test_a_real_change_survives_and_the_summary_gives_the_cost(plans):
    rng = np.random.default_rng(2)
    table = counts(rng, 0.4**GROUP)
    changed = np.argsort(table.sum(axis=0))[-11:-1]
    table[:, changed] = rng.binomial(table[:, changed], 0.2 ** (1 - GROUP[:, None]))
    tester = fit(table, GROUP)
    assert tester.get_support()[changed].all()
    design, plan = plans[0]
    lost = 1 - plan.apply(table[design.rows].T * 1.0).sum() / table.sum()
    assert f"cost {lost:.0%} of all reads" in tester.design_.depth


def test_both_groups_end_with_the_same_depths(plans):
    rng = np.random.default_rng(3)
    fit(counts(rng, np.where(GROUP, 0.02 ** rng.random(N), 0.14)), GROUP)
    design, plan = plans[0]
    before, after = (
        stats.ks_2samp(scale.total[design.x == 0], scale.total[design.x == 1]).statistic
        for scale in (design.scale, plan.design.scale)
    )
    assert after < before / 2


def test_depth_that_a_covariate_explains_costs_no_reads(plans):
    rng = np.random.default_rng(4)
    site = (np.arange(N) % 8 < 2) ^ (GROUP == 1)
    table = rng.multinomial(np.where(site, 3000, 30_000), shares_and_depths(rng)[0])
    fit(table, GROUP, site=site, covariates=["site"])
    fit(table, GROUP)
    assert [plan.changes_values for _, plan in plans] == [False, True]


def test_depth_is_a_covariate_only_when_it_is_named(plans):
    table = counts(np.random.default_rng(5), 0.6**GROUP)
    for covariates in (None, ["reads"]):
        fit(table, GROUP, reads=table.sum(axis=1), depth="reads", covariates=covariates)
    (_, unnamed), (_, named) = plans
    assert len(unnamed.design.basis()) == 1
    assert len(named.design.basis()) > 1
    assert named.share_lost < 0.02 < unnamed.share_lost


def test_rarefied_proportions_owe_nothing_to_the_depth_that_they_had():
    rng = np.random.default_rng(6)
    table = counts(rng, 0.3**GROUP)
    rarefied = np.array([rng.multivariate_hypergeometric(row, 1000) for row in table])
    found = fit(rarefied / 1000, GROUP, reads=table.sum(axis=1), depth="reads")
    assert_allclose(found.pvalues_, fit(rarefied, GROUP).pvalues_, rtol=1e-6)


@pytest.mark.parametrize("make", [counts, shotgun])
def test_the_plan_owes_nothing_to_order_storage_or_chunks(make):
    rng = np.random.default_rng(7)
    table = make(rng, 0.3**GROUP)
    rows, columns = rng.permutation(N), rng.permutation(TAXA + 1)
    expected = fit(table, GROUP).pvalues_[columns]
    found = fit(sparse.csc_array(table[rows][:, columns]), 1 - GROUP[rows], chunk_size=17).pvalues_
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("make", [counts, shotgun])
def test_a_block_of_variables_shows_which_need_a_plan(make, plans):
    rng = np.random.default_rng(8)
    table = make(rng, 0.5**GROUP)
    labels = np.array([np.where(rng.random(N) < share, GROUP, rng.permutation(GROUP)) for share in (0, 0, 1)])
    for label in labels:
        fit(table, label)
    design = plans[0][0]
    z_scores = imbalance(design, labels[:, design.rows] * 1.0)
    assert [plan.changes_values for _, plan in plans] == list(z_scores > WITHIN_CHANCE)
    assert z_scores[-1] > 3
    assert imbalance(design, labels[:, design.rows] * 1.0, 0).max() < 1e-6
    assert plan_common_depth(design, 0).changes_values


def test_what_is_left_of_an_imbalance_never_exceeds_chance():
    detected = np.linspace(-8, 16, 1201)
    left = np.minimum(np.abs(detected), [allowed(z_score) for z_score in detected])
    for true in np.arange(0, 8, 0.25):
        assert np.average(left**2, weights=stats.norm.pdf(detected, true)) < 1


def test_capped_slopes_are_those_of_the_capped_rows():
    rng = np.random.default_rng(9)
    row, weights = rng.integers(8, size=30) * 1.0, rng.normal(size=30)
    weights -= weights.mean()
    caps, slopes = capped_slopes(row, weights)
    assert_allclose(slopes, np.minimum(row, caps[:, None]) @ weights, atol=1e-12)


SITE = np.arange(N) // 2 % 2
#: Cases have fewer reads at one site, and controls at the other, which is also shallower.
CROSSED = np.where(GROUP != SITE, 0.25, 1) * np.where(SITE, 0.3, 1)


@pytest.mark.parametrize("make", [counts, denoised, proportions, shotgun])
@pytest.mark.parametrize("option", ["strata", "covariates"])
def test_detection_is_equal_within_each_site(plans, make, option):
    table = make(np.random.default_rng(0), CROSSED)
    fit(table, GROUP, site=np.where(SITE, "b", "a"), **{option: "site"})
    design, plan = plans[0]
    richness = (plan.apply(table[design.rows].T.astype(float, order="C")) > 0).sum(axis=0)
    for site in (0, 1):
        here = SITE[design.rows] == site
        assert stats.ranksums(*(richness[here & (design.x == x)] for x in np.unique(design.x))).pvalue > 0.01


def test_a_scan_sees_slopes_that_cancel_and_caps_each_site_on_its_own(plans):
    fit(counts(np.random.default_rng(0), CROSSED), GROUP, site=np.where(SITE, "b", "a"), strata="site")
    design = plans[0][0]
    x = design.centred[None]
    assert imbalance(design, x)[0] > 5
    assert imbalance(design, x, 0.1)[0] < WITHIN_CHANCE
    depth = plan_common_depth(design, 0.1).design.scale.depth
    assert np.median(depth[SITE[design.rows] == 0]) > 2.5 * np.median(depth[SITE[design.rows] == 1])


@pytest.mark.parametrize("error", [0.03, 0.06, 0.12])
@pytest.mark.parametrize("depth", [None, "reads"])
def test_estimated_counts_are_subsampled_as_reads(error, depth):
    rng = np.random.default_rng(0)
    table = counts(rng, np.where(GROUP, 0.5, 1))
    whole = fit(table, GROUP).design_
    table = table * rng.lognormal(0, error, table.shape)
    estimated = fit(table, GROUP, reads=table.sum(axis=1), depth=depth).design_
    assert estimated.abundance == "estimated counts"
    assert estimated.procedure.depth.reads_lost == pytest.approx(whole.procedure.depth.reads_lost, abs=0.03)


@pytest.mark.parametrize("factor", [20, 50, 100, 200, 1000])
def test_values_that_only_have_the_size_of_reads_are_not_taken_for_them(factor):
    rng = np.random.default_rng(0)
    table = shotgun(rng, 1) * factor * rng.uniform(0.8, 1, (N, 1))
    assert fit(table, GROUP).design_.abundance == "other abundances"
