"""The rank-based inverse normal transform, which is the same for all increasing transforms of a number."""

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints

#: Scores are winsorised here, so that a few extreme samples have little leverage.
_FARTHEST = 2.0
_LAST_CODE = np.iinfo(np.int8).max


def _sorting_order(variables: Floats) -> Ints:
    """Of each row, with NaN last. Genotypes fit in a byte, and NumPy sorts bytes by counting."""
    missing = np.isnan(variables)
    with np.errstate(invalid="ignore"):
        codes = variables.astype(np.int8)
    codes[missing] = _LAST_CODE
    if (((codes == variables) & (codes != _LAST_CODE)) | missing).all():
        return np.argsort(codes, axis=1, kind="stable")
    return np.argsort(variables, axis=1)


def normal_scores(variables: Floats) -> Floats:
    """Each row's values as quantiles of the normal distribution. Ties share the mean of theirs.

    NaN marks a missing value, which is left out and stays NaN.
    """
    order = _sorting_order(variables)
    order += np.arange(len(variables))[:, None] * variables.shape[1]
    ordered = variables.take(order)
    starts_run = np.ones(variables.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts_run[:, 1:])
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=variables.size)
    known = np.count_nonzero(~np.isnan(variables), axis=1)
    sizes, size_of_row = np.unique(known, return_inverse=True)
    places = (np.arange(variables.shape[1]) + 0.5) / np.maximum(sizes[:, None], 0.25)
    quantiles = np.clip(ndtri(places), -_FARTHEST, _FARTHEST)[size_of_row]
    means = np.add.reduceat(quantiles.ravel(), starts) / lengths
    scores = np.empty(variables.size)
    scores[order.ravel()] = means.repeat(lengths)
    return scores.reshape(variables.shape)
