"""Ridge logistic regression."""

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import kernel
from skda._kernels.linalg import add, combine, place, scoring_step, step_length
from skda._kernels.special import expit

#: The tolerance for an estimate.
PRECISE = 1e-2
#: The tolerance, per sample, for fitted values whose error is projected out later.
ROUGH = 3e-3
#: For the fit of a label to its covariates: a prior SD of 10 on standardised slopes.
LABEL_RIDGE = 0.01
# Scoring seldom needs more steps than this, unless it swings from one side of the estimate to the other.
_FULL_STEPS = 12


@kernel
def fit_logistic(
    outcome: Floats, covariates: Floats, taxon_covariates: Floats, ridge: float, coef: Floats, tol: float
) -> Floats:
    """Regress each row of `outcome` on `covariates` and its own covariates; return the probabilities.

    `coef` holds starting values and receives the estimates. One row of `outcome` serves all taxa,
    and NaN leaves a sample out. Scoring ends with a step whose squared length in standard errors
    is under `tol`. Full steps can overshoot for ever, as for a rare group in which a common taxon
    is often absent, so late steps are halved each time that they fail to shrink.
    """
    taxa, n = len(coef), outcome.shape[1]
    size = coef.shape[1]
    fitted = np.empty((taxa, n))
    design_matrix, factor, step = np.empty((size, n)), np.empty((size, size)), np.empty(size)
    residual, weight = np.empty(n), np.empty(n)
    place(covariates, np.int64(0), design_matrix)
    for t in range(taxa):
        place(taxon_covariates[t], len(covariates), design_matrix)
        probability, observed = fitted[t], outcome[t % len(outcome)]
        decrement, share = np.inf, 1.0
        for n_steps in range(100):
            combine(design_matrix, coef[t], probability)
            for i in range(n):
                probability[i] = expit(probability[i])
            if decrement < tol:  # the step just taken has squared that error
                break
            for i in range(n):
                difference = observed[i] - probability[i]
                known = difference == difference
                residual[i] = difference if known else 0.0
                weight[i] = probability[i] * (1.0 - probability[i]) if known else 0.0
            previous = decrement
            decrement = scoring_step(design_matrix, residual, weight, ridge, coef[t], step, factor)
            if n_steps >= _FULL_STEPS and decrement >= previous:
                share /= 2
            if share < 1.0:
                add((share - 1.0) * step_length(step, 1.5), step, coef[t])
    return fitted
