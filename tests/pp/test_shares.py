import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skda import MultiTaxonTester, datasets
from skda.pp import CLR, LogShares, Shares

COUNTS = np.random.default_rng(0).negative_binomial(0.5, 0.02, size=(30, 8))


@parametrize_with_checks([Shares(), LogShares(), CLR()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_without_zeros_they_are_the_textbooks():
    counts = COUNTS + 1
    proportions = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(Shares().fit_transform(counts), proportions)
    np.testing.assert_allclose(LogShares().fit_transform(counts), np.log(proportions))
    np.testing.assert_allclose(CLR().fit_transform(counts), np.log(counts.T / stats.gmean(counts.T)).T)


def test_shares_of_selected_taxa_are_not_divided_again():
    selected = Shares().fit_transform(COUNTS + 1)[:, :2]
    np.testing.assert_allclose(LogShares().fit_transform(selected), np.log(selected))


@pytest.mark.parametrize("step", [Shares(), LogShares(), CLR()])
def test_neither_depth_nor_container_nor_other_samples_change_a_sample(step):
    counts = np.vstack([COUNTS, np.zeros(8)])
    expected = step.fit_transform(counts)
    assert np.isfinite(expected).all()
    deeper = counts * np.arange(1, 32)[:, None]
    np.testing.assert_allclose(step.fit_transform(deeper), expected, atol=1e-12)
    np.testing.assert_allclose(step.transform(deeper[3:4]), expected[3:4], atol=1e-12)
    adata = AnnData(sparse.csr_matrix(deeper))
    np.testing.assert_allclose(step.fit_transform(adata).to_df(), expected, atol=1e-12)
    np.testing.assert_array_equal(adata.X.toarray(), deeper)


def test_a_floor_must_be_a_share():
    with pytest.raises(ValueError, match="between 0 and 1"):
        CLR(floor=1).fit(COUNTS)


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_pipelines_predictions_do_not_depend_on_depth(as_frame):
    study = datasets.make_case_control_study()
    deeper = AnnData(study.X * 10, study.obs, study.var)
    tables = [each.to_df() if as_frame else each for each in (study, deeper)]
    pipeline = make_pipeline(Shares(), MultiTaxonTester(min_taxa=5), LogShares(), LogisticRegression())
    pipeline.fit(tables[0], pd.Series(study.obs["group"] == "treated"))
    np.testing.assert_allclose(*map(pipeline.predict_proba, tables))
