import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import skda
from skda import pl
from skda._results.names import short_names

matplotlib.use("Agg")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def study():
    adata = skda.datasets.make_demo_study(n_subjects=40, n_taxa=40, max_visits=4)
    arms = np.array(["a", "b", "c"])[adata.obs["subject"].cat.codes % 3]
    adata.obs["arm"] = arms
    skda.tl.differential_abundance(adata, "group", subject="subject")
    skda.tl.differential_abundance(adata, "arm", subject="subject", key_added="arms")
    return adata


@pytest.fixture(scope="module")
def tester(study):
    return skda.MultiTaxonTester(variable="group", subject="subject").fit(study)


@pytest.fixture(scope="module")
def taxon(study):
    """One with both zeros and many reads."""
    return (study.varm["skda"]["prevalence"] - 0.7).abs().idxmin()


def points(ax):
    found = np.vstack([c.get_offsets() for c in ax.collections])
    return found[np.lexsort(found.T)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_volcano_draws_the_same_points_from_each_source(study, tester):
    table = tester.test().dropna(subset="pvalue")
    expected = np.column_stack([np.exp(table["effect"].fillna(0)), -np.log10(table["pvalue"])])
    for source in (tester, tester.test(), study):
        ax = Figure().subplots()
        assert pl.volcano(source, ax=ax) is ax
        assert_allclose(points(ax), expected[np.lexsort(expected.T)])


def test_volcano_keeps_a_hit_without_an_effect_and_a_pvalue_of_zero(ax):
    table = pd.DataFrame(
        {"pvalue": [0.0, 0.1, np.nan], "significant": [True, False, False], "effect": [np.nan, 2, np.nan]},
        ["a$\\frac$b", "c", "untested"],
    )
    pl.volcano(table, ax=ax).figure.draw_without_rendering()
    assert_allclose(points(ax), [[2, 1], [0, 307.65]], rtol=1e-4)
    assert legend(ax)[:2] == ["not significant", "significant, no estimate"]
    assert ax.texts[-1].get_text() == r"a\$\frac\$b"


def test_volcano_of_several_levels_shows_the_largest_effect(study, ax):
    table = study.varm["arms"].dropna(subset="pvalue")
    largest = table[["effect[b]", "effect[c]"]].abs().max(axis=1).fillna(0)
    pl.volcano(study, key="arms", ax=ax)
    assert_allclose(np.sort(np.abs(np.log(points(ax)[:, 0]))), np.sort(largest))


def test_forest_shows_both_effects_of_the_top_taxa(tester, ax):
    top = tester.summary(top=4).top
    assert pl.forest(tester, top=4, show="both", ax=ax) is ax
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(top.index.str.replace("_", " "))
    for panel, prefix in zip(ax.figure.axes, ("", "presence_"), strict=True):
        rows = tester.test().loc[top.index]
        ratios = np.exp(rows[[prefix + name for name in ("effect", "ci_low", "ci_high")]].to_numpy())
        assert panel.get_xscale() == "log"
        assert_allclose(panel.lines[0].get_xdata(), ratios[:, 0])
        assert_allclose(panel.collections[0].get_segments()[0][:, 0], ratios[0, 1:])
    alone = pl.forest(tester, top=4, show="presence", ax=Figure().subplots())
    assert alone.get_xlabel() == "Odds ratio of presence"
    assert_allclose(alone.lines[0].get_xdata(), ratios[:, 0])


def test_forest_shows_each_level_or_the_one_asked_for(study, taxon, ax):
    pl.forest(study, [taxon], key="arms", ax=ax)
    assert legend(ax) == ["b", "c"]
    one = pl.forest(study, [taxon], key="arms", level="c", ax=Figure().subplots())
    assert one.get_title() == "c against a"
    assert_allclose(one.lines[0].get_xdata(), np.exp(study.varm["arms_c"].loc[taxon, "effect"]))


def test_qq_pairs_sorted_pvalues_with_uniform_quantiles():
    ax = pl.qq(pd.DataFrame({"pvalue": [0.1, np.nan, 1e-5, 1.0], "significant": False}))
    expected = np.column_stack([-np.log10([0.25, 0.5, 0.75]), [5, 1, 0]])
    assert_allclose(ax.collections[0].get_offsets(), expected)
    plt.close(ax.figure)


def test_quantile_curves_match_metadata_by_id(ax):
    counts = pd.DataFrame({"t": [0, 5, 2, 8, 0], "rest": [10, 5, 8, 2, 0]}, list("vwxyz"))
    metadata = pd.DataFrame({"group": list("bbbaa")}, list("zyxwv"))
    pl.quantile_curves(counts, "t", "group", metadata=metadata, ax=ax)
    assert legend(ax) == ["a (n = 2)", "b (n = 2)"]
    assert_allclose([line.get_ydata()[1:] for line in ax.lines], [[0, 0.5], [0.2, 0.8]])


def test_quantile_curves_cut_a_continuous_variable_into_thirds(ax):
    counts = pd.DataFrame({"t": range(9), "rest": 9})
    pl.quantile_curves(counts, "t", "age", metadata=pd.DataFrame({"age": range(21, 30)}), ax=ax)
    assert legend(ax) == ["21 to 23 (n = 3)", "24 to 26 (n = 3)", "27 to 29 (n = 3)"]


def test_dates_written_as_text_are_cut_into_thirds_too(ax):
    metadata = pd.DataFrame({"date": [f"{day}/03/2021" for day in range(21, 30)]})
    pl.quantile_curves(pd.DataFrame({"t": range(9), "rest": 9}), "t", "date", metadata=metadata, ax=ax)
    assert legend(ax)[0].split() == ["2021-03-21", "to", "2021-03-23", "(n", "=", "3)"]


def test_quantile_curves_follow_the_testers_normalization(study, taxon, ax):
    as_given = skda.MultiTaxonTester(variable="group", subject="subject", normalization="none").fit(study)
    pl.quantile_curves(study, taxon, "group", tester=as_given, ax=ax)
    assert max(line.get_ydata().max() for line in ax.lines) == study.to_df()[taxon].max()


def test_trajectories_join_each_subjects_visits_in_time_order(ax):
    counts = pd.DataFrame({"t": [1, 2, 3, 4], "rest": [9, 8, 7, 6]})
    metadata = pd.DataFrame({"who": list("pqpq"), "day": [7, 0, 1, 5]})
    pl.trajectories(counts, "t", "day", "who", metadata=metadata, ax=ax)
    assert_allclose(ax.collections[0].get_segments(), [[[1, 0.3], [7, 0.1]], [[0, 0.2], [5, 0.4]]])


def test_variance_function_spans_the_fitted_means(study, taxon, ax):
    model = skda.FlexibleQuasiLikelihood("group").fit(study, taxon)
    pl.variance_function(model, study, taxon, ax=ax)
    mean, variance = ax.lines[0].get_data()
    assert_allclose(variance, model.variance(mean))
    binned = ax.collections[0].get_offsets()[:, 0]
    assert mean[0] < binned.min() < binned.max() < mean[-1]


def test_tobit_fit_accounts_for_every_sample(study, taxon, ax):
    model = skda.JointMixtureTobit("group").fit(study, taxon)
    seen, undetected = (sum(bars.datavalues) for bars in pl.tobit_fit(model, ax=ax).containers)
    assert seen == (study.to_df()[taxon] > 0).sum()
    assert seen + undetected + model.structural_zero_proba_.sum() == pytest.approx(study.n_obs, abs=1)
    assert_allclose(ax.lines[1].get_xdata(), np.median(model.log_detection_limit_) / np.log(10))


@pytest.mark.parametrize(
    ("taxon_id", "genus", "name"),
    [
        ("k__Bacteria|g__Dorea|s__Dorea_longicatena", None, "Dorea_longicatena"),
        ("k__Bacteria; f__Lachnospiraceae; g__; s__", None, "Lachnospiraceae"),
        ("k__Bacteria; g__Prevotella; s__copri", None, "Prevotella copri"),
        ("4b5eeb300368260019c1fbc7a3c718fc", None, "4b5eeb30…"),
        ("4b5eeb300368260019c1fbc7a3c718fc", "Dorea", "Dorea (4b5eeb30…)"),
        ("TACGGA" + "T" * 200 + "GGCCAAGG", None, "TACGGA…GGCCAAGG"),
        ("ASV12", "Dorea", "Dorea (ASV12)"),
        ("Dorea longicatena", "Dorea", "Dorea longicatena"),
    ],
)
def test_long_names_become_readable(taxon_id, genus, name):
    assert short_names(pd.DataFrame({"genus": genus} if genus else {}, [taxon_id])) == [name]


def test_names_that_shorten_alike_stay_apart():
    lineages = ["k__Bacteria; f__A; g__uncultured", "k__Bacteria; f__B; g__uncultured"]
    assert short_names(pd.DataFrame(index=lineages)) == ["uncultured [1]", "uncultured [2]"]


def test_wrong_inputs_are_named(study, tester):
    with pytest.raises(TypeError, match="fitted MultiTaxonTester"):
        pl.volcano(study.to_df())
    with pytest.raises(ValueError, match="no results under 'other'"):
        pl.qq(study, key="other")
    with pytest.raises(ValueError, match="Unknown level 'z'"):
        pl.forest(study, key="arms", level="z")
    with pytest.raises(ValueError, match="Unknown taxon 'nope'"):
        pl.forest(tester, ["nope"])
    with pytest.raises(TypeError, match="JointMixtureTobit"):
        pl.tobit_fit(tester)
    with pytest.raises(NotFittedError):
        pl.variance_function(skda.FlexibleQuasiLikelihood())


def test_a_table_of_several_levels_plots_as_its_tester_does():
    study = skda.datasets.make_case_control_study(90, 30)
    study.obs["arm"] = np.resize(["a", "b", "c"], 90)
    tester = skda.MultiTaxonTester(variable="arm").fit(study)
    from_table, from_tester = (
        np.concatenate(
            [points.get_offsets() for points in skda.pl.volcano(source, ax=Figure().subplots()).collections]
        )
        for source in (tester.test(), tester)
    )
    assert np.any(from_tester[:, 0] != 0)
    np.testing.assert_array_equal(from_table, from_tester)
