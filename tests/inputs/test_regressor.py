"""FlexibleQuasiLikelihood codes new samples as it coded those at fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.metrics import r2_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skda import FlexibleQuasiLikelihood


@pytest.fixture
def X(meta, counts):
    return meta[["age", "group", "arm", "day"]].assign(reads=counts.sum(axis=1))


def test_coefficients_follow_the_columns_and_give_the_predictions(X, counts):
    model = FlexibleQuasiLikelihood("group").fit(X, counts["t0"], depth="reads")
    assert model.coef_names_ == ["age", "group[T.treated]", "arm[T.b]", "arm[T.c]", "day"]
    coded = np.column_stack([X["age"], X["group"] == "treated", X["arm"] == "b", X["arm"] == "c", X["day"]])
    relative = np.exp(model.intercept_ + coded @ model.coef_)
    assert_allclose(model.predict(X), relative * X["reads"])
    assert_allclose(model.predict(X, depth=np.ones(72)), relative)
    straight = FlexibleQuasiLikelihood("group", covariates="I(age) + arm + I(day)")
    assert_allclose(model.coef_[1], straight.fit(X, counts["t0"], depth="reads").test().effect, rtol=1e-2)
    assert model.score(X, counts["t0"][::-1]) == pytest.approx(r2_score(counts["t0"], model.predict(X)))


@pytest.mark.parametrize(
    "covariates",
    [
        ["arm"],
        "arm * day + bs(age, df=4)",
        make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["arm"])),
    ],
    ids=["names", "formula", "transformer"],
)
def test_a_few_new_rows_are_coded_as_at_fit(X, counts, covariates):
    model = FlexibleQuasiLikelihood("group", covariates=covariates, reference="treated")
    model.fit(X, counts["t0"], depth="reads")
    assert_allclose(model.predict(X.iloc[[40, 4]]), model.predict(X)[[40, 4]])
    assert model.score(X, counts["t0"]) > 0.2
    assert list(model.summary().index) == ["intercept", *model.coef_names_]
    assert model.summary().loc["group[T.control]", "pvalue"] == model.test().pvalue


@pytest.mark.parametrize("variable", ["arm", "arm:day"])
def test_the_summary_has_each_contrast(X, meta, counts, variable):
    model = FlexibleQuasiLikelihood(variable, covariates=["age"])
    model.fit(X, counts["t1"], depth="reads", subject=meta["subject"])
    for level in "bc":
        row = model.summary().loc[variable.replace("arm", f"arm[T.{level}]")]
        assert (row["effect"], row["pvalue"]) == (model.test(level).effect, model.test(level).pvalue)


@pytest.mark.parametrize("covariates", [["arm", "day"], "C(arm, contr.sum) + bs(day, df=3)"])
def test_missing_and_unknown_values_in_new_rows(X, counts, covariates):
    model = FlexibleQuasiLikelihood("group", covariates=covariates).fit(X, counts["t0"])
    new = X[:3].assign(arm=[None, "a", "b"], day=[5, np.nan, 7])
    assert np.isnan(model.predict(new)).tolist() == [True, True, False]
    assert np.isnan(model.predict(new.assign(arm=np.nan))).all()
    with pytest.raises(ValueError, match=r"Unknown level 'z' of 'arm'.*'a', 'b', 'c'"):
        model.predict(new.assign(arm="z"))


def test_after_anndata_columns_are_found_by_name(adata):
    adata.layers["counts"], adata.X = adata.X, np.ones(adata.shape)
    model = FlexibleQuasiLikelihood("age", covariates=["day"]).fit(adata, "t0", layer="counts")
    for frame in (adata.obs.iloc[:, ::-1], adata.obs[["day", "age"]]):
        assert_allclose(model.predict(frame), model.predict(adata))
    counts = adata.layers["counts"]
    expected = r2_score(counts[:, 0], model.predict(adata))
    assert_allclose(model.predict(adata), model.predict(adata, counts.sum(axis=1)))
    assert model.score(adata, "t0") == pytest.approx(expected)


def test_scoring_counts_needs_the_depth_that_fit_had(X, counts):
    model = FlexibleQuasiLikelihood().fit(X[["group"]], counts["t0"], depth=X["reads"])
    with pytest.raises(ValueError, match="that of these samples is not known"):
        model.score(X[["group"]].add_prefix("new ", axis=0), counts["t0"].add_prefix("new "))
    with pytest.raises(ValueError, match="fitted without `depth`"):
        FlexibleQuasiLikelihood().fit(X[["group"]], counts["t0"]).score(
            X[["group"]], counts["t0"], depth=X["reads"]
        )
    weights = pd.Series(np.arange(72.0), X.index)
    expected = r2_score(counts["t0"], model.predict(X[["group"]], X["reads"]), sample_weight=weights)
    assert model.score(X[["group"]], counts["t0"], weights[::-1], depth=X["reads"]) == pytest.approx(expected)
