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


def kinds(analysis):
    return {key: contrast.kind for key, contrast in analysis.contrasts.items()}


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
    for name in ("alpha", "correction", "method", "version", "parameters", "untestable", "by", "layer"):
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
        assert after.design.scale is bare.design.scale is before.design.scale
        assert after.design.presence_scale is bare.design.presence_scale is before.design.presence_scale
        assert kinds(bare) == kinds(before)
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
    pytest.importorskip("dask")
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


@pytest.mark.parametrize("variable", ["group", "arm"])
@pytest.mark.parametrize("kept", [slice(None, None, -1), slice(3, None)])
def test_renumbered_taxa_keep_their_own_results(study, variable, kept):
    study.var_names = list(map(str, range(study.n_vars)))
    tester = MultiTaxonTester(variable=variable).fit(study)
    skda.tl.store(study, tester)
    part = study[:, kept].copy()
    part.var_names = list(map(str, range(part.n_vars)))
    for level in (None, *tester.levels_):
        found = Results.from_anndata(part).test(level)
        assert_allclose(found[["pvalue", "effect"]], tester.test(level)[["pvalue", "effect"]].iloc[kept])


def test_reordered_taxa_keep_every_analysis(study):
    tester = MultiTaxonTester(variable=["arm", "group"], by="site").fit(study)
    skda.tl.store(study, tester)
    found = Results.from_anndata(study[:, ::-2].copy())
    which = {"variable": "group", "subset": "south"}
    assert_same(found.test(**which), tester.test(**which).iloc[::-2])


@pytest.mark.parametrize("keys", [("skda", "skda_d"), ("skda_d", "skda"), ("skda", "skda_d", "skda")])
def test_a_contrast_and_a_run_of_one_name_are_both_kept(study, keys, tmp_path):
    testers = {"skda": MultiTaxonTester(variable="arm"), "skda_d": MultiTaxonTester(variable="group")}
    for key in keys:
        skda.tl.store(study, testers[key].fit(study), key)
        study = saved(study, tmp_path)
    assert len(study.varm) == 4
    for key, tester in testers.items():
        assert_same(study.varm[key], tester.test().rename(columns=lambda name: name.replace("/", "∕")))
    contrast = study.varm[study.uns["skda"]["contrast_keys"][1]]
    assert_allclose(contrast["pvalue"], testers["skda"].test("d")["pvalue"])


def test_numpy_parameters_are_recorded_as_plain_values(study):
    given = {"min_prevalence": np.float32(0.25), "min_taxa": np.int64(2)}
    tester = MultiTaxonTester(variable="group", alpha=np.float32(0.125), **given).fit(study)
    recorded = [tester.results_.parameters[name] for name in given]
    assert repr([tester.results_.alpha, *recorded]) == "[0.125, 0.25, 2]"
    assert "25%" in skda.report.to_html(study, tester)


def test_by_is_recorded_as_the_metadata_spells_it(study):
    skda.tl.differential_abundance(study, "group", by="Site")
    assert Results.from_anndata(study).by == "site"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"variable": "age"}, ["slope"]),
        ({"variable": "died"}, ["indicator"]),
        ({"variable": "bs(age, df=3)"}, ["column"] * 3),
        ({"variable": "arm:site"}, ["interaction"] * 2),
        ({"variable": "arm", "contrasts": [("a", "b/c", "d"), "reference"]}, ["trend", "levels", "levels"]),
    ],
)
def test_tables_carry_kinds_and_scales_whatever_their_words(study, options, expected):
    tester = MultiTaxonTester(**options).fit(study)
    long = tester.associations()
    reworded = long.assign(unit="hazard", comparison="trend over " + long["level"].astype(str))
    as_in_format_3 = long.drop(columns=["contrast_kind", "effect_scale"])
    for table in (reworded, tester.test().assign(unit="hazard"), as_in_format_3):
        analysis = Results.from_table(table).analysis()
        assert list(kinds(analysis).values()) == expected
        assert analysis.design.scale == "fold change"


@pytest.mark.parametrize(
    "options",
    [{"variable": "group", "estimator": skda.JointMixtureTobit()}, {"variable": "Surv(months, died)"}],
)
def test_only_fold_changes_go_to_scanpy_as_such(study, options):
    skda.tl.differential_abundance(study, **options)
    assert study.varm["skda"]["effect"].notna().any()
    (group,) = study.uns["skda"]["logfoldchanges"].dtype.names
    assert np.isnan(study.uns["skda"]["logfoldchanges"][group]).all()


def test_a_level_named_rest_is_not_taken_for_all_the_others(study):
    study.obs["state"] = pd.Categorical(np.resize(["rest", "exercise"], study.n_obs), ["rest", "exercise"])
    tester = MultiTaxonTester(variable="state").fit(study)
    for table in (tester.test(), tester.associations()):
        for source in (table, table.drop(columns="contrast_kind")):
            assert kinds(Results.from_table(source).analysis()) == {"exercise": "levels"}
