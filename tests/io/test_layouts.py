"""Tables as other pipelines write them, and sheets that hold more than taxa."""

import numpy as np
import pandas as pd
import pytest

from skda.io import read
from skda.io._columns import Conventions
from skda.io._variables import read_variables

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
COUNTS = [[1, 4], [2, 0], [3, 6]]
SHEET = "sample,group\na,x\nb,x\nc,y\n"
COVERM = "".join(f"|{name}.fq.gz Relative Abundance (%)|{name}.fq.gz Read Count" for name in "abc")
LAYOUTS = {
    "emu": "tax_id|species|genus|a|b|c\n71|Dorea x|Dorea|1|2|3\n85|Blautia y|Blautia|4||6\n",
    "emu, by rank": "genus|family|a|b|c\nDorea|Lachnospiraceae|1|2|3\n||4||6\n",
    "coverm": f"Genome{COVERM}\nunmapped|50|NA|50|NA|50|NA\nbin.1|10|1|50|2|20|3\nbin.2|40|4|0|0|30|6\n",
    "mothur": "label|Group|numASVs|ASV1|ASV2\nASV|a|2|1|4\nASV|b|2|2|0\nASV|c|2|3|6\n",
    "humann, reactions": "# Reaction HUMAnN v4|a_CPM|b_CPM|c_CPM\nR|1|2|3\nR!g__D|1|1|1\nS|4|0|6\n",
    "humann, strata": "# Gene Family|a-CPM|b-CPM|c-CPM\nK1!g__D.s__x|1|2|3\nK1!unclassified|4|0|6\n",
    "tsv, ranks first and IDs last": "phylum|genus|a|b|c|OTU\nP|Dorea|1|2|3|x\nP|Dorea|4|0|6|y\n",
    "tsv, IDs last": "a|b|c|taxon\n1|2|3|Dorea\n4|0|6|Blautia\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(name, write):
    adata = read(write("t.tsv", LAYOUTS[name].replace("|", "\t").replace("!", "|")), write("m.csv", SHEET))
    assert adata.uns["skda_read"]["format"] == name.partition(",")[0]
    assert list(adata.obs_names) == ["a", "b", "c"]
    assert adata.X.tolist() == COUNTS


@pytest.mark.parametrize("taxa", [("k__B|g__Dorea", "k__B|g__Blautia"), ("Dorea", "Blautia")])
@pytest.mark.parametrize(
    ("top", "first"),
    [
        ("class,x,x,y,y", "sample1"),
        ("class,x,x,y,y\nsubclass,f,m,f,m\nsubject_id,1,2,3,4", "sample1"),
        ("class,x,x,y,y\nsubject,a,b,c,d", "a"),
        ("class,x,x,y,y\nsample_id,a,b,c,d", "a"),
        ("sample_id,a,b,c,d\nclass,x,x,y,y", "a"),
    ],
)
def test_lefse(top, first, taxa, write):
    adata = read(write("t.csv", f"{top}\n{taxa[0]},1,2,3,4\n{taxa[1]},5,0,7,8\n"))
    assert adata.X.T.tolist() == [[1, 2, 3, 4], [5, 0, 7, 8]]
    assert (adata.obs["class"].tolist(), adata.obs_names[0]) == (list("xxyy"), first)


def test_rows_of_one_lineage_are_summed(write):
    adata = read(write("t.csv", "taxon,a,b\nk__B;g__D,1,2\nk__B;g__E,3,4\nk__B;g__D,5,6\n"))
    assert adata.to_df().to_dict("list") == {"k__B;g__D": [6, 8], "k__B;g__E": [3, 4]}


@pytest.mark.parametrize("bottles", ["2", "", "NA", "two"])
def test_one_file_is_split_where_the_user_says(bottles, write):
    text = (
        f"id,bottles,site,lat,Dorea,Blautia,crp\na,1,x,-3.5,1,4,7\nb,{bottles},x,2.5,2,0,8\nc,3,y,1.5,3,6,9\n"
    )
    path = write("t.csv", text.replace("id,", "sample,"))
    with pytest.raises(ValueError, match=r"'site'.*first_taxon") as refusal:
        read(path)
    assert "write 0" not in str(refusal.value)
    adata = read(path, first_taxon="Dorea", last_taxon="Blautia")
    assert (adata.X.tolist(), list(adata.obs)) == (COUNTS, ["bottles", "site", "lat", "crp"])


@pytest.mark.parametrize(
    "text", ["id,m1,sex,m2\nb,-1.5,f,NA\nz,0,1,2\na,,m,3\n", "id;b;z;a\nm1;-1,5;0;\nsex;f;1;m\nm2;NA;2;3\n"]
)
def test_variables_of_a_scan(text, write):
    frame = read_variables(
        write("v.csv", text), pd.Index(["a", "b", "c"]), Conventions(None, True, None, None)
    )
    assert frame["sex"].to_dict() == {"a": "m", "b": "f"}
    np.testing.assert_array_equal(frame[["m1", "m2"]], [[np.nan, 3], [-1.5, np.nan]])


def test_shares_show_where_the_taxa_are(write):
    with pytest.warns(UserWarning, match="not as taxa: 'site'"):
        adata = read(write("t.csv", "sample,site,Dorea,Blautia\na,x,20,80\nb,y,100,0\n"))
    assert list(adata.var_names) == ["Dorea", "Blautia"]


def test_a_sample_whose_cells_are_text_is_not_lost(write):
    with pytest.raises(ValueError, match="samples 'b' have text"):
        read(write("t.csv", "taxon,A,b,C\nDorea,1,2%,3\nBlautia,4,0%,6\n"), write("m.csv", SHEET))


@pytest.mark.parametrize(
    ("names", "rows", "ids"),
    [
        ("Phylum,Family,OTU_ID", ["P,Faceae,7", "Q,Gaceae,8"], ["7", "8"]),
        (",Phylum,Family,ASV", ["1,P,,x", "2,P,Gaceae,y"], ["x", "y"]),
        ("description,feature", ["a pump,x", "a pore,y"], ["x", "y"]),
        ("drug,gene", ["penicillin,x", "penicillin,y"], ["x", "y"]),
        ("Phylum,Family,name", ["P,Faceae,x", "P,Gaceae,y"], ["x", "y"]),
        ("kingdom,genus", ["Bacteria,Dorea", "Bacteria,Blautia"], ["Dorea", "Blautia"]),
    ],
)
def test_ranks_or_descriptions_before_the_ids(names, rows, ids, write):
    adata = read(write("t.csv", f"{names},a,b,c\n{rows[0]},1,2,3\n{rows[1]},4,0,6\n"), write("m.csv", SHEET))
    assert (list(adata.var_names), adata.X.tolist()) == (ids, COUNTS)
    assert {"phylum", "genus"}.intersection(names.lower().split(",")) <= set(adata.var)


def test_ranks_without_ids_are_summed_by_lineage(write):
    path = write("t.csv", "phylum,genus,a,b\nP,Dorea,1,2\nP,,3,4\nQ,,5,6\nP,Dorea,7,8\n")
    assert read(path).to_df().to_dict("list") == {"P;Dorea": [8, 10], "P;": [3, 4], "Q;": [5, 6]}


def test_the_column_of_ids_can_be_named(write):
    files = write("t.csv", "length,gene,a,b,c\n90,x,1,2,3\n80,y,4,0,6\n"), write("m.csv", SHEET)
    assert list(read(*files, table_columns="gene").var["length"].items()) == [("x", "90"), ("y", "80")]
    assert read(*files, table_columns="gene").X.tolist() == COUNTS


def test_text_along_one_axis_shows_the_samples(write):
    path = write("t.csv", "mouse,diet,Dorea,Blautia\na,x,1,4\nb,x,2,0\nc,y,3,6\n")
    with pytest.raises(ValueError, match=r"'diet'.*first_taxon.*start with 'Dorea'"):
        read(path)
    assert read(path, first_taxon="Dorea").X.tolist() == COUNTS


@pytest.mark.parametrize("transposed", [False, True])
def test_only_equal_values_make_a_copy_of_a_metadata_column(transposed, write):
    table = pd.DataFrame({"X13": [0, 0, 9], "X2": [4, 0, 6], "C.R.P": [1.5, 2, 7]}, list("abc"))
    metadata = write("m.csv", "sample,X13.,CRP\nc,0.4,7\nb,0,2\na,0,1.5\n")
    with pytest.warns(UserWarning, match="other values: 'X13'"):
        adata = read(write("t.csv", (table.T if transposed else table).to_csv()), metadata)
    assert list(adata.var_names) == ["X13", "X2"]
    assert adata.uns["skda_read"]["left_out"]["table_columns"] == ["C.R.P"]


def test_ids_that_r_renamed(write):
    table = write("t.csv", ",X1,S.2,X3.b\nX7,1,2,3\nX8,4,0,6\n")
    metadata = write("m.csv", "id,g\n3 b,z\nS-2,y\nS_2,no\n1,x\n")
    adata = read(table, metadata, taxonomy=write("x.csv", "genus,otu\nBlautia,8\nDorea,7\n"))
    assert adata.obs["g"].to_dict() == {"1": "x", "S-2": "y", "3 b": "z"}
    assert adata.var["genus"].to_dict() == {"X7": "Dorea", "X8": "Blautia"}


def test_columns_before_the_sample_ids_are_no_taxa(write):
    with pytest.warns(UserWarning, match="not as taxa: 'no'"):
        adata = read(write("t.csv", "no,sample,Dorea,Blautia\n1,a,1,4\n2,b,2,0\n3,c,3,6\n"))
    assert (adata.X.tolist(), list(adata.obs_names)) == (COUNTS, ["a", "b", "c"])
