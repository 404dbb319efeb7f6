"""From a tester's parameters and input to its Results."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from skda._messages import warn
from skda._methods.estimator import TaxonEstimator
from skda._methods.omnibus.estimator import OmnibusTester
from skda._multi.analyse import analyse
from skda._multi.dataset import Dataset, counted_once, subsets_of
from skda._multi.outcome import Outcome
from skda._multi.tabulate import make_results
from skda._results.results import Results
from skda._results.summary import count_statuses
from skda._route.findings import OK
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
    return make_results(analyses, settings, whole, parameters, untestable)


def report_failures(outcomes: Sequence[Outcome], n_samples: int) -> None:
    """Raise if no taxon was tested, and warn once if any raised an error."""
    errors: dict[str, str] = {}
    for outcome in outcomes:
        for taxon, error in zip(
            outcome.rank.taxa, [] if (e := outcome.findings[None].error) is None else e, strict=False
        ):
            if isinstance(error, str):
                errors[str(taxon)] = error
    cause = "".join(f" The first error, for {taxon!r}, was {errors[taxon]}" for taxon in list(errors)[:1])
    if not any((outcome.findings[None].status == OK).any() for outcome in outcomes):
        status = outcomes[0].findings[None].status
        raise ValueError(
            f"No taxon could be tested ({n_samples} samples, n_features = {len(status)}): "
            f"{count_statuses(status)}.{cause}"
        )
    if errors:
        warn(f"{len(errors)} taxa failed and have no p-value.{cause}")


def _analyse(settings: Any, dataset: Dataset) -> tuple[list[Outcome], dict[str, str]]:
    analyses: list[Outcome] = []
    untestable: dict[str, str] = {}
    for part in counted_once(dataset):
        found, reasons = analyse(settings, part)
        analyses += found
        untestable |= reasons
    report_failures(analyses, dataset.table.n)
    return analyses, untestable


def _analyse_subsets(settings: Any, whole: Dataset) -> tuple[list[Outcome], dict[str, str]]:
    """A subset that cannot be tested does not stop the others."""
    analyses: list[Outcome] = []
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
