"""Section 2.3: one p-value from those of presence and of the quantiles. NaN leaves a test out."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats
from skda._inference.combine import truncated_cauchy, z_score
from skda._methods.zinql.kernels.minp import effective_tests

_POINTS = 512


def min_p(p_presence: Floats, p_quantiles: Floats, v: Floats) -> Floats:
    """Equations 4 and 5: the null probability of so small a minimum. `v` is the rank scores' covariance V."""
    p_obs = np.fmin(p_presence, np.fmin.reduce(p_quantiles, axis=1))
    variance = np.einsum("tkk->tk", v)
    used = ~np.isnan(p_quantiles) & (variance > 0)
    inverse_sd = np.where(used, variance, np.inf) ** -0.5
    correlation = np.nan_to_num(v) * inverse_sd[:, :, None] * inverse_sd[:, None, :]
    bound = z_score(np.nan_to_num(p_obs, nan=1.0))
    n_tests = effective_tests(bound, correlation, *_quasi_random_points(p_quantiles.shape[1]))
    n_tests = np.clip(n_tests, used.any(axis=1), used.sum(axis=1))
    any_quantile = np.minimum(p_obs * n_tests, 1.0)
    # Equation 5, 1 - (1 - p_obs)(1 - any_quantile), in a form that keeps the digits of a small p-value.
    any_test = any_quantile + p_obs * (1 - any_quantile)
    return np.where(np.isnan(p_presence), any_quantile, any_test)


def t_cauchy(p_presence: Floats, p_quantiles: Floats, prevalence: Floats) -> Floats:
    """The truncated Cauchy combination: presence weighs the zero rate r, and each of L levels (1 - r) / L."""
    n_levels = p_quantiles.shape[1]
    weights = np.column_stack([1 - prevalence, *[prevalence / n_levels] * n_levels])
    return truncated_cauchy(np.column_stack([p_presence, p_quantiles]), weights)


@cache
def _quasi_random_points(n_levels: int) -> tuple[Floats, Floats]:
    """Sobol' points, as a standard normal per level and one chi-squared on 2 degrees of freedom."""
    from scipy.stats import qmc

    uniform = np.ascontiguousarray(qmc.Sobol(n_levels + 1, scramble=False).random(_POINTS).T) + 0.5 / _POINTS
    return ndtri(uniform[1:]), -2 * np.log(uniform[0])
