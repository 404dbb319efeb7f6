"""What an analysis needs to know of a whole table: its scale, and sums over its samples and taxa."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skda._arrays import Bools, Floats
from skda._design.detection import find_one_read
from skda._design.scale import Scale, TableFacts, table_scale
from skda._inputs.table import Table
from skda._methods.columns import level_column

_CHUNK_CELLS = 1_000_000


def scale_of(table: Table, depth: Floats | None, normalise: bool = True) -> Scale:
    def find_read() -> Floats | None:
        rows, columns = np.arange(table.n), np.arange(len(table.taxa))
        return find_one_read(table.chunks(rows, columns, max(1, _CHUNK_CELLS // table.n)))

    return table_scale(TableFacts(table.totals, table.integer, len(table.taxa), find_read), depth, normalise)


def fingerprints(table: Table) -> Floats:
    """A number per sample that tells its composition from others', whatever the units and order of taxa."""
    roots = np.zeros(table.n)
    for rows, _, block in table.blocks():
        block = block.astype(float, copy=False)
        roots[rows] += np.asarray(
            (block.sqrt() if sparse.issparse(block) else np.sqrt(block)).sum(axis=1)
        ).ravel()
    return roots / np.sqrt(np.where(table.totals > 0, table.totals, 1.0))


@dataclass(frozen=True)
class GroupSummary:
    """Per taxon, in one group of samples. `mean` is of the share."""

    prevalence: Floats
    mean: Floats
    n_present: Floats


def summarise_groups(table: Table, groups: Mapping[str, Bools], scale: Scale) -> dict[str, GroupSummary]:
    """`groups` and `scale` have a value for each sample of the table."""
    members = np.array(list(groups.values()), dtype=float).reshape(-1, table.n)
    shares = np.divide(scale.to_reads, scale.total, out=np.zeros(members.shape), where=members > 0)
    present, totals = np.zeros((2, len(members), len(table.taxa)))
    for rows, columns, block in table.blocks():
        present[:, columns] += members[:, rows] @ (block > 0)
        totals[:, columns] += shares[:, rows] @ block
    # A sum's last bits depend on how the table is stored. Ten digits do not.
    fractions, exponents = np.frexp(totals)
    totals, sizes = np.ldexp(np.rint(np.ldexp(fractions, 34)), exponents - 34), members.sum(axis=1)
    return {
        level: GroupSummary(present[k] / sizes[k], totals[k] / sizes[k], present[k])
        for k, level in enumerate(groups)
    }


def group_columns(summaries: Mapping[str, GroupSummary]) -> dict[str, np.ndarray]:
    return {
        level_column(name, level): getattr(summary, name).astype(kind)
        for name, kind in (("prevalence", float), ("mean", float), ("n_present", int))
        for level, summary in summaries.items()
    }
