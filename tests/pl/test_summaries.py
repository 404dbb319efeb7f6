"""What the box plot, the trajectories' averages and the heatmap compute."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from skda import pl
from skda._results.names import shorten, wrap

RESULTS = pd.DataFrame(
    {
        "pvalue": [1e-9, 1e-5, 1e-4, 0.5],
        "qvalue": [1e-8, 1e-3, 1e-2, 1.0],
        "significant": [True, True, True, False],
        "effect": [-0.9, 3.0, 0.1, 0.2],
        "ci_low": [-2.0, 1.0, -1.0, -1.0],
        "ci_high": [0.2, np.inf, 1.0, 1.0],
        "effect_status": ["ok", "lower bound", "ok", "ok"],
        "direction": ["up", "up", "mixed", "up"],
    },
    ["median falls", "absent before", "spread", "null"],
)


@pytest.fixture
def ax():
    return Figure().subplots()


def shares(values):
    return pd.DataFrame({"t": values, "rest": 100 - np.asarray(values)})


def texts(items):
    return [item.get_text() for item in items]


def test_the_box_counts_zeros_and_says_the_prevalence(ax):
    metadata = pd.DataFrame({"group": list("aaaaabbbbb")})
    pl.boxplot(shares([0, 0, 0, 10, 90, 0, 10, 20, 30, 40]), "t", "group", metadata=metadata, ax=ax)
    assert texts(ax.texts) == ["40%", "80%", "Prevalence"]
    assert_allclose([ax.lines[k].get_ydata()[0] for k in (1, 3)], [0, 0.2])
    assert_allclose(ax.lines[2].get_ydata()[1:3], [0.1, 0.3])
    assert_allclose(ax.collections[0].get_offsets()[:, 1], [0, 0, 0, 0.1, 0.9])
    assert_allclose(ax.collections[1].get_offsets(), [[0, 0.2]])


def test_boxes_of_two_columns_stand_side_by_side_in_the_order_of_time(ax):
    metadata = pd.DataFrame({"visit": ["Week 12"] * 4 + ["Week 4"] * 4, "arm": list("aabb") * 2})
    pl.boxplot(shares([1, 1, 2, 2, 3, 3, 4, 4]), "t", ["visit", "arm"], metadata=metadata, ax=ax)
    assert texts(ax.get_xticklabels()) == ["Week 4\nn = 4", "Week 12\nn = 4"]
    means = np.vstack([points.get_offsets() for points in ax.collections[1::2]])
    assert_allclose(means, [[-0.2, 0.03], [0.2, 0.04], [0.8, 0.01], [1.2, 0.02]])
    assert texts(ax.get_legend().get_texts())[:2] == ["a", "b"]


def test_a_trajectorys_average_counts_each_subject_once(ax):
    metadata = pd.DataFrame({"who": list("pppqrpqr"), "day": [0] * 5 + [7] * 3})
    pl.trajectories(shares([9, 9, 9, 1, 0, 4, 4, 4]), "t", "day", "who", metadata=metadata, ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [[0, stats.gmean([0.1, 0.02, 0.01]) - 0.01], [7, 0.04]])
    logs = np.log([0.1, 0.02, 0.01])
    high = np.exp(stats.t.interval(0.95, 2, logs.mean(), stats.sem(logs))[1]) - 0.01
    assert ax.collections[-1].get_paths()[0].vertices[:, 1].max() == pytest.approx(high)


@pytest.mark.parametrize(
    "times",
    [["Week 12", "Week 0", "Week 16", "Week 4"], ["20/03/2021", "13/12/2020", "01/04/2021", "15/01/2021"]],
)
def test_times_are_drawn_in_their_true_order(ax, times):
    metadata = pd.DataFrame({"who": "p", "when": times})
    pl.trajectories(shares([3, 1, 4, 2]), "t", "when", "who", metadata=metadata, ax=ax)
    assert_allclose(ax.collections[0].get_segments()[0][:, 1], [0.01, 0.02, 0.03, 0.04])


def test_the_volcano_marks_directions_and_bounds(ax):
    pl.volcano(RESULTS, top=0, ax=ax)
    assert [" ".join(text.split()) for text in texts(ax.get_legend().get_texts())] == [
        "not significant",
        "significant, up",
        "significant, mixed",
        "lower bound: at least this",
        "largest p with q ≤ 0.05",
    ]
    assert_allclose(ax.collections[1].get_offsets(), [[-0.9, 9], [3, 5]])
    assert_allclose(ax.lines[0].get_xydata(), [[3, 5]])
    assert_allclose(ax.lines[-1].get_ydata(), 4)


def test_the_forest_runs_an_open_interval_to_the_edge(ax):
    pl.forest(RESULTS, ax=ax)
    assert_allclose(ax.collections[0].get_segments()[1][:, 0], [1, ax.get_xlim()[1]])
    assert_allclose(ax.lines[0].get_xdata(), [-0.9, np.nan, 0.1, 0.2])
    assert_allclose(ax.lines[1].get_xydata(), [[3, 1]])
    assert texts(ax.get_yticklabels())[2] == "spread (mixed)"


def test_the_heatmap_takes_its_sign_from_the_direction(ax):
    pl.heatmap(RESULTS, RESULTS.index, ax=ax)
    assert_allclose(ax.collections[0].get_array().ravel(), [8, 3, 0, 0])
    assert list(ax.collections[1].get_array().mask.ravel()) == [True, True, False, True]
    assert texts(ax.texts) == ["−0.9", "≥3", "0.1"]


def test_names_break_and_shorten_between_words():
    assert wrap("Faecalibacterium_prausnitzii (ASV 1)", 14) == "Faecalibacterium_\nprausnitzii\n(ASV 1)"
    name = "superpathway of pyrimidine deoxyribonucleotides de novo biosynthesis in bacteria"
    head, tail = shorten(name).split("…")
    assert set(f"{head} {tail}".split()) < set(name.split())
    assert len(shorten("x" * 100)) == 48


@pytest.mark.parametrize("subject", ["who", None])
def test_a_time_series_has_a_panel_per_subject_with_the_exposure_shaded(ax, subject):
    metadata = pd.DataFrame({"who": np.repeat(["p", "q"], 12), "day": range(24)})
    metadata["drug"] = np.where(metadata["day"].isin([3, 4, 18]), "on", "off")
    pl.trajectories(shares(range(24)), "t", "day", subject, "drug", metadata=metadata, ax=ax)
    panels = ax.figure.axes
    assert len(panels) == (2 if subject else 1)
    assert_allclose(np.concatenate([panel.lines[0].get_ydata() for panel in panels]), np.arange(24) / 100)
    spans = [(span.get_x(), span.get_width()) for panel in panels for span in panel.patches]
    assert spans == [(2.5, 2), (17.5, 1)]
