"""How any estimator becomes a method for chunks of taxa."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from skda._design.model.description import DesignSummary
from skda._design.model.study import Study
from skda._methods.custom.external import External
from skda._methods.estimator import TaxonEstimator
from skda._route.comparison import Comparison, comparisons_of
from skda._threads import one_blas_thread


def is_batched(estimator: Any) -> bool:
    """Whether it tests many taxa at once. Any other estimator has its own `fit` called for each taxon."""
    return isinstance(estimator, TaxonEstimator) and estimator._is_batched()


def is_calibrated(estimator: Any) -> bool:
    return is_batched(estimator) and estimator._is_calibrated()


def comparisons_for(estimator: Any, study: Study, pooled: Study | None) -> list[Comparison]:
    if is_batched(estimator):
        return estimator._comparisons(study, pooled)
    return comparisons_of(study, partial(External, estimator), calibrated=False, pooled=pooled)


def summary_with_units(estimator: Any, study: Study) -> DesignSummary:
    """The study's summary, with what the estimator's effects measure."""
    if isinstance(estimator, TaxonEstimator):
        return estimator._with_units(study)
    return replace(study.summary, unit="as the estimator defines it")


def running(estimator: Any) -> AbstractContextManager[Any]:
    """The context in which a table is fitted."""
    return one_blas_thread() if is_batched(estimator) else _one_warning_per_cause()


@contextmanager
def _one_warning_per_cause() -> Iterator[None]:
    """A third party's estimator may warn for each taxon. Repeat the first from each line that raised any."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in {(w.category, w.filename, w.lineno): w for w in reversed(caught)}.values():
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
