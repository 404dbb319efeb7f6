"""Correcting for the number of taxa."""

import numpy as np
from scipy.stats import false_discovery_control

from skda._arrays import Bools, Floats
from skda._inference.training import prevalence_classes
from skda._inference.weights import PRIOR_TAXA
from skda._messages import check_choice

PLAIN = "fdr_bh"
WEIGHTED = "fdr_weighted"
#: Taxa that move together are false discoveries together, so this much of each still counts as null.
_RESERVE = 0.25


def check_correction(correction: str | None) -> None:
    if correction not in (PLAIN, WEIGHTED, None):
        from statsmodels.stats.multitest import multitest_alias

        check_choice("correction", correction, [*multitest_alias, WEIGHTED, None])


def prevalence_weights(signal: Bools, prevalence: Floats, alpha: float) -> Floats:
    """Each taxon's weight: the share of first-stage discoveries among the others of like prevalence.

    They are scaled to average 1 over the taxa that may be null, as in two-stage BH.
    """
    m = len(signal)
    classes = prevalence_classes(prevalence)
    signals = classes @ classes[signal].sum(axis=0)
    taxa = classes @ classes.sum(axis=0)
    share = (signals - signal + PRIOR_TAXA * (signal.sum() + 1) / (m + 2)) / (taxa - 1 + PRIOR_TAXA)
    may_be_null = share[~signal].sum() + _RESERVE * share[signal].sum() + share.max()
    return share * m * (1 - alpha) / may_be_null


def correct(
    pvalues: Floats, correction: str | None, alpha: float, prevalence: Floats
) -> tuple[Floats, Bools]:
    """Q-values within the family of taxa that have a p-value, and which are significant."""
    tested = ~np.isnan(pvalues)
    qvalues = pvalues.copy()
    family = pvalues[tested]
    if correction is None or not tested.any():
        return qvalues, pvalues <= alpha
    if correction not in (PLAIN, WEIGHTED):
        from statsmodels.stats.multitest import multipletests

        significant = np.zeros(len(pvalues), bool)
        significant[tested], qvalues[tested], *_ = multipletests(family, alpha, correction)
        return qvalues, significant
    qvalues[tested] = false_discovery_control(family)
    # Weights are learnt only once plain BH finds something, so that a null table gains no discovery by them.
    if correction == WEIGHTED and (qvalues <= alpha).any():
        weighted = family / prevalence_weights(qvalues[tested] <= alpha, prevalence[tested], alpha)
        qvalues[tested] = false_discovery_control(np.minimum(weighted, 1.0))
    return qvalues, qvalues <= alpha
