"""The permutation test of an interaction between clusters. See docs/methods/interactions.md.

A product's own residuals are not exchangeable, since their size depends on the factors, as a taxon's
variance may. So one factor is permuted, given the others. That is exact if the permuted factor has no
effect at all. Each factor that leaves a score's variance alone is therefore permuted in turn, or every
factor if none does, and the most conservative result stands.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.basis import span_of, spans
from skda._design.design import Design
from skda._design.model.facts import NullKind
from skda._design.taxa import no_taxon_covariates
from skda._design.variables.column import groups_or_linear
from skda._inference.intervals import CRITICAL
from skda._inference.label import null_of_column
from skda._inference.null_model import NullModel, Scores, ZScores
from skda._inference.permutation import ClusterPermutation
from skda._kernels.logistic import PRECISE, fit_logistic

_RIDGE = 0.01


def factorise(product: Floats, bases: list[Floats]) -> list[Floats]:
    """A row in the span of each basis, such that their product is nearest `product`."""
    parts = [np.sqrt(np.arange(len(basis))) @ basis for basis in bases]
    for _ in range(8):  # alternating least squares
        for k, basis in enumerate(bases):
            others = np.prod(parts[:k] + parts[k + 1 :], axis=0)
            parts[k] = np.linalg.lstsq((basis * others).T, product)[0] @ basis
    return parts


def _basis_without(design: Design, left_out: Collection[str]) -> Floats:
    names = [name for name in design.adjusted_for() if name not in left_out]
    return span_of((row for name in names for row in design.rows_of(name)), len(design.x))


class InteractionPermutation(NullModel):
    """`products` names the terms that are products of its factors."""

    kind = NullKind.INTERACTION_PERMUTATION

    def __init__(self, design: Design, basis: Floats, products: Collection[str]) -> None:
        super().__init__(design, basis)
        n = len(design.x)
        factors = design.variable.factors
        parts = factorise(self.regressor.x, [span_of(design.terms[name], n) for name in factors])
        self.main_effects = span_of((row for name in factors for row in design.terms[name]), n)
        self.permuted_factors = []
        for k, name in enumerate(factors):
            given = _basis_without(design, {name, *products})
            if not spans(given, parts[k]):  # or strata determine this factor
                factor = groups_or_linear(name, parts[k])
                null = null_of_column(replace(design, variable=factor), given)
                self.permuted_factors.append((null, np.prod(parts[:k] + parts[k + 1 :], axis=0)))
        self.log_permutations = min((null.log_permutations for null, _ in self.permuted_factors), default=0.0)

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        variances = self._score_variances(scores.values)
        z_by_factor = []
        is_homoscedastic = []
        squares = self.clusters.means(scores.values**2)
        squares = (squares - squares.mean(axis=2, keepdims=True)) / squares.std(axis=2, keepdims=True)
        for null, others in self.permuted_factors:
            # The factor's own main effect was fitted with these weights, and takes that much with it.
            weights = null.regressor.x[None] ** 2 * (1.0 if scores.weights is None else scores.weights)
            centre = np.einsum("ti,i->t", weights, others) / (weights.sum(axis=1) + 1e-300)
            multiplier = (others - centre[:, None])[:, None]
            result = null.calibrate(
                replace(scores, values=scores.values * multiplier), taxon_covariates, covariance
            )
            ratio = _variance_ratio(null, self.clusters.totals(variances * multiplier**2))
            z_by_factor.append(result.z / np.sqrt(np.maximum(ratio, 1.0)))
            z_of_variance = np.einsum("tkg,g->tk", squares, null.residuals) / np.linalg.norm(null.residuals)
            is_homoscedastic.append(np.abs(z_of_variance) < CRITICAL)
        none_is_homoscedastic = ~np.any(is_homoscedastic, axis=0)
        z = np.where(is_homoscedastic | none_is_homoscedastic, z_by_factor, np.nan)
        nearest_to_zero = np.clip(0.0, np.fmin.reduce(z), np.fmax.reduce(z))
        return ZScores(nearest_to_zero, result.covariance)

    def _score_variances(self, scores: Floats) -> Floats:
        """Each score's square as the main effects predict it, up to a factor."""
        squares = scores.reshape(-1, scores.shape[-1]) ** 2
        squares = (squares + 1e-12) / (2 * squares.max(axis=1, keepdims=True) + 1e-9)
        coef = np.zeros((len(squares), len(self.main_effects)))
        fitted = fit_logistic(squares, self.main_effects, no_taxon_covariates(squares), _RIDGE, coef, PRECISE)
        return fitted.reshape(scores.shape)


def _variance_ratio(null: ClusterPermutation, variances: Floats) -> Floats:
    """The statistic's variance with the factor as observed, over that when it is permuted."""
    given = null.residuals / np.linalg.norm(null.residuals)
    resampled = null.variance / null.variance.sum()
    first, second, expected = np.einsum("tkg,jg->jtk", variances, np.array([given, given**2, resampled]))
    return (second - first**2 / variances.sum(axis=2)) / expected
