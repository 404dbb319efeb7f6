import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.stats import false_discovery_control

import skda
from skda import DesignWarning, MultiTaxonTester


@pytest.fixture
def table(people, simulate):
    return simulate(people, {0: 2 * (people["diagnosis"] == "CD"), 1: 0.05 * people["age"]})


@pytest.mark.parametrize("adjusted", [True, False])
def test_each_variable_equals_its_own_fit(method, adjusted, table, people):
    names = ["diagnosis", "age", "case"]
    run = MultiTaxonTester(method(), variable=names, covariates=["site"], mutually_adjusted=adjusted)
    run.fit(table, metadata=people)
    assert run.variables_ == names
    for name in names:
        others = [other for other in names if adjusted and other != name]
        alone = MultiTaxonTester(method(), variable=name, covariates=["site", *others])
        assert_frame_equal(run.test(variable=name), alone.fit(table, metadata=people).test(), rtol=1e-6)
        assert run.summary(variable=name).design.variable == name


def test_a_scan_keeps_each_variables_own_samples_and_survives_a_bad_one(table, people):
    people = people.assign(gappy=people["age"].where(np.arange(120) % 5 > 0), flat=1.0)
    run = MultiTaxonTester(variable=["flat", "age", "gappy"], mutually_adjusted=False)
    with pytest.warns(DesignWarning) as caught:
        run.fit(table, metadata=people)
    assert any("'flat' was not tested" in str(warning.message) for warning in caught)
    assert [design.n_samples for design in run.designs_.values()] == [120, 96]
    kept = people["gappy"].notna()
    alone = MultiTaxonTester(variable="gappy").fit(table[kept], metadata=people[kept])
    assert_frame_equal(run.test(variable="gappy"), alone.test())
    with pytest.raises(ValueError, match="takes only one value"):
        run.test(variable="flat")


def test_a_main_effect_is_not_adjusted_for_its_interaction(table, people):
    run = MultiTaxonTester(variable=["case", "case * age"]).fit(table, metadata=people)
    assert list(run.designs_["case"].coding) == ["case"]
    assert_frame_equal(run.test(variable="case * age"), run.test(variable="case:age"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": []}, "names nothing"),
        ({"variable": ["age", "age"]}, "Duplicate tested variables"),
        ({"variable": ["age", "weight"], "mutually_adjusted": False}, "Unknown variable column 'weight'"),
        ({"variable": "age", "mutually_adjusted": "no"}, "mutually_adjusted"),
        ({"variable": "age", "rank": "genus"}, "No taxon has a genus"),
    ],
)
def test_bad_arguments_are_named(options, message, table, people):
    with pytest.raises(ValueError, match=message):
        MultiTaxonTester(**options).fit(table, metadata=people)


def test_the_long_table_holds_every_contrast_and_both_corrections(table, people):
    run = MultiTaxonTester(variable=["diagnosis", "age"], contrasts="pairwise", reference="healthy")
    long = run.fit(table, metadata=people).associations()
    keys = ["rank", "variable", "level", "reference", "cohort"]
    assert list(long.columns[:6]) == ["taxon", *keys]
    families = long.groupby(keys, observed=True, sort=False)
    assert [key[1:4] for key, _ in families] == [
        ("diagnosis", "CD", "healthy"),
        ("diagnosis", "UC", "healthy"),
        ("diagnosis", "UC", "CD"),
        ("age", "age", ""),
    ]
    for _, family in families:
        assert_allclose(family["qvalue"], false_discovery_control(family["pvalue"]))
    assert_allclose(long["qvalue_all"], false_discovery_control(long["pvalue"]))
    rows = long[long["reference"] == "CD"]
    assert_array_equal(rows["presence_ci_low"], run.test(("UC", "CD"))["presence_ci_low"])
    assert_array_equal(rows["variable_qvalue"], run.test()["qvalue"])
    assert_allclose(rows["prevalence[UC]"], (table[people["diagnosis"] == "UC"] > 0).mean())
    assert set(rows["n_samples"]) == {80}
    assert list(run.get_feature_names_out()[:2]) == ["t0", "t1"]


@pytest.fixture
def study(table, people):
    genus = [f"G{j // 2}" for j in range(21)]
    var = pd.DataFrame({"family": [f"F{j // 6}" for j in range(21)], "genus": genus}, table.columns)
    return anndata.AnnData(table.to_numpy(), people, var.assign(status="named", note=[None, *genus[1:]]))


def test_each_rank_equals_a_fit_of_its_sums(study):
    run = MultiTaxonTester(variable="diagnosis", rank=["genus", "Family"]).fit(study)
    long = run.associations()
    for rank in ("genus", "family"):
        summed = skda.pp.aggregate(study, rank)
        alone = MultiTaxonTester(variable="diagnosis").fit(summed)
        assert_frame_equal(run.test("UC", rank=rank), alone.test("UC"), rtol=1e-6)
        assert_allclose(run.abundances(study, rank=rank), summed.X / study.X.sum(axis=1, keepdims=True))
        assert set(long.loc[long["rank"] == rank, "taxon"]) == set(summed.var_names)
    assert list(run.get_feature_names_out()[:2]) == ["t0", "t1"]
    with pytest.raises(ValueError, match="The ranks are 'genus', 'family'"):
        run.test(rank="order")


def test_a_spike_in_is_not_summed_into_its_lineage(study):
    run = MultiTaxonTester(variable="case", rank="genus", spike_in=["t2"]).fit(study)
    assert_allclose(run.abundances(study, "G1")["G1"], study.X[:, 3] / study.X[:, 2])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_a_whole_run_survives_h5ad_and_is_replaced_by_the_next(convert, study, tmp_path):
    shares = study.X / study.X.sum(axis=1, keepdims=True)
    study.X = convert(study.X)
    options = {"reference": {"diagnosis": "UC"}, "contrasts": [("CD", "healthy"), "reference"]}
    for rank in (["genus", "family"], None):
        skda.tl.differential_abundance(study, ["diagnosis", "age"], rank=rank, cohort="site", **options)
        study.write_h5ad(tmp_path / "study.h5ad")
        loaded = anndata.read_h5ad(tmp_path / "study.h5ad")
        long = loaded.uns["skda"]["associations"]
        assert_frame_equal(long.astype(object), study.uns["skda"]["associations"].astype(object))
        assert (len(loaded.obsm), "skda" in loaded.varm) == ((2, False) if rank else (0, True))
    assert set(long["taxon_status"]) == {"named"}
    assert_allclose(sparse.csr_array(loaded.layers["skda_abundance"]).toarray(), shares)


def test_setting_parameters_relabels_nothing(study):
    run = MultiTaxonTester(variable="diagnosis").fit(study)

    def everything():
        skda.tl.store(copy := study.copy(), run)
        stored = copy.uns["skda"]
        return (
            str(run.summary()),
            stored["params"],
            stored["associations"].to_csv(),
            run.transform(study).sum(),
        )

    before = everything()
    run.set_params(alpha=0.9, correction=None, variable="age", layer="other", estimator=skda.ZINQLTester())
    assert everything() == before
    assert (run.alpha_, run.correction_) == (0.05, "fdr_bh")


def test_workers_and_chunks_change_nothing(study):
    study.layers["dna"] = np.random.default_rng(0).poisson(study.X + 1)
    options = {"variable": ["diagnosis", "age"], "cohort": "site", "taxon_covariates": "dna"}
    whole = MultiTaxonTester(**options).fit(study).associations()
    split = MultiTaxonTester(**options, chunk_size=8, n_jobs=2).fit(study).associations()
    assert_frame_equal(whole, split)


@pytest.mark.filterwarnings("ignore:The table lists its reads")
def test_a_table_with_rows_for_several_ranks_is_counted_once(table, people):
    genera = table.set_axis([f"k__Bacteria|f__F{j // 6}|g__G{j}" for j in range(21)], axis=1)
    families = genera.T.groupby(lambda name: name.rpartition("|")[0]).sum().T
    nested = pd.concat([families, genera], axis=1)
    with pytest.raises(ValueError, match="rank"):
        MultiTaxonTester(variable="case").fit(nested, metadata=people)
    run = MultiTaxonTester(variable="case", rank=["family", "genus"]).fit(nested, metadata=people)
    for rank in run.ranks_:
        assert_allclose(run.abundances(nested, rank=rank).sum(axis=1), 1)
