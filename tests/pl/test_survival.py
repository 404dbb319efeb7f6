import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import skda
from skda._results.survival import abundance_groups, survival_curves


@pytest.mark.parametrize("seed", range(5))
def test_curves_and_bands_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(1, 12, 40).astype(float)
    events = rng.random(40) < 0.6
    (curve,) = survival_curves(times, events, pd.Categorical(["all"] * 40)).values()
    expected = stats.ecdf(stats.CensoredData.right_censored(times, ~events)).sf
    assert_allclose(curve["survival"], expected.evaluate(curve["time"]), atol=1e-12)
    assert curve["at_risk"].tolist() == [(times >= time).sum() for time in curve["time"]]
    inner = curve[curve["survival"].between(0, 1, "neither")]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        band = expected.confidence_interval(method="log-log")
    assert_allclose(inner["low"], band.low.evaluate(inner["time"]))
    assert_allclose(inner["high"], band.high.evaluate(inner["time"]))


def test_a_group_without_events_stays_at_one():
    (curve,) = survival_curves(np.array([0.0, 2.0]), np.zeros(2, bool), pd.Categorical(["a", "a"])).values()
    assert_allclose(curve[["survival", "low", "high"]], 1)


@pytest.mark.parametrize(
    ("values", "groups"),
    [([0, 1, 2, 3], "absent low low high"), ([0, 2, 2], "absent present present"), ([0, 0], "absent absent")],
)
def test_carriers_are_split_at_their_median(values, groups):
    assert list(abundance_groups(np.array(values))) == groups.split()


def test_the_plot_has_the_testers_samples_and_counts_those_at_risk():
    study = skda.datasets.make_case_control_study(n_samples=80, n_taxa=20)
    study.obs["months"] = np.arange(80.0)
    study.obs["status"] = np.resize(["alive", "dead", "dead"], 80)
    variable = "Surv(months, status == 'dead')"
    tester = skda.MultiTaxonTester(variable=variable, by="group").fit(study)
    taxon = (tester.test()["prevalence"] - 0.6).abs().idxmin()
    ax = skda.pl.kaplan_meier(study, taxon, tester=tester, subset="treated", ax=Figure().subplots())
    lacking = study.obs[(study.obs["group"] == "treated") & (study.to_df()[taxon] == 0)]
    deaths = (lacking["status"] == "dead").sum()
    assert ax.get_legend().get_texts()[0].get_text() == f"absent: n = {len(lacking)}, {deaths} events"
    at_risk = [text.get_text() for text in ax.texts[3 : 3 + len(ax.get_xticks())]]
    assert at_risk == [str((lacking["months"] >= tick).sum()) for tick in ax.get_xticks()]
    row = tester.test(subset="treated").loc[taxon]
    assert (
        ax.texts[0]
        .get_text()
        .startswith(f"Hazard ratio per SD of log abundance: {np.exp(row['effect']):.2g}")
    )
    assert ax.texts[0].get_text().endswith(f"q = {row['qvalue']:.2g}")
    alone = study[study.obs["group"] == "treated"]
    without_tester = skda.pl.kaplan_meier(alone, taxon, variable, ax=Figure().subplots())
    assert_allclose(without_tester.lines[2].get_xydata(), ax.lines[2].get_xydata())
    with pytest.raises(ValueError, match="Give `variable`"):
        skda.pl.kaplan_meier(study, taxon)


def test_a_hazard_ratio_is_named_alike_from_any_source():
    study = skda.datasets.make_case_control_study(n_samples=60, n_taxa=15)
    study.obs["months"] = range(1, 61)
    study.obs["died"] = [0, 1] * 30
    tester = skda.MultiTaxonTester(variable="Surv(months, died)").fit(study)
    for source in (tester, tester.associations(), tester.test()):
        ax = skda.pl.volcano(source, top=0, ax=Figure().subplots())
        assert ax.get_title() == "Surv(months, died)"
        assert ax.texts[1].get_text().startswith("higher risk")
