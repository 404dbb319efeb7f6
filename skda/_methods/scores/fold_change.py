"""One log fold change in which zeros count, and the log ratio of means; see docs/methods/effects.md."""

import math

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.intervals import CRITICAL, Estimate, estimated
from skda._inference.null_model import NullModel, Scores
from skda._inference.regressor import Regressor
from skda._kernels.fold_change import soften, solve_fold_change
from skda._kernels.residuals import residualize
from skda._methods.scores.logit import fit_logit

FOLD_CHANGE = "fold change"
#: Abundance counts as itself up to about twice its geometric mean where present, and as its log beyond.
_LOG_BEND = math.log(2)
#: Scaled to this mean, abundances are so near 0 that a logit link is a log link.
_TINY_MEAN = 1e-9


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ti,ti->t", first, second)


class FoldChangeFit:
    """Abundance as log(1 + abundance / twice its typical value), given the covariates.

    `probability` is each sample's probability of presence, fitted without the variable.
    """

    def __init__(self, basis: Floats, taxa: Taxa, probability: Floats) -> None:
        self.basis = basis
        self.taxa = taxa
        self.probability = probability
        self.logs = taxa.present_logs - _LOG_BEND
        self.n_covariates = len(basis) - 1 + taxa.taxon_covariates.shape[1]
        if self.n_covariates:
            # All samples together count as one typical detection per covariate, which steadies a rare taxon.
            self.weights = np.maximum(taxa.detected, self.n_covariates / basis.shape[1])
            self.logs = residualize(self.logs, self.weights, basis, taxa.taxon_covariates)
            self.logs -= _LOG_BEND

    def _residuals(self, logs: Floats, x: Floats, shift: Floats) -> Floats:
        values = soften(logs, self.taxa.detected, x, shift)
        values -= self.probability * (values.sum(axis=1) / self.probability.sum(axis=1))[:, None]
        return values

    def scores(self) -> Scores:
        """For the test that the fold change is 0."""
        values = self._residuals(self.logs, self.basis[:1], np.zeros(len(self.taxa)))
        return Scores((FOLD_CHANGE,), values[:, None], self.probability)

    def _logs_given(self, x: Floats) -> Floats:
        """Log abundances less the covariates' part in a fit that includes `x`, centred where present."""
        if not self.n_covariates:
            return self.logs
        x_residuals = residualize(x, self.weights, self.basis, self.taxa.taxon_covariates)
        weighted = self.weights * x_residuals
        slope = _dot(weighted, self.logs) / _dot(weighted, x_residuals)
        # Give back what the fit without x took of its effect, through the covariates that go with x.
        logs = x - x_residuals
        logs *= slope[:, None]
        logs += self.logs
        logs -= (_dot(logs, self.taxa.detected) / self.taxa.n_detected + _LOG_BEND)[:, None]
        return logs

    def estimate(self, regressor: Regressor, variables: Floats | None = None) -> tuple[Floats, Floats]:
        """Each taxon's log fold change per unit of the variable, and its standard error.

        `variables`, with a row per taxon, stand in for the regressor's own.
        """
        taxa = self.taxa
        if variables is None:
            variables = regressor.x[None] * regressor.scale
        sd = variables.std(axis=1)
        standardised = variables / sd[:, None]
        multiplier = regressor.multiplier(self.probability, taxa.taxon_covariates, standardised)
        h = x = multiplier.values
        if regressor.clusters.repeated:
            x = residualize(standardised, self.probability, self.basis, taxa.taxon_covariates)
        logs = self._logs_given(x)
        # The variable is scaled to put the two sides of the comparison at -1 and 1.
        size = np.abs(h)
        total = size.sum(axis=1)
        mass = _dot(size, self.probability)
        half_span = multiplier.information / mass
        x = x - (np.einsum("ti,ti,ti->t", size, self.probability, x) / mass)[:, None]
        x /= half_span[:, None]
        zero_rate = np.maximum(1 - _dot(size, taxa.detected) / total, 0)
        prior = np.minimum(zero_rate, 0.5) * _dot(h, h) / total
        # `prior` is the weight of two pseudo-observations, which keep the root finite if a group is empty.
        shift, slope = solve_fold_change(logs, taxa.detected, x, h, prior)
        se = regressor.score_sd(multiplier, self._residuals(logs, x, shift)) / slope
        return shift / (half_span * sd), se / (half_span * sd)


def mean_effect(regressor: Regressor, abundance: Floats, taxon_covariates: Floats) -> Floats:
    """The log ratio of mean abundance per unit of the variable, by Poisson's estimating equations."""
    outcome = abundance * (_TINY_MEAN / abundance.mean(axis=1, keepdims=True))
    design_matrix = np.vstack([regressor.basis, regressor.x])
    information = _TINY_MEAN * len(regressor.x)
    fit = fit_logit(
        outcome, design_matrix, taxon_covariates, tol=1e-7 * information, ridge=1e-11 * information
    )
    return fit.coef[:, len(regressor.basis)] / regressor.scale


def bound_side(regressor: Regressor, taxa: Taxa) -> Floats:
    """1 where a group without the taxon makes its fold change a lower bound, -1 for an upper one, or 0."""
    cells = regressor.design.cells
    if cells is None:
        return np.zeros(len(taxa))
    contrast = cells @ regressor.x
    is_compared = np.abs(contrast) > 0.25 * np.abs(contrast).max()
    side = np.where(is_compared, np.sign(contrast), 0.0)
    is_empty = np.einsum("ti,ci->tc", taxa.detected, cells) == 0
    return np.sign(is_empty @ -side)


def estimate_fold_change(null: NullModel, taxa: Taxa, probability: Floats) -> Estimate:
    """`probability` is that of presence, fitted without the variable."""
    fit = FoldChangeFit(null.basis, taxa, probability)
    z = null.test(fit.scores(), taxa).z[:, 0]
    effect, se = fit.estimate(null.regressor)
    # A few detections in a few subjects leave too few scores to show the error.
    least_se = np.where(np.abs(z) < CRITICAL, np.abs(effect) / CRITICAL, 0.0)
    return estimated(z, effect, np.maximum(se, least_se))
