"""`by`, `contrasts="rest"`, `min_depth` and `exclude` each equal what a user would do by hand."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import skda
from skda import MultiTaxonTester


@pytest.fixture
def table(simulate, people):
    return simulate(people, {0: 2 * (people["case"] == "yes"), 1: 2 * (people["diagnosis"] == "UC")})


@pytest.fixture
def study(table, people):
    lineages = [f"k__Bacteria;p__P{j % 2};c__C{j % 2};o__O{j % 4};f__F{j % 4};g__G{j % 8}" for j in range(21)]
    lineages[2] = "k__Bacteria;p__Cyanobacteria;c__Cyanobacteriia;o__Chloroplast"
    lineages[3] = "k__Bacteria;p__P1;c__C1;o__Rickettsiales;f__mitochondria"
    lineages[4] = "k__Bacteria;p__P0;c__C0;o__O0;f__F0;g__Chloroplastimonas"
    return AnnData(table.to_numpy(), people, pd.DataFrame({"taxonomy": lineages}, table.columns))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"variable": ["case", "diagnosis"], "rank": "genus"},
        {"taxon_covariates": ["dna"]},
        {"spike_in": "t7"},
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_each_subset_equals_its_own_fit(study, convert, options):
    study.layers["dna"] = study.X[::-1] + 0
    study.X = convert(study.X)
    options = {"variable": "case", "covariates": ["age"]} | options
    tester = MultiTaxonTester(by="site", **options).fit(study)
    long = tester.associations()
    assert tester.subsets_ == list(long["subset"].unique()) == ["east", "north", "south", "west"]
    for site in ("east", "west"):
        part = study[study.obs["site"] == site].copy()
        alone = MultiTaxonTester(**options).fit(part)
        assert_frame_equal(tester.test(subset=site), alone.test(), check_exact=True)
        assert_allclose(long.query("subset == @site")["qvalue"], alone.associations()["qvalue"])
        assert_frame_equal(tester.abundances(study).loc[part.obs_names], alone.abundances(part))
        assert tester.summary(subset=site).subset == site


def test_a_subset_that_cannot_be_tested_does_not_stop_the_others(table, people):
    people = people.assign(case=people["case"].where(people["site"] != "north", "no"))
    with pytest.warns(skda.DesignWarning, match=r"site = north was not tested.*only one value"):
        tester = MultiTaxonTester(variable="case", by="site").fit(table, metadata=people)
    assert tester.subsets_ == ["east", "south", "west"]
    assert "t0" in tester.get_feature_names_out()
    with pytest.raises(ValueError, match="'north' was not tested"):
        tester.test(subset="north")
    with pytest.raises(ValueError, match=r"Unknown subset 'up'. The subsets are 'east'"):
        tester.test(subset="up")
    with pytest.raises(ValueError, match="No subset of 'case' could be tested"):
        tester.set_params(by="case").fit(table, metadata=people)


def test_a_level_against_the_rest_equals_the_fit_of_its_indicator(table, people, method):
    tester = MultiTaxonTester(method(), variable="diagnosis", contrasts="rest").fit(table, metadata=people)
    assert tester.levels_ == ["CD vs rest", "UC vs rest", "healthy vs rest"]
    for level in ("CD", "UC"):
        alone = MultiTaxonTester(method()).fit(table, 1 * (people["diagnosis"] == level)).test()
        assert_allclose(tester.test(level)[["pvalue", "effect"]], alone[["pvalue", "effect"]], rtol=1e-5)
    assert tester.test("UC").loc["t1", "direction"] == "up"
    assert "UC against all the others" in set(tester.associations()["comparison"])


def test_a_level_may_be_called_rest(table, people):
    people = people.assign(state=people["diagnosis"].map({"CD": "rest", "UC": "run", "healthy": "walk"}))
    tester = MultiTaxonTester(variable="state", contrasts=("walk", "rest")).fit(table, metadata=people)
    assert tester.associations()["n_samples"].max() == 80
    with pytest.raises(ValueError, match="needs one column of groups"):
        tester.set_params(variable="state:case", contrasts="rest").fit(table, metadata=people)


def test_shallow_samples_are_dropped_and_named(table, people):
    table.iloc[:3] //= 100
    with pytest.warns(skda.DesignWarning, match="3 samples with under 1,000 reads: 's000', 's001', 's002'"):
        tester = MultiTaxonTester(variable="case", min_depth=1000).fit(table, metadata=people)
    assert tester.design_.dropped == {"samples with under 1,000 reads": ["s000", "s001", "s002"]}
    assert_frame_equal(
        tester.test(), MultiTaxonTester(variable="case").fit(table[3:], metadata=people[3:]).test()
    )
    with pytest.raises(ValueError, match="needs each sample's number of reads"):
        tester.fit(table.div(table.sum(axis=1), axis=0), metadata=people)
    with pytest.raises(ValueError, match=r"No samples are left.*under 1,000,000 reads"):
        tester.set_params(min_depth=1e6).fit(table, metadata=people)


@pytest.mark.parametrize("rank", [None, "phylum"])
@pytest.mark.parametrize("as_shares", [False, True])
def test_excluded_taxa_are_no_part_of_any_total(study, rank, as_shares):
    study.X = study.X.copy()
    study.X[:, 2] += 30_000 * (study.obs["case"] == "yes").to_numpy()
    expected = MultiTaxonTester(variable="case", rank=rank).fit(
        study[:, ~study.var_names.isin(["t2", "t3", "t9"])]
    )
    study.obs["reads"] = study.X.sum(axis=1)
    if as_shares:
        study.X = study.X / study.X.sum(axis=1, keepdims=True)
    exclude = ["Chloroplast", "Mitochondria", "t9"]
    tester = MultiTaxonTester(variable="case", rank=rank, exclude=exclude, depth="reads").fit(study)
    found, expected = tester.test(), expected.test()
    assert_allclose(found.loc[expected.index, "pvalue"], expected["pvalue"], rtol=1e-4)
    assert list(found.index[found["status"] == "excluded"]) == ([] if rank else ["t2", "t3", "t9"])
    assert "3 taxa" in " ".join(tester.design_.notes)


def test_a_name_that_excludes_nothing_is_reported(study):
    with pytest.warns(skda.DesignWarning, match="No taxon's ID or lineage has 'Chloro'"):
        MultiTaxonTester(variable="case", exclude="Chloro").fit(study)
    with pytest.raises(ValueError, match="leaves no taxon"):
        MultiTaxonTester(variable="case", exclude="Bacteria").fit(study)


@settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(["phylum", "order", "family"]), unique=True),
    st.permutations("abc"),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:The table lists its reads at several ranks")
def test_results_depend_neither_on_other_ranks_nor_on_the_names_of_levels(study, others, names, nested):
    if nested:  # as Kraken lists them: a clade's row holds those below it, and reads classified no further
        table = study.to_df().set_axis(study.var["taxonomy"], axis=1).T.groupby(level=0).sum().T
        paths = [name.split(";") for name in table]
        clades = {"|".join(path[:k]) for path in paths for k in range(1, len(path) + 1)}
        sums = {
            c: table.loc[:, [("|".join(p) + "|").startswith(c + "|") for p in paths]].sum(axis=1)
            for c in clades
        }
        study = AnnData(pd.DataFrame(sums).sort_index(axis=1), study.obs)
    renamed = study.obs["diagnosis"].map(dict(zip(["CD", "UC", "healthy"], names, strict=True)))
    alone = MultiTaxonTester(variable="diagnosis", rank="genus").fit(study).test()
    beside = MultiTaxonTester(rank=[*others, "genus"]).fit(study, renamed).test(rank="genus")
    assert_allclose(beside["pvalue"], alone["pvalue"], rtol=1e-6)
