"""From a tester's parameters and input to a flat list of jobs."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.model.study import Study
from skda._design.model.unnamed import refuse_unnamed_structure
from skda._inputs.table.sums import Rank
from skda._methods.choose import comparisons_for, is_batched
from skda._methods.estimator import TaxonEstimator
from skda._methods.omnibus.estimator import OmnibusTester
from skda._multi.dataset import Dataset, counted_once, subsets_of
from skda._multi.studies import make_studies
from skda._multi.untestable import Untestable
from skda._route.comparison import shared_forms
from skda._route.findings import ABSENT, EXCLUDED, NO_COVARIATE, RARE, SPIKE_IN
from skda._route.jobs import Job, Source
from skda._spelling import option


def settled(tester: Any) -> Any:
    """A copy of a tester, with its estimator's variable, covariates and reference where it has none."""
    settings = copy(tester)
    estimator = settings.estimator = OmnibusTester() if tester.estimator is None else tester.estimator
    if isinstance(estimator, TaxonEstimator):
        for name in ("variable", "covariates", "reference"):
            if getattr(tester, name) is None:
                setattr(settings, name, getattr(estimator, name))
    if not is_batched(estimator):
        settings.chunk_size = tester.chunk_size or 1
    return settings


def plan_jobs(settings: Any, whole: Dataset) -> tuple[list[Job], Untestable]:
    """A job for each subset, rank, variable, cohort and contrast, and what cannot be tested."""
    jobs: list[Job] = []
    untestable = Untestable(settings.by)
    for subset in subsets_of(whole, settings.by):
        with untestable.leaving_out(subset.subset):
            jobs += [job for dataset in counted_once(subset) for job in _jobs(settings, dataset, untestable)]
    return jobs, untestable


def _jobs(settings: Any, dataset: Dataset, untestable: Untestable) -> Iterator[Job]:
    studies, reasons = make_studies(settings, dataset)
    untestable.variables |= reasons
    # Each study that is run, with the study that pools it if it is a cohort.
    pooled = {part: study if part.cohort else None for study, parts in studies.items() for part in parts}
    samples = next(iter(studies)).samples
    if settings.subject is not False:
        refuse_unnamed_structure(samples, list(pooled))
    _share_forms(studies, settings.mutually_adjusted)
    comparisons = {study: comparisons_for(settings.estimator, study, pooled[study]) for study in pooled}

    for rank in dataset.tested_ranks():
        source = source_of(dataset, rank, [*studies, *pooled])
        for study, skipped in skipped_taxa(dataset, source, studies, settings.min_prevalence).items():
            for comparison in comparisons[study]:
                yield Job(source, study, comparison, skipped, pooled[study])


def _share_forms(studies: Mapping[Study, list[Study]], mutually_adjusted: bool) -> None:
    """Variables that are tested one at a time must not depend on each other, so each has its own."""
    every = [part for parts in studies.values() for part in parts]
    for sharing in [every] if mutually_adjusted else studies.values():
        forms = shared_forms(sharing)
        for study in sharing:
            study.forms = forms


def source_of(dataset: Dataset, rank: Rank, studies: list[Study]) -> Source:
    companions = [other if rank.groups is None else other.summed(rank.groups) for other in dataset.companions]
    return Source(rank.sum(dataset.table), rank, studies[0].samples, studies, companions, dataset.subset)


def skipped_taxa(
    dataset: Dataset, source: Source, studies: Mapping[Study, list[Study]], min_prevalence: float
) -> dict[Study, dict[str, Bools]]:
    """For each study that is run, the taxa that each status keeps from being tested."""
    prevalence = {study: counts[None].prevalence for study, counts in source.counts.items()}
    # A taxon that is common enough in one cohort is tested in all that have it.
    highest = {
        study: np.max([prevalence[part] for part in parts], axis=0) for study, parts in studies.items()
    }
    set_aside = {SPIKE_IN: dataset.spikes, EXCLUDED: dataset.excluded} if source.rank.groups is None else {}
    _check_prevalence(np.max(list(highest.values()), axis=0), set_aside, min_prevalence)
    lacks_covariate = np.zeros(len(source.rank.taxa), bool)
    for companion in source.companions:
        lacks_covariate |= ~companion.has_taxon
    return {
        part: {
            NO_COVARIATE: lacks_covariate,
            RARE: highest[study] < min_prevalence,
            ABSENT: prevalence[part] == 0,
            **set_aside,
        }
        for study, parts in studies.items()
        for part in parts
    }


def _check_prevalence(prevalence: Floats, set_aside: Mapping[str, Bools], min_prevalence: float) -> None:
    for taxa in set_aside.values():
        prevalence = np.where(taxa, 0.0, prevalence)
    highest = prevalence.max(initial=0)
    if highest == 0 or highest < min_prevalence:
        raise ValueError(
            f"No taxon is found in {option('min_prevalence', min_prevalence)} of the samples; "
            f"the highest prevalence is {highest:.3g}."
        )
