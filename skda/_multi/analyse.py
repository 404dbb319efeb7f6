"""The route through a run: a dataset becomes studies, each rank is tested, and analyses come back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.model.description import DesignSummary
from skda._design.model.samples import Samples
from skda._design.model.study import Study
from skda._design.model.unnamed import refuse_unnamed_structure
from skda._inputs.table.measures import GroupSummary, summarise_groups
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table
from skda._methods.custom.external import External
from skda._methods.estimator import TaxonEstimator
from skda._multi.chunks import run_comparisons
from skda._multi.community import across_cohorts, community_tests
from skda._multi.dataset import Dataset
from skda._multi.meta import Cohort, meta_analyse
from skda._multi.outcome import Outcome
from skda._multi.studies import make_studies
from skda._results.account import with_account
from skda._route.any_difference import by_contrast
from skda._route.comparison import Comparison, comparisons_of
from skda._route.findings import ABSENT, OK, RARE, SPIKE_IN
from skda._spelling import option

NO_COVARIATE = "no taxon covariate"
EXCLUDED = "excluded"


def analyse(settings: Any, dataset: Dataset) -> tuple[list[Outcome], dict[str, str]]:
    """An analysis for each rank, variable and cohort, and why any variable could not be tested."""
    estimator = settings.estimator
    studies, untestable = make_studies(settings, dataset)
    first = next(iter(studies))
    samples = first.samples
    if settings.subject is not False:
        refuse_unnamed_structure(samples, [part for run in studies.values() for part in run])

    is_batched = isinstance(estimator, TaxonEstimator) and estimator._is_batched()
    # The method's parameters name the same terms in every model.
    for study in studies if is_batched else ():
        estimator._check_model(study.model)
    prepare = estimator._prepare(first.model) if is_batched else partial(External, estimator)
    calibrated = is_batched and estimator._is_calibrated()
    comparisons = {
        part: comparisons_of(part, prepare, calibrated) for run in studies.values() for part in run
    }
    analyses = [
        analysis
        for rank in dataset.tested_ranks()
        for analysis in _analyse_rank(settings, dataset, rank, samples, studies, comparisons)
    ]
    return analyses, untestable


def _analyse_rank(
    settings: Any,
    dataset: Dataset,
    rank: Rank,
    samples: Samples,
    studies: Mapping[Study, list[Study]],
    comparisons: Mapping[Study, list[Comparison]],
) -> Iterator[Outcome]:
    """One pass over the table answers for all variables and cohorts."""
    table = rank.sum(dataset.table)
    companions = [other if rank.groups is None else other.summed(rank.groups) for other in dataset.companions]
    counts = _count(table, samples, [*studies, *comparisons])

    set_aside = {SPIKE_IN: dataset.spikes, EXCLUDED: dataset.excluded} if rank.groups is None else {}
    highest = {
        study: np.max([counts[part][None].prevalence for part in run], axis=0)
        for study, run in studies.items()
    }
    check_prevalence(np.max(list(highest.values()), axis=0), set_aside, settings.min_prevalence)
    lacking = np.any([np.zeros(len(rank.taxa), bool), *(~other.has_taxon for other in companions)], axis=0)
    skipped: dict[Comparison, dict[str, Bools]] = {}
    for study, run in studies.items():
        for part in run:
            # A taxon that is common enough in one cohort is tested in all that have it.
            rare = highest[study] < settings.min_prevalence
            absent = counts[part][None].prevalence == 0
            reasons = {NO_COVARIATE: lacking, RARE: rare, ABSENT: absent, **set_aside}
            skipped |= dict.fromkeys(comparisons[part], reasons)
    stored = np.max([count[None].n_present for count in counts.values()], axis=0).astype(int)
    found = run_comparisons(skipped, table, companions, samples, stored, settings)
    communities = community_tests(comparisons, skipped, table, companions, samples)

    for study, run in studies.items():
        cohorts = []
        analyses = []
        for part in run:
            findings = by_contrast(comparisons[part], [found.pop(each) for each in comparisons[part]])
            n_tested = int((findings[None].status == OK).sum())
            summary = with_account(_with_units(part, settings.estimator), comparisons[part], n_tested)
            analyses.append(Outcome("", rank, part, summary, findings, counts[part], communities[part]))
            cohorts.append(
                Cohort(part.cohort, comparisons[part], findings, counts[part][None].prevalence, summary)
            )
        if samples.cohorts:
            findings, agreement, summary = meta_analyse(cohorts, _with_units(study, settings.estimator))
            community = across_cohorts({part: communities[part] for part in run})
            yield Outcome("", rank, study, summary, findings, counts[study], community, run, agreement)
        yield from analyses


def _count(
    table: Table, samples: Samples, studies: Sequence[Study]
) -> dict[Study, dict[str | None, GroupSummary]]:
    """What each study's samples hold of each taxon: at each level of its variable, and under None in all."""
    groups = {study: {None: study.rows, **study.groups} for study in studies}
    distinct = {rows.tobytes(): rows for of_study in groups.values() for rows in of_study.values()}
    found = summarise_groups(table, distinct, samples.scale)
    return {
        study: {level: found[rows.tobytes()] for level, rows in groups[study].items()} for study in groups
    }


def check_prevalence(prevalence: Floats, set_aside: Mapping[str, Bools], min_prevalence: float) -> None:
    highest = prevalence[~np.any([np.zeros(len(prevalence), bool), *set_aside.values()], axis=0)].max(
        initial=0
    )
    if highest == 0 or highest < min_prevalence:
        raise ValueError(
            f"No taxon is found in {option('min_prevalence', min_prevalence)} of the samples; "
            f"the highest prevalence is {highest:.3g}."
        )


def _with_units(study: Study, estimator: Any) -> DesignSummary:
    """Its summary, with what the estimator's effects measure."""
    if not isinstance(estimator, TaxonEstimator):
        return replace(study.summary, unit="as the estimator defines it")
    return estimator._with_units(study)
