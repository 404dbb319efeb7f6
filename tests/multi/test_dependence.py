"""Unnamed structure, nested units and time series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skda import DesignWarning, MultiTaxonTester, check_calibration


def drifting(rng, n, columns, rho=0.9):
    noise = rng.normal(size=(n + 100, columns))
    return lfilter([(1 - rho**2) ** 0.5], [1, -rho], noise, axis=0)[100:]


def sheet(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis([f"s{k}" for k in range(len(frame))])


@pytest.fixture
def series(simulate):
    """Subjects whose taxa and whose `x` drift, each on its own. The first taxon may follow `x`."""

    def make(subjects=1, visits=100, seed=0, effect=0.0, n_taxa=30):
        rng = np.random.default_rng(seed)
        n = subjects * visits
        frame = sheet(
            x=drifting(rng, visits, subjects).T.ravel(),
            day=np.tile(np.cumsum(rng.integers(1, 9, visits)), subjects),
            who=[f"p{k // visits}" for k in range(n)],
        )
        shifts = dict(enumerate(drifting(rng, n, n_taxa).T))
        if effect:
            shifts[0] = effect * frame["x"]
        return simulate(frame, shifts, n_taxa=n_taxa, seed=seed), frame

    return make


def fit(table, frame, method=None, **options):
    tester = MultiTaxonTester(method and method(), **{"variable": "x"} | options)
    return tester.fit(table, metadata=frame)


@pytest.mark.parametrize("subjects", [3, 4, 6, 9, 10, 25])
def test_unnamed_subjects_are_refused_however_few(subjects, simulate):
    who = np.arange(subjects * 8) // 8
    frame = sheet(
        x=who % 2, who=[f"p{k}" for k in who], age=20.5 + who * 7 % 11, plate=np.arange(len(who)) % 5
    )
    with pytest.raises(ValueError, match=r"The column 'who'.*subject='who'.*ignore_columns=\['who'"):
        fit(simulate(frame, alike="who"), frame)


@pytest.mark.parametrize("spell", [lambda days: days, lambda days: days.dt.strftime("%Y-%m-%d")])
@pytest.mark.parametrize("covariates", [None, ["day"]])
def test_an_unnamed_order_is_refused(spell, covariates, series):
    table, frame = series()
    frame["day"] = spell(pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["day"], unit="D"))
    with pytest.raises(ValueError, match=r"The column 'day'.*time='day'"):
        fit(table, frame, covariates=covariates)


def test_series_of_unnamed_subjects_are_refused(series):
    table, frame = series(3, 50)
    with pytest.raises(ValueError, match="subject='who' and time='day'"):
        fit(table, frame, strata="who")


def test_naming_the_time_does_not_hide_subjects(simulate):
    who = np.arange(96) // 6
    frame = sheet(x=who % 2, who=who, visit=np.arange(96) % 6)
    with pytest.raises(ValueError, match="subject='who'"):
        fit(simulate(frame, alike="who"), frame, time="visit")


def test_a_split_plot_trial_is_refused_for_its_plots(simulate):
    block, x, date = np.unravel_index(np.arange(96), (8, 2, 6))
    frame = sheet(
        x=x,
        block=block,
        date=date,
        plot=block * 2 + x,
        cell=[f"{a}-{b}" for a, b in zip(x, date, strict=True)],
    )
    seasons = np.random.default_rng(1).normal(0, 2.5, (20, 6))
    table = simulate(frame, dict(enumerate(seasons[:, date])), alike="plot")
    with pytest.raises(ValueError, match="The column 'plot'"):
        fit(table, frame)
    assert fit(table, frame, subject="plot", strata="block").design_.n_subjects == 16


def test_cages_above_named_mice_are_refused(simulate):
    cage, mouse, day = np.unravel_index(np.arange(80), (10, 4, 2))
    frame = sheet(x=cage % 2, cage=cage, mouse=cage * 4 + mouse, day=day)
    with pytest.raises(ValueError, match=r"subject=\['cage', 'mouse'\]"):
        fit(simulate(frame, alike="cage"), frame, subject="mouse")
    with pytest.raises(ValueError, match="how they change with 'day'"):
        fit(simulate(frame, alike=["cage", "day"]), frame, variable="day", subject="mouse")
    fit(simulate(frame, alike="cage"), frame, variable="day", subject="mouse")


@pytest.mark.filterwarnings("error")
def test_harmless_columns_change_nothing(simulate):
    rng, n = np.random.default_rng(0), 150
    x = np.arange(n) % 2
    severity = x * rng.integers(1, 30, n)
    frame = sheet(
        x=x,
        copy=np.where(x, "ill", "well"),
        severity=severity,
        treatment=np.where(x * rng.integers(2, size=n), "steroids", None),
        recruited=np.argsort(np.argsort(x + rng.random(n))),
        family=np.arange(n) // 2,
        notes=[[k] for k in range(n)],
        doubtful=rng.choice(["1,234", "1.5", "03/04/2020", "-999", "Yes", "yes "], n),
        empty=np.nan,
    )
    table = simulate(frame, dict.fromkeys(range(8), severity / 12), alike="family")
    assert_allclose(fit(table, frame).pvalues_, fit(table, frame[["x"]]).pvalues_)


@pytest.mark.parametrize("cages", [2, 3, 5, 9, 10, 16])
def test_cages_are_the_unit_if_they_drift(cages, simulate, recwarn):
    cage, mouse, x = np.unravel_index(np.arange(cages * 10), (cages, 5, 2))
    frame = sheet(x=x, cage=cage, mouse=mouse)
    steady = fit(simulate(frame, alike="cage"), frame, subject=["cage", "mouse"]).design_
    assert (steady.subject, steady.strata) == ("mouse", "cage")
    assert not recwarn
    adrift = fit(simulate(frame, alike=["cage", "x"]), frame, subject=["cage", "mouse"]).design_
    assert (adrift.subject, adrift.strata) == ("cage", "")
    warned = any("hardly possible" in str(each.message) for each in recwarn if each.category is DesignWarning)
    assert warned == (cages < 8)


def test_cages_are_the_unit_if_a_genotype_acts_differently_in_each(simulate):
    cage, x, mouse = np.unravel_index(np.arange(80), (10, 2, 4))
    frame = sheet(x=x, cage=cage, mouse=x * 4 + mouse)
    assert fit(simulate(frame, alike="cage"), frame, subject=["cage", "mouse"]).design_.subject == "mouse"
    assert (
        fit(simulate(frame, alike=["cage", "x"]), frame, subject=["cage", "mouse"]).design_.subject == "cage"
    )


@pytest.mark.parametrize("subjects", [1, 3])
def test_a_series_holds_its_level_and_finds_an_effect(subjects, method, series):
    found = []
    for seed in range(4):
        table, frame = series(subjects, 120 // subjects, seed, effect=1.5)
        found.append(fit(table, frame, method, subject="who", time="day").test())
    null = pd.concat([result.iloc[1:-1] for result in found])
    assert (null["pvalue"] < 0.05).mean() < 0.09
    assert ((null["effect"] / null["se"]).abs() > 1.96).mean() < 0.17
    assert np.median([result.loc["t0", "pvalue"] for result in found]) < 0.03


def test_without_its_time_a_series_fails_that_test(series):
    pvalues = [fit(*series(1, 120, seed), subject=False).pvalues_ for seed in range(4)]
    assert np.mean(np.array(pvalues) < 0.05) > 0.2


def test_only_the_order_of_a_series_and_its_spacing_count(series):
    table, frame = series(2, 40)
    frame["day"] //= 10  # ties
    expected = fit(table, frame, subject="who", time="day").pvalues_
    order = np.random.default_rng(0).permutation(80)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * frame["day"], unit="D")
    other = frame.assign(day=dates, who=frame["who"].map({"p0": "z", "p1": "a"}))
    found = fit(table.iloc[order, ::-1], other.iloc[order], subject="who", time="day").pvalues_
    assert_allclose(found[::-1], expected, rtol=1e-5)


def test_time_counts_for_less_as_subjects_grow_many(series):
    """Power does not fall on the way, and in the end time changes nothing."""
    pvalues = []
    for subjects in (6, 9, 12, 15, 18, 21):
        table, frame = series(subjects, 16, effect=1.0, n_taxa=10)
        pvalues.append(fit(table, frame, subject="who", time="day").pvalues_)
    assert max(each[0] for each in pvalues) < 0.005
    assert_allclose(pvalues[-1], fit(table, frame, subject="who").pvalues_)


@pytest.mark.parametrize("subject", [["cage", "mouse"], "cage"])
def test_the_mice_of_a_cage_are_not_one_series(subject, simulate):
    cage, mouse, day = np.unravel_index(np.arange(96), (6, 2, 8))
    frame = sheet(x=mouse, cage=cage, mouse=mouse, day=day)
    table = simulate(frame, alike=["cage", "mouse"])
    assert_allclose(
        fit(table, frame, subject=subject, time="day").pvalues_, fit(table, frame, subject=subject).pvalues_
    )


def test_a_shared_season_is_no_association(simulate):
    rng, week = np.random.default_rng(0), np.arange(104)
    frame = sheet(x=np.sin(week * np.pi / 13) + rng.normal(0, 0.3, 104), week=week)
    table = simulate(frame, {k: np.sin(week * np.pi / 13 + rng.uniform(0, 7)) for k in range(15)}, n_taxa=40)
    assert not fit(table, frame, time="week").test()["significant"].any()
    assert fit(table, frame, subject=False).test()["significant"].sum() > 8


def test_the_check_of_calibration_keeps_a_series_drifting(series):
    table, frame = series(effect=1.5)
    timed = check_calibration(
        MultiTaxonTester(variable="x", time="day"), table, metadata=frame, n_permutations=8
    )
    assert timed.scheme == "x in time"
    assert not timed.inflated
    untimed = MultiTaxonTester(variable="x", subject=False)
    assert check_calibration(untimed, table, metadata=frame, time="day", n_permutations=8).inflated


def test_the_check_of_calibration_moves_times_with_their_events_within_subsets(people, simulate, monkeypatch):
    rng = np.random.default_rng(0)
    people = people.assign(months=rng.permutation(120) + 1.0, died=rng.integers(2, size=120))
    table, seen, fit_tester = simulate(people), [], MultiTaxonTester.fit

    def spy(tester, X, y=None, *, metadata):
        seen.append(metadata)
        return fit_tester(tester, X, y, metadata=metadata)

    monkeypatch.setattr(MultiTaxonTester, "fit", spy)
    tester = MultiTaxonTester(variable="Surv(months, died)", by="case")
    report = check_calibration(tester, table, metadata=people, n_permutations=2)
    assert report.scheme == "months and died among samples, in each case"
    real, *drawn = (frame[["months", "died", "case"]] for frame in seen)
    for frame in drawn:
        assert not frame["months"].equals(real["months"])
        assert (
            frame.sort_values("months").to_numpy().tolist() == real.sort_values("months").to_numpy().tolist()
        )
