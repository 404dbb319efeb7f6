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
