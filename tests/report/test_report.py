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
from skda.report._page import _breakable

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
    assert {MARKUP, "Check <this>."} <= {
        unescape(text) for text in re.findall(">([^<]+)<", page.replace("<wbr>", ""))
    }


def test_page_holds_its_figures_and_asks_for_nothing(page):
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 8
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    figures = [ElementTree.fromstring(b64decode(source.partition(",")[2])) for source in sources]
    assert sum(MARKUP in figure.itertext() for figure in figures) >= 2


def hit_rows(page):
    """Each row of the table of hits, as its cells' values by heading."""
    table = page.split('<table id="hits">')[1].split("</table>")[0]
    headings = re.findall("<button>(.*?)</button>", table)
    rows = [re.findall('<td(?:[^>]*data-value="([^"]*)")?', row) for row in table.split("<tr")[2:]]
    return [dict(zip(headings, map(unescape, row), strict=True)) for row in rows]


def test_each_row_of_hits_is_one_named_test_with_its_own_verdict(page, tester):
    tests = {"any difference": None, "+ against -": "+", "<i> against -": "<i>"}
    rows = hit_rows(page)
    for row in rows:
        result = tester.test(next(tests[words] for words in tests if words in row["Test"])).loc[row["Taxon"]]
        assert (float(row["p-value"]), float(row["q-value"])) == (result["pvalue"], result["qvalue"])
        assert row["Significant"] == ("yes" if result["qvalue"] <= 0.05 else "no")
    n_hits = sum(tester.test(level)["significant"].sum() for level in tests.values())
    assert sum(row["Significant"] == "yes" for row in rows) == n_hits > 0
    assert len(rows) == max(n_hits, 20)


def test_a_figure_that_fails_costs_only_itself(study, tester, monkeypatch):
    monkeypatch.setattr("skda.report._image._render", lambda *args: {}["no such thing"])
    with pytest.warns(UserWarning, match="figure was left out.*no such thing"):
        page = to_html(study, tester)
    assert "Not drawn: " in page
    assert len(hit_rows(page)) >= 20


def test_names_may_break_between_their_words():
    assert _breakable("Dorea_sp_AF36-15AT (x)") == ["Dorea_", "sp_", "AF36-", "15AT ", "(x)"]
    assert _breakable("Methanomassiliicoccus luminyensis") == ["Methanomassiliicoccus ", "luminyensis"]
    assert max(map(len, _breakable("ACGT" * 60))) < 30


def test_page_says_what_was_dropped_and_how_to_repeat_it(page, study):
    assert f"1 samples with missing values: '{study.obs_names[3]}'" in unescape(page)
    assert f"numpy {np.__version__}" in page
    assert "<dt>Seed</dt><dd>7 " in page


def methods_of(study, tester):
    section = unescape(to_html(study, tester.fit(study)).split("<h2>Methods</h2>")[1].split("<h2>")[0])
    return section, re.findall("<li>(.*?)</li>", section)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("skda.report._page.draw_figures", lambda *args: [])


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("variable", ["group", "antibiotics"])
def test_methods_hold_all_that_the_analysis_says_of_itself(variable):
    tester = skda.MultiTaxonTester(variable=variable, subject="subject", correction="fdr_weighted")
    text, references = methods_of(skda.datasets.make_demo_study(n_subjects=20, n_taxa=10), tester)
    design = tester.design_
    assert all(sentence and sentence in text for sentence in (design.method, design.inference, design.depth))
    assert "from 20 subjects" in text
    assert "of like prevalence" in text
    assert len(references) >= 5


@pytest.mark.usefixtures("no_figures")
def test_methods_cite_only_what_was_used(study):
    estimator = skda.FlexibleQuasiLikelihood(inference="published")
    text, references = methods_of(
        study, skda.MultiTaxonTester(estimator, variable="group", correction="holm")
    )
    assert "Holm" in text
    assert "saddlepoint" not in text
    assert [reference[:5] for reference in references] == ["Shi Y"]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.filterwarnings("ignore:The design is too thin")
def test_a_design_too_small_says_so_first_and_ranks_the_effects():
    study = skda.datasets.make_case_control_study(n_samples=6, n_taxa=60)
    tester = skda.MultiTaxonTester(variable="group").fit(study)
    page = to_html(study, tester)
    assert "cannot give a discovery" in page.split("<h2>")[0]
    sizes = [abs(float(row["Effect"])) for row in hit_rows(page)]
    assert sizes == list(tester.test()["effect"].abs().nlargest(20))
    assert "only 3 subjects in treated" in page.split('id="hits"')[1].replace("<wbr>", "")
