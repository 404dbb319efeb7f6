"""Tests of a candidate covariate: whether the commonest taxa, and the variable, are associated with it.

Each is a partial correlation, given the covariates that are already in the model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betainc, log_ndtr, ndtri, ndtri_exp

from skda._arrays import Bools, Floats
from skda._design.basis import normalize, orthonormal, without_axes

_NOTHING = 1e-9
#: Without a variable, the bias is computed for one that owes this share of its variance to the candidate.
_ANY_VARIABLE = 0.25


@dataclass(frozen=True)
class Association:
    """Each array has a value per candidate. Z-scores are one-sided, and large for an association."""

    of_taxa: Floats
    of_variable: Floats
    #: The square of the most that leaving the candidate out could move a common taxon's z-score.
    squared_bias: Floats
    #: Whether it is collinear with the variable.
    determines: Bools


def _normalized_residuals(rows: Floats, *spans: Floats) -> Floats:
    """Each row less its projection on each of the orthonormal `spans`, and scaled to length 1."""
    for axes in spans:
        rows = without_axes(rows, axes)
    return normalize(rows, np.sqrt(_NOTHING))


def _chi_squared_z(value: Floats, df: float) -> Floats:
    """Wilson and Hilferty's cube root."""
    return (np.cbrt(value / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))


def _regression_z(explained: Floats, columns: int, df: int) -> Floats:
    """For the share of a row's variance that some columns explain.

    Bartlett's χ² serves for one column, and where the exact tail underflows. It would be far too large
    for columns that take most of `df`.
    """
    left = np.clip(1 - explained, _NOTHING, 1)
    value = -(df - columns / 2 - 1) * np.log(left)
    if columns == 1:
        return np.sqrt(value)
    tail = betainc((df - columns) / 2, columns / 2, left)
    return np.where(tail > 0, -ndtri(tail), _chi_squared_z(value, columns))


class CandidateTests:
    """Tests at one level of variation: the samples, the clusters' means, or changes within clusters.

    `to_level` takes rows of samples to that level. There, the orthonormal `known` spans the covariates, and
    leaves `df` degrees of freedom.
    """

    def __init__(
        self, to_level: Callable[[Floats], Floats], known: Floats, df: int, x: Floats | None, ranks: Floats
    ) -> None:
        self.to_level = to_level
        self.known = known
        self.for_any_variable = x is None
        self.x = (
            np.zeros((1, known.shape[1])) if x is None else _normalized_residuals(to_level(x[None]), known)
        )
        self.df = df - int(self.x.any())
        taxa = _normalized_residuals(to_level(ranks), known, self.x)
        # With all samples equally far from the fit, a few odd ones cannot pass for a nonlinear term.
        distances = np.sqrt(np.einsum("ti,ti->i", taxa, taxa))
        taxa = _normalized_residuals(taxa / (distances + 1e-6), known, self.x)
        self.taxa = taxa[taxa.any(axis=1)]
        if len(self.taxa):
            self._whiten()

    def _whiten(self) -> None:
        """Decorrelate the taxa, with a ridge, so that a sum over them has power in every direction."""
        correlation = self.taxa @ self.taxa.T
        identity = np.eye(len(correlation))
        ridge = max(len(correlation) / self.df, 1.0)
        self.whitening = solve_triangular(
            np.linalg.cholesky(correlation + ridge * identity), identity, lower=True, check_finite=False
        )
        whitened = identity - ridge * self.whitening @ self.whitening.T
        # The mean and the central moments of its eigenvalues, with a 0 for each further dimension.
        self.mean = mean = np.trace(whitened) / self.df
        squares = np.vdot(whitened, whitened)
        cubes = np.vdot(whitened @ whitened, whitened)
        self.second = max(squares - self.df * mean**2, _NOTHING)
        self.third = cubes - 3 * mean * squares + 2 * self.df * mean**3

    def for_each(self, rows: Floats) -> Association:
        """For each row as a candidate."""
        rows = without_axes(self.to_level(rows), self.known)
        of_variable = (_normalized_residuals(rows) @ self.x[0]) ** 2
        along = self.taxa @ _normalized_residuals(rows, self.x).T
        return self._association(along[:, :, None], of_variable, 1)

    def for_all(self, rows: Floats) -> Association:
        """For the rows together, as one candidate."""
        axes = orthonormal(without_axes(self.to_level(rows), self.known))
        if not 0 < len(axes) < self.df - 1:
            return Association(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1, bool))
        of_variable = np.sum((self.x @ axes.T) ** 2, axis=1)
        # Rotate the axes so that only the first is correlated with the variable, and adjust that one for it.
        rotated = np.linalg.qr(axes @ self.x.T, mode="complete")[0].T @ axes
        along = self.taxa @ np.vstack([orthonormal(without_axes(rotated[:1], self.x)), rotated[1:]]).T
        return self._association(along[:, None, :], of_variable, len(axes))

    def _association(self, along: Floats, of_variable: Floats, columns: int) -> Association:
        """`along` holds correlations: taxa × candidates × columns."""
        variable = np.maximum(_regression_z(of_variable, columns, self.df + 1), 0)
        determines = of_variable > 1 - 1e-6
        if not along.size:
            return Association(np.zeros(len(variable)), variable, np.ones(len(variable)), determines)
        most = np.einsum("tck,tck->tc", along, along).max(axis=0)
        taxa = self._z_of_taxa(along, most)
        if self.for_any_variable:
            of_variable = of_variable + _ANY_VARIABLE
        by_chance = columns - 1 + 2 * np.sqrt(2 * (columns - 1))
        imbalance = np.maximum(of_variable * self.df - by_chance, 1)
        return Association(taxa, variable, imbalance * (most - (columns - 1) / self.df), determines)

    def _z_of_taxa(self, along: Floats, most: Floats) -> Floats:
        """The stronger of two tests: that many taxa are weakly associated, and that one is strongly."""
        df = self.df
        columns = along.shape[2]
        whitened = (self.whitening @ along.reshape(len(along), -1)).reshape(along.shape)
        variance = 2 * self.second / (df * (df + 2)) * columns * (df - columns) / (df - 1)
        standardised = (np.einsum("tck,tck->c", whitened, whitened) - columns * self.mean) / np.sqrt(variance)
        # A χ² with the same skewness.
        shape = columns * self.second**3 / max(self.third, 0.01 * self.second**1.5) ** 2
        many = _chi_squared_z(shape + standardised * np.sqrt(2 * shape), shape)
        n_tests = len(along) * (2 if columns == 1 else 1)
        one = log_ndtr(-_regression_z(most, columns, df)) + np.log(n_tests)
        log_bonferroni = np.minimum(log_ndtr(-many), one) + np.log(2)
        return -ndtri_exp(np.minimum(log_bonferroni, np.log(0.5)))
