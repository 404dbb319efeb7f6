"""Finding a pseudocount, and taking it off; see docs/methods/depth.md.

Where a constant stands for "not found", its relative abundance is one over the depth. A difference in depth
then passes for a change in every taxon.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._inputs.table.cells import nonzero_cells
from skda._inputs.table.selection import with_values
from skda._inputs.table.values import Table
from skda._messages import warn
from skda._threads import map_in_threads

_BLOCK_CELLS = 1_000_000
#: The smallest value stands for zero if it is in twice as many cells as the next, and this many more.
_MORE_IN_TABLE, _MORE_IN_SAMPLE = 10, 3
#: The relative error of single precision, with room to spare.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Pseudocounts:
    """Each array has a value per sample."""

    #: The value that stands for zero, or 0.
    value: Floats
    #: Whether it was added to every value. If not, it only replaced the zeros.
    added: Bools
    #: Whether the sample was divided by its total afterwards, which it then keeps.
    rescaled: Bools

    def subset(self, rows: np.ndarray) -> "Pseudocounts":
        """A position of -1 is a sample that has none."""
        return Pseudocounts(
            np.append(self.value, 0.0)[rows],
            np.append(self.added, False)[rows],
            np.append(self.rescaled, False)[rows],
        )

    def constants(self) -> tuple[float, ...]:
        """The distinct values, but for those that rescaling hid."""
        return tuple(np.unique(self.value[(self.value > 0) & ~self.rescaled]).tolist())

    def remove(self, table: Table) -> Table:
        """A copy of `table` without them."""

        def left_of(rows: Ints, block: Floats) -> sparse.csr_matrix:
            value = self.value[rows, None]
            left = nonzero_cells(np.where(block > value, block - value * self.added[rows, None], 0.0))
            left.data = np.where(_is_whole(left.data), np.rint(left.data), left.data)
            totals = left.sum(axis=1)
            to_total = self.rescaled[rows] & (totals > 0)
            factors = np.divide(table.totals[rows], totals, out=np.ones(len(rows)), where=to_total)
            left.data *= factors.repeat(np.diff(left.indptr))
            return sparse.csr_matrix(left)

        parts = _map_row_blocks(left_of, table, np.arange(table.n))
        return with_values(table, sparse.vstack(parts, format="csr"))


def without_pseudocounts(
    table: Table, groups: Iterable[Ints] | None = None, name: str = "The table"
) -> tuple[Table, Pseudocounts | None]:
    """The table less any pseudocounts, with a warning. Each of the `groups` of samples may have its own."""
    found = Pseudocounts(np.zeros(table.n), np.zeros(table.n, bool), np.zeros(table.n, bool))
    for rows in [np.arange(table.n)] if groups is None else groups:
        _find(table, rows[table.totals[rows] > 0], found)
    if not found.value.any():
        return table, None
    values = " or ".join(f"{value:g}" for value in found.constants()[:3])
    warn(
        f"{name} has a pseudocount{f' of {values}' if values else ''}, which was taken off: "
        "it would make a difference in depth look like one in every taxon. skda needs none."
    )
    return found.remove(table), found


def _find(table: Table, rows: Ints, found: Pseudocounts) -> None:
    """Record in `found` the pseudocount of the samples at `rows`, if they have one."""
    # Samples without zeros all have the same taxa. Those that only other cohorts have are 0 throughout.
    if not len(rows) or np.ptp(table.n_detected[rows]):
        return
    extremes = np.concatenate(_map_row_blocks(lambda _, block: _two_smallest(block), table, rows), axis=1)
    smallest, n_smallest, _, n_second = extremes
    constant = smallest.min()
    values, counts = extremes[[0, 2]], extremes[[1, 3]]
    next_value = values[values > constant].min()
    if next_value == np.inf:  # there is one value only
        return
    has_zeros = n_smallest >= 2 * n_second + _MORE_IN_SAMPLE
    is_commonest = counts[values == constant].sum() >= 2 * counts[values == next_value].sum() + _MORE_IN_TABLE
    if is_commonest and (smallest[has_zeros] == constant).all():
        others = values[(values > constant) & np.isfinite(values)]
        found.value[rows] = constant
        found.added[rows] = _is_whole(constant) or not _is_whole(others).all()
    elif has_zeros.any() and n_smallest.sum() >= 2 * n_second.sum() + _MORE_IN_TABLE:
        # Each sample has its own. A smallest value that is neither tied nor small is a real one.
        is_pseudocount = (n_smallest > 1) | (smallest <= smallest[has_zeros].max())
        found.value[rows] = smallest * is_pseudocount
        found.added[rows] = True
        found.rescaled[rows] = np.allclose(table.totals[rows], table.totals[rows].max(), rtol=0.02)


def _map_row_blocks(work: Callable[[Ints, Floats], Any], table: Table, rows: Ints) -> list[Any]:
    """What `work` makes of the positions and dense values of blocks of `rows`, which are in rising order."""

    def of_block(part: Ints) -> Any:
        block = table.in_memory(slice(part[0], part[-1] + 1))[part - part[0]]
        return work(part, np.asarray(block.toarray() if sparse.issparse(block) else block, float))

    step = max(1, _BLOCK_CELLS // len(table.taxa))
    parts = np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1)
    return list(map_in_threads(of_block, parts, table.n_jobs))


def _two_smallest(block: Floats) -> Floats:
    """Per sample, its smallest positive value and the number of its cells, and the same for the next."""
    found = []
    value = np.zeros((len(block), 1))
    for _ in range(2):
        value = block.min(axis=1, keepdims=True, where=block > value, initial=np.inf)
        found += [value[:, 0], (block == value).sum(axis=1)]
    return np.array(found)


def _is_whole(values: Floats) -> Bools:
    return np.isclose(values, np.rint(values), rtol=_ROUNDING, atol=0)
