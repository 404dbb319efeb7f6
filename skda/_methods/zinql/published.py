"""ZINQ-L as published: a likelihood-ratio test of presence, and the rank-score test of Section 2.2."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from skda._arrays import Floats
from skda._design.design import Design, fixed_uniform
from skda._design.taxa import Taxa
from skda._inference.intervals import Estimate, estimated, tested
from skda._inference.null_model import Scores, ZScores
from skda._inference.per_unit import as_given
from skda._inference.regressor import Regressor
from skda._kernels.quantile import fit_quantiles
from skda._kernels.residuals import residualize
from skda._methods.scores.rank import rank_scores
from skda._methods.zinql.method import ZINQL
from skda._methods.zinql.presence import fit_presence, fit_with_random_intercept
from skda._methods.zinql.quantile import component_name, enough_present, estimate_quantiles
from skda._route.findings import Findings


def _fit_presence(regressor: Regressor, taxa: Taxa, design_matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Section 2.1's logistic model, with the random intercept h if subjects repeat.

    Returns the log-likelihood, the coefficients, and the variance of γ if `design_matrix` ends with X.
    """
    y = taxa.detected
    fit = fit_presence(y, design_matrix, taxa.taxon_covariates)
    loglik = (xlogy(y, fit.probability) + xlogy(1 - y, 1 - fit.probability)).sum(axis=1)
    variance = 1 / regressor.multiplier(fit.weights, taxa.taxon_covariates).information
    if regressor.clusters.repeated:
        varies = ~y.all(axis=1)
        mixed = fit_with_random_intercept(
            y[varies], design_matrix, taxa.taxon_covariates[varies], regressor.clusters, fit.coef[varies]
        )
        loglik[varies], variance[varies] = mixed.loglik, mixed.variance
        fit.coef[varies] = mixed.theta[:, :-1]
    return loglik, fit.coef, variance


def published_presence_test(regressor: Regressor, taxa: Taxa) -> Estimate:
    """Section 2.1: the likelihood-ratio test of γ = 0, as the signed root of its statistic."""
    null_loglik, _, _ = _fit_presence(regressor, taxa, regressor.basis)
    loglik, coef, variance = _fit_presence(regressor, taxa, np.vstack([regressor.basis, regressor.x]))
    always_present = taxa.detected.all(axis=1)
    gamma = np.where(always_present, np.nan, coef[:, len(regressor.basis)]) / regressor.scale
    statistic = 2 * np.maximum(loglik - null_loglik, 0)
    return estimated(np.sign(gamma) * np.sqrt(statistic), gamma, np.sqrt(variance) / regressor.scale)


def published_rank_test(regressor: Regressor, taxa: Taxa, tau: Floats, jitter: Floats) -> ZScores:
    """Section 2.2: the statistics S / √Q at each level τ, and their covariance V. The factors of N cancel.

    Quantiles are those of the abundance itself, and integer counts are jittered: W = Y + U in Section 2.1.
    """
    are_counts = (taxa.reads == np.round(taxa.reads)).all(axis=1, keepdims=True)
    w = (taxa.reads + are_counts * jitter) / taxa.size_factor * taxa.detected
    psi, _, _ = fit_quantiles(w, regressor.basis, taxa.taxon_covariates, tau, regressor.design.noise, False)
    x_star = residualize(regressor.x[None], taxa.detected, regressor.basis, taxa.taxon_covariates)
    by_sample = psi * x_star[:, None]
    by_subject = regressor.clusters.totals(by_sample)
    s = by_subject.sum(axis=2)

    # Equation 3 is the diagonal of V. Its second term sums over the pairs of one subject's visits.
    sum_of_squares = np.einsum("ti,ti,ti->t", taxa.detected, x_star, x_star)
    independent = (np.minimum.outer(tau, tau) - np.outer(tau, tau)) * sum_of_squares[:, None, None]
    all_pairs = np.einsum("tag,tbg->tab", by_subject, by_subject)
    same_visit = np.einsum("tai,tbi->tab", by_sample, by_sample)
    v = independent + (all_pairs - same_visit)
    q = np.einsum("tkk->tk", v)

    testable = enough_present(regressor.basis, taxa) & (sum_of_squares > 1e-10 * taxa.n_detected)
    q = np.where((q > 0) & testable[:, None], q, np.nan)
    return ZScores(s / np.sqrt(q), v)


class PublishedZINQL(ZINQL):
    """The null models take no part in the taxon's p-value. They give its regressors and its direction."""

    def __init__(
        self,
        design: Design,
        quantiles: Sequence[float],
        combine: str,
        presence_covariates: Sequence[str] | None,
        seed: int,
    ) -> None:
        super().__init__(as_given(design), quantiles, combine, presence_covariates)
        self.jitter = fixed_uniform(np.arange(len(design.x)), seed)

    def fit_null(self, taxa: Taxa) -> Scores:
        return rank_scores(self.abundance_null.basis, taxa, self.design.variable_is_permuted)

    def test(self, taxa: Taxa, null_fit: Scores, effects: bool) -> Findings:
        regressor = self.abundance_null.regressor
        presence = published_presence_test(self.presence_null.regressor, taxa)
        scored = published_rank_test(regressor, taxa, self.levels, self.jitter)
        if effects and not self.is_survival:
            estimates = estimate_quantiles(regressor, taxa, self.levels, scored.z)
        else:
            estimates = {
                component_name(tau): tested(z) for tau, z in zip(self.levels, scored.z.T, strict=True)
            }
        return self._findings(taxa, presence, scored, estimates, ranks=null_fit)
