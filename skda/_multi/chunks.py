"""Chunks of taxa go to workers, and their findings come back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from tqdm import tqdm

from skda._arrays import Bools, Floats, Ints
from skda._design.model.samples import Samples
from skda._inputs.table.companions import Companion
from skda._inputs.table.values import Table
from skda._route.comparison import Comparison, compare, sharing_null_fits
from skda._route.findings import Findings, gather, untested

# A chunk's scores should stay in the processor's cache, and Ctrl-C is heard only between chunks.
_CHUNK_CELLS = 80_000
#: Each call has a cost per sample that this many taxa share, in chunks of up to four times that size.
_FEWEST_TAXA = 32
_MOST_TAXA = 512
PROGRESS_DELAY = 3.0


def default_chunk_size(samples: int, taxa: int) -> int:
    """Equal chunks, and an even number of them if several, so that threads finish together."""
    fewest = max(1, min(_FEWEST_TAXA, 4 * _CHUNK_CELLS // samples))
    count = math.ceil(taxa / np.clip(_CHUNK_CELLS // samples, fewest, _MOST_TAXA))
    return math.ceil(taxa / (count + count % 2 if count > 1 else 1))


def run_comparisons(
    skipped: Mapping[Comparison, Mapping[str, Bools]],
    table: Table,
    companions: Sequence[Companion],
    samples: Samples,
    stored: Ints,
    settings: Any,
) -> dict[Comparison, Findings]:
    """Each comparison's findings, from one pass over the table.

    `skipped` has, for each status, the taxa that it keeps from being tested; a later status overrides
    an earlier one. `stored` estimates each taxon's non-zero cells.
    """
    groups, wanted = _groups(skipped)
    columns = np.flatnonzero(wanted.any(axis=0))
    pieces: dict[Comparison, list[tuple[np.ndarray, Findings]]] = {comparison: [] for comparison in skipped}
    if len(columns):
        size = settings.chunk_size or default_chunk_size(
            max(len(c.design.rows) for c in skipped), len(columns)
        )
        places = np.split(columns, np.arange(size, len(columns), size))
        chunks = zip(
            places,
            table.chunks(np.arange(table.n), columns, size, stored[columns]),
            *(_normalised(companion, columns, size) for companion in companions),
            strict=True,
        )
        baselines = to_baselines(samples)
        tasks = (delayed(_work)(groups, wanted[:, taxa], baselines, *values) for taxa, *values in chunks)
        results = Parallel(settings.n_jobs, prefer="threads", return_as="generator")(tasks)
        delay = PROGRESS_DELAY if settings.progress == "auto" else 0.0
        with tqdm(
            total=len(columns), unit=" taxa", delay=delay, disable=not settings.progress, leave=False
        ) as bar:
            for result, taxa in zip(results, places, strict=True):
                bar.update(len(taxa))
                for group, tested, found in zip(groups, wanted[:, taxa], result, strict=True):
                    for comparison, findings in zip(group, found, strict=False):
                        pieces[comparison].append((taxa[tested], findings))
    concluded = {}
    for comparison, reasons in skipped.items():
        rest = [(taxa, untested(status, 1)) for status, taxa in reasons.items()]
        concluded[comparison] = comparison.conclude(gather([*pieces.pop(comparison), *rest], len(table.taxa)))
    return concluded


def _groups(skipped: Mapping[Comparison, Mapping[str, Bools]]) -> tuple[list[list[Comparison]], Bools]:
    """Comparisons that fit the same null models to the same taxa, and a row of each group's taxa."""
    wanted = {comparison: ~np.any(list(reasons.values()), axis=0) for comparison, reasons in skipped.items()}
    of_same_taxa: dict[bytes, list[Comparison]] = {}
    for comparison, taxa in wanted.items():
        of_same_taxa.setdefault(taxa.tobytes(), []).append(comparison)
    groups = [group for comparisons in of_same_taxa.values() for group in sharing_null_fits(comparisons)]
    return groups, np.array([wanted[group[0]] for group in groups])


def to_baselines(samples: Samples) -> sparse.csr_array | None:
    """Samples × samples: it turns a taxon's values into each sample's normalised baseline."""
    if samples.baselines is None:
        return None
    with np.errstate(all="ignore"):  # such samples are no one's baseline
        normalise = sparse.diags_array(samples.scale.to_reads / samples.scale.size_factor)
    return (samples.baselines @ normalise).T.tocsr()


def measurements_of(
    values: Floats, companions: Sequence[Floats], baselines: sparse.csr_array | None
) -> Floats | None:
    """All that adjusts each taxon alone, if anything does: taxa × kinds × samples."""
    kinds = [*companions] if baselines is None else [*companions, values @ baselines]
    return np.stack(kinds, axis=1) if kinds else None


def _normalised(companion: Companion, columns: Ints, size: int) -> Iterator[Floats]:
    for chunk in companion.table.chunks(np.arange(companion.table.n), columns, size):
        yield chunk / companion.size_factor


def _work(
    groups: Sequence[Sequence[Comparison]],
    wanted: Bools,
    baselines: sparse.csr_array | None,
    values: Floats,
    *companions: Floats,
) -> list[list[Findings]]:
    """Each group on the taxa of the chunk that it wants. A worker is sent the designs and its chunk only."""
    measurements = measurements_of(values, companions, baselines)
    return [
        compare(group, values[taxa], None if measurements is None else measurements[taxa])
        if taxa.any()
        else []
        for group, taxa in zip(groups, wanted, strict=True)
    ]
