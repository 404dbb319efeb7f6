"""The tested variable, residualized on the covariates and weighted within clusters as in a GEE."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skda._arrays import Floats
from skda._design.basis import extend_basis
from skda._design.clusters import WORKING_CORRELATION
from skda._design.design import Design
from skda._design.taxa import no_taxon_covariates
from skda._kernels.multiplier import weigh_subjects
from skda._kernels.residuals import residualize


@dataclass(frozen=True)
class Multiplier:
    """The h for which the score statistic of x is h @ s. Each array has a row per taxon, or one for all."""

    values: Floats
    weights: Floats
    #: The slope of that score, which is NaN where the weighted samples say nothing of x.
    information: Floats
    #: With repeated visits: a covariate with which a fit solves h @ s = 0, and each subject's leverage.
    control: Floats | None = None
    leverage: Floats | None = None


class Regressor:
    """`x` is the variable's standardised residual on `basis`.

    A slope on `x`, divided by `scale`, is per unit of the variable.
    """

    def __init__(self, design: Design, basis: Floats) -> None:
        self.design = design
        self.basis = basis
        self.clusters = design.clusters
        self.x = extend_basis(basis, [design.x])[-1]
        self.scale = float(self.x @ (design.x - design.x.mean())) / len(self.x)

    def multiplier(
        self,
        weights: Floats | None,
        taxon_covariates: Floats,
        variables: Floats | None = None,
        correlation: float = WORKING_CORRELATION,
    ) -> Multiplier:
        """For scores whose slopes in the linear predictor are -`weights`. `variables` stand in for x."""
        if weights is None and variables is None and not taxon_covariates.shape[1]:
            return self._unweighted
        weights = np.ones((1, len(self.x))) if weights is None else weights
        variables = self.x[None] if variables is None else variables
        values = residuals = residualize(variables, weights, self.basis, taxon_covariates)
        control = leverage = None
        if self.clusters.repeated:
            values, control, leverage = weigh_subjects(
                residuals, weights, self.basis, taxon_covariates, self.clusters.starts, correlation
            )
        slope = np.einsum("ti,ti,ti->t", weights, values, residuals)
        informative = slope > 1e-10 * weights.sum(axis=1)
        return Multiplier(values, weights, np.where(informative, slope, np.nan), control, leverage)

    @cached_property
    def _unweighted(self) -> Multiplier:
        ones = np.ones((1, len(self.x)))
        return self.multiplier(ones, no_taxon_covariates(ones))

    def tested_rows(self, multiplier: Multiplier, taxon_covariates: Floats) -> Floats:
        """Rows to add to `basis`, so that the first one's coefficient solves the test's score equation."""
        shape = (len(taxon_covariates), 1, len(self.x))
        control = [] if multiplier.control is None else [np.broadcast_to(multiplier.control[:, None], shape)]
        rows = np.concatenate([np.broadcast_to(self.x, shape), *control, taxon_covariates], axis=1)
        return np.ascontiguousarray(rows)

    def score_sd(self, multiplier: Multiplier, scores: Floats) -> Floats:
        """The sampling SD of h @ s, for the `scores` of a fit that includes x.

        Their variances are taken to be in proportion to the weights, which holds up where one
        group is nearly empty. Subjects' sums then give the design effect of repeated visits.
        """
        h = multiplier.values
        weights = multiplier.weights
        used = (weights > 0).sum(axis=1, dtype=np.int32)
        df_factor = np.maximum(used - len(self.basis) - 1, 1) / np.maximum(used, 1)
        dispersion = np.einsum("ti,ti->t", scores, scores) / (weights.sum(axis=1) * df_factor)
        variance = dispersion * np.einsum("ti,ti,ti->t", weights, h, h)
        if multiplier.leverage is not None:
            parts = h * scores
            m = self.clusters.count
            by_subject = self.clusters.totals(parts) ** 2 / np.maximum(1 - multiplier.leverage, 0.05)
            variance *= by_subject.sum(axis=1) * m / (m - 1) * df_factor / np.einsum("ti,ti->t", parts, parts)
        return np.sqrt(variance) * self.autocorrelation_factor(scores)

    def autocorrelation_factor(self, scores: Floats) -> Floats | float:
        """The factor for a standard error that took the clusters as independent, for each row of `scores`."""
        return 1.0

    def standard_error(self, multiplier: Multiplier, scores: Floats) -> Floats:
        """Of the coefficient of x in its own units, in the fit that gave `scores`."""
        return self.score_sd(multiplier, scores) / (multiplier.information * self.scale)
