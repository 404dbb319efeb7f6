import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from statsmodels.stats.multitest import multipletests

import skda
from skda import DesignWarning, MultiTaxonTester


@pytest.fixture
def proportions(counts):
    return counts.div(counts.sum(axis=1), axis=0)


@pytest.mark.parametrize("way", ["anndata", "table", "tl"])
def test_the_kind_of_abundance_is_recorded(through, way, counts, proportions, meta):
    tables = {"counts": counts, "proportions": proportions, "percentages": 100 * proportions}
    found = {kind: through(way)(table, meta) for kind, table in tables.items()}
    for kind, outcome in found.items():
        assert f"Values:     {kind}" in outcome.text
    assert_allclose(found["proportions"].numbers, found["percentages"].numbers, rtol=1e-6)


@pytest.mark.parametrize("whole", [1, 100])
def test_proportions_with_a_depth_equal_counts(method, whole, counts, proportions, meta):
    meta["reads"] = counts.sum(axis=1)
    tester = MultiTaxonTester(method(), variable="group", depth="reads")
    expected = tester.fit(counts, metadata=meta).pvalues_
    assert_allclose(tester.fit(whole * proportions, metadata=meta).pvalues_, expected, rtol=1e-6)
    model = method().fit(meta[["group", "reads"]], whole * proportions["t0"], depth="reads")
    assert_allclose(model.test().pvalue, tester.fit(counts[["t0"]], metadata=meta).pvalues_, rtol=1e-6)
    assert model.design_.abundance == {1: "proportions", 100: "percentages"}[whole]


def test_one_taxon_without_depth_is_the_same_in_any_unit(method, proportions, meta):
    low, high = (method().fit(meta["group"], whole * proportions["t0"]).test() for whole in (1, 100))
    assert_allclose([low.pvalue, low.effect], [high.pvalue, high.effect], rtol=1e-6)


def test_one_taxon_of_unclear_kind_warns(method, counts, proportions, meta):
    with pytest.warns(DesignWarning, match="If it holds percentages"):
        method().fit(meta["group"], (100 * proportions["t0"]).round(1), depth=counts.sum(axis=1))


@pytest.mark.parametrize(
    ("value", "cause"), [(-0.5, "Negative.*log-ratios"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_impossible_abundances_are_refused_by_name(run, counts, meta, value, cause):
    counts = counts.astype(float)
    counts.loc["s07", "t0"] = value
    with pytest.raises(ValueError, match=cause) as error:
        run(counts, meta)
    assert "taxon 't0' in sample 's07'" in str(error.value)


def test_impossible_values_are_found_in_sparse_and_nullable_tables(counts, meta):
    table = counts.astype("Int64")
    table.loc["s07", "t3"] = pd.NA
    with pytest.raises(ValueError, match="'t3' in sample 's07' is NaN"):
        MultiTaxonTester().fit(table, meta["group"])
    with pytest.raises(ValueError, match="'x3' in sample '7' is -1"):
        MultiTaxonTester().fit(sparse.csc_array(table.fillna(-1).to_numpy(float)), meta["group"])


def test_text_columns_of_a_table_are_named(counts, meta):
    with pytest.raises(ValueError, match="not numeric: 'sex'"):
        MultiTaxonTester().fit(counts.assign(sex=meta["sex"]), meta["group"])


def test_logged_anndata_is_refused_unless_a_layer_is_named(adata):
    expected = MultiTaxonTester(variable="group").fit(adata).pvalues_
    alone = skda.OmnibusTester("group").fit(adata, "t0").test().pvalue
    adata.layers["counts"], adata.X, adata.uns["log1p"] = adata.X, np.log1p(adata.X), {}
    with pytest.raises(ValueError, match="logged"):
        MultiTaxonTester(variable="group").fit(adata)
    assert_array_equal(MultiTaxonTester(variable="group", layer="counts").fit(adata).pvalues_, expected)
    assert_allclose(skda.OmnibusTester("group").fit(adata, "t0", layer="counts").test().pvalue, alone)
    with pytest.raises(ValueError, match=r"Unknown layer 'raw'.*'counts'"):
        MultiTaxonTester(variable="group", layer="raw").fit(adata)


def test_one_taxon_names_what_it_cannot_find(method, adata, counts, meta):
    with pytest.raises(ValueError, match=r"Unknown taxon 'Dorea'.*'t0', 't1'"):
        method("group").fit(adata, "Dorea")
    with pytest.raises(ValueError, match="`layer` applies only"):
        method().fit(meta["group"], counts["t0"], layer="counts")


def test_depth_is_taken_before_filtering(method, counts, meta):
    counts["bloom"] = np.where(np.arange(72) % 15 == 0, 50_000, 0)
    tester = MultiTaxonTester(method(), variable="group").fit(counts, metadata=meta)
    assert tester.test().loc["bloom", "status"] == "below min_prevalence"
    assert_allclose(np.exp(tester.log_size_), counts.sum(axis=1))
    filtered, whole = tester.test(), tester.set_params(min_prevalence=0).fit(counts, metadata=meta).test()
    # The omnibus test learns its weights from whichever taxa are tested, but nothing else depends on them.
    unlearnt = filtered.filter(
        regex="effect$|_pvalue$" if "driver" in filtered else "effect$|pvalue$"
    ).columns
    assert_allclose(filtered[unlearnt][:8], whole[unlearnt][:8])


def test_every_taxon_has_a_row_and_every_nan_a_status(method, counts, meta):
    counts = counts.assign(never=0, once=np.arange(72) == 3, flat=5).astype(int)
    tester = MultiTaxonTester(method(), variable="group").fit(counts, metadata=meta)
    results = tester.test()
    assert list(results.index) == list(counts.columns)
    assert list(results["status"]) == ["ok"] * 8 + ["absent", "below min_prevalence", "constant"]
    assert results[8:][["pvalue", "qvalue"]].isna().all(axis=None)
    assert (results["effect"].isna() == (results["effect_status"] != "ok")).all()
    assert_allclose(results["qvalue"][:8], multipletests(results["pvalue"][:8], method="fdr_bh")[1])
    assert tester.n_tested_ == 8
    assert "significant of 8 tested" in str(tester.summary())


@pytest.mark.parametrize(("value", "status"), [(0, "absent"), (7, "constant")])
def test_one_untestable_taxon_has_a_status(method, meta, value, status):
    model = method().fit(meta["group"], np.full(72, value))
    assert model.test().status == model.summary().attrs["status"] == status
    assert np.isnan(model.test().pvalue)


def test_a_table_with_no_testable_taxon_raises(method, counts, meta):
    with pytest.raises(ValueError, match=r"No taxon could be tested.*8 constant"):
        MultiTaxonTester(method()).fit(counts * 0 + 3, meta["group"])
    with pytest.raises(ValueError, match="min_prevalence=1"):
        MultiTaxonTester(method(), min_prevalence=1).fit(counts.iloc[:, :3] + np.eye(72, 3, 5), meta["group"])


def test_a_taxon_in_all_cases_and_no_controls(run, counts, meta):
    meta = meta.groupby("group").head(20)
    counts = counts.loc[meta.index].assign(t0=lambda t: (t["t0"] + 5) * (meta["group"] == "treated"))
    assert run(counts, meta).row["pvalue"] < 1e-4


@pytest.mark.parametrize("method", [skda.ZINQLTester, skda.JointMixtureTobit, skda.OmnibusTester])
def test_complete_separation_has_a_finite_presence_effect(method, counts, meta):
    meta = meta.groupby("group").head(20)
    counts = counts.loc[meta.index].assign(t0=lambda t: (t["t0"] + 5) * (meta["group"] == "treated"))
    assert 1 < MultiTaxonTester(method()).fit(counts, meta["group"]).test().loc["t0", "presence_effect"] < 30


def test_other_groups_are_compared_when_one_is_all_zero(run, counts, meta):
    meta["four"] = meta["group"] + " " + meta["sex"]
    counts.loc[meta["four"] == "treated m", "t0"] = 0
    contrast = run(counts, meta, "four", level="treated f").row
    assert contrast["pvalue"] < 0.01
    assert contrast["effect"] > 0
    women = meta["sex"] == "f"
    assert_allclose(contrast["pvalue"], run(counts[women], meta[women]).row["pvalue"])
    assert run(counts, meta, "four").row["pvalue"] < 0.01


def test_taxa_without_zeros(run, counts, meta):
    assert run(counts.where(counts > 0, 20), meta).row["pvalue"] < 1e-5


def test_rarefied_tables_full_of_ties(method, adata):
    rarefied = skda.pp.Rarefier(200).fit_transform(adata.to_df())
    results = MultiTaxonTester(method()).fit(rarefied, adata.obs["group"]).test()
    assert (results["status"] == "ok").all()
    assert results["pvalue"].iloc[0] < 1e-3
    assert not results["significant"].iloc[3:7].any()


def test_a_row_of_zeros_among_chosen_taxa_is_not_an_empty_sample(counts, meta):
    chosen = counts.iloc[:, :2].copy()
    chosen.iloc[:5] = 0
    tester = MultiTaxonTester(variable="group", depth="reads")
    tester.fit(chosen, metadata=meta.assign(reads=10 * counts.sum(axis=1)))
    assert tester.design_.n_samples == len(counts)
