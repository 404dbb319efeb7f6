import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer

import skda
from skda import MultiTaxonTester


@pytest.fixture(params=["one block", "many blocks"])
def tester(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr("skda._inputs.table.values._BLOCK_CELLS", 100)
    return MultiTaxonTester(variable="group", subject="subject", chunk_size=2)


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.csr_array, sparse.csc_array, sparse.coo_array, np.asfortranarray]
)
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_every_layout_equals_dense(tester, convert, dtype, counts, meta):
    expected = tester.fit(counts, metadata=meta).test().reset_index(drop=True)
    found = tester.fit(convert(counts.to_numpy(dtype)), metadata=meta).test()
    assert_frame_equal(found.reset_index(drop=True), expected, check_exact=True)


def test_a_sparse_frame_equals_dense(tester, counts, meta):
    expected = tester.fit(counts, metadata=meta).test()
    assert_frame_equal(tester.fit(counts.astype(pd.SparseDtype(int, 0)), metadata=meta).test(), expected)


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_h5ad_equals_dense(tester, convert, adata, tmp_path):
    adata.X[:, 3] = 0
    expected, selected = tester.fit(adata).test(), tester.transform(adata)
    part = tester.fit(adata[6:60]).test()
    adata.X = convert(adata.X)
    adata.write_h5ad(tmp_path / "study.h5ad")
    backed = anndata.read_h5ad(tmp_path / "study.h5ad", backed="r")
    assert_frame_equal(tester.fit(backed).test(), expected, check_exact=True)
    assert_array_equal(sparse.coo_array(tester.transform(backed)).toarray(), selected)
    assert_frame_equal(tester.fit(backed[6:60]).test(), part)
    assert tester.set_params(alpha=1e-30).fit(backed).transform(backed).shape == (72, 0)
    one = skda.OmnibusTester("group").fit(backed, "t4", subject="subject").test()
    assert one.components["rank"] == pytest.approx(expected.loc["t4", "rank_pvalue"])
    skda.tl.differential_abundance(backed, "group", subject="subject")
    assert_frame_equal(backed.varm["skda"], expected)
    backed.file.close()


@pytest.mark.parametrize("variable", ["case/control", "arm", "day", "arm:day"])
def test_results_survive_h5ad(method, variable, adata, tmp_path):
    adata.obs["case/control"] = adata.obs["group"].replace({"treated": "UC/CD"})
    adata.obs["arm"] = adata.obs["arm"].replace({"b": "n/a (other)", "c": "β-lactam 5%"})
    adata.var_names = [f"k__Bacteria;g__[Rumino] {j}/x" for j in range(8)]
    adata.X[:, 3] = 0
    skda.tl.differential_abundance(
        adata, variable, estimator=method(), covariates=("age",), subject="subject"
    )
    del adata.obs["case/control"]
    adata.write_h5ad(tmp_path / "study.h5ad")
    loaded = anndata.read_h5ad(tmp_path / "study.h5ad")
    record = loaded.uns["skda"]
    assert len(record["contrast_keys"]) == (2 if "arm" in variable else 0)
    assert set(loaded.varm) == {"skda", *record["contrast_keys"]}
    for key in loaded.varm:
        assert_frame_equal(loaded.varm[key].astype(object), adata.varm[key].astype(object))
    assert record["params"]["variable"] == variable
    assert list(record["params"]["covariates"]) == ["age"]
    assert record["n_tested"] == 7
    skda.tl.differential_abundance(loaded, "group")
    assert set(loaded.varm) == {"skda"}


def test_a_thin_level_and_a_transformer_survive_h5ad(adata, tmp_path):
    adata.obs.loc["s00", "arm"] = "d"
    with pytest.warns(skda.DesignWarning, match="too thin"):
        skda.tl.differential_abundance(
            adata, "arm", covariates=make_column_transformer(("passthrough", ["age"]))
        )
    adata.write_h5ad(tmp_path / "study.h5ad")
    assert set(anndata.read_h5ad(tmp_path / "study.h5ad").varm["skda_d"]["status"]) == {"too few subjects"}


def test_copy_and_key_added(adata):
    copied = skda.tl.differential_abundance(adata, "group", key_added="first", copy=True)
    assert not adata.varm
    assert not adata.uns
    assert_frame_equal(copied.varm["first"], MultiTaxonTester(variable="group").fit(adata).test())
    with pytest.raises(ValueError, match="without '/'"):
        skda.tl.differential_abundance(adata, "group", key_added="a/b")
    with pytest.raises(TypeError, match="use MultiTaxonTester"):
        skda.tl.differential_abundance(adata.to_df(), "group")
