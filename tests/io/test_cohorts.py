"""Several tables, and the ranks that a tester sums to."""

import numpy as np
import pandas as pd
import pytest

from skda import MultiTaxonTester
from skda._inputs.metadata.columns import read_column
from skda.io import read
from skda.pp import aggregate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GENERA = ["Dorea", "Blautia", "Roseburia", "Prevotella"]


@pytest.mark.parametrize("seed", range(5))
def test_each_cohort_is_summed_by_its_own_lineages(seed, write):
    rng = np.random.default_rng(seed)
    tables, expected = [], []
    for name in rng.permutation(["lyon", "osaka", "lima"]):
        counts = pd.DataFrame(rng.integers(0, 50, (6, 3))).rename(index="OTU{}".format)
        counts = counts.rename(columns=f"{name}{{}}".format)
        genera = rng.choice(GENERA, 6)
        tables.append(write(f"{name}.csv", counts.assign(taxonomy="k__Bacteria;g__" + genera).to_csv()))
        expected.append(counts.groupby(genera).sum().T)
    expected = pd.concat(expected).fillna(0).sort_index(axis=1)
    with pytest.warns(UserWarning, match="different lineages"):
        unsummed = read(tables)
    later = (aggregate(adata, "genus") for adata in (unsummed, read(tables, rank=["genus", "kingdom"])))
    for adata in (read(tables, rank="genus"), *later):
        assert adata.to_df().to_dict() == expected.to_dict()
        assert adata.obs["cohort"].tolist() == [name[:-1] for name in expected.index]


def test_metadata_files_and_the_cohort_column(table, write):
    other = write("other.csv", "taxon,S1,S4\nDorea,7,8\nRoseburia,1,0\n")
    metadata_files = [
        write("a.csv", "id,g\nS1,x\nS2,y\nS3,x\n"),
        write("b.csv", "id,g,site\nS1,y,Lima\nS4,x,Cusco\n"),
    ]
    adata = read([table, other], metadata_files, cohort="site")
    assert adata.obs["site"].tolist() == ["table"] * 3 + ["Lima", "Cusco"]
    assert adata.to_df().loc["S1-other"].to_dict() == {"Blautia": 0, "Dorea": 7, "Roseburia": 1}
    with pytest.raises(ValueError, match="'S1' are in more than one table"):
        read([table, other], metadata_files[0], drop_unmatched=True)
    with pytest.raises(ValueError, match="one for each table"):
        read([table, other], [*metadata_files, metadata_files[0]])


def test_a_table_without_taxonomy_gets_none(table, write):
    other = write("other.csv", "taxon,S4,taxonomy\nDorea,7,k__Bacteria\n")
    with pytest.warns(UserWarning, match="'table' have no taxonomy"):
        assert read([table, other]).var.columns.empty


@pytest.mark.parametrize("ranks", [["genus"], ["family", "genus"], ["genus", "species"]])
def test_a_nested_table_keeps_the_reads_of_every_rank(ranks, write):
    rows = {
        "k__B": [100, 90],
        "k__B|f__L": [95, 90],
        "k__B|f__L|g__D": [60, 50],
        "k__B|f__L|g__D|s__x": [40, 45],
        "k__B|f__L|g__D|s__y": [10, 0],
        "k__B|f__L|g__E": [35, 40],
        "k__B|f__L|g__E|s__z": [35, 40],
    }
    adata = read(write("t.csv", pd.DataFrame(rows, ["a", "b"]).T.to_csv()), rank=ranks)
    assert aggregate(adata, "genus").to_df().to_dict("list") == {
        "unassigned B": [5, 0],
        "D": [60, 50],
        "E": [35, 40],
    }


def two_cohorts(write, north, south):
    """Read two small cohorts, whose metadata has `arm` and the given columns."""
    rng = np.random.default_rng(0)
    tables, metadata = [], []
    for name, columns in {"north": north, "south": south}.items():
        samples = pd.Index([f"{name}{i}" for i in range(12)], name="sample")
        counts = pd.DataFrame(rng.poisson(50, (12, 4)), samples, GENERA)
        tables.append(write(f"{name}.csv", counts.to_csv()))
        metadata.append(
            write(f"{name}.txt", pd.DataFrame({"arm": list("ab" * 6), **columns}, samples).to_csv())
        )
    return read(tables, metadata)


def test_a_column_has_one_spelling(write):
    values = np.arange(20, 32)
    north = {"age": values, "body mass": values, "CD4+": values}
    obs = two_cohorts(write, north, {"Age": values, "Body.Mass": values, "CD4-": values}).obs
    assert obs.count().to_dict() == {
        "arm": 24,
        "age": 24,
        "body mass": 24,
        "cohort": 24,
        "CD4+": 12,
        "CD4-": 12,
    }


def test_written_units_are_not_pooled(write):
    kilograms = [f"{60 + i} kg" for i in range(12)]
    grams = [f"{60 + i}000 g" for i in range(12)]
    assert two_cohorts(write, {"mass": kilograms}, {"mass": kilograms}).obs["mass"].max() == 71
    with pytest.raises(ValueError, match="numbers in 'kg', but also holds '60000 g'"):
        read_column(two_cohorts(write, {"mass": kilograms}, {"Mass": grams}).obs["mass"])


def test_a_run_says_what_cohorts_recorded_differently(write):
    values = np.random.default_rng(1).normal(60, 5, (2, 12))
    adata = two_cohorts(write, {"age": values[0], "mass": values[1]}, {"mass": 1000 * values[1]})
    with pytest.warns(UserWarning, match="different units|'south' have no value of 'age'") as warned:
        tester = MultiTaxonTester(variable="arm", covariates=["age", "mass"], cohort="cohort").fit(adata)
    assert len(warned) == 2
    assert "south lacked age" in tester.methods()
