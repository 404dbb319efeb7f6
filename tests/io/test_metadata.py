import datetime

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skda._inputs.metadata.columns import read_column
from skda.io import read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def column(table, write):
    def column(*cells, name="x", **options):
        rows = "".join(f"S{i};{cell};a\n" for i, cell in enumerate(cells, start=1))
        return read(table, write("m.csv", f"sample;{name};other\n{rows}"), **options).obs[name]

    return column


@pytest.mark.parametrize(
    "text",
    [
        "sample,age\nS3,30\nS1,10\nS2,20\n",
        "age,specimen\n30,S3\n10,S1\n20,S2\n",
        '"age"\n"S3"\t30\n"S1"\t10\n"S2"\t20\n',
        '"","SampleID","age"\n"1","S3",30\n"2","S1",10\n"3","S2",20\n',
        "#SampleID\tage\n#A comment\nS3\t30\nS1\t10\nS2\t20\n",
        "My study\nsample,age\n,years\nS3,30\nS1,10\nS2,20\nS9,unknown age\n",
    ],
)
def test_rows_are_matched_by_id(text, table, write):
    obs = read(table, write("m.txt", text)).obs
    assert obs.to_dict() == {"age": {"S1": 10, "S2": 20, "S3": 30}}


def test_id_column_option(table, write):
    path = write("m.csv", "sample,relabelled,age\nS1,S2,10\nS2,S1,20\nS3,S3,30\n")
    assert read(table, path, id_column="relabelled").obs["age"].tolist() == [20, 10, 30]
    with pytest.raises(ValueError, match=r"no column 'x'.*'relabelled'"):
        read(table, path, id_column="x")


def test_unmatched_ids_are_named(table, write):
    path = write("m.csv", "sample,age\nS1,10\nS3,30\nS9,90\n")
    with pytest.raises(ValueError, match=r"1 of the table's 3 samples: 'S2'.*drop_unmatched"):
        read(table, path)
    adata = read(table, path, drop_unmatched=True)
    assert adata.X.tolist() == [[1, 4], [3, 6]]
    assert adata.uns["skda_read"]["left_out"] == {"samples": ["S2"], "metadata_rows": ["S9"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,g\n1,a\n2,b\n", "table's '001' is not the metadata's '1'"),
        ("id,g\n001,a\n001,b\n002,b\n", "Duplicate sample IDs: '001'"),
        ("id,g,g\n001,a,a\n002,b,b\n", "Duplicate column names: 'g'"),
        ("id,g\nx,a\ny,b\n", "transposed"),
        ("id,g\np,a\nq,b\n", "belong together"),
        ("id,g\n001,a,b\n002,b,c\n", "column 3, which has no name"),
        ("id\tg\n#q2:missing\tNA\n001\t1\n002\t2\n", "#q2:missing row has 'na'"),
        ("id\tg\n#q2:types\tnumber\n001\t1\n002\t2\n", "#q2:types row has 'number'"),
    ],
)
def test_refusals_name_the_cause(text, message, write):
    with pytest.raises(ValueError, match=message):
        read(write("t.tsv", "#OTU ID\t001\t002\nx\t1\t2\ny\t3\t4\n"), write("m.txt", text))


def test_qiime2_types(table, write):
    text = "id\tcage\tday\n#q2:types\tcategorical\tnumeric\nS1\t1\t01\nS2\t2\t02\nS3\t1\t10\n"
    obs = read(table, write("m.tsv", text)).obs
    assert obs.to_dict("list") == {"cage": ["1", "2", "1"], "day": [1, 2, 10]}


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "#DIV/0!", "not collected", "missing: lost", "-"])
def test_missing_numbers(missing, column):
    np.testing.assert_array_equal(column("1,5", missing, "-2"), [1.5, np.nan, -2])


def test_labels_that_are_not_missing_or_numbers(column):
    assert column("none", "NA", "unknown").dropna().tolist() == ["none", "unknown"]
    assert column("None", "low", "None").tolist() == ["None", "low", "None"]
    assert column("001", "1", "2").tolist() == ["001", "1", "2"]
    assert column("1.1", "1.10", "1.2", name="subject").tolist() == ["1.1", "1.10", "1.2"]
    assert column("WT", "Null", "Het").cat.categories.tolist() == ["Het", "Null", "WT"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("<5", "7", "9"), "also holds '<5'"),
        (("102L", "103L", "104L"), "labels or numbers"),
        (("1NP", "2NP", "3NP"), "labels or numbers"),
        (("01/02/2024", "03/04/2024", "03/04/2024"), "which is the day"),
        (("22,5", "-999", "31"), "code for missing"),
        (("case", "NULL", "case"), "a group or a missing value"),
    ],
)
def test_a_doubt_is_raised_only_by_use_and_survives_h5ad(cells, message, column, table, tmp_path):
    column(*cells)
    read(table, tmp_path / "m.csv").write_h5ad(tmp_path / "out.h5ad")
    for found in (column(*cells), read(tmp_path / "out.h5ad").obs["x"]):
        with pytest.raises(ValueError, match=message):
            read_column(found)


def test_other_columns_settle_the_decimal_mark(table, write):
    obs = read(table, write("m.csv", "id;kg;reads\nS1;3,25;1.200\nS2;3;900\nS3;4;800\n")).obs
    assert obs["reads"].tolist() == [1200, 900, 800]


def test_label_spellings_are_one_group(column):
    assert column(" Genève ", "Gene\u0300ve", "Genève\u00a0").nunique() == 1
    with pytest.warns(UserWarning, match="'Case', 'case'"):
        assert read_column(column("case", "Case", "case")).tolist() == ["case"] * 3
    assert column("AA", "Aa", "aa").nunique() == 3
    assert len(read_column(column("Bt", "BT", "wild", merge_labels=False)).categories) == 3


def test_dates_get_one_spelling(column, table, workbook):
    days = ["2024-02-01", "2024-03-01", "2024-01-31"]
    assert column("01/02/2024", "1/3/2024", "31/01/2024").tolist() == days
    assert column("2024-02-01", "1 Mar 2024", "Jan 31, 2024").tolist() == days
    cells = [datetime.date.fromisoformat(day) for day in days]
    path = workbook(a=[["id", "day"], *([f"S{i}", day] for i, day in enumerate(cells, start=1))])
    assert read_column(read(table, path).obs["day"]).tolist() == [19754, 19783, 19753]


def test_day_against_month_needs_evidence(column, table, write):
    cells = ("01/02/2024", "03/04/2024", "")
    assert column(*cells, date_order="dmy").iloc[0] == "2024-02-01"
    assert column(*cells, date_order="mdy").iloc[0] == "2024-01-02"
    text = "id,seen,born\nS1,01/02/2024,12/25/1990\nS2,03/04/2024,01/01/1980\nS3,,\n"
    assert read(table, write("m.csv", text)).obs["seen"].iloc[0] == "2024-01-02"


def test_units_and_codes_are_read(column):
    assert column("45 y", "50 y", "61 y").tolist() == [45, 50, 61]
    assert column("11%", "2,5%", "0%").tolist() == [11, 2.5, 0]
    for code in ("-", "?"):
        assert list(read_column(column("case", code, "control")).categories) == ["case", "control"]
    assert column("+", "-", "-").tolist() == ["+", "-", "-"]


@pytest.mark.parametrize("missing", [0, "0", [0.0, "lost"], {"kg/m2": 0}])
def test_the_users_own_codes(missing, table, write):
    obs = read(table, write("m.csv", "id,kg/m2,n\nS1,0.0,1\nS2,22,0\nS3,31,2\n"), missing=missing).obs
    np.testing.assert_array_equal(obs["kg_m2"], [np.nan, 22, 31])
    assert obs["n"].count() == (3 if isinstance(missing, dict) else 2)


def test_codes_for_an_unknown_column_are_refused(column):
    with pytest.raises(ValueError, match="Unknown missing column 'bmi'"):
        column(1, 2, 3, missing={"bmi": 0})


@pytest.mark.parametrize(("scheme", "kept"), [("no-missing", 3), ("blank", 3), ("INSDC:missing", 2), ("", 1)])
def test_qiime2_missing_schemes(scheme, kept, table, write, tmp_path):
    text = f"id\tx\n#q2:missing\t{scheme}\nS1\tnot collected\nS2\tNA\nS3\tEU\n"
    adata = read(table, write("m.tsv", text))
    adata.write_h5ad(tmp_path / "out.h5ad")
    for obs in (adata.obs, adata[::-1].copy().obs, read(tmp_path / "out.h5ad").obs):
        assert len(read_column(obs["x"]).categories) == kept


def test_qiime2_comments_may_have_several_cells(table, write):
    text = (
        "# made\tby\thand\ttoday\n# with\tcare\nid\tage\n#q2:types\tnumeric\n# in\tyears\nS1\t10\n"
        "#S2\told\n#S2\tolder\tand\twider\nS2\t20\nS3\t30\n"
    )
    adata = read(table, write("m.tsv", text))
    assert adata.obs["age"].tolist() == [10, 20, 30]
    assert adata.uns["skda_read"]["left_out"] == {}


def test_a_sample_id_may_start_with_a_hash(write):
    adata = read(write("t.csv", "taxon,#1,#2\nDorea,1,2\n"), write("m.csv", "id,age\n#2,20\n#1,10\n"))
    assert adata.obs["age"].tolist() == [10, 20]


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("note", ['5" tall', 'a "b" c'])
def test_quotation_marks_in_a_cell_are_text(separator, note, table, write):
    text = f'id|note|age\nS1|{note}|10\nS2|"a, b"|20\nS3|{note}|"30"\n'.replace("|", separator)
    obs = read(table, write("m.txt", text)).obs
    assert obs.to_dict("list") == {"note": [note, "a, b", note], "age": [10, 20, 30]}


@pytest.mark.parametrize("notes", [('"big', "b", "c"), ('"', '"', "c"), ('"big', "b", '5"')])
def test_a_stray_quotation_mark_swallows_no_row(notes, table, write):
    rows = "".join(f"S{i}\t{note}\t{i}\n" for i, note in enumerate(notes, start=1))
    with pytest.raises(ValueError, match=r"Line 2 .* unclosed quotation mark"):
        read(table, write("m.tsv", "id\tnote\tage\n" + rows), drop_unmatched=True)


@pytest.mark.parametrize(
    "suffix",
    [
        "_S25_L001",
        "_S7",
        "_S3_L001_R1_001.fastq.gz",
        "_L002",
        "_R1",
        "_F_filt.fastq.gz",
        "_S1_profile",
        ".sorted.bam x",
    ],
)
def test_a_sequencers_suffix_is_dropped(suffix, write):
    tables = [f",P1_S1{end},P1_S2{end},B{end}\nx,1,2,3\ny,4,5,6\n" for end in (suffix, "")]
    samples = [f"id,age\nB{end},30\nP1_S2{end},20\nP1_S1{end},10\n" for end in ("", suffix)]
    for text, rows in zip(tables, samples, strict=True):
        obs = read(write("t.csv", text), write("m.csv", rows)).obs
        assert obs["age"].to_dict() == {"P1_S1": 10, "P1_S2": 20, "B": 30}


def test_an_ambiguous_suffix_is_refused(write):
    samples = write("m.csv", "id,age\nA,10\nB,20\n")
    lanes = write("t.csv", "taxon,A_S1_L001,A_S1_L002,B_S2_L001\nx,1,2,3\n")
    with pytest.raises(ValueError, match="'A_S1_L001', 'A_S1_L002' all match its ID 'A'"):
        read(lanes, samples, drop_unmatched=True)
    with pytest.raises(ValueError, match=r"no row for 1 .* 'A1'"):
        read(write("t.csv", "taxon,A1,B\nx,1,2\n"), samples)
    with pytest.raises(ValueError, match=r"no row for 1 .* 'A_1_run'"):
        read(write("t.csv", "taxon,A_1_run,B\nx,1,2\n"), write("m.csv", "id,age\nA,1\nA_1,2\nB,3\n"))


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck))
@given(st.from_regex(r"[._-][a-zA-Z0-9._-]{1,12}", fullmatch=True), st.permutations(range(3)))
def test_any_suffix_matches_wherever_the_ids_stand(write, suffix, order):
    ids = ["M1", "M10", "M1_b", "M2"]
    metadata = pd.DataFrame({"sample_id": [7, 7, 8, 8], "library": ids, "age": [1, 2, 3, 4]})
    table = write("t.csv", f"taxon,{','.join(name + '.' + suffix for name in ids[::-1])}\nDorea,1,2,3,4\n")
    obs = read(table, write("m.csv", metadata.iloc[:, list(order)].to_csv(index=False))).obs
    assert obs["age"].to_dict() == {"M1": 1, "M10": 2, "M1_b": 3, "M2": 4}


@pytest.mark.parametrize("text", ["S1,a\nS2,a\nS3,b\n", "a\ta\tS1\na\tb\tS2\nb\tb\tS3\n"])
def test_metadata_without_a_header_loses_no_sample(text, table, write):
    with pytest.raises(ValueError, match=r"no header.*'S1'"):
        read(table, write("m.txt", text), drop_unmatched=True)


def test_a_column_declared_numeric_is_never_groups(table, write):
    text = "id\tg\n#q2:types\tnumeric\nS1\t1\nS2\tlow\nS3\t3\n"
    with pytest.raises(ValueError, match="'low'"):
        read_column(read(table, write("m.tsv", text)).obs["g"])
    with pytest.raises(ValueError, match="declared numeric"):
        read(table, write("m.tsv", text.replace("\t3", "\thigh")))


def test_result_survives_h5ad(table, write, tmp_path):
    text = "sample,mg/dL,empty,group,code\nS1,1.5,,a,01\nS2,,,,02\nS3,2,,b,03\nS4,1,,a,04\n"
    adata = read(table, write("m.csv", text))
    adata.write_h5ad(tmp_path / "out.h5ad")
    again = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert list(again.obs) == ["mg_dL", "empty", "group", "code"]
    assert again.obs.to_csv() == adata.obs.to_csv()
    assert list(again.uns["skda_read"]["left_out"]["metadata_rows"]) == ["S4"]


def test_subjects_that_sample_names_extend_are_not_their_ids(write):
    metadata = write("m.csv", "subject,library\nP1,P1_a\nP1,P1_b\nP2,P2_a\n")
    adata = read(write("t.csv", "taxon,P1_a,P1_b,P2_a\nDorea,1,2,3\n"), metadata)
    assert adata.obs["subject"].tolist() == ["P1", "P1", "P2"]
