import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skda
from skda import DesignWarning, MultiTaxonTester


@pytest.mark.parametrize("covariates", [["age", "sex"], "bs(age, df=3) + sex"])
def test_missing_covariates_drop_samples_counted_by_group(run, counts, meta, covariates):
    lost = ["s00", "s03", "s04"]
    expected = run(counts.drop(lost), meta.drop(lost), covariates=covariates)
    meta = meta.convert_dtypes()
    meta.loc[["s00", "s03"], "age"] = pd.NA
    meta.loc[["s03", "s04"], "sex"] = [pd.NA, " "]
    with pytest.warns(DesignWarning, match="Dropped 3 samples with missing values") as caught:
        found = run(counts, meta, covariates=covariates)
    assert len(caught) == 1
    assert "age (1 in control, 1 in treated); sex (2 in treated)" in found.text
    assert_array_equal(found.numbers, expected.numbers)


@pytest.mark.parametrize("column", ["group", "subject"])
def test_a_missing_label_drops_its_sample(run, counts, meta, column):
    meta.loc["s00", column] = None
    with pytest.warns(DesignWarning, match=f"Dropped 1 sample with missing values: {column}"):
        assert "71 samples from 24 subjects" in run(counts, meta, subject="subject").text


def test_losing_a_whole_level_raises(run, counts, meta):
    meta.loc[meta["arm"] == "b", "age"] = np.nan
    with pytest.raises(ValueError, match=r"Level 'b' of 'arm' loses all its samples.*age \(24 in b\)"):
        run(counts, meta, "arm", covariates=["age"])


def test_unused_columns_are_ignored(run, counts, meta):
    messy = meta.assign(bmi=np.nan, note=None, ratio=np.inf, barcode=meta.index)
    assert_array_equal(run(counts, messy).numbers, run(counts, meta).numbers)


def test_an_infinite_covariate_is_named(run, counts, meta):
    meta.loc["s09", "age"] = np.inf
    with pytest.raises(ValueError, match="'age' is infinite in samples 's09'"):
        run(counts, meta, covariates=["age"])


@pytest.mark.parametrize(
    ("variable", "covariates", "named"),
    [
        ("group", ["age", "site", "sex"], "'site':"),
        ("arm", ["age", "in c"], "'in c':"),
        ("age", ["day", "sex", "total"], "'day', 'total':"),
    ],
)
def test_a_covariate_aliased_with_the_variable_is_named(run, counts, meta, variable, covariates, named):
    meta["site"], meta["in c"] = meta["group"].str[0], meta["arm"] == "c"
    meta["total"] = 365 * meta["age"] + meta["day"]
    with pytest.raises(ValueError, match=f"'{variable}' cannot be told apart from {named}"):
        run(counts, meta, variable, covariates=covariates)


def test_other_aliased_covariates_are_dropped_with_one_warning(run, counts, meta):
    meta = meta.assign(months=12 * meta["age"], year=2020, country="NZ")
    with pytest.warns(DesignWarning, match="'months', 'year', 'country' are constant or follow") as caught:
        found = run(counts, meta, covariates=["age", "months", "year", "country"])
    assert len(caught) == 1
    assert "'months', 'year', 'country' left out" in found.text
    assert_allclose(found.numbers, run(counts, meta, covariates=["age"]).numbers)


def dates(day):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(day, unit="D")


UNITS = {
    "seconds since 1970": lambda day: 1.6e9 + 86400 * day,
    "nanoseconds": lambda day: (1.6e18 + 86400e9 * day).astype("int64"),
    "tiny": lambda day: 1e-12 * day,
    "datetime": dates,
    "time zone": lambda day: dates(day).dt.tz_localize("Asia/Tokyo"),
    "date objects": lambda day: dates(day).dt.date,
    "timedelta": lambda day: pd.to_timedelta(day, unit="D"),
}


def test_units_and_offsets_change_nothing(run, counts, meta):
    design = {"covariates": ["day"], "subject": "subject"}
    expected = run(counts, meta, **design).numbers
    for unit, convert in UNITS.items():
        found = run(counts, meta.assign(day=convert(meta["day"])), **design)
        assert_allclose(found.numbers, expected, rtol=1e-5, err_msg=unit)


@pytest.mark.parametrize(
    ("variable", "covariates"),
    [
        ("day", None),
        ("group:day", None),
        ("group", "bs(day, df=4)"),
        ("group", "group * day"),
        ("group", "group * day + I(day**2)"),
    ],
)
def test_units_and_offsets_change_no_pvalue_of_a_formula(method, counts, meta, variable, covariates):
    tester = MultiTaxonTester(method(), variable=variable, covariates=covariates, subject="subject")
    expected = tester.fit(counts, metadata=meta).pvalues_
    seconds = meta.assign(day=UNITS["seconds since 1970"](meta["day"]))
    assert_allclose(tester.fit(counts, metadata=seconds).pvalues_, expected, rtol=1e-4)


def test_a_confounder_is_adjusted_for(run, counts, meta):
    meta["score"] = (meta["group"] == "treated") + np.random.default_rng(0).normal(0, 0.5, 72)
    assert run(counts, meta, "score").row["pvalue"] < 0.005
    assert run(counts, meta, "score", covariates=["group"]).row["pvalue"] > 0.05


def test_a_frame_brings_its_other_columns_and_an_anndata_does_not(method, adata, counts, meta):
    model = method("group").fit(meta[["age", "subject", "group"]], counts["t0"], subject="subject")
    assert list(model.design_.coding) == ["group", "age"]
    assert list(method("group").fit(adata, "t0").design_.coding) == ["group"]


def test_array_columns_are_chosen_by_number(method, counts, meta):
    X = np.column_stack([meta["day"], meta["age"], meta["group"] == "treated"])
    found = method(2, covariates=[1]).fit(X, counts["t0"]).test().pvalue
    assert_allclose(found, method("group").fit(meta[["group", "age"]], counts["t0"]).test().pvalue, rtol=1e-6)


def test_depth_that_follows_the_variable_exactly_warns(method, counts, meta):
    with pytest.warns(DesignWarning, match="Depth differs over twofold with group"):
        method().fit(meta["group"], counts["t0"], depth=np.where(meta["group"] == "treated", 9000, 3000))


@pytest.mark.parametrize(
    ("variable", "covariates"), [("group", ["age", "sex", "day"]), ("antibiotics", None)]
)
def test_a_clean_study_gives_no_warning(method, recwarn, variable, covariates):
    study = skda.datasets.make_demo_study(30, 40)
    MultiTaxonTester(method(), variable=variable, covariates=covariates, subject="subject").fit(
        study
    ).summary()
    assert not recwarn.list


def test_each_cause_warns_once_however_many_taxa_and_levels(run, counts, meta):
    counts.loc["s01"] = 0
    meta = meta.assign(age=meta["age"].mask(meta.index == "s20"), year=2020)
    with pytest.warns(DesignWarning) as caught:
        run(counts, meta, "arm", covariates=["age", "year"], subject="subject")
    assert len({str(warning.message) for warning in caught}) == len(caught) == 3


def test_a_failed_refit_leaves_the_last_fit_whole(method, counts, meta):
    model = method("group").fit(meta[["group", "age"]], counts["t0"])
    tester = MultiTaxonTester(method()).fit(counts, meta["group"])
    before = dict(vars(model)), dict(vars(tester))
    with pytest.raises(ValueError, match="told apart"):
        model.fit(meta[["group", "sex", "subject"]], counts["t1"])
    with pytest.raises(ValueError, match="No taxon could be tested"):
        tester.fit(counts.iloc[:, :3] * 0 + 1, meta["arm"])
    for estimator, attributes in zip((model, tester), before, strict=True):
        assert vars(estimator).keys() == attributes.keys()
        assert all(getattr(estimator, name) is value for name, value in attributes.items())
