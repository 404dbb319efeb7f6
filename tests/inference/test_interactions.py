"""Interactions are of fold changes: two that only multiply are none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import MultiTaxonTester

N, TAXA = 240, 150
A, B = np.arange(N) % 2, np.arange(N) // 2 % 2


def table(fold, interaction=1.0, seed=0):
    """A disease takes the taxa from half of their carriers, and a treatment cuts them `fold` times.

    The first ten are commoner, and are multiplied by `interaction` where the two meet.
    """
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(np.where(np.arange(TAXA) < 10, 5, 2.5), 1, (N, TAXA)))
    means *= (rng.random((N, TAXA)) < np.where(A, 0.5, 1)[:, None]) / fold ** B[:, None]
    means[:, :10] *= interaction ** (A * B)[:, None]
    counts = rng.poisson(means)
    return pd.DataFrame(np.column_stack([counts, 10**6 - counts.sum(axis=1)]))


def fit(counts, *estimator, variable="a:b", **options):
    metadata = pd.DataFrame({"a": np.array(["u", "v"])[A], "b": np.array(["p", "q"])[B]})
    return MultiTaxonTester(*estimator, variable=variable, **options).fit(counts, metadata=metadata)


@pytest.mark.parametrize("fold", [1, 1.5, 3, 10])
def test_a_treatment_of_any_strength_does_not_interact_with_a_disease(fold):
    found = fit(table(fold)).test()[:-1]
    assert (found["pvalue"] < 0.05).mean() < 0.09
    assert not found["significant"].any()


def test_a_true_interaction_is_found_beside_strong_main_effects(method):
    found = fit(table(10, interaction=10), method()).test()
    assert found["pvalue"][:10].median() < 0.01
    assert (found["pvalue"][10:-1] < 0.05).mean() < 0.09


def test_a_taxon_that_fills_one_cell_is_found():
    counts = table(1)
    counts[0] *= 5 * (1 - A) * B
    assert fit(counts).test().loc[:, "significant"].iloc[0]


def test_thinning_owes_nothing_to_references_or_to_the_order_of_factors_and_taxa():
    counts = table(5, interaction=4).iloc[:, -40:]
    expected = fit(counts).pvalues_
    swapped = fit(counts.iloc[:, ::-1], variable="b:a", reference={"a": "v"}, chunk_size=7).pvalues_
    assert_allclose(swapped[::-1], expected, rtol=1e-4)


def test_subjects_without_the_taxon_are_no_evidence_on_group_by_time():
    subject, visit = np.divmod(np.arange(120), 2)
    counts = np.zeros((120, 2), int)
    counts[:4, 0] = [22_000, 15_000, 2000, 140]
    counts[:, 1] = 10**6 - counts[:, 0]
    metadata = pd.DataFrame({"a": subject % 2, "b": visit, "subject": subject})
    tester = MultiTaxonTester(variable="a:b", subject="subject", min_prevalence=0)
    assert tester.fit(pd.DataFrame(counts), metadata=metadata).pvalues_[0] > 0.2
