"""Rounding error is never scaled up into a covariate or a taxon."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orth

from skda import MultiTaxonTester
from skda._design.basis import indicators, normalize, orthonormal, span_of
from skda._inference.community import community_pvalue
from skda._kernels.residuals import residualize


def test_orthonormal_rows_span_what_scipy_s_do_but_rounding_error_spans_nothing():
    rows = np.random.default_rng(0).normal(size=(3, 12))
    rows = np.vstack([rows, rows[0] - rows[1]])
    found, expected = orthonormal(rows), orth(rows.T)
    assert_allclose(found.T @ found, expected @ expected.T, atol=1e-12)
    assert orthonormal(1e-16 * rows).shape == (0, 12)
    assert_allclose(np.linalg.norm(normalize(rows * [[1], [50], [1e-16], [0]]), axis=1), [1, 1, 0, 0])


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
@pytest.mark.parametrize("seed", range(3))
def test_pooled_sign_flips_ignore_a_covariate_that_is_constant_within_subjects(seed):
    """Constant but for its last bits, as a row of an orthogonal basis is."""
    rng = np.random.default_rng(seed)
    mouse, dose = np.divmod(np.arange(36), 3)
    age = rng.normal(size=12)[mouse] + 1e-15 * rng.normal(size=36)
    metadata = pd.DataFrame({"mouse": mouse, "dose": dose, "age": age})
    values = rng.lognormal(size=(36, 40))
    tester = MultiTaxonTester(variable="dose", subject="mouse", normalization="none")
    unadjusted = tester.set_params(covariates=[]).fit(values, metadata=metadata).test()
    adjusted = tester.set_params(covariates=["age"]).fit(values, metadata=metadata).test()
    assert_allclose(adjusted["pooled_log_pvalue"], unadjusted["pooled_log_pvalue"])


def test_a_taxon_of_rounding_error_does_not_move_the_community_test():
    rng = np.random.default_rng(0)
    sums = rng.normal(size=(200, 5))
    error = 1e-17 * rng.normal(size=(200, 1))
    error[0] *= 20
    assert community_pvalue(np.hstack([sums, error])) == community_pvalue(sums)


@pytest.mark.parametrize("seed", range(10))
def test_a_fit_where_a_taxon_is_present_takes_nothing_from_the_strata_that_lack_it(seed):
    rng = np.random.default_rng(seed)
    cage = rng.permutation(np.arange(45) % 7)
    present = np.isin(cage, [1, 2, 3])
    values = rng.normal(size=45)
    basis = span_of(indicators([cage])[1:], 45)
    found = residualize(values[None], present[None] * 1.0, basis, np.empty((1, 0, 45)))[0]
    expected = values - pd.Series(values).groupby(cage).transform("mean")
    assert_allclose(found[present], expected[present], atol=1e-9)
