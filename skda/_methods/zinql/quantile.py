"""Where the taxon is present, do quantiles of its abundance move with the tested variable?"""

from collections.abc import Sequence

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.intervals import Estimate, estimated
from skda._inference.null_model import Scored, Scores
from skda._inference.regressor import Regressor
from skda._kernels.quantile import fit_quantiles
from skda._kernels.residuals import residualize

_SPARE_SAMPLES = 3


def component_name(level: float) -> str:
    return f"quantile_{level:g}"


MEDIAN = component_name(0.5)


def enough_present(basis: Floats, taxa: Taxa) -> np.ndarray:
    """Whether there are enough positive samples to say anything, whatever their x."""
    return taxa.n_detected >= len(basis) + taxa.taxon_covariates.shape[1] + _SPARE_SAMPLES


class QuantileFit:
    """Quantile regressions of log abundance where present, without the variable.

    Where a rough fit will do, pass the `residuals` of least squares. Only the intercepts are then fitted.
    """

    def __init__(
        self,
        design: Design,
        basis: Floats,
        taxa: Taxa,
        levels: Sequence[float],
        residuals: Floats | None = None,
    ) -> None:
        self.taxa = taxa
        self.levels = np.unique(levels).astype(float)
        self.noise = design.noise
        if residuals is None:
            logs = taxa.present_logs
            rows = basis
            taxon_covariates = taxa.taxon_covariates
        else:
            logs = residuals
            rows = basis[:1]
            taxon_covariates = no_taxon_covariates(residuals)
        values, _, _ = fit_quantiles(
            self._positive(logs), rows, taxon_covariates, self.levels, self.noise, True
        )
        values[~enough_present(basis, taxa)] = 0.0
        self.scores = Scores(
            tuple(map(component_name, self.levels)), values, taxa.detected, where_present=True
        )

    def _positive(self, logs: Floats) -> Floats:
        """Moved above 0 where the taxon is present, since the kernel skips zeros."""
        positive = logs + (1 - logs.min(axis=1, keepdims=True))
        positive *= self.taxa.detected
        return positive

    def estimate(self, regressor: Regressor, z: Floats) -> dict[str, Estimate]:
        """The log ratio at each level, with its test in that column of `z`."""
        multiplier = regressor.multiplier(self.taxa.detected, self.taxa.taxon_covariates)
        rows = regressor.tested_rows(multiplier, self.taxa.taxon_covariates)
        scores, coef, sparsity = fit_quantiles(
            self._positive(self.taxa.present_logs), regressor.basis, rows, self.levels, self.noise, True
        )
        return {
            name: estimated(
                z[:, k],
                coef[:, k] / regressor.scale,
                regressor.standard_error(multiplier, scores[:, k]) * sparsity[:, k],
            )
            for k, name in enumerate(self.scores.names)
        }


def published_rank_test(regressor: Regressor, taxa: Taxa, levels: Floats, jitter: Floats) -> Scored:
    """Section 2.2 of the ZINQ-L paper: the statistics S / √Q, and V.

    Quantiles are those of the abundance itself, and integer counts are jittered.
    """
    counts = (taxa.reads == np.round(taxa.reads)).all(axis=1, keepdims=True)
    abundance = (taxa.reads + counts * jitter) / taxa.size_factor * taxa.detected
    psi, _, _ = fit_quantiles(
        abundance, regressor.basis, taxa.taxon_covariates, levels, regressor.design.noise, False
    )
    x_star = residualize(regressor.x[None], taxa.detected, regressor.basis, taxa.taxon_covariates)
    information = np.einsum("ti,ti,ti->t", taxa.detected, x_star, x_star)
    terms = psi * x_star[:, None]
    totals = regressor.clusters.totals(terms)
    covariance = (np.minimum.outer(levels, levels) - np.outer(levels, levels)) * information[:, None, None]
    covariance += np.einsum("tag,tbg->tab", totals, totals) - np.einsum("tai,tbi->tab", terms, terms)
    variance = np.einsum("tkk->tk", covariance)
    testable = enough_present(regressor.basis, taxa) & (information > 1e-10 * taxa.n_detected)
    sd = np.sqrt(np.where((variance > 0) & testable[:, None], variance, np.nan))
    return Scored(totals.sum(axis=2) / sd, covariance)
