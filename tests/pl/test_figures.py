"""What a reader sees: labels, captions and ticks, at the size of a journal's column."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import skda
from skda import pl
from skda._design.model.effects import TYPICAL_FOLD_CHANGE
from skda.pl._effects import set_effect_axis


def column():
    return Figure((3.35, 4.2), layout="constrained").subplots()


@pytest.fixture(scope="module")
def study():
    adata = skda.datasets.make_case_control_study(n_samples=160, n_taxa=40)
    adata.obs["site"] = np.repeat(["north", "south"], 80)
    adata.obs["months"] = np.arange(1.0, 161)
    adata.obs["died"] = [0, 1] * 80
    adata.var["description"] = [rf"Escherichia coli $\bad{{{k}$" for k in range(40)]
    return adata


@pytest.fixture(scope="module")
def tester(study):
    return skda.MultiTaxonTester(variable="group", cohort="site").fit(study)


PLOTS = {
    "volcano": lambda study, tester, taxon, **options: pl.volcano(tester, **options),
    "forest": lambda study, tester, taxon, **options: pl.forest(tester, top=4, **options),
    "heatmap": lambda study, tester, taxon, **options: pl.heatmap(tester, top=4, **options),
    "cohorts": lambda study, tester, taxon, **options: pl.cohort_forest(tester, taxon, **options),
    "box": lambda study, tester, taxon, **options: pl.boxplot(
        study, taxon, "group", tester=tester, **options
    ),
    "quantiles": lambda study, tester, taxon, **options: pl.quantile_curves(study, taxon, "group", **options),
    "series": lambda study, tester, taxon, **options: pl.trajectories(study, taxon, "months", **options),
    "survival": lambda study, tester, taxon, **options: pl.kaplan_meier(
        study, taxon, "Surv(months, died)", **options
    ),
    "scan": lambda study, tester, taxon, **options: pl.heatmap(
        skda.ScanTester().fit(study, study.obs[["months"]]), [taxon], **options
    ),
}


@pytest.mark.parametrize("plot", PLOTS)
def test_labels_from_a_column_stay_text(study, tester, plot):
    ax = PLOTS[plot](study, tester, tester.test()["pvalue"].idxmin(), labels="description", ax=column())
    ax.figure.draw_without_rendering()
    named = [text.get_text() for text in ax.figure.findobj(Text) if "bad" in text.get_text()]
    assert named
    assert all(r"\$\bad{" in text and "it{Escherichia}" in text for text in named)


def test_the_volcanos_names_stay_apart_and_inside(tester):
    ax = pl.volcano(tester, ax=column())
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts[2:]]
    assert len(boxes) == min(6, tester.test()["significant"].sum()) > 2
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_box_plot_carries_the_test_of_its_own_column_only(study, tester):
    taxon = tester.test()["pvalue"].idxmin()
    row = tester.test().loc[taxon]
    effect, low, high = np.exp(row[["effect", "ci_low", "ci_high"]].astype(float))
    caption = pl.boxplot(study, taxon, "group", tester=tester, ax=column()).texts[2].get_text().split()
    numbers = [float(caption[k].strip("),")) for k in (5, 8, 10, 13)]
    assert numbers == pytest.approx([effect, low, high, row["qvalue"]], rel=0.05)
    other = pl.boxplot(study, taxon, "site", tester=tester, ax=column())
    assert not any("q =" in text.get_text() for text in other.texts)


@pytest.mark.parametrize("reach", np.geomspace(1e-4, 60, 14))
@pytest.mark.parametrize("left", [0.1, 1])
def test_an_axis_of_ratios_names_one_and_its_ticks_stay_apart(reach, left):
    ax = column()
    limits = np.exp([-left * reach, reach])
    set_effect_axis(ax, TYPICAL_FOLD_CHANGE, limits)
    ax.tick_params(labelsize="small")
    ax.figure.draw_without_rendering()
    ticks = [tick for tick in ax.get_xticklabels() if limits[0] <= tick.get_position()[0] <= limits[1]]
    assert "1" in [tick.get_text() for tick in ticks]
    assert len(ticks) >= 2
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(ticks, 2))


def test_a_slope_in_large_units_is_drawn_and_named_per_one_step(study):
    adata = study.copy()
    adata.obs["dose"] = np.random.default_rng(0).normal(5000, 300, adata.n_obs)
    tester = skda.MultiTaxonTester(variable="dose").fit(adata)
    taxon = tester.test()["pvalue"].idxmin()
    ax = pl.forest(tester, [taxon], ax=column())
    assert ax.get_title() == "per 100 units of dose"
    assert ax.lines[0].get_xdata() == pytest.approx(np.exp(100 * tester.test()["effect"][taxon]))
