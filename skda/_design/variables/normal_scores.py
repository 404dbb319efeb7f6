"""The rank-based inverse normal transform, which is the same for all increasing transforms of a number."""

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints

#: Scores are winsorised here, so that a few extreme samples have little leverage.
_FARTHEST = 2.0
_LAST_CODE = 255


def _ties(variables: Floats) -> tuple[Ints, Ints]:
    """The sizes of the groups of equal values, and each value's group. Some groups may be empty.

    Groups are in order of row and then of value, with NaN last. Bytes, such as genotypes, need no sorting.
    """
    rows = np.arange(len(variables))[:, None]
    missing = np.isnan(variables)
    with np.errstate(invalid="ignore"):
        codes = variables.astype(np.uint8)
    codes[missing] = _LAST_CODE
    if (((codes == variables) & (codes != _LAST_CODE)) | missing).all():
        groups = codes + rows * (int(codes.max(initial=0)) + 1)
        return np.bincount(groups.ravel()), groups
    order = np.argsort(variables, axis=1)
    order += rows * variables.shape[1]
    ordered = variables.take(order)
    is_first = np.ones(variables.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_first[:, 1:])
    groups = np.empty(variables.size, np.int64)
    groups[order.ravel()] = is_first.cumsum() - 1
    return np.diff(np.flatnonzero(is_first), append=variables.size), groups.reshape(variables.shape)


def normal_scores(variables: Floats) -> Floats:
    """Each row's values as quantiles of the normal distribution. Ties share the mean of theirs.

    NaN marks a missing value, which is left out and stays NaN.
    """
    counts, groups = _ties(variables)
    known = np.count_nonzero(~np.isnan(variables), axis=1)
    sizes, size_of_row = np.unique(known, return_inverse=True)
    places = (np.arange(variables.shape[1]) + 0.5) / np.maximum(sizes[:, None], 0.25)
    quantiles = np.clip(ndtri(places), -_FARTHEST, _FARTHEST)[size_of_row]
    starts = counts.cumsum() - counts
    means = np.add.reduceat(quantiles.ravel(), starts) / np.maximum(counts, 1)
    return means[groups]
