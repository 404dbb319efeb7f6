import gzip
import json
import subprocess
import sys
import zipfile

import anndata
import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skda.io import _files, read

COUNTS = [[1, 4], [2, 0], [3, 6]]
METAPHLAN = (
    "#mpa_vJan21\nclade_name\ta_profile\tb_profile\nUNCLASSIFIED\t10\t0\nk__Bacteria\t90\t100\n"
    "k__Bacteria|g__Dorea\t90\t100\nk__Bacteria|g__Dorea|s__Dorea_x\t60\t0\n"
    "k__Bacteria|g__Dorea|s__Dorea_y\t30\t100\nk__Bacteria|g__Dorea|s__Dorea_y|t__SGB1\t30\t100\n"
)


@pytest.fixture
def biom_table():
    lineages = [{"taxonomy": ["k__Bacteria", "p__Firmicutes"]}, {"taxonomy": ["k__Archaea", "p__"]}]
    samples = [{"age": "30", "site": "gut"}, {"age": "41", "site": "gut"}, {"age": "NA", "site": "skin"}]
    return biom.Table(np.array(COUNTS).T, ["o1", "o2"], ["001", "1", "S3"], lineages, samples)


@pytest.fixture
def hdf5(biom_table, tmp_path):
    with h5py.File(tmp_path / "table.biom", "w") as file:
        biom_table.to_hdf5(file, "test")
    return tmp_path / "table.biom"


def artifact(folder, member, content):
    path = folder / f"{member}.qza"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"0a1b/data/{member}", content)
    return path


@pytest.mark.parametrize("kind", ["biom_json", "biom_hdf5", "qza"])
def test_biom(kind, biom_table, hdf5, write, tmp_path):
    files = {
        "biom_json": write("json.biom", biom_table.to_json("test")),
        "biom_hdf5": hdf5,
        "qza": artifact(tmp_path, "feature-table.biom", hdf5.read_bytes()),
    }
    read(files[kind]).write_h5ad(tmp_path / "out.h5ad")
    adata = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert adata.uns["skda_read"]["format"] == kind
    assert adata.X.format == "csr"
    assert adata.X.toarray().tolist() == COUNTS
    assert list(adata.obs_names) == ["001", "1", "S3"]
    assert adata.var["phylum"].dropna().to_dict() == {"o1": "Firmicutes"}
    np.testing.assert_array_equal(adata.obs["age"], [30, 41, np.nan])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("biom_tsv", "# Constructed from biom file\n#OTU ID\ta\tb\tc\nx\t1.0\t2.0\t3.0\ny\t4.0\t0.0\t6.0\n"),
        (
            "mothur",
            "label\tGroup\tnumOtus\tx\ty\t\n.03\ta\t2\t1\t4\t\n.03\tb\t2\t2\t0\t\n.03\tc\t2\t3\t6\n.05\ta\t1\t5",
        ),
        (
            "humann",
            "# Pathway\ta\tb\tc\nP: &beta;-x\t1\t2\t3\nP: &beta;-x|g__D.s__D_x\t1\t1\t1\nUNMAPPED\t4\t0\t6\n",
        ),
        ("dada2", f'"","{"ACGT" * 9}","{"TTGA" * 9}"\n"a",1,4\n"b",2,0\n"c",3,6\n'),
        ("tsv", '"ASV1"\t"ASV2"\n"a"\t1\t4\n"b"\t2\t0\n"c"\t3\t6\n'),
        ("csv", '"ASV1" "ASV2"\n"a" 1 4\n"b" 2 0\n"c" 3 6\n'),
        ("csv", '"","otu","a","b","c"\n"1","OTU1",1,2,3\n"2","OTU2",4,0,6\n'),
    ],
)
def test_text_layouts(kind, text, write):
    adata = read(write("table.txt.gz", gzip.compress(text.encode())))
    assert adata.uns["skda_read"]["format"] == kind
    assert list(adata.obs_names) == ["a", "b", "c"]
    assert adata.X.tolist() == COUNTS
    assert adata.var.columns.empty


def test_bracken_uses_counts(write):
    head = "name\ttaxonomy_id\ttaxonomy_lvl\t"
    combined = read(write("all.tsv", head + "a_num\ta_frac\tb_num\tb_frac\nDorea\t9\tG\t7\t1\t8\t1\n"))
    assert combined.to_df()["Dorea"].to_dict() == {"a": 7, "b": 8}
    assert combined.var["genus"].tolist() == ["Dorea"]
    single = (
        head
        + "kraken_assigned_reads\tadded_reads\tnew_est_reads\tfraction_total_reads\nDorea\t9\tG\t5\t2\t7\t1"
    )
    assert read(write("a.bracken", single)).to_df()["Dorea"].to_dict() == {"a": 7}


def test_metaphlan_keeps_one_rank(write):
    path = write("merged.txt", METAPHLAN)
    species = read(path)
    assert species.var["species"].tolist() == ["Dorea_x", "Dorea_y"]
    assert species.X.tolist() == [[60, 30], [0, 100]]
    assert len(species.uns["skda_read"]["left_out"]["other_ranks"]) == 4
    assert read(path, rank="genus").X.tolist() == [[90], [100]]
    assert read(path, rank="SGB").var["sgb"].tolist() == ["SGB1"]
    assert read(write("renamed.txt", METAPHLAN.replace("clade_name", "name"))).n_vars == 2
    with pytest.raises(ValueError, match="No taxon has a family"):
        read(path, rank="family")


def test_metaphlan_single_profile(write):
    text = (
        "#mpa_v30\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
        "k__Bacteria\t2\t100.0\t\nk__Bacteria|s__Dorea_x\t2|7\t100.0\t\n"
    )
    assert read(write("stool.txt", text)).to_df().to_dict() == {"k__Bacteria|s__Dorea_x": {"stool": 100}}


def test_tool_suffix_is_dropped_to_match_metadata(write):
    adata = read(write("merged.txt", METAPHLAN), write("m.csv", "id,group\nb,y\na,x\n"))
    assert adata.obs["group"].to_dict() == {"a": "x", "b": "y"}


def test_h5ad_keeps_layers_and_gains_metadata(write, tmp_path):
    X = sparse.csr_matrix(COUNTS)
    obs = pd.DataFrame({"batch": [1, 2, 3]}, index=["a", "b", "c"])
    anndata.AnnData(X, obs=obs, layers={"raw": X * 2}).write_h5ad(tmp_path / "in.h5ad")
    adata = read(tmp_path / "in.h5ad", write("m.csv", "id,age\nc,30\nb,20\na,10\n"))
    assert adata.obs.to_dict("list") == {"batch": [1, 2, 3], "age": [10, 20, 30]}
    assert adata.layers["raw"].sum() == 32


def test_workbook_sheets(workbook):
    path = workbook(
        counts=[["Study"], [], ["taxon", 1, "001"], ["Dorea", 1.234, 5], ["Blautia", 0, 7]],
        samples=[["sample", "age"], ["001", 30], [1, 41.5]],
    )
    adata = read(path, path, metadata_sheet="samples", decimal=",")
    assert adata.to_df()["Dorea"].to_dict() == {"1": 1.234, "001": 5}
    assert adata.obs["age"].tolist() == [41.5, 30]
    assert adata.uns["skda_read"]["left_out"]["sheets"] == ["samples"]
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'counts', 'samples'"):
        read(path, sheet="x")


@pytest.mark.parametrize(
    "lineage",
    [
        "d__Bacteria; p__Firmicutes; c__; o__",
        "D_0__Bacteria;D_1__Firmicutes",
        "Bacteria(100);Firmicutes(98);unclassified;",
        "Root;Bacteria;Firmicutes;__",
    ],
)
def test_lineage_spellings(lineage, write):
    var = read(write("t.tsv", f"\ta\tb\ttaxonomy\nx\t1\t2\t{lineage}\n")).var
    assert var.loc["x"].to_dict() == {"kingdom": "Bacteria", "phylum": "Firmicutes", "taxonomy": lineage}


def test_taxonomy_file_and_rank(table, write, tmp_path):
    text = "Feature ID\tTaxon\tConfidence\nBlautia\tk__B; p__F; g__b\t0.9\nDorea\tk__B; p__F; g__d\t0.9\n"
    taxonomy = artifact(tmp_path, "taxonomy.tsv", text)
    assert read(table, taxonomy=taxonomy).var["genus"].tolist() == ["d", "b"]
    assert read(table, taxonomy=taxonomy, rank="phylum").to_df()["F"].tolist() == [5, 2, 9]
    with pytest.warns(UserWarning, match="unassigned: 'Blautia'"):
        adata = read(table, taxonomy=write("taxa.csv", '"","Kingdom","Genus"\n"Dorea","Bacteria",NA\n'))
    assert adata.var.dropna().to_dict() == {"kingdom": {"Dorea": "Bacteria"}}
    with pytest.raises(ValueError, match=r"holds feature-table\.biom"):
        read(taxonomy)


@pytest.mark.parametrize("extra", ["", "\t0.9\tmore"])
def test_a_taxonomy_file_without_a_header(extra, table, write):
    text = f"# a comment\nBlautia\tk__B; g__b{extra}\nDorea\tk__B; g__d{extra}\n"
    assert read(table, taxonomy=write("taxa.tsv", text)).var["genus"].tolist() == ["d", "b"]


@pytest.mark.parametrize("kind", ["Composition", "PresenceAbsence", "Frequency", "RelativeFrequency"])
def test_only_artifacts_of_abundances_are_read(kind, hdf5, tmp_path):
    path = artifact(tmp_path, "feature-table.biom", hdf5.read_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("0a1b/metadata.yaml", f"uuid: 0a1b\ntype: FeatureTable[{kind}]\n")
        archive.writestr("0a1b/provenance/metadata.yaml", "type: FeatureTable[Composition]\n")
    if kind.endswith("Frequency"):
        assert read(path).X.toarray().tolist() == COUNTS
    else:
        with pytest.raises(ValueError, match=rf"FeatureTable\[{kind}\].*Give the FeatureTable\[Frequency\]"):
            read(path)


@pytest.mark.parametrize("second", ["Metaphlan2_Analysis\tMetaphlan2_Analysis", "a\tb", "1\t2"])
def test_metaphlan_2_has_a_second_header(second, write):
    text = f"ID\ta\tb\n#SampleID\t{second}\nk__Bacteria\t100\t100\nk__Bacteria|s__Dorea_x\t100\t100\n"
    assert read(write("merged.txt", text)).to_df().to_dict() == {
        "k__Bacteria|s__Dorea_x": {"a": 100, "b": 100}
    }


def test_damaged_files_name_their_kind(hdf5, write, workbook):
    damaged = {
        "HDF5": hdf5.read_bytes()[:3000],
        "gzip": gzip.compress(b"taxon,a\nx,1\n")[:-9],
        "zip": workbook(a=[[1]]).read_bytes()[:500],
        "BIOM JSON": b'{"rows": [',
        "old or password-protected Excel": b"\xd0\xcf\x11\xe0 and so on",
    }
    for kind, content in damaged.items():
        with pytest.raises(ValueError, match=f"Cannot use bad as the table.*{kind}"):
            read(write("bad", content))


def test_biom_with_wrong_indices_or_shape(hdf5, biom_table, write):
    with h5py.File(hdf5, "r+") as file:
        file["sample/matrix/indices"][0] = 10**8
    with pytest.raises(ValueError, match="damaged"):
        read(hdf5)
    content = json.loads(biom_table.to_json("test")) | {"shape": [10**10, 10**10]}
    with pytest.raises(ValueError, match=r"shape is .* for 2 taxa and 3 samples"):
        read(write("t.biom", json.dumps(content)))


def test_declared_hdf5_sizes_are_refused(hdf5):
    with h5py.File(hdf5, "r+") as file:
        file.attrs["shape"] = [10**10, 3]
    with pytest.raises(ValueError, match="limit of 1,000,000 samples or taxa"):
        read(hdf5)
    with h5py.File(hdf5, "r+") as file:
        file.create_dataset("X", shape=(10**6, 10**6), dtype=float, chunks=True)
    with pytest.raises(ValueError, match="bytes once unpacked"):
        read(hdf5)


def test_size_limits(monkeypatch, write, workbook, table, tmp_path):
    monkeypatch.setattr(_files, "MAX_BYTES", 50_000)
    monkeypatch.setattr(_files, "MAX_CELLS", 5)
    large = b"0" * 50_001
    refused = {
        write("large.csv", large): r"50,000 bytes\.",
        write("large.gz", gzip.compress(large)): "once unpacked",
        artifact(tmp_path, "feature-table.biom", large): "once unpacked",
        table: "5 cells",
        workbook(a=[[1, 2, 3]] * 2): "5 cells",
    }
    for path, message in refused.items():
        with pytest.raises(ValueError, match=message):
            read(path)


@pytest.mark.parametrize("end", ["\n", "\r"])
@pytest.mark.parametrize(("limit", "size", "unit"), [("MAX_IDS", 70, "rows"), ("MAX_CELLS", 140, "cells")])
def test_a_table_at_a_limit_is_read(limit, size, unit, end, monkeypatch, write):
    monkeypatch.setattr(_files, limit, size)
    lines = ["# a comment", "otu,a,b", *(f"OTU{i},1,2" for i in range(71))]
    assert read(write("t.csv", end.join(lines[:-1]) + end)).shape == (2, 70)
    with pytest.raises(ValueError, match=f"limit of {size} {unit}"):
        read(write("t.csv", end.join(lines)))


def test_size_limits_of_json_and_metadata(monkeypatch, write, table, biom_table):
    monkeypatch.setattr(_files, "MAX_JSON_BYTES", 100)
    monkeypatch.setattr(_files, "MAX_TEXT_CELLS", 5)
    with pytest.raises(ValueError, match="100 bytes for BIOM as JSON"):
        read(write("t.biom", biom_table.to_json("test")))
    with pytest.raises(ValueError, match="5 cells of metadata"):
        read(table, write("m.csv", "id,g\nS1,a\nS2,a\nS3,b\n"))


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        read(tmp_path)


def test_format_libraries_load_on_demand():
    code = "import sys, skda.io; print([name for name in ('biom', 'openpyxl') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
