"""The simulation of the flexible quasi-likelihood paper."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from skda._messages import check_choice
from skda.datasets._arguments import Seed, check_sizes

_DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "negative_binomial": lambda rng, mu: rng.negative_binomial(2, 2 / (2 + mu)),
    "poisson": lambda rng, mu: rng.poisson(mu),
    "gamma": lambda rng, mu: rng.gamma(mu**1.5, mu**-0.5),
    "pareto": lambda rng, mu: 0.6 * mu * (1 + rng.pareto(2.5, len(mu))),
}


def make_fql_simulation(
    distribution: str = "negative_binomial",
    n_samples: int = 400,
    *,
    effect: float = 0.2,
    random_state: Seed = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate one taxon as in Examples 1 to 4 of Shi et al. (2023).

    The covariate is uniform on [0, 1] and the mean is ``mu = exp(1 + effect * x)``.

    Parameters
    ----------
    distribution : {"negative_binomial", "poisson", "gamma", "pareto"}, default="negative_binomial"
        Distribution of the counts. The variances are ``mu + mu**2 / 2``, ``mu``,
        ``sqrt(mu)`` and ``0.8 * mu**2``; the last two are then rounded to integers.
    n_samples : int, default=400
        Number of samples.
    effect : float, default=0.2
        Slope of the log mean. The paper uses 0 for the level and 0.2 for power.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation.

    Returns
    -------
    X : DataFrame
        The column ``x``.
    y : Series
        Integer counts, which need no depth.

    Examples
    --------
    >>> from skda.datasets import make_fql_simulation
    >>> X, y = make_fql_simulation("pareto")
    >>> X.shape, int(y.min())
    ((400, 1), 2)
    """
    check_choice("distribution", distribution, _DISTRIBUTIONS)
    check_sizes(2, n_samples=n_samples)
    rng = np.random.default_rng(random_state)
    x = rng.random(n_samples)
    counts = _DISTRIBUTIONS[distribution](rng, np.exp(1 + effect * x))
    return pd.DataFrame({"x": x}), pd.Series(np.rint(counts).astype(np.int64), name="y")
