"""The Tobit likelihood against direct integration, and its derivatives against differences."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from skda._methods.tobit.kernels import likelihood as part
from skda._methods.tobit.kernels.newton import fit_tobit

N = 30
GRID = np.linspace(-12, 0, 801)


def loglik(theta, t, detected, y, z, kind):
    mean, sd, w = theta[0] + theta[1] * z, np.exp(theta[2]), expit(theta[3])

    def outcome(shift):
        if kind == part.NO_OUTCOME:
            return 1.0
        eta = theta[4] + theta[5] * z + shift
        return expit((2 * y - 1) * eta) if kind == part.BINARY else stats.norm.pdf(y, eta, np.exp(theta[8]))

    slope, shift = (0, 0) if kind == part.NO_OUTCOME else theta[6:8]
    below = t + GRID[:, None]
    censored = integrate.simpson(stats.norm.pdf(below, mean, sd) * outcome(slope * below), x=GRID, axis=0)
    positive = (1 - w) * stats.norm.pdf(t, mean, sd) * outcome(slope * t)
    return np.log(np.where(detected > 0, positive, w * outcome(shift) + (1 - w) * censored)).sum()


@pytest.mark.parametrize(("kind", "size"), [(part.NO_OUTCOME, 4), (part.BINARY, 8), (part.CONTINUOUS, 9)])
def test_maximum_and_curvature(kind, size):
    rng = np.random.default_rng(3)
    z, limit = rng.normal(size=N), rng.uniform(-1, 0, N)
    latent = 0.4 * z + rng.normal(size=N)
    detected = ((latent > limit) & (rng.random(N) > 0.2)) * 1.0
    t, y = np.where(detected > 0, latent, limit), 0.7 * latent + rng.normal(size=N)
    y = (y > 0) * 1.0 if kind == part.BINARY else y
    rows = np.ones((size, N))
    rows[[k for k in (1, 5) if k < size]] = z
    parts = [part.MEAN] * 2 + [part.LOG_SD, part.ABSENCE] + [part.OUTCOME] * 2
    parts = np.array([*parts, part.SLOPE, part.SHIFT, part.LOG_NOISE][:size])
    theta, ridge = np.zeros((1, size)), np.full(size, 0.2)
    outcome = None if kind == part.NO_OUTCOME else y
    found, _, _, information, steps = fit_tobit(
        t[None],
        detected[None],
        outcome,
        kind,
        rows,
        np.empty((1, 0, N)),
        parts,
        ridge,
        np.zeros(1),
        1e-9,
        300,
        theta,
    )

    def penalised(theta):
        return loglik(theta, t, detected, y, z, kind) - 0.1 * theta @ theta

    assert 0 < steps[0] < 20
    assert found[0] == pytest.approx(loglik(theta[0], t, detected, y, z, kind), abs=1e-4)
    np.testing.assert_allclose(approx_fprime(theta[0], penalised, centered=True), 0, atol=2e-3)
    np.testing.assert_allclose(information[0], -approx_hess(theta[0], penalised), atol=2e-2, rtol=2e-3)
