"""One p-value from several. NaN marks a component that could not be computed, and leaves it out."""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from skda._arrays import Floats
from skda._kernels.minp import effective_tests

SMALLEST = float(np.finfo(float).tiny)


def two_sided(z: Floats) -> Floats:
    return np.maximum(2 * ndtr(-np.abs(z)), SMALLEST)


def z_score(pvalue: Floats) -> Floats:
    return -ndtri(pvalue / 2)


def truncated_cauchy(pvalues: Floats, weights: Floats) -> Floats:
    """The weighted Cauchy combination along the second axis, with p-values above 0.99 taken as 0.99."""
    weights = weights * ~np.isnan(pvalues)
    terms = weights / np.tan(np.pi * np.fmin(pvalues, 0.99))
    return np.arctan2(1, terms.sum(axis=1) / weights.sum(axis=1)) / np.pi


def simes(pvalues: Floats) -> Floats:
    """Simes' combination of each row."""
    count = (~np.isnan(pvalues)).sum(axis=1, keepdims=True)
    return np.fmin.reduce(np.sort(pvalues, axis=1) * count / np.arange(1, pvalues.shape[1] + 1), axis=1)


def min_p(independent: Floats, correlated: Floats, covariance: Floats) -> Floats:
    """The null chance of so small a minimum among one p-value and several correlated ones."""
    smallest = np.fmin(independent, np.fmin.reduce(correlated, axis=1))
    variance = np.einsum("tkk->tk", covariance)
    scale = np.where(np.isnan(correlated) | ~(variance > 0), np.inf, variance) ** -0.5
    correlation = np.nan_to_num(covariance) * scale[:, :, None] * scale[:, None, :]
    tests = effective_tests(z_score(np.nan_to_num(smallest, nan=1.0)), correlation, *_points(len(scale.T)))
    used = (scale > 0).sum(axis=1)
    union = np.minimum(smallest * np.clip(tests, used > 0, used), 1.0)
    return np.where(np.isnan(independent), union, union + smallest * (1 - union))


@cache
def _points(size: int, n: int = 512) -> tuple[Floats, Floats]:
    from scipy.stats import qmc

    points = np.ascontiguousarray(qmc.Sobol(size + 1, scramble=False).random(n).T) + 0.5 / n
    return ndtri(points[1:]), -2 * np.log(points[0])
