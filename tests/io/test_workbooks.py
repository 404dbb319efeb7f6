import pytest

from skda.io import read

NOTES = [["About this study"], ["Author", "A. Lab"], ["Excluded", "S3 was resequenced"]]
COUNTS = [["otu", "S1", "S2", "S3"], ["o1", 1, 2, 3], ["o2", 4, 0, 6], ["o3", 7, 8, 9]]
SAMPLES = [["sample", "group", "diet"], ["S3", "b", "y"], ["S1", "a", "x"], ["S2", "a", "y"]]
TAXA = [["otu", "Family", "Genus"], ["o1", "L", "Dorea"], ["o2", "L", "Dorea"], ["o3", "L", "Blautia"]]


@pytest.mark.parametrize("order", ["ncst", "tsnc", "ctsn"])
def test_each_sheet_is_found_by_its_content(order, workbook):
    sheets = {"n": NOTES, "c": COUNTS, "s": SAMPLES, "t": TAXA}
    path = workbook(**{name: sheets[name] for name in order})
    adata = read(path, path, taxonomy=path, rank="genus")
    assert adata.to_df().to_dict("list") == {"Blautia": [7, 8, 9], "Dorea": [5, 2, 9]}
    assert adata.obs["group"].tolist() == ["a", "a", "b"]
    assert [adata.uns["skda_read"][key] for key in ("table_sheet", "metadata_sheet")] == ["c", "s"]


def test_notes_before_the_metadata(table, workbook):
    assert read(table, workbook(notes=NOTES, samples=SAMPLES)).obs["diet"].tolist() == ["x", "y", "y"]


def test_two_sheets_of_numbers_are_named(workbook):
    path = workbook(samples=[["sample", "crp"], ["S1", 3], ["S2", 4], ["S3", 5]], counts=COUNTS)
    with pytest.raises(ValueError, match="sheets 'samples', 'counts' could be the table"):
        read(path, path)
    assert read(path, path, sheet="counts").obs["crp"].tolist() == [3, 4, 5]
    assert read(path, path, metadata_sheet="samples").n_vars == 3


def test_a_faulty_table_is_not_replaced_by_a_later_one(workbook):
    path = workbook(new=[*COUNTS, ["o4", 1, "x", 1]], old=COUNTS)
    with pytest.raises(ValueError, match=r"'x', which is not a number.*sheet 'new'.*'old'"):
        read(path)


def test_empty_cells_of_a_workbook_are_zeros(workbook):
    assert read(workbook(a=[["otu", "a", "b"], ["x", 1], ["y", None, 2]])).X.tolist() == [[1, 0], [0, 2]]


def test_a_number_typed_as_text_may_have_thousands_marks(workbook, table):
    path = workbook(a=[["otu", "a", "b"], ["x", "2.018", 4], ["y", "1.513", 0]])
    with pytest.raises(ValueError, match=r"could be 2\.018 or 2018"):
        read(path)
    assert read(path, decimal=",").X[0].tolist() == [2018, 1513]
    path = workbook(a=[["id", "kg", "reads"], ["S1", 70.5, "18.548"], ["S2", 1.234, "900"], ["S3", 2, "1"]])
    assert read(table, path).obs[["kg", "reads"]].iloc[:2].to_numpy().tolist() == [
        [70.5, "18.548"],
        [1.234, "900"],
    ]
