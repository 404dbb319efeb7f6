"""The file of variables is read as metadata is."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from skda import DesignWarning, ScanTester
from skda.cli import app
from skda.io._columns import Conventions
from skda.io._variables import read_variables


@pytest.fixture(scope="module")
def clean(metabolites):
    snp = metabolites["allele"].where(np.arange(160) >= 8)
    marker = metabolites["carrier"].map({"yes": "+", "no": "-"})
    return pd.DataFrame({"snp": snp, "marker": marker, "level": metabolites["butyrate"].round(4)})


def read(path, samples, missing=None, **options):
    return read_variables(path, samples, Conventions(missing, True, None, None), **options)


LAYOUTS = {
    "IDs first": lambda frame: frame.rename_axis("sample").reset_index(),
    "IDs last": lambda frame: frame.assign(tube=frame.index),
    "IDs with a suffix": lambda frame: frame.assign(tube=frame.index + "_L1").iloc[::-1, [0, 3, 1, 2]],
    "samples in the header": lambda frame: frame.T.assign(source=["a", "b", "c"]).reset_index(),
}


@pytest.mark.parametrize("code", ["-9", "ND", "lost"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_and_code_give_the_scan_of_the_clean_table(table, clean, layout, code, tmp_path):
    layout(clean.astype(object).where(clean.notna(), code)).to_csv(tmp_path / "v.csv", index=False)
    scan = ScanTester().fit(table, read(tmp_path / "v.csv", table.index, [code]))
    pd.testing.assert_frame_equal(scan.pairs_, ScanTester().fit(table, clean).pairs_)
    assert scan.variables_["n_samples"].tolist() == [152, 160, 160]
    assert {*scan.variables_.loc["marker", ["level", "reference"]]} == {"+", "-"}


def test_numbered_ids_are_chosen_by_name(tmp_path):
    (tmp_path / "v.csv").write_text("m1,tube\n0.5,2\n0.7,1\n")
    frame = read(tmp_path / "v.csv", pd.Index(["1", "2"]), id_column="tube")
    assert frame["m1"].to_dict() == {"1": 0.7, "2": 0.5}


def test_a_code_that_was_not_declared_is_not_tested_as_a_value(table, clean):
    with pytest.warns(DesignWarning, match="code for missing: 'snp'"):
        scan = ScanTester().fit(table, clean.fillna(-9))
    assert scan.pvalues_.loc["snp"].isna().all()


def test_not_detected_is_not_taken_for_missing(table, clean, tmp_path):
    frame = clean.assign(level=clean["level"].astype(object).where(clean["level"] > 0.1, "ND"))
    with pytest.warns(DesignWarning, match="Left out 1 variable.*'level'"):
        ScanTester().fit(table, frame)
    frame.to_csv(tmp_path / "v.csv")
    with pytest.raises(ValueError, match="'ND', which may mean not detected"):
        read(tmp_path / "v.csv", table.index)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_the_command_removes_codes_from_an_h5ad_file(table, clean, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.rename_axis("sample").to_csv("table.csv")
    adata = anndata.AnnData(clean[["snp"]].fillna(-9).astype(np.int8).rename(index=str.upper))
    adata.X = store(adata.X)
    adata.write_h5ad("v.h5ad")
    done = CliRunner().invoke(
        app, ["scan", "table.csv", "--variables", "v.h5ad", "--missing", "-9", "--output", "out"]
    )
    assert done.exit_code == 0, done.output
    assert set(pd.read_csv("out/hits.tsv", sep="\t")["n_samples"]) == {152}


@pytest.mark.parametrize("store", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("part", "value"), [("indices", 10**8), ("indices", -5), ("indptr", 10**8)])
def test_a_damaged_sparse_matrix_is_refused(store, part, value, tmp_path):
    adata = anndata.AnnData(store(np.ones((6, 4))))
    adata.write_h5ad(tmp_path / "v.h5ad")
    with h5py.File(tmp_path / "v.h5ad", "r+") as file:
        file["X"][part][2] = value
    with pytest.raises(ValueError, match=r"v\.h5ad as the variables.*damaged"):
        read(tmp_path / "v.h5ad", adata.obs_names)
