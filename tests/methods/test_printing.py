"""How one taxon's results are shown."""

import pandas as pd
import pytest

from skda import ZINQLTester


@pytest.mark.parametrize(("variable", "level"), [("group", None), ("arm", None), ("arm:day", "c")])
def test_a_summary_prints_whole_in_80_columns(method, adata, variable, level):
    model = method(variable, covariates=["age"]).fit(adata, "t0", subject="subject")
    summary = model.summary(level)
    with pd.option_context("display.max_columns", 2, "display.max_rows", 2):
        text, page = str(summary), summary._repr_html_()
    assert max(map(len, [*text.splitlines(), repr(model.test(level))])) <= 80
    figures = [f"{value:.3g}" for value in summary.select_dtypes("number").stack().dropna()]
    for words in ["72 samples from 24 subjects", f"{model.test(level).pvalue:.3g}", *summary, *figures]:
        assert words in text
        assert words in page
    assert isinstance(summary, pd.DataFrame)
    assert type(summary[["pvalue"]]) is pd.DataFrame


def test_names_stay_text_in_a_notebook(method, meta, counts):
    X = pd.DataFrame({"<b>x": meta["group"].map({"control": "<i>", "treated": "<u>"})})
    page = method().fit(X, counts["t0"].rename("<script>")).summary()._repr_html_()
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>", "<script>"))


@pytest.mark.parametrize("inference", ["calibrated", "published"])
@pytest.mark.parametrize("variable", ["group", "arm", "visit", "group:day"])
def test_one_zinql_fit_gives_both_combinations(adata, variable, inference):
    fits = {
        combine: ZINQLTester(variable, combine=combine, inference=inference).fit(
            adata, "t2", subject="subject"
        )
        for combine in ("minp", "cauchy")
    }
    for model in fits.values():
        for combine, alone in fits.items():
            assert model.summary().loc[combine, "pvalue"] == alone.test().pvalue
