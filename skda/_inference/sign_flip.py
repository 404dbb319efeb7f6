"""The sign-flip score test of a variable that changes within clusters.

The statistic is a sum of the clusters' contributions. Under the null hypothesis they are independent with
mean 0, so their sizes are held fixed and their signs are taken as random. Nothing is assumed of the
correlation within a cluster. Tail probabilities come from a saddlepoint approximation.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints
from skda._design.design import Design
from skda._design.model.facts import NullKind
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.null_model import NullModel, Scores, ZScores, residualize_known
from skda._kernels.flip import flip


class SignFlip(NullModel):
    kind = NullKind.SIGN_FLIP

    def __init__(self, design: Design, basis: Floats, block: Floats | None = None) -> None:
        super().__init__(design, basis, block)
        self.known = ~np.isnan(self.variables)
        self.log_permutations = self.clusters.largest(self.known).sum(axis=-1) * math.log(2)
        residuals = residualize_known(basis, self.variables, self.known)
        #: Residualized on the covariates, with a mean square of 1, and 0 where it is missing.
        self.x = residuals / np.sqrt((residuals**2).mean(axis=-1, keepdims=True))

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        h = self.regressor.multiplier(scores.weights, taxon_covariates)
        z, matrices = flip(scores.values, h.weights, h.values, h.leverage, self.clusters.starts)
        return ZScores(z, matrices if covariance else None)

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> ZScores:
        result = super().test(scores, taxa, covariance)
        if not self.design.variable.factors:
            return result
        # Fitted main effects give all subjects without the taxon one sign, which is no evidence.
        carriers = self.clusters.largest(taxa.detected).sum(axis=1, keepdims=True)
        most = -ndtri(0.5**carriers)
        return replace(result, z=np.clip(result.z, -most, most))

    def flip_signs(self, scores: Scores, tests: Ints) -> Floats:
        """A z-score for each column of `tests`, which holds a variable of the block, a taxon and a score."""
        variables, taxa, components = tests
        # Tests share a variable's multiplier unless their taxa have different weights.
        shared_by = tests[:1] if scores.weights is None else tests[:2]
        is_first = np.diff(shared_by, prepend=-1).any(axis=0)
        x = self.x[variables[is_first]]
        weights = self.known[variables[is_first]] * 1.0
        if scores.weights is not None:
            weights *= scores.weights[taxa[is_first]]
        h = self.regressor.multiplier(weights, no_taxon_covariates(x), x)
        assert h.leverage is not None
        rows = np.cumsum(is_first) - 1
        values = (scores.values[taxa, components] * self.known[variables])[:, None]
        z = flip(values, weights[rows], h.values[rows], h.leverage[rows], self.clusters.starts)[0][:, 0]
        return np.where(np.isnan(h.information[rows]), np.nan, z)
