"""Only abundances are taxa."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from skda.io import _matrix, read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SAMPLES = ["S1", "S2", "S3"]
FACTS = {
    "site": ["gut", "skin", "gut"],
    "Weeks": [0, 4, 12],
    "seen": ["2024-01-05", "2024-02-12", "2024-03-01"],
}


def frame(taxa, **facts):
    values = np.arange(3 * len(taxa)).reshape(3, -1)
    return pd.DataFrame(values, pd.Index(SAMPLES, name="index"), taxa).assign(**facts)


@pytest.mark.parametrize(
    "taxa",
    [
        ["d__Bacteria;p__Firmicutes", "d__Bacteria;__", "Unassigned;__"],
        ["Unassigned", "k__Bacteria"],
        ["Bacteria;Firmicutes", "Bacteria;Bacteroidota"],
    ],
)
@pytest.mark.parametrize("facts", [FACTS, {"antibacterial": [-1.5, None, 2], "plate": [1, 1, 2]}])
def test_a_bar_plots_metadata_goes_to_obs(taxa, facts, write):
    adata = read(write("level-2.csv", frame(taxa, **facts).to_csv()))
    assert adata.to_df().equals(frame(taxa).astype(float))
    assert adata.obs.to_csv() == pd.DataFrame(facts, SAMPLES).to_csv()


def test_sample_information_in_rows_goes_to_obs(write):
    taxa = ["Bacteria|Firmicutes", "Bacteria|Bacteroidota", "Archaea|Euryarchaeota"]
    rows = frame(taxa, **FACTS)[[*FACTS, *taxa]].T.rename_axis("id")
    with pytest.warns(UserWarning, match="not as taxa: 'site', 'Weeks', 'seen'"):
        adata = read(write("t.csv", rows.to_csv()))
    assert adata.to_df().equals(frame(taxa).astype(float))
    assert adata.obs.to_dict("list") == FACTS


@pytest.mark.parametrize("transposed", [False, True])
def test_a_column_that_the_metadata_names_is_no_taxon(transposed, write):
    table = frame(["Dorea", "Blautia"], c_r_p=[1.5, -2, None], Smokes=["yes", "no", "no"])
    metadata = write("m.csv", "id,CRP,smokes\nS1,1,yes\nS2,2,no\nS3,3,no\n")
    adata = read(write("t.csv", (table.T if transposed else table).to_csv()), metadata)
    assert list(adata.var_names) == ["Dorea", "Blautia"]
    assert adata.obs["CRP"].tolist() == [1, 2, 3]


def test_usual_names_of_sample_information_are_no_taxa(write):
    adata = read(write("t.csv", frame(["Dorea"], age=[30, 40, 50]).rename_axis("sample").to_csv()))
    assert (list(adata.var_names), list(adata.obs)) == (["Dorea"], ["age"])


@pytest.mark.parametrize(
    "taxa",
    [
        ["Dorea", "f__Lachnospiraceae", "Blautia"],
        ["f__Lachnospiraceae", "Dorea", "Blautia"],
        ["Fungi", "Firmicutes", "Dorea"],
        ["Dorea", "Blautia", "k__Bacteria;p__Firmicutes"],
        ["k__B;p__F", "k__B;p__P", "Other", "spike-in"],
        ["k__Bacteria;p__Firmicutes", "Dorea", "Blautia"],
        ["ASV1", "ASV2", "Dorea"],
    ],
)
def test_plain_names_beside_lineages_stay_taxa(taxa, write):
    assert list(read(write("t.csv", frame(taxa).to_csv()), orientation="samples_as_rows").var_names) == taxa


@pytest.mark.parametrize(
    "text",
    ["taxon,a,b,c\nx,1,,\ny,,2, \nz,,,\nw,3,4,5\n", "taxon\ta\tb\tc\nx\t1\ny\t\t2\nz\nw\t3\t4\t5\n"],
)
def test_blanks_are_zeros_where_few_zeros_are_written(text, write):
    assert read(write("t.txt", text)).X.T.tolist() == [[1, 0, 0], [0, 2, 0], [0, 0, 0], [3, 4, 5]]
    assert read(write("t.txt", text.replace("5", "0"))).X.sum() == 10
    with pytest.raises(ValueError, match="write 0 for absence"):
        read(write("t.txt", text.replace("5", "NA")))


def test_two_tables_in_one_file_are_refused(write):
    with pytest.raises(ValueError, match="Line 3 is a second header"):
        read(write("t.csv", "sample,Dorea,Blautia\nS1,1,2\nsample,Blautia,Dorea\nS2,3,4\n"))


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(0, 1e12) | st.integers(0, 9)),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ",")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_exactly(write, values, marks, transposed):
    table = pd.DataFrame(values).rename(index="S{}".format, columns="ASV{}".format)
    text = (table.T if transposed else table).to_csv(sep=marks[0], decimal=marks[1])
    assert read(write("t.txt", text), decimal=marks[1]).to_df().equals(table)


def test_a_file_cut_short_is_not_filled_with_zeros(write):
    with pytest.raises(ValueError, match=r"Line 3 \('y'\) has an empty cell in column 'b'"):
        read(write("t.csv", "taxon,a,b,c\nx,1,2,3\ny,4"))


def test_a_column_that_only_begins_as_text_is_refused(write):
    rows = "".join(f"OTU{i},1,{'failed' if i < 150 else 2}\n" for i in range(200))
    with pytest.raises(ValueError, match="'failed', which is not a number, in column 'b'"):
        read(write("t.csv", "taxon,a,b\n" + rows))


@pytest.mark.parametrize("last", [0.5, 2**31, 2**60])
def test_a_late_value_that_is_no_small_count_is_exact(last, write):
    assert read(write("t.csv", f"taxon,a,b\nx,1,2\ny,3,{last}\n")).X.tolist() == [[1, 3], [2, last]]


def test_a_late_decimal_comma_settles_earlier_numbers(write):
    rows = "".join(f"OTU{i};1.200;3\n" for i in range(200))
    assert read(write("t.csv", f"taxon;a;b\n{rows}last;0,5;3\n")).X[0, [0, -1]].tolist() == [1200, 0.5]


@pytest.mark.parametrize("transposed", [False, True])
def test_memory_is_little_more_than_the_values(transposed, write, monkeypatch):
    monkeypatch.setattr(_matrix, "_MOST_CELLS_WIDENED", 0)
    values = np.random.default_rng(0).poisson(0.5, (1000, 800))
    table = pd.DataFrame(values).rename(index="OTU{}".format, columns="S{}".format)
    path = write("t.tsv", (table.T if transposed else table).to_csv(sep="\t"))
    metadata = write("m.csv", "id,g\n" + "".join(f"S{i},a\n" for i in range(0, 800, 3)))
    tracemalloc.start()
    adata = read(path, metadata, drop_unmatched=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(adata.X, values.T[::3])
    assert peak < 10 * values.size


def test_a_line_break_in_the_first_id_hides_no_header(write):
    adata = read(write("t.csv", ',a\n"ASV1\nnew",8\nASV2,3\n'), orientation="samples_as_columns")
    assert adata.to_df().to_dict("index") == {"a": {"ASV1\nnew": 8, "ASV2": 3}}


@pytest.mark.parametrize("cell", ["nan", "inf", "1_000", "1 2", "1.2.3", "0x1f", "1e", "12.3456.789"])
def test_an_odd_cell_in_a_later_chunk_is_named(cell, write, monkeypatch):
    monkeypatch.setattr(_matrix, "CHUNK_CELLS", 4)
    rows = "".join(f"OTU{i},1,{cell if i == 7 else 2},k__B\n" for i in range(9))
    with pytest.raises(ValueError, match=rf"Line 9 \('OTU7'\) has '{cell}', .* column 'b'"):
        read(write("t.csv", "taxon,a,b,taxonomy\n" + rows))


@pytest.mark.parametrize("chunk", [1, 100])
def test_chunks_share_one_convention(chunk, write, monkeypatch):
    monkeypatch.setattr(_matrix, "CHUNK_CELLS", chunk)
    text = "taxon\ta\tb\nx\t1.200\t1.300\ny\t3\t4\n"
    with pytest.raises(ValueError, match=r"1\.200, which could be"):
        read(write("t.tsv", text))
    assert read(write("t.tsv", text + "z\t0,5\t５\n")).X.tolist() == [[1200, 3, 0.5], [1300, 4, 5]]
    with pytest.raises(ValueError, match="mixes decimal points"):
        read(write("t.tsv", text + "z\t0,5\t1\nw\t0.5\t1\n"))
