"""The null model of a number: each unit's is its linear fit on the covariates, plus a redrawn residual."""

import numpy as np
from scipy.linalg import eigh_tridiagonal

from skda._arrays import Floats
from skda._design.basis import residual
from skda._design.design import Design
from skda._inference.between import Between
from skda._inference.null_model import by_saddlepoint
from skda._kernels.relabel import relabel

_LEAST_SPREAD = 0.1


def residual_spread(rows: Floats, residuals: Floats) -> Floats:
    """Each unit's typical residual over the mean one, from a regression of their sizes on `rows`.

    The fit is shrunk by James and Stein's factor, so that a spread that only seems to vary is constant.
    """
    sizes = np.abs(residuals) / np.abs(residuals).mean()
    noise = residual(rows, sizes)
    trend = sizes - noise - 1
    by_chance = (len(rows) + 1) * (noise @ noise) / max(len(sizes) - len(rows), 1)
    return np.maximum(1 + trend * max(0.0, 1 - by_chance / (trend @ trend + 1e-12)), _LEAST_SPREAD)


def gauss_rule(values: Floats, weights: Floats, most: int = 8) -> tuple[Floats, Floats]:
    """A few points and probabilities that share the first 2 × `most` - 1 weighted moments of `values`."""
    vectors = [np.sqrt(weights / weights.sum())]
    diagonal, beside = [float(values @ vectors[0] ** 2)], []
    while len(vectors) < most:  # Lanczos' recurrence
        known = np.array(vectors)
        vector = values * vectors[-1]
        vector -= known @ vector @ known
        norm = float(np.linalg.norm(vector))
        if norm < 1e-6 * values.std() or norm == 0:
            break
        vectors.append(vector / norm)
        beside.append(norm)
        diagonal.append(float(values @ vectors[-1] ** 2))
    support, axes = eigh_tridiagonal(np.array(diagonal), np.array(beside))
    return support, axes[0] ** 2


class Continuous(Between):
    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        self.spread = residual_spread(self.rows, self.residuals)
        self.variance = self.spread**2
        self.errors = self.residuals / self.spread / self.residuals.std()
        support, self.law = gauss_rule(self.errors, self.variance)
        self.support = support - support @ self.law

    def describe(self) -> str:
        return by_saddlepoint(
            f"redrawings of the variable's residuals among {self._units_in_words()}, "
            "with a spread that could depend on the covariates"
        )

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._dealt(self.errors, rng.random((count, self.units.count))) * self.spread

    def redraw(self, totals: Floats, own: Floats, covariance: Floats) -> Floats:
        totals, rows, own = totals * self.spread, self.rows * self.spread, own * self.spread
        mean = np.zeros((1, len(self.errors)))
        return relabel(totals, self.errors, mean, rows, own, self.support, self.law, covariance)
