"""How much a score's drift in time inflates the variance of its sum against the variable.

In terms of the cosines of each series, a stationary score has nearly independent coefficients, whose
variances are its spectrum. Each score's spectrum is one of a few dozen, with chances that come from
its own likelihood given the variable, and from the table's commonest taxa.
"""

from itertools import pairwise

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp, softmax

from skda._arrays import Floats, Ints

#: The correlations between successive values of a score's drifting part, and its shares of the variance.
_PERSISTENCES = (0.5, 0.8, 0.95, 0.995)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.95)
_PRIOR_TAXA = 1
_STEPS = 50


class Cosines:
    """`series` has a code per sample. Samples of the same time are put in the order of `ties`."""

    def __init__(self, series: Ints, time: Floats, ties: Floats) -> None:
        order = np.lexsort((ties, time, series))
        starts = np.flatnonzero(np.diff(series[order], prepend=-1, append=-2))
        self.runs = [order[start:end] for start, end in pairwise(starts)]
        self.frequencies = np.concatenate([np.arange(1, len(run)) * np.pi / len(run) for run in self.runs])

    def of(self, values: Floats) -> Floats:
        """The coefficients of each row, without the mean of each series."""
        from scipy.fft import dct

        return np.concatenate([dct(values[:, run], norm="ortho")[:, 1:] for run in self.runs], axis=1)

    def sum(self, coefficients: Floats) -> Floats:
        """The rows that have these coefficients."""
        from scipy.fft import idct

        values = np.empty((len(coefficients), sum(map(len, self.runs))))
        ends = np.cumsum([len(run) - 1 for run in self.runs])
        for run, part in zip(self.runs, np.split(coefficients, ends[:-1], axis=1), strict=True):
            values[:, run] = idct(np.pad(part, ((0, 0), (1, 0))), norm="ortho")
        return values


def _spectra(frequencies: Floats, power: Floats) -> Floats:
    """White noise, alone or beside an autoregression or a cycle like that of the variable's `power`."""
    drifts = [1 / (1 - 2 * rho * np.cos(frequencies) + rho**2) for rho in _PERSISTENCES]
    # A cycle that is out of step with the variable has its coefficients beside the variable's.
    padded = np.pad(power, 1)
    cycle = padded[:-2] + power + padded[2:]
    drifts = [drift / drift.mean() for drift in drifts]
    spectra = [1 - share + share * drift for drift in drifts for share in _SHARES]
    cycle = cycle / cycle.mean()
    for base in (1.0, 0.5 + 0.5 * drifts[1]):
        spectra += [(1 - share) * base + share * cycle for share in _SHARES[:-1]]
    return np.array([np.ones(len(power)), *spectra])


class Drift:
    """`basis` is of the covariates, `x` is free of them, and `common` has a row per common taxon."""

    def __init__(self, cosines: Cosines, basis: Floats, x: Floats, common: Floats) -> None:
        self.cosines = cosines
        _, sizes, axes = np.linalg.svd(cosines.of(basis), full_matrices=False)
        covariates = axes[sizes > 1e-6]
        variable = cosines.of(x[None] / np.linalg.norm(x))
        power = variable[0] ** 2
        spectra = _spectra(cosines.frequencies, power)

        left = 1 - (covariates**2).sum(axis=0)
        #: For each spectrum, the sum's variance over that which independent samples would give.
        self.inflations = np.maximum(spectra @ power / (spectra @ left / left.sum()), 1.0)

        self._rows = np.vstack([covariates, variable])
        self._precisions = 1 / spectra
        factors = np.linalg.cholesky(np.array([self._rows / spectrum @ self._rows.T for spectrum in spectra]))
        self._whiteners = np.linalg.inv(factors)
        self._log_determinants = np.log(spectra).sum(axis=1) + 2 * np.log(np.einsum("sjj->sj", factors)).sum(1)
        self._log_prior = np.log(self._fit_prior(common))

    def _log_likelihoods(self, scores: Floats) -> Floats:
        """Whittle's, restricted to what the covariates and the variable leave: scores × spectra."""
        coefficients = self.cosines.of(scores)
        squares = coefficients**2 @ self._precisions.T
        for k, (whitener, precision) in enumerate(zip(self._whiteners, self._precisions, strict=True)):
            fitted = coefficients @ (whitener @ self._rows * precision).T
            squares[:, k] -= np.einsum("tj,tj->t", fitted, fitted)
        free = coefficients.shape[1] - len(self._rows)
        return -0.5 * (free * np.log(np.maximum(squares, 1e-12)) + self._log_determinants)

    def _fit_prior(self, common: Floats) -> Floats:
        """The share of taxa that have each spectrum, by EM."""
        likelihoods = softmax(self._log_likelihoods(common), axis=1)
        prior = np.full(len(self.inflations), 1 / len(self.inflations))
        for _ in range(_STEPS):
            counts = prior * ((1 / (likelihoods @ prior)) @ likelihoods) + _PRIOR_TAXA / len(prior)
            prior = counts / counts.sum()
        return prior

    def _log_chances(self, scores: Floats) -> Floats:
        joint = self._log_likelihoods(scores) + self._log_prior
        return joint - logsumexp(joint, axis=1, keepdims=True)

    def inflation(self, scores: Floats) -> Floats:
        """Its expected value for each row."""
        return np.exp(self._log_chances(scores)) @ self.inflations

    def deflate(self, z: Floats, scores: Floats) -> Floats:
        """Deviates that took the samples as independent, one per row, with their tails averaged over spectra."""
        tails = log_ndtr(-np.abs(z)[:, None] / np.sqrt(self.inflations))
        return -np.sign(z) * ndtri_exp(logsumexp(tails + self._log_chances(scores), axis=1))
