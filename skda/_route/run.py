"""Chunks of taxa go to workers, and their findings come back."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from skda._arrays import Ints
from skda._route.chunk import test_chunk
from skda._route.findings import Findings, gather, untested
from skda._route.jobs import Job, grouped

# A chunk's scores should stay in the processor's cache, and Ctrl-C is heard only between chunks.
_CHUNK_CELLS = 80_000
#: Each call has a cost per sample that this many taxa share, in chunks of up to four times that size.
_FEWEST_TAXA = 32
_MOST_TAXA = 512
PROGRESS_DELAY = 3.0


def run_jobs(
    jobs: Sequence[Job], n_jobs: int | None = 1, chunk_size: int | None = None, progress: bool | str = False
) -> dict[Job, Findings]:
    """Each job's findings for every taxon of its table."""
    # Where the result of each task belongs. It grows as the tasks are handed out.
    destinations: list[tuple[Job, Ints]] = []

    def tasks() -> Iterator[Any]:
        for job, taxa, values, measurements in _chunks(jobs, chunk_size):
            destinations.append((job, taxa))
            yield delayed(test_chunk)(job.comparison, values, measurements)

    pieces: dict[Job, list[tuple[Ints, Findings]]] = {job: [] for job in jobs}
    with progress_bar(progress, sum(int(job.wanted.sum()) for job in jobs), "taxa") as bar:
        for k, findings in enumerate(Parallel(n_jobs, prefer="threads", return_as="generator")(tasks())):
            job, taxa = destinations[k]
            pieces[job].append((taxa, findings))
            bar.update(len(taxa))
    return {job: job.comparison.conclude(_of_whole_table(job, pieces.pop(job))) for job in jobs}


def _chunks(jobs: Sequence[Job], chunk_size: int | None) -> Iterator[tuple[Job, Ints, Any, Any]]:
    """Each job with some of its taxa, their values and their measurements. Each table is read once."""
    for source, sharing in grouped(jobs, lambda job: job.source).items():
        taxa = np.flatnonzero(np.any([job.wanted for job in sharing], axis=0))
        if not len(taxa):
            continue
        size = chunk_size or default_chunk_size(max(len(job.study.rows) for job in sharing), len(taxa))
        for start, (values, measurements) in zip(
            range(0, len(taxa), size), source.chunks(taxa, size), strict=True
        ):
            chunk = taxa[start : start + size]
            for job in sharing:
                wanted = job.wanted[chunk]
                if wanted.all():
                    yield job, chunk, values, measurements
                elif wanted.any():
                    yield (
                        job,
                        chunk[wanted],
                        values[wanted],
                        None if measurements is None else measurements[wanted],
                    )


def _of_whole_table(job: Job, pieces: list[tuple[Ints, Findings]]) -> Findings:
    if len(pieces) == 1 and job.wanted.all():
        return pieces[0][1]
    skipped = [(taxa, untested(status, 1)) for status, taxa in job.skipped.items()]
    return gather([*pieces, *skipped], len(job.wanted))


def default_chunk_size(samples: int, taxa: int) -> int:
    """Equal chunks, and an even number of them if several, so that threads finish together."""
    fewest = max(1, min(_FEWEST_TAXA, 4 * _CHUNK_CELLS // samples))
    count = math.ceil(taxa / np.clip(_CHUNK_CELLS // samples, fewest, _MOST_TAXA))
    return math.ceil(taxa / (count + count % 2 if count > 1 else 1))


def progress_bar(progress: bool | str, total: int, unit: str, doing: str = "") -> tqdm:
    """With `progress` "auto", it appears only once the work has taken a while."""
    delay = PROGRESS_DELAY if progress == "auto" else 0.0
    return tqdm(desc=doing, total=total, unit=f" {unit}", delay=delay, disable=not progress, leave=False)
