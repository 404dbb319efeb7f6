"""A second test that a hit must pass too, as far as the table shows a reason to doubt the first.

There are two: that of the change from a baseline (`change`), and that of an interaction without its
main effects (`main_effects`). docs/methods/baselines.md derives the rule.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr

from skda._arrays import Floats
from skda._design.taxa import no_rows
from skda._inference.combine import deviate
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import NullModel, Scores
from skda._kernels.ranks import rank_above_zeros, sorting_order
from skda._kernels.residuals import residualise
from skda._methods.findings import Findings

#: The SD of a real reason for doubt, in standard errors.
_REASON_SD = 2.0
_STEPS = 50


def second_test(z: Floats, first: Floats, *reasons: Floats) -> Floats:
    """A row of deviates per taxon. `z` must have the sign of `first`, where all of the `reasons` are real."""
    return np.column_stack([z, first, *reasons])


def linear_deviate(null: NullModel, values: Floats, weights: Floats, rows: Floats) -> Floats:
    """For the test of `values`, less their weighted linear fit on the covariates and each taxon's `rows`."""
    scores = weights * residualise(values, weights, null.basis, rows)
    return null.refer(Scores(("values",), scores[:, None], weights), rows, False).z[:, 0]


def rank_deviate(null: NullModel, abundance: Floats, rows: Floats | None = None) -> Floats:
    ranks = rank_above_zeros(abundance, sorting_order(abundance))
    return linear_deviate(null, ranks, np.ones((1, ranks.shape[1])), no_rows(ranks) if rows is None else rows)


def chance_of_being_real(z: Floats) -> Floats:
    """For each taxon's deviate. The share of real ones is fitted to the table by EM, with Jeffreys' prior."""
    known = ~np.isnan(z)
    variance = 1 + _REASON_SD**2
    log_ratio = (z[known] ** 2 * (1 - 1 / variance) - np.log(variance)) / 2
    chance = np.zeros(len(z))
    share = 0.5
    for _ in range(_STEPS):
        chance[known] = expit(log_ratio + logit(share))
        share = (chance.sum() + 0.5) / (known.sum() + 1)
    return chance


def with_second_tests(findings: Findings) -> Findings:
    """With every p-value and interval as cautious as its second tests require.

    Deviates stay as they were, so that a meta-analysis can pool them and then take the same care.
    """
    if not findings.second_tests:
        return findings
    chances = []
    pvalues = []
    for z, first, *reasons in (deviates.T for deviates in findings.second_tests.values()):
        chances.append(np.min([chance_of_being_real(reason) for reason in reasons], axis=0))
        pvalues.append(np.minimum(2 * ndtr(-np.nan_to_num(z * np.sign(first))), 1.0))

    def raised(pvalue: Floats) -> Floats:
        return pvalue + (np.array(chances) * np.maximum(np.array(pvalues) - pvalue, 0)).max(axis=0)

    def widened(estimate: Estimate) -> Estimate:
        pvalue = raised(estimate.pvalue)
        if estimate.z is not None and estimate.effect is not None and estimate.se is not None:
            wider = estimated(np.sign(estimate.z) * deviate(pvalue), estimate.effect, estimate.se)
            estimate = replace(estimate, ci_low=wider.ci_low, ci_high=wider.ci_high)
        return replace(estimate, pvalue=pvalue)

    return replace(
        findings,
        pvalue=raised(findings.pvalue),
        main=None if findings.main is None else widened(findings.main),
        components={name: widened(estimate) for name, estimate in findings.components.items()},
    )
