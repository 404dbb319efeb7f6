"""Which samples can be analysed, and in what order."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Floats, Ints
from skda._design.design import fixed_uniform
from skda._design.scale import Scale
from skda._inputs.coding import label
from skda._inputs.description import DesignSummary
from skda._inputs.messages import listed, warn
from skda._inputs.terms import Term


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
    empty: np.ndarray,
    missing: dict[str, np.ndarray],
    tested: dict[str, Any],
    summary: DesignSummary,
) -> None:
    groups = {name: _group_labels(values) for name, values in tested.items()}
    main = next((labels for labels in groups.values() if "all" not in labels), next(iter(groups.values())))
    incomplete = np.any([np.zeros_like(empty), *missing.values()], axis=0)
    summary.missing = {name: dict(Counter(main[lost])) for name, lost in missing.items()}
    for reason, lost in (("empty samples", empty), ("samples with missing values", incomplete)):
        if lost.any():
            summary.dropped[reason] = list(map(str, ids[lost]))
    causes = [f"missing {summary.describe_missing()}"] * bool(missing) + ["empty samples"] * bool(empty.any())
    kept = ~(empty | incomplete)
    if not kept.any():
        raise ValueError(f"No samples are left to analyse, because of {' and '.join(causes)}.")
    for name, labels in groups.items():
        if lost_levels := sorted(set(labels) - set(labels[kept]) - {"no group"}):
            raise ValueError(
                f"Level {listed(lost_levels)} of {name!r} loses all its samples, "
                f"because of {' and '.join(causes)}."
            )
    if empty.any():
        warn(f"Dropped {empty.sum()} empty samples: {listed(ids[empty])}.")
    if missing:
        warn(f"Dropped {incomplete.sum()} samples with missing values: {summary.describe_missing()}.")


def _number_subjects(subject: pd.Series) -> Floats:
    """A number per distinct label, and NaN where it is missing or blank."""
    codes, distinct = pd.factorize(subject.to_numpy())
    numbers: dict[str, float] = {}
    by_code = [
        numbers.setdefault(name, len(numbers)) if name.strip() else np.nan for name in map(label, distinct)
    ]
    return np.array([*by_code, np.nan])[codes]


def choose_samples(
    ids: pd.Index,
    data: dict[str, Any],
    tested: Term,
    subject: pd.Series | None,
    scale: Scale,
    contents: Floats,
    summary: DesignSummary,
) -> tuple[Ints, Ints]:
    """The positions of complete, non-empty samples, in the order of `_sort`, and their subjects' codes."""
    columns = [
        ("load" if scale.normalization == "load" else "depth", scale.divisor + scale.depth),
        *data.items(),
    ]
    if subject is not None:
        columns.append((str(subject.name), subjects := _number_subjects(subject)))
    missing: dict[str, np.ndarray] = {}
    for name, values in columns:
        if (lost := pd.isna(values) & ~scale.empty).any():
            missing[name] = lost | missing.get(name, False)
    if missing or scale.empty.any():
        _report_losses(ids, scale.empty, missing, {name: data[name] for name in tested.columns}, summary)
    rows = np.flatnonzero(~np.any([scale.empty, *missing.values()], axis=0))
    numbers = [getattr(values, "codes", values) for values in data.values()]
    keys = np.array([scale.depth, contents, *numbers], dtype=float)[:, rows]
    order, codes = _sort(keys, None if subject is None else pd.factorize(subjects[rows])[0])
    return rows[order], codes


def _sort(keys: Floats, subjects: Ints | None) -> tuple[Ints, Ints]:
    """An order that groups subjects and depends only on what samples hold, and the subjects' new codes.

    Thinning and relabelling draw by position, so they then owe nothing to names or to the input's order.
    """
    keys = keys.astype(np.float32)  # sums can differ in their last bits with the order of the taxa
    order = np.lexsort(keys[::-1])
    if subjects is None:
        return order, np.arange(len(order))
    subjects, distinct = subjects[order], np.diff(keys[:, order], prepend=np.nan).any(axis=0).cumsum()
    codes = np.argsort(np.argsort(np.bincount(subjects, fixed_uniform(distinct))))[subjects]
    grouped = np.argsort(codes, kind="stable")
    return order[grouped], codes[grouped]
