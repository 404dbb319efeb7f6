"""Files that R wrote, by r/write.R."""

import contextlib
import gzip
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skda.io import _files, read

FOLDER = Path(__file__).with_name("r")
COUNTS = np.array([*range(11), 40]).reshape(4, 3)


@pytest.mark.parametrize(
    "name", ["phyloseq.rds", "turned.rds", "experiment.rds", "ranged.rds", "workspace.RData"]
)
def test_a_study_has_its_counts_sample_data_and_taxonomy(name, tmp_path):
    adata = read(FOLDER / name)
    assert (list(adata.obs_names), list(adata.var_names)) == (["S1", "S2", "S3", "S4"], ["t1", "t2", "t3"])
    np.testing.assert_array_equal(adata.to_df(), COUNTS)
    obs = adata.obs
    assert obs["soil"].cat.categories.tolist() == ["wet", "dry"]
    assert obs["soil"].cat.codes.tolist() == [0, 1, 0, -1]
    assert obs["grade"].dtype == pd.CategoricalDtype(["normal", "mild", "severe"], ordered=True)
    assert obs["plot"].tolist() == [1, 2, 3, 4]
    assert obs["cage"].astype(int).tolist() == [7, 7, 8, 8]
    np.testing.assert_array_equal(obs["weight"], [1, 2.5, 4, np.nan])
    assert obs["treated"].tolist() == [True, False, False, True]
    assert obs["town"].dropna().tolist() == ["Malmö", "Malmö", "Lund"]
    assert adata.var["genus"].dropna().to_dict() == {"t1": "Dorea", "t2": "Dorea"}
    adata.write_h5ad(tmp_path / "study.h5ad")
    assert read(FOLDER / name, rank="genus").to_df()["Dorea"].tolist() == [1, 7, 13, 19]


def test_other_assays_are_layers_unless_transformed():
    adata = read(FOLDER / "experiment.rds")
    assert "logcounts" not in adata.layers
    np.testing.assert_array_equal(adata.to_df("doubled"), 2 * COUNTS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two.RData", "several studies: 'ps', 'turned'"),
        ("frame.rds", "no phyloseq or SummarizedExperiment object .*'data.frame'"),
        ("sequence.rds", "exceeds the limit"),
    ],
)
def test_a_file_without_one_study_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        read(FOLDER / name)


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_BYTES", 100_000)
    (path := tmp_path / "large.rds").write_bytes(lzma.compress(b"X\n\0\0" + bytes(200_000)))
    with pytest.raises(ValueError, match="bytes once unpacked"):
        read(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["workspace.RData", "ranged.rds"])
def test_damage_gives_a_refusal_and_never_a_crash(name, tmp_path):
    whole = gzip.decompress((FOLDER / name).read_bytes())
    path = tmp_path / name
    for place in np.random.default_rng(0).integers(8, len(whole) - 4, 40):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged or incomplete"):
            read(path)
        path.write_bytes(whole[:place] + b"\x7f\xff" + whole[place + 2 :])
        with contextlib.suppress(ValueError):
            read(path)
