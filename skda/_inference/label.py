"""The conditional permutation test of a binary variable.

Each cluster's label is resampled with the probability that a logistic regression on the covariates gives
it, its propensity score, and the groups keep their sizes. Without covariates this is the ordinary
permutation test. Tail probabilities come from a saddlepoint approximation.
"""

import numpy as np
from scipy.special import logit

from skda._arrays import Bools, Floats, Ints
from skda._design.design import Design, orientation
from skda._design.model.facts import NullKind
from skda._design.taxa import no_taxon_covariates
from skda._inference.continuous import ResidualPermutation
from skda._inference.permutation import ClusterPermutation, ClusterScores
from skda._kernels.logistic import LABEL_RIDGE, PRECISE, ROUGH, fit_logistic
from skda._kernels.permutation import permute


class LabelPermutation(ClusterPermutation):
    kind = NullKind.LABEL_PERMUTATION

    def __init__(self, design: Design, basis: Floats, block: Floats | None = None) -> None:
        super().__init__(design, basis, block)
        lowest = np.fmin.reduce(self.x, axis=-1, keepdims=True)
        self.step = np.fmax.reduce(self.x, axis=-1, keepdims=True) - lowest
        #: Variables × clusters: 0, 1, or NaN where it is missing.
        self.labels = np.atleast_2d(np.rint((self.x - lowest) / self.step))
        self.coef = np.zeros((len(self.labels), len(self.rows)))
        self.probability = fit_logistic(
            self.labels, self.rows, no_taxon_covariates(self.labels), LABEL_RIDGE, self.coef, PRECISE**3
        )
        self.spread = self.known * 1.0
        self.variance = (self.probability * (1 - self.probability)).reshape(self.x.shape) * self.spread
        self.errors = np.where(self.known, (self.labels - self.probability).reshape(self.x.shape), 0.0)
        proportion = np.nanmean(self.labels, axis=1)
        self.support = np.tile([0.0, 1.0], (len(proportion), 1))
        self.distribution = np.column_stack([1 - proportion, proportion])

    @property
    def separated(self) -> Bools:
        """Whether the covariates all but separate the groups, though a linear fit leaves a residual."""
        return self.variance.sum(axis=-1) <= 0.25 * ((self.residuals / self.step) ** 2).sum(axis=-1)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Rosén's Pareto sampling, which follows each cluster's probability and keeps the groups' sizes."""
        # With the orientation, the same clusters change groups whichever group is the reference.
        noise = orientation(self.x) * rng.logistic(size=(count, self.clusters.count))
        keys = logit(self.probability) + noise
        return self._assign_by_rank(self.x, keys)

    def cumulants(self) -> Floats:
        variance = self.variance
        third = variance * (1 - 2 * self.probability)
        fourth = variance * (1 - 6 * variance)
        return np.mean([variance, third, fourth], axis=2)

    def resample(self, scores: ClusterScores, tests: Ints, terms: Floats) -> Floats:
        labels = self.labels
        probability = self.probability
        spread = np.atleast_2d(self.spread)
        if scores.taxon_covariates.shape[1]:  # each pair of a variable and a taxon then has a fit of its own
            is_first = np.diff(tests[:2], prepend=-1).any(axis=0)
            variables, taxa = tests[:2, is_first]
            if len(labels) > 1:
                labels = labels[variables]
                spread = spread[variables]
            coef = np.hstack([self.coef[variables], np.zeros((len(taxa), scores.taxon_covariates.shape[1]))])
            tolerance = ROUGH * self.clusters.count
            probability = fit_logistic(
                labels, self.rows, scores.taxon_covariates[taxa], LABEL_RIDGE, coef, tolerance
            )
            tests = np.vstack([np.cumsum(is_first) - 1, tests[1:]])
        support = self.support[:1]
        no_distribution = np.empty((1, 0))
        return permute(
            scores.values,
            self.rows,
            scores.taxon_covariates,
            tests,
            labels,
            probability,
            spread,
            support,
            no_distribution,
            terms,
        )


def null_of_column(design: Design, basis: Floats) -> ClusterPermutation:
    """Two groups have their labels permuted, unless covariates separate them. A number has its residuals."""
    if design.variable.binary:
        labels = LabelPermutation(design, basis)
        if not labels.separated:
            return labels
    return ResidualPermutation(design, basis)
