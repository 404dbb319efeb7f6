import pandas as pd
import pytest

from skda._inputs.table.lineage import rank_table
from skda.pp import aggregate

SILVA = "Bacteria;Firmicutes;Clostridia;Lachnospirales;Lachnospiraceae;Dorea"


def ranks(*lineages):
    return rank_table(pd.DataFrame({"taxonomy": lineages}))


@pytest.mark.parametrize(
    ("lineage", "family", "genus"),
    [
        (SILVA, "Lachnospiraceae", "Dorea"),
        (f"{SILVA};Dorea longicatena;strain 1", "Lachnospiraceae", "Dorea"),
        (
            SILVA.replace("Dorea", "Lachnospiraceae NK4A136 group"),
            "Lachnospiraceae",
            "Lachnospiraceae NK4A136 group",
        ),
        (
            SILVA.replace("Dorea", "Lachnospiraceae_unclassified"),
            "Lachnospiraceae",
            "Lachnospiraceae_unclassified",
        ),
        (SILVA.replace("Bacteria", "Bacteria;Bacillati"), "Lachnospiraceae", "Dorea"),
        (
            SILVA.replace("Bacteria", "cellular organisms;Bacteria;Terrabacteria group"),
            "Lachnospiraceae",
            "Dorea",
        ),
        (SILVA.removeprefix("Bacteria;"), "Lachnospiraceae", "Dorea"),
        (
            "Bacteria;Pseudomonadati;Pseudomonadota;Gammaproteobacteria;Enterobacterales;Enterobacteriaceae;"
            "Klebsiella/Raoultella group;Klebsiella;Klebsiella oxytoca",
            "Enterobacteriaceae",
            "Klebsiella",
        ),
        (
            "Bacteria;Actinobacteria;Actinobacteria;Actinobacteridae;Actinomycetales;Micrococcineae;"
            "Micrococcaceae;Rothia",
            "Micrococcaceae",
            "Rothia",
        ),
        (
            "Bacteria;Bacillota;Clostridia;Eubacteriales;Colidextribacter;Colidextribacter massiliensis",
            None,
            "Colidextribacter",
        ),
        (
            "Eukaryota;TSAR;Alveolata;Ciliophora;Spirotrichea;Oligotrichida;Strombidiidae;Strombidium;Strombidium_sp.",
            None,
            "Strombidium",
        ),
        (
            "Eukaryota;Fungi;Ascomycota;Saccharomycetes;Serinales;Debaryomycetaceae;Candida",
            "Debaryomycetaceae",
            "Candida",
        ),
        ("tax=d:Bacteria(1.00),f:Lachnospiraceae(0.98),g:Dorea(0.91);", "Lachnospiraceae", "Dorea"),
        ("k_Bacteria;f_Lachnospiraceae;g_Dorea", "Lachnospiraceae", "Dorea"),
        ("k__Bacteria.f__Lachnospiraceae.g__Dorea", "Lachnospiraceae", "Dorea"),
    ],
)
def test_a_rank_is_never_taken_for_another(lineage, family, genus):
    found = ranks(lineage).iloc[0]
    assert (found.get("family"), found["genus"]) == (family, genus)


def test_short_lineages_follow_the_others_of_their_domain():
    full = "Eukaryota;Obazoa;Opisthokonta;Metazoa;Arthropoda;Crustacea;Maxillopoda;Calanus;Calanus_sp."
    assert ranks(full, full.rsplit(";", 3)[0])["genus"].dropna().tolist() == ["Calanus"]
    assert ranks(SILVA, "Bacteria;Patescibacteria;ABY1;BM507;UBA917;UBA1359")["genus"].iloc[1] == "UBA1359"


def test_ranks_that_cannot_be_told_are_refused_unless_few():
    def summed(n_clear):
        lineages = pd.Series([SILVA] * n_clear + ["Eukaryota;TSAR;Rhizaria;Cercozoa;Filosa;Cryomonadida"])
        return aggregate(pd.DataFrame([[1] * len(lineages)]), "genus", taxonomy=lineages)

    with pytest.raises(ValueError, match="ranks cannot be told"):
        summed(3)
    with pytest.warns(UserWarning, match="summed as unassigned"):
        assert summed(40).iloc[0].to_dict() == {"Dorea": 40, "unassigned Eukaryota": 1}


def test_every_rank_keeps_each_samples_total():
    counts = pd.DataFrame({"k__B|g__D|s__D_x|t__SGB1": [1, 2], "k__B|g__D": [3, 4], "UNCLASSIFIED": [5, 6]})
    for rank in ("kingdom", "genus", "species", "sgb"):
        assert aggregate(counts, rank).sum(axis=1).tolist() == [9, 12]


DOREA = dict(zip(["kingdom", "phylum", "class", "order", "family", "genus"], SILVA.split(";"), strict=True))
YEAST = "k__Fungi;p__Ascomycota;c__Saccharomycetes;o__Serinales;f__unidentified;g__Candida;s__Candida_sake"
CANDIDA = {"kingdom": "Fungi", "phylum": "Ascomycota", "class": "Saccharomycetes", "order": "Serinales"}
CANDIDA |= {"genus": "Candida", "species": "Candida_sake"}


@pytest.mark.parametrize(
    ("lineage", "expected"),
    [
        ("".join(f'"{name}"(100);' for name in DOREA.values()), DOREA),
        (",".join(f'{rank[0]}:"{name}"(0.99)' for rank, name in DOREA.items()), DOREA),
        ("Bacteria;p__Firmicutes;Clostridia;Lachnospirales;Lachnospiraceae;g__Dorea", DOREA),
        (f"Candida_sake|AB000001|SH0000001.10FU|refs|{YEAST}", CANDIDA),
        (f"AB000001|{YEAST}|SH0000001.10FU", CANDIDA),
        ("AB000001|SH01.10FU;tax=d:Fungi,p:Ascomycota;", {"kingdom": "Fungi", "phylum": "Ascomycota"}),
        ("d:Eukaryota,k:Fungi,p:Ascomycota", {"kingdom": "Fungi", "phylum": "Ascomycota"}),
        ("d__Bacteria;k__;p__Bacillota", {"kingdom": "Bacteria", "phylum": "Bacillota"}),
        ("Bacteria;Terrabacteria group;p__Bacillota", {"kingdom": "Bacteria", "phylum": "Bacillota"}),
        (
            "Bacteria;Terrabacteria group;Cyanobacteria;Nostocales",
            {"kingdom": "Bacteria", "phylum": "Cyanobacteria", "order": "Nostocales"},
        ),
    ],
)
def test_every_level_keeps_its_rank_in_a_column_and_in_an_id(lineage, expected):
    assert ranks(lineage).iloc[0].to_dict() == expected
    if '"' not in lineage:
        assert rank_table(pd.DataFrame(index=[lineage])).iloc[0].to_dict() == expected


def test_numbered_columns_are_a_lineage():
    columns = pd.DataFrame([SILVA.split(";")], columns=[f"Rank{k}" for k in range(1, 7)])
    assert rank_table(columns).iloc[0].to_dict() == DOREA


def sum_columns(rows, rank="genus"):
    taxonomy = pd.DataFrame(rows, columns=[*DOREA, "species"])
    return aggregate(pd.DataFrame([[1] * len(rows)]), rank, taxonomy=taxonomy).iloc[0].to_dict()


RIGHT = [*DOREA.values(), "Dorea longicatena"]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ([*RIGHT[1:], ""], "'order' holds the family 'Lachnospiraceae'; 'genus' holds the species"),
        (["1", *RIGHT[:-1]], "'genus' holds the family 'Lachnospiraceae'"),
        (["Chordata", "Aves", "Passeri", "Paridae", "Parus", "Parus major", ""], "'genus' holds the species"),
        (["Bacteria", "Terrabacteria group", "Firmicutes", "", "", "", "x"], "'phylum' holds the clade"),
    ],
)
def test_columns_that_stand_off_their_header_are_refused_unless_few(row, fault):
    with pytest.raises(ValueError, match=fault):
        sum_columns([row] * 3 + [RIGHT] * 9, "family")
    with pytest.warns(UserWarning, match=fault):
        assert sum_columns([row] + [RIGHT] * 30) == {"Dorea": 30, f"unassigned {row[0]}": 1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("filler", ["{}", "{}_unclassified", "{} bacterium", "unclassified {}", "{} genus"])
@pytest.mark.parametrize("known", [2, 3, 4, 5])
def test_a_name_repeated_to_fill_a_gap_is_not_misplaced(filler, known):
    row = RIGHT[:known] + [filler.format(RIGHT[known - 1])] * (7 - known)
    assert sum_columns([row, RIGHT]) == {row[5]: 1, "Dorea": 1}
