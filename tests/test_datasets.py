import doctest
import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import ks_2samp, mannwhitneyu

from skda import datasets

STUDIES = [datasets.make_demo_study, datasets.make_case_control_study]
RANKS = ["kingdom", "phylum", "class", "order", "family", "genus", "species"]


def values(simulated):
    return simulated[1].to_numpy() if isinstance(simulated, tuple) else simulated.X


def shares(adata):
    return adata.X / adata.X.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", datasets.__all__)
def test_seed_fixes_the_data(name):
    make = getattr(datasets, name)
    assert np.array_equal(values(make(random_state=3)), values(make(random_state=np.random.default_rng(3))))
    assert not np.array_equal(values(make(random_state=3)), values(make(random_state=4)))


@pytest.mark.parametrize("name", datasets.__all__)
def test_docstring_example(name):
    (example,) = doctest.DocTestFinder().find(getattr(datasets, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("make", STUDIES)
def test_study_looks_like_sequencing_data(make):
    adata = make()
    depth = adata.X.sum(axis=1)
    assert adata.X.dtype.kind == "i"
    assert 0.5 < np.mean(adata.X == 0) < 0.8
    assert depth.min() > 1000
    assert depth.max() > 10 * depth.min()
    common = shares(adata)[:, np.mean(adata.X > 0, axis=0) > 0.3]
    assert np.median(common.max(axis=0) / common.mean(axis=0)) > 10


@pytest.mark.parametrize("make", STUDIES)
def test_study_survives_h5ad(make, tmp_path):
    adata = make(10, 20)
    adata.write_h5ad(tmp_path / "study.h5ad")
    again = anndata.read_h5ad(tmp_path / "study.h5ad")
    assert np.array_equal(again.X, adata.X)
    assert again.obs["group"].cat.categories.tolist() == ["control", "treated"]
    assert again.var["signal"].tolist() == adata.var["signal"].tolist()


@pytest.mark.parametrize("make", STUDIES)
def test_smallest_study_has_both_groups_and_a_signal(make):
    adata = make(2, 10)
    assert adata.obs["group"].nunique() == 2
    assert adata.var["altered"].sum() == 1
    assert adata.X.sum(axis=1).min() > 0


def test_wide_table_keeps_its_sparsity_and_a_nested_taxonomy():
    adata = datasets.make_case_control_study(20, 3000)
    assert np.mean(adata.X == 0) == pytest.approx(
        np.mean(datasets.make_case_control_study().X == 0), abs=0.05
    )
    assert adata.var_names.is_unique
    for parent, child in itertools.pairwise(RANKS):
        assert adata.var.groupby(child)[parent].nunique().max() == 1


def test_demo_design():
    adata = datasets.make_demo_study(min_visits=3, max_visits=6)
    subjects = adata.obs.groupby("subject", observed=True)
    assert set(subjects.size()) == {3, 4, 5, 6}
    assert subjects[["group", "age", "sex"]].nunique().max(axis=None) == 1
    assert (subjects["antibiotics"].nunique() == 2).sum() == 42
    assert subjects["day"].diff().min() > 0
    assert not (adata.var["altered"] & adata.var["antibiotics_altered"]).any()


def test_demo_correlation_fades_with_time_to_a_subject_effect():
    adata = datasets.make_demo_study(200, 50, min_visits=8, max_visits=8)
    present = (adata.X > 0) - np.mean(adata.X > 0, axis=0)
    visits = present.reshape(200, 8, 50)
    near, far = (np.mean(visits[:, lag:] * visits[:, :-lag]) / np.mean(present**2) for lag in (1, 6))
    assert near > far + 0.05 > 0.15


@pytest.mark.parametrize(("variable", "prefix"), [("group", ""), ("antibiotics", "antibiotics_")])
def test_recorded_truth_is_in_the_counts(variable, prefix):
    adata = datasets.make_demo_study(1500, 100, max_visits=4)
    exposed = adata.obs[variable].cat.codes.to_numpy() == 1
    share = pd.DataFrame(shares(adata), columns=adata.var_names)
    logs = np.log(share.where(share > 0))
    prevalence = (share > 0).groupby(exposed).mean()
    observed = {
        "fold": logs.groupby(exposed).median(),
        "presence": logit(prevalence),
        "spread": np.log(logs.groupby(exposed).std()),
    }
    for signal, by_group in observed.items():
        truth = adata.var.loc[adata.var[prefix + "signal"] == signal, prefix + "true_effect"]
        change = by_group[truth.index].diff().iloc[1]
        # Counting noise and undetected reads blunt every effect.
        assert (change / truth).between(0.35, 1.25).all(), signal
    others = share.loc[:, ~adata.var[prefix + "altered"]].sum(axis=1).groupby(exposed).mean()
    assert others[True] == pytest.approx(others[False], rel=0.03)


@pytest.mark.parametrize(
    ("distribution", "variance"),
    [("negative_binomial", np.e + np.e**2 / 2), ("poisson", np.e), ("gamma", np.e**0.5 + 1 / 12)],
)
def test_fql_moments(distribution, variance):
    _, y = datasets.make_fql_simulation(distribution, 50_000, effect=0)
    assert (y.mean(), y.var()) == pytest.approx((np.e, variance), rel=0.03)


def test_fql_pareto_tail():
    _, y = datasets.make_fql_simulation("pareto", 100_000, effect=0)
    assert np.mean(y > 10) == pytest.approx((0.6 * np.e / 10.5) ** 2.5, rel=0.1)


def test_fql_slope():
    X, y = datasets.make_fql_simulation("poisson", 20_000, effect=0.5)
    fit = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit()
    assert fit.params.to_numpy() == pytest.approx([1, 0.5], abs=0.04)


def test_tobit_zeros():
    X, y = datasets.make_tobit_simulation(20_000, absent=0.3, censored=0.2)
    assert np.mean(y == 0) == pytest.approx(0.3 + 0.7 * 0.2, abs=0.01)
    assert X["depth"][y == 0].median() < X["depth"][y > 0].median()


def test_tobit_outcome_model():
    X, y = datasets.make_tobit_simulation(20_000, censored=0, effect=0.4, absence_effect=-1)
    centred = (np.log(y.where(y > 0) / X["depth"]) + 6).fillna(0)
    design = sm.add_constant(np.column_stack([X["z"], centred, y == 0]))
    fit = sm.Logit(X["outcome"], design).fit(disp=False)
    assert fit.params.to_numpy() == pytest.approx([0, 0.5, 0.4, -1], abs=0.08)


@pytest.mark.parametrize("null", [True, False])
def test_zinql_simulation1_groups_differ_unless_null(null):
    adata = datasets.make_zinql_simulation1(8000, 1, null=null)
    treated = (adata.obs["antibiotics"] == "yes").to_numpy()
    pvalues = ks_2samp(adata.X[treated], adata.X[~treated]).pvalue
    assert (pvalues < 1e-3).tolist() == adata.var["altered"].tolist() == [not null] * 4


@pytest.mark.parametrize(
    ("altered", "n_common", "n_rare"), [("common", 58, 0), ("rare", 0, 60), ("mixed", 29, 30)]
)
def test_zinql_simulation2_alters_only_the_named_taxa(altered, n_common, n_rare):
    adata = datasets.make_zinql_simulation2(2000, 1, altered=altered)
    common, truth = adata.var[["common", "altered"]].to_numpy().T
    assert (np.sum(truth & common), np.sum(truth & ~common)) == (n_common, n_rare)
    zeros = np.mean(adata.X == 0, axis=0)
    assert (zeros[common].mean(), zeros[~common].mean()) == pytest.approx((0.4, 0.91), abs=0.05)
    treated = (adata.obs["antibiotics"] == "yes").to_numpy()
    pvalues = mannwhitneyu(adata.X[treated], adata.X[~treated]).pvalue
    assert np.mean(pvalues[truth] < 0.01) > 0.3
    assert np.mean(pvalues[~truth] < 0.01) < 0.06


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (datasets.make_demo_study, {"min_visits": 5, "max_visits": 4}, "max_visits"),
        (datasets.make_case_control_study, {"n_taxa": 3}, "n_taxa"),
        (datasets.make_fql_simulation, {"distribution": "normal"}, "'poisson'"),
        (datasets.make_tobit_simulation, {"absent": 1}, "absent"),
        (datasets.make_zinql_simulation1, {"n_visits": 0}, "n_visits"),
        (datasets.make_zinql_simulation2, {"altered": "all"}, "'mixed'"),
    ],
)
def test_bad_argument_is_named(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)
