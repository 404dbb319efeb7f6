"""The findings of jobs are joined: a variable's contrasts, and then its cohorts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skda._messages import warn
from skda._methods.choose import summary_with_units
from skda._multi.community import Figures, across_cohorts, community_tests
from skda._multi.meta import meta_analyse
from skda._multi.outcome import Outcome
from skda._multi.pooled_comparison import Cohort
from skda._multi.untestable import Untestable
from skda._results.account import with_account
from skda._results.summary import count_statuses
from skda._route.any_difference import by_contrast
from skda._route.findings import OK, Findings
from skda._route.jobs import Job, grouped


def conclude(findings: Mapping[Job, Findings], estimator: Any, untestable: Untestable) -> list[Outcome]:
    """An outcome for each subset, rank, variable and cohort. A meta-analysis comes before its cohorts."""
    outcomes = []
    for subset, jobs in grouped(findings, lambda job: job.source.subset).items():
        with untestable.leaving_out(subset):
            of_subset = list(_outcomes(jobs, findings, estimator))
            _report_failures(of_subset, jobs[0].source.table.n)
            outcomes += of_subset
    return outcomes


def _outcomes(jobs: Sequence[Job], findings: Mapping[Job, Findings], estimator: Any) -> Iterator[Outcome]:
    communities = community_tests(jobs)
    for of_variable in grouped(jobs, lambda job: (job.source, job.pooled or job.study)).values():
        by_study = list(grouped(of_variable, lambda job: job.study).values())
        outcomes = [
            _outcome(own, findings, communities[own[0].source, own[0].study], estimator) for own in by_study
        ]
        if of_variable[0].pooled is not None:
            yield _pooled(by_study, outcomes, findings, estimator)
        yield from outcomes


def _outcome(
    jobs: Sequence[Job], findings: Mapping[Job, Findings], community: Figures, estimator: Any
) -> Outcome:
    """From the jobs of one study."""
    source = jobs[0].source
    study = jobs[0].study
    comparisons = [job.comparison for job in jobs]
    found = by_contrast(comparisons, [findings[job] for job in jobs])
    n_tested = int((found[None].status == OK).sum())
    summary = with_account(summary_with_units(estimator, study), comparisons, n_tested)
    return Outcome(source.subset, source.rank, study, summary, found, source.counts[study], community)


def _pooled(
    by_cohort: Sequence[Sequence[Job]],
    outcomes: Sequence[Outcome],
    findings: Mapping[Job, Findings],
    estimator: Any,
) -> Outcome:
    source = by_cohort[0][0].source
    study = by_cohort[0][0].pooled
    assert study is not None
    cohorts = [
        Cohort(
            outcome.study.cohort,
            [job.comparison for job in jobs],
            [findings[job] for job in jobs],
            outcome.counts[None].prevalence,
            outcome.summary,
        )
        for jobs, outcome in zip(by_cohort, outcomes, strict=True)
    ]
    found, agreement, summary = meta_analyse(cohorts, summary_with_units(estimator, study))
    community = across_cohorts({outcome.study: outcome.community for outcome in outcomes})
    studies = [outcome.study for outcome in outcomes]
    return Outcome(
        source.subset, source.rank, study, summary, found, source.counts[study], community, studies, agreement
    )


def _report_failures(outcomes: Sequence[Outcome], n_samples: int) -> None:
    """Raise if no taxon was tested, and warn once if any raised an error."""
    errors: dict[str, str] = {}
    for outcome in outcomes:
        if (messages := outcome.findings[None].error) is not None:
            failed = zip(outcome.rank.taxa, messages, strict=True)
            errors |= {str(taxon): message for taxon, message in failed if isinstance(message, str)}
    cause = ""
    if errors:
        taxon, message = next(iter(errors.items()))
        cause = f" The first error, for {taxon!r}, was {message}"
    statuses = [outcome.findings[None].status for outcome in outcomes]
    if not any((status == OK).any() for status in statuses):
        raise ValueError(
            f"No taxon could be tested ({n_samples} samples, n_features = {len(statuses[0])}): "
            f"{count_statuses(statuses[0])}.{cause}"
        )
    if errors:
        warn(f"{len(errors)} taxa failed and have no p-value.{cause}")
