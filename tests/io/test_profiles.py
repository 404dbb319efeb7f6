"""A file per sample."""

import pytest

from skda.io import read
from skda.pp import aggregate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def kraken(reads, minimizers=""):
    """The last species has no genus, which only its indent shows."""
    total = sum(reads.values())
    rows = [
        (7, "U", 0, 0, "unclassified"),
        (total + 5, "R", 1, 0, "root"),
        (total + 5, "D", 2, 1, "Bacteria"),
    ]
    rows += [(total + 5, "F", 3, 2, "Lachnospiraceae"), (reads["x"] + 5, "G", 4, 3, "Dorea")]
    rows += [(reads["x"], "S", 5, 4, "Dorea x"), (1, "S1", 6, 5, "Dorea x 630")]
    if "y" in reads:
        rows += [(reads["y"], "F1", 7, 3, "unclassified Lachnospiraceae"), (reads["y"], "S", 8, 4, "Rod y")]
    return "".join(
        f" 1.00\t{n}\t0\t{minimizers}{rank}\t{k}\t{'  ' * depth}{name}\n" for n, rank, k, depth, name in rows
    )


def lines(header, row):
    return lambda reads: header + "".join(row.format(name, n) for name, n in reads.items())


WRITERS = {
    "kraken": kraken,
    "kraken, minimizers": lambda reads: kraken(reads, "9\t8\t"),
    "bracken": lines(
        "name\ttaxonomy_id\ttaxonomy_lvl\tkraken_assigned_reads\tadded_reads\tnew_est_reads\tfraction_total_reads\n",
        "Dorea {}\t5\tS\t1\t1\t{}\t0.5\n",
    ),
    "metaphlan": lines(
        "#mpa_vJan21\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
        "k__B\t2\t100.0\t\n",
        "k__B|s__{}\t2|5\t{}.0\t\n",
    ),
    "metaphlan, version 2": lines("#SampleID\tMetaphlan2_Analysis\nk__B\t100.0\n", "k__B|s__{}\t{}.0\n"),
    "tsv, no header": lines("", "k__B|s__{}\t{}\n"),
    "tsv, a title": lines("Reads of one sample\n", "k__B|s__{}\t{}\n"),
    "csv": lines("taxon,count\n", "{},{}\n"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_or_their_folder_are_one_table(kind, write, tmp_path):
    files = [
        write("S1_report.txt", WRITERS[kind]({"x": 40, "y": 60})),
        write("S2_report.txt", WRITERS[kind]({"x": 100})),
    ]
    metadata = write("samples.csv", "id,dose\nS2,2\nS1,1\n")
    write(".DS_Store", b"\0")
    for table in (files, tmp_path):
        adata = read(table, metadata)
        assert adata.X.tolist() == [[40, 60], [100, 0]]
        assert adata.obs.to_dict() == {"dose": {"S1": 1, "S2": 2}}
        assert adata.uns["skda_read"]["format"] == kind.partition(",")[0]


def test_kraken_keeps_the_reads_of_each_rank(write):
    files = [write("a.k2", kraken({"x": 40, "y": 60})), write("b.k2", kraken({"x": 9}))]
    genera = aggregate(read(files, rank=["genus"]), "genus").to_df()
    assert genera.to_dict("list") == {"unassigned Lachnospiraceae": [60, 0], "Dorea": [45, 14]}
    assert read(files[0], rank="family").X.tolist() == [[105]]


def test_folders_are_cohorts(write, tmp_path):
    for place in ("lyon", "lima"):
        (tmp_path / place).mkdir()
        for sample in "ab":
            write(f"{place}/{place}_{sample}.txt", kraken({"x": 3}))
    assert read([tmp_path / "lyon", tmp_path / "lima"]).obs["cohort"].tolist() == ["lyon"] * 2 + ["lima"] * 2


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (WRITERS["bracken"]({"x": 1}), "differ in format or rank"),
        ("taxon,a,b\nx,1,2\n", r"b\.txt.*does not hold one sample"),
        ("", r"b\.txt.*empty"),
        (kraken({"x": 3}).replace("  ", ""), "lost the indent"),
    ],
)
def test_refusals(other, message, write):
    with pytest.raises(ValueError, match=message):
        read([write("a.txt", kraken({"x": 3})), write("b.txt", other)])
