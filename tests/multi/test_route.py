"""No job of a run depends on another, or on how a part of the samples would be read alone."""

import sys
from traceback import walk_stack

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import DesignWarning, FlexibleQuasiLikelihood, MultiTaxonTester
from skda._methods.quasi import model


def study(n, seed=0, **columns):
    rng = np.random.default_rng(seed)
    metadata = pd.DataFrame(columns, [f"s{k}" for k in range(n)])
    means = np.exp(rng.normal(2, 1, 12) + rng.normal(size=(n, 12)))
    return pd.DataFrame(rng.poisson(means), metadata.index).add_prefix("t"), metadata


def pvalues(table, metadata, which, **options):
    tester = MultiTaxonTester(mutually_adjusted=False, **options).fit(table, metadata=metadata)
    return tester.test(variable=which)["pvalue"]


def test_a_variable_of_a_series_does_not_depend_on_those_before_it():
    rng = np.random.default_rng(1)
    who, day = np.divmod(np.arange(72), 18)
    site = np.where(who < 2, "x", "y")
    table, metadata = study(72, who=who.astype(str), day=day, site=site, diet=rng.choice(["a", "b"], 72))
    metadata.loc[metadata.index[::9], "site"] = "y"
    design = {"subject": "who", "time": "day"}
    for name in ("site", "diet"):
        alone = pvalues(table, metadata, name, variable=name, **design)
        for order in (["site", "diet"], ["diet", "site"]):
            assert_allclose(pvalues(table, metadata, name, variable=order, **design), alone, rtol=1e-9)


def test_a_variable_does_not_take_the_settings_of_an_interaction_before_it():
    rng = np.random.default_rng(2)
    a, b = rng.choice(["no", "yes"], (2, 80))
    table, metadata = study(80, a=a, b=b, dose=rng.normal(size=80))
    options = {"estimator": FlexibleQuasiLikelihood(), "covariates": ["a", "b"]}
    alone = pvalues(table, metadata, "dose", variable="dose", **options)
    assert_allclose(pvalues(table, metadata, "dose", variable=["a:b", "dose"], **options), alone, rtol=1e-9)


def test_a_subset_without_events_is_not_read_as_all_events():
    rng = np.random.default_rng(3)
    status = np.r_[rng.choice([1, 2], 40), np.ones(40, int)]
    table, metadata = study(80, months=rng.integers(1, 60, 80), status=status, arm=np.repeat(["a", "b"], 40))
    with pytest.warns(DesignWarning, match="arm = b was not tested.*has no events"):
        tester = MultiTaxonTester(variable="Surv(months, status)", by="arm").fit(table, metadata=metadata)
    assert tester.subsets_ == ["a"]


def test_the_order_of_day_and_month_is_read_from_all_subsets():
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.r_[np.arange(30) % 12 + 60 * (np.arange(30) // 12), 12:42], "D"
    )
    table, metadata = study(60, date=dates, arm=np.repeat(["a", "b"], 30))
    as_text = metadata.assign(date=dates.strftime("%d/%m/%Y"))
    fits = [
        MultiTaxonTester(variable="date", by="arm").fit(table, metadata=each) for each in (metadata, as_text)
    ]
    assert_allclose(*(fit.associations()["pvalue"] for fit in fits))


@pytest.mark.parametrize("levels_of_second", ["abc", "bc"])
def test_any_difference_over_cohorts_does_not_depend_on_the_reference(levels_of_second):
    stage = np.r_[np.resize(list("abc"), 45), np.resize(list(levels_of_second), 45)]
    table, metadata = study(90, stage=stage, site=np.repeat(["x", "y"], 45))
    table.loc[stage == "c", "t0"] *= 6
    tests = [
        MultiTaxonTester(variable="stage", cohort="site", reference=level)
        .fit(table, metadata=metadata)
        .test()
        for level in "abc"
    ]
    columns = ["pvalue", "common_pvalue", "worst_leave_one_out_pvalue"]
    assert tests[0]["common_pvalue"].idxmin() == "t0"
    for other in tests[1:]:
        assert_allclose(other[columns], tests[0][columns], rtol=1e-5)


def test_one_taxon_and_a_table_reach_a_kernel_by_the_same_short_route(monkeypatch):
    routes = []
    kernel = model.fit_quasi

    def recording(*arguments):
        frames = [frame for frame, _ in walk_stack(sys._getframe(1))]
        names = [frame.f_code.co_name for frame in frames if frame.f_globals["__name__"].startswith("skda.")]
        routes.append(names[::-1])
        return kernel(*arguments)

    monkeypatch.setattr(model, "fit_quasi", recording)
    table, metadata = study(40, group=np.resize(["a", "b"], 40))
    MultiTaxonTester(FlexibleQuasiLikelihood(), variable="group").fit(table, metadata=metadata)
    of_table = routes[0]
    routes.clear()
    FlexibleQuasiLikelihood().fit(metadata, table["t0"])
    assert routes[0] == of_table
    assert of_table[:3] == ["fit", "run_jobs", "test_chunk"]
    assert len(of_table) <= 7
