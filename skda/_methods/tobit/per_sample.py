"""Equation 4 for each of some new samples, from the kernel that fits the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skda._arrays import Floats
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
)
from skda._methods.tobit.kernels.newton import fit_tobit


@dataclass(frozen=True)
class Predictors:
    """The seven linear predictors. `absence` is None without a mixture, and `log_noise` for a binary D."""

    mean: Floats
    log_sd: float
    absence: Floats | None
    outcome: Floats
    slope: float
    shift: float
    log_noise: float | None


class Evaluated(NamedTuple):
    """Each is NaN for a sample with a missing value."""

    loglik: Floats
    #: P(present), and E[t | present].
    present: Floats
    latent: Floats


def evaluate(eta: Predictors, t: Floats, detected: Floats, d: Floats | None) -> Evaluated:
    """Without the outcomes `d`, the likelihood is that of abundance alone.

    The kernel sums over the samples of a taxon, so each sample is given as a taxon of its own, whose
    parameters are its linear predictors. Taxa share their outcome, so `d` is moved into those.
    """
    theta: dict[int, Floats | float] = {MEAN: eta.mean, LOG_SD: eta.log_sd}
    if eta.absence is not None:
        theta[ABSENCE] = eta.absence
    outcome, kind = None, NO_OUTCOME
    if d is not None and eta.log_noise is None:
        outcome, kind = np.ones(1), BINARY
        sign = 2 * d - 1  # P(D = 0) is P(D = 1) at minus the log odds
        theta |= {
            OUTCOME: sign * eta.outcome,
            SLOPE: sign * eta.slope,
            SHIFT: sign * eta.shift,
            LOG_NOISE: 0.0,
        }
    elif d is not None and eta.log_noise is not None:
        outcome, kind = np.zeros(1), CONTINUOUS
        theta |= {OUTCOME: eta.outcome - d, SLOPE: eta.slope, SHIFT: eta.shift, LOG_NOISE: eta.log_noise}
    parameters = np.column_stack(np.broadcast_arrays(*theta.values()))
    known = np.isfinite(parameters).all(axis=1) & np.isfinite(t)
    n, size = int(known.sum()), len(theta)
    loglik, _, posterior, _, _ = fit_tobit(
        t[known].reshape(n, 1), detected[known].reshape(n, 1), outcome, kind, np.ones((size, 1)),
        np.empty((n, 0, 1)), np.array(list(theta), np.int64), np.zeros(size), np.zeros(n), 0.0, 1,
        parameters[known],
    )  # fmt: skip
    found = np.full((3, len(t)), np.nan)
    found[:, known] = loglik, posterior[:, 0, 0], posterior[:, 1, 0]
    return Evaluated(*found)
