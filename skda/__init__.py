"""Differential abundance tests for microbiome studies, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

# Names are imported on first use, so that the command can read its options without numpy or scikit-learn.
_SUBMODULES = ("datasets", "io", "pl", "pp", "report", "tl")
_HOMES = {
    "Analysis": "_results.analysis",
    "AssociationResult": "_estimators.result",
    "CalibrationReport": "_multi.reshuffle",
    "DesignSummary": "_inputs.model.description",
    "DesignWarning": "_messages",
    "FlexibleQuasiLikelihood": "_estimators.quasi",
    "JointMixtureTobit": "_estimators.tobit",
    "MultiTaxonTester": "_multi.tester",
    "OmnibusTester": "_estimators.omnibus",
    "Results": "_results.results",
    "ScanSummary": "_scan.summary",
    "ScanTester": "_scan.tester",
    "ScoreTester": "_estimators.custom",
    "TableSummary": "_results.summary",
    "TaxonBatch": "_methods.custom",
    "ZINQLTester": "_estimators.zinql",
    "check_calibration": "_multi.reshuffle",
    "read": "io",
}

if TYPE_CHECKING:
    from skda import datasets as datasets
    from skda import io as io
    from skda import pl as pl
    from skda import pp as pp
    from skda import report as report
    from skda import tl as tl
    from skda._estimators.custom import ScoreTester as ScoreTester
    from skda._estimators.omnibus import OmnibusTester as OmnibusTester
    from skda._estimators.quasi import FlexibleQuasiLikelihood as FlexibleQuasiLikelihood
    from skda._estimators.result import AssociationResult as AssociationResult
    from skda._estimators.tobit import JointMixtureTobit as JointMixtureTobit
    from skda._estimators.zinql import ZINQLTester as ZINQLTester
    from skda._inputs.model.description import DesignSummary as DesignSummary
    from skda._messages import DesignWarning as DesignWarning
    from skda._methods.custom import TaxonBatch as TaxonBatch
    from skda._multi.reshuffle import CalibrationReport as CalibrationReport
    from skda._multi.reshuffle import check_calibration as check_calibration
    from skda._multi.tester import MultiTaxonTester as MultiTaxonTester
    from skda._results.analysis import Analysis as Analysis
    from skda._results.results import Results as Results
    from skda._results.summary import TableSummary as TableSummary
    from skda._scan.summary import ScanSummary as ScanSummary
    from skda._scan.tester import ScanTester as ScanTester
    from skda.io import read as read
else:
    __all__ = [*_HOMES, "datasets", "pp", "tl"]

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_SUBMODULES})
