"""Simulation 1 of the joint mixture Tobit paper."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import check_scalar

from skda.datasets._arguments import Seed, check_sizes

_MEAN_LOG_ABUNDANCE = -6.0


def make_tobit_simulation(
    n_samples: int = 100,
    *,
    absent: float = 0.2,
    censored: float = 0.2,
    effect: float = 0.5,
    absence_effect: float = 0.0,
    random_state: Seed = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate one taxon and a binary outcome in the design of Simulation 1 of Deng et al. (2026).

    Parameters
    ----------
    n_samples : int, default=100
        Number of samples. The paper uses 100 and 200.
    absent : float, default=0.2
        Probability of a structural zero. The paper uses 0.1, 0.2 and 0.3.
    censored : float, default=0.2
        Proportion of the remaining samples that fall under the detection limit, which is one
        threshold on the count scale. The paper uses 0.1, 0.2 and 0.3.
    effect : float, default=0.5
        Log odds of the outcome per unit of log abundance. The default gives a power of
        roughly 0.4 to 0.9 over the paper's grid.
    absence_effect : float, default=0.0
        Log odds of the outcome where the taxon is absent, against its mean log abundance.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation.

    Returns
    -------
    X : DataFrame
        ``outcome`` (0 or 1), its covariate ``z``, the abundance's covariate ``u``, and ``depth``.
    y : Series
        Relative abundance times depth, not rounded, and 0 where absent or censored.

    Notes
    -----
    The design is the paper's, but the parameter values are skda's own. ``z`` and ``u`` are
    standard normal, and log depth is uniform on [7.1, 10.5], or about 1,200 to 36,000 reads.
    Log relative abundance ``t`` is normal with mean ``-6 + 0.5 * u`` and standard deviation
    1.2. The outcome's log odds are ``0.5 * z + effect * (t + 6)`` where the taxon is there,
    seen or not, and ``0.5 * z + absence_effect`` where it is absent.

    Examples
    --------
    >>> from skda.datasets import make_tobit_simulation
    >>> X, y = make_tobit_simulation(200, absent=0, censored=0.3)
    >>> list(X), float((y == 0).mean())
    (['outcome', 'z', 'u', 'depth'], 0.3)
    """
    check_sizes(2, n_samples=n_samples)
    for name, fraction in {"absent": absent, "censored": censored}.items():
        check_scalar(fraction, name, Real, min_val=0, max_val=1, include_boundaries="left")
    rng = np.random.default_rng(random_state)
    z, u = rng.standard_normal((2, n_samples))
    depth = np.exp(rng.uniform(7.1, 10.5, n_samples)).astype(np.int64)
    present = rng.random(n_samples) >= absent
    centred = rng.normal(0.5 * u, 1.2)
    outcome = rng.random(n_samples) < expit(0.5 * z + np.where(present, effect * centred, absence_effect))

    counts = present * depth * np.exp(_MEAN_LOG_ABUNDANCE + centred)
    n_zeros = np.sum(~present) + round(censored * np.sum(present))
    counts[np.argsort(counts)[:n_zeros]] = 0
    X = pd.DataFrame({"outcome": outcome.astype(np.int64), "z": z, "u": u, "depth": depth})
    return X, pd.Series(counts, name="y")
