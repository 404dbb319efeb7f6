"""Equations 4 and 5: each sample's likelihood and their product, with exact derivatives.

A sample depends on the parameters through seven linear predictors. It is a mixture of an
absent branch and a present one, and the present branch of a zero is a mixture over the latent
log abundance t = mean + σz. By Louis' identity its derivatives are posterior moments of the
complete-data ones, which are polynomials in z and in the outcome's score r.
"""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline
from skda._kernels.special import LOG_SQRT_2PI, exp, expit, normal_mass, sum_of_logs

# The linear predictors, with the symbols of docs/methods/tobit.md.
MEAN = 0  # Equation 2: the mean of t
LOG_SD = 1  # log σ
ABSENCE = 2  # Equation 1: logit w, where w is the probability of a structural zero
OUTCOME = 3  # Equation 3: its intercept and covariates
SLOPE = 4  # Equation 3: a1, the slope on t
SHIFT = 5  # Equation 3: a2, the shift where the taxon is absent
LOG_NOISE = 6  # the log SD of a continuous outcome

NO_OUTCOME, BINARY, CONTINUOUS = range(3)
_SPARE = MEAN, LOG_SD  # second derivatives fill only the lower triangle

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2

#: E[z^1..4], E[r z^0..3] and E[(r² - v) z^0..2], where -v is the derivative of r.
Moments = tuple[float, float, float, float, float, float, float, float, float, float, float]


@inline
def _outcome(kind: int, y: float, eta: float, precision: float) -> tuple[float, float, float, float]:
    """Equation 3: the outcome's density as factor * exp(exponent), then its score r and information v."""
    if kind == BINARY:
        sign = 2.0 * y - 1.0
        probability = expit(sign * eta)
        return probability, 0.0, sign * (1.0 - probability), probability * (1.0 - probability)
    score = (y - eta) * precision
    return math.sqrt(precision), -0.5 * score * (y - eta) - LOG_SQRT_2PI, score, precision


@inline
def _truncated(limit: float, mills: float) -> tuple[float, float, float, float]:
    """The first four moments of a standard normal z below `limit`, where φ / Φ is `mills`."""
    limit = limit if limit > -35.0 else -35.0
    square = limit * limit
    return -mills, 1.0 - limit * mills, -(square + 2.0) * mills, 3.0 - limit * (square + 3.0) * mills


@inline
def _linear_score(z1: float, z2: float, z3: float, z4: float, a: float, b: float, v: float) -> Moments:
    """The moments when r = a + bz."""
    r0, r1, r2, r3 = a + b * z1, a * z1 + b * z2, a * z2 + b * z3, a * z3 + b * z4
    u0, u1, u2 = a * r0 + b * r1 - v, a * r1 + b * r2 - v * z1, a * r2 + b * r3 - v * z2
    return z1, z2, z3, z4, r0, r1, r2, r3, u0, u1, u2


@inline
def _censored_binary(limit: float, y: float, eta: float, slope: float) -> tuple[float, Moments]:
    """Equation 4's integral for a sampling zero: φ(z) B(eta + slope z) below `limit`, by Gauss–Legendre."""
    high = max(min(limit, 4.8), -35.0)
    width = high + math.sqrt(min(high, 0.0) ** 2 + 23.0)
    sign = 2.0 * y - 1.0
    mass = z1 = z2 = z3 = z4 = r0 = r1 = r2 = r3 = u0 = u1 = u2 = 0.0
    for k in range(len(_NODES)):
        z = high - width * _NODES[k]
        probability = expit(sign * (eta + slope * z))
        p = _WEIGHTS[k] * exp(-0.5 * z * z) * probability
        r = p * sign * (1.0 - probability)
        u = p * (1.0 - probability) * (1.0 - 2.0 * probability)
        zz = z * z
        mass, z1, z2, z3, z4 = mass + p, z1 + p * z, z2 + p * zz, z3 + p * zz * z, z4 + p * zz * zz
        r0, r1, r2, r3 = r0 + r, r1 + r * z, r2 + r * zz, r3 + r * zz * z
        u0, u1, u2 = u0 + u, u1 + u * z, u2 + u * zz
    s = 1.0 / (mass + 1e-300)
    moments = (z1 * s, z2 * s, z3 * s, z4 * s, r0 * s, r1 * s, r2 * s, r3 * s, u0 * s, u1 * s, u2 * s)
    return mass * width * 0.3989422804014327, moments


@inline
def _censored_continuous(limit: float, error: float, slope: float, precision: float) -> tuple[float, Moments]:
    """The same integral in closed form: given a Gaussian outcome, z is again normal."""
    variance = 1.0 / (1.0 + slope * slope * precision)
    m, s = variance * slope * error * precision, math.sqrt(variance)
    mass, mills = normal_mass((limit - m) / s)
    e1, e2, e3, e4 = _truncated((limit - m) / s, mills)
    e1, e2, e3, e4 = e1 * s, e2 * s**2, e3 * s**3, e4 * s**4
    z2, z3 = m * m + 2 * m * e1 + e2, m**3 + 3 * m * m * e1 + 3 * m * e2 + e3
    z4 = m**4 + 4 * m**3 * e1 + 6 * m * m * e2 + 4 * m * e3 + e4
    density = s * math.sqrt(precision) * exp(-0.5 * error * error * precision * variance - LOG_SQRT_2PI)
    return mass * density, _linear_score(m + e1, z2, z3, z4, error * precision, -slope * precision, precision)


@inline
def _abundance_terms(
    i: int, m: Moments, present: float, w: float, inverse_sd: float, score: Floats, second: Floats
) -> None:
    """Posterior means of the complete-data scores, and of their products plus second derivatives."""
    z1, z2, z3, z4 = present * m[0], present * m[1], present * m[2], present * m[3]
    score[MEAN, i] = z1 * inverse_sd
    score[LOG_SD, i] = z2 - present
    score[ABSENCE, i] = 1.0 - present - w
    second[MEAN, MEAN, i] = (z2 - present) * inverse_sd * inverse_sd
    second[LOG_SD, MEAN, i] = (z3 - 3.0 * z1) * inverse_sd
    second[LOG_SD, LOG_SD, i] = z4 - 4.0 * z2 + present
    second[ABSENCE, MEAN, i] = -w * z1 * inverse_sd
    second[ABSENCE, LOG_SD, i] = -w * (z2 - present)
    second[ABSENCE, ABSENCE, i] = present * w * w + (1.0 - present) * (1.0 - w) ** 2 - w * (1.0 - w)


@inline
def _outcome_terms(
    i: int, m: Moments, present: float, w: float, mean: float, sd: float, r: float, v: float,
    score: Floats, second: Floats,
) -> None:  # fmt: skip
    """The same for the outcome's predictors, where `r` and `v` belong to the absent branch."""
    r0, r1, r2, r3 = present * m[4], present * m[5], present * m[6], present * m[7]
    u0, u1, u2 = present * m[8], present * m[9], present * m[10]
    absent_r, absent_u = (1.0 - present) * r, (1.0 - present) * (r * r - v)
    score[OUTCOME, i] = r0 + absent_r
    score[SLOPE, i] = mean * r0 + sd * r1
    score[SHIFT, i] = absent_r
    second[OUTCOME, MEAN, i] = r1 / sd
    second[OUTCOME, LOG_SD, i] = r2 - r0
    second[OUTCOME, ABSENCE, i] = (1.0 - w) * absent_r - w * r0
    second[OUTCOME, OUTCOME, i] = u0 + absent_u
    second[SLOPE, MEAN, i] = mean * r1 / sd + r2
    second[SLOPE, LOG_SD, i] = mean * (r2 - r0) + sd * (r3 - r1)
    second[SLOPE, ABSENCE, i] = -w * (mean * r0 + sd * r1)
    second[SLOPE, OUTCOME, i] = mean * u0 + sd * u1
    second[SLOPE, SLOPE, i] = mean * mean * u0 + 2.0 * mean * sd * u1 + sd * sd * u2
    second[SHIFT, MEAN, i] = second[SHIFT, LOG_SD, i] = second[SHIFT, SLOPE, i] = 0.0
    second[SHIFT, ABSENCE, i] = (1.0 - w) * absent_r
    second[SHIFT, OUTCOME, i] = second[SHIFT, SHIFT, i] = absent_u


@inline
def _noise_terms(
    i: int, m: Moments, present: float, w: float, mean: float, sd: float, a: float, b: float, r: float,
    v: float, score: Floats, second: Floats,
) -> None:  # fmt: skip
    """The same for a continuous outcome's log SD. Its score is r² / v - 1, with r = a + bz if present."""
    n0, n1, n2 = present * m[8] / v, present * m[9] / v, present * m[10] / v
    absent, q = 1.0 - present, r * r / v - 1.0
    cubic0, cubic1 = a * n0 + b * n1 - 2.0 * present * m[4], a * n1 + b * n2 - 2.0 * present * m[5]
    quartic = (a * a * n0 + 2.0 * a * b * n1 + b * b * n2) / v - n0
    score[LOG_NOISE, i] = n0 + absent * q
    second[LOG_NOISE, MEAN, i] = n1 / sd
    second[LOG_NOISE, LOG_SD, i] = n2 - n0
    second[LOG_NOISE, ABSENCE, i] = (1.0 - w) * absent * q - w * n0
    second[LOG_NOISE, OUTCOME, i] = cubic0 + absent * r * (q - 2.0)
    second[LOG_NOISE, SLOPE, i] = mean * cubic0 + sd * cubic1
    second[LOG_NOISE, SHIFT, i] = absent * r * (q - 2.0)
    second[LOG_NOISE, LOG_NOISE, i] = quartic - 2.0 * (n0 + present) + absent * (q * q - 2.0 * (q + 1.0))


@inline
def abundance_likelihood(
    t: Floats, detected: Floats, eta: Floats, score: Floats, second: Floats, posterior: Floats
) -> float:
    """Section 2.1: the mixture Tobit log-likelihood, without an outcome.

    `t` is the log abundance where `detected`, and the log detection limit elsewhere. `eta[ABSENCE]`
    holds w itself. `posterior` receives P(present) and E[t | present].
    """
    inverse_sd, sd = exp(-eta[LOG_SD, 0]), exp(eta[LOG_SD, 0])
    squares, count, totals = 0.0, 0.0, second[_SPARE]
    for i in range(len(t)):
        posterior[0, i], posterior[1, i] = normal_mass((t[i] - eta[MEAN, i]) * inverse_sd)
    for i in range(len(t)):
        w, z = eta[ABSENCE, i], (t[i] - eta[MEAN, i]) * inverse_sd
        mass, (z1, z2, z3, z4) = posterior[0, i], _truncated(z, posterior[1, i])
        total = w + (1.0 - w) * mass
        present = (1.0 - w) * mass / total
        if detected[i] > 0.0:
            present, total = 1.0, 1.0 - w
            z1, z2, z3, z4 = z, z * z, z * z * z, z * z * z * z
        squares += detected[i] * z2
        count += detected[i]
        totals[i] = total
        moments = _linear_score(z1, z2, z3, z4, 0.0, 0.0, 0.0)
        _abundance_terms(i, moments, present, w, inverse_sd, score, second)
        posterior[0, i], posterior[1, i] = present, eta[MEAN, i] + sd * z1
    return sum_of_logs(totals) - 0.5 * squares - count * (eta[LOG_SD, 0] + LOG_SQRT_2PI)


@inline
def joint_likelihood(
    t: Floats,
    detected: Floats,
    y: Floats,
    kind: int,
    eta: Floats,
    score: Floats,
    second: Floats,
    posterior: Floats,
) -> float:
    """Equation 5: the log-likelihood of abundance and outcome `y`; see `abundance_likelihood`."""
    sd, precision = exp(eta[LOG_SD, 0]), exp(-2.0 * eta[LOG_NOISE, 0])
    slope, loglik, totals = eta[SLOPE, 0] * sd, 0.0, second[_SPARE]
    for i in range(len(t)):
        w, mean = eta[ABSENCE, i], eta[MEAN, i]
        z, centre = (t[i] - mean) / sd, eta[OUTCOME, i] + eta[SLOPE, 0] * mean
        linear = centre + slope * z if detected[i] > 0.0 else eta[OUTCOME, i] + eta[SHIFT, 0]
        factor, exponent, r, v = _outcome(kind, y[i], linear, precision)
        if detected[i] > 0.0:
            present, total = 1.0, (1.0 - w) * factor
            m = _linear_score(z, z * z, z * z * z, z * z * z * z, r, 0.0, v)
            loglik += exponent - 0.5 * z * z - eta[LOG_SD, 0] - LOG_SQRT_2PI
        else:
            if kind == BINARY:
                mass, m = _censored_binary(z, y[i], centre, slope)
            else:
                mass, m = _censored_continuous(z, y[i] - centre, slope, precision)
                factor *= exp(exponent)
            # Equation 4 for a zero: a structural zero, or a sampling zero.
            total = w * factor + (1.0 - w) * mass + 1e-300
            present = (1.0 - w) * mass / total
        totals[i] = total
        _abundance_terms(i, m, present, w, 1.0 / sd, score, second)
        _outcome_terms(i, m, present, w, mean, sd, r, v, score, second)
        if kind == CONTINUOUS:
            _noise_terms(i, m, present, w, mean, sd, (y[i] - centre) * v, -slope * v, r, v, score, second)
        posterior[0, i], posterior[1, i] = present, mean + sd * m[0]
    return loglik + sum_of_logs(totals)
