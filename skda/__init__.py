"""Differential abundance tests for microbiome studies, as scikit-learn estimators."""

from importlib import import_module
from types import ModuleType

from skda import datasets, pp, tl
from skda._estimators.omnibus import OmnibusTester
from skda._estimators.quasi import FlexibleQuasiLikelihood
from skda._estimators.result import AssociationResult
from skda._estimators.tobit import JointMixtureTobit
from skda._estimators.zinql import ZINQLTester
from skda._inputs.description import DesignSummary
from skda._inputs.messages import DesignWarning
from skda._multi.reshuffle import CalibrationReport, check_calibration
from skda._multi.results import TableSummary
from skda._multi.tester import MultiTaxonTester
from skda.io import read

__version__ = "0.1.0"
__all__ = [
    "AssociationResult",
    "CalibrationReport",
    "DesignSummary",
    "DesignWarning",
    "FlexibleQuasiLikelihood",
    "JointMixtureTobit",
    "MultiTaxonTester",
    "OmnibusTester",
    "TableSummary",
    "ZINQLTester",
    "check_calibration",
    "datasets",
    "pp",
    "read",
    "tl",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("pl", "report"):  # matplotlib is slow to import
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
