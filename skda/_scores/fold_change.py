"""One log fold change in which zeros count, and the log ratio of means; see docs/methods/effects.md."""

import math

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.null_model import Scores
from skda._inference.regressor import Regressor
from skda._kernels.fold_change import soften, solve_fold_change
from skda._kernels.residuals import residualise
from skda._scores.presence import fit_share

FOLD_CHANGE = "fold change"
UNIT = "log fold change in typical abundance, zeros included"
#: Abundance counts as itself up to about twice its geometric mean where present, and as its log beyond.
_LOG_BEND = math.log(2)
#: Scaled to this mean, abundances are so near 0 that a logit link is a log link.
_TINY_MEAN = 1e-9


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ti,ti->t", first, second)


class FoldChangeFit:
    """Abundance as log(1 + abundance / twice its typical value), given the covariates.

    `chance` is each sample's chance of holding the taxon, fitted without the variable.
    """

    def __init__(self, basis: Floats, taxa: Taxa, chance: Floats) -> None:
        self.basis = basis
        self.taxa = taxa
        self.chance = chance
        self.logs = taxa.present_logs - _LOG_BEND
        self.n_covariates = len(basis) - 1 + taxa.taxon_rows.shape[1]
        if self.n_covariates:
            # All samples together count as one typical detection per covariate, which steadies a rare taxon.
            self.weights = np.maximum(taxa.seen, self.n_covariates / basis.shape[1])
            self.logs = residualise(self.logs, self.weights, basis, taxa.taxon_rows)
            self.logs -= _LOG_BEND

    def _residuals(self, logs: Floats, x: Floats, shift: Floats) -> Floats:
        values = soften(logs, self.taxa.seen, x, shift)
        values -= self.chance * (values.sum(axis=1) / self.chance.sum(axis=1))[:, None]
        return values

    def scores(self) -> Scores:
        """For the test that the fold change is 0."""
        values = self._residuals(self.logs, self.basis[:1], np.zeros(len(self.taxa)))
        return Scores((FOLD_CHANGE,), values[:, None], self.chance)

    def _logs_given(self, x: Floats) -> Floats:
        """Log abundances less the covariates' part in a fit that includes `x`, centred where present."""
        if not self.n_covariates:
            return self.logs
        free = residualise(x, self.weights, self.basis, self.taxa.taxon_rows)
        weighted = self.weights * free
        logs = x - free
        logs *= (_dot(weighted, self.logs) / _dot(weighted, free))[:, None]
        logs += self.logs
        logs -= (_dot(logs, self.taxa.seen) / self.taxa.n_seen + _LOG_BEND)[:, None]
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
        multiplier = regressor.multiplier(self.chance, taxa.taxon_rows, standardised)
        h = x = multiplier.values
        if regressor.units.repeated:
            x = residualise(standardised, self.chance, self.basis, taxa.taxon_rows)
        logs = self._logs_given(x)
        # The variable is scaled to put the two sides of the comparison at -1 and 1.
        size = np.abs(h)
        total = size.sum(axis=1)
        mass = _dot(size, self.chance)
        half_span = multiplier.information / mass
        x = x - (np.einsum("ti,ti,ti->t", size, self.chance, x) / mass)[:, None]
        x /= half_span[:, None]
        share_of_zeros = np.maximum(1 - _dot(size, taxa.seen) / total, 0)
        prior = np.minimum(share_of_zeros, 0.5) * _dot(h, h) / total
        shift, slope = solve_fold_change(logs, taxa.seen, x, h, prior)
        se = regressor.score_sd(multiplier, self._residuals(logs, x, shift)) / slope
        return shift / (half_span * sd), se / (half_span * sd)


def mean_effect(regressor: Regressor, abundance: Floats, taxon_rows: Floats) -> Floats:
    """The log ratio of mean abundance per unit of the variable, by Poisson's estimating equations."""
    outcome = abundance * (_TINY_MEAN / abundance.mean(axis=1, keepdims=True))
    rows = np.vstack([regressor.basis, regressor.x])
    information = _TINY_MEAN * len(regressor.x)
    fit = fit_share(outcome, rows, taxon_rows, tol=1e-7 * information, ridge=1e-11 * information)
    return fit.coef[:, len(regressor.basis)] / regressor.scale


def bound_side(regressor: Regressor, taxa: Taxa) -> Floats:
    """1 where a group without the taxon makes its fold change a lower bound, -1 for an upper one, or 0."""
    if (members := regressor.design.cells) is None:
        return np.zeros(len(taxa))
    pull = members @ regressor.x
    pull = np.where(np.abs(pull) > 0.25 * np.abs(pull).max(), np.sign(pull), 0.0)
    return np.sign((np.einsum("ti,ci->tc", taxa.seen, members) == 0) @ -pull)
