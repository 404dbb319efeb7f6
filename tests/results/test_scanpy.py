import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from scipy import sparse, stats

import skda

sc = pytest.importorskip("scanpy")
matplotlib.use("Agg")


@pytest.fixture
def study():
    adata = skda.datasets.make_case_control_study(n_samples=90, n_taxa=30)
    adata.obs["arm"] = pd.Categorical(np.resize(["a", "b", "c/d"], 90))
    return adata


@pytest.mark.parametrize(
    ("variable", "groups"), [("group", ["treated"]), ("arm", ["b", "c/d"]), ("age", ["age"])]
)
def test_scanpy_reads_each_contrast_with_fold_changes_in_base_2(study, variable, groups, tmp_path):
    tester = skda.MultiTaxonTester(variable=variable).fit(study)
    skda.tl.store(study, tester)
    study.write_h5ad(tmp_path / "study.h5ad")
    loaded = anndata.read_h5ad(tmp_path / "study.h5ad")
    assert len(sc.get.rank_genes_groups_df(loaded, None, key="skda")) == 30 * len(groups)
    for group in groups:
        found = sc.get.rank_genes_groups_df(loaded, group, key="skda").set_index("names")
        expected = tester.test(group).loc[found.index]
        assert found["scores"].is_monotonic_decreasing
        assert_allclose(2 ** found["logfoldchanges"], np.exp(expected["effect"]))
        assert_allclose(found[["pvals", "pvals_adj"]], expected[["pvalue", "qvalue"]])
        assert (found["scores"][expected["direction"] == "down"] <= 0).all()
        up = expected["direction"] == "up"
        assert_allclose(2 * stats.norm.sf(found["scores"][up]), expected["pvalue"][up])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("variable", ["group", "arm"])
@pytest.mark.parametrize(
    "plot", ["", "_dotplot", "_matrixplot", "_heatmap", "_stacked_violin", "_violin", "_tracksplot"]
)
def test_scanpy_draws_the_top_taxon(study, variable, plot):
    skda.tl.differential_abundance(study, variable)
    getattr(sc.pl, f"rank_genes_groups{plot}")(study, key="skda", n_genes=2, show=False)
    texts = [text.get_text() for number in plt.get_fignums() for text in plt.figure(number).findobj(plt.Text)]
    plt.close("all")
    assert study.uns["skda"]["names"][0][-1] in texts


@pytest.mark.filterwarnings("ignore")
def test_scanpy_colours_by_fold_change_when_every_group_has_one(study):
    skda.tl.differential_abundance(study, "group", contrasts="rest")
    options = {"key": "skda", "n_genes": 1, "values_to_plot": "logfoldchanges", "return_fig": True}
    colours = sc.pl.rank_genes_groups_dotplot(study, **options).dot_color_df
    assert (np.diag(colours) > 0).all()
    plt.close("all")


@pytest.mark.parametrize("total", [None, 1, 100, 1e4, 1e6])
@pytest.mark.parametrize("base", [None, 2])
def test_logs_are_refused_in_a_layer_as_in_x(study, total, base):
    study.X = sparse.csr_matrix(study.X, dtype=np.float32)
    study.layers["counts"] = study.X.copy()
    if total:
        sc.pp.normalize_total(study, target_sum=total)
    sc.pp.log1p(study, base=base)
    study.layers["logs"] = study.X.copy()
    for layer, place in ((None, "X"), ("logs", "The layer 'logs'")):
        with pytest.raises(ValueError, match=f"{place} holds logged values"):
            skda.tl.differential_abundance(study, "group", layer=layer)
    skda.tl.differential_abundance(study, "group", layer="counts")


@pytest.mark.parametrize("whole", [1, 100, 1e6])
@pytest.mark.parametrize("kept", [slice(None), slice(5, None)])
def test_rounded_or_filtered_shares_beside_a_logged_layer_are_tested(study, whole, kept):
    shares = study.to_df().div(study.to_df().sum(axis=1), axis=0)
    study.X = whole * shares.round(4).to_numpy() * 0.9999
    study.layers["logs"] = study.X.copy()
    sc.pp.log1p(study, layer="logs")
    study = study[:, kept].copy()
    skda.tl.differential_abundance(study, "group")
    assert study.uns["skda"]["n_tested"] > 10


def test_raw_is_refused_with_advice_that_works(study):
    expected = skda.MultiTaxonTester(variable="group").fit(study).test()
    study.raw = study.copy()
    study.X = study.X.astype(float)
    sc.pp.log1p(study)
    for call in (
        lambda: skda.tl.differential_abundance(study, "group"),
        lambda: skda.tl.differential_abundance(study, "group", use_raw=True),
        lambda: skda.tl.differential_abundance(study.raw, "group"),
        lambda: skda.MultiTaxonTester().fit(study.raw, study.obs["group"]),
    ):
        with pytest.raises(ValueError, match=r"adata.raw.to_adata\(\)"):
            call()
    assert skda.MultiTaxonTester(variable="group").fit(study.raw.to_adata()).test().equals(expected)
