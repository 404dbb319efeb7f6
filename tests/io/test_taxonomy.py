import pytest

from skda.io import read

GUESS = "d:Bacteria(1.00),f:Lachnospiraceae(0.95),g:Dorea({})"
PASSED = "d:Bacteria,f:Lachnospiraceae"


@pytest.mark.parametrize("size", ["", ";size=12"])
def test_sintax_keeps_only_what_passed_its_cutoff(tmp_path, size):
    (table := tmp_path / "table.tsv").write_text("#OTU ID\tS1\tS2\nOtu1\t1\t2\nOtu2\t3\t4\nOtu3\t5\t6\n")
    rows = [
        [f"Otu1{size}", GUESS.format("0.99"), "+", f"{PASSED},g:Dorea"],
        [f"Otu2{size}", GUESS.format("0.31"), "-", PASSED],
        [f"Otu3{size}", "", "", ""],
    ]
    (taxonomy := tmp_path / "sintax.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    assert read(table, taxonomy=taxonomy).var["genus"].dropna().to_dict() == {"Otu1": "Dorea"}
    taxonomy.write_text("".join("\t".join(row[:3]) + "\n" for row in rows))
    assert read(table, taxonomy=taxonomy).var["genus"].count() == 2
