"""Correcting for the number of taxa."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control

from skda._arrays import Bools, Floats
from skda._inference.training import prevalence_classes
from skda._inference.weights import PRIOR_TAXA
from skda._messages import check_choice
from skda._results.analysis import Analysis, row_key
from skda._results.long_table import LongTable, RowKey
from skda._results.results import Results

PLAIN = "fdr_bh"
WEIGHTED = "fdr_weighted"
#: Taxa that move together are false discoveries together, so this much of each still counts as null.
_RESERVE = 0.25


def check_correction(correction: str | None) -> None:
    if correction not in (PLAIN, WEIGHTED, None):
        from statsmodels.stats.multitest import multitest_alias

        check_choice("correction", correction, [*multitest_alias, WEIGHTED, None])


def prevalence_weights(signal: Bools, prevalence: Floats, alpha: float) -> Floats:
    """Each taxon's weight: the rate of first-stage discoveries among the others of like prevalence.

    They are scaled to average 1 over the taxa that may be null, as in two-stage BH.
    """
    m = len(signal)
    classes = prevalence_classes(prevalence)
    signals = classes @ classes[signal].sum(axis=0)
    taxa = classes @ classes.sum(axis=0)
    # Each taxon is left out of its own rate, which is shrunk towards that of the whole table.
    prior_signals = PRIOR_TAXA * (signal.sum() + 1) / (m + 2)
    rate = (signals - signal + prior_signals) / (taxa - 1 + PRIOR_TAXA)
    may_be_null = rate[~signal].sum() + _RESERVE * rate[signal].sum() + rate.max()
    return rate * m * (1 - alpha) / may_be_null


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


def correct_rows(
    table: LongTable, keys: Sequence[RowKey], correction: str | None, alpha: float
) -> tuple[Floats, Bools]:
    """Correct these groups of rows as one family."""
    return correct(table.column("pvalue", keys), correction, alpha, table.column("prevalence", keys))


def add_qvalues(table: LongTable, correction: str | None, alpha: float) -> None:
    """`qvalue` is corrected within each test, and `qvalue_all` over all contrasts of the run."""
    for key, rows in table.groups.items():
        rows["qvalue"], rows["significant"] = correct_rows(table, [key], correction, alpha)
    # A cohort's tests repeat the evidence of the meta-analysis, and are no part of the run's family.
    family = [key for key in table.groups if key.contrast is not None and not key.cohort]
    if len(family) == 1:
        qvalues = table.groups[family[0]]["qvalue"]
    else:
        qvalues, _ = correct_rows(table, family, correction, alpha)
    table.set_column("qvalue_all", family, qvalues)


def variable_tests(results: Results, analyses: Sequence[Analysis]) -> tuple[Floats, Bools]:
    """The p-values of these whole variables, end to end, and which are significant in one family."""
    keys = [row_key(analysis, None) for analysis in analyses]
    _, significant = correct_rows(results._long_table, keys, results.correction, results.alpha)
    return results._long_table.column("pvalue", keys), significant
