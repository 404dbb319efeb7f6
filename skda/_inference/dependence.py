"""How much a grouping that a test ignores would inflate its variance."""

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._kernels.ranks import rank_above_zeros, sorting_order

_LEAST_PREVALENCE, _FEWEST_POSITIVE = 0.1, 3


def common_ranks(design: Design) -> Floats:
    """The centred ranks of the commonest taxa, which stand for the scores of all: taxa × samples."""
    reads = design.common
    found = np.count_nonzero(reads, axis=1)
    shares = reads[found >= max(_LEAST_PREVALENCE * len(design.x), _FEWEST_POSITIVE)] / design.scale.divisor
    ranks = rank_above_zeros(shares, sorting_order(shares))
    return ranks - ranks.mean(axis=1, keepdims=True)
