"""Results come back from an AnnData or a table as they went in."""

from dataclasses import asdict

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import skda
from skda import MultiTaxonTester, Results
from skda._results.stored import summed_study

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


@pytest.fixture(scope="module")
def whole():
    adata = skda.datasets.make_case_control_study(n_samples=120, n_taxa=20)
    adata.obs["arm"] = np.resize(["a", "b/c", "d"], 120)
    adata.obs["site"] = np.repeat(["north", "south"], 60)
    adata.obs["months"] = np.random.default_rng(0).exponential(size=120)
    adata.obs["died"] = np.resize([0, 1, 1, 1, 0], 120)
    adata.var["status"] = "named as a column of results"
    return adata


@pytest.fixture
def study(whole):
    return whole.copy()


def assert_same(found, expected):
    assert_frame_equal(found.astype(object), expected.astype(object))


def saved(adata, folder):
    adata.write_h5ad(folder / "study.h5ad")
    return anndata.read_h5ad(folder / "study.h5ad")


RUNS = [
    {"variable": "group", "alpha": 0.2, "correction": None},
    {"variable": ["age", "arm"], "by": "site", "contrasts": "pairwise", "reference": {"arm": "d"}},
    {"variable": ["arm", "group"], "cohort": "site", "rank": ["genus", "phylum"]},
    {"variable": "arm", "contrasts": "rest", "normalization": "reference"},
    {"variable": "Surv(months, died)"},
]


@pytest.mark.parametrize("options", RUNS, ids=lambda options: str(options["variable"]))
def test_results_survive_h5ad_and_a_table(study, options, tmp_path):
    tester = MultiTaxonTester(**options).fit(study)
    skda.tl.store(study, tester)
    expected = tester.results_
    found = Results.from_anndata(saved(study, tmp_path))
    for name in ("alpha", "correction", "method", "version", "parameters", "untestable"):
        assert getattr(found, name) == getattr(expected, name)
    assert_same(found.associations(), expected.associations())
    assert_same(found.community_test(), expected.community_test())
    assert str(found.summary()) == str(expected.summary())
    from_table = Results.from_table(expected.associations(), alpha=expected.alpha)
    for before, after, bare in zip(expected.analyses, found.analyses, from_table.analyses, strict=True):
        assert asdict(after.design) == asdict(before.design)
        assert after.contrasts == before.contrasts
        assert list(after.reference_taxa) == list(before.reference_taxa)
        assert (bare.design.unit, bare.design.presence_unit) == (
            before.design.unit,
            before.design.presence_unit,
        )
        for level in (None, *before.contrasts):
            assert_same(after.table(level), before.table(level))
            core = ["pvalue", "qvalue", "significant", "effect"]
            assert_same(bare.table(level)[core], before.table(level)[core])
    assert Results.from_table(expected.test()).analysis().design.unit == expected.analysis().design.unit


def test_results_follow_taxa_that_are_dropped_reordered_or_renamed(study):
    skda.tl.differential_abundance(study, "arm")
    expected = study.varm["skda_d"]["pvalue"].iloc[9:2:-1]
    part = study[:, 9:2:-1].copy()
    assert Results.from_anndata(part).test("d")["pvalue"].equals(expected)
    part.var_names = list("abcdefg")
    assert Results.from_anndata(part).test("d")["pvalue"].equals(expected.set_axis(part.var_names))


def test_a_sorted_and_filtered_long_table_keeps_each_row(study):
    tester = MultiTaxonTester(variable="arm").fit(study)
    rows = tester.associations().nsmallest(15, "pvalue")
    found = Results.from_table(rows).associations().dropna(subset="pvalue").sort_values("pvalue")
    assert (
        found[["taxon", "level", "effect"]].to_numpy().tolist()
        == rows[["taxon", "level", "effect"]].to_numpy().tolist()
    )
    with pytest.raises(ValueError, match="several rows for a taxon"):
        Results.from_table(pd.concat([rows, rows]))


def test_a_study_summed_to_its_one_rank_has_the_results_in_varm(study, tmp_path):
    tester = MultiTaxonTester(variable="group", rank="genus").fit(study)
    summed = saved(summed_study(study, tester.results_), tmp_path)
    assert_same(summed.varm["skda"], tester.test())
    assert_allclose(summed.to_df(), skda.pp.aggregate(study, "genus").to_df())
    assert_allclose(summed.to_df("skda_abundance"), tester.abundances(study))
    assert Results.from_anndata(summed).ranks == ["genus"]


def test_lazily_read_results_open_and_are_replaced(study, tmp_path):
    skda.tl.differential_abundance(study, "arm")
    study.write_h5ad(path := tmp_path / "study.h5ad")
    lazy = anndata.experimental.read_lazy(path)
    assert_same(Results.from_anndata(lazy).test("d"), Results.from_anndata(study).test("d"))
    for adata in (lazy, study):
        skda.tl.differential_abundance(adata, "group")
    assert set(lazy.varm) == {"skda"}
    assert "skda_abundance" not in lazy.layers
    assert_same(Results.from_anndata(lazy).test(), study.varm["skda"])


def test_the_order_of_stored_rows_changes_nothing(study):
    tester = MultiTaxonTester(variable="arm", cohort="site").fit(study)
    skda.tl.store(study, tester)
    shuffled = tester.associations().sort_values(["cohort", "pvalue"], ascending=False, ignore_index=True)
    assert Results.from_table(shuffled).analysis().cohort == ""
    study.uns["skda"]["associations"] = shuffled.rename(columns=lambda name: name.replace("/", "∕"))
    assert_same(Results.from_anndata(study).test(), tester.test())
    assert_same(Results.from_anndata(study).test("d", cohort="south"), tester.test("d", cohort="south"))
