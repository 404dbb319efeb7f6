"""The simple tests that skda is set beside. Each takes samples × taxa, and numbers `x` and `subject`.

A subject counts once, by its own slope (for two levels, the difference of its means) or by its mean. Slopes
are used if more subjects have a change of `x` than stay at a value other than the commonest.
"""

import warnings

import numpy as np
import pandas as pd
from rates import ALPHA
from scipy import stats


def simple_tests(relative, x, subject):
    return {
        "Wilcoxon": wilcoxon(relative, x, subject),
        "Log-linear": linear_model(log_relative(relative), x, subject),
    }


def log_relative(relative):
    """Zeros become half the taxon's smallest value, as in MaAsLin 2."""
    return np.log(np.where(relative > 0, relative, np.where(relative > 0, relative, 1).min(axis=0) / 2))


def wilcoxon(values, x, subject):
    """The rank-sum test, the signed-rank test within subjects, or Spearman's for a continuous variable."""
    return _test(values, x, subject, _signed_rank, _rank_sum)


def linear_model(values, x, subject):
    """The test of a least-squares slope, which for two groups is Student's t test."""
    return _test(values, x, subject, _one_sample_t, _correlation)


def _test(values, x, subject, within, between):
    x, values = pd.Series(np.asarray(x, float)), pd.DataFrame(values)
    subject = np.asarray(subject)
    changes = x.groupby(subject).nunique() > 1
    steady = x.groupby(subject).first()[~changes].value_counts()
    with warnings.catch_warnings(action="ignore"):  # a constant taxon has no p-value
        if changes.sum() > steady.iloc[1:].sum():
            centred = x - x.groupby(subject).transform("mean")
            products = (values - values.groupby(subject).transform("mean")).mul(centred, axis=0)
            slopes = products.groupby(subject).sum().div((centred**2).groupby(subject).sum(), axis=0)
            pvalue, effect = within(slopes[changes].to_numpy())
        else:
            pvalue, effect = between(*(each.groupby(subject).mean().to_numpy() for each in (values, x)))
    significant, tested = np.zeros(len(pvalue), bool), ~np.isnan(pvalue)
    significant[tested] = stats.false_discovery_control(pvalue[tested]) <= ALPHA
    return pd.DataFrame({"pvalue": pvalue, "effect": effect, "significant": significant})


def _one_sample_t(slopes):
    return stats.ttest_1samp(slopes, 0).pvalue, slopes.mean(axis=0)


def _signed_rank(slopes):
    sizes = stats.rankdata(np.where(slopes == 0, np.nan, abs(slopes)), axis=0, nan_policy="omit")
    return stats.wilcoxon(slopes, method="asymptotic").pvalue, np.nansum(np.sign(slopes) * sizes, axis=0)


def _correlation(values, x):
    test = stats.pearsonr(values, x[:, None], axis=0)
    return test.pvalue, test.statistic


def _rank_sum(values, x):
    pvalue, effect = _correlation(stats.rankdata(values, axis=0), stats.rankdata(x))
    if len(np.unique(x)) == 2:
        pvalue = stats.mannwhitneyu(values[x == x.max()], values[x == x.min()]).pvalue
    return pvalue, effect
