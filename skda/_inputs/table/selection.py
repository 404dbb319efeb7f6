"""Some of a table's samples, or all but some of its taxa."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skda._arrays import Bools, Floats
from skda._inputs.table.lineage import levels_of, lineages_of, rank_table, split_level
from skda._inputs.table.values import Table
from skda._messages import listed, warn
from skda._spelling import option


def take_samples(table: Table, members: Bools) -> Table:
    """A table of these samples in memory, with the same names. Only a block of the others is ever held."""
    if table.format == "csc":
        values = sparse.hstack([block[members] for *_, block in table.blocks()], format="csc")
    else:
        parts = [block[members[rows]] for rows, _, block in table.blocks()]
        values = np.concatenate(parts) if table.format == "dense" else sparse.vstack(parts, format="csr")
    return with_values(table, values, members)


def with_values(table: Table, values: Any, members: Bools | slice = slice(None)) -> Table:
    """A table of other `values`, with the names of this one's taxa and of its `members`."""
    part = Table(values, n_jobs=table.n_jobs)
    part.taxa = table.taxa
    part.named = table.named
    part.samples = None if table.samples is None else table.samples[members]
    return part


def sum_of_taxa(table: Table, taxa: Bools) -> Floats:
    """Each sample's total over these taxa."""
    totals = np.zeros(table.n)
    for rows, columns, block in table.blocks():
        totals[rows] += block @ taxa[columns].astype(float)
    return totals


def find_excluded(annotations: pd.DataFrame, exclude: Any) -> Bools:
    """The taxa that `exclude` names: by their ID, or by a whole name in their lineage, in any letter case."""
    excluded = np.zeros(len(annotations), bool)
    if exclude is None:
        return excluded
    names = [str(name) for name in (exclude if pd.api.types.is_list_like(exclude) else [exclude])]
    known = [{_plain(name) for name in names_of_taxon} for names_of_taxon in _names(annotations)]
    unknown = []
    for name in names:
        is_named = annotations.index.astype(str) == name
        if not is_named.any():
            wanted = _plain(name)
            is_named = np.array([wanted in names_of_taxon for names_of_taxon in known])
        if not is_named.any():
            unknown.append(name)
        excluded |= is_named
    if unknown:
        warn(f"No taxon's ID or lineage has {listed(unknown)}, which {option('exclude')} names.")
    if excluded.all():
        raise ValueError(f"{option('exclude')} leaves no taxon: every one is named by {listed(names)}.")
    return excluded


def _names(annotations: pd.DataFrame) -> list[list[str]]:
    """Each taxon's ID, the levels of its lineage, and its names at the known ranks."""
    ranks = rank_table(annotations).to_numpy(dtype=object, na_value="")
    return [
        [*levels_of(str(taxon)), *levels_of(lineage), *names]
        for taxon, lineage, names in zip(annotations.index, lineages_of(annotations), ranks, strict=True)
    ]


def _plain(name: str) -> str:
    return split_level(name)[1].replace("_", " ").casefold()
