"""A second metadata file, and columns whose reading depends on zones or on the samples kept."""

import pandas as pd
import pytest

from skda._inputs.metadata.columns import read_column
from skda._inputs.metadata.order import with_text_restored
from skda.io import read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SAMPLES = "sample,patient,visit\nS1,1,1\nS2,2,1\nS3,1,2\n"


@pytest.mark.parametrize(
    "text",
    [
        "Patient;bmi\n2;30,5\n1;20\nx9;25\n",
        "bmi,visit,patient\n20,2,1\n30.5,1,2\n20,1,1\n",
        "SampleID,patient,bmi\nS3,1,20\nS2,2,30.5\nS1,1,20\n",
    ],
)
def test_a_second_file_joins_by_what_it_shares(text, table, write):
    obs = read(table, [write("a.csv", SAMPLES), write("b.csv", text)]).obs
    assert obs.to_dict("list") == {"patient": [1, 2, 1], "visit": [1, 1, 2], "bmi": [20, 30.5, 20]}


def test_a_subject_without_a_row_is_named(table, write):
    with pytest.warns(UserWarning, match="no row for the 'patient' of the samples 'S2'"):
        obs = read(table, [write("a.csv", SAMPLES), write("b.csv", "patient,arm\n1,x\n")]).obs
    assert obs["arm"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,arm\n1,x\n2,y\n", "shares no column"),
        ("patient,arm\n1,x\n1,y\n2,y\n", "several rows for the 'patient' '1'"),
        ("patient,arm\nP1,x\nP2,y\n", "Spell them alike"),
        ("patient,visit\n1,1\n2,1\n", "'visit' differs .* 'S3'"),
    ],
)
def test_refusals(text, message, table, write):
    with pytest.raises(ValueError, match=message):
        read(table, [write("a.csv", SAMPLES), write("b.csv", text)])


def test_a_time_keeps_its_local_date(table, write):
    times = ["2024-03-01T00:30:00+02:00", "2024-03-31 23:30-0500", "2024-04-02T10:00:00Z"]
    local = ["2024-03-01 00:30:00", "2024-03-31 23:30:00", "2024-04-02 10:00:00"]
    metadata = write("m.csv", pd.DataFrame({"seen": times}, ["S1", "S2", "S3"]).to_csv())
    assert read(table, metadata).obs["seen"].tolist() == local
    naive = pd.Series(pd.to_datetime(local))
    for column in (naive.dt.tz_localize("Asia/Tokyo"), pd.Series(map(pd.Timestamp, times), dtype=object)):
        assert read_column(column).tolist() == read_column(naive).tolist()


@pytest.mark.parametrize(("types", "is_numeric"), [("", True), ("#q2:types;categorical\n", False)])
def test_numbers_are_numbers_once_the_words_are_gone(types, is_numeric, table, write):
    adata = read(table, write("m.csv", f"id;heat\n{types}S1;20,5\nS2;Mock\nS3;1.200\n"))
    assert with_text_restored(adata.obs, adata.uns)["heat"].tolist() == ["20,5", "Mock", "1.200"]
    kept = with_text_restored(adata[["S1", "S3"]].obs, adata.uns)["heat"]
    assert kept.tolist() == ([20.5, 1200] if is_numeric else ["20,5", "1.200"])
