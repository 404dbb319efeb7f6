"""A run is a flat list of jobs. Each is one comparison on the taxa of one table."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._design.model.samples import Samples
from skda._design.model.study import Study
from skda._inputs.table.companions import Companion
from skda._inputs.table.measures import GroupSummary, summarise_groups
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table
from skda._route.comparison import Comparison

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Source:
    """The table of one subset at one rank. The jobs that share it read it in one pass."""

    table: Table
    rank: Rank
    samples: Samples
    #: All that are run on it, and those that pool their cohorts.
    studies: Sequence[Study]
    companions: Sequence[Companion] = ()
    subset: str = ""

    @cached_property
    def counts(self) -> dict[Study, dict[str | None, GroupSummary]]:
        """What each study's samples hold of each taxon: at each level, and under None in all."""
        groups = {study: {None: study.rows, **study.groups} for study in self.studies}
        distinct = {rows.tobytes(): rows for of_study in groups.values() for rows in of_study.values()}
        summaries = summarise_groups(self.table, distinct, self.samples.scale)
        return {
            study: {level: summaries[rows.tobytes()] for level, rows in levels.items()}
            for study, levels in groups.items()
        }

    def chunks(self, taxa: Ints, size: int) -> Iterator[tuple[Floats, Floats | None]]:
        """The values and measurements of `taxa`, which are in rising order, so many at a time."""
        everyone = np.arange(self.table.n)
        n_present = np.max([counts[None].n_present[taxa] for counts in self.counts.values()], axis=0)
        chunks = zip(
            self.table.chunks(everyone, taxa, size, n_present.astype(int)),
            *(companion.table.chunks(everyone, taxa, size) for companion in self.companions),
            strict=True,
        )
        for values, *of_companions in chunks:
            yield values, self._measurements(values, of_companions)

    def take(self, taxa: Ints) -> tuple[Floats, Floats | None]:
        """The values and measurements of `taxa`, in any order."""
        everyone = np.arange(self.table.n)
        values = self.table.take(everyone, taxa)
        of_companions = [companion.table.take(everyone, taxa) for companion in self.companions]
        return values, self._measurements(values, of_companions)

    def _measurements(self, values: Floats, of_companions: Sequence[Floats]) -> Floats | None:
        """Each taxon's own covariates, if it has any: taxa × kinds × samples."""
        kinds = [
            chunk / other.size_factor for chunk, other in zip(of_companions, self.companions, strict=True)
        ]
        if self._to_baselines is not None:
            kinds.append(values @ self._to_baselines)
        return np.stack(kinds, axis=1) if kinds else None

    @cached_property
    def _to_baselines(self) -> sparse.csr_array | None:
        """Samples × samples: it turns a taxon's values into each sample's normalised baseline."""
        samples = self.samples
        if samples.baselines is None:
            return None
        with np.errstate(all="ignore"):  # such samples are no one's baseline
            normalise = sparse.diags_array(samples.scale.to_reads / samples.scale.size_factor)
        return (samples.baselines @ normalise).T.tocsr()


@dataclass(frozen=True, eq=False)
class Job:
    """One contrast of one variable, in one cohort, at one rank and in one subset."""

    source: Source
    study: Study
    comparison: Comparison
    #: For each status, the taxa that it keeps from being tested. A later status overrides an earlier one.
    skipped: Mapping[str, Bools] = field(default_factory=dict)
    #: If `study` is a cohort, the study of all cohorts.
    pooled: Study | None = None

    @cached_property
    def wanted(self) -> Bools:
        """The taxa to test."""
        wanted = np.ones(len(self.source.table.taxa), bool)
        for taxa in self.skipped.values():
            wanted &= ~taxa
        return wanted


def grouped(jobs: Iterable[Job], key: Callable[[Job], _Key]) -> dict[_Key, list[Job]]:
    groups: dict[_Key, list[Job]] = {}
    for job in jobs:
        groups.setdefault(key(job), []).append(job)
    return groups
