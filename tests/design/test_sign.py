"""Negating a numeric column changes no p-value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import MultiTaxonTester, OmnibusTester

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


def fits_with_either_sign(counts, metadata, column, **options):
    both = (metadata, metadata.assign(**{column: -metadata[column]}))
    return [MultiTaxonTester(variable="x", **options).fit(counts, metadata=each) for each in both]


@pytest.mark.parametrize("x", [np.arange(61.0), np.arange(60.0) % 3], ids=["odd count", "three doses"])
def test_subsampling_when_samples_lie_at_the_variable_s_mean(x):
    rng = np.random.default_rng(0)
    depth = np.exp(6 + x / x.max() + rng.normal(0, 0.3, len(x)))
    counts = rng.poisson(depth[:, None] * np.geomspace(0.3, 1e-3, 12))
    first, second = fits_with_either_sign(counts, pd.DataFrame({"x": x}), "x")
    assert_allclose(first.test()["pvalue"], second.test()["pvalue"], rtol=1e-6)


@pytest.mark.parametrize("x", [np.arange(60.0), np.arange(60.0) % 2], ids=["number", "two groups"])
def test_the_community_test_s_permutations(x):
    rng = np.random.default_rng(1)
    metadata = pd.DataFrame({"x": x, "age": x + rng.normal(0, x.std(), 60)})
    first, second = fits_with_either_sign(rng.poisson(20, (60, 12)), metadata, "x", covariates=["age"])
    assert_allclose(first.community_test()["pvalue"], second.community_test()["pvalue"])


@pytest.mark.parametrize("seed", range(8))
def test_the_search_for_steps_in_a_covariate(seed):
    """With two steps and a curve to choose from, it matters which cut points are tried first."""
    rng = np.random.default_rng(seed)
    day = rng.permutation(150) * 1.0
    in_window = (day > 33) & (day < 110)
    counts = rng.poisson(np.exp(3 + rng.normal(size=(150, 30)) + np.outer(in_window, [1, -1] * 15)))
    metadata = pd.DataFrame({"x": rng.random(150) < 0.3 + 0.6 * in_window, "day": day})
    first, second = fits_with_either_sign(counts, metadata, "day", covariates=["day"])
    assert_allclose(first.test()["pvalue"], second.test()["pvalue"], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_samples_that_only_their_metadata_tell_apart(seed):
    """One taxon with many equal counts, in batches that were each rarefied to a depth of their own."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=80)
    depth = np.where(x + rng.normal(size=80) > 0, 4000, 1000)
    counts = rng.poisson(depth / 1500)
    site = pd.Categorical(rng.choice(["north", "south"], 80))
    as_given = pd.DataFrame({"x": x, "site": site})
    recoded = pd.DataFrame({"x": -x, "site": site.reorder_categories(["south", "north"])})
    for variable, covariate in (("x", "site"), ("site", "x")):
        first, second = (
            OmnibusTester(variable, covariates=[covariate]).fit(metadata, counts, depth=depth).test().pvalue
            for metadata in (as_given, recoded)
        )
        assert first == pytest.approx(second, rel=1e-4)
