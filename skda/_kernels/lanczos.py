"""The recurrence of the polynomials that are orthogonal on a sample."""

import math

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import kernel

# A further point is not worth its time once it would resolve less than this fraction of the values' SD.
_RESOLUTION = 0.1


@kernel
def lanczos(values: Floats, weights: Floats, most: int) -> tuple[Floats, Ints]:
    """Each row's Jacobi matrix, whose eigenvalues are the points of a Gauss rule, and its size.

    Only the lower half is filled. The rest of the diagonal is larger than any value.
    """
    count, n = values.shape
    matrices, sizes = np.empty((count, most, most)), np.empty(count, np.int64)
    vector, last = np.empty(n), np.empty(n)
    for v in range(count):
        value, weight = values[v], weights[v]
        norm = beyond = 0.0
        for i in range(n):
            vector[i], last[i] = 1.0, 0.0
            norm += weight[i]
            beyond += abs(value[i])
        for j in range(most):
            for k in range(most):
                matrices[v, j, k] = beyond + 1.0 if j == k else 0.0
        ratio = 0.0
        for k in range(most):
            centre = following = 0.0
            for i in range(n):
                centre += weight[i] * value[i] * vector[i] * vector[i]
            centre /= norm
            matrices[v, k, k], sizes[v] = centre, k + 1
            for i in range(n):
                vector[i], last[i] = (value[i] - centre) * vector[i] - ratio * last[i], vector[i]
                following += weight[i] * vector[i] * vector[i]
            ratio, norm = following / norm, following
            if k + 1 == most or not math.sqrt(ratio) > _RESOLUTION * matrices[v, 1, 0]:
                break
            matrices[v, k + 1, k] = math.sqrt(ratio)
    return matrices, sizes
