import re
from base64 import b64decode
from html import unescape
from io import StringIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skda
from skda.report import to_html, to_tsv
from skda.report._methods import describe_methods

MARKUP, FORMULA = "<b>$x^$</b> & 菌", "=SUM(A1:A2)"


@pytest.fixture(scope="module")
def study():
    adata = skda.datasets.make_case_control_study(n_samples=90, n_taxa=30)
    common = adata.to_df().gt(0).mean().nlargest(2).index
    adata.var_names = [dict(zip(common, [MARKUP, FORMULA], strict=True)).get(t, t) for t in adata.var_names]
    adata.obs["arm"] = pd.Categorical(np.resize(["-", "+", "<i>"], 90), ["-", "+", "<i>"])
    adata.X[:, adata.var_names.get_loc(MARKUP)] *= np.where(adata.obs["arm"] == "+", 20, 1)
    adata.obs.loc[adata.obs_names[3], "age"] = np.nan
    return adata


@pytest.fixture(scope="module")
def tester(study):
    with pytest.warns(skda.DesignWarning, match="Dropped 1"):
        return skda.MultiTaxonTester(variable="arm", covariates=["age"]).fit(study)


@pytest.fixture(scope="module")
def page(study, tester):
    return to_html(study, tester, warnings=["Check <this>."], seed=7)


@pytest.fixture(scope="module")
def table(study, tester):
    return pd.read_csv(StringIO(to_tsv(study, tester)), sep="\t", index_col="taxon")


def test_tsv_has_each_levels_contrast_and_the_taxonomy(study, tester, table):
    assert_allclose(table["pvalue"], tester.pvalues_)
    for level in ("+", "<i>"):
        for column in ("qvalue", "effect", "ci_low"):
            assert_allclose(table[f"{column}[{level}]"], tester.test(level)[column])
    assert list(table["genus"]) == list(study.var["genus"])


def test_tsv_defuses_formulas_but_not_negative_numbers(study, table):
    assert list(table.index) == [f"'{name}" if name == FORMULA else name for name in study.var_names]
    assert set(table["reference"]) == {"'-"}
    assert table["effect[+]"].min() < 0


def test_tsv_refuses_another_study(study, tester):
    with pytest.raises(ValueError, match="other taxa"):
        to_tsv(study[:, ::-1], tester)


def test_page_keeps_names_as_text(page):
    assert not re.search("<b>|<i>|<this>", page)
    assert {MARKUP, "Check <this>."} <= {unescape(text) for text in re.findall(">([^<]+)<", page)}


def test_page_holds_its_figures_and_asks_for_nothing(page):
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 9
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    figures = [ElementTree.fromstring(b64decode(source.partition(",")[2])) for source in sources]
    assert sum(MARKUP in figure.itertext() for figure in figures) >= 2


def test_page_lists_hits_with_exact_values_to_sort_by(page, tester):
    rows = [re.findall('data-value="([^"]*)"', row) for row in page.split("<tbody>")[1].split("<tr")[1:]]
    top = tester.summary(top=20).top
    assert [unescape(row[0]) for row in rows] == list(top.index)
    assert [float(row[2]) for row in rows] == list(top["pvalue"])


def test_page_says_what_was_dropped_and_how_to_repeat_it(page, study):
    assert f"1 samples with missing values: '{study.obs_names[3]}'" in unescape(page)
    assert f"numpy {np.__version__}" in page
    assert "<dt>Seed</dt><dd>7 " in page


@pytest.mark.parametrize(
    ("variable", "subject", "randomisation"),
    [
        ("group", None, "relabellings of samples"),
        ("group", "subject", "relabellings of whole subjects"),
        ("antibiotics", "subject", "sign flips"),
    ],
)
def test_methods_name_the_randomisation(variable, subject, randomisation):
    study = skda.datasets.make_demo_study(n_subjects=20, n_taxa=10)
    text, references = describe_methods(skda.MultiTaxonTester(variable=variable, subject=subject).fit(study))
    assert randomisation in text
    assert len(references) == 5


def test_methods_cite_only_what_was_used(study):
    estimator = skda.FlexibleQuasiLikelihood(inference="published")
    tester = skda.MultiTaxonTester(estimator, variable="group", correction="holm").fit(study)
    text, references = describe_methods(tester)
    assert "as published" in text
    assert "Holm" in text
    assert "saddlepoint" not in text
    assert [reference[:5] for reference in references] == ["Shi Y"]


def test_page_has_a_column_for_each_levels_results(page):
    for level in ("+", "<i>"):
        for heading in ("q-value", "Effect", "Presence effect"):
            assert f"{heading}: {level}" in unescape(page)
