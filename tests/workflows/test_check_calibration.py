from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import skda
from skda import MultiTaxonTester, check_calibration


@pytest.fixture(scope="module")
def study():
    return skda.datasets.make_demo_study(40, 40)


class Spy:
    """Keeps the tested column of each fit, by subject."""

    seen: ClassVar = []

    def fit(self, X, y, subject=None):
        self.seen.append(X.iloc[:, 0].sort_index().groupby(subject).agg(tuple))

    def test(self):
        return 0.5


def courses(adata, variable):
    Spy.seen.clear()
    tester = MultiTaxonTester(Spy(), variable=variable, subject="subject", min_prevalence=1)
    check_calibration(tester, adata, n_permutations=5)
    return Spy.seen[0], Spy.seen[1:]


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [
        ("group", "group among subjects"),
        ("antibiotics", "antibiotics among subjects' courses"),
        ("day:group", "group among subjects"),
    ],
)
def test_default_inference_passes_on_repeated_measures(study, variable, scheme):
    tester = MultiTaxonTester(variable=variable, covariates=["age"], subject="subject")
    report = check_calibration(tester, study, time="day", n_permutations=12)
    assert report.scheme == scheme
    assert report.pvalues.shape == (12, 40)
    assert 0.2 < report.rates.loc[0.05, "ratio"] < 1.6
    assert "No excess" in str(report)
    assert not hasattr(tester, "pvalues_")


def test_independent_samples_with_y_and_a_seed(counts, meta):
    first, again, other = (
        check_calibration(MultiTaxonTester(), counts, meta["group"], n_permutations=4, random_state=seed)
        for seed in (0, 0, 1)
    )
    assert first.scheme == "group among samples"
    assert first.pvalues["t0"].min() > 1e-3
    assert_frame_equal(first.pvalues, again.pvalues)
    assert not first.pvalues.equals(other.pvalues)


def test_subjects_keep_one_label(adata):
    real, reshuffles = courses(adata[np.random.default_rng(0).permutation(72)], "group")
    for reshuffled in reshuffles:
        assert sorted(reshuffled) == sorted(real)
        assert not reshuffled.equals(real)


def test_pairs_stay_pairs(adata):
    real, reshuffles = courses(adata[adata.obs["visit"] != "v3"], "visit")
    assert set(real) == {(0, 1)}
    assert all(set(reshuffled) == {(0, 1), (1, 0)} for reshuffled in reshuffles)


def test_a_reshuffle_that_lands_on_a_covariate_is_drawn_again(counts, meta):
    tester = MultiTaxonTester(
        skda.FlexibleQuasiLikelihood(), variable="group", covariates=["sex"], subject="subject"
    )
    with pytest.warns(skda.DesignWarning, match="too thin") as caught:
        report = check_calibration(tester, counts[:12], metadata=meta[:12], n_permutations=12)
    assert len(caught) == 1
    assert len(report.pvalues) == 12


def test_the_published_test_is_flagged_on_heavy_tails():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(np.exp(rng.normal(1, 3, (40, 40)))))
    groups, reads = np.arange(40) < 12, pd.DataFrame({"reads": np.full(40, 1e7)})
    flagged = {
        inference: check_calibration(
            MultiTaxonTester(skda.FlexibleQuasiLikelihood(inference=inference), depth="reads"),
            counts, groups, metadata=reads, n_permutations=15,
        ).inflated
        for inference in ("published", "calibrated")
    }  # fmt: skip
    assert flagged == {"published": True, "calibrated": False}
