"""From a tester's parameters and input to its Results."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from sklearn import config_context

from skda import __version__
from skda._estimators.base import TaxonEstimator
from skda._estimators.omnibus import OmnibusTester
from skda._messages import warn
from skda._multi.analyse import analyse
from skda._multi.dataset import Dataset, counted_once, subsets_of
from skda._multi.tabulate import corrected_together, report_failures
from skda._results.analysis import Analysis
from skda._results.results import Results
from skda._threads import one_blas_thread


def settled(tester: Any) -> Any:
    """A copy of a tester, with its estimator's variable, covariates and reference where it has none."""
    settings = copy(tester)
    estimator = settings.estimator = OmnibusTester() if tester.estimator is None else tester.estimator
    if isinstance(estimator, TaxonEstimator):
        for name in ("variable", "covariates", "reference"):
            if getattr(tester, name) is None:
                setattr(settings, name, getattr(estimator, name))
    return settings


def run(settings: Any, whole: Dataset, parameters: Mapping[str, Any]) -> Results:
    """`parameters` are those that were given, for the record."""
    is_batched = isinstance(settings.estimator, TaxonEstimator) and settings.estimator._is_batched()
    if not is_batched:
        settings.chunk_size = settings.chunk_size or 1
    with one_blas_thread() if is_batched else _one_warning_per_cause():
        analyses, untestable = _analyse_subsets(settings, whole) if settings.by else _analyse(settings, whole)
    with config_context(print_changed_only=True):
        method = " ".join(repr(settings.estimator).split())
    return Results(
        corrected_together(analyses, settings),
        alpha=settings.alpha,
        correction=settings.correction,
        method=method,
        version=__version__,
        parameters={name: _storable(value) for name, value in parameters.items() if value is not None},
        untestable=untestable,
        input_samples=whole.frame.index,
        input_taxa=whole.table.taxa,
        sums={rank.name: rank for rank in whole.tested_ranks()},
    )


def _analyse(settings: Any, dataset: Dataset) -> tuple[list[Analysis], dict[str, str]]:
    analyses: list[Analysis] = []
    untestable: dict[str, str] = {}
    for part in counted_once(dataset):
        found, reasons = analyse(settings, part)
        analyses += found
        untestable |= reasons
    report_failures(analyses, dataset.table.n)
    return analyses, untestable


def _analyse_subsets(settings: Any, whole: Dataset) -> tuple[list[Analysis], dict[str, str]]:
    """A subset that cannot be tested does not stop the others."""
    analyses: list[Analysis] = []
    untestable: dict[str, str] = {}
    errors: dict[str, ValueError] = {}
    for dataset in subsets_of(whole, settings.by):
        try:
            found, reasons = _analyse(settings, dataset)
        except ValueError as error:
            errors[dataset.subset] = error
            continue
        analyses += [replace(analysis, subset=dataset.subset) for analysis in found]
        untestable |= reasons
    if not analyses:
        name, first = next(iter(errors.items()))
        raise ValueError(f"No subset of {settings.by!r} could be tested. In {name!r}: {first}") from first
    for name, reason in errors.items():
        warn(f"The subset {settings.by} = {name} was not tested. {reason}")
        untestable[name] = str(reason)
    return analyses, untestable


@contextmanager
def _one_warning_per_cause() -> Iterator[None]:
    """A third party's estimator may warn for each taxon. Repeat the first from each line that raised any."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in {(w.category, w.filename, w.lineno): w for w in reversed(caught)}.values():
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _storable(value: Any) -> Any:
    """As h5ad can hold it. A table among the parameters is recorded by its type alone."""
    if isinstance(value, Mapping):
        return [f"{name}={_storable(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [str(_storable(item)) for item in value]
    if len(getattr(value, "shape", ())) == 2:
        return type(value).__name__
    return value if isinstance(value, str | int | float) else repr(value)
