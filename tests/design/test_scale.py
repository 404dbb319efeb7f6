"""Shares, whatever they are shares of, and the depth that they show."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import MultiTaxonTester
from skda._inputs.table.detection import find_one_read
from skda._inputs.table.values import Table


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    x = np.arange(70) % 2
    depth = rng.integers(4000, 20_000, 70) // np.where(x, 2, 1)
    counts = rng.multinomial(depth, rng.dirichlet(np.geomspace(0.05, 3, 60), 70))
    return counts, pd.DataFrame({"x": x, "reads": depth})


@pytest.mark.parametrize("whole", [1, 100, 1e4, 1e6, 123_456])
@pytest.mark.parametrize("depth", [None, "reads"])
def test_shares_of_any_total_give_the_results_of_their_counts(study, whole, depth):
    counts, metadata = study
    tester = MultiTaxonTester(variable="x", depth=depth)
    expected = tester.fit(counts, metadata=metadata).pvalues_
    found = tester.fit(whole * counts / counts.sum(axis=1, keepdims=True), metadata=metadata).pvalues_
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("change", [np.rint, lambda table: table[:, :-3]], ids=["rounded", "filtered"])
def test_parts_per_million_are_not_divided_by_depth_again(study, change):
    counts, metadata = study
    table = change(1e6 * counts / counts.sum(axis=1, keepdims=True))
    tester = MultiTaxonTester(variable="x", depth="reads").fit(table, metadata=metadata)
    assert tester.design_.abundance == "parts per million"
    assert not tester.get_support().any()


def test_rarefied_counts_owe_nothing_to_the_depth_that_they_had(study):
    counts, metadata = study
    rng = np.random.default_rng(1)
    rarefied = np.array([rng.multivariate_hypergeometric(row, 2000) for row in counts])
    plain, with_depth = (
        MultiTaxonTester(variable="x", depth=depth).fit(rarefied, metadata=metadata)
        for depth in (None, "reads")
    )
    assert_allclose(with_depth.pvalues_, plain.pvalues_)
    assert plain.design_.abundance == with_depth.design_.abundance == "counts"


def test_one_read_is_found_without_singletons_and_through_rounding(study):
    counts = np.where(study[0] < 3, 0, study[0])
    shares = (counts / counts.sum(axis=1, keepdims=True)).round(8).T
    assert_allclose(1 / find_one_read(Table(shares.T).few_smallest.T), counts.sum(axis=1), rtol=1e-3)


def test_a_table_of_few_taxa_shows_no_depth(study):
    assert find_one_read(Table(study[0][:, :8] / 1e4).few_smallest.T) is None
