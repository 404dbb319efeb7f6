"""The two simulations of the ZINQ-L paper, with a simulated stand-in for its patients."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit, logit, ndtri

from skda._messages import check_choice
from skda.datasets._arguments import Seed, check_sizes

_N_UNTREATED = 89
_N_TREATED = 54
_N_COMMON = 58
_N_RARE = 60
# Proportion of zeros, median where present and standard deviation of its log: untreated, then treated.
_REPRESENTATIVES = {
    "common_crossing": ((0.03, 400, 1.1), (0.03, 400, 1.6)),
    "patchy_crossing": ((0.42, 60, 1.0), (0.42, 60, 1.7)),
    "patchy_shifted": ((0.51, 30, 1.8), (0.43, 80, 1.8)),
    "rare_shifted": ((0.54, 10, 1.0), (0.67, 6, 1.0)),
}


def make_zinql_simulation1(
    n_subjects: int = 200, n_visits: int = 3, *, null: bool = False, random_state: Seed = 0
) -> AnnData:
    """Simulate four taxa over repeated visits as in Simulation 1 of Li et al. (2025).

    Each subject takes a count ``A`` from a starting table, and each visit has
    ``(A + 1) * exp(e) - 1`` with standard normal ``e``, rounded and cut at 0.

    Parameters
    ----------
    n_subjects : int, default=200
        Number of subjects. Half of them are treated. The paper uses 200 and 500.
    n_visits : int, default=3
        Visits per subject. The paper uses 3, 5, 7 and 9.
    null : bool, default=False
        Draw every subject from the whole starting table, rather than from its own group.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation. It changes neither the starting table nor ``obs``.

    Returns
    -------
    AnnData
        Counts of four taxa, drawn independently. ``obs`` has ``subject``, ``antibiotics``
        and a constant ``depth``, since the counts stand for rarefied ones. ``var`` has
        ``altered``.

    Notes
    -----
    The paper starts from 89 untreated and 54 treated kidney transplant patients. Here they
    are evenly spaced quantiles of zero-inflated log-normal distributions, with the paper's
    3%, 42%, 48% and 59% of zeros. The groups' quantiles cross in the first two taxa, which
    stand for *Blautia* and *Dorea*, and are shifted in the other two, which stand for
    *Enterococcus* and *Anaerofustis*.

    Examples
    --------
    >>> from skda.datasets import make_zinql_simulation1
    >>> adata = make_zinql_simulation1(n_subjects=200, n_visits=3)
    >>> adata.n_obs, list(adata.var_names)
    (600, ['common_crossing', 'patchy_crossing', 'patchy_shifted', 'rare_shifted'])
    """
    obs = _lay_out_visits(n_subjects, n_visits, 0.5)
    rng = np.random.default_rng(random_state)
    treated = obs["antibiotics"].cat.codes.to_numpy()[::n_visits, None] == 1
    # The starting table has the untreated patients first. Under the null, both groups draw from all of them.
    low = np.where(treated & (not null), _N_UNTREATED, 0)
    high = np.where(treated | null, _N_UNTREATED + _N_TREATED, _N_UNTREATED)
    patients = rng.integers(low, high, (n_subjects, len(_REPRESENTATIVES)))
    start = np.take_along_axis(_starting_table(), patients, axis=0).repeat(n_visits, axis=0)
    counts = (start + 1) * rng.lognormal(size=start.shape) - 1
    return _assemble(counts, obs, pd.DataFrame({"altered": not null}, index=list(_REPRESENTATIVES)))


def make_zinql_simulation2(
    n_subjects: int = 200, n_visits: int = 3, *, altered: str = "mixed", random_state: Seed = 0
) -> AnnData:
    """Simulate a table of 118 taxa over repeated visits as in Simulation 2 of Li et al. (2025).

    Presence follows a logistic model and the count where present a linear quantile model,
    both in antibiotics and age, and each with a standard normal intercept per subject.

    Parameters
    ----------
    n_subjects : int, default=200
        Number of subjects, of whom 54 in 143 are treated. The paper uses 200 and 500.
    n_visits : int, default=3
        Visits per subject. The paper uses 3, 5, 7 and 9.
    altered : {"mixed", "common", "rare"}, default="mixed"
        Which taxa depend on antibiotics: a random half of each kind, the 58 common ones, or
        the 60 rare ones.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation. It does not change the taxa's coefficients.

    Returns
    -------
    AnnData
        Counts. ``obs`` has ``subject``, ``antibiotics``, ``age`` (standardised, rising by 0.1
        a visit) and a constant ``depth``, since the counts stand for rarefied ones. ``var``
        has ``common`` and ``altered``.

    Notes
    -----
    The paper estimates the coefficients from its patients. Here they are drawn once, to give
    about its 40% of zeros in common taxa and 91% in rare ones. Quantile functions are
    log-normal, and antibiotics change the log odds of presence, the log median and the log
    spread by normal amounts with standard deviations 0.7, 0.6 and 0.25.

    Examples
    --------
    >>> from skda.datasets import make_zinql_simulation2
    >>> adata = make_zinql_simulation2(altered="rare")
    >>> adata.shape, int(adata.var["altered"].sum())
    ((600, 118), 60)
    """
    check_choice("altered", altered, ("mixed", "common", "rare"))
    obs = _lay_out_visits(n_subjects, n_visits, _N_TREATED / (_N_TREATED + _N_UNTREATED))
    rng = np.random.default_rng(random_state)
    obs["age"] = (rng.standard_normal((n_subjects, 1)) + 0.1 * np.arange(n_visits)).ravel()
    common = np.arange(_N_COMMON + _N_RARE) < _N_COMMON
    half = np.concatenate([rng.permutation(_N_COMMON), rng.permutation(_N_RARE)]) % 2 == 0
    truth = {"mixed": half, "common": common, "rare": ~common}[altered]

    coef = _starting_coefficients(common)
    exposed = np.outer(obs["antibiotics"] == "yes", truth)
    age = obs[["age"]].to_numpy()
    h_presence, h_count = rng.standard_normal((2, n_subjects, len(common))).repeat(n_visits, axis=1)
    log_odds = coef["odds"] + coef["odds_change"] * exposed + coef["odds_age"] * age + h_presence
    z = rng.standard_normal(exposed.shape)
    untreated = np.exp(coef["median"] + coef["spread"] * z)
    treated = np.exp(coef["median"] + coef["median_change"] + coef["spread"] * coef["spread_ratio"] * z)
    counts = np.where(exposed, treated, untreated) + coef["count_age"] * untreated * age + h_count
    counts *= rng.random(exposed.shape) < expit(log_odds)
    names = [f"taxon_{j + 1}" for j in range(len(common))]
    return _assemble(counts, obs, pd.DataFrame({"common": common, "altered": truth}, index=names))


def _starting_table() -> np.ndarray:
    """Return the representative taxa's counts, with the untreated patients first."""
    groups = []
    for group, n in enumerate((_N_UNTREATED, _N_TREATED)):
        zeros, median, spread = np.array([taxon[group] for taxon in _REPRESENTATIVES.values()]).T
        quantile = (np.arange(n)[:, None] + 0.5) / n
        quantile_where_present = ((quantile - zeros) / (1 - zeros)).clip(min=0)
        groups.append(np.ceil(median * np.exp(spread * ndtri(quantile_where_present))))
    return np.vstack(groups)


def _starting_coefficients(common: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(2025)
    n = len(common)
    return {
        "odds": logit(np.where(common, rng.uniform(0.25, 0.97, n), rng.uniform(0.04, 0.09, n))),
        "odds_change": rng.normal(0, 0.7, n),
        "odds_age": rng.normal(0, 0.2, n),
        "median": rng.normal(np.where(common, 4.0, 2.5), 0.8),
        "median_change": rng.normal(0, 0.6, n),
        "spread": rng.uniform(0.9, 1.6, n),
        "spread_ratio": rng.lognormal(0, 0.25, n),
        "count_age": rng.normal(0, 0.08, n),
    }


def _lay_out_visits(n_subjects: int, n_visits: int, treated_fraction: float) -> pd.DataFrame:
    check_sizes(2, n_subjects=n_subjects)
    check_sizes(1, n_visits=n_visits)
    subject = np.repeat(np.arange(n_subjects), n_visits)
    treated = subject < round(treated_fraction * n_subjects)
    return pd.DataFrame(
        {
            "subject": pd.Categorical.from_codes(subject, [f"P{i + 1}" for i in range(n_subjects)]),
            "antibiotics": pd.Categorical.from_codes(treated.astype(int), ["no", "yes"]),
        },
        index=[f"S{i + 1}" for i in range(len(subject))],
    )


def _assemble(counts: np.ndarray, obs: pd.DataFrame, var: pd.DataFrame) -> AnnData:
    """Round the counts, and give all samples one depth that none of them exceeds."""
    counts = np.rint(counts.clip(min=0)).astype(np.int64)
    return AnnData(counts, obs=obs.assign(depth=max(1, counts.sum(axis=1).max())), var=var)
