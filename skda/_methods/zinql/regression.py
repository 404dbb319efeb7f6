"""Section 2.1's two-part model of one taxon, with every coefficient. A part is fitted when first needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from skda._arrays import Floats
from skda._design.clusters import Clusters
from skda._design.design import fixed_uniform
from skda._design.taxa import Taxa
from skda._inference.intervals import CRITICAL
from skda._kernels.quantile import fit_quantiles
from skda._methods.regression.columns import (
    Coefficients,
    Columns,
    Predictor,
    inverse_of,
    sandwich,
    wald_table,
)
from skda._methods.zinql.presence import WEAK_RIDGE, fit_presence, fit_with_random_intercept
from skda._methods.zinql.quantile import above_zero, component_name, enough_present
from skda._route.findings import PRESENCE

#: The levels at which the quantile function is fitted for predictions. It is interpolated between them.
_GRID = np.arange(1, 100) / 100
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


@dataclass(frozen=True)
class _Presence:
    log_odds: Coefficients
    #: The standard deviation of the subjects' intercepts h, and its standard error.
    sigma: float = 0.0
    se_of_sigma: float = np.nan


@dataclass(frozen=True)
class TwoPartRegression:
    columns: Columns
    taxon: Taxa
    clusters: Clusters
    levels: Sequence[float]
    presence_terms: Collection[str]
    quantile_terms: Collection[str]
    #: Whether presence has the random intercept h. Without it the coefficients are population averages.
    mixed: bool

    @cached_property
    def _presence(self) -> _Presence:
        """logit P(Y > 0) = γX + Zξ + h, by maximum likelihood."""
        predictor = Predictor(self.columns, self.presence_terms)
        detected = self.taxon.detected
        if detected.all() or not detected.any():
            return _Presence(predictor.undetermined(np.inf if detected.any() else -np.inf))
        basis = predictor.basis
        fit = fit_presence(detected, basis, self.taxon.taxon_covariates)
        if self.mixed:
            mixed = fit_with_random_intercept(
                detected, basis, self.taxon.taxon_covariates, self.clusters, fit.coef
            )
            covariance = inverse_of(mixed.information[0])
            log_odds = predictor.coefficients(mixed.theta[0, :-1], covariance[:-1, :-1])
            return _Presence(log_odds, abs(mixed.theta[0, -1]), np.sqrt(covariance[-1, -1]))
        information = (basis * fit.weights) @ basis.T + WEAK_RIDGE * np.eye(len(basis))
        if self.clusters.repeated:
            covariance = sandwich(
                information, basis * (detected - fit.probability), self.clusters, WEAK_RIDGE
            )
        else:
            covariance = inverse_of(information)
        return _Presence(predictor.coefficients(fit.coef[0], covariance))

    @cached_property
    def _where_present(self) -> Predictor:
        return Predictor(self.columns, self.quantile_terms, self.taxon.detected[0] > 0)

    @cached_property
    def _logs(self) -> Floats:
        return self.taxon.logs[0, self.taxon.detected[0] > 0]

    @cached_property
    def _noise(self) -> Floats:
        return fixed_uniform(np.flatnonzero(self.taxon.detected[0]))

    def _fit_quantiles(self, logs: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Equation 1 on log abundance: the parameters of the basis and the rank scores ψ, a row per level."""
        basis = self._where_present.basis
        shifted = above_zero(logs[None], np.ones((1, len(logs))))
        # The solver returns the coefficient of one row, so each takes its turn.
        theta = np.empty((len(levels), len(basis)))
        for j, row in enumerate(basis):
            others = np.delete(basis, j, axis=0)
            psi, coef, _ = fit_quantiles(shifted, others, row[None, None].copy(), levels, self._noise, True)
            theta[:, j] = coef[0]
        theta[:, 0] -= (shifted - logs).mean()
        return theta, psi[0]

    @cached_property
    def _quantiles(self) -> list[Coefficients]:
        """At each of `levels`, with Powell's sandwich, in which the scores are summed by subject.

        Tied counts have no density, and their quantile jumps from one count to the next. So the sandwich is
        that of a fit with the ties spread out, and the size of a jump is added to the error. Where one
        is near, the two fits are half of it apart.
        """
        if not self.taxon.reads.any():
            return [Predictor(self.columns, self.quantile_terms).undetermined(-np.inf)] * len(self.levels)
        present = self.taxon.detected[0] > 0
        basis = self._where_present.basis
        levels = np.array(self.levels)
        spread = _without_ties(self._logs, self._noise)
        thetas, _ = self._fit_quantiles(self._logs, levels)
        found = []
        for tau, theta, smooth, psi in zip(levels, thetas, *self._fit_quantiles(spread, levels), strict=True):
            density = _density_at_zero(spread - smooth @ basis, tau)
            scores = np.zeros((len(basis), len(present)))
            scores[:, present] = basis * psi
            covariance = sandwich((basis * density) @ basis.T, scores, self.clusters)
            # Groups jump independently. For groups of equal size this gives each the square of its own jump.
            jumps = basis * (2 * (theta - smooth) @ basis)
            covariance += jumps @ jumps.T / basis.size
            if not (enough_present(basis[1:], self.taxon).all() and np.isfinite(density).all()):
                covariance[:] = np.nan
            found.append(self._where_present.coefficients(theta, covariance))
        return found

    def parts(self) -> dict[str, pd.DataFrame]:
        presence = self._presence.log_odds.table()
        if self.mixed:
            sigma = wald_table(
                ["sigma"], np.array([self._presence.sigma]), np.array([self._presence.se_of_sigma])
            )
            presence = pd.concat([presence, sigma.clip(lower=0)])
        quantiles = zip(map(component_name, self.levels), self._quantiles, strict=True)
        return {PRESENCE: presence} | {name: coefficients.table() for name, coefficients in quantiles}

    def probability(self, x: Floats) -> Floats:
        """P(Y > 0) for a new subject, whose h is not known."""
        log_odds = self._presence.log_odds(x)[:, None] + self._presence.sigma * _NODES
        return np.average(expit(log_odds), axis=1, weights=_WEIGHTS)

    @cached_property
    def _grid_coefficients(self) -> Floats:
        return self._fit_quantiles(self._logs, _GRID)[0] @ self._where_present.convert.T

    def _quantile_function(self, x: Floats) -> Floats:
        """Q(τ | Y > 0) as samples × `_GRID`. Sorting mends quantiles that cross."""
        if not self.taxon.reads.any():
            return np.zeros((x.shape[1], len(_GRID)))
        coef = self._grid_coefficients
        return np.exp(np.sort(coef[:, 0] + x[self._where_present.rows].T @ coef[:, 1:].T, axis=1))

    def quantiles(self, x: Floats, levels: Sequence[float]) -> Floats:
        """The two-part quantiles, a row per level τ: 0 up to 1 - p, and then Q((τ - (1 - p)) / p | Y > 0)."""
        p = self.probability(x)
        curves = self._quantile_function(x)
        where_present = 1 - (1 - np.array(levels)[:, None]) / p
        found = np.array(
            [np.interp(tau, _GRID, curve) for tau, curve in zip(where_present.T, curves, strict=True)]
        )
        return np.where(where_present <= 0, 0.0, found.T)

    @cached_property
    def _tail_factor(self) -> float:
        """The grid misses the extreme tail. This gives the fit's own positive samples their observed mean."""
        present = self.taxon.detected[0] > 0
        if not present.any():
            return 1.0
        fitted = self._quantile_function(self.columns.values[:, present])
        return self.taxon.abundance[0, present].mean() / fitted.mean()

    def mean(self, x: Floats) -> Floats:
        """E(Y), the integral of the two-part quantile function."""
        return self.probability(x) * self._quantile_function(x).mean(axis=1) * self._tail_factor


def _without_ties(values: Floats, uniform: Floats) -> Floats:
    """Equal values are spread evenly, halfway to the next value on either side. Others stay as they are."""
    distinct, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    edges = np.concatenate([distinct[:1], (distinct[1:] + distinct[:-1]) / 2, distinct[-1:]])
    return np.where(counts[place] > 1, edges[place] + uniform * np.diff(edges)[place], values)


def _density_at_zero(residuals: Floats, tau: float) -> Floats:
    """Each sample's term of a normal kernel estimate, with the bandwidth of Hall and Sheather (1988)."""
    z = ndtri(tau)
    phi = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    in_levels = (1.5 * CRITICAL**2 * phi**2 / (2 * z**2 + 1) / len(residuals)) ** (1 / 3)
    in_levels = min(in_levels, 0.99 * min(tau, 1 - tau))
    interquartile = np.ptp(np.quantile(residuals, [0.25, 0.75]))
    spread = min(residuals.std(), interquartile / 1.34) if interquartile > 1e-6 else residuals.std()
    # A normal kernel of this SD has the variance of a uniform one over the levels τ ± `in_levels`.
    width = spread * (ndtri(tau + in_levels) - ndtri(tau - in_levels)) / np.sqrt(12)
    return np.exp(-((residuals / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
