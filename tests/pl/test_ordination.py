import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import rankdata
from sklearn.decomposition import PCA

import skda
from skda._results.ordination import ordinate


@pytest.fixture(scope="module")
def study():
    adata = skda.datasets.make_case_control_study(n_samples=80, n_taxa=30)
    adata.obs["site"] = np.repeat([1, 2], 40)
    adata.obs["months"] = np.arange(1.0, 81)
    adata.obs["died"] = [0, 1, 1, 1] * 20
    adata.obs["bmi"] = np.r_[np.nan, np.random.default_rng(0).normal(25, 3, 79)]
    return adata


@pytest.mark.parametrize("cohort", [None, "site"])
def test_the_coordinates_are_principal_components_of_ranks_within_cohorts(study, cohort):
    results = skda.MultiTaxonTester(variable="group", cohort=cohort).fit(study).results_
    counts = study.to_df().astype(float)
    relative = counts.div(counts.sum(axis=1), axis=0).loc[:, results.test()["pvalue"].notna()]
    parts = np.split(relative.to_numpy(), 2 if cohort else 1)
    ranks = np.vstack([(rankdata(part, axis=0) - (len(part) + 1) / 2) / len(part) for part in parts])
    pca = PCA(2, svd_solver="full").fit(ranks)
    found = ordinate(study, results, results.analysis())
    assert_allclose(found.coordinates, pca.transform(ranks), atol=1e-9)
    assert_allclose(found.explained, pca.explained_variance_ratio_)


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("variable", "options", "which"),
    [
        (["group", "bmi"], {"mutually_adjusted": False}, {"variable": "bmi"}),
        ("Surv(months, died)", {}, {}),
        ("group:bmi", {}, {}),
        ("group", {"rank": ["genus", "family"]}, {"rank": "family"}),
        ("group", {"by": "site"}, {"subset": 2}),
        ("group", {"cohort": "site"}, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_stored_results_give_the_testers_picture(study, as_matrix, variable, options, which):
    adata = study.copy()
    adata.X = as_matrix(study.to_df().to_numpy())
    tester = skda.MultiTaxonTester(variable=variable, **options).fit(adata)
    skda.tl.store(adata, tester)
    fitted, stored = (
        skda.pl.ordination(adata, tester=source, ax=Figure().subplots(), **which) for source in (tester, None)
    )
    analysis = tester.results_.analysis(**which)
    assert sum(len(points.get_offsets()) for points in stored.collections) == analysis.design.n_samples
    for one, other in zip(fitted.collections, stored.collections, strict=True):
        assert_allclose(one.get_offsets(), other.get_offsets(), atol=1e-9)
    pvalue, r2 = analysis.community[None]
    assert f"p = {pvalue:.2g}, R² = {r2:.1%}" in stored.texts[0].get_text()


def test_a_table_of_results_is_refused(study):
    table = skda.MultiTaxonTester(variable="group").fit(study).test()
    with pytest.raises(ValueError, match="Pass the fitted tester"):
        skda.pl.ordination(study, tester=table)
