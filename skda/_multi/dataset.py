"""The arguments of `fit`, matched to each other, and split into subsets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import cells_of
from skda._design.model.arguments import find_taxa, table_metadata
from skda._design.model.grouping import read_grouping
from skda._design.model.terms import require_column
from skda._inputs.metadata.labels import read_subjects
from skda._inputs.metadata.reader import ColumnReader
from skda._inputs.table.companions import Companion, read_companions
from skda._inputs.table.pseudocount import Pseudocounts, without_pseudocounts
from skda._inputs.table.ranks import annotations_of, sum_groups
from skda._inputs.table.selection import find_excluded, sum_of_taxa, take_samples
from skda._inputs.table.sums import Rank, read_ranks
from skda._inputs.table.values import Table
from skda._messages import counted, held_warnings, listed, warn
from skda._spelling import option

MOST_SUBSETS = 200


@dataclass(frozen=True)
class Dataset:
    """A table and its metadata, in one order of samples: all of them, or one subset."""

    table: Table
    frame: pd.DataFrame
    reader: ColumnReader
    #: The tested terms as they were written, or the name under which `y` has joined `frame`.
    variable: Any
    ranks: list[Rank]
    #: The taxa that are taken out before totals are formed.
    excluded: Bools
    #: The spike-in taxa, and each sample's total of them if there are any.
    spikes: Bools
    spiked: Floats | None
    companions: list[Companion]
    #: What was taken off the table as it was given.
    pseudocounts: Pseudocounts | None
    ignored_columns: tuple[str, ...]
    subset: str = ""

    def tested_ranks(self) -> list[Rank]:
        return [rank.without(self.spikes | self.excluded) for rank in self.ranks]


def read_dataset(settings: Any, X: Any, y: Any, metadata: Any) -> Dataset:
    """`settings` are the parameters of a tester."""
    table = Table(X, settings.layer, settings.n_jobs)
    frame, name = table_metadata(table, X, metadata, y if settings.variable is None else None)
    if settings.variable is None and name is None:
        known = f" The metadata columns are {listed(frame.columns, 40)}." if frame.shape[1] else ""
        raise ValueError(f"Without `variable`, fit requires y to be passed, but the target y is None.{known}")
    annotations = annotations_of(X, table, None)
    normalise = settings.normalization != "none"
    pseudocounts = None
    if normalise:
        table, pseudocounts = without_pseudocounts(table, _separate_tables(settings, frame))
    spikes = np.zeros(len(table.taxa), bool)
    spikes[find_taxa(table, [] if settings.spike_in is None else settings.spike_in)] = True
    return Dataset(
        table,
        frame,
        ColumnReader(frame),
        variable=name or settings.variable,
        ranks=read_ranks(table, annotations, settings.rank),
        excluded=find_excluded(annotations, settings.exclude),
        spikes=spikes,
        spiked=sum_of_taxa(table, spikes) if spikes.any() else None,
        companions=read_companions(X, table, settings.taxon_covariates, settings.layer, normalise),
        pseudocounts=pseudocounts,
        ignored_columns=_ignored_columns(settings.ignore_columns, frame),
    )


def _ignored_columns(given: Any, frame: pd.DataFrame) -> tuple[str, ...]:
    names = [] if given is None else given if is_list_like(given) else [given]
    return tuple(
        dict.fromkeys(require_column(name, frame.columns, option("ignore_columns")) for name in names)
    )


def _separate_tables(settings: Any, frame: pd.DataFrame) -> list[Ints]:
    """The samples of each cohort in each subset, which may have been prepared in different ways."""
    with held_warnings():  # they come when these columns are read for the analysis
        factors = list(read_grouping(frame, None, cohort=settings.cohort).cohort.values())
        if settings.by and isinstance(settings.by, str):
            factors.append(read_subjects(frame[require_column(settings.by, frame.columns, "by")]))
    cells = cells_of([np.zeros(len(frame)), *(factor.codes for factor in factors)])
    return np.split(np.argsort(cells, kind="stable"), np.bincount(cells).cumsum()[:-1])


def subsets_of(whole: Dataset, by: Any) -> Iterator[Dataset]:
    """The samples at each level of the column `by`, as if they had been given alone. Without `by`, all."""
    if not by:
        yield whole
        return
    if not isinstance(by, str):
        raise ValueError(f"{option('by')} must name one column, not {by!r}.")
    levels = read_subjects(whole.frame[require_column(by, whole.frame.columns, "by")])
    unknown = levels.codes < 0
    used = np.unique(levels.codes[~unknown])
    if not 0 < len(used) <= MOST_SUBSETS:
        raise ValueError(
            f"{option('by')} needs a column of 1 to {MOST_SUBSETS} groups, and {by!r} has {len(used)}."
        )
    if unknown.any():
        warn(
            f"Dropped {counted(unknown.sum(), 'sample')} with no {by}: {listed(whole.frame.index[unknown])}."
        )
    for code in used:
        members = levels.codes == code
        companions = [
            replace(other, table=take_samples(other.table, members), size_factor=other.size_factor[members])
            for other in whole.companions
        ]
        yield replace(
            whole,
            table=take_samples(whole.table, members),
            frame=whole.frame[members],
            reader=whole.reader.of(members),
            spiked=None if whole.spiked is None else whole.spiked[members],
            companions=companions,
            pseudocounts=whole.pseudocounts and whole.pseudocounts.subset(np.flatnonzero(members)),
            subset=str(levels.categories[code]),
        )


def counted_once(dataset: Dataset) -> Iterator[Dataset]:
    """The same data, in tables that hold each read once.

    A table that lists its reads at several ranks becomes a table for each rank that is tested, so
    that a rank's totals are its own whichever others are asked for.
    """
    if all(rank.groups is None or rank.groups.min() >= 0 for rank in dataset.ranks):
        yield dataset
        return
    for rank in dataset.ranks:
        assert rank.groups is not None
        kept = rank.groups >= 0
        in_order = np.where(kept, kept.cumsum() - 1, -1)
        table = Table(sum_groups(dataset.table, in_order))
        table.taxa = dataset.table.taxa[kept]
        yield replace(
            dataset,
            table=table,
            ranks=[replace(rank, groups=rank.groups[kept])],
            excluded=dataset.excluded[kept],
            spikes=dataset.spikes[kept],
            companions=[companion.summed(in_order) for companion in dataset.companions],
        )
