import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skda.io import read

PLAIN = "taxon,S1,S2,S3\nDorea,1200,2.5,3\nBlautia,4,0,6\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
SAVED = {
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "thousands commas": PLAIN.replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + PLAIN,
    "old line ends": PLAIN.replace("\n", "\r"),
    "title": "Gut study, 2024,,\n,,,\n" + PLAIN,
    "export details": "Exported by,Ann\nDate,2024-01-01\n\n" + PLAIN,
    "group row": ",case,case,control\n" + PLAIN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": PLAIN.replace("\n", "\n,,,\n \n"),
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "spaces": PLAIN.replace(",", " , "),
    "totals": "taxon,S1,S2,S3,Total\nDorea,1200,2.5,3,1205.5\nBlautia,4,0,6,10\nTotal,1204,2.5,9,1215.5\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_ways_to_save_one_table(text, write):
    assert read(write("t.csv", text)).to_df().to_dict("index") == {
        "S1": {"Dorea": 1200, "Blautia": 4},
        "S2": {"Dorea": 2.5, "Blautia": 0},
        "S3": {"Dorea": 3, "Blautia": 6},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("taxon,S1,S2\n", "no rows of data"),
        ("taxon\nDorea\n", "only one column"),
        (PLAIN.replace("2.5", ""), r"Line 2 \('Dorea'\) has an empty cell in column 'S2'"),
        (PLAIN.replace("2.5", "NaN"), "'NaN', which is not a number"),
        (PLAIN.replace("2.5", "1e999"), "'Dorea' in sample 'S2' is infinite"),
        (PLAIN.replace(",6", ",-6"), "'Blautia' in sample 'S3' is -6"),
        (PLAIN.replace("2.5", "2,5"), "Line 2 has '3' in column 5, which has no name"),
        (PLAIN.replace("Dorea", '"Dorea'), "unclosed quotation mark"),
        (PLAIN.replace("S3", "S1"), "Duplicate IDs in the header: 'S1'"),
        (PLAIN.replace("Blautia", "Dorea"), "Duplicate IDs in the first column: 'Dorea'"),
        (PLAIN.replace("Blautia", ""), "Line 3 has no ID"),
        (SEMICOLONS.replace("1200", "1.5"), "mixes decimal points"),
        ("S1,S2,taxon\n1,2,Dorea\n3,4,Blautia\n", "IDs seem to be in column 'taxon'"),
        ("sample,group,age,Dorea\nS1,case,31,5\nS2,control,40,0\n", "not abundances: 'group'"),
    ],
)
def test_refusals_name_the_cause(text, message, write):
    with pytest.raises(ValueError, match=message):
        read(write("t.csv", text))


@pytest.mark.parametrize(("number", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_ambiguous_numbers_need_the_option(number, point, comma, write):
    path = write("t.csv", f"taxon;S1;S2\nDorea;{number};5\n")
    with pytest.raises(ValueError, match=f"{number}, which could be"):
        read(path)
    assert read(path, decimal=".").X[0, 0] == point
    assert read(path, decimal=",").X[0, 0] == comma


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(encoding, table, write):
    path = write("m.csv", "id,site\nS1,Zürich\nS2,Genève\nS3,Zürich\n".encode(encoding))
    with pytest.raises(ValueError, match=r"m\.csv as the metadata.*not utf-8.*encoding"):
        read(table, path)
    assert read(table, path, metadata_encoding=encoding).obs["site"].tolist() == [
        "Zürich",
        "Genève",
        "Zürich",
    ]


@pytest.mark.parametrize(
    ("text", "samples", "source"),
    [
        (",OTU_1,OTU_2\na,1,2\nb,3,4\n", ["a", "b"], "taxon names"),
        ("Sample,a,b\nk__B;p__F,1,2\nk__B;p__P,3,4\n", ["a", "b"], "taxon names"),
        (",a,b\nx,10,70\ny,90,30\n", ["a", "b"], "totals"),
        ("sample-id,x,y\na,1,2\nb,3,4\n", ["a", "b"], "header"),
    ],
)
def test_orientation_without_metadata(text, samples, source, write):
    adata = read(write("t.csv", text))
    assert list(adata.obs_names) == samples
    assert adata.uns["skda_read"]["orientation_source"] == source


def test_orientation_from_ids_or_option(write):
    path = write("t.csv", ",1,2,3\n1,5,6,7\n2,8,9,0\n")
    with pytest.raises(ValueError, match=r"ambiguous.*Set orientation"):
        read(path)
    assert read(path, orientation="samples_as_columns").X.tolist() == [[5, 8], [6, 9], [7, 0]]
    assert read(path, write("m.csv", "id,g\n1,a\n2,b\n")).n_obs == 2
    assert read(path, write("m.csv", "id,g\n1,a\n2,b\n3,b\n")).n_obs == 3
    with pytest.raises(ValueError, match="ambiguous"):
        read(write("t.csv", ",1,2\n1,5,6\n2,8,9\n"), write("m.csv", "id,g\n1,a\n2,b\n"))


@pytest.mark.parametrize("option", [{"orientation": "rows"}, {"decimal": ";"}, {"rank": "genera"}])
def test_unknown_option_values(option, table):
    with pytest.raises(ValueError, match=next(iter(option))):
        read(table, **option)


CELLS = st.sampled_from(
    ["", "taxon", "sample", "S1", "S2", "1", "0,5", "1.234", "NA", "#q2:types", '"', "genus"]
)
SHEETS = st.lists(st.lists(CELLS, max_size=4).map(";".join), max_size=4).map("\n".join)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(SHEETS)
def test_any_sheet_is_read_or_refused(write, table, text):
    path = write("any.csv", text)
    for files in [(path,), (table, path)]:
        try:
            is_clean = read(*files, drop_unmatched=True).X.min() >= 0
        except ValueError as error:
            is_clean = str(error).startswith("Cannot use ")
        assert is_clean
