"""Layouts of files, through the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda


def test_a_long_table_and_a_file_per_sample_give_the_table_s_results(study, command, written):
    rest = "--metadata samples.csv --variable group --subject subject --output out --overwrite"
    assert command(f"test table.tsv {rest}").exit_code == 0
    expected = written()["pvalue"]
    counts = study.to_df()
    counts.stack().rename_axis(["tube", "bug"]).rename("seen").to_csv("long.csv")
    Path("each").mkdir()
    for sample, row in counts.iterrows():
        row.rename_axis("taxon").to_csv(f"each/{sample}.csv")
    listed = " ".join(f"each/{sample}.csv" for sample in counts.index)
    for table in ("long.csv --table-columns tube bug seen", listed):
        result = command(f"test {table} {rest}")
        assert "Note: Read" in result.stderr
        assert_allclose(written()["pvalue"][expected.index], expected)


def test_any_column_of_the_taxonomy_is_a_rank(study, run, written):
    drugs = pd.Series([f"drug {j % 5}" if j else "NA" for j in range(study.n_vars)], study.var_names)
    drugs.rename("Drug Class").rename_axis("gene").to_csv("genes.csv")
    result = run("--subject subject --taxonomy genes.csv --rank 'Drug Class' --h5ad")
    assert result.exit_code == 0, result.output
    sums = study.to_df().T.groupby(drugs.replace("NA", "unassigned")).sum().T
    study.var["Drug Class"] = drugs
    assert_allclose(skda.pp.aggregate(study, "Drug Class").to_df()[sums.columns], sums)
    expected = skda.MultiTaxonTester(variable="group", subject="subject").fit(sums, metadata=study.obs).test()
    assert_allclose(written()["pvalue"][expected.index], expected["pvalue"], rtol=1e-3)
    with pytest.raises(ValueError, match=r"Unknown rank 'drug'.*'drug class'"):
        skda.pp.aggregate(study, "drug")


@pytest.mark.parametrize("where", ["heat!=Mock", "kind=sample 'heat>10'"])
def test_a_column_is_numbers_once_the_controls_are_gone(where, study, run, written):
    is_mock = np.arange(study.n_obs) < 4
    heat = np.where(is_mock, "Mock", (20 + 5 * (np.arange(study.n_obs) % 4)).astype(str))
    study.obs.assign(heat=heat, kind=np.where(is_mock, "mock", "sample")).rename_axis("id").to_csv(
        "samples.csv"
    )
    result = run(f"--variable heat --subject subject --where {where}")
    assert result.exit_code == 0, result.output
    assert [name for name in written() if name.startswith("effect") and "25" in name] == []
    assert written("associations").index.is_unique
