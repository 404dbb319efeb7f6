import numpy as np
import pytest

import skda
from skda._design.model.facts import Layout, MethodKind, NullKind, Sensitivity
from skda._results.words import DRIVERS

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


@pytest.fixture
def study():
    study = skda.datasets.make_case_control_study(n_samples=96, n_taxa=12)
    mouse = np.arange(96) // 2
    study.obs["mouse"] = [f"m{k}" for k in mouse]
    study.obs["cage"] = [f"c{k}" for k in mouse // 2]
    study.obs["donor"] = np.where(mouse < 24, "healthy", "ill")
    study.obs["visit"] = np.resize(["before", "later"], 96)
    study.obs["reads"] = study.X.sum(axis=1)
    return study


def fit(study, **settings):
    return skda.MultiTaxonTester(**settings).fit(study).design_


def test_columns_are_recorded_as_the_metadata_spell_them(study):
    design = fit(
        study,
        variable="Donor",
        subject=["MOUSE", "Cage"],
        covariates=["Age"],
        depth="Reads",
        baseline=("Visit", "before"),
    )
    assert list(design.subject_columns.items()) == [("cage", 24), ("mouse", 48)]
    assert (design.variable, design.covariates, design.depth_column) == ("donor", ("age",), "reads")
    assert (design.baseline.column, design.baseline.levels) == ("visit", ("before",))
    assert design.procedure.sensitivity_tests == (Sensitivity.CHANGE,)


@pytest.mark.parametrize(
    ("variable", "layout", "null", "words"),
    [
        ("donor", Layout.BETWEEN_SUBJECTS, NullKind.LABEL_PERMUTATION, "among whole mice"),
        ("visit", Layout.WITHIN_SUBJECTS, NullKind.SIGN_FLIP, "sign flips of each mouse's"),
    ],
)
def test_the_null_model_is_a_fact_and_the_text_follows_it(study, variable, layout, null, words):
    design = fit(study, variable=variable, subject="mouse")
    assert design.layout is layout
    assert design.procedure.method.kind is MethodKind.OMNIBUS
    assert [each.kind for each in design.procedure.nulls] == [null]
    assert words in design.inference


def test_subsampling_is_recorded_with_its_cost(study):
    ill = (study.obs["donor"] == "ill").to_numpy()
    study.X[ill] = np.random.default_rng(0).binomial(study.X[ill].astype(int), 0.1)
    design = fit(study, variable="donor")
    assert 0.5 < design.procedure.depth.reads_lost < 0.9
    assert str(design).count("subsampled, which cost") == 1


def test_dropped_samples_are_counted_by_their_reason(study):
    study.X[0] = 0
    study.X[1:3] = 1
    study.obs.loc[study.obs_names[3], "age"] = np.nan
    design = fit(study, variable="donor", covariates=["age"], min_depth=50)
    counts = {dropped.reason: dropped.count for dropped in design.dropped_samples}
    assert counts == {"empty": 1, "shallow": 2, "incomplete": 1}
    assert list(map(design.describe_dropped, design.dropped)) == [
        "1 empty sample",
        "2 samples with under 50 reads",
        "1 sample with missing values",
    ]


def test_facts_come_back_from_storage(study):
    settings = {"subject": ["cage", "mouse"], "covariates": ["age"], "baseline": ("visit", "before")}
    skda.tl.differential_abundance(study, "donor", **settings)
    (stored,) = skda.Results.from_anndata(study).analyses
    assert stored.design == fit(study, variable="donor", **settings)


def test_the_component_shift_responds_to_zeros_and_says_so():
    """Both groups have the same values where the taxon is present, and differ only in their zeros."""
    where_present = np.random.default_rng(0).lognormal(size=40)
    values = np.concatenate([np.tile(where_present, 5), where_present, np.zeros(160)])
    group = np.repeat([0, 1], 200)
    components = skda.OmnibusTester().fit(group[:, None], values).test().components
    assert components["quantile_0.5"] > 0.5
    assert components["shift"] < 0.01
    assert "zeros included" in DRIVERS["shift"]
    assert "where present" not in DRIVERS["shift"]
