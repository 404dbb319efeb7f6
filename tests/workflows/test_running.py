import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from statsmodels.stats.multitest import multipletests, multitest_methods_names

import skda
from skda import MultiTaxonTester


@pytest.mark.parametrize("correction", multitest_methods_names)
def test_corrections_are_those_of_statsmodels(correction, adata):
    adata.X[:, 3] = 0
    results = MultiTaxonTester(variable="group", correction=correction, alpha=0.1).fit(adata).test()
    tested = results.drop("t3")
    significant, qvalues, *_ = multipletests(tested["pvalue"], 0.1, correction)
    assert_allclose(tested["qvalue"], qvalues)
    assert_array_equal(tested["significant"], significant)
    assert not results.loc["t3", "significant"]


def test_no_correction(adata):
    tester = MultiTaxonTester(variable="group", correction=None).fit(adata)
    assert_array_equal(tester.qvalues_, tester.pvalues_)
    assert "uncorrected" in str(tester.summary())


def test_min_taxa_tops_up_the_selection_only(adata):
    tester = MultiTaxonTester(variable="sex", alpha=1e-9, min_taxa=3).fit(adata)
    assert not tester.test()["significant"].any()
    assert set(tester.get_feature_names_out()) == set(tester.test().nsmallest(3, "pvalue").index)
    assert tester.set_params(min_taxa=100).fit_transform(adata).shape == (72, 8)


@pytest.mark.parametrize(
    "option",
    [
        {"correction": "bh!"},
        {"alpha": 5},
        {"min_prevalence": 10},
        {"min_taxa": 1.5},
        {"chunk_size": 0},
        {"progress": "yes"},
        {"normalization": "clr"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_bad_options_are_named(option, adata):
    with pytest.raises(ValueError, match=next(iter(option))):
        MultiTaxonTester(variable="group", **option).fit(adata)


@pytest.mark.parametrize(
    ("progress", "delay", "shown"),
    [(True, 1e3, True), (False, 0, False), ("auto", 1e3, False), ("auto", 0, True)],
)
def test_the_progress_bar(progress, delay, shown, adata, capsys, monkeypatch):
    monkeypatch.setattr("skda._route.run.PROGRESS_DELAY", delay)
    MultiTaxonTester(variable="group", progress=progress).fit(adata)
    printed = capsys.readouterr()
    assert ("/8" in printed.err) == shown
    assert not printed.out


def test_threads_give_the_serial_results(method, adata):
    tester = MultiTaxonTester(method(), variable="arm", subject="subject", chunk_size=2)
    expected = tester.fit(adata).test()
    assert_frame_equal(tester.set_params(n_jobs=2).fit(adata).test(), expected, check_exact=True)


def test_dask_gives_the_serial_results(adata):
    distributed = pytest.importorskip("distributed")
    methods = skda.ZINQLTester, skda.FlexibleQuasiLikelihood, skda.JointMixtureTobit, skda.OmnibusTester
    design = {"variable": "arm", "covariates": "bs(day, df=3)", "subject": "subject", "chunk_size": 2}
    testers = [MultiTaxonTester(method(), **design) for method in methods]
    serial = [tester.fit(adata).test() for tester in testers]
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        for tester, expected in zip(testers, serial, strict=True):
            assert_frame_equal(tester.fit(adata).test(), expected, check_exact=True)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2
    assert np.sum(list(executed.values())) >= len(testers)


def test_a_design_without_formulas_needs_no_formulaic(method, adata, monkeypatch):
    for name in {"formulaic", *(name for name in sys.modules if name.startswith("formulaic."))}:
        monkeypatch.setitem(sys.modules, name, None)
    model = method("arm", covariates=["age", "sex"])
    expected = MultiTaxonTester(model, subject="subject").fit(adata).test("c").loc["t0", "effect"]
    assert model.fit(adata, "t0", subject="subject").test("c").effect == pytest.approx(expected)
