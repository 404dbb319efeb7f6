"""A numeric covariate gets the shape that the taxa follow, and no more."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy import stats

from skda import DesignWarning, MultiTaxonTester, OmnibusTester
from skda._design.candidates import CandidateTests

N, TAXA = 180, 60
DAY = np.random.default_rng(0).permutation(N) * 1.0


def table_following(rng, level):
    """A third of the taxa rise, and a third fall, up to twentyfold as `level` goes from 0 to 1."""
    effects = 3 * (np.arange(TAXA) % 3 - 1) * (level[:, None] - 0.5)
    table = rng.poisson(np.exp(rng.uniform(0, 3, TAXA) + rng.normal(size=(len(level), TAXA)) + effects))
    return np.column_stack([table, 50_000 - table.sum(axis=1)])


def confounded(seed, z, level):
    rng = np.random.default_rng(seed)
    metadata = pd.DataFrame({"x": rng.random(len(z)) < 0.2 + 0.6 * level, "z": z})
    return table_following(rng, level * 1.0), metadata


def fit(table, metadata, covariates="z", **options):
    return MultiTaxonTester(variable="x", covariates=covariates, **options).fit(table, metadata=metadata)


@pytest.mark.parametrize(
    ("z", "level", "words"),
    [
        (DAY, (2 * DAY / N - 1) ** 2, "a curve"),
        (np.exp(DAY / 20), DAY / N, "a curve"),
        (DAY, np.sin(DAY / 9) / 2 + 0.5, "a curve"),
        (DAY, DAY >= 53, "with a step at 53."),
        (DAY, (DAY >= 40) & (DAY < 131), "steps at 40 and 131"),
        (
            DAY % 30,
            np.random.default_rng(1).integers(2, size=30)[DAY.astype(int) % 30],
            "factor with 30 levels",
        ),
    ],
    ids=["U", "skewed", "seasons", "step", "window", "batches"],
)
def test_the_shape_is_found_and_removes_the_confounding(z, level, words):
    testers = [fit(*confounded(seed, z, level)) for seed in range(3)]
    assert words in testers[0].design_.inference
    assert np.mean([tester.pvalues_ < 0.05 for tester in testers]) < 0.11


@pytest.mark.parametrize("count", [3, 6, 24, 25, 45])
def test_any_number_of_numbered_batches_is_a_factor(count):
    batch = DAY.astype(int) % count
    table, metadata = confounded(count, batch + 1, np.random.default_rng(count).permutation(count)[batch] % 2)
    assert_allclose(fit(table, metadata).pvalues_, fit(table, metadata, "C(z)").pvalues_, rtol=1e-5)


def test_an_irrelevant_age_costs_nothing():
    rng = np.random.default_rng(2)
    x = np.arange(N) % 2
    table = table_following(rng, 0.2 * x)
    for count in (8, 24, 60):
        metadata = pd.DataFrame({"x": x, "z": 20 + rng.integers(count, size=N)})
        assert_allclose(fit(table, metadata).pvalues_, fit(table, metadata, "I(z)").pvalues_)


def test_a_curve_in_whole_years_of_a_large_cohort_is_no_factor():
    rng = np.random.default_rng(10)
    age = rng.integers(20, 80, 2000)
    table = table_following(rng, np.sin(age / 25) ** 2)
    metadata = pd.DataFrame({"x": rng.random(2000) < age / 100, "z": age})
    tester = OmnibusTester("x", covariates="z").fit(AnnData(table * 1.0, obs=metadata.rename(str)), "0")
    assert "z was fitted as a curve" in tester.design_.inference


def test_a_slope_can_be_forced():
    table, metadata = confounded(3, DAY, (2 * DAY / N - 1) ** 2)
    assert "fitted as" not in fit(table, metadata, "I(z)").design_.inference


def test_order_and_units_change_nothing():
    table, metadata = confounded(4, DAY, DAY >= 53)
    rng = np.random.default_rng(5)
    rows, columns = rng.permutation(N), rng.permutation(TAXA + 1)
    other = metadata.iloc[rows].assign(z=lambda frame: 2e4 + frame["z"] / 365).reset_index(drop=True)
    expected = fit(table, metadata).pvalues_[columns]
    assert_allclose(fit(table[rows][:, columns], other).pvalues_, expected, rtol=1e-5)


def test_batches_of_subjects_are_found_among_their_visits():
    rng = np.random.default_rng(6)
    subject = np.arange(N) // 3
    level = np.isin(subject % 6, [0, 2, 5])
    x = (rng.random(N) < 0.2 + 0.6 * level)[3 * subject]
    metadata = pd.DataFrame({"x": x, "z": subject % 6, "id": subject})
    tester = fit(table_following(rng, level * 1.0), metadata, subject="id")
    assert "a factor with 6 levels" in tester.design_.inference


def test_batches_that_determine_the_variable_leave_nothing_to_test():
    rng = np.random.default_rng(7)
    batch = np.arange(N) % 12
    metadata = pd.DataFrame({"x": batch % 2, "z": batch})
    with (
        pytest.warns(DesignWarning, match=r"x cannot be told apart from 'z'.*I\(z\)"),
        pytest.raises(ValueError, match="aliased with covariates"),
    ):
        fit(table_following(rng, rng.random(12)[batch]), metadata)


def test_one_taxon_gets_any_shape_that_the_variable_follows():
    batch = DAY.astype(int) % 10
    table, metadata = confounded(8, batch, np.isin(batch, [0, 3, 4, 7, 9]))
    tester = OmnibusTester("x").fit(metadata, table[:, 1])
    assert "a factor with 10 levels" in tester.design_.inference


def test_one_taxon_is_still_tested_if_a_covariates_values_determine_the_variable():
    rng = np.random.default_rng(11)
    person = np.arange(N) // 3
    metadata = pd.DataFrame({"x": person % 2, "z": rng.uniform(20, 70, N)[person]})
    y = rng.poisson(5, N)
    found, as_line = (OmnibusTester("x", covariates=name).fit(metadata, y).test() for name in ("z", "I(z)"))
    assert found.pvalue == pytest.approx(as_line.pvalue)


@pytest.mark.parametrize("n", [40, 300])
def test_correlated_taxa_follow_an_unrelated_row_no_more_than_chance(n):
    rng = np.random.default_rng(9)
    taxa = rng.normal(size=(80, 3)) @ rng.normal(size=(3, n)) + rng.normal(size=(80, n))
    tests = CandidateTests(lambda rows: rows, np.full((1, n), n**-0.5), n - 1, None, taxa)
    z_scores = tests.for_each(rng.normal(size=(4000, n))).of_taxa
    for level in (0.05, 0.01):
        assert 0.5 * level < (z_scores > stats.norm.isf(level)).mean() < 1.5 * level


@pytest.mark.parametrize("columns", [2, 10, 20, 30, 36])
def test_unrelated_columns_get_little_support_however_few_degrees_of_freedom_they_leave(columns):
    rng = np.random.default_rng(columns)
    intercept = np.full((1, 40), 40**-0.5)
    z_scores = [
        CandidateTests(np.asarray, intercept, 39, None, rng.normal(size=(100, 40)))
        .for_all(rng.normal(size=(columns, 40)))
        .of_taxa[0]
        for _ in range(100)
    ]
    assert np.mean(np.greater(z_scores, stats.norm.isf(0.05))) < 0.12


def forms_in(tester):
    decisions = tester.decisions()
    return decisions.loc[decisions["topic"] == "functional form", "choice"].tolist()


@pytest.mark.parametrize("seed", range(2))
def test_comparisons_variables_and_cohorts_share_a_form(seed):
    rng = np.random.default_rng(seed)
    late = DAY >= 53
    group = np.where(rng.random(N) < 0.15 + 0.6 * late, "a", rng.choice(["b", "c"], N))
    metadata = pd.DataFrame({"x": group, "y": rng.random(N) < 0.5, "z": DAY, "site": np.arange(N) % 2})
    table = table_following(rng, late * 1.0)
    for options in ({"contrasts": "pairwise"}, {"cohort": "site"}, {"variable": ["x", "y"]}):
        tester = MultiTaxonTester(**{"variable": "x", "covariates": "z"} | options)
        (form,) = forms_in(tester.fit(table, metadata=metadata))
        assert form.startswith("z as a straight line with")
        assert "53" in form
    assert forms_in(fit(table, metadata, reference="c")) == forms_in(fit(table, metadata))


def test_variables_that_are_tested_one_at_a_time_keep_their_own_forms():
    table, metadata = confounded(1, DAY, np.sin(DAY / 9) / 2 + 0.5)
    metadata["y"] = np.random.default_rng(0).normal(size=N) + 2 * np.cos(DAY / 20)
    both = MultiTaxonTester(variable=["x", "y"], covariates="z", mutually_adjusted=False, subject=False)
    found = both.fit(table, metadata=metadata).test(variable="x")["pvalue"]
    assert_allclose(found, fit(table, metadata).pvalues_)


@pytest.mark.parametrize("oldest", [2, 3, 4, 6])
def test_a_step_needs_four_subjects_on_each_side(oldest):
    rng = np.random.default_rng(oldest)
    subject = np.arange(N) // 3
    old = subject >= 60 - oldest
    metadata = pd.DataFrame({"x": old | (subject % 5 == 0), "z": 15 + subject, "id": subject})
    tester = fit(table_following(rng, old * 2.0), metadata, subject="id")
    (form,) = tester.design_.procedure.forms
    assert (np.diff([15, *form.steps, 75]) >= 4).all()
    assert oldest < 4 or 75 - oldest in form.steps
