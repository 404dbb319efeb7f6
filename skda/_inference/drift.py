"""The variance inflation of a score statistic in an autocorrelated time series.

The discrete cosine transform of a stationary score has nearly independent coefficients, whose variances are
its spectrum. Each score's spectrum is taken to be one of a few dozen, each an AR(1) process plus white
noise. Their posterior comes from the score's own Whittle likelihood given the variable, with an empirical
Bayes prior from the table's commonest taxa. A spatial survey has the same model with another transform.
"""

from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp, softmax

from skda._arrays import Floats, Ints
from skda._design.basis import orthonormal, sum_of_squares

#: The lag-1 autocorrelations of a score's autoregressive part, and its shares of the variance.
_AUTOCORRELATIONS = (0.5, 0.8, 0.9, 0.97, 0.997)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
#: A cycle's variance over that of the rest of the score.
_CYCLE_RATIOS = (0.0, 0.15, 1.0)
_FEWEST_CYCLES = 1.5
_MOST_CYCLES = 100
_CYCLE_STEP = 0.25
_PRIOR_TAXA = 1
_STEPS = 50


class Transform(Protocol):
    """An orthonormal transform under which a stationary score's coefficients are nearly independent."""

    def of(self, values: Floats) -> Floats:
        """The coefficients of each row."""

    def spectra(self) -> Floats:
        """The variances that they may have, a row for each model. Each row has a mean of 1."""


class Cosines:
    """The discrete cosine transform of each series.

    `series` has a code per sample. Samples of the same time are put in the order of `ties`.
    """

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
        """The inverse transform: the rows that have these coefficients."""
        from scipy.fft import idct

        values = np.empty((len(coefficients), sum(map(len, self.runs))))
        ends = np.cumsum([len(run) - 1 for run in self.runs])
        for run, part in zip(self.runs, np.split(coefficients, ends[:-1], axis=1), strict=True):
            values[:, run] = idct(np.pad(part, ((0, 0), (1, 0))), norm="ortho")
        return values

    def spectra(self) -> Floats:
        """White noise, alone or with an AR(1) process."""
        drifts = [1 / (1 - 2 * rho * np.cos(self.frequencies) + rho**2) for rho in _AUTOCORRELATIONS]
        spectra = [1 - share + share * drift / drift.mean() for drift in drifts for share in _SHARES]
        return np.array([np.ones(len(self.frequencies)), *spectra])


def strongest_cycle(x: Floats, time: Floats) -> Floats:
    """The sine wave that fits `x` best, and the same a quarter of a period later."""
    most = max(min(len(np.unique(time)) / 2, _MOST_CYCLES), _FEWEST_CYCLES)
    turns = (time - time.min()) / np.ptp(time)
    cycles = np.arange(_FEWEST_CYCLES, most + _CYCLE_STEP, _CYCLE_STEP)
    fits = np.array([np.exp(-2j * np.pi * count * turns) @ x for count in cycles])
    best = np.abs(fits).round(6).argmax()
    wave = fits[best] * np.exp(2j * np.pi * cycles[best] * turns)
    return np.array([wave.real, wave.imag])


class Drift:
    """`basis` spans the covariates, `x` is residualized on them, and `common` has a row per common taxon.

    A score may also follow a `cycle`, as `strongest_cycle` gives it, in any phase.
    """

    def __init__(
        self, transform: Transform, basis: Floats, x: Floats, common: Floats, cycle: Floats | None = None
    ) -> None:
        self.transform = transform
        covariates = orthonormal(transform.of(basis))
        variable = transform.of(x[None] / np.linalg.norm(x))[0]
        spectra = transform.spectra()
        waves = np.zeros((2, len(variable))) if cycle is None else transform.of(cycle)
        in_phase, in_quadrature = waves / np.sqrt(sum_of_squares(waves).mean() + 1e-300)
        ratios = np.array(_CYCLE_RATIOS[:1] if cycle is None else _CYCLE_RATIOS)
        # The variance of each wave's coefficient, for a score whose other part has a variance of 1.
        amplitudes = ratios * len(variable) / 2

        left = 1 - (covariates**2).sum(axis=0)
        of_sum = (spectra @ variable**2)[:, None] + amplitudes * (in_phase @ variable) ** 2
        of_sample = (spectra @ left / left.sum())[:, None] + ratios
        #: For each spectrum and cycle, the sum's variance over that which independent samples would give.
        self.inflations = np.maximum(of_sum / of_sample, 1.0).ravel()

        rows = np.vstack([covariates, variable, in_quadrature])
        self._df = len(variable) - len(rows) + 1
        self._precisions = 1 / spectra
        grams = np.array([rows * precision @ rows.T for precision in self._precisions])
        factors = np.linalg.cholesky(grams + 1e-10 * np.eye(len(rows)))
        self._fits = np.linalg.solve(factors, rows * self._precisions[:, None])
        informations = np.einsum("sjj->sj", factors) ** 2
        gains = informations[:, -1:] * amplitudes
        self._cycle_shares = gains / (1 + gains)
        without_cycle = np.log(spectra).sum(axis=1) + np.log(informations[:, :-1]).sum(axis=1)
        self._log_determinants = without_cycle[:, None] + np.log1p(gains)
        self._log_prior = np.log(self._fit_prior(common))

    def _log_likelihoods(self, scores: Floats) -> Floats:
        """Whittle's likelihood, restricted to the residuals on covariates and variable: scores × models."""
        coefficients = self.transform.of(scores)
        fitted = np.tensordot(coefficients, self._fits, (1, 2)) ** 2
        left = coefficients**2 @ self._precisions.T - fitted[..., :-1].sum(axis=2)
        left = left[..., None] - fitted[..., -1:] * self._cycle_shares
        logs = -0.5 * (self._df * np.log(np.maximum(left, 1e-12)) + self._log_determinants)
        return logs.reshape(len(scores), len(self.inflations))

    def _fit_prior(self, common: Floats) -> Floats:
        """The share of taxa that have each spectrum, by EM."""
        likelihoods = softmax(self._log_likelihoods(common), axis=1)
        prior = np.full(len(self.inflations), 1 / len(self.inflations))
        for _ in range(_STEPS):
            counts = prior * ((1 / (likelihoods @ prior)) @ likelihoods) + _PRIOR_TAXA / len(prior)
            prior = counts / counts.sum()
        return prior

    def _log_posterior(self, scores: Floats) -> Floats:
        joint = self._log_likelihoods(scores) + self._log_prior
        return joint - logsumexp(joint, axis=1, keepdims=True)

    def inflation(self, scores: Floats) -> Floats:
        """The posterior mean of the variance inflation, for each row."""
        return np.exp(self._log_posterior(scores)) @ self.inflations

    def deflate(self, z: Floats, scores: Floats) -> Floats:
        """Each row's z-score, which took samples as independent, with its tail averaged over the models."""
        tails = log_ndtr(-np.abs(z)[:, None] / np.sqrt(self.inflations))
        return -np.sign(z) * ndtri_exp(logsumexp(tails + self._log_posterior(scores), axis=1))
