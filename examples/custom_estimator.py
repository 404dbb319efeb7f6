"""Run your own one-taxon test on a whole table, with skda's filtering, correction and selection."""

from scipy.stats import mannwhitneyu
from sklearn.base import BaseEstimator

import skda


class RankSum(BaseEstimator):
    """The Wilcoxon rank-sum test. It adjusts for nothing, so give the tester no covariates."""

    def fit(self, X, y):
        # X holds the coded variable first, and y is the taxon's relative abundance.
        exposed = X.iloc[:, 0] == 1
        self.result_ = mannwhitneyu(y[exposed], y[~exposed])
        self.pairs_ = exposed.sum() * (~exposed).sum()
        return self

    def test(self):
        rank_biserial = 2 * self.result_.statistic / self.pairs_ - 1
        return {"pvalue": self.result_.pvalue, "effect": rank_biserial}


study = skda.datasets.make_case_control_study()
altered = study.var["altered"]

for estimator in (RankSum(), skda.OmnibusTester()):
    hits = skda.MultiTaxonTester(estimator, variable="group").fit(study).test()["significant"]
    print(f"{estimator}: {hits.sum()} hits, {(hits & altered).sum()} of the {altered.sum()} altered taxa")
