"""A third party's scores, and subclasses."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import skda
from skda import JointMixtureTobit, MultiTaxonTester, OmnibusTester, ScoreTester


def ranks(batch):
    return stats.rankdata(batch.abundance, axis=1)


def test_ranks_as_scores_give_the_rank_test(counts, meta):
    own, built_in = (
        MultiTaxonTester(estimator, variable="group", subject="subject", normalization="none")
        .fit(counts, metadata=meta)
        .test()
        for estimator in (ScoreTester(scores=ranks), OmnibusTester(weights={"rank": 1}))
    )
    np.testing.assert_allclose(own["score_pvalue"], built_in["pvalue"], rtol=1e-3)
    np.testing.assert_allclose(own["effect"], built_in["effect"])


def test_scores_get_depth_handling_and_come_in_batches():
    rng, sizes = np.random.default_rng(0), []
    x = np.arange(100) % 2
    depth = rng.lognormal(8, 0.4, 100) / np.where(x, 3, 1)
    counts = rng.poisson(depth[:, None] * rng.lognormal(-8, 1, (100, 300)))

    def found(batch):
        sizes.append(len(batch.reads))
        return {"found": batch.reads > 0}

    tester = MultiTaxonTester(ScoreTester(scores=found), depth=depth).fit(counts, x)
    assert np.mean(stats.ttest_ind(np.sign(counts[x == 0]), np.sign(counts[x == 1])).pvalue < 0.05) > 0.5
    assert np.nanmean(tester.pvalues_ < 0.05) < 0.08
    assert min(sizes) > 50


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda batch: batch.abundance[:, :3], "a row per taxon and a column per sample"),
        (lambda batch: batch.abundance * np.nan, "must be finite"),
        (lambda batch: batch.reads.sort(), "read-only"),
    ],
)
def test_bad_scores_are_named(scores, message, adata):
    with pytest.raises(ValueError, match=message):
        MultiTaxonTester(ScoreTester(scores=scores), variable="group", subject="subject").fit(adata)


def test_a_subclass_has_its_own_fit_and_test_called(adata):
    class Halved(OmnibusTester):
        def test(self, level=None):
            return replace(super().test(level), pvalue=0.5)

    class Mirrored(OmnibusTester):
        def fit(self, X, y, **options):
            return super().fit(X.assign(**{self.variable: -X[self.variable]}), y, **options)

    options = {"variable": "group", "covariates": ["sex"], "subject": "subject"}
    plain, halved, mirrored = (
        MultiTaxonTester(kind(), **options).fit(adata).test() for kind in (OmnibusTester, Halved, Mirrored)
    )
    assert (halved["pvalue"] == 0.5).all()
    np.testing.assert_allclose(mirrored["effect"], -plain["effect"], rtol=1e-6)


def test_mixture_must_be_a_boolean(adata):
    with pytest.raises(ValueError, match="`mixture` must be True or False"):
        JointMixtureTobit("group", mixture="no").fit(adata, "t0")


def test_separation_is_no_result_of_the_published_tobit():
    rng = np.random.default_rng(1)
    x = np.arange(60) % 2
    y = np.exp(3 * x + rng.uniform(size=60)) * (np.arange(60) < 14)
    assert JointMixtureTobit(inference="published").fit(x[:, None], y).test().status == "not converged"
    assert skda.JointMixtureTobit().fit(x[:, None], y).test().pvalue < 0.01
