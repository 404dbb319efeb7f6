import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skda
from skda import FlexibleQuasiLikelihood, MultiTaxonTester, ZINQLTester


def classifier(*steps, **options):
    return make_pipeline(
        *steps, MultiTaxonTester(min_taxa=1, **options), StandardScaler(), LogisticRegression()
    )


def test_a_pipeline_selects_and_classifies(method, counts, meta):
    pipeline = classifier(estimator=method()).fit(counts, meta["group"])
    assert "t0" in pipeline[:-1].get_feature_names_out()
    assert pipeline.score(counts, meta["group"]) > 0.75


@pytest.mark.parametrize("as_anndata", [False, True])
def test_a_pipeline_after_preprocessing(as_anndata, adata, counts, meta):
    adata.var["genus"] = ["A", "B", "B", "C", "C", "D", "D", "E"]
    steps = skda.pp.TaxonAggregator("genus", taxonomy=adata.var), skda.pp.Rarefier(2000)
    pipeline = classifier(*steps, variable="group", subject="subject").set_output(transform="pandas")
    X = adata if as_anndata else counts
    pipeline.fit(X, meta["group"], multitaxontester__metadata=meta)
    results = pipeline["multitaxontester"].test()
    assert len(results) == 5
    assert results["significant"].iloc[0]
    assert pipeline.score(X, meta["group"]) > 0.75


def test_grid_search_reaches_the_inner_estimator(counts, meta):
    grid = {
        "multitaxontester__estimator__combine": ["minp", "cauchy"],
        "multitaxontester__alpha": [0.01, 0.1],
    }
    search = GridSearchCV(classifier(estimator=ZINQLTester()), grid, cv=2, error_score="raise")
    assert search.fit(counts, meta["group"]).best_score_ > 0.7


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("as_anndata", [False, True])
def test_group_k_fold_slices_the_metadata(routing, as_anndata, adata, counts, meta):
    params = {} if as_anndata else {"metadata" if routing else "multitaxontester__metadata": meta}
    groups = {"groups": meta["subject"]}
    arguments = {"params": params | groups} if routing else {"params": params, **groups}
    with config_context(enable_metadata_routing=routing):
        folds = cross_validate(
            classifier(subject="subject", covariates=["age"]), adata if as_anndata else counts, meta["group"],
            cv=GroupKFold(3), return_estimator=True, return_indices=True, error_score="raise", **arguments,
        )  # fmt: skip
    for pipeline, train in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        alone = clone(pipeline[0]).fit(adata[train], "group")
        assert pipeline[0].design_.n_subjects == 16
        assert_array_equal(pipeline[0].pvalues_, alone.pvalues_)
    assert folds["test_score"].mean() > 0.7


@pytest.mark.parametrize("routing", [False, True])
def test_the_regressor_cross_validates_with_depth(routing, counts, meta):
    X, y, depth, subject = meta[["group", "age"]], counts["t0"], counts.sum(axis=1), meta["subject"]
    model, folds = FlexibleQuasiLikelihood("group"), GroupKFold(3)
    expected = [
        model.fit(X.iloc[a], y.iloc[a], subject=subject, depth=depth).score(X.iloc[b], y.iloc[b], depth=depth)
        for a, b in folds.split(X, groups=subject)
    ]
    if routing:
        params = {"groups": subject, "subject": subject, "depth": depth}
    else:
        X, params = X.assign(reads=depth), {"groups": subject, "subject": subject, "depth": "reads"}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(model, {"n_splines": [6, 8]}, cv=folds, error_score="raise").fit(X, y, **params)
    assert_allclose([search.cv_results_[f"split{k}_test_score"][0] for k in range(3)], expected)
    assert search.best_estimator_.design_.n_subjects == 24


def test_the_regressor_follows_a_column_transformer(counts, meta):
    encode = make_column_transformer((StandardScaler(), ["age"]), ("passthrough", ["group"]))
    encode.set_params(verbose_feature_names_out=False).set_output(transform="pandas")
    scores = cross_val_score(
        make_pipeline(encode, FlexibleQuasiLikelihood("group")), meta, counts["t0"], cv=2
    )
    plain = cross_val_score(FlexibleQuasiLikelihood("group"), meta[["group", "age"]], counts["t0"], cv=2)
    assert_allclose(scores, plain, rtol=1e-5)


@pytest.mark.parametrize("form", ["frame", "anndata", "sparse anndata"])
def test_set_output(form, adata, counts, meta):
    adata.X = sparse.csr_matrix(adata.X) if form == "sparse anndata" else adata.X
    X, tester = counts if form == "frame" else adata, MultiTaxonTester()
    plain = tester.fit_transform(X, meta["group"])
    expected = counts.loc[:, tester.test()["significant"]]
    assert_array_equal(plain.toarray() if sparse.issparse(plain) else plain, expected)
    with config_context(transform_output="pandas"):
        assert_frame_equal(tester.transform(X), expected, check_column_type=False)
    found = clone(tester.set_output(transform="pandas")).fit_transform(X, meta["group"])
    assert_frame_equal(found, expected, check_column_type=False)


def test_transform_refuses_other_taxa(adata):
    with pytest.raises(ValueError, match="feature names should match"):
        MultiTaxonTester(variable="group").fit(adata).transform(adata[:, ::-1])


def test_pickle_and_clone(method, adata):
    model = method("arm", covariates="sex * day + bs(age, df=3)").fit(adata, "t1", subject="subject")
    tester = MultiTaxonTester(model, subject="subject").fit(adata)
    restored_model, restored_tester = pickle.loads(pickle.dumps((model, tester)))
    assert_frame_equal(restored_model.summary("c"), model.summary("c"))
    assert_frame_equal(restored_tester.test("c"), tester.test("c"))
    assert_frame_equal(clone(tester).fit(adata).test(), tester.test())
    if hasattr(model, "predict"):
        assert_array_equal(restored_model.predict(adata[:5]), model.predict(adata[:5]))
    for estimator in (model, tester):
        with pytest.raises(NotFittedError):
            clone(estimator).test()


@pytest.mark.parametrize("options", [{}, {"sparse_threshold": 1}])
def test_covariates_as_a_transformer(method, adata, options):
    encode = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["arm"]), **options)
    tester = MultiTaxonTester(method(), variable="group", subject="subject", covariates=["age", "arm"])
    expected = tester.fit(adata).pvalues_
    assert_allclose(tester.set_params(covariates=encode).fit(adata).pvalues_, expected, rtol=1e-5)
    assert not hasattr(encode, "transformers_")


def test_a_transformer_sees_neither_variable_nor_subject(counts, meta):
    tester = MultiTaxonTester(variable="group", subject="subject", covariates=StandardScaler())
    tester.fit(counts, metadata=meta[["group", "subject", "age"]])
    assert list(tester.design_.coding) == ["group", "age (transformed)"]


def test_results_are_copies(adata):
    tester = MultiTaxonTester(variable="group").fit(adata)
    expected, scribbled = tester.test().copy(), tester.test()
    scribbled.loc[:, "pvalue"] = np.nan
    assert isinstance(expected["status"].dtype, pd.CategoricalDtype)
    assert_frame_equal(tester.test(), expected)
