import csv
from io import StringIO

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda
from skda.report import to_associations_tsv, to_tsv


@pytest.fixture(scope="module")
def table(awkward, awkward_tester):
    return pd.read_csv(StringIO(to_tsv(awkward, awkward_tester)), sep="\t", index_col="taxon")


def test_tsv_has_each_levels_contrast_and_the_taxonomy(awkward, awkward_tester, table):
    assert_allclose(table["pvalue"], awkward_tester.pvalues_)
    for level in ("dysbiosis_UC", "<i>"):
        for column in ("qvalue", "effect", "ci_low"):
            assert_allclose(table[f"{column}[{level}]"], awkward_tester.test(level)[column])
    assert list(table["genus"]) == list(awkward.var["genus"])


def test_tsv_defuses_formulas_but_not_negative_numbers(awkward, table):
    assert list(table.index) == [f"'{name}" if name[0] == "=" else name for name in awkward.var_names]
    assert set(table["reference"]) == {"'@home"}
    assert table["effect[dysbiosis_UC]"].min() < 0


def test_tsv_refuses_another_study(awkward, awkward_tester):
    with pytest.raises(ValueError, match="other taxa"):
        to_tsv(awkward[:, ::-1], awkward_tester)


@pytest.mark.parametrize("write", [to_tsv, to_associations_tsv])
def test_no_character_of_a_name_splits_a_row(write):
    study = skda.datasets.make_case_control_study(n_samples=40, n_taxa=10)[:, :6].copy()
    study.var_names = ["a\rb", "c\nd", "e\r\nf", "g\th", 'i"j', "k\r"]
    text = write(study, skda.MultiTaxonTester(variable="group").fit(study))
    rows = list(csv.reader(StringIO(text, newline=""), delimiter="\t"))
    assert [row[0] for row in rows[1:]] == list(study.var_names)
    assert text.count("\r") == 3


def test_tsv_has_each_subsets_rows():
    study = skda.datasets.make_case_control_study(n_samples=80, n_taxa=10)[:, :6].copy()
    study.obs["site"] = ["gut"] * 40 + ["skin"] * 40
    tester = skda.MultiTaxonTester(variable="group", by="site").fit(study)
    table = pd.read_csv(StringIO(to_tsv(study, tester)), sep="\t", index_col="subset")
    for site in ("gut", "skin"):
        assert_allclose(table.loc[site, "pvalue"], tester.test(subset=site)["pvalue"])
