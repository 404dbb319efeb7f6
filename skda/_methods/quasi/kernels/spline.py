"""The variance function V(μ) of Equation 2: a P-spline for log V against log μ, with coefficients α."""

import math

import numpy as np

from skda._arrays import Floats
from skda._kernels.jit import inline, kernel
from skda._kernels.linalg import cholesky, copy, dot, fill, solve, whiten
from skda._kernels.special import exp

#: log V = POWER * log μ + spline. The penalty leans on this power where μ barely varies.
POWER = 1.5
_LEAST_SPAN = 2.0
_SMOOTHING_GRID = np.array([1e4, 3e2, 1e1, 1.0])


@inline
def _cubic(u: float) -> float:
    """The cubic B-spline on unit knots, centred at 0."""
    outer, inner = 2.0 - abs(u), 1.0 - abs(u)
    outer, inner = (outer if outer > 0.0 else 0.0), (inner if inner > 0.0 else 0.0)
    return (outer * outer * outer - 4.0 * inner * inner * inner) / 6.0


@inline
def place_knots(log_mu: Floats, ends: Floats) -> None:
    low = high = log_mu[0]
    for value in log_mu:
        low, high = min(low, value), max(high, value)
    margin = 0.5 * max(0.0, _LEAST_SPAN - (high - low))
    ends[0], ends[1] = low - margin, high + margin


@inline
def evaluate_basis(log_mu: Floats, ends: Floats, out: Floats) -> None:
    """Equally spaced B-splines, held constant beyond the ends."""
    low, span, segments = ends[0], ends[1] - ends[0], len(out) - 3.0
    for j in range(len(out)):
        for i in range(len(log_mu)):
            u = (log_mu[i] - low) / span
            u = u if u > 0.0 else 0.0
            u = u if u < 1.0 else 1.0
            out[j, i] = _cubic(u * segments + 1.0 - j)


@inline
def evaluate_variance(log_mu: Floats, basis: Floats, alpha: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = POWER * log_mu[i]
    for j in range(len(alpha)):
        scale = alpha[j]
        for i in range(len(out)):
            out[i] += scale * basis[j, i]
    for i in range(len(out)):
        out[i] = exp(out[i])


@kernel
def variance_at(log_mu: Floats, spline: Floats) -> Floats:
    """V at each log mean, for a spline given as its two ends and then its coefficients."""
    basis, variance = np.empty((len(spline) - 2, len(log_mu))), np.empty(len(log_mu))
    evaluate_basis(log_mu, spline[:2], basis)
    evaluate_variance(log_mu, basis, spline[2:], variance)
    return variance


@inline
def _factor_penalised(cross: Floats, smoothing: float, span: float, out: Floats) -> None:
    """Penalise second differences by `smoothing`, and the slope of log V as by a prior with SD 0.5."""
    size = len(cross)
    for j in range(size):
        copy(cross[j], out[j])
    slope = 8.0 * (size - 3.0) ** 2 / (span * span * (size - 1.0))
    for j in range(size - 1):
        out[j, j] += slope
        out[j + 1, j + 1] += slope
        out[j + 1, j] -= slope
    for j in range(size - 2):
        for a in range(3):
            for b in range(a + 1):
                out[j + a, j + b] += smoothing * (-2.0 if a == 1 else 1.0) * (-2.0 if b == 1 else 1.0)
    cholesky(out, 0.0, out)


@inline
def _choose_smoothing(
    cross: Floats, moment: Floats, squares: float, n: int, span: float, work: Floats
) -> float:
    """Minimise the generalised cross-validation score n RSS / (n - edf)²."""
    size = len(cross)
    factor, root, half, alpha = work[0], work[1], work[2], work[3, 0]
    cholesky(cross, 0.0, root)
    best, chosen = np.inf, _SMOOTHING_GRID[0]
    for smoothing in _SMOOTHING_GRID:
        _factor_penalised(cross, smoothing, span, factor)
        copy(moment, alpha)
        rss = squares - 2.0 * solve(factor, alpha)
        for j in range(size):
            rss += alpha[j] * dot(cross[j], alpha)
            fill(half[j], 0.0)
            copy(root[j, :j], half[j])
            half[j, j] = 1.0 / root[j, j] if root[j, j] > 0.0 else 0.0
        whiten(factor, half)
        residual_df = float(n)
        for j in range(size):
            residual_df -= dot(half[j], half[j])
        if residual_df > 1.0 and rss / (residual_df * residual_df) < best * (1.0 - 1e-9):
            best, chosen = rss / (residual_df * residual_df), smoothing
    return chosen


@inline
def update_spline(
    basis: Floats, ratio: Floats, span: float, smoothing: float, alpha: Floats, work: Floats
) -> float:
    """Take one penalised scoring step towards E[(Y - μ)²] = V(μ), given the `ratio` of the two sides.

    This stands for the penalised least squares of Equation 5, with a log link that keeps V positive.
    A `smoothing` (λ) of 0 is chosen by GCV. Returns the one used.
    """
    size, n = basis.shape
    cross, moment, factor = work[4], work[3, 1], work[0]
    dispersion = 1e-12
    for i in range(n):
        dispersion += ratio[i] / n
    squares = 0.0
    for i in range(n):
        ratio[i] = ratio[i] / dispersion - 1.0
        squares += ratio[i] * ratio[i]
    for j in range(size):
        for k in range(j + 1):
            cross[j, k] = cross[k, j] = dot(basis[j], basis[k]) if j - k < 4 else 0.0
    for j in range(size):  # of the working response: the current spline plus the relative error
        error = dot(basis[j], ratio)
        moment[j] = error + dot(cross[j], alpha)
        squares += alpha[j] * (moment[j] + error)
    if smoothing == 0.0:
        smoothing = _choose_smoothing(cross, moment, squares, n, span, work)
    _factor_penalised(cross, smoothing, span, factor)
    solve(factor, moment)
    for j in range(size):  # on a log link, a full step overshoots badly after an outlier
        change = moment[j] - alpha[j]
        alpha[j] += math.log(dispersion) + math.copysign(math.log1p(abs(change)), change)
    return smoothing
