"""The decisions, the methods paragraph, the leading evidence and the displays."""

import gzip
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import skda
from skda._design.model.facts import (
    AnyDifference,
    BaselineVisits,
    DepthFacts,
    Layout,
    NullFacts,
    NullKind,
    PooledTests,
    Sensitivity,
    Threshold,
    ThresholdUnit,
    WithinFacts,
)
from skda._results.evidence import describe_evidence, leading_components
from skda._results.family import Family
from skda._spelling import spelled
from skda.cli._messages import as_option
from skda.cli._summary import describe_run

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


@pytest.fixture
def study():
    study = skda.datasets.make_case_control_study(n_samples=96, n_taxa=12)
    mouse = np.arange(96) // 4
    study.obs = pd.DataFrame(
        {
            "mouse": [f"m{k}" for k in mouse],
            "cage": [f"c{k}" for k in mouse // 2],
            "donor": np.where(mouse < 12, "healthy", "ill"),
            "genotype": np.where(mouse % 2, "wild", "mutant"),
            "age": np.random.default_rng(0).normal(size=96),
            "reads": np.asarray(study.X.sum(axis=1)).ravel(),
        },
        study.obs_names,
    )
    return study


def decided(study, **arguments):
    return skda.MultiTaxonTester(**arguments).fit(study).decisions().set_index("topic")


def as_arguments(override):
    return eval(f"dict({override.split(', if ')[0]})")


@pytest.mark.parametrize("variable", ["donor", "genotype"])
@pytest.mark.parametrize("topic", ["reference", "unit of inference", "functional form"])
def test_an_override_chooses_otherwise_and_leaves_nothing_to_decide(study, variable, topic):
    arguments = {"variable": variable, "subject": ["cage", "mouse"], "covariates": ["age"]}
    decision = decided(study, **arguments).loc[topic]
    tester = skda.MultiTaxonTester(**arguments | as_arguments(decision["override"])).fit(study)
    assert topic not in set(tester.decisions()["topic"])
    assert decision["choice"] not in (tester.design_.reference, tester.design_.subject)


def test_what_was_named_is_no_decision(study):
    table = decided(study, variable="donor", subject="cage", reference="ill", depth="reads")
    assert not {"reference", "unit of inference", "sequencing depth"} & set(table.index)
    assert "reference" not in decided(study, variable="donor", subject="cage", contrasts="rest").index


def test_subsampling_is_listed_and_the_published_test_does_none(study):
    ill = (study.obs["donor"] == "ill").to_numpy()
    study.X[ill] = np.random.default_rng(0).binomial(study.X[ill].astype(int), 0.1)
    arguments = {"variable": "donor", "subject": "cage"}
    assert "inference='published'" in decided(study, **arguments).loc["subsampling", "override"]
    published = skda.FlexibleQuasiLikelihood(inference="published")
    assert "subsampling" not in decided(study, estimator=published, **arguments).index


def test_each_variable_has_its_unit_in_the_readers_spelling_and_in_the_terminal(study):
    tester = skda.MultiTaxonTester(variable=["donor", "genotype"], subject=["cage", "mouse"]).fit(study)
    table = tester.decisions().set_index(["variable", "topic"])
    assert table.loc[("donor", "unit of inference"), "choice"] == "cage"
    assert table.loc[("all variables", "values"), "choice"] == "counts"
    with spelled(as_option):
        assert "for genotype: mouse (to change it: --subject cage)" in describe_run(tester.results_)


def test_stored_results_explain_themselves_alike(study, tmp_path):
    arguments = {"variable": "donor", "subject": ["cage", "mouse"], "covariates": ["age"]}
    tester = skda.MultiTaxonTester(**arguments).fit(study)
    skda.tl.differential_abundance(study, **arguments)
    study.write_h5ad(tmp_path / "study.h5ad")
    stored = skda.Results.from_anndata(anndata.read_h5ad(tmp_path / "study.h5ad"))
    pd.testing.assert_frame_equal(stored.decisions(), tester.decisions())
    assert stored.methods() == tester.methods()
    bare = skda.Results.from_table(tester.test())
    assert bare.decisions().empty
    assert "covariates" not in bare.methods()


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "stored").rglob("*.h5ad.gz")))
def test_earlier_releases_say_only_what_they_know(path, tmp_path):
    (tmp_path / "old.h5ad").write_bytes(gzip.decompress(path.read_bytes()))
    results = skda.Results.from_anndata(anndata.read_h5ad(tmp_path / "old.h5ad"))
    assert set(results.decisions()["topic"]) <= {"reference", "values"}
    assert "no covariates" not in results.methods()
    assert "Result:" in str(results.summary())


def test_a_scan_lists_its_decisions(study):
    variables = pd.DataFrame({"depth": study.obs["reads"], "noise": study.obs["age"].to_numpy()[::-1]})
    scan = skda.ScanTester(subject=["cage", "mouse"], covariates=["age"]).fit(study, variables)
    table = scan.decisions().set_index("topic")
    assert table.loc["unit of inference", "choice"] == "cage"
    assert table.loc["subsampling", "variable"] == "depth"
    assert max(map(len, str(scan.summary()).splitlines())) <= 80
    assert len(repr(scan.summary())) <= 80


def test_the_paragraph_fits_with_every_step_and_long_names(study):
    results = skda.MultiTaxonTester(variable="donor", subject="cage").fit(study).results_
    (analysis,) = results.analyses
    names = [f"a name of a good many words, number {k}" for k in range(30)]
    procedure = replace(
        analysis.design.procedure,
        method=replace(analysis.design.procedure.method, pooled=PooledTests(NullKind.SIGN_FLIP, 99)),
        nulls=tuple(NullFacts(kind, True, True) for kind in NullKind),
        depth=DepthFacts((), 0.2, Threshold(9, ThresholdUnit.READS, 0.1), 9, True),
        within=(WithinFacts(False, 0.1, 3, False),),
        sensitivity_tests=tuple(Sensitivity),
        any_difference=AnyDifference.COLUMNS,
    )
    design = replace(
        analysis.design,
        procedure=procedure,
        layout=Layout.WITHIN_AND_BETWEEN,
        coordinates=("east", "north"),
        covariates=tuple(names),
        taxon_covariates=("dna",),
        baseline=BaselineVisits(names[0], tuple(names), "", 0),
        strata=names[0] * 9,
        strata_columns=tuple(names),
    )
    cohorts = [replace(analysis, cohort=name) for name in names]
    analyses = [replace(analysis, design=design), *cohorts]
    text = replace(results, analyses=analyses, correction="fdr_weighted").methods()
    assert len(text.split()) <= 250
    assert all(
        term in text
        for term in ("subsampled", "meta-analysis", "spatial", "between", "confidence intervals", "doi:")
    )


def test_a_taxon_that_is_lost_leads_with_presence_and_one_that_shrinks_with_its_fold_change():
    random = np.random.default_rng(0)
    group = pd.Series(np.repeat(["a", "b"], 100), name="group")
    values = random.lognormal(size=(200, 4))
    values[:, 3] *= 1e-6  # so that the limit of detection is far below the others
    values[:, 0] *= np.where(group == "a", np.arange(200) < 90, 12 * (np.arange(200) >= 170))
    values[:, 1] *= np.where(group == "a", 1, 0.2)
    values[:, 2] **= np.where(group == "a", 1, 0.2)
    values[100:, 2] *= np.log1p(values[:100, 2] / 2).mean() / np.log1p(values[100:, 2] / 2).mean()
    tester = skda.MultiTaxonTester(normalization="none").fit(values, group)
    (family,) = Family(tester.results_.analysis(), None, 0.05).by_contrast()
    assert leading_components(family)[:3].tolist() == ["presence", "effect", "spread"]
    lost = describe_evidence(family, 0)
    assert lost.first.startswith("found in 30% against 90%, odds ratio 0.0")
    assert lost.second.startswith("fold change")
    assert describe_evidence(family, 1).first.startswith("fold change 0.")
    assert lost.first in str(tester.summary())


def test_displays_are_short_whole_and_escaped(study):
    name = "<b>donor</b>"
    study.obs = study.obs.rename(columns={"donor": name})
    study.var_names = [f"<b>{'taxon ' * 20}{k}" for k in range(12)]
    tester = skda.MultiTaxonTester(variable=name, subject="cage").fit(study)
    for shown in (tester.results_, tester.results_.analysis(), tester.summary()):
        assert len(repr(shown)) <= 80
        assert max(map(len, str(shown).splitlines())) <= 80
        assert "<b>" not in shown._repr_html_()
        assert "&lt;b&gt;donor" in shown._repr_html_()
