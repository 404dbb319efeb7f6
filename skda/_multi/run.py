"""Chunks of taxa go to workers, and columns of results come back."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from skda._arrays import Floats, Ints
from skda._inputs.study import Study
from skda._inputs.table import Table
from skda._methods.analysis import Analysis
from skda._methods.findings import ABSENT, RARE, SPIKE_IN, Findings, gather, untested

# A chunk's scores should stay in the processor's cache, and Ctrl-C is heard only between chunks.
_CHUNK_CELLS, _MOST_TAXA = 80_000, 512
_PROGRESS_DELAY = 3.0


def default_chunk_size(samples: int, taxa: int) -> int:
    """Equal chunks, and an even number of them if several, so that threads finish together."""
    count = math.ceil(taxa / max(1, min(_MOST_TAXA, _CHUNK_CELLS // samples)))
    return math.ceil(taxa / (count + count % 2 if count > 1 else 1))


def skipped_taxa(prevalence: Floats, min_prevalence: float, spikes: Ints) -> dict[str, np.ndarray]:
    """For each status, the taxa that it keeps from being tested. A later status overrides an earlier one."""
    skipped = {RARE: prevalence < min_prevalence, ABSENT: prevalence == 0}
    skipped[SPIKE_IN] = np.isin(np.arange(len(prevalence)), spikes)
    if np.any(list(skipped.values()), axis=0).all():
        raise ValueError(
            f"No taxon is found in min_prevalence={min_prevalence:g} of the samples; "
            f"the highest prevalence is {prevalence[~skipped[SPIKE_IN]].max(initial=0):.3g}."
        )
    return skipped


@contextmanager
def one_warning_per_cause() -> Iterator[None]:
    """Hold back warnings, and then repeat the first from each line that raised any."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in {(w.category, w.filename, w.lineno): w for w in reversed(caught)}.values():
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def run_chunks(
    analysis: Analysis,
    table: Table,
    study: Study,
    columns: Ints,
    positives: Ints,
    size: int,
    n_jobs: int | None,
    progress: bool | str,
) -> Iterator[tuple[Ints, list[Findings]]]:
    """Yield each chunk's positions and results. A worker is sent the design and its own chunk only."""
    chunks = table.chunks(study.rows, columns, size, positives[columns])
    tasks = (
        delayed(analysis)(np.multiply(chunk, study.design.scale.to_reads, out=chunk)) for chunk in chunks
    )
    results = Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
    delay = _PROGRESS_DELAY if progress == "auto" else 0.0
    with tqdm(total=len(columns), unit=" taxa", delay=delay, disable=not progress, leave=False) as bar:
        for result, start in zip(results, range(0, len(columns), size), strict=True):
            positions = columns[start : start + size]
            bar.update(len(positions))
            yield positions, result


def join_chunks(
    chunks: list[tuple[Ints, list[Findings]]], skipped: dict[str, np.ndarray], n_taxa: int
) -> list[Findings]:
    """For each comparison, findings with a row for every input taxon."""
    rest = [(mask, untested(status, 1)) for status, mask in skipped.items()]
    return [
        gather([*((positions, found[k]) for positions, found in chunks), *rest], n_taxa)
        for k in range(len(chunks[0][1]))
    ]
