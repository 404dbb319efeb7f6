"""Which samples can be analysed, and in what order."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import cells_of
from skda._design.design import fixed_uniform
from skda._design.model.coding import label
from skda._design.model.description import DesignSummary, dropped_nouns
from skda._design.model.facts import BaselineVisits, DroppedSamples, DropReason, ExcludedTaxa
from skda._design.model.grouping import Grouping, Membership
from skda._design.model.model import Model
from skda._design.model.terms import Term
from skda._inputs.metadata.reader import ColumnReader
from skda._inputs.table.pseudocount import Pseudocounts
from skda._inputs.table.scale import Scale
from skda._messages import listed, warn


@dataclass(frozen=True)
class Samples:
    """What the studies of one input share. Arrays have a value for each of its samples."""

    frame: pd.DataFrame
    grouping: Grouping
    scale: Scale
    #: Numbers that tell the samples apart, so that their order owes nothing to their names.
    contents: Floats
    #: The reads of the commonest taxa, taxa × samples. Each cohort has its own taxa.
    common: Floats
    #: The positions of those that are to be analysed if they are complete.
    eligible: Ints
    #: Each sample's position in time, under the name of its column.
    time: pd.Series | None = None
    #: Why the order of the times is not known, if it is not. A plot can do without it, and a series cannot.
    doubt_of_time: str = ""
    #: The columns that say where each sample was taken, as numbers.
    coordinates: Mapping[str, Floats] = field(default_factory=dict)
    #: For anything else that a sample needs, such as its baseline, where it is missing.
    lacking: Mapping[str, Bools] = field(default_factory=dict)
    #: The samples that have fewer reads than `min_depth`, if that was given.
    shallow: Bools | None = None
    min_depth: float = 0.0
    #: Row i averages the baseline samples of sample i.
    baselines: sparse.csr_array | None = None
    #: Each cohort's samples, and the scale under its own description of its values.
    cohorts: Mapping[str, Bools] = field(default_factory=dict)
    cohort_scales: Mapping[str, Scale] = field(default_factory=dict)
    #: Reads the columns of `frame`, for the models of all variables.
    reader: ColumnReader | None = None
    #: As the caller gave it.
    within_subjects: bool | str = "auto"
    #: The columns that the check for unnamed structure passes over.
    ignored_columns: tuple[str, ...] = ()
    #: Facts for the summary of every study; see `DesignSummary`.
    depth_column: str = ""
    taxon_covariates: tuple[str, ...] = ()
    baseline_visits: BaselineVisits | None = None
    excluded_taxa: ExcludedTaxa | None = None
    pseudocounts: Pseudocounts | None = None

    def read(self, model: Model) -> dict[str, Any]:
        """The model's columns. A covariate that a whole cohort lacks is constant there, and so left out."""
        data = model.read(self.frame, reader=self.reader)
        for cohort in self.grouping.cohort.values():
            codes = cohort.codes + 1
            for name in (name for name in data if name not in model.tested.columns):
                known = ~pd.isna(data[name])
                unrecorded = (np.bincount(codes, known) == 0)[codes]
                if known.any() and unrecorded.any():
                    first_known = known.argmax()
                    data[name] = data[name][np.where(unrecorded, first_known, np.arange(len(codes)))]
        return data


def _group_labels(values: Any) -> np.ndarray:
    """Each sample's level of a tested column, if it has levels."""
    if isinstance(values, pd.Categorical):
        return np.array([*values.categories, "no group"], dtype=object)[values.codes]
    if len(np.unique(values[~np.isnan(values)])) > 2:
        return np.full(len(values), "all", dtype=object)
    return np.array(
        ["no group" if np.isnan(value) else label(value) for value in values.tolist()], dtype=object
    )


def _report_losses(
    ids: pd.Index,
    unusable: dict[DropReason, np.ndarray],
    min_depth: float,
    missing: dict[str, np.ndarray],
    tested: dict[str, Any],
    summary: DesignSummary,
) -> None:
    groups = {name: _group_labels(values) for name, values in tested.items()}
    main = next((labels for labels in groups.values() if "all" not in labels), next(iter(groups.values())))
    incomplete = np.any([np.zeros(len(ids), bool), *missing.values()], axis=0)
    summary.missing = {name: dict(Counter(main[lost])) for name, lost in missing.items()}
    names = {}
    for reason, lost in (*unusable.items(), (DropReason.INCOMPLETE, incomplete)):
        if lost.any():
            dropped = DroppedSamples(reason, int(lost.sum()), min_depth)
            _, names[reason] = dropped_nouns(dropped)
            summary.dropped_samples += (dropped,)
            summary.dropped[names[reason]] = list(map(str, ids[lost]))
    causes = [f"missing {summary.describe_missing()}"] if missing else []
    causes += [names[reason] for reason in unusable]
    kept = ~np.any([incomplete, *unusable.values()], axis=0)
    if not kept.any():
        raise ValueError(f"No samples are left to analyse, because of {' and '.join(causes)}.")
    for name, labels in groups.items():
        if lost_levels := sorted(set(labels) - set(labels[kept]) - {"no group"}):
            raise ValueError(
                f"Level {listed(lost_levels)} of {name!r} loses all its samples, "
                f"because of {' and '.join(causes)}."
            )
    for reason, lost in unusable.items():
        warn(f"Dropped {summary.describe_dropped(names[reason])}: {listed(ids[lost])}.")
    if missing:
        warn(
            f"Dropped {summary.describe_dropped(names[DropReason.INCOMPLETE])}: {summary.describe_missing()}."
        )


def choose_samples(samples: Samples, data: dict[str, Any], tested: Term, summary: DesignSummary) -> Ints:
    """The positions of complete, non-empty samples."""
    scale = samples.scale
    rows = samples.eligible
    columns = [
        ("load" if scale.normalization == "load" else "depth", scale.size_factor + scale.depth),
        *data.items(),
        *samples.grouping.factors.items(),
        *([] if samples.time is None else [(str(samples.time.name), samples.time.to_numpy())]),
        *samples.coordinates.items(),
    ]
    reasons = {DropReason.EMPTY: scale.empty}
    if samples.shallow is not None:
        reasons[DropReason.SHALLOW] = samples.shallow
    unusable = {reason: lost[rows] for reason, lost in reasons.items() if lost[rows].any()}
    dropped = np.any([lost[rows] for lost in reasons.values()], axis=0)
    missing: dict[str, np.ndarray] = {}
    for name, lacking in [*((name, pd.isna(values)) for name, values in columns), *samples.lacking.items()]:
        if (lost := lacking[rows] & ~dropped).any():
            missing[name] = lost | missing.get(name, False)
    if missing or unusable:
        groups = {name: data[name][rows] for name in tested.columns}
        _report_losses(samples.frame.index[rows], unusable, samples.min_depth, missing, groups, summary)
        rows = rows[~np.any([dropped, *missing.values()], axis=0)]
    return rows


def arrange_samples(
    samples: Samples, data: dict[str, Any], tested: Term, rows: Ints, level: int | None
) -> tuple[Ints, Membership]:
    """`rows` in the order of `_sort`, and their units. `level` is as for `Grouping.clusters`."""
    clusters = samples.grouping.clusters(rows, [data[name][rows] for name in tested.columns], level)
    if samples.time is not None and clusters.subjects is not None and not clusters.subjects.any():
        clusters = replace(clusters, name="", subjects=None)  # one subject is one series
    keys = np.array([samples.scale.depth, samples.contents])[:, rows]
    columns = (values[rows] for values in (*data.values(), *samples.grouping.strata.values()))
    order, codes = _sort(_with_tie_breakers(keys, columns), clusters.subjects)
    strata = None if clusters.strata is None else clusters.strata[order]
    return rows[order], replace(clusters, subjects=codes, strata=strata)


def _with_tie_breakers(keys: Floats, columns: Iterable[Any]) -> np.ndarray:
    """While some samples tie, add a key for each column that ignores its sign, or its levels' order."""
    rounded = keys.astype(np.float32)  # sums can differ in their last bits with the order of the taxa
    for values in columns:
        tied_sets = cells_of(list(rounded))
        if tied_sets.max() + 1 == len(tied_sets):
            break
        hashes = fixed_uniform(tied_sets)
        if isinstance(values, pd.Categorical):
            hash_of_level = np.bincount(values.codes, hashes)
            added = [hash_of_level[values.codes], values.codes]
        else:
            added = [values * np.copysign(1, (values - values.mean()) @ hashes)]
        rounded = np.vstack([rounded, *added], dtype=np.float32)
    return rounded


def _sort(keys: np.ndarray, subjects: Ints | None) -> tuple[Ints, Ints]:
    """An order that groups subjects and depends only on what samples hold, and the subjects' new codes.

    Subsampling and permutations draw by position, so they owe nothing to names or to the input's order.
    """
    order = np.lexsort(keys[::-1])
    if subjects is None:
        return order, np.arange(len(order))
    subjects = subjects[order]
    differs_from_last = np.diff(keys[:, order], prepend=np.nan).any(axis=0)
    distinct = differs_from_last.cumsum()
    hash_of_subject = np.bincount(subjects, fixed_uniform(distinct))
    rank_of_subject = np.argsort(np.argsort(hash_of_subject))
    codes = rank_of_subject[subjects]
    grouped = np.argsort(codes, kind="stable")
    return order[grouped], codes[grouped]
