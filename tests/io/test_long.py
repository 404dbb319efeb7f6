"""Tables with a row for each sample and taxon."""

import numpy as np
import pandas as pd
import pytest

from skda.io import read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("seed", range(6))
def test_a_melted_table_is_the_table(seed, write):
    rng = np.random.default_rng(seed)
    counts = pd.DataFrame(
        rng.poisson(2, (8, 6)) / (1 + seed % 2), [f"0{i}" for i in range(8)], list("uvwxyz")
    )
    long = counts.rename_axis("Sample").reset_index().melt("Sample", var_name="OTU", value_name="Abundance")
    long = long.assign(
        reads=long.groupby("Sample")["Abundance"].transform("sum"),
        species=np.where(long["Sample"] < "04", "cow", "goat"),
        Kingdom="Bacteria",
        Genus=np.where(long["OTU"] < "x", "Dorea", "Blautia"),
        noise=rng.random(len(long)),
    )
    long = long[long["Abundance"] > 0].sample(frac=1, random_state=seed)[rng.permutation(long.columns)]
    with pytest.warns(UserWarning, match="Left out 'noise'"):
        adata = read(write("t.csv", long.to_csv(sep=";", decimal=",", index=seed < 3)))
    assert adata.to_df().loc[counts.index, counts.columns].equals(counts)
    assert adata.obs["reads"].astype(float).sort_index().tolist() == counts.sum(axis=1).tolist()
    assert set(adata.obs) == {"reads", "species"}
    assert adata.var.loc["z"].to_dict() == {"kingdom": "Bacteria", "genus": "Blautia"}
    assert adata.uns["skda_read"]["left_out"]["long_columns"] == ["noise"]


def test_columns_of_any_name_can_be_named(write):
    path = write("t.csv", "pond,bug,seen\na,x,1\na,y,2\nb,x,3\n")
    with pytest.raises(ValueError, match=r"table_columns.*a row for each sample and taxon"):
        read(path)
    adata = read(path, write("m.csv", "id,g\nb,2\na,1\n"), table_columns=["pond", "bug", "seen"])
    assert (adata.X.tolist(), adata.obs["g"].tolist()) == ([[1, 2], [3, 0]], [1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,taxon,count\na,x,1\na,y,2\na,x,3\n", "Line 4 has sample 'a' and taxon 'x' a second time"),
        ("sample,taxon,count\na,x,1\na,y,NA\n", "Line 3 has 'NA' in column 'count'"),
        ("sample,taxon,count\na,x,1\na,,2\n", "Line 3 has no ID in column 'taxon'"),
        (
            "sample,taxon,raw,cpm\na,x,1,5\na,y,2,6\nb,x,3,7\nb,y,4,8\n",
            r"table_columns=\['sample', 'taxon', 'raw'",
        ),
    ],
)
def test_refusals(text, message, write):
    with pytest.raises(ValueError, match=message):
        read(write("t.csv", text))


def test_a_host_species_makes_no_long_table(write):
    path = write("t.csv", "sample,species,reads,ASV1\na,cow,9,2\nb,cow,8,3\n")
    assert read(path, first_taxon="ASV1").shape == (2, 1)
    with pytest.raises(ValueError, match="sample information that is not abundances: 'species'"):
        read(path)
