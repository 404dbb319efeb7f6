import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import MultiTaxonTester

NUMBERS = ["pvalue", "effect", "ci_low", "ci_high"]


@pytest.fixture
def fit(people, simulate):
    steps = people["dose"].map({"none": 0, "low": 1, "mid": 2, "high": 3})
    table = simulate(people, {0: 2 * (people["diagnosis"] == "CD"), 1: 0.5 * steps})
    return lambda *estimator, metadata=people, **options: MultiTaxonTester(*estimator, **options).fit(
        table, metadata=metadata
    )


def test_every_pair_equals_the_fit_with_that_reference(method, fit):
    pairs = fit(method(), variable="diagnosis", contrasts="pairwise", covariates=["age"])
    assert pairs.levels_ == ["UC", "healthy", "healthy vs UC"]
    other = fit(method(), variable="diagnosis", reference="UC", covariates=["age"])
    assert_allclose(pairs.test(("healthy", "UC"))[NUMBERS], other.test("healthy")[NUMBERS], rtol=1e-6)
    assert_allclose(pairs.pvalues_, other.pvalues_, rtol=1e-4)


@pytest.mark.parametrize("contrasts", [[("CD", "UC")], ("CD", "UC"), [["CD", "UC"]], "CD:UC", ["CD:UC"]])
def test_a_chosen_pair_is_a_level_and_then_its_reference(contrasts, fit):
    row = fit(variable="diagnosis", contrasts=contrasts).test().loc["t0"]
    assert (row["level"], row["reference"]) == ("CD", "UC")
    assert row["ci_low"] < 2 < row["ci_high"]


def test_a_trend_equals_the_fit_of_its_scores(method, fit, people):
    trend = fit(method(), variable="dose", contrasts=[("none", "low", "mid", "high")])
    assert trend.design_.comparisons == {"trend": "trend over none < low < mid < high"}
    scores = people.assign(dose=people["dose"].map({"none": 0.5, "low": 1.5, "mid": 2.5, "high": 3.5}))
    expected = fit(method(), variable="dose", metadata=scores).test()
    assert_allclose(trend.test()[NUMBERS], expected[NUMBERS], rtol=1e-4)
    assert trend.test().loc["t1", "significant"]


@pytest.mark.parametrize(
    ("levels", "declared"),
    [
        (["week 2", "week 4", "week 8", "week 12"], False),
        (["8-19", "20-29", "30-39", "100-120"], False),
        (["d", "b", "c", "a"], True),
    ],
)
def test_a_trend_follows_the_order_that_the_levels_show(levels, declared, fit, people):
    column = np.resize(levels, 120)
    metadata = people.assign(x=pd.Categorical(column, levels) if declared else column)
    words = fit(variable="x", contrasts="trend", metadata=metadata).design_.comparisons["trend"]
    assert words == f"trend over {' < '.join(levels)}"


def test_an_order_can_be_given_and_its_lack_is_refused(fit):
    given = fit(variable="diagnosis", contrasts=[("healthy", "UC", "CD")])
    assert given.test().loc["t0", "effect"] > 0
    with pytest.raises(ValueError, match="A trend needs an order"):
        fit(variable="diagnosis", contrasts="trend")


def test_contrasts_go_to_the_variables_that_they_fit(fit):
    names = ["diagnosis", "dose", "age"]
    shared = fit(variable=names, contrasts=[("CD", "UC")]).designs_
    assert [list(shared[name].comparisons) for name in names] == [
        ["CD vs UC"],
        ["low", "mid", "none"],
        ["age"],
    ]
    own = fit(variable=names, contrasts={"dose": [("none", "low", "mid", "high")]}).designs_
    assert [list(own[name].comparisons) for name in names] == [["UC", "healthy"], ["trend"], ["age"]]


def test_an_interaction_takes_a_reference_for_each_factor_and_is_said_in_words(counts, meta):
    def run(**options):
        return MultiTaxonTester(variable="arm:visit", subject="subject", **options).fit(counts, metadata=meta)

    named = run(reference={"arm": "b", "visit": "v2"})
    assert named.design_.comparisons["arm[T.c]:visit[T.v3]"] == "change from v2 to v3, c against b"
    assert named.design_.columns == ("arm", "visit")
    pairs = run(contrasts="pairwise").associations()
    assert pairs["comparison"].nunique() == 9
    same = pairs.loc[pairs["comparison"] == "change from v2 to v3, c against b", "effect"]
    assert np.corrcoef(same, named.test("arm[T.c]:visit[T.v3]")["effect"])[0, 1] > 0.9
    assert run(contrasts="trend").design_.comparisons["arm[T.c]:visit[T.trend]"] == (
        "trend over v1 < v2 < v3, c against a"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrasts": "all"}, "takes 'reference', 'pairwise', 'trend'"),
        ({"contrasts": []}, "takes 'reference'"),
        ({"contrasts": [("CD", "CD")]}, "pairs of different levels"),
        ({"contrasts": [("CD", "IBS")]}, "The levels of 'diagnosis' are"),
        ({"contrasts": {"age": "trend"}}, "Unknown variable 'age'"),
        ({"reference": {"diagnosis": "IBS"}}, "Unknown reference level 'IBS'"),
        ({"reference": {"disease": "CD"}}, "Unknown reference column 'disease'"),
    ],
)
def test_bad_contrasts_are_named(options, message, fit):
    with pytest.raises(ValueError, match=message):
        fit(variable="diagnosis", **options)
