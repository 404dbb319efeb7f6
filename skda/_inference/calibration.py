"""The reference distribution that every default test shares.

A model supplies per-sample scores from its fit without the tested variable. They are held fixed,
whatever their distribution, and the variable is taken as the random part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh_tridiagonal

from skda._arrays import Floats, Ints
from skda._inference.design import Design, extend_basis
from skda._kernels.flip import flip
from skda._kernels.instrument import build_instruments
from skda._kernels.logistic import fit_logistic
from skda._kernels.relabel import relabel

#: The working correlation of a subject's visits. It affects power only, and little.
WORKING_CORRELATION = 0.3
_LABEL_RIDGE = 0.01


@dataclass(frozen=True)
class Scored:
    """Per taxon and component: the signed normal deviate, and the one-step estimate's standard error."""

    z: Floats
    se: Floats
    covariance: Floats


class Calibration:
    """All that can be prepared once for a design and a set of covariates."""

    def __init__(self, design: Design, basis: Floats) -> None:
        self.design, self.basis, self.starts = design, basis, design.starts
        #: The standardised part of x that covariates leave; coefficients on it are `scale` too large.
        self.x = extend_basis(basis, [design.x])[-1]
        self.scale = float(self.x @ (design.x - design.x.mean())) / len(self.x)
        self.rho = WORKING_CORRELATION if design.repeated else 0.0
        self.within = design.within

    @cached_property
    def labels(self) -> "_Labels":
        return _Labels(self.design, self.basis)

    def weigh(self, weights: Floats) -> "ScoreTest":
        """Prepare for scores whose slopes in the linear predictor are -`weights` (taxa × samples)."""
        return ScoreTest(self, weights)

    def residualise(self, variables: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Weighted least-squares residuals on the covariates, and their weighted sum of squares."""
        alone = np.arange(len(self.x) + 1)
        residuals, _, squares, *_ = build_instruments(variables, weights, self.basis, alone, 0.0, False)
        return residuals, squares

    def control(self, variables: Floats, weights: Floats) -> Floats:
        """A covariate with which a regression on `variables` weighs subjects as the test does."""
        return build_instruments(variables, weights, self.basis, self.starts, self.rho, False)[1]


class ScoreTest:
    def __init__(self, calibration: Calibration, weights: Floats) -> None:
        c = self.calibration = calibration
        self.weights = weights
        self.instrument, self.control, self.information, self.kept, self.leverage = build_instruments(
            c.x[None], weights, c.basis, c.starts, c.rho, c.within
        )

    def tested_rows(self) -> Floats:
        """Rows to add to a null model, so that the first one's coefficient is the effect tested here."""
        rows = np.empty((len(self.weights), 1 + (self.calibration.rho > 0), len(self.calibration.x)))
        rows[:, 0] = self.calibration.x
        rows[:, 1:] = self.control[:, None]
        return rows

    def __call__(self, scores: Floats, *, given: Floats | None = None) -> Scored:
        """Test `scores` (taxa × components × samples).

        `given` is a per-sample quantity, such as presence, whose own association with x is to be
        set aside.
        """
        c = self.calibration
        if c.within:
            z, covariance = flip(scores, self.weights, self.instrument, self.leverage, c.starts)
        else:
            z, covariance = c.labels.test(scores, self.kept, given)
            covariance *= (c.labels.unit / c.scale) ** 2
        sd = np.sqrt(np.einsum("tkk->tk", covariance))
        z[np.isnan(self.information)] = np.nan
        return Scored(z, sd / (self.information[:, None] * c.scale), covariance)


class _Labels:
    """The distribution of a subject-level x given the covariates."""

    def __init__(self, design: Design, basis: Floats) -> None:
        self.starts, self.repeated = design.starts, design.repeated
        x = design.x[self.starts[:-1]]
        self.rows = _subject_basis(basis, self.starts)
        self.unit = float(np.ptp(x) if design.binary else x.std())
        self.x = (x - x.min()) / self.unit
        self.mean = (self.rows @ self.x / len(x) @ self.rows)[None]
        residuals = self.x - self.mean[0]
        if design.binary:
            self.coef = np.zeros((1, len(self.rows)))
            chance = fit_logistic(self.x[None], self.rows, np.empty((1, 0, len(x))), _LABEL_RIDGE, self.coef)
            # Covariates that separate the labels leave no other labelling: then x is drawn as a number.
            if (chance * (1 - chance)).sum() > 0.25 * residuals @ residuals:
                self.mean, self.support, self.law = chance, np.array([0.0, 1.0]), np.empty(0)
                return
        self.support, self.law = _gauss_rule(residuals)

    def test(self, scores: Floats, kept: Floats, given: Floats | None) -> tuple[Floats, Floats]:
        taxa, mean = len(scores), self.mean
        own = np.empty((taxa, 0, len(self.x)))
        if given is not None:
            # A subject's largest value: its share of visits with the taxon would absorb abundance too.
            own = (np.maximum.reduceat(given, self.starts[:-1], axis=1) if self.repeated else given)[:, None]
            own = own - own.mean(axis=2, keepdims=True)
            if not len(self.law):
                coef = np.tile(np.append(self.coef, 0.0), (taxa, 1))
                mean = fit_logistic(np.tile(self.x, (taxa, 1)), self.rows, own, _LABEL_RIDGE, coef)
        return relabel(scores, kept, self.starts, self.x, mean, self.rows, own, self.support, self.law)


def _subject_basis(basis: Floats, starts: Ints) -> Floats:
    """Subject-level covariates, and as many means of the others as the number of subjects can bear."""
    m, visits = len(starts) - 1, np.diff(starts)
    if m == starts[-1]:
        return basis
    means = np.add.reduceat(basis, starts[:-1], axis=1) / visits
    share, axes = np.linalg.eigh((means[1:] * visits) @ means[1:].T / visits.sum())
    share, rows = share[::-1], axes.T[::-1] @ means[1:]
    keep = (share > 0.9) | ((share > 1e-8) & (np.arange(len(share)) < m // 6))
    return extend_basis(np.ones((1, m)), rows[keep])


def _gauss_rule(residuals: Floats, most: int = 8) -> tuple[Floats, Floats]:
    """A few points and probabilities that share the residuals' first 2 × `most` - 1 moments."""
    vectors = [np.full(len(residuals), len(residuals) ** -0.5)]
    diagonal, beside = [float(residuals.mean())], []
    while len(vectors) < most:  # Lanczos' recurrence
        known = np.array(vectors)
        vector = residuals * vectors[-1]
        vector -= known @ vector @ known
        norm = float(np.linalg.norm(vector))
        if norm < 1e-6 * residuals.std() or norm == 0:
            break
        vectors.append(vector / norm)
        beside.append(norm)
        diagonal.append(float(residuals @ vectors[-1] ** 2))
    support, axes = eigh_tridiagonal(np.array(diagonal), np.array(beside))
    return support, axes[0] ** 2
