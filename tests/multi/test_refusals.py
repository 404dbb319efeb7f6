"""What counts as evidence of unnamed structure, and whether the advice of a refusal works."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import StandardScaler

from skda import MultiTaxonTester, ScanTester, check_calibration


def sheet(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis([f"s{k}" for k in range(len(frame))])


def fit(table, frame, **options):
    return MultiTaxonTester(**{"variable": "x"} | options).fit(table, metadata=frame)


def refusal(table, frame, **options):
    with pytest.raises(ValueError, match="are not independent") as caught:
        fit(table, frame, **options)
    assert "ignore_columns=[" in str(caught.value)
    return str(caught.value)


def shifts_by(groups, n_taxa=20, spread=2.5):
    return dict(enumerate(np.random.default_rng(1).normal(0, spread, (n_taxa, groups.max() + 1))[:, groups]))


@pytest.fixture
def cages(simulate):
    cage = np.arange(96) // 6
    frame = sheet(x=cage % 2, cage=cage, site=np.where(cage < 8, "a", "b"), mouse=np.arange(96) // 2)
    return simulate(frame, alike="cage"), frame


@pytest.mark.parametrize(
    "options", [{}, {"subject": "mouse"}, {"strata": "site"}, {"by": "site"}, {"cohort": "site"}], ids=str
)
def test_ignored_columns_are_as_good_as_absent(options, cages):
    table, frame = cages
    frame = frame if "subject" in options else frame.drop(columns="mouse")
    assert "ignore_columns=['cage']" in refusal(table, frame, **options)
    pd.testing.assert_frame_equal(
        fit(table, frame, ignore_columns="cage", **options).associations(),
        fit(table, frame.drop(columns="cage"), **options).associations(),
    )


def test_a_refusal_lists_every_column_that_has_to_be_ignored(cages):
    table, frame = cages
    assert "ignore_columns=['cage', 'mouse']" in refusal(table, frame)
    assert "ignore_columns=['site', 'cage', 'mouse']" in refusal(table, frame, ignore_columns="site")
    fit(table, frame, ignore_columns=["cage", "mouse"])


def test_scans_and_calibration_ignore_columns_too(cages):
    table, frame = cages
    with pytest.raises(ValueError, match="ignore_columns"):
        ScanTester().fit(table, frame[["x"]], metadata=frame)
    ignored = ["cage", "mouse"]
    pd.testing.assert_frame_equal(
        ScanTester(ignore_columns=ignored).fit(table, frame[["x"]], metadata=frame).test(),
        ScanTester().fit(table, frame[["x"]]).test(),
    )
    ignoring, without = (
        check_calibration(tester, table, metadata=metadata, n_permutations=2, random_state=0).pvalues
        for tester, metadata in [
            (MultiTaxonTester(variable="x", ignore_columns=ignored), frame),
            (MultiTaxonTester(variable="x"), frame[["x"]]),
        ]
    )
    assert_array_equal(ignoring, without)


def test_a_transformer_does_not_see_ignored_columns(cages):
    table, frame = cages
    frame = frame[["x", "cage"]].assign(age=np.random.default_rng(0).random(96))
    ignoring = fit(table, frame, covariates=StandardScaler(), ignore_columns="cage")
    assert_array_equal(
        ignoring.pvalues_, fit(table, frame[["x", "age"]], covariates=StandardScaler()).pvalues_
    )


@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"subject": False}], ids=str)
def test_an_unknown_column_to_ignore_is_named(options, cages):
    with pytest.raises(ValueError, match=r"^Unknown ignore_columns column 'pen'. The columns are 'x'"):
        fit(*cages, ignore_columns=["cage", "pen"], **options)


@pytest.mark.parametrize(
    "options",
    [{"subject": "plot"}, {"subject": "plot", "covariates": "date"}, {"covariates": "C(date)"}],
    ids=str,
)
def test_the_cells_of_the_design_and_a_running_number_are_no_evidence(options, simulate):
    date, x, plot = np.unravel_index(np.arange(120), (5, 2, 12))
    frame = sheet(x=x, date=[f"d{k}" for k in date], plot=plot)
    table = simulate(frame, shifts_by(2 * date + x))
    more = frame.assign(cell=frame["date"] + frame["x"].astype(str), number=np.arange(120))
    assert_array_equal(fit(table, more, **options).pvalues_, fit(table, frame, **options).pvalues_)


def test_plots_are_evidence_though_block_and_treatment_determine_them(simulate):
    block, x, _ = np.unravel_index(np.arange(96), (8, 2, 6))
    frame = sheet(x=x, block=block, plot=2 * block + x)
    assert "subject='plot'" in refusal(simulate(frame, alike="plot"), frame, strata="block")


@pytest.mark.parametrize("error", [0, 0.01, 0.1])
def test_a_restated_variable_is_no_evidence(error, simulate):
    rng = np.random.default_rng(0)
    x = rng.random(150)
    frame = sheet(x=x, again=x + rng.normal(0, error, 150), band=[f"b{k}" for k in (12 * x).astype(int)])
    table = simulate(frame, {k: 3 * np.sin(20 * x + k) for k in range(20)})
    assert_array_equal(fit(table, frame).pvalues_, fit(table, frame[["x"]]).pvalues_)


@pytest.mark.parametrize("change", [0, 0.001, 0.03])
def test_subjects_are_evidence_though_a_number_tells_them_apart(change, simulate):
    rng = np.random.default_rng(0)
    who = np.arange(96) // 8
    frame = sheet(x=rng.random(12)[who] + rng.normal(0, change, 96), who=[f"p{k}" for k in who])
    assert "subject='who'" in refusal(simulate(frame, alike="who"), frame)


def test_a_crossed_column_is_not_advised_as_the_subject(simulate):
    kind = np.arange(240) % 8
    frame = sheet(x=np.random.default_rng(0).random(240) < 0.2 + 0.6 * (kind % 2), kind=kind.astype(str))
    frame = frame.rename(columns={"kind": "gut type"})
    table = simulate(frame, shifts_by(kind))
    message = refusal(table, frame)
    assert "subject" not in message
    assert "Only you can know" in message
    assert "add 'C(`gut type`)' to covariates" in message
    assert not fit(table, frame, covariates="C(`gut type`)").test()["significant"].any()


def test_a_column_that_splits_named_subjects_is_not_advised_as_the_subject(simulate):
    plot, date = np.unravel_index(np.arange(192), (12, 16))
    frame = sheet(x=date % 2, plot=plot, date=[f"d{k}" for k in date])
    message = refusal(simulate(frame, shifts_by(date)), frame, subject="plot")
    assert "subject=" not in message
    assert "covariates" not in message


@pytest.mark.parametrize("runs", [2, 6])
def test_a_run_that_cuts_across_subjects_is_refused_if_it_follows_the_variable(runs, simulate):
    rng = np.random.default_rng(0)
    who = np.arange(160) // 4
    side = rng.random(160) < np.where(who % 2, 0.8, 0.2)
    run = 2 * rng.integers(runs // 2, size=160) + side
    frame = sheet(x=who % 2, who=who, run=[f"r{k}" for k in run])
    table = simulate(frame, shifts_by(run, 6), alike="who")
    assert "add 'C(run)' to covariates" in refusal(table, frame, subject="who")
    assert not fit(table, frame, subject="who", covariates="C(run)").test()["significant"].any()
    fit(table, frame.assign(x=who // 2 % 2), subject="who")


def test_a_position_is_advised_as_coordinates_which_then_account_for_it(simulate):
    rng = np.random.default_rng(3)
    east, north = rng.random((2, 150)) * [[1], [0.02]]
    smooth = np.linalg.cholesky(np.exp(-np.hypot(east - east[:, None], north - north[:, None]) / 0.05))
    x, elevation, *taxa = (smooth @ rng.normal(size=(150, 22))).T
    site = [f"site{k}" for k in (16 * east).astype(int)]
    frame = sheet(x=x, east=east, north=north)
    table = simulate(frame, {k: 3 * shift for k, shift in enumerate(taxa)})
    assert "any other axis with coordinates" in refusal(table, frame)
    fit(table, frame.assign(site=site, elevation=elevation), coordinates=["east", "north"])


def test_subplots_are_named_by_their_plot_and_treatment(simulate):
    plot, x, _ = np.unravel_index(np.arange(96), (8, 2, 6))
    frame = sheet(x=np.where(x, "mown", "grazed"), plot=plot, subplot=2 * plot + x)
    table = simulate(frame, alike="subplot")
    without = fit(table, frame[["x", "plot"]], subject=["plot", "x"])
    assert without.design_.n_subjects == 16
    assert_array_equal(without.pvalues_, fit(table, frame, subject=["plot", "subplot"]).pvalues_)


def test_a_column_that_cuts_across_outer_units_is_not_advised_as_a_unit(simulate):
    plot, x, core = np.unravel_index(np.arange(144), (6, 2, 12))
    frame = sheet(x=x, plot=plot, core=core + 12 * x, **{"tray number": 2 * core + x})
    message = refusal(simulate(frame, alike="tray number"), frame, subject=["plot", "core"])
    assert "subject=" not in message
