"""Every container is checked alike, and gives the same results, in analyses and in `pp`."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skda import MultiTaxonTester, pp

USES = {
    "test": lambda X: MultiTaxonTester(variable="group").fit(X),
    "aggregate": lambda X: pp.aggregate(X, "genus"),
    "rarefy": lambda X: pp.rarefy(X, 100),
}


@pytest.fixture
def study(adata):
    adata.var["genus"] = list("AABBCCDD")
    return adata


@pytest.fixture
def expected(study):
    return MultiTaxonTester(variable="group").fit(study).test()


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_logged_values_are_refused_alike(study, use):
    counts, study.uns["log1p"] = study.X.copy(), {}
    use(study)  # the counts were put back, and scanpy's mark stayed
    study.X = np.log1p(counts)
    with pytest.raises(ValueError, match="X holds logged values"):
        use(study)


def test_sums_of_a_layer_are_not_marked_as_logged(study):
    study.layers["shares"], study.uns["log1p"] = study.X / 7, {}
    assert "log1p" not in pp.aggregate(study, "genus", layer="shares").uns


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_bad_value_is_named_alike(study, use):
    study.X[7, 2] = -1
    with pytest.raises(ValueError, match="taxon 't2' in sample 's07' is -1"):
        use(study)


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_polars_table_keeps_its_names(counts, meta, expected, with_ids):
    polars = pytest.importorskip("polars")
    rows = counts[::-1].reset_index(names="sample") if with_ids else counts
    table = polars.DataFrame(rows.to_dict("list"))
    tester = MultiTaxonTester(variable="group").fit(table, metadata=meta)
    pd.testing.assert_frame_equal(tester.test(), expected)
    assert list(tester.feature_names_in_) == list(counts.columns)
    genera = pd.DataFrame({"genus": list("AABBCCDD")}, counts.columns)
    summed = pp.aggregate(table, "genus", taxonomy=genera)
    assert summed.columns == ["sample"] * with_ids + list("ABCD")
    assert summed["A"].to_list() == (rows["t0"] + rows["t1"]).tolist()
    assert pp.Rarefier(100).fit_transform(table).columns == table.columns


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix, sparse.coo_matrix])
def test_dask_arrays(study, meta, expected, layout):
    da = pytest.importorskip("dask.array")
    lazy = da.from_array(study.X, chunks=(30, 5)).map_blocks(layout)
    assert_allclose(MultiTaxonTester().fit(lazy, list(meta["group"])).pvalues_, expected["pvalue"], rtol=1e-6)
    drawn = pp.Rarefier(100).fit_transform(lazy)
    assert_array_equal(sparse.coo_array(drawn).toarray(), pp.Rarefier(100).fit_transform(study.X))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_an_anndata_read_lazily(study, expected, layout, tmp_path):
    pytest.importorskip("xarray")
    pytest.importorskip("dask")
    genera = pp.aggregate(study, "genus").to_df()
    study.X = layout(study.X)
    study.write_h5ad(tmp_path / "study.h5ad")
    lazy = anndata.experimental.read_lazy(tmp_path / "study.h5ad")
    found = MultiTaxonTester(variable="group").fit(lazy).test()
    assert list(found.index) == list(expected.index)
    assert_allclose(found["pvalue"], expected["pvalue"])
    assert_array_equal(pp.aggregate(lazy, "genus").to_df(), genera)
