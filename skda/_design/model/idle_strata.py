"""Strata in which the tested variable has one value. They compare nothing, and are left out."""

from typing import Any

import numpy as np

from skda._arrays import Ints
from skda._design.model.description import DesignSummary, dropped_nouns
from skda._design.model.facts import DroppedSamples, DropReason
from skda._design.model.grouping import joint_codes, varies_in
from skda._design.model.samples import Samples


def without_idle_strata(samples: Samples, tested: list[Any], rows: Ints, summary: DesignSummary) -> Ints:
    """`tested` are the tested term's columns, in all of the input's samples."""
    grouping = samples.grouping
    if not grouping.strata:
        return rows
    strata = joint_codes([factor[rows] for factor in (*grouping.cohort.values(), *grouping.strata.values())])
    # A subject's sample in such a stratum can still be compared with its samples in others.
    if grouping.subjects and varies_in(strata, grouping.nested_codes(rows)[0]).any():
        return rows
    columns = [column[rows] for column in tested]
    keep = varies_in(joint_codes(columns), strata)[strata]
    # A level that lies only in such strata cannot be tested, which a later check explains.
    levels = (column.codes for column in columns if hasattr(column, "codes"))
    if keep.all() or not keep.any() or any(len(np.setdiff1d(codes, codes[keep])) for codes in levels):
        return rows
    dropped = DroppedSamples(DropReason.IDLE_STRATUM, int(np.sum(~keep)))
    summary.dropped_samples += (dropped,)
    summary.dropped[dropped_nouns(dropped)[1]] = list(map(str, samples.frame.index[rows[~keep]]))
    return rows[keep]
