"""Weighted least squares."""

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import kernel
from skda._kernels.linalg import cholesky, gram, place, project, subtract_fit


@kernel
def residualize(values: Floats, weights: Floats, shared: Floats, taxon_covariates: Floats) -> Floats:
    """Each taxon's residuals on the `shared` rows and its `taxon_covariates`.

    `values` and `weights` have a row per taxon, or one for all.
    """
    taxa, n = len(taxon_covariates), values.shape[1]
    size = len(shared) + taxon_covariates.shape[1]
    residuals = np.empty((taxa, n))
    rows, factor, moment, weighted = np.empty((size, n)), np.empty((size, size)), np.empty(size), np.empty(n)
    place(shared, np.int64(0), rows)
    for t in range(taxa):
        value, weight = values[t % len(values)], weights[t % len(weights)]
        if t == 0 or len(weights) > 1 or taxon_covariates.shape[1] > 0:
            place(taxon_covariates[t], len(shared), rows)
            gram(rows, weight, factor)
            cholesky(factor, 0.0, factor)
        for i in range(n):
            weighted[i] = weight[i] * value[i]
        project(rows, weighted, moment)
        subtract_fit(rows, factor, moment, value, residuals[t])
    return residuals
