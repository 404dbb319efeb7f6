"""Meta-analysis of a variable: each of its comparisons is pooled, and then they are joined."""

from collections.abc import Sequence

import numpy as np

from skda._arrays import Floats
from skda._design.model.description import DesignSummary
from skda._inference.combine import simes
from skda._multi.pooled_comparison import (
    Cohort,
    PooledComparison,
    able_cohorts,
    most_cautious,
    reason_untested,
)
from skda._results.account import with_meta_account
from skda._results.analysis import Columns
from skda._route.any_difference import by_contrast
from skda._route.findings import (
    OK,
    Findings,
)


def _worst(pvalue: Floats, left_out: Floats) -> Columns:
    """Without the only cohort that has a taxon, there is no evidence."""
    worst = np.nan_to_num(left_out, nan=1.0).max(axis=0)
    return {"worst_leave_one_out_pvalue": np.where(np.isnan(pvalue), np.nan, worst)}


def _of_any_difference(contrasts: Sequence[Columns], pvalues: Floats) -> Columns:
    """The cohorts' agreement on the whole variable, from that on each contrast and their `pvalues`."""
    columns = {name: np.column_stack([each[name] for each in contrasts]) for name in contrasts[0]}
    strongest = np.nan_to_num(pvalues, nan=2.0).argmin(axis=1)
    return {
        "n_cohorts": columns["n_cohorts"].max(axis=1),
        "n_agreeing": columns["n_agreeing"][np.arange(len(strongest)), strongest],
        "i2": np.fmax.reduce(columns["i2"], axis=1),
        "heterogeneity_pvalue": simes(columns["heterogeneity_pvalue"]),
    }


@np.errstate(all="ignore")
def meta_analyse(
    cohorts: Sequence[Cohort], summary: DesignSummary
) -> tuple[dict[str | None, Findings], dict[str | None, Columns], DesignSummary]:
    """The findings for each contrast and the whole variable, how the cohorts agree, and what was done."""
    comparisons = cohorts[0].comparisons
    # The whole variable is tested as in one study: by each level against the rest, or by its one contrast.
    of_whole = [place for place, each in enumerate(comparisons) if each.key is None] or [0]
    averages = []
    agreement: dict[str | None, Columns] = {}
    by_level = []
    strongest = []
    common = []
    left_out = []
    for place, comparison in enumerate(comparisons):
        if not able_cohorts(cohorts, place).any():
            found = [cohort.findings[place] for cohort in cohorts]
            averages.append(Findings(reason_untested(found), found[0].pvalue))
            continue
        pool = PooledComparison(cohorts, place)
        average = pool.test_all() if comparison.key is None else pool.estimate()
        averages.append(average)
        common_pvalue = pool.common_pvalue()
        without_each = pool.without_each(average)
        if place in of_whole:
            common.append(common_pvalue)
            left_out.append(without_each)
        if comparison.key is not None:
            strongest.append(average.pvalue)
            worst = _worst(average.pvalue, without_each[pool.able])
            agreement[comparison.key] = {"common_pvalue": common_pvalue} | pool.agreement(average) | worst
        elif not agreement:  # no cohort can test the reference level, so no contrast has an effect
            strongest.append(average.pvalue)
            without_effect = {"n_agreeing": np.full(pool.size, np.nan)}
            by_level.append(pool.agreement(average) | without_effect)
    findings = by_contrast(comparisons, averages)
    whole = findings[None]
    if common:
        whole_without_each = np.array([simes(rows) for rows in np.stack(left_out, axis=2)])
        agreement[None] = (
            {"common_pvalue": simes(np.column_stack(common))}
            | _of_any_difference(list(agreement.values()) or by_level, np.column_stack(strongest))
            | _worst(whole.pvalue, whole_without_each)
        )
    if not any(able_cohorts(cohorts, place).any() for place in range(len(comparisons))):
        return findings, agreement, summary
    n_tested = int((whole.status == OK).sum())
    method = most_cautious([each for cohort in cohorts for each in cohort.comparisons]).method
    accounts = {cohort.name: cohort.summary for cohort in cohorts}
    return findings, agreement, with_meta_account(summary, accounts, method.facts(n_tested))
