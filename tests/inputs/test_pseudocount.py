"""A table with a pseudocount gives the results of the table without it, through every interface."""

import warnings

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy import sparse

import skda
from skda._inputs.table.pseudocount import without_pseudocounts
from skda._inputs.table.values import Table

pytestmark = pytest.mark.filterwarnings("ignore:Depth differs")
N, TAXA = 60, 40


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    x = np.arange(N) % 2
    means = np.exp(rng.uniform(-2, 4, TAXA) + rng.normal(0, 2, (N, TAXA))) * np.where(x, 0.5, 1)[:, None]
    counts = pd.DataFrame(rng.poisson(means)).add_prefix("t").rename(index=str)
    return counts, pd.DataFrame({"x": x, "study": np.repeat(list("abc"), N // 3)}, counts.index)


def fit(table, metadata=None, **options):
    return skda.MultiTaxonTester(variable="x", **options).fit(table, metadata=metadata)


def taken_off(value=""):
    return pytest.warns(skda.DesignWarning, match=f"has a pseudocount{value}")


def proportions(table):
    return table.div(table.sum(axis=1), axis=0)


@pytest.mark.parametrize("value", [1, 0.5, 0.1, 10, 1e-6])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, sparse.csc_matrix, np.float32])
def test_any_constant_is_taken_off_exactly(study, value, kind):
    counts = study[0].to_numpy()
    with taken_off(f" of {value:g},"):
        table, _ = without_pseudocounts(Table(kind(counts + value)))
    assert np.array_equal(table.in_memory().toarray(), counts)


def test_results_and_abundances_are_those_of_the_counts(study):
    counts, metadata = study
    given = counts + 1
    with taken_off():
        tester = fit(given, metadata)
    plain = fit(counts, metadata)
    assert given.equals(counts + 1)
    pd.testing.assert_frame_equal(tester.test(), plain.test())
    assert_allclose(tester.abundances(given.iloc[[5, 2]]), plain.abundances(counts.iloc[[5, 2]]))
    assert "a pseudocount of 1 was taken off" in tester.decisions()["choice"].tolist()


@pytest.mark.parametrize("value", [1, 0.5])
@pytest.mark.parametrize("whole", [1, 100, 1e6])
def test_proportions_of_counts_with_a_pseudocount(study, value, whole):
    counts = study[0]
    with taken_off(","):
        table, _ = without_pseudocounts(Table(whole * proportions(counts + value)))
    assert_allclose(table.in_memory().toarray(), whole * proportions(counts), rtol=1e-5)


def test_a_value_that_replaced_only_the_zeros(study):
    counts = study[0]
    with taken_off():
        table, _ = without_pseudocounts(Table(counts.where(counts > 0, 0.65)))
    assert np.array_equal(table.in_memory().toarray(), counts)


@pytest.mark.parametrize("option", ["cohort", "by"])
def test_each_cohort_has_its_own_and_lacks_some_taxa(study, option):
    counts, metadata = study
    has_taxon = ~np.outer(metadata["study"] == "a", np.arange(TAXA) < 3)
    added = metadata["study"].map({"a": 1, "b": 0.5, "c": 0})
    with taken_off(" of 0.5 or 1,"):
        tester = fit(counts.add(added, axis=0) * has_taxon, metadata, **{option: "study"})
    plain = fit(counts * has_taxon, metadata, **{option: "study"})
    pd.testing.assert_frame_equal(tester.associations(), plain.associations())


def test_ranks_one_taxon_and_the_stored_layer(study):
    counts, metadata = study
    var = pd.DataFrame({"genus": [f"G{k % 12}" for k in range(TAXA)]}, counts.columns)

    def results(added):
        adata = AnnData(counts.to_numpy() + added, metadata.copy(), var)
        skda.tl.differential_abundance(adata, variable="x")
        layer = sparse.csr_matrix(adata.layers["skda_abundance"]).toarray()
        assert np.array_equal(adata.X, counts + added)
        one_taxon = skda.OmnibusTester(variable="x").fit(adata, "t3")
        return fit(adata, rank="genus").pvalues_, one_taxon.test().pvalue, layer

    with taken_off():
        found = results(1)
    for actual, expected in zip(found, results(0), strict=True):
        assert_allclose(actual, expected)


@pytest.mark.parametrize("seed", range(30))
def test_a_real_table_without_zeros_is_left_alone(seed):
    """The taxa that every sample has, of which many are down to single reads."""
    rng = np.random.default_rng(seed)
    n = rng.integers(6, 60)
    counts = rng.poisson(np.exp(rng.uniform(0, 6, 500) + rng.normal(0, rng.uniform(0.1, 1.5), (n, 500))))
    core = pd.DataFrame(counts[:, counts.all(axis=0)])
    with warnings.catch_warnings(action="error"):
        for table in (core, proportions(core), proportions(core).round(6), 0 * core + 1):
            assert without_pseudocounts(Table(table))[1] is None
