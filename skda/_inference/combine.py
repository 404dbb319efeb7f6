"""One p-value from several. NaN marks a component that could not be computed, and leaves it out."""

import numpy as np
from scipy.special import ndtr, ndtri

from skda._arrays import Floats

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
