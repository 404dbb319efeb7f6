"""Ranks of abundance."""

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import kernel

_TIED = 1 + 1e-8  # equal relative abundances can differ by rounding


def sorting_order(values: Floats) -> Ints:
    """The order that sorts each row of non-negative values, but for near ties.

    With its position in a value's last bits, a plain sort finds it several times as fast as `argsort`.
    """
    low = (1 << values.shape[1].bit_length()) - 1
    keys = (np.abs(values).view(np.int64) & ~low) | np.arange(values.shape[1])
    keys.sort(axis=1)
    return keys & low


@kernel
def rank_above_zeros(values: Floats, order: Ints) -> Floats:
    """Each value's mid-rank less that of a zero, over the number of samples. `order` sorts each row."""
    taxa, n = values.shape
    ranks = np.empty((taxa, n))
    for t in range(taxa):
        zeros = 0
        for i in range(n):
            ranks[t, i] = 0.0
            zeros += values[t, i] == 0.0
        first = zeros
        while first < n:
            last = first + 1
            while last < n and values[t, order[t, last]] <= values[t, order[t, first]] * _TIED:
                last += 1
            for k in range(first, last):
                ranks[t, order[t, k]] = (first + last - zeros) / (2.0 * n)
            first = last
    return ranks
