"""Chunks of taxa go to workers, and columns of results come back."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from skda._inputs.study import Study
from skda._inputs.table import Table
from skda._kernels.special import Ints
from skda._methods.analysis import Analysis
from skda._methods.columns import Columns

# A chunk's scores should stay in the processor's cache, and Ctrl-C is heard only between chunks.
_CHUNK_CELLS, _MOST_TAXA = 60_000, 256
_PROGRESS_DELAY = 3.0


def default_chunk_size(samples: int) -> int:
    return max(1, min(_MOST_TAXA, _CHUNK_CELLS // samples))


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
) -> Iterator[tuple[Ints, dict[str, Columns]]]:
    """Yield each chunk's positions and results. A worker is sent the design and its own chunk only."""
    chunks = table.chunks(study.rows, columns, size, positives[columns])
    tasks = (delayed(analysis)(np.multiply(chunk, study.factor, out=chunk)) for chunk in chunks)
    results = Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
    delay = _PROGRESS_DELAY if progress == "auto" else 0.0
    with tqdm(total=len(columns), unit=" taxa", delay=delay, disable=not progress, leave=False) as bar:
        for result, start in zip(results, range(0, len(columns), size), strict=True):
            positions = columns[start : start + size]
            bar.update(len(positions))
            yield positions, result
