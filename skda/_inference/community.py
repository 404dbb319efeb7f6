"""A global permutation test of a whole table. See docs/methods/community.md.

All taxa's score statistics are computed under the same resamples of the variable. Three summaries of them,
for dense, sparse and decorrelated signals, are combined by the harmonic mean of their p-values.
"""

import numpy as np
from scipy.linalg import solve_triangular

from skda._arrays import Floats
from skda._design.basis import TOLERANCE

#: exp(_STEEPNESS z²) is the likelihood ratio of a taxon whose z-score has 5 times the null variance.
_STEEPNESS = 0.4
#: Added to the diagonal of the taxa's correlations, whose eigenvalues average 1.
_RIDGE = 1.0
_MOST_WHITENED = 300
_TIED = 1e-9


def community_pvalue(sums: Floats) -> float:
    """`sums` has a column per taxon, the commonest first. Its first row is observed, the rest resampled.

    Every step treats the rows alike, so the p-value is exact wherever they are exchangeable.
    """
    spread = np.sqrt((sums**2).mean(axis=0))
    # A taxon that the covariates explain wholly has sums of mere rounding error, which must not be scaled up.
    varies = spread > TOLERANCE
    z = sums[:, varies] / spread[varies]
    if not z.size:
        return np.nan
    squares = z**2
    many_taxa = squares.sum(axis=1)
    few_taxa = np.exp(_STEEPNESS * squares - _STEEPNESS * squares.max()).sum(axis=1)
    statistics = (many_taxa, few_taxa, _whitened(z[:, :_MOST_WHITENED]))
    harmonic = np.sum([1 / _permutation_pvalues(statistic) for statistic in statistics], axis=0)
    return float(_permutation_pvalues(harmonic)[0])


def _whitened(z: Floats) -> Floats:
    """A ridge-regularised Mahalanobis distance, in which correlated taxa count as fewer."""
    correlation = z.T @ z / len(z)
    factor = np.linalg.cholesky(correlation + _RIDGE * np.eye(len(correlation)))
    return (solve_triangular(factor, z.T, lower=True, check_finite=False) ** 2).sum(axis=0)


def _permutation_pvalues(statistic: Floats) -> Floats:
    """Each row's p-value among all. A permutation that is drawn twice ties with itself, but for rounding."""
    smaller = np.searchsorted(np.sort(statistic), statistic * (1 - _TIED))
    return (len(statistic) - smaller) / len(statistic)
