import dataclasses
import inspect
import re

import pytest

import skda

ESTIMATORS = [
    skda.ZINQLTester,
    skda.FlexibleQuasiLikelihood,
    skda.JointMixtureTobit,
    skda.OmnibusTester,
    skda.ScoreTester,
    skda.MultiTaxonTester,
]
METHODS = {
    method.__qualname__: method
    for estimator in ESTIMATORS
    for name in ("fit", "test", "summary", "predict", "predict_outcome", "score", "variance", "transform")
    if (method := getattr(estimator, name, None))
}


def documented(item, section):
    body = inspect.getdoc(item).partition(f"{section}\n{'-' * len(section)}\n")[2].partition("\n\n")[0]
    heads = re.findall(r"^\**(\w[\w, ]*?)(?: :.*)?$", body, re.MULTILINE)
    return [name for head in heads for name in head.split(", ")]


@pytest.mark.parametrize(
    "item",
    [*ESTIMATORS, *METHODS.values(), skda.check_calibration, skda.tl.differential_abundance],
    ids=lambda item: item.__qualname__,
)
def test_parameters_match_the_signature(item):
    assert documented(item, "Parameters") == [p for p in inspect.signature(item).parameters if p != "self"]


@pytest.mark.parametrize(
    "record", [skda.AssociationResult, skda.DesignSummary, skda.TableSummary, skda.CalibrationReport]
)
def test_records_document_their_fields(record):
    assert set(documented(record, "Attributes")) == {field.name for field in dataclasses.fields(record)}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fitted_attributes_are_documented(estimator, counts, meta):
    data = (counts, meta["group"]) if estimator is skda.MultiTaxonTester else (meta[["group"]], counts["t0"])
    model = estimator().fit(*data)
    fitted = {name for name in [*vars(model), "params_"] if name.endswith("_") and hasattr(model, name)}
    assert fitted - {"n_features_in_", "feature_names_in_"} == set(documented(estimator, "Attributes"))
