import datetime

import anndata
import numpy as np
import pytest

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
        ("id\tg\n#q2:types\tnumeric\n001\t1\n002\tlow\n", "declared numeric but holds 'low'"),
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
    with pytest.warns(UserWarning, match="labels, not numbers, because it holds '<5'"):
        assert column("<5", "7", "9").dtype == "category"


def test_other_columns_settle_the_decimal_mark(table, write):
    obs = read(table, write("m.csv", "id;kg;reads\nS1;3,25;1.200\nS2;3;900\nS3;4;800\n")).obs
    assert obs["reads"].tolist() == [1200, 900, 800]


def test_label_spellings_are_one_group(column):
    assert column(" Genève ", "Gene\u0300ve", "Genève\u00a0").nunique() == 1
    with pytest.warns(UserWarning, match="Read 'Case' as 'case'"):
        assert column("case", "Case", "case").tolist() == ["case"] * 3
    assert column("AA", "Aa", "aa", merge_labels=False).nunique() == 3


def test_dates_stay_as_written(column, table, workbook):
    dates = ["01/02/2024", "1/3/2024", "31/01/2024"]
    assert column(*dates).tolist() == dates
    with pytest.warns(UserWarning, match="dates in several ways"):
        column("2024-02-01", "01.02.2024", "1 Feb 2024")
    path = workbook(a=[["id", "day"], *([f"S{i}", datetime.date(2024, 2, i)] for i in (1, 2, 3))])
    assert read(table, path).obs["day"].tolist() == ["2024-02-01", "2024-02-02", "2024-02-03"]


def test_result_survives_h5ad(table, write, tmp_path):
    text = "sample,mg/dL,empty,group,code\nS1,1.5,,a,01\nS2,,,,02\nS3,2,,b,03\nS4,1,,a,04\n"
    adata = read(table, write("m.csv", text))
    adata.write_h5ad(tmp_path / "out.h5ad")
    again = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert list(again.obs) == ["mg_dL", "empty", "group", "code"]
    assert again.obs.to_csv() == adata.obs.to_csv()
    assert list(again.uns["skda_read"]["left_out"]["metadata_rows"]) == ["S4"]
