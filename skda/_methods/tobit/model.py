"""The model of Sections 2.1 and 2.2 and its fits, on standardised log abundances."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from skda._arrays import Floats, Ints
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._methods.tobit.kernels.likelihood import (
    ABSENCE,
    BINARY,
    CONTINUOUS,
    LOG_NOISE,
    LOG_SD,
    MEAN,
    NO_OUTCOME,
    OUTCOME,
    SHIFT,
    SLOPE,
)  # fmt: skip
from skda._methods.tobit.kernels.newton import fit_tobit

LOCATION = "location"
#: Prior SDs of the standardised parameters, which stop separation. The published fit has a weak ridge only.
_PRIOR_SD = {MEAN: 3.0, LOG_SD: 1.0, ABSENCE: 3.0, OUTCOME: 2.5, SLOPE: 2.5, SHIFT: 2.5, LOG_NOISE: 2.5}
_WEAK_RIDGE = 1e-5
_MOST_STEPS = 300
_ROUGH_STEPS = 3  # these give nearly all the power
#: An approximate fit of a large cohort uses a subset of this size, with more for each covariate.
_ROUGH_SAMPLES = 1000
_SAMPLES_PER_COVARIATE = 100


class LogAbundance:
    """Section 2.1's data: `t` is the log relative abundance or, for a zero, the log of its detection limit.

    That limit is the `threshold` L over the sample's size factor. By default L is the taxon's smallest
    positive value. `t` is centred and scaled by each taxon's positive samples.
    """

    def __init__(self, taxa: Taxa, limit: Floats | float | None = None) -> None:
        self.taxon_covariates = taxa.taxon_covariates
        self.threshold = taxa.least if limit is None else limit
        if limit is None:
            self.detected = taxa.detected
            logs = taxa.logs + np.log(2) * (1 - taxa.detected)  # `taxa.logs` has zeros at half the limit
        else:
            self.detected = (taxa.reads >= limit).astype(float)
            logs = np.log(np.maximum(taxa.reads, limit) / taxa.size_factor)
        self.n_detected = self.detected.sum(axis=1)
        count = np.maximum(self.n_detected, 1)
        self.centre = np.einsum("ti,ti->t", logs, self.detected) / count
        logs -= self.centre[:, None]
        self.scale = np.sqrt((np.einsum("ti,ti,ti->t", logs, logs, self.detected) + 0.1) / count)
        self.t = logs / self.scale[:, None]

    def every(self, stride: int) -> "LogAbundance":
        """Evenly spaced samples, on the same scale."""
        subset = copy(self)
        subset.t = np.ascontiguousarray(self.t[:, ::stride])
        subset.detected = np.ascontiguousarray(self.detected[:, ::stride])
        subset.taxon_covariates = np.ascontiguousarray(self.taxon_covariates[..., ::stride])
        subset.n_detected = subset.detected.sum(axis=1)
        return subset


@dataclass(frozen=True)
class TobitModel:
    """The design matrix of each linear predictor: the part that taxa have in common, and their own."""

    data: LogAbundance
    covariates: dict[int, Floats]
    taxon_covariates: dict[int, Floats]
    #: Initial values, a row per taxon, in the order of `covariates` and then `taxon_covariates`.
    start: Floats
    published: bool
    tol: float
    outcome: Floats | None = None
    outcome_kind: int = NO_OUTCOME

    def fit(self, max_steps: int = _MOST_STEPS, start: Floats | None = None) -> "TobitFit":
        """Section 2.5: maximise the likelihood, less a penalty that is negligible if `published`."""
        covariates = np.concatenate(list(self.covariates.values()))
        taxon_covariates = np.concatenate(list(self.taxon_covariates.values()), axis=1)
        blocks = [*self.covariates.items(), *self.taxon_covariates.items()]
        predictor = np.concatenate([np.full(matrix.shape[-2], k) for k, matrix in blocks])
        ridge = np.array([_WEAK_RIDGE if self.published else _PRIOR_SD[k] ** -2 for k in predictor])
        least_error = self.data.n_detected * (1e-8 if self.published else 1e-3)
        theta = (self.start if start is None else start).copy()
        loglik, scores, posterior, information, steps = fit_tobit(
            self.data.t, self.data.detected, self.outcome, self.outcome_kind, covariates, taxon_covariates,
            predictor, ridge, least_error, self.tol, max_steps, theta,
        )  # fmt: skip
        return TobitFit(
            self, theta, predictor, covariates, taxon_covariates, ridge, loglik, scores, posterior,
            information, steps,
        )  # fmt: skip


@dataclass(frozen=True)
class TobitFit:
    """Parameter j multiplies row j of `covariates` and then `taxon_covariates`, in `predictor[j]`."""

    model: TobitModel
    theta: Floats
    predictor: Ints
    covariates: Floats
    taxon_covariates: Floats
    ridge: Floats
    loglik: Floats
    #: Taxa × linear predictors × samples.
    scores: Floats
    #: Taxa × (`present`, `latent`) × samples.
    posterior: Floats
    information: Floats
    #: Negative without convergence.
    steps: Floats

    @cached_property
    def present(self) -> Floats:
        """The posterior probability that the taxon is there in each sample."""
        return self.posterior[:, 0].copy()

    @cached_property
    def latent(self) -> Floats:
        """Its expected t if so."""
        return self.posterior[:, 1].copy()

    def _position(self, predictor: int) -> int:
        return list(self.predictor).index(predictor)

    def coefficient(self, predictor: int) -> Floats:
        """The first parameter of a linear predictor."""
        return self.theta[:, self._position(predictor)]

    def _row_of_inverse_information(self, predictor: int) -> Floats:
        # The small ridge is for a fit that failed to converge, which must not stop the others.
        identity = np.eye(len(self.predictor))
        information = np.nan_to_num(self.information) + 1e-9 * identity
        return np.linalg.solve(information, identity[self._position(predictor)])

    def influence(self, predictor: int, clusters: Clusters) -> Floats:
        """Each cluster's influence on a coefficient. Their products sum to Section 2.5's sandwich."""
        inverse = self._row_of_inverse_information(predictor)
        n_common = len(self.covariates)
        own_scores = self.scores[:, self.predictor[n_common:]]
        by_sample = np.einsum("tj,tji,tji->ti", inverse[:, n_common:], self.taxon_covariates, own_scores)
        for k in np.unique(self.predictor):
            used = np.flatnonzero(self.predictor[:n_common] == k)
            by_sample += np.einsum("tj,ji->ti", inverse[:, used], self.covariates[used]) * self.scores[:, k]
        return clusters.totals(by_sample)

    def shrinkage(self, predictor: int) -> Floats:
        """How far a coefficient would move in a Newton step without the penalty."""
        return np.einsum("tj,tj->t", self._row_of_inverse_information(predictor), self.ridge * self.theta)


def _zero_parameters(covariates: dict[int, Floats], taxon_covariates: dict[int, Floats]) -> Floats:
    size = sum(matrix.shape[-2] for matrix in [*covariates.values(), *taxon_covariates.values()])
    return np.zeros((len(taxon_covariates[MEAN]), size))


def abundance_model(
    data: LogAbundance, mean_basis: Floats, zero_basis: Floats | None, published: bool = False
) -> TobitModel:
    """Section 2.1: Equation 1 for structural zeros, unless `zero_basis` is None, and Equation 2 for the mean.

    This is the model without the tested variable. A taxon's own covariates join those of its mean.
    """
    covariates = {MEAN: mean_basis, LOG_SD: mean_basis[:1]}
    if zero_basis is not None:
        covariates[ABSENCE] = zero_basis
    taxon_covariates = {MEAN: data.taxon_covariates}
    # The more zeros, the lower the mean starts and the wider the SD. Most zeros start as structural.
    zero_rate = 1 - (data.n_detected + 0.5) / (data.t.shape[1] + 1)
    start = _zero_parameters(covariates, taxon_covariates)
    start[:, 0] = -0.5 * zero_rate
    start[:, len(mean_basis)] = 0.3 * zero_rate
    if zero_basis is not None:
        start[:, len(mean_basis) + 1] = logit(0.8 * zero_rate)
    return TobitModel(data, covariates, taxon_covariates, start, published, tol=0.02)


def joint_model(
    null_fit: TobitFit, outcome: Floats, binary: bool, basis: Floats, outcome_taxon_covariates: Floats
) -> TobitModel:
    """Section 2.2: add Equation 3, the outcome on `basis`, with the slope a1 and the shift a2.

    As in Section 2.4, the abundance model starts from its own fit and a2 from 0. Here a1 starts from 0 too.
    """
    null = null_fit.model
    intercept = basis[:1]
    covariates = null.covariates | {OUTCOME: basis, SLOPE: intercept}
    if ABSENCE in covariates:
        covariates[SHIFT] = intercept
    if not binary:
        covariates[LOG_NOISE] = intercept
    taxon_covariates = null.taxon_covariates | {OUTCOME: outcome_taxon_covariates}
    start = _zero_parameters(covariates, taxon_covariates)
    n_null = len(null_fit.covariates)
    start[:, :n_null] = null_fit.theta[:, :n_null]
    if binary:  # one scoring step from even odds
        start[:, n_null : n_null + len(basis)] = 4 * basis @ (outcome - 0.5) / len(outcome)
    tol = 1e-9 if null.published else 1e-5
    kind = BINARY if binary else CONTINUOUS
    return TobitModel(null.data, covariates, taxon_covariates, start, null.published, tol, outcome, kind)


def location_score(basis: Floats, data: LogAbundance, approximate: bool) -> Floats:
    """The score for the mean of Equation 2, under a constant probability of absence.

    Covariates of absence as well would compete with those of abundance for the same zeros.
    """
    steps = _ROUGH_STEPS if approximate else _MOST_STEPS
    start = None
    stride = basis.shape[1] // (_ROUGH_SAMPLES + _SAMPLES_PER_COVARIATE * len(basis))
    if approximate and stride > 1:
        subset = np.ascontiguousarray(basis[:, ::stride])
        start = abundance_model(data.every(stride), subset, subset[:1]).fit(steps).theta
        steps = 1
    return abundance_model(data, basis, basis[:1]).fit(steps, start).scores[:, MEAN].copy()
