"""Realistic studies with a known answer."""

import numpy as np
import pandas as pd
from anndata import AnnData

from skda.datasets._arguments import Seed, check_sizes
from skda.datasets._community import (
    SIGNALS,
    build_community,
    draw_field,
    draw_signals,
    draw_taxa,
    make_findable,
)
from skda.datasets._taxonomy import invent_taxonomy

_ALTERED_FRACTION = 0.08


def make_demo_study(
    n_subjects: int = 60,
    n_taxa: int = 200,
    *,
    min_visits: int = 2,
    max_visits: int = 8,
    random_state: Seed = 0,
) -> AnnData:
    """Simulate a longitudinal microbiome study in which the altered taxa are known.

    Counts are sparse and heavy-tailed, depths and visits are uneven, and a subject's
    samples resemble each other, most of all when they are close in time. The treatment
    alters 8% of the taxa and a course of antibiotics another 8%. Age moves some taxa and
    is a little higher in the treated group; sex moves none.

    Parameters
    ----------
    n_subjects : int, default=60
        Number of subjects. Half of them are treated.
    n_taxa : int, default=200
        Number of taxa, at least 10. Median depth is 150 reads per taxon and at least
        15,000, so that a wider table is no sparser.
    min_visits : int, default=2
        Fewest samples per subject.
    max_visits : int, default=8
        Most samples per subject. The number is uniform between the two limits.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation.

    Returns
    -------
    AnnData
        Integer counts, samples by taxa. ``obs`` has ``subject``, ``day``, ``group``
        (control or treated, constant within a subject), ``antibiotics`` (no or yes,
        changing over time), ``age`` and ``sex``. ``var`` has an invented lineage from
        ``kingdom`` to ``species``, the truth for ``group`` in ``altered``, ``signal`` and
        ``true_effect``, and the truth for ``antibiotics`` in the same columns prefixed
        with ``antibiotics_``.

    See Also
    --------
    make_case_control_study : The same community with one sample per subject.

    Notes
    -----
    ``true_effect`` compares the second level with the first, on the natural-log scale. For
    the signal ``"fold"`` it is the log ratio of abundance where the taxon is present; for
    ``"presence"``, the log odds ratio of being present; and for ``"spread"``, the log ratio
    of the standard deviations of log abundance, around an unchanged median. Other taxa have
    the signal ``"none"``. The altered taxa hold so few of the reads that the relative abundances
    of the others barely move.

    Examples
    --------
    >>> from skda.datasets import make_demo_study
    >>> adata = make_demo_study()
    >>> list(adata.obs)
    ['subject', 'day', 'group', 'antibiotics', 'age', 'sex']
    >>> adata.obs["subject"].nunique(), int(adata.var["altered"].sum())
    (60, 16)
    """
    check_sizes(2, n_subjects=n_subjects)
    check_sizes(1, min_visits=min_visits)
    check_sizes(min_visits, max_visits=max_visits)
    rng = np.random.default_rng(random_state)
    visits = rng.integers(min_visits, max_visits + 1, n_subjects)
    subject = np.repeat(np.arange(n_subjects), visits)
    first = np.searchsorted(subject, subject)
    elapsed = np.cumsum(7 + rng.geometric(1 / 14, len(subject)))
    day = elapsed - elapsed[first]

    obs = _draw_subjects(n_subjects, rng).iloc[subject]
    obs.insert(0, "subject", pd.Categorical.from_codes(subject, _number("P", n_subjects)))
    obs.insert(1, "day", day)
    obs.insert(3, "antibiotics", _draw_courses(subject, np.arange(len(subject)) - first, visits, rng))
    return _simulate(obs, subject, day, {"group": "", "antibiotics": "antibiotics_"}, n_taxa, rng)


def make_case_control_study(n_samples: int = 150, n_taxa: int = 200, *, random_state: Seed = 0) -> AnnData:
    """Simulate a microbiome study of independent samples in which the altered taxa are known.

    Parameters
    ----------
    n_samples : int, default=150
        Number of samples, each from its own subject. Half of them are treated.
    n_taxa : int, default=200
        Number of taxa, at least 10. The treatment alters 8% of them.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the simulation.

    Returns
    -------
    AnnData
        Integer counts, samples by taxa. ``obs`` has ``group`` (control or treated), ``age``
        and ``sex``. ``var`` has an invented lineage from ``kingdom`` to ``species``, and the
        truth in ``altered``, ``signal`` and ``true_effect``.

    See Also
    --------
    make_demo_study : Repeated visits, and the meaning of the signals.

    Examples
    --------
    >>> from skda.datasets import make_case_control_study
    >>> adata = make_case_control_study(n_samples=80, n_taxa=50)
    >>> adata.shape
    (80, 50)
    >>> sorted(adata.var.query("altered")["signal"])
    ['fold', 'fold', 'presence', 'spread']
    """
    check_sizes(2, n_samples=n_samples)
    rng = np.random.default_rng(random_state)
    obs = _draw_subjects(n_samples, rng)
    return _simulate(obs, np.arange(n_samples), np.zeros(n_samples), {"group": ""}, n_taxa, rng)


def _draw_subjects(n: int, rng: np.random.Generator) -> pd.DataFrame:
    treated = rng.permutation(n) % 2
    return pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(treated, ["control", "treated"]),
            "age": rng.normal(43 + 4 * treated, 12).clip(18, 85).round(),
            "sex": pd.Categorical.from_codes(rng.permutation(n) % 2, ["female", "male"]),
        }
    )


def _draw_courses(
    subject: np.ndarray, visit: np.ndarray, visits: np.ndarray, rng: np.random.Generator
) -> pd.Categorical:
    """Give 70% of the subjects one course of antibiotics, over up to half of their visits."""
    takes = rng.permutation(len(visits)) < 0.7 * len(visits)
    length = rng.integers(1, np.maximum(visits // 2, 1) + 1)
    start = rng.integers(visits - length + 1)
    since = visit - start[subject]
    during = takes[subject] & (since >= 0) & (since < length[subject])
    return pd.Categorical.from_codes(during.astype(int), ["no", "yes"])


def _simulate(
    obs: pd.DataFrame,
    subject: np.ndarray,
    day: np.ndarray,
    prefixes: dict[str, str],
    n_taxa: int,
    rng: np.random.Generator,
) -> AnnData:
    """Draw the table. Each variable in `prefixes` alters its own taxa, recorded under its prefix."""
    check_sizes(10, n_taxa=n_taxa)
    taxa = draw_taxa(n_taxa, rng)
    var = invent_taxonomy(n_taxa, rng)
    free = np.ones(n_taxa, dtype=bool)
    for prefix in prefixes.values():
        signals = draw_signals(taxa, free, _ALTERED_FRACTION, rng)
        taxa = make_findable(taxa, signals)
        altered = (signals["signal"] != "none").to_numpy()
        free &= ~altered
        var[prefix + "altered"] = altered
        var[prefix + "signal"] = pd.Categorical(signals["signal"], ["none", *SIGNALS])
        var[prefix + "true_effect"] = signals["effect"].to_numpy()

    community = build_community(taxa, obs["age"].to_numpy())
    for variable, prefix in prefixes.items():
        exposed = obs[variable].cat.codes.to_numpy() == 1
        community.alter(exposed, var[prefix + "signal"].to_numpy(), var[prefix + "true_effect"].to_numpy())
    presence, abundance = (draw_field(subject, day, n_taxa, rng) for _ in range(2))
    counts = community.sequence(presence, abundance, rng)
    return AnnData(counts, obs=obs.set_axis(_number("S", len(obs))), var=var)


def _number(prefix: str, n: int) -> list[str]:
    return [f"{prefix}{i:0{len(str(n))}d}" for i in range(1, n + 1)]
