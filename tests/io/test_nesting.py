"""Every read counts once."""

from collections import Counter

import biom
import numpy as np
import pandas as pd
import pytest

from skda import MultiTaxonTester
from skda._inputs.table.lineage import RANKS
from skda._inputs.table.values import Table
from skda.io import read
from skda.pp import TaxonAggregator, aggregate

SPECIES = pd.DataFrame(
    [[50.0, 10, 0], [20, 0, 35], [25, 60, 40], [5, 30, 25]],
    [
        ("Bacteria", "Firmicutes", "Clostridia", "Lachnospirales", "Lachnospiraceae", "Dorea", "Dorea x"),
        ("Bacteria", "Firmicutes", "Clostridia", "Lachnospirales", "Lachnospiraceae", "Dorea", "Dorea y"),
        ("Bacteria", "Firmicutes", "Bacilli", "Bacillales", "Bacillaceae", "Bacillus", "Bacillus z"),
        ("Archaea", "Euryarchaeota", "Halobacteria", "Haloferacales", "Haloferacaceae", "Halo", "Halo w"),
    ],
    ["a", "b", "c"],
)
GENERA = [[5, 25, 70], [10, 30, 60], [25, 35, 40]]
SPELLINGS = {
    "GTDB": lambda path: ";".join(map("{}__{}".format, "dpcofgs", path)),
    "spaced": lambda path: "; ".join(map("{}__{}".format, "kpcofgs", path)) + ";",
    "Kraken": lambda path: "|".join(map("{}__{}".format, "dpcofgs", path)),
    "from R": lambda path: ".".join(map("{}__{}".format, "kpcofgs", path)),
    "LEfSe": "|".join,
    "bare": ";".join,
    "padded": lambda path: ";".join([*map("{}__{}".format, "kpcofgs", path), *["__"] * (7 - len(path))]),
    "last level": lambda path: f"{'kpcofgs'[len(path) - 1]}__{path[-1]}",
}


def every_rank(spell, depths=range(1, 8)):
    rows = Counter()
    for path, values in SPECIES.iterrows():
        for depth in depths:
            rows[spell(path[:depth])] += values
    return pd.DataFrame(rows).T.rename_axis("taxon")


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_of_every_rank_keeps_one(spelling, transposed, write):
    frame = every_rank(SPELLINGS[spelling])
    path = write("t.tsv", (frame.T if transposed else frame).to_csv(sep="\t"))
    assert read(path).X.tolist() == SPECIES.T.to_numpy().tolist()
    assert np.sort(read(path, rank="genus").X).tolist() == GENERA


@pytest.mark.parametrize("spelling", ["GTDB", "LEfSe"])
def test_a_frame_of_every_rank_is_summed_once(spelling):
    frame = every_rank(SPELLINGS[spelling]).T
    for summed in (lambda: aggregate(frame, "genus"), lambda: TaxonAggregator().fit_transform(frame)):
        with pytest.warns(UserWarning, match="several ranks"):
            assert np.sort(summed()).tolist() == GENERA


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_frame_of_every_rank_is_refused_as_it_is(spelling):
    with pytest.raises(ValueError, match=r"several ranks.*rank='genus'"):
        MultiTaxonTester().fit(every_rank(SPELLINGS[spelling]).T, [0, 1, 1])
    Table(every_rank(SPELLINGS[spelling], depths=[6]).T).check_counted_once()


def test_one_large_group_of_unresolved_reads_is_not_a_total(write):
    text = "taxon,a,b\nk__B;f__E,90,70\nk__B;f__E;g__K,4,0\nk__B;f__E;g__S,6,30\n"
    assert read(write("t.csv", text)).X.sum() == 200


def test_nesting_in_biom_and_in_annotation_columns(write):
    frame = every_rank(SPELLINGS["GTDB"])
    numbered = frame.reset_index(drop=True).rename("n{}".format).rename_axis("taxon")
    ranks = [
        ["domain", "phylum", "class", "order", "family", "genus", "species"][n]
        for n in frame.index.str.count(";")
    ]
    files = [
        biom.Table(frame.to_numpy(), frame.index, frame.columns).to_json("test"),
        numbered.assign(taxonomy=frame.index).to_csv(),
        numbered.assign(rank=ranks).to_csv(),
        numbered.join(pd.DataFrame(list(frame.index.str.split(";")), numbered.index, RANKS[:7])).to_csv(),
        every_rank(".".join).to_csv(),
    ]
    for text in files:
        adata = read(write("t.txt", text))
        assert (adata.n_vars, adata.X.sum()) == (4, 300)


def test_clades_with_reads_of_their_own_are_still_nested(write):
    frame = every_rank(SPELLINGS["Kraken"])
    frame = frame.add(3 * (6 - frame.index.str.count(r"\|").to_numpy()), axis=0)
    assert read(write("t.csv", frame.to_csv())).X.sum() == 300


@pytest.mark.parametrize("separator", [";", "|"])
def test_reads_classified_no_further_are_not_nested(separator, write):
    rows = {"k__B": [1, 0], "k__B;f__L": [9, 8], "k__B;f__L;g__D": [30, 5], "k__B;f__R;g__F": [7, 40]}
    text = pd.DataFrame(rows, ["a", "b"]).T.to_csv().replace(";", separator)
    assert read(write("t.csv", text)).X.sum() == 100


def test_a_padded_table_of_one_rank_is_kept_whole(write):
    rows = {
        "k__B;__;__": [90, 80],
        "k__B;f__L;__": [9, 8],
        "k__B;f__L;g__D": [1, 5],
        "k__B;f__L;g__F": [0, 3],
    }
    assert read(write("t.csv", pd.DataFrame(rows, ["a", "b"]).T.to_csv())).n_vars == 4


def test_asvs_that_share_lineages_are_not_nested(write):
    text = "otu,a,b,taxonomy\no1,9,9,k__B\no2,4,4,k__B;g__D\no3,5,5,k__B;g__D\n"
    assert read(write("t.csv", text)).n_vars == 3


def test_unclear_nesting_is_refused(write):
    frame = every_rank(SPELLINGS["bare"], depths=(5, 6, 7))
    frame.iloc[0] = 1
    with pytest.raises(ValueError, match="unclear which reads count twice"):
        read(write("t.csv", frame.to_csv()))


def test_a_species_only_table_sums_to_genus(write):
    frame = every_rank(SPELLINGS["Kraken"], depths=[7]).rename_axis("clade_name")
    frame.loc["UNCLASSIFIED"] = 1
    assert np.sort(read(write("t.tsv", frame.to_csv(sep="\t")), rank="genus").X).tolist() == GENERA


@pytest.mark.parametrize("corner", ["# Pathway", "# Gene Family", "feature", "KO", "", "biom"])
@pytest.mark.parametrize("strata", [("g__D.s__D_x", "unclassified"), ("Dorea x", "Dorea y")])
def test_strata_are_left_out(corner, strata, write):
    names = ["UNMAPPED", "K00001: x; y", *(f"K00001: x; y|{taxon}" for taxon in strata), "K00002"]
    frame = pd.DataFrame([[9, 9], [5, 7], [2, 3], [3, 1], [1, 0]], names, ["a", "b"])
    text = frame.rename_axis(corner).to_csv(sep="\t")
    if corner == "biom":
        text = biom.Table(frame.to_numpy(), names, ["a", "b"]).to_json("test")
    adata = read(write("t.txt", text), write("m.csv", "id,g\na,x\nb,y\n"))
    assert adata.to_df().to_numpy().tolist() == [[9, 5, 1], [9, 7, 0]]
