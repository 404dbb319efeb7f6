from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skda import DesignWarning
from skda._inputs.metadata.columns import read_column
from skda._inputs.metadata.labels import read_subjects
from skda._inputs.metadata.numbers import AmbiguousText
from skda._inputs.metadata.order import trend_orders
from skda._inputs.metadata.times import read_times

AGES = np.arange(30.0, 54.0)


@pytest.fixture(params=[object, "string"])
def text(request):
    return lambda cells: pd.Series(list(cells), name="x", dtype=object).astype(request.param)


def levels(values):
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize(
    "spelling",
    [
        "{:g} y",
        "{:g}mg",
        "{:g}%",
        "{:g} years",
        "{:g} kg/m2",
        "{:g}°C",
        "{:g} x10^9/L",
        "${:g}",
        "{:g},0",
    ],
)
def test_one_shared_unit_is_read(text, spelling):
    assert_array_equal(read_column(text(map(spelling.format, AGES))), AGES)


def test_units_may_be_plural_and_zero_needs_none(text):
    assert_array_equal(read_column(text(["1 week", "2 Weeks", "0", "?"])), [1, 2, 0, np.nan])


@pytest.mark.parametrize("slip", ["4O", "forty", "<5", "45 y", "6 mo", "40-45", "4 5", "(41)", "41..5"])
def test_one_odd_cell_among_numbers_is_named(text, slip):
    column = text([*map("{:g}".format, AGES), slip])
    with pytest.raises(ValueError, match=r"'x' looks like numbers, but also holds .*C\(x\)") as error:
        read_column(column)
    assert repr(slip) in str(error.value)
    assert len(read_column(column, as_factor=True).categories) == 25


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0", "1"] * 9 + ["O"], "also holds 'O'"),
        (["102L", "103L", "104L"], "labels or numbers with a unit"),
        (["wild", "null"], "a group or a missing value"),
        (["case", "control", "-999"], "a group or a missing value"),
        ([f"{age:g} y" for age in AGES] + ["6 mo"], "numbers in 'y', but also holds '6 mo'"),
        (["1.200", "900", "800"], "could be 1.2 or 1200"),
        ([f"({age:g})" for age in AGES] + ["1", "2"], "numbers as text"),
        (["07", *map("{:g}".format, AGES)], "numbers as text"),
        ([f"{age:g}y {age % 7:g}m" for age in AGES], "looks like numbers"),
        (["1.5", "2,5"], "mixes decimal points"),
        ([f"{age:g}" for age in AGES], "numbers as text"),
        (["01/02/2024", "03/04/2024"], "which is the day.*date_order"),
        (["13/01/2024", "01/13/2024", "14/01/2024"], "looks like dates.*'01/13/2024'"),
        (["2024-01-05", "2024-02-30", "2024-03-01"], "looks like dates.*'2024-02-30'"),
        (["24-01-05", "24-02-15"], "which is the day"),
    ],
)
def test_doubtful_text_is_refused(text, cells, message):
    with pytest.raises(ValueError, match=message):
        read_column(text(cells))


@pytest.mark.parametrize(
    "groups",
    [
        ["1", "2", "3"],
        ["001", "002", "010"],
        ["0", "1", "2", "3+"],
        ["16S", "18S"],
        ["1A", "1B", "2A"],
        ["1st", "2nd"],
        ["2 wk", "3 mo"],
        ["20-29", "30-39", "40-49"],
        ["+", "-", "++"],
        ["-", "treated"],
        ["ND", "HFD", "none"],
        ["ND", "60% fat"],
        ["AA", "Aa", "aa"],
        ["AA", "aa"],
        ["A/A", "A/a", "a/a", "wild"],
        ["AaBb", "AABB", "aabb"],
        ["Lep/Lep", "Lep/lep", "lep/lep"],
        ["A", "a"],
        ["WT", "Het", "Null"],
        ["May", "June"],
        ["Dec 10", "Dec 20", "Dec 30"],
        ["Day 10", "Marker 20", "Marker 30"],
    ],
)
def test_groups_stay_groups(text, groups):
    assert levels(read_column(text(groups * 4))) == groups * 4


@pytest.mark.parametrize("code", ["-", "--", "?", ".", "NA", "n/a", "Unknown", " "])
@pytest.mark.parametrize("as_factor", [False, True])
def test_a_code_for_missing_is_no_group(text, code, as_factor):
    found = read_column(text(["case", code, "control"]), as_factor)
    assert levels(found) == ["case", None, "control"]
    assert list(found.categories) == ["case", "control"]


@pytest.mark.parametrize("code", ["-", "?", "ND", "unknown", "NULL"])
def test_a_code_for_missing_is_no_number(code):
    cells = [*AGES, code]
    assert_array_equal(read_column(pd.Series(cells)), [*AGES, np.nan])
    assert_array_equal(read_column(pd.Series([*map(str, cells), "NA"]))[:-1], [*AGES, np.nan])


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (AGES, 999),
        (AGES, -99),
        (AGES - 40, -999),
        ([0, 300, 5000], -999),
        (AGES, -1),
        (AGES / 2, 99),
        ([1, 2], 9),
        ([0, 1], -9),
    ],
)
def test_a_likely_code_is_refused(values, code):
    with pytest.raises(ValueError, match=f"holds '{code}', far from its other values"):
        read_column(pd.Series([*values, code]))


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99],
        [-1, 0, 1],
        [-1, 1],
        [-1, 7, 14],
        [-120, -99, 0, 30],
        [-99.0, -30, 0, 30],
        [-99.0, 0, 90, 180],
        [200, 999, 5000],
        [0, 3, 9],
    ],
)
def test_real_values_that_resemble_codes_stay(values):
    assert_array_equal(read_column(pd.Series(values)), values)


def test_spellings_of_a_label_are_one_group(text):
    with pytest.warns(DesignWarning, match="'Control', 'control'"):
        assert levels(read_column(text(["control", "Control", "control ", "case"]))).count("control") == 3
    with pytest.warns(DesignWarning, match="'M', 'm'"):
        assert list(read_column(text("MMmF")).categories) == ["F", "M"]
    with pytest.warns(DesignWarning):
        assert read_column(text(["control", "Control", "control", "case"])).categories[0] == "case"


TEMPTING = ["Null", "NA", "unknown", "-", "-999", "1 week", "2 weeks", "2024-01-05", "4O", "7", "Bt", "BT"]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from(TEMPTING), min_size=2, unique=True), st.booleans(), st.booleans())
def test_a_categorical_is_final(names, ordered, as_factor):
    found = read_column(pd.Series(pd.Categorical(names * 3, names, ordered)), as_factor)
    assert (list(found), list(found.categories)) == (names * 3, names)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.sampled_from([-9999, -99, -9, -1, 9, 99, 999, 20240105]) | st.integers(-50, 400), min_size=1)
)
def test_a_number_is_kept_or_refused_and_never_dropped(values):
    with suppress(AmbiguousText):
        assert read_column(pd.Series(values, dtype=float)).tolist() == values


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.permutations(["normal", "mild", "severe"]), st.lists(st.integers(-30, 200), min_size=3, unique=True)
)
def test_a_trend_follows_an_order_that_is_given_or_numeric(grades, days):
    def order(column):
        return list(trend_orders(pd.DataFrame({"x": column}), {"x": sorted(set(column))})["x"])

    assert order(pd.Categorical(grades, grades, ordered=True)) == grades
    assert order([f"day {day}" for day in days]) == [f"day {day}" for day in sorted(days)]
    for unordered in (grades, pd.Categorical(grades)):
        with pytest.raises(ValueError, match="A trend needs an order"):
            order(unordered)


DAYS = pd.to_datetime(["2023-12-30", "2024-01-02", "2024-02-13"])


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT00:00Z"],
)
def test_dates_are_days(text, layout):
    assert_array_equal(read_column(text([*DAYS.strftime(layout), "?"])), [19721, 19724, 19766, np.nan])


def test_other_ways_to_write_dates(text):
    assert_array_equal(read_column(text(["20231230", "20240102"])), [19721, 19724])
    assert_array_equal(read_column(text(["1970-01-02 18:00+06:00", "3 Jan 1970", "1970-02"])), [1.75, 2, 31])
    assert_array_equal(read_column(text(["Feb-70", "03/1970", "Fri, 2 Jan 1970"])), [31, 59, 1])
    assert_array_equal(read_column(text(["31/12/68", "01/01/70"])), [-366, 0])


@pytest.mark.parametrize("code", ["unknown", "UNK", "-", "?", "NA", "", None])
def test_unknown_subjects_are_missing(text, code):
    assert levels(read_subjects(text(["P1", code, "103b", code]))) == ["P1", None, "103b", None]


@pytest.mark.parametrize("strata", [["none", "low", "high"], ["+", "-"]])
def test_strata_keep_labels_that_are_no_subject(text, strata):
    assert levels(read_subjects(text([*strata, "unknown"]))) == [*strata, None]


@pytest.mark.parametrize(
    "ids",
    [[1, 2, -999, -999], ["P1", "P2", "none", "none"], pd.Categorical(["P1", "P2", "unknown", "unknown"])],
)
def test_a_code_that_would_be_one_subject_is_refused(ids):
    with pytest.raises(ValueError, match="in 2 samples, which looks like a code for missing"):
        read_subjects(pd.Series(ids))


def test_numbered_subjects():
    assert levels(read_subjects(pd.Series([1.0, 2, 9, 9, None]))) == ["1", "2", "9", "9", None]
    assert read_subjects(pd.Series(range(1, 1001))).codes.min() == 0


@pytest.mark.parametrize(
    ("cells", "positions"),
    [
        (["Week 0", "Week 4", "Week 12", "Week 16"], [0, 4, 12, 16]),
        (["Day -3", "day 2", "Day 10"], [-3, 2, 10]),
        (["T-1", "T-2", "T-10"], [1, 2, 10]),
        (["before", "after"], [0, 1]),
    ],
)
def test_labels_of_times_are_ordered(text, cells, positions):
    times = read_times(text(cells * 3), strict=True)
    assert times.positions.tolist() == positions * 3
    assert list(times.ticks.values()) == cells


def test_times_that_are_dates_or_have_a_chosen_order():
    times = read_times(pd.Series(DAYS.strftime("%d/%m/%Y")))
    assert (times.positions.tolist(), times.dates, times.ticks) == ([19721, 19724, 19766], True, {})
    seasons = pd.Series(pd.Categorical(["fall", "spring", None], ["spring", "fall"]))
    assert_array_equal(read_times(seasons).positions, [1, 0, np.nan])


def test_times_without_an_order_serve_only_a_plot():
    visits = pd.Series(["pre", "during", "post"])
    assert read_times(visits).positions.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="have no order"):
        read_times(visits, strict=True)
