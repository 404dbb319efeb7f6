import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skda import MultiTaxonTester, OmnibusTester, check_calibration


def colony(cages):
    """Four mice a cage, numbered anew in each, with two samples each."""
    cage, mouse, day = np.unravel_index(np.arange(cages * 8), (cages, 4, 2))
    columns = {"cage": cage, "mouse": mouse, "donor": cage % 2, "genotype": mouse % 2, "day": day}
    frame = pd.DataFrame(columns).astype(str).rename(index=str)
    return frame.assign(animal=frame["cage"] + "-" + frame["mouse"])


@pytest.mark.parametrize(
    ("variable", "cages", "same"),
    [
        ("donor", 12, {"subject": "cage"}),
        ("genotype", 12, {"subject": "animal", "strata": "cage"}),
        ("day", 24, {"subject": "cage"}),
        ("day", 6, {"subject": "animal", "strata": "cage"}),
        ("donor:day", 8, {"subject": "cage"}),
    ],
)
@pytest.mark.parametrize("subject", [["cage", "mouse"], ("animal", "cage")])
def test_the_unit_follows_where_the_variable_varies(variable, cages, same, subject, simulate):
    mice = colony(cages)
    table = simulate(mice, alike="cage")
    nested = MultiTaxonTester(variable=variable, subject=subject).fit(table, metadata=mice)
    expected = MultiTaxonTester(variable=variable, **same).fit(table, metadata=mice)
    assert_allclose(nested.pvalues_, expected.pvalues_, rtol=1e-6)
    assert nested.design_.strata == same.get("strata", "")


def test_one_taxon_takes_nested_units_and_strata(method, simulate):
    mice = colony(8)
    table = simulate(mice, {0: mice["genotype"] == "1"}, alike="cage")
    row = MultiTaxonTester(method(), variable="genotype", subject=["cage", "mouse"]).fit(table, metadata=mice)
    row, y, depth = row.test().loc["t0"], table["t0"], table.sum(axis=1)
    for units in ({"subject": ["cage", "mouse"]}, {"subject": mice["animal"], "strata": mice["cage"]}):
        result = method("genotype", covariates=[]).fit(mice, y, depth=depth, **units).test()
        assert result.effect == pytest.approx(row["effect"], rel=1e-4)
        assert result.pvalue < 0.01


def test_strata_remove_what_differs_between_them(method, people, simulate):
    rng, high = np.random.default_rng(0), people["site"].isin(["east", "south"])
    people = people.assign(x=1.0 * (rng.random(120) < np.where(high, 0.85, 0.15)))
    table = simulate(people, {0: 2 * high, 1: 1.5 * people["x"]})
    plain, within = (
        MultiTaxonTester(method(), variable="x", strata=strata).fit(table, metadata=people).test()["pvalue"]
        for strata in (None, "site")
    )
    assert plain["t0"] < 1e-5 < 0.05 < within["t0"]
    assert within["t1"] < 1e-3


def test_strata_may_be_covariates_too_but_must_hold_a_comparison(people, simulate):
    table = simulate(people)
    alone, twice = (
        MultiTaxonTester(variable="case", strata="site", covariates=covariates).fit(table, metadata=people)
        for covariates in (None, ["site"])
    )
    assert_allclose(alone.pvalues_, twice.pvalues_)
    with pytest.raises(ValueError, match="constant within each stratum of diagnosis"):
        MultiTaxonTester(variable="ill", strata="diagnosis").fit(
            table, metadata=people.assign(ill=people["diagnosis"] != "healthy")
        )


@pytest.mark.filterwarnings("error")
def test_covariates_of_the_strata_are_absorbed_quietly(simulate):
    mice = colony(8)
    tester = MultiTaxonTester(variable="genotype", covariates=["donor"], subject=["cage", "mouse"])
    assert tester.fit(simulate(mice), metadata=mice).design_.aliased == ["donor[T.1]"]


def test_strata_may_be_a_factor_of_the_tested_product(people, simulate):
    table = simulate(people)
    plain, within = (
        MultiTaxonTester(variable="case:site", strata=strata).fit(table, metadata=people)
        for strata in (None, "site")
    )
    assert_allclose(plain.pvalues_, within.pvalues_)


def test_many_matched_pairs_are_their_own_units(people, simulate):
    people = people.assign(pair=np.arange(120) // 2, member=np.arange(120) % 2)
    table = simulate(people, alike="pair")
    expected = MultiTaxonTester(variable="case", subject="pair").fit(table, metadata=people).pvalues_
    for units in ({"strata": "pair"}, {"subject": ["pair", "member"]}):
        assert_allclose(
            MultiTaxonTester(variable="case", **units).fit(table, metadata=people).pvalues_, expected
        )


def test_an_unused_column_that_marks_repeated_samples_is_refused(simulate):
    mice = colony(12)[["animal", "genotype", "day"]]
    table = simulate(mice, alike="animal")
    mice["weight"] = mice["animal"].factorize()[0] / 7
    with pytest.raises(
        ValueError, match=r"'animal' shows that the samples.*subject='animal'.*ignore_columns"
    ):
        MultiTaxonTester(variable=["day", "genotype"]).fit(table, metadata=mice)
    overruled = MultiTaxonTester(variable="genotype", subject=False).fit(table, metadata=mice)
    assert_array_equal(overruled.pvalues_, MultiTaxonTester().fit(table, mice["genotype"]).pvalues_)
    assert MultiTaxonTester(variable="day").fit(table, metadata=mice).n_tested_ == 21


def test_subtypes_and_idle_labels_are_not_taken_for_subjects(people, simulate):
    people = people.assign(subtype=np.arange(120) % 6, plate=np.arange(120) % 40, notes=[[]] * 120)
    table = simulate(people, {k: 1.5 * (people["subtype"] == k) for k in range(6)})
    assert MultiTaxonTester(variable="case").fit(table, metadata=people).n_tested_ == 21


class Spy(OmnibusTester):
    """Keeps each fit's variable."""

    seen: list

    def fit(self, X, y, **options):
        Spy.detected.append(X.iloc[:, 0].sort_index())
        return super().fit(X, y, **options)


@pytest.mark.parametrize(
    ("options", "scheme", "kept_within", "constant_within"),
    [
        ({"variable": "genotype"}, "genotype among subjects within cage", "cage", "animal"),
        ({"variable": "donor"}, "donor among subjects", "day", "cage"),
        ({"variable": "donor", "cohort": "room"}, "donor among subjects within room", "room", "cage"),
    ],
)
def test_reshuffles_keep_the_design(options, scheme, kept_within, constant_within, simulate):
    mice = colony(16).sort_index().assign(room=lambda mice: mice["cage"].astype(int) < 8)
    Spy.detected = []
    tester = MultiTaxonTester(Spy(), subject=["cage", "mouse"], depth="reads", **options)
    table = simulate(mice, n_taxa=1)[["t0"]]
    report = check_calibration(tester, table, metadata=mice.assign(reads=1e5), n_permutations=3)
    assert report.scheme == scheme
    step = 2 if "cohort" in options else 1
    real, *drawn = (pd.concat(Spy.detected[k : k + step]).sort_index() for k in range(0, 4 * step, step))
    for values in drawn:
        assert not values.equals(real)
        assert values.groupby(mice[kept_within]).sum().equals(real.groupby(mice[kept_within]).sum())
        assert values.groupby(mice[constant_within]).nunique().max() == 1


def test_several_variables_are_all_reshuffled(people, simulate):
    table = simulate(people, {0: 3 * (people["case"] == "yes"), 1: 0.1 * people["age"]})
    tester = MultiTaxonTester(variable=["case", "age"], strata="site")
    report = check_calibration(tester, table, metadata=people, n_permutations=8)
    assert report.pvalues.shape == (8, 42)
    assert report.pvalues.min().min() > 1e-5
    assert not report.inflated
