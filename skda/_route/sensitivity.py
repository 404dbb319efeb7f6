"""Sensitivity tests: a hit must pass them too, as far as the table shows a bias that could explain it.

There are two: that of the change from a baseline (`change`), and that of an interaction without its
main effects (`main_effects`). docs/methods/baselines.md derives the rule.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr

from skda._arrays import Floats
from skda._design.taxa import no_taxon_covariates
from skda._inference.combine import z_score
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import NullModel, Scores
from skda._kernels.ranks import rank_above_zeros, sorting_order
from skda._kernels.residuals import residualize
from skda._route.findings import Findings, SensitivityTest

#: The prior SD of a real bias, in standard errors.
_BIAS_SD = 2.0
_STEPS = 50


def linear_z(null: NullModel, values: Floats, weights: Floats, rows: Floats) -> Floats:
    """For the test of `values`, less their weighted linear fit on the covariates and each taxon's `rows`."""
    scores = weights * residualize(values, weights, null.basis, rows)
    return null.calibrate(Scores(("values",), scores[:, None], weights), rows, False).z[:, 0]


def rank_z(null: NullModel, abundance: Floats, rows: Floats | None = None) -> Floats:
    ranks = rank_above_zeros(abundance, sorting_order(abundance))
    return linear_z(
        null, ranks, np.ones((1, ranks.shape[1])), no_taxon_covariates(ranks) if rows is None else rows
    )


def probability_of_being_real(z: Floats) -> Floats:
    """For each taxon's z-score. Their proportion in the table is fitted by EM, with Jeffreys' prior."""
    known = ~np.isnan(z)
    variance = 1 + _BIAS_SD**2
    log_ratio = (z[known] ** 2 * (1 - 1 / variance) - np.log(variance)) / 2
    probability = np.zeros(len(z))
    proportion = 0.5
    for _ in range(_STEPS):
        probability[known] = expit(log_ratio + logit(proportion))
        proportion = (probability.sum() + 0.5) / (known.sum() + 1)
    return probability


def _probability_of_bias(test: SensitivityTest) -> Floats:
    return np.min([probability_of_being_real(z) for z in test.bias_z.T], axis=0)


def _pvalue(test: SensitivityTest) -> Floats:
    """Two-sided where it agrees with the primary test in sign, and otherwise 1."""
    in_agreement = np.nan_to_num(test.z * np.sign(test.primary_z))
    return np.minimum(2 * ndtr(-in_agreement), 1.0)


def with_sensitivity_tests(findings: Findings) -> Findings:
    """With every p-value and interval as cautious as its sensitivity tests require.

    Z-scores stay as they were, so that a meta-analysis can pool them and then take the same care.
    """
    if not findings.sensitivity_tests:
        return findings
    tests = findings.sensitivity_tests.values()
    bias = np.array([_probability_of_bias(test) for test in tests])
    pvalues = np.array([_pvalue(test) for test in tests])

    def raised(pvalue: Floats) -> Floats:
        """Towards each larger sensitivity p-value, by the probability of its bias."""
        return pvalue + (bias * np.maximum(pvalues - pvalue, 0)).max(axis=0)

    def widened(estimate: Estimate) -> Estimate:
        pvalue = raised(estimate.pvalue)
        if estimate.z is not None and estimate.effect is not None and estimate.se is not None:
            wider = estimated(np.sign(estimate.z) * z_score(pvalue), estimate.effect, estimate.se)
            estimate = replace(estimate, ci_low=wider.ci_low, ci_high=wider.ci_high)
        return replace(estimate, pvalue=pvalue)

    return replace(
        findings,
        pvalue=raised(findings.pvalue),
        main=None if findings.main is None else widened(findings.main),
        components={name: widened(estimate) for name, estimate in findings.components.items()},
    )
