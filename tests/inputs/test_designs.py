import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skda import DesignWarning, MultiTaxonTester


def assert_mirrored(one, other):
    assert_allclose(one.numbers, other.numbers * [1, -1, 1], rtol=1e-4)


def test_swapping_the_reference_negates_the_effect(run, counts, meta):
    design = {"covariates": ["age"], "subject": "subject"}
    first, swapped = run(counts, meta, **design), run(counts, meta, reference="treated", **design)
    assert list(first.row[["level", "reference"]]) == ["treated", "control"]
    assert list(swapped.row[["level", "reference"]]) == ["control", "treated"]
    assert first.row["effect"] > 0
    assert_mirrored(first, swapped)


def test_a_factor_has_an_any_difference_test_and_contrasts(run, counts, meta):
    def compare(**design):
        return run(counts, meta, "arm", taxon="t1", subject="subject", **design)

    overall, raised = compare(), compare(level="c")
    assert overall.row["level"] == "any"
    assert max(overall.row["pvalue"], raised.row["pvalue"]) < 0.02
    assert compare(level="b").row["pvalue"] > 0.05
    assert_allclose(compare(reference="c").row["pvalue"], overall.row["pvalue"], rtol=1e-6)
    assert_mirrored(raised, compare(level="a", reference="c"))


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"variable": "grup"}, "Unknown variable column 'grup'.*'group', 'arm'"),
        ({"variable": "group:time"}, "Unknown variable column 'time'.*'day'"),
        ({"variable": "group + age"}, "one term.*`covariates`"),
        ({"covariates": ["bmi"]}, "Unknown covariate column 'bmi'.*'age'"),
        ({"covariates": "age + bs(bmi, df=3)"}, "Unknown covariate column 'bmi'.*'age'"),
        ({"covariates": "age + (sex"}, "neither a column nor.*'age'"),
        ({"covariates": "y ~ age"}, "right-hand side"),
        ({"covariates": "np.log(age - 40)"}, "NaN or infinite in samples"),
        ({"covariates": ["subject"]}, "told apart from 'subject'"),
        ({"covariates": ["group"]}, "also a covariate"),
        ({"subject": "patient"}, "Unknown subject column 'patient'.*'subject'"),
        ({"reference": "placebo"}, "Unknown reference level 'placebo'.*'control', 'treated'"),
    ],
)
def test_what_does_not_exist_is_named(run, counts, meta, design, message):
    with pytest.raises(ValueError, match=message):
        run(counts, meta, **design)


@pytest.mark.parametrize("way", ["frame", "anndata", "table"])
@pytest.mark.parametrize("level", ["d", "a"])
def test_an_unknown_level_lists_the_valid_ones(through, way, level, counts, meta):
    with pytest.raises(ValueError, match="are 'b', 'c', each against the reference 'a'"):
        through(way)(counts, meta, "arm", level=level)


def test_a_wide_frame_must_name_its_variable(method, counts, meta):
    with pytest.raises(ValueError, match=r"Name the tested column.*'group', 'age'"):
        method().fit(meta[["group", "age"]], counts["t0"])
    with pytest.raises(ValueError, match=r"Without `variable`.*'group'"):
        MultiTaxonTester(method()).fit(counts, metadata=meta)


@pytest.mark.parametrize(
    ("variable", "covariates"),
    [
        ("{group}", ["{age}", "{sex}"]),
        ("{group}", "{age} + {sex}"),
        ("{group}", "`{age}` + C(`{sex}`)"),
        ("{group}:{day}", "bs({age}, df=3)"),
        ("{group}", "np.log({age}) + {sex}:{day}"),
    ],
)
@pytest.mark.parametrize(
    "odd",
    [
        {"group": "study group", "age": "Age (years)", "sex": "m/f", "day": "days+1"},
        {"group": "class", "age": "host.age", "sex": "♀:♂", "day": "2nd-day"},
        {"group": "log", "age": "scale", "sex": "I", "day": "center"},
    ],
    ids=["symbols", "keywords", "functions"],
)
def test_odd_column_names(counts, meta, odd, variable, covariates):
    def fit(names):
        terms = (
            covariates.format(**names)
            if isinstance(covariates, str)
            else [c.format(**names) for c in covariates]
        )
        tester = MultiTaxonTester(variable=variable.format(**names), covariates=terms)
        return tester.fit(counts, metadata=meta.rename(columns=names)).pvalues_

    assert_allclose(fit(odd), fit({name: name for name in odd}), rtol=1e-6)


def test_odd_column_names_in_every_interface(run, counts, meta):
    odd = meta.rename(columns={"group": "study group", "age": "Age (years)", "subject": "host #"})
    found = run(counts, odd, "study group", covariates=["Age (years)"], subject="host #")
    assert_array_equal(found.numbers, run(counts, meta, covariates=["age"], subject="subject").numbers)


def test_an_interaction_is_tested_alone(run, counts, meta):
    def compare(variable="group:day", taxon="t2", **design):
        return run(counts, meta, variable, taxon=taxon, subject="subject", **design)

    found = compare()
    assert found.row["pvalue"] < 0.01
    assert found.row["effect"] > 0
    assert compare(taxon="t4").row["pvalue"] > 0.01
    assert_allclose(compare("group * day").numbers, found.numbers)
    assert_allclose(compare("day:group", covariates="group * day").numbers, found.numbers, rtol=1e-6)
    assert_mirrored(found, compare(reference="treated"))


@pytest.mark.parametrize(
    ("variable", "reference"), [("arm:day", "c"), ("group:visit", "v3"), ("arm:visit", "b")]
)
def test_the_any_difference_test_of_an_interaction_ignores_the_reference(
    run, counts, meta, variable, reference
):
    first, swapped = (run(counts, meta, variable, subject="subject", reference=r) for r in (None, reference))
    assert swapped.row["reference"] == reference
    assert_allclose(swapped.row["pvalue"], first.row["pvalue"], rtol=1e-4)


def test_an_interaction_counts_the_levels_of_its_first_factor(counts, meta):
    tester = MultiTaxonTester(variable="visit:arm").fit(counts, metadata=meta)
    assert list(tester.design_.per_level) == ["v1", "v2", "v3"]
    tester.set_params(variable="arm:day").fit(counts, metadata=meta)
    assert set(tester.test("c")["level"]) == {"arm[T.c]:day"}


def test_splines_follow_a_curve_that_a_line_misses(run, counts, meta):
    counts["t0"] = ((counts["t3"] + 10) * np.exp(2 - ((meta["day"] - 40) / 25) ** 2)).round()
    assert run(counts, meta, "bs(day, df=3)").row["pvalue"] < 1e-3
    assert run(counts, meta, "day").row["pvalue"] > 0.05
    polynomial = run(counts, meta, covariates="day + I(day**2) + I(day**3)")
    assert_allclose(run(counts, meta, covariates="bs(day, df=3)").numbers, polynomial.numbers, rtol=1e-4)


def test_the_summary_shows_coding_levels_and_unit(run, counts, meta):
    text = run(counts, meta, covariates="age + arm + bs(day, df=3)", subject="subject").text
    for fact in (
        "group (factor: 'treated' against 'control')",
        "age (continuous)",
        "arm (factor: 'b', 'c' against 'a')",
        "bs(day, df=3) (formula term",
        "control: 36 samples from 12 subjects",
        "group differs between subjects",
        "relative abundance",
        "Effect:     log ",
    ):
        assert text.count(fact) == 1


def test_a_printed_one_taxon_summary_names_the_comparison(method, adata):
    model = method("arm").fit(adata, "t1")
    assert "c against a" in model.summary("c").to_string()
    assert model.design_.unit == model.test().unit
    assert model.design_.levels.loc["c"].tolist() == [24, 24]


def test_a_few_integers_warn_of_a_trend(run, counts, meta):
    meta["stage"] = meta["arm"].map({"a": 1, "b": 2, "c": 3})
    with pytest.warns(DesignWarning, match=r"'stage'.*linear trend") as caught:
        assert "stage (continuous)" in run(counts, meta, "stage").text
    assert len(caught) == 1
    expected = run(counts, meta, "arm", level="c").numbers
    assert_array_equal(run(counts, meta, "C(stage)", level="3").numbers, expected)
    assert_array_equal(run(counts, meta, "stage", reference=1, level="3").numbers, expected)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.convert_dtypes,
        lambda meta: meta.astype(object),
        lambda meta: meta.astype({"group": "category", "subject": "category", "age": "Float64"}),
        lambda meta: meta.assign(group=pd.Categorical(meta["group"], ["unused", "control", "treated"])),
        lambda meta: meta.assign(group=meta["group"] == "treated"),
        lambda meta: meta.assign(group=(meta["group"] == "treated").astype("boolean")),
        lambda meta: meta.assign(group=(meta["group"] == "treated").astype("Int8")),
        lambda meta: meta.assign(subject=meta["subject"].str[1:].astype(float)),
    ],
    ids=["nullable", "object", "category", "unused", "bool", "boolean", "Int8", "numbered subjects"],
)
@pytest.mark.parametrize("way", ["frame", "tl"])
def test_dtypes_change_nothing(through, way, counts, meta, convert):
    design, run = {"covariates": ["age", "sex"], "subject": "subject"}, through(way)
    assert_allclose(run(counts, convert(meta), **design).numbers, run(counts, meta, **design).numbers)


@pytest.mark.parametrize(
    ("rows", "design", "message"),
    [
        ("group == 'control' or subject == 'P01'", {}, "too thin.*'treated' of 'group' has only one subject"),
        ("subject == 'P01'", {"variable": "day"}, "too thin.*only one subject"),
        ("group == 'control'", {}, "takes only one value"),
    ],
)
def test_a_design_too_thin_to_test_says_so(run, counts, meta, rows, design, message):
    meta = meta.query(rows)
    with pytest.raises(ValueError, match=message):
        run(counts.loc[meta.index], meta, subject="subject", **design)


def test_one_thin_level_leaves_the_others_testable(run, counts, meta):
    meta.loc[meta["subject"] == "P00", "arm"] = "d"
    with pytest.warns(DesignWarning, match="'d' of 'arm' has only one subject"):
        thin, other = (run(counts, meta, "arm", subject="subject", level=level) for level in "dc")
    assert (thin.row["status"], other.row["status"]) == ("too few subjects", "ok")


def test_too_few_subjects_for_any_discovery_warns(run, counts, meta):
    with pytest.warns(DesignWarning, match="too thin: with 6 subjects"):
        run(counts[:18], meta[:18], subject="subject")


def test_text_that_is_no_factor_is_pointed_out(counts, meta):
    def fit(column):
        MultiTaxonTester(variable="group", covariates=["odd"]).fit(counts, metadata=meta.assign(odd=column))

    with pytest.raises(ValueError, match="'odd' has 72 text values"):
        fit(meta.index)
    with pytest.raises(ValueError, match="'odd' holds numbers as text"):
        fit((np.arange(72) % 25).astype(str))
    with pytest.warns(DesignWarning, match="differ only by case or spaces: 'M', 'm'"):
        fit(meta["sex"].mask(meta["day"] > 70, "M"))


@pytest.mark.parametrize("variable", ["{}:group", "day * {}"])
def test_numbers_made_a_factor_in_an_interaction(run, counts, meta, variable):
    meta["stage"] = meta["arm"].map({"a": 1, "b": 2, "c": 3})
    found = run(counts, meta, variable.format("C(stage)"), level="3")
    assert found.row["reference"] == "1"
    assert_allclose(found.numbers, run(counts, meta, variable.format("arm"), level="c").numbers)
    with pytest.raises(ValueError, match=r"'stage' is a number in .* but a factor in"):
        run(counts, meta, variable.format("stage"), covariates="C(stage)")


def test_a_formula_with_its_own_contrasts_claims_no_reference(counts, meta):
    tester = MultiTaxonTester(variable="C(arm, Treatment('b'))").fit(counts, metadata=meta)
    assert tester.design_.reference is None
    assert tester.test("c").loc["t1", "effect"] > 1


def test_an_interaction_with_an_empty_cell(run, counts, meta):
    with pytest.raises(ValueError, match="a combination of levels is empty"):
        run(counts, meta.assign(sex=meta["sex"].mask(meta["group"] == "treated", "f")), "group:sex")
    meta.loc[meta["arm"] == "b", "sex"] = "f"
    statuses = [run(counts, meta, "arm:sex", level=level).row["status"] for level in "bc"]
    assert statuses == ["aliased with covariates", "ok"]


@pytest.mark.parametrize("column", ["subject", "group"])
def test_a_duplicated_column_is_named(counts, meta, column):
    tester = MultiTaxonTester(variable="group", subject="subject")
    with pytest.raises(ValueError, match=f"Duplicate metadata columns: '{column}'"):
        tester.fit(counts, metadata=pd.concat([meta, meta[column]], axis=1))


def test_an_unnamed_target_leaves_a_column_called_y_alone(counts, meta):
    found = MultiTaxonTester(covariates=["y"]).fit(
        counts, list(meta["group"]), metadata=meta.assign(y=meta["age"])
    )
    expected = MultiTaxonTester(covariates=["age"]).fit(counts, "group", metadata=meta)
    assert_array_equal(found.pvalues_, expected.pvalues_)


def test_labels_passed_as_the_abundance_are_told_so(method, counts, meta):
    with pytest.raises(ValueError, match="y must be one taxon's abundance"):
        method().fit(counts[["t0"]], meta["group"])
