import pandas as pd
import pytest

from skda._results.names import Label, taxon_labels


@pytest.mark.parametrize(
    ("taxon", "genus", "italic", "upright"),
    [
        ("k__Bacteria|g__Dorea|s__Dorea_longicatena", None, "Dorea longicatena", ""),
        ("s__Escherichia_coli", None, "Escherichia coli", ""),
        ("Eubacterium_rectale", None, "Eubacterium rectale", ""),
        ("Prevotella_copri_clade_A", None, "Prevotella copri", " clade A"),
        ("Acetobacter_sp_CAG_267", None, "Acetobacter", " sp CAG 267"),
        ("Candidatus_Cibiobacter_qucibialis", None, "Candidatus", " Cibiobacter qucibialis"),
        ("Firmicutes_bacterium_CAG_83", None, "", "Firmicutes bacterium CAG 83"),
        ("k__Bacteria; f__Lachnospiraceae; g__", None, "", "Lachnospiraceae"),
        ("ASV_12", "Dorea", "Dorea", " (ASV 12)"),
        ("Butyric acid", None, "", "Butyric acid"),
        ("Urea cycle", None, "", "Urea cycle"),
    ],
)
def test_only_species_and_genera_are_italic(taxon, genus, italic, upright):
    assert taxon_labels(pd.DataFrame({"genus": genus} if genus else {}, [taxon])) == [Label(italic, upright)]


def test_labels_come_from_a_column_or_a_mapping_and_otherwise_from_the_id():
    var = pd.DataFrame({"description": ["fructan_1 biosynthesis", None]}, ["PWY_822", "PWY_1"])
    for labels in ("description", var["description"], {"PWY_822": "fructan_1 biosynthesis"}):
        assert list(map(str, taxon_labels(var, labels))) == ["fructan_1 biosynthesis", "PWY 1"]
    with pytest.raises(ValueError, match=r"no column 'name'\. They have 'description'"):
        taxon_labels(var, "name")
    with pytest.raises(TypeError, match="mapping"):
        taxon_labels(var, ["a", "b"])
