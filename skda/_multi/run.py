"""Chunks of taxa go to workers, and columns of results come back."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from tqdm import tqdm

from skda._arrays import Bools, Floats, Ints
from skda._inputs.table.companions import Companion
from skda._inputs.table.values import Table
from skda._methods.analysis import Analysis, Answer
from skda._methods.findings import Findings, gather, untested

# A chunk's scores should stay in the processor's cache, and Ctrl-C is heard only between chunks.
_CHUNK_CELLS, _MOST_TAXA = 80_000, 512
_PROGRESS_DELAY = 3.0


@dataclass(frozen=True)
class Pace:
    n_jobs: int | None
    chunk_size: int | None
    progress: bool | str


@dataclass(frozen=True)
class Job:
    """An analysis of the table's samples at `rows`."""

    analysis: Analysis
    rows: Ints
    to_reads: Floats
    #: The table's samples × `rows`: it turns a taxon's values into its normalised baselines.
    to_baseline: sparse.csr_array | None

    def __call__(self, values: Floats, companions: list[Floats]) -> list[Findings]:
        kinds = [abundance.take(self.rows, axis=1) for abundance in companions]
        if self.to_baseline is not None:
            kinds.append(values @ self.to_baseline)
        reads = values.take(self.rows, axis=1) * self.to_reads
        return self.analysis(reads, np.ascontiguousarray(np.stack(kinds, axis=1)) if kinds else None)


#: For each status, the taxa that it keeps from being tested. A later status overrides an earlier one.
Skipped = Mapping[str, Bools]


def default_chunk_size(samples: int, taxa: int) -> int:
    """Equal chunks, and an even number of them if several, so that threads finish together."""
    count = math.ceil(taxa / max(1, min(_MOST_TAXA, _CHUNK_CELLS // samples)))
    return math.ceil(taxa / (count + count % 2 if count > 1 else 1))


@contextmanager
def one_warning_per_cause() -> Iterator[None]:
    """Hold back warnings, and then repeat the first from each line that raised any."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in {(w.category, w.filename, w.lineno): w for w in reversed(caught)}.values():
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _work(jobs: Sequence[Job], wanted: Bools, values: Floats, *companions: Floats) -> list[list[Findings]]:
    """Each job on the taxa of the chunk that it wants."""
    return [
        job(values[taxa], [other[taxa] for other in companions]) if taxa.any() else []
        for job, taxa in zip(jobs, wanted, strict=True)
    ]


def run_jobs(
    jobs: Sequence[Job],
    skipped: Sequence[Skipped],
    table: Table,
    companions: Sequence[Companion],
    stored: Ints,
    pace: Pace,
) -> list[list[Answer]]:
    """Each job's answers, from one pass over the table. `stored` estimates each taxon's non-zero cells."""
    wanted = np.array([~np.any(list(reasons.values()), axis=0) for reasons in skipped])
    pieces: list[list[tuple[Ints, list[Findings]]]] = [[] for _ in jobs]
    for positions, results in _run_chunks(jobs, wanted, table, companions, stored, pace):
        for own, taxa, found in zip(pieces, wanted, results, strict=True):
            own += [(positions[taxa[positions]], found)] if found else []
    answers = []
    for job, reasons in zip(jobs, skipped, strict=True):
        own, rest = pieces.pop(0), [(mask, untested(status, 1)) for status, mask in reasons.items()]
        joined = [
            gather([*((positions, found[k]) for positions, found in own), *rest], len(table.taxa))
            for k in range(len(job.analysis.tests))
        ]
        del own
        answers.append(job.analysis.conclude(joined))
    return answers


def _run_chunks(
    jobs: Sequence[Job],
    wanted: Bools,
    table: Table,
    companions: Sequence[Companion],
    stored: Ints,
    pace: Pace,
) -> Iterator[tuple[Ints, list[list[Findings]]]]:
    """Yield each chunk's positions and results. A worker is sent the designs and its own chunk only."""
    rows, columns = np.arange(table.n), np.flatnonzero(wanted.any(axis=0))
    if not len(columns):
        return
    size = pace.chunk_size or default_chunk_size(max(len(job.rows) for job in jobs), len(columns))
    places = np.split(columns, np.arange(size, len(columns), size))
    chunks = zip(
        places,
        table.chunks(rows, columns, size, stored[columns]),
        *(_normalised(companion, columns, size) for companion in companions),
        strict=True,
    )
    tasks = (delayed(_work)(jobs, wanted[:, positions], *values) for positions, *values in chunks)
    results = Parallel(pace.n_jobs, prefer="threads", return_as="generator")(tasks)
    delay = _PROGRESS_DELAY if pace.progress == "auto" else 0.0
    with tqdm(total=len(columns), unit=" taxa", delay=delay, disable=not pace.progress, leave=False) as bar:
        for result, positions in zip(results, places, strict=True):
            bar.update(len(positions))
            yield positions, result


def _normalised(companion: Companion, columns: Ints, size: int) -> Iterator[Floats]:
    for chunk in companion.table.chunks(np.arange(companion.table.n), columns, size):
        yield chunk / companion.divisor
