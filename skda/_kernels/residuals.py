"""Weighted least squares."""

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import kernel
from skda._kernels.linalg import cholesky, gram, place, project, subtract_fit


@kernel
def residualize(values: Floats, weights: Floats, covariates: Floats, taxon_covariates: Floats) -> Floats:
    """Each taxon's residuals on `covariates` and its `taxon_covariates`.

    `values` and `weights` have a row per taxon, or one for all.
    """
    taxa, n = len(taxon_covariates), values.shape[1]
    size = len(covariates) + taxon_covariates.shape[1]
    residuals = np.empty((taxa, n))
    design_matrix, factor, moment, weighted = (
        np.empty((size, n)),
        np.empty((size, size)),
        np.empty(size),
        np.empty(n),
    )
    place(covariates, np.int64(0), design_matrix)
    for t in range(taxa):
        value, weight = values[t % len(values)], weights[t % len(weights)]
        if t == 0 or len(weights) > 1 or taxon_covariates.shape[1] > 0:
            place(taxon_covariates[t], len(covariates), design_matrix)
            gram(design_matrix, weight, factor)
            cholesky(factor, 0.0, factor)
        for i in range(n):
            weighted[i] = weight[i] * value[i]
        project(design_matrix, weighted, moment)
        subtract_fit(design_matrix, factor, moment, value, residuals[t])
    return residuals
