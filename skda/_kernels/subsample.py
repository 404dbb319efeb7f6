"""Subsampling each sample's reads, repeatably and with as little noise as the distribution allows."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel

_MOST_SEARCHED = 30
#: Multiples of this fill the unit interval evenly, however few are taken.
_GOLDEN = (math.sqrt(5) - 1) / 2
_SIZES = 8


@inline
def _hypergeometric(marked: float, drawn: float, total: float, level: float) -> float:
    """A quantile of the number of `marked` reads among those `drawn`. Neither is over half the `total`."""
    mean = marked * drawn / total
    if mean > _MOST_SEARCHED:  # Tukey's approximation to the normal quantile
        z_score = 4.91 * (level**0.14 - (1.0 - level) ** 0.14)
        return np.rint(mean + z_score * math.sqrt(mean * (1.0 - drawn / total) * (1.0 - marked / total)))
    neither = total - marked - drawn
    # The probability of none, from the midpoint rule for the product of (1 - drawn / (total - k)).
    ends = (total + 0.5, total - marked + 0.5, total - drawn + 0.5, neither + 0.5)
    mass = math.exp(
        marked * math.log(ends[3] / ends[1])
        + ends[2] * math.log1p(marked / ends[3])
        - ends[0] * math.log1p(marked / ends[1])
    )
    count = 0.0
    while level > mass > 0.0 and count < min(marked, drawn):
        level -= mass
        count += 1.0
        mass *= (marked - count + 1.0) * (drawn - count + 1.0) / (count * (neither + count))
    return count


@inline
def _kept(reads: float, keep: float, total: float, level: float) -> float:
    """How many of a taxon's `reads` are among the `keep` that stay of the sample's `total`."""
    marked = min(reads, np.rint(total - reads))
    count = _hypergeometric(marked, min(keep, total - keep), total, level)
    if keep > total - keep:
        count = marked - count
    return count if marked == reads else min(max(np.rint(keep) - count, 0.0), reads)


@kernel
def subsample(values: Floats, totals: Floats, rate: Floats) -> Floats:
    """Each taxon's reads, once only the fraction `rate` of each sample's `totals` is kept.

    Every value has the distribution of a draw without replacement. A taxon's values of one size take
    evenly spread quantiles of it, so that a rate of a half removes half of its singletons, and
    not a random number of them.
    """
    out = values.copy()
    levels = np.empty(_SIZES)
    for t in range(len(values)):
        pattern = 0.0  # taxa start at different levels, whatever their order or names
        for i in range(len(rate)):
            pattern += (i + 1.0) * min(np.rint(values[t, i]), 100.0)
        for size in range(_SIZES):
            levels[size] = (pattern * math.sqrt(size + 9.5)) % 1.0
        for i in range(len(rate)):
            if values[t, i] > 0.0 and rate[i] < 1.0:
                reads = max(1.0, np.rint(values[t, i]))
                total = max(totals[i], reads)
                size = min(int(math.log2(reads) * 1.5), _SIZES - 1)
                levels[size] = (levels[size] + _GOLDEN) % 1.0
                out[t, i] = values[t, i] / reads * _kept(reads, rate[i] * total, total, levels[size])
    return out
