"""One taxon's joint model in the units of its data: every parameter of Equations 1 to 3, and predictions."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from skda._arrays import Floats
from skda._design.basis import is_binary
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._methods.regression.columns import (
    INTERCEPT,
    Coefficients,
    Columns,
    Predictor,
    sandwich,
    sigma_table,
    wald_table,
)
from skda._methods.tobit.kernels.likelihood import ABSENCE, LOG_NOISE, LOG_SD, MEAN, OUTCOME, SHIFT, SLOPE
from skda._methods.tobit.model import LogAbundance, abundance_model, joint_model
from skda._methods.tobit.per_sample import Predictors, evaluate

#: A limit so many standard deviations above the mean censors everything.
_FAR = 10.0


@dataclass(frozen=True)
class Outcome:
    """D of Equation 3: the tested column or, for a factor of more levels, any level but the reference."""

    rows: np.ndarray
    #: For a binary outcome, the value that parts 0 from 1.
    cut: float | None

    def __call__(self, x: Floats) -> Floats:
        values = x[self.rows].sum(axis=0)
        return values if self.cut is None else np.heaviside(values - self.cut, 0)


def find_outcome(columns: Columns, is_factor: bool) -> Outcome:
    rows = np.flatnonzero(columns.is_tested)[: None if is_factor else 1]
    values = columns.values[rows].sum(axis=0)
    return Outcome(rows, (values.min() + values.max()) / 2 if is_binary(values) else None)


class NeverDetected:
    """The fit of a taxon without a value above the detection limit, which has no parameters."""

    def parts(self) -> dict[str, pd.DataFrame]:
        unknown = np.full(1, np.nan)
        return dict.fromkeys(("outcome", "abundance", "zero"), wald_table([INTERCEPT], unknown, unknown))


class JointRegression:
    """`terms` are those of the outcome, the abundance and the zeros. The taxon has a positive value."""

    def __init__(
        self,
        columns: Columns,
        taxon: Taxa,
        clusters: Clusters,
        outcome: Outcome,
        terms: list[Collection[str]],
        detection_limit: float | None,
        mixture: bool,
        published: bool,
    ) -> None:
        self.outcome = outcome
        self.binary = outcome.cut is not None
        self.mixture = mixture
        of_outcome, of_mean, of_zero = (Predictor(columns, names) for names in terms)
        data = LogAbundance(taxon, detection_limit)
        d = outcome(columns.values)
        d_centre, d_scale = (0.0, 1.0) if self.binary else (d.mean(), d.std())
        null_fit = abundance_model(data, of_mean.basis, of_zero.basis if mixture else None, published).fit()
        standardised = (d - d_centre) / d_scale
        fit = joint_model(null_fit, standardised, self.binary, of_outcome.basis, taxon.taxon_covariates).fit()

        # The fit was on standardised t and D. In the data's units, theta is an offset + change @ theta.
        centre, scale = data.centre[0], data.scale[0]
        place = {k: np.flatnonzero(fit.predictor == k) for k in range(LOG_NOISE + 1)}
        factors = {MEAN: scale, OUTCOME: d_scale, SLOPE: d_scale / scale, SHIFT: d_scale}
        change = np.diag([factors.get(k, 1.0) for k in fit.predictor])
        change[place[OUTCOME][0], place[SLOPE]] = -centre * factors[SLOPE]
        change[place[SHIFT], place[SLOPE][0]] = centre * factors[SLOPE]
        theta = change @ fit.theta[0]
        offsets = {MEAN: centre, LOG_SD: np.log(scale), OUTCOME: d_centre, LOG_NOISE: np.log(d_scale)}
        for k, offset in offsets.items():
            theta[place[k][:1]] += offset
        # Section 2.5's sandwich.
        scores = fit.covariates * fit.scores[0, fit.predictor]
        covariance = change @ sandwich(fit.information[0], scores, clusters, fit.ridge) @ change.T
        if data.detected.all():  # nothing then says how likely a structural zero is, or what goes with one
            for k in (ABSENCE, SHIFT):
                covariance[place[k], place[k]] = np.nan

        def coefficients(predictor: Predictor, k: int) -> Coefficients:
            return predictor.coefficients(theta[place[k]], covariance[np.ix_(place[k], place[k])])

        self._linear = {OUTCOME: coefficients(of_outcome, OUTCOME), MEAN: coefficients(of_mean, MEAN)}
        if mixture:
            self._linear[ABSENCE] = coefficients(of_zero, ABSENCE)
        scalars = {k: j for k in (LOG_SD, SLOPE, SHIFT, LOG_NOISE) for j in place[k]}
        self._value = {k: theta[j] for k, j in scalars.items()}
        self._se = {k: np.sqrt(covariance[j, j]) for k, j in scalars.items()}

        self.threshold = float(np.ravel(data.threshold)[0])
        self.sigma = float(np.exp(self._value[LOG_SD]))
        self.loglik = float(fit.loglik[0] - data.n_detected[0] * np.log(scale) - len(d) * np.log(d_scale))
        self.steps = int(fit.steps[0])
        #: For each sample of the fit: P(absent), E[t | present], the detection limit c, and the mean of t.
        self.per_sample = np.array(
            [
                1 - fit.present[0],
                centre + scale * fit.latent[0],
                np.log(self.threshold / taxon.size_factor),
                centre + scale * (fit.theta[0, place[MEAN]] @ of_mean.basis),
            ]
        )

    def parts(self) -> dict[str, pd.DataFrame]:
        names = {SLOPE: "log_abundance"} | ({SHIFT: "absent"} if self.mixture else {})
        value, se = (np.array([figures[k] for k in names]) for figures in (self._value, self._se))
        outcome = [self._linear[OUTCOME].table(), wald_table(list(names.values()), value, se)]
        if not self.binary:
            outcome.append(sigma_table(self._value[LOG_NOISE], self._se[LOG_NOISE]))
        abundance = [self._linear[MEAN].table(), sigma_table(self._value[LOG_SD], self._se[LOG_SD])]
        parts = {"outcome": pd.concat(outcome), "abundance": pd.concat(abundance)}
        return parts | ({"zero": self._linear[ABSENCE].table()} if self.mixture else {})

    def _predictors(self, x: Floats) -> Predictors:
        return Predictors(
            mean=self._linear[MEAN](x),
            log_sd=self._value[LOG_SD],
            absence=self._linear[ABSENCE](x) if self.mixture else None,
            outcome=self._linear[OUTCOME](x),
            slope=self._value[SLOPE],
            shift=self._value.get(SHIFT, 0.0),
            log_noise=self._value.get(LOG_NOISE),
        )

    def _observations(self, reads: Floats, size_factor: Floats) -> tuple[Floats, Floats]:
        """Section 2.1's t, and whether the taxon was detected. A value under the fit's limit is a zero."""
        detected = reads >= self.threshold * (1 - 1e-9)
        return np.log(np.maximum(reads, self.threshold) / size_factor), detected.astype(float)

    def loglik_of(self, x: Floats, reads: Floats, size_factor: Floats) -> Floats:
        """The log of Equation 4 for each sample."""
        return evaluate(self._predictors(x), *self._observations(reads, size_factor), self.outcome(x)).loglik

    def expected_outcome(self, x: Floats, reads: Floats, size_factor: Floats) -> Floats:
        """E(D), given the covariates and the observed abundance."""
        eta = self._predictors(x)
        t, detected = self._observations(reads, size_factor)
        if self.binary:
            without, with_outcome = (
                evaluate(eta, t, detected, np.full(len(t), d)).loglik for d in (0.0, 1.0)
            )
            return expit(with_outcome - without)
        found = evaluate(eta, t, detected, None)
        return eta.outcome + found.present * eta.slope * found.latent + (1 - found.present) * eta.shift

    def mean(self, x: Floats, size_factor: Floats) -> Floats:
        """The expected relative abundance given the outcome: (1 - w) ∫ exp(t) φ(t) B dt above c, over P(D).

        Both are Equation 4's term for a zero. In P(D) everything is censored. In the integral, exp(t) moves
        the mean of φ up by σ², and a change of the sign of t makes c an upper limit.
        """
        eta = self._predictors(x)
        d = self.outcome(x)
        zero = np.zeros(len(d))
        log_outcome = evaluate(eta, eta.mean + _FAR * self.sigma, zero, d).loglik
        mirrored = replace(eta, mean=-(eta.mean + self.sigma**2), slope=-eta.slope, absence=None)
        log_integral = evaluate(mirrored, -np.log(self.threshold / size_factor), zero, d).loglik
        present = 1.0 if eta.absence is None else expit(-eta.absence)
        return present * np.exp(eta.mean + self.sigma**2 / 2 + log_integral - log_outcome)
