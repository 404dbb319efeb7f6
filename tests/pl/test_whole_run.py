"""A run of several variables and cohorts plots alike from each thing that holds it."""

from io import StringIO

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import skda
from skda import pl


@pytest.fixture(scope="module")
def study():
    adata = skda.datasets.make_case_control_study(n_samples=180, n_taxa=24)
    adata.obs["dose"] = pd.Categorical(np.resize([0, 5, 10], 180))
    adata.obs["site"] = np.repeat(["north", "south"], 90)
    return adata


@pytest.fixture(scope="module")
def tester(study):
    return skda.MultiTaxonTester(variable=["group", "dose"], contrasts="pairwise", cohort="site").fit(study)


@pytest.fixture(scope="module", params=["tester", "table", "file", "h5ad"])
def source(request, study, tester, tmp_path_factory):
    if request.param == "h5ad":
        path, adata = tmp_path_factory.mktemp("stored") / "results.h5ad", study.copy()
        skda.tl.store(adata, tester)
        adata.write_h5ad(path)
        return anndata.read_h5ad(path)
    if request.param == "file":
        return pd.read_csv(StringIO(skda.report.to_associations_tsv(study, tester)), sep="\t")
    return tester if request.param == "tester" else tester.associations()


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_pair_of_one_variable(source, tester, ax):
    expected = tester.test(("10", "5"), variable="dose").nsmallest(5, "pvalue")
    pl.forest(source, variable="dose", level=(10, 5), top=5, ax=ax)
    assert ax.get_title() == "10 against 5"
    assert_allclose(ax.lines[0].get_xdata(), np.exp(expected["effect"]))


def test_the_test_for_any_difference(source, tester, ax):
    pl.qq(source, variable="dose", ax=ax)
    expected = np.sort(tester.test(variable="dose")["pvalue"].dropna())
    assert_allclose(ax.collections[0].get_offsets()[:, 1], -np.log10(expected))


def test_each_cohort_and_their_pool(source, tester, ax):
    taxon = tester.test()["pvalue"].idxmin()
    pl.cohort_forest(source, taxon, ax=ax)
    effects = [tester.test(cohort=cohort)["effect"][taxon] for cohort in ("north", "south", None)]
    assert_allclose(np.concatenate([line.get_xdata() for line in ax.lines[:2]]), np.exp(effects))


def test_the_heatmap_has_every_contrast(source, tester, ax):
    pl.heatmap(source, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == [
        "group, treated against control",
        *(f"dose, {words}" for words in ("5 against 0", "10 against 0", "10 against 5")),
    ]
    pooled = tester.associations().query("cohort == ''")
    assert len(ax.texts) == pooled["significant"].sum() > 0


def test_what_is_not_there_is_named(tester):
    with pytest.raises(ValueError, match="Unknown variable 'age'"):
        pl.volcano(tester, variable="age")
    with pytest.raises(ValueError, match="no cohorts"):
        pl.cohort_forest(tester.test(), tester.test().index[0])


def test_a_taxon_of_any_rank_has_its_box_plot(study, ax):
    tester = skda.MultiTaxonTester(variable="group", rank=["genus", "phylum"]).fit(study)
    phylum = study.var["phylum"].iloc[0]
    pl.boxplot(study, phylum, "group", tester=tester, ax=ax)
    shares = study.to_df().loc[:, study.var["phylum"] == phylum].sum(axis=1) / study.to_df().sum(axis=1)
    assert_allclose(ax.collections[0].get_offsets()[:, 1], shares[study.obs["group"] == "control"])


@pytest.mark.parametrize(
    ("options", "negative", "positive"),
    [
        ({"variable": "group", "reference": "treated"}, "lower in control", "higher in control"),
        ({"variable": "dose"}, "lower than the reference", "higher than the reference"),
        (
            {"variable": "dose", "contrasts": "rest"},
            "lower than in all the others",
            "higher than in all the others",
        ),
        ({"variable": "age"}, "falls with age", "rises with age"),
        ({"variable": "dose", "contrasts": "trend"}, "falls along the trend", "rises along the trend"),
    ],
)
def test_each_side_is_named_from_any_source(study, options, negative, positive):
    tester = skda.MultiTaxonTester(**options).fit(study)
    for source in (tester.results_, tester.associations(), tester.test()):
        sides = pl.volcano(source, top=0, ax=Figure().subplots()).texts
        assert [" ".join(text.get_text().split()) for text in sides] == [f"← {negative}", f"{positive} →"]


def test_a_subset_is_drawn_as_its_own_fit_would_be(study):
    tester = skda.MultiTaxonTester(variable="group", by="site").fit(study)
    south = study[study.obs["site"] == "south"]
    alone = skda.MultiTaxonTester(variable="group").fit(south)
    found = pl.forest(tester, subset="south", ax=Figure().subplots())
    assert found.get_title() == "treated against control, in south"
    assert_allclose(found.lines[0].get_xdata(), pl.forest(alone, ax=Figure().subplots()).lines[0].get_xdata())
    assert len(pl.heatmap(tester, ax=Figure().subplots()).get_xticklabels()) == 2
    box = pl.boxplot(
        study, study.var_names[0], "group", tester=tester, subset="south", ax=Figure().subplots()
    )
    controls = (south.obs["group"] == "control").sum()
    assert box.get_xticklabels()[0].get_text() == f"control (reference)\nn = {controls}"


def test_an_interaction_is_not_said_as_a_difference_between_groups(study):
    tester = skda.MultiTaxonTester(variable="group:age").fit(study)
    for source in (tester, tester.test()):
        assert pl.volcano(source, top=0, ax=Figure().subplots()).texts[1].get_text().startswith("rises more")
