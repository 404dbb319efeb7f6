import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator

import skda
from skda import DesignWarning, MultiTaxonTester


class RankSum:
    def fit(self, X, y):
        cases = X.iloc[:, 0] == 1
        self.result = stats.mannwhitneyu(y[cases], y[~cases])
        return self

    def test(self):
        return self.result


class Moody(RankSum):
    """Fails on a taxon without zeros, and warns about every other."""

    def fit(self, X, y):
        if y.all():
            raise ZeroDivisionError("no zeros")
        warnings.warn(f"{(y == 0).sum()} ties", RuntimeWarning, stacklevel=1)
        return super().fit(X, y)


class Wrapper(BaseEstimator):
    def fit(self, X, y, subject=None, depth=None):
        self.model_ = skda.FlexibleQuasiLikelihood(X.columns[0]).fit(X, y, subject=subject, depth=depth)
        return self

    def test(self):
        return self.model_.test()


class Returns(BaseEstimator):
    def __init__(self, result=None):
        self.result = result

    def fit(self, X, y):
        return self

    def test(self):
        return self.result


def test_a_plain_class_gets_normalised_values(counts, meta):
    shares, cases = counts.div(counts.sum(axis=1), axis=0), meta["group"] == "treated"
    tester = MultiTaxonTester(RankSum()).fit(counts, meta["group"])
    assert_allclose(tester.pvalues_, stats.mannwhitneyu(shares[cases], shares[~cases]).pvalue)
    assert "RankSum" in str(tester.summary())


@pytest.mark.parametrize(("variable", "level"), [("group", None), ("arm", None), ("arm", "c")])
def test_subject_depth_and_covariates_are_passed_on(adata, variable, level):
    design = {"variable": variable, "covariates": ["age", "sex"], "subject": "subject"}
    found, expected = (
        MultiTaxonTester(estimator, **design).fit(adata).test(level)[["pvalue", "effect", "ci_low"]]
        for estimator in (Wrapper(), skda.FlexibleQuasiLikelihood())
    )
    assert_allclose(found, expected, rtol=1e-6)


def test_subjects_are_never_silently_ignored(adata):
    with pytest.raises(ValueError, match=r"RankSum\.fit takes no `subject`"):
        MultiTaxonTester(RankSum(), variable="group", subject="subject").fit(adata)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_failures_and_warnings_are_reported_once(adata, n_jobs):
    with pytest.warns((RuntimeWarning, DesignWarning)) as caught:
        results = MultiTaxonTester(Moody(), variable="group", n_jobs=n_jobs).fit(adata).test()
    assert [warning.category for warning in caught] == [RuntimeWarning, DesignWarning]
    assert "for 't7', was ZeroDivisionError: no zeros" in str(caught[1].message)
    assert list(results["status"]) == ["ok"] * 7 + ["failed"]
    assert np.isnan(results.loc["t7", "pvalue"])


@pytest.mark.parametrize("result", [0.25, {"pvalue": 0.25, "effect": None}, skda.AssociationResult(0.25)])
def test_forms_of_result(adata, result):
    assert (MultiTaxonTester(Returns(result), variable="group").fit(adata).pvalues_ == 0.25).all()


@pytest.mark.parametrize(
    ("result", "message"), [(np.nan, "8 failed"), (1.5, "8 failed"), ("small", "must return a p-value")]
)
def test_results_without_a_pvalue_raise(adata, result, message):
    with pytest.raises(ValueError, match=message):
        MultiTaxonTester(Returns(result), variable="group").fit(adata)


@pytest.mark.parametrize("estimator", [RankSum, "zinql"])
def test_what_is_no_estimator_is_refused(adata, estimator):
    with pytest.raises(TypeError, match="instance with `fit` and `test`"):
        MultiTaxonTester(estimator, variable="group").fit(adata)
