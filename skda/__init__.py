"""Differential abundance tests for microbiome studies, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

# Names are imported on first use, so that the command can read its options without numpy or scikit-learn.
_SUBMODULES = ("datasets", "io", "pl", "pp", "report", "tl")
_HOMES = {
    "Analysis": "_results.analysis",
    "AssociationResult": "_results.one_taxon",
    "CalibrationReport": "_multi.reshuffle",
    "DesignSummary": "_design.model.description",
    "DesignWarning": "_messages",
    "FlexibleQuasiLikelihood": "_methods.quasi.estimator",
    "JointMixtureTobit": "_methods.tobit.estimator",
    "MultiTaxonTester": "_multi.tester",
    "OmnibusTester": "_methods.omnibus.estimator",
    "Results": "_results.results",
    "ScanSummary": "_scan.summary",
    "ScanTester": "_scan.tester",
    "ScoreTester": "_methods.custom.estimator",
    "TableSummary": "_results.summary",
    "TaxonBatch": "_methods.custom.method",
    "ZINQLTester": "_methods.zinql.estimator",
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
    from skda._design.model.description import DesignSummary as DesignSummary
    from skda._messages import DesignWarning as DesignWarning
    from skda._methods.custom.estimator import ScoreTester as ScoreTester
    from skda._methods.custom.method import TaxonBatch as TaxonBatch
    from skda._methods.omnibus.estimator import OmnibusTester as OmnibusTester
    from skda._methods.quasi.estimator import FlexibleQuasiLikelihood as FlexibleQuasiLikelihood
    from skda._methods.tobit.estimator import JointMixtureTobit as JointMixtureTobit
    from skda._methods.zinql.estimator import ZINQLTester as ZINQLTester
    from skda._multi.reshuffle import CalibrationReport as CalibrationReport
    from skda._multi.reshuffle import check_calibration as check_calibration
    from skda._multi.tester import MultiTaxonTester as MultiTaxonTester
    from skda._results.analysis import Analysis as Analysis
    from skda._results.one_taxon import AssociationResult as AssociationResult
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
