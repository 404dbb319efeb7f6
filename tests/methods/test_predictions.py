"""`predict` and `score` of the three papers' models, alone and under scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score

import skda
from skda import FlexibleQuasiLikelihood, JointMixtureTobit, ZINQLTester


@pytest.fixture(params=[ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit])
def kind(request):
    return request.param


@pytest.fixture
def study():
    """The metadata, the counts and their true means, for 200 subjects with 3 visits."""
    rng = np.random.default_rng(0)
    subject = np.arange(600) // 3
    columns = {
        "group": np.where(subject % 4 < 2, "treated", "control"),
        "age": rng.normal(size=600),
        "subject": subject,
        "reads": rng.integers(2000, 40000, 600),
    }
    X = pd.DataFrame(columns, [f"s{k}" for k in range(600)])
    median = X["reads"] * np.exp(-7 + (subject % 4 < 2) + 0.4 * X["age"])
    y = np.rint((rng.random(600) < 0.8) * median * rng.lognormal(0, 0.5, 600))
    return X, y, 0.8 * median * np.exp(0.125)


@pytest.mark.parametrize("inference", ["calibrated", "published"])
def test_predictions_are_the_true_means(kind, inference, study):
    X, y, truth = study
    model = kind("group", inference=inference).fit(X, y, subject="subject", depth="reads")
    assert abs(np.log(model.predict(X) / truth)).mean() < 0.12
    assert_allclose(model.predict(X[:2]), model.predict(X)[:2])
    assert np.isnan(model.predict(X[:2].assign(age=[np.nan, 0]))).tolist() == [True, False]
    assert model.score(X, y) > model.score(X.assign(age=-X["age"]), y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_predictions_are_in_the_units_of_y_however_depth_was_given(kind, study):
    X, y, _ = study
    model = kind("group", covariates=["age"])
    reads, plain = X["reads"], X[["group", "age"]]
    counts = clone(model).fit(X, y, depth="reads").predict(X)
    assert_allclose(clone(model).fit(plain, y, depth=reads).predict(plain[::-1]), counts[::-1])
    renamed = X.add_prefix("new ", axis=0)
    assert_allclose(clone(model).fit(X, y, depth=reads.to_numpy()).predict(renamed), counts)
    for whole in (1, 100):
        fitted = clone(model).fit(X, whole * y / reads, depth="reads")
        assert_allclose(fitted.predict(X), whole * counts / reads, rtol=1e-4)
        assert_allclose(fitted.predict(X, depth="reads"), counts, rtol=1e-4)
    table = AnnData(np.column_stack([y, reads - y]), plain.copy())
    fitted = clone(model).fit(table, "0")
    assert_allclose(fitted.predict(table), counts, rtol=1e-4)
    assert fitted.score(table, "0") == pytest.approx(
        clone(model).fit(X, y, depth="reads").score(X, y), rel=1e-4
    )


def test_other_samples_with_the_same_row_numbers_do_not_take_their_depths(kind, study):
    X, y, _ = study
    numbered = X[["group", "age"]].reset_index(drop=True)
    model = kind("group").fit(numbered[:300], y.to_numpy()[:300], depth=X["reads"].to_numpy()[:300])
    with pytest.raises(ValueError, match="that of these samples is not known"):
        model.predict(numbered[300:].reset_index(drop=True))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("depth", ["name", "series", "anndata"])
def test_cross_validation_with_depth_and_subjects(kind, depth, routing, study):
    X, y, _ = study
    model, folds = kind("group", covariates=["age"]), list(GroupKFold(2).split(X, groups=X["subject"]))
    expected, scores = np.empty(600), []
    for train, test in folds:
        fitted = clone(model).fit(X.iloc[train], y.iloc[train], subject="subject", depth="reads")
        expected[test] = fitted.predict(X.iloc[test], np.asarray(X["reads"])[test])
        scores.append(fitted.score(X.iloc[test], y.iloc[test]))
    r2 = [r2_score(y.iloc[test], expected[test]) for _, test in folds]
    assert min(r2) > 0.3

    params = {"subject": X["subject"], "depth": X["reads"] if depth == "series" else "reads"}
    data = AnnData(y.to_numpy()[:, None], X) if depth == "anndata" else X
    with config_context(enable_metadata_routing=routing):
        assert_allclose(cross_val_predict(model, data, y, cv=folds, params=params), expected)
        assert_allclose(cross_val_score(model, data, y, cv=folds, params=params, scoring="r2"), r2)
        search = GridSearchCV(model, {"inference": ["calibrated"]}, cv=folds, refit=False).fit(
            data, y, **params
        )
    assert search.best_score_ == pytest.approx(np.mean(scores))


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_refuses_depths_that_cannot_reach_predict(kind, routing, study):
    X, y, _ = study
    with (
        config_context(enable_metadata_routing=routing),
        pytest.raises(ValueError, match="make the depth a column"),
    ):
        cross_val_predict(kind("group"), X[["group", "age"]], y, cv=2, params={"depth": X["reads"]})


def test_a_search_finds_that_there_are_structural_zeros():
    X, y = skda.datasets.make_tobit_simulation(200, absent=0.3)
    search = GridSearchCV(JointMixtureTobit("outcome"), {"mixture": [False, True]}, cv=3, error_score="raise")
    assert search.fit(X, y, depth="depth").best_params_ == {"mixture": True}


def test_two_part_quantiles(study):
    X, y, _ = study
    model = ZINQLTester("group").fit(X, y, subject="subject", depth="reads")
    assert not model.predict(X, quantile=0.05).any()
    levels = (0.1, 0.25, 0.5, 0.75, 0.9)
    quantiles = [model.predict(X, quantile=level) for level in levels]
    assert (np.diff(quantiles, axis=0) >= 0).all()
    assert_allclose([(y <= q).mean() for q in quantiles[2:]], levels[2:], atol=0.02)
    losses = [mean_pinball_loss(y, q, alpha=level) for q, level in zip(quantiles, levels, strict=True)]
    assert model.score(X, y) == pytest.approx(-np.mean(losses))
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict(X, quantile=50)


def test_the_outcome_is_predicted_without_being_known(adata):
    model = JointMixtureTobit("group", covariates="bs(age, df=3)").fit(adata, "t0")
    probability = model.predict_outcome(adata, "t0")
    assert np.mean((probability > 0.5) == (adata.obs["group"] == "treated")) > 0.8
    adata.obs["group"] = None
    assert_allclose(model.predict_outcome(adata, "t0"), probability)
