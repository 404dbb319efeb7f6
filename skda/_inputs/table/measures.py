"""What an analysis needs to know of a whole table: its scale, and sums over its samples and taxa."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from skda._arrays import Floats, Ints
from skda._inputs.table.detection import are_estimated_counts, find_one_read
from skda._inputs.table.scale import Scale, TableFacts, table_scale
from skda._inputs.table.values import Table

_CHUNK_CELLS = 1_000_000
#: Smallest values indicate a detection limit only if this proportion of the samples have a zero.
_MIN_SAMPLES_WITH_ZEROS = 0.25
#: A sample's smallest value indicates its detection limit only if it has this many taxa.
_MIN_DETECTED_TAXA = 3
_Key = TypeVar("_Key")


def scale_of(table: Table, depth: Floats | None, normalise: bool = True, rows: Ints | None = None) -> Scale:
    """Find the kind of values, the size factors and the depths of a table.

    With `rows`, those samples are treated as a table of their own, and `depth` may be missing in all of them.
    """
    rows = np.arange(table.n) if rows is None else rows

    def chunks() -> Iterator[Floats]:
        return table.chunks(rows, np.arange(len(table.taxa)), max(1, _CHUNK_CELLS // table.n))

    is_subset = len(rows) < table.n
    has_zeros = (table.n_detected[rows] < len(table.taxa)).any()
    smallest = _smallest_values(table, rows)
    facts = TableFacts(
        table.totals[rows],
        bool(table.is_whole[rows].all()),
        len(table.taxa),
        smallest,
        lambda: find_one_read(table.few_smallest[rows].T) if has_zeros else None,
        lambda: are_estimated_counts(chunks()),
    )
    if depth is None or (is_subset and np.isnan(depth[rows]).all()):
        return table_scale(facts, None, normalise)
    return table_scale(facts, depth[rows], normalise)


def _smallest_values(table: Table, rows: Ints) -> Floats:
    """The smallest positive value of the samples at `rows`, or 0 where it says nothing of detection."""
    found = table.n_detected
    if np.mean(found[rows] < len(table.taxa)) < _MIN_SAMPLES_WITH_ZEROS:
        return np.zeros(len(rows))
    return np.where(found >= _MIN_DETECTED_TAXA, table.smallest, 0.0)[rows]


def fingerprints(table: Table) -> Floats:
    """A number per sample that tells its composition from others', whatever the units and order of taxa."""
    return table.roots / np.sqrt(np.where(table.totals > 0, table.totals, 1.0))


@dataclass(frozen=True)
class GroupSummary:
    """Per taxon, in one group of samples. `mean` is the mean relative abundance."""

    prevalence: Floats
    mean: Floats
    n_present: Floats


def summarise_groups(table: Table, groups: Mapping[_Key, Ints], scale: Scale) -> dict[_Key, GroupSummary]:
    """`groups` hold positions of samples, and `scale` has a value for each sample of the table."""
    if not groups:
        return {}
    members = np.zeros((len(groups), table.n))
    for k, positions in enumerate(groups.values()):
        members[k, positions] = 1
    to_relative = np.divide(scale.to_reads, scale.total, out=np.zeros(members.shape), where=members > 0)
    present, totals = table.sums(members, to_relative)
    # A sum's last bits depend on how the table is stored. Ten digits do not.
    fractions, exponents = np.frexp(totals)
    totals = np.ldexp(np.rint(np.ldexp(fractions, 34)), exponents - 34)
    sizes = members.sum(axis=1)
    return {
        level: GroupSummary(present[k] / sizes[k], totals[k] / sizes[k], present[k])
        for k, level in enumerate(groups)
    }
