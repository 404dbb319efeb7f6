"""The community test of each study, which is worked out when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Bools, Floats
from skda._design.model.study import Study
from skda._inputs.table.common import commonest, n_community_taxa
from skda._multi.community_scores import compare_communities
from skda._route.comparison import Comparison
from skda._route.jobs import Job, Source, grouped
from skda._threads import one_blas_thread

#: The p-value and R² of each contrast and, under None, of the whole variable.
Figures = Mapping[str | None, tuple[float, float]]


class _Deferred(Mapping[str | None, tuple[float, float]]):
    """It lets go of the abundances once it has its figures, and is pickled as those alone."""

    def __init__(self, work: Callable[[], Figures]) -> None:
        self._work = work

    @cached_property
    def _figures(self) -> Figures:
        with np.errstate(all="ignore"), one_blas_thread():
            figures = self._work()
        self._work = lambda: figures
        return figures

    def __getitem__(self, key: str | None) -> tuple[float, float]:
        return self._figures[key]

    def __iter__(self) -> Iterator[str | None]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __reduce__(self) -> Any:
        return dict, (self._figures,)


def community_tests(jobs: Sequence[Job]) -> dict[tuple[Source, Study], Figures]:
    """The studies of one table and cohort share a copy of its commonest tested taxa."""
    figures: dict[tuple[Source, Study], Figures] = {}
    for (source, cohort), sharing in grouped(jobs, lambda job: (job.source, job.study.cohort)).items():
        table = source.table
        cohorts = source.samples.cohorts
        most = n_community_taxa(table.n * max(len(cohorts), 1))
        rows = np.flatnonzero(cohorts[cohort]) if cohort else np.arange(table.n)
        taxa = commonest(table, rows, np.any([job.wanted for job in sharing], axis=0), most)
        values, measurements = source.take(taxa)
        for study, own in grouped(sharing, lambda job: job.study).items():
            comparisons = [job.comparison for job in own]
            figures[source, study] = _Deferred(
                partial(_test, comparisons, values, measurements, own[0].wanted[taxa])
            )
    return figures


def _test(
    comparisons: Sequence[Comparison], values: Floats, measurements: Floats | None, taxa: Bools
) -> Figures:
    return compare_communities(
        comparisons, values[taxa], None if measurements is None else measurements[taxa]
    )


def across_cohorts(by_cohort: Mapping[Study, Figures]) -> Figures:
    """Fisher's combination, which asks for a difference in any cohort, and the mean R² of their samples."""
    cohorts = list(by_cohort.values())
    sizes = np.array([len(study.rows) for study in by_cohort])

    def combined(key: str | None) -> tuple[float, float]:
        pvalues, r2 = np.array([cohort[key] for cohort in cohorts]).T
        known = ~np.isnan(pvalues)
        if not known.any():
            return np.nan, np.nan
        pvalue = chdtrc(2 * known.sum(), -2 * np.log(pvalues[known]).sum())
        return float(pvalue), float(np.average(r2[known], weights=sizes[known]))

    return _Deferred(lambda: {key: combined(key) for key in cohorts[0]})
