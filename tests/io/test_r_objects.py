"""Files that R wrote, by r/write.R and r/write_plain.R, and files that it would not write."""

import gzip
import lzma
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skda.io import _files, _r_format, read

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
        ("two.RData", "several studies: 'ps', 'turned'. Choose one with sheet"),
        ("dada2.RData", "several tables: 'seqtab', .*Choose one with sheet"),
        ("sequence.rds", "no phyloseq object, .* or data frame .*'vector'"),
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


def test_a_study_is_chosen_by_name():
    adata = read(FOLDER / "two.RData", sheet="turned")
    np.testing.assert_array_equal(adata.to_df(), COUNTS)
    assert adata.uns["skda_read"]["left_out"]["r_objects"] == ["ps"]
    with pytest.raises(ValueError, match=r"no table called 'other'. It has 'ps', 'turned'"):
        read(FOLDER / "two.RData", sheet="other")


@pytest.mark.parametrize("name", ["seqtab", "frame", "tibble", "long", "factors"])
def test_a_plain_table_is_read_as_its_csv_would_be(name):
    workspace = FOLDER / "dada2.RData"
    adata = read(workspace, workspace, sheet=name, metadata_sheet="samples")
    np.testing.assert_array_equal(adata.to_df(), COUNTS)
    assert adata.obs["soil"].to_dict() == {"S1": "wet", "S2": "dry", "S3": "wet", "S4": "dry"}
    assert adata.obs["weight"].dropna().tolist() == [1.125, 2.5, 1 / 3]


def test_dada2s_two_matrices_are_a_table_and_its_taxonomy():
    adata = read(FOLDER / "seqtab.rds", taxonomy=FOLDER / "taxa.rds", rank="genus")
    assert adata.to_df()["Dorea"].to_dict() == {"S1": 1, "S2": 7, "S3": 13, "S4": 19}


def test_what_stands_beside_the_counts_does_not_stop_them():
    """bzip2 at level 6, a deep list, a long sequence, a logical assay, and a factor among the counts."""
    adata = read(FOLDER / "untidy.RData")
    np.testing.assert_array_equal(adata.to_df(), COUNTS)
    np.testing.assert_array_equal(adata.to_df("orthologs"), 2 * COUNTS)
    assert adata.uns["skda_read"]["left_out"]["assays"] == ["present", "words"]


def test_times_keep_their_local_date_and_clock():
    obs = read(FOLDER / "untidy.RData").obs
    assert obs["day"].tolist() == ["2020-01-30", "2020-07-30", "1960-01-01", "2020-01-30"]
    assert obs["time"].tolist() == ["2020-01-30 23:30:00", "2020-07-30 23:30:00"] * 2
    assert obs["end"].dropna().to_dict() == {"S1": "9999-12-31", "S2": "2020-01-30"}


def integers(*values):
    return struct.pack(f">{len(values)}i", *values)


def word(text):
    return integers(9, len(text)) + text.encode()


def words(*texts):
    return integers(16, len(texts)) + b"".join(map(word, texts))


def chain(*items):
    return b"".join(integers(2) + item for item in items) + NIL


def with_attributes(item, **attributes):
    tagged = (integers(0x402, 1) + word(name.replace("_", ".")) + value for name, value in attributes.items())
    return item[:2] + b"\x02" + item[3:] + b"".join(tagged) + NIL


def short_form(form, state):
    return integers(238) + chain(integers(1) + word(form)) + state + NIL


def sequence(n):
    return short_form("compact_intseq", integers(14, 3) + struct.pack(">3d", n, 1, 1))


def frame_of(column, n_rows, n_columns=1):
    return with_attributes(
        integers(19, n_columns) + column * n_columns,
        names=words(*map(str, range(n_columns))),
        row_names=integers(13, 2, -(2**31), -n_rows),
        **{"class": words("data.frame")},
    )


NIL = integers(254)
HEADER = b"X\n" + integers(2, 0, 0)
GREEDY = {
    "environments that each hold the last twice": integers(19, 41, 4, 0)
    + (NIL + chain(NIL) + NIL + NIL)
    + b"".join(integers(4, 0, 254, 254, 19, 2, k << 8 | 255, k << 8 | 255, 254) for k in range(1, 41)),
    "a sequence as text": frame_of(short_form("deferred_string", chain(sequence(19e6))), 4),
    "many sequences": frame_of(sequence(10_000), 10_000, 300),
    "many rows": frame_of(sequence(4), 1_000_000),
    "a long label in every row": frame_of(
        with_attributes(
            integers(13, 5_000, *[1] * 5_000), levels=words("x" * 100_000), **{"class": words("factor")}
        ),
        5_000,
    ),
    "many objects": integers(19, 100_000) + NIL * 100_000,
    "many texts": words(*["ab"] * 300_000),
    "deep lists": integers(19, 1) * 100_000 + NIL,
    "zeros": integers(24, 2**25) + bytes(2**25),
}


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(_r_format, "MOST_MEMORY", limit := 2**23)
    return limit


def peak_of_reading(path):
    """The most memory that was in use, and the refusal if there was one."""
    tracemalloc.start()
    try:
        read(path)
    except ValueError as error:
        return tracemalloc.get_traced_memory()[1], str(error)
    else:
        return tracemalloc.get_traced_memory()[1], ""
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", GREEDY)
def test_a_greedy_file_is_refused_within_the_limit(name, tmp_path, small_limit):
    (path := tmp_path / "greedy.rds").write_bytes(gzip.compress(HEADER + GREEDY[name], 1))
    peak, refusal = peak_of_reading(path)
    assert ("damaged" if name.startswith("environments") else "exceeds the limit of 8 MiB") in refusal
    assert peak < small_limit + 2**21  # Unpacking has buffers of its own.


def test_the_limit_grows_with_the_file():
    limits = [_r_format.Budget(size).limit for size in (100, 100_000, 10**6, 10**9)]
    assert limits[0] < 2**28 < limits[1] < limits[2] == limits[3] == 2**32


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["workspace.RData", "ranged.rds", "seqtab.rds"])
def test_damage_gives_a_refusal_and_never_a_crash_or_much_memory(name, tmp_path, small_limit):
    whole = gzip.decompress((FOLDER / name).read_bytes())
    path = tmp_path / name
    rng = np.random.default_rng(0)
    # Lengths, references and types stand where an integer is small.
    places = [k for k in range(20, len(whole) - 4) if whole[k : k + 2] == b"\0\0" and whole[k + 3]]
    values = [-1, 0, 1, 2, 4, 13, 14, 16, 19, 238, 254, 0x1FF, 0x213, 999_999, 2**31 - 1, -(2**31)]
    for place in rng.choice(places, 40):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged or incomplete"):
            read(path)
        path.write_bytes(whole[:place] + integers(rng.choice(values)) + whole[place + 4 :])
        peak, _ = peak_of_reading(path)
        assert peak < small_limit
