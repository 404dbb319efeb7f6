"""Flexible quasi-likelihood: does the mean abundance move with the tested variable?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from skda._arrays import Floats
from skda._design.basis import extend_basis
from skda._design.design import Design
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.choose import choose_null
from skda._inference.combine import two_sided
from skda._inference.intervals import estimated, tested
from skda._inference.null_model import Scores
from skda._inference.per_unit import as_given, null_of_effects
from skda._inference.regressor import Regressor
from skda._methods.quasi.kernels.spline import variance_at
from skda._methods.quasi.model import MEAN, QuasiFit, QuasiSettings
from skda._route.direction import find_direction
from skda._route.findings import OK, Findings, judged, untested
from skda._route.method import Method


@dataclass(frozen=True)
class VarianceFunction:
    """One taxon's V(μ): the spline's two ends and its coefficients, for values in units of `unit`."""

    spline: Floats
    unit: float

    @property
    def mean_range(self) -> Floats:
        return self.unit * np.exp(self.spline[:2])

    def __call__(self, mean: Floats) -> Floats:
        scaled = mean.ravel() / self.unit
        variance = variance_at(np.log(np.maximum(scaled, 1e-300)), self.spline)
        return self.unit**2 * np.maximum(variance, scaled * (1 - scaled)).reshape(mean.shape)


@dataclass(frozen=True)
class Regression:
    """One taxon's coefficients, the intercept first. `steps` is negative without convergence."""

    coef: Floats
    se: Floats
    variance: VarianceFunction
    steps: int


def regress(
    design: Design, rows: Floats, n_tested: int, values: Floats, settings: QuasiSettings
) -> Regression:
    """One taxon on an intercept and `rows`, in their own units. The tested ones come first."""
    coef = np.zeros(len(rows) + 1)
    se = np.full(len(rows) + 1, np.nan)
    if not values.any():
        coef[0] = -np.inf
        return Regression(coef, se, VarianceFunction(np.full(settings.n_splines + 2, np.nan), np.nan), 0)
    basis = np.ones((1, rows.shape[1]))
    used = [0]
    for j in [*range(n_tested, len(rows)), *range(n_tested)]:
        basis = extend_basis(basis, [rows[j]])
        if len(basis) > len(used):
            used.append(j + 1)
    taxa = Taxa(values, design.scale.size_factor, no_taxon_covariates(values))
    fit = QuasiFit(taxa, basis, taxa.taxon_covariates, settings)
    # The basis is a triangular mix of the centred rows, so its coefficients convert exactly.
    chosen = rows[np.array(used[1:]) - 1]
    centres = chosen.mean(axis=1)
    slopes = solve_triangular(basis[1:] @ (chosen.T - centres) / rows.shape[1], np.eye(len(basis))[1:])
    convert = np.vstack([np.eye(len(basis))[0] - centres @ slopes, slopes])
    coef[used] = convert @ fit.coef[0]
    se[used] = np.sqrt(np.diag(convert @ fit.sandwich(design.clusters)[0] @ convert.T))
    return Regression(coef, se, VarianceFunction(fit.splines[0], float(taxa.least[0, 0])), int(fit.steps[0]))


class Quasi(Method):
    def __init__(self, design: Design, settings: QuasiSettings, published: bool) -> None:
        self.settings = settings
        # Main effects set an empty cell apart, and a variance learnt from its zeros would make them evidence.
        self.null_settings = replace(settings, flexible=not design.variable.factors or design.within)
        self.null = None if published else choose_null(design, design.basis())
        self.effect_null = self.null and null_of_effects(self.null)
        self.regressor = (
            self.effect_null.regressor if self.effect_null else Regressor(as_given(design), design.basis())
        )

    def fit_null(self, taxa: Taxa) -> QuasiFit | None:
        return (
            QuasiFit(taxa, self.regressor.basis, taxa.taxon_covariates, self.null_settings)
            if self.null
            else None
        )

    def test(self, taxa: Taxa, null_fit: QuasiFit, effects: bool) -> Findings:
        regressor = self.regressor
        place = len(self.regressor.basis)
        if self.null is None or self.effect_null is None:
            fit = QuasiFit(
                taxa, np.vstack([regressor.basis, regressor.x]), taxa.taxon_covariates, self.settings
            )
            effect = fit.coef[:, place] / regressor.scale
            se = np.sqrt(fit.sandwich(regressor.clusters)[:, place, place]) / regressor.scale
            z = effect / se
            main = estimated(z, effect, se)
        else:
            scores = Scores((MEAN,), null_fit.scores[:, None], null_fit.weights)
            z = self.null.test(scores, taxa).z[:, 0]
            fit = null_fit
            main = tested(z)
            if effects:
                rows = regressor.tested_rows(
                    regressor.multiplier(fit.weights, taxa.taxon_covariates), taxa.taxon_covariates
                )
                fit = QuasiFit(taxa, regressor.basis, rows, self.settings)
                se = regressor.standard_error(
                    regressor.multiplier(fit.weights, taxa.taxon_covariates), fit.scores
                )
                per_unit = z if self.effect_null is self.null else self.effect_null.test(scores, taxa).z[:, 0]
                main = estimated(per_unit, fit.coef[:, place] / regressor.scale, se)
        direction = find_direction(z, z if main.effect is None else main.effect, [])
        findings = replace(untested(OK, len(taxa)), pvalue=two_sided(z), main=main, direction=direction)
        return judged(findings, fit.steps > 0)

    def describe(self, n_taxa: int) -> str:
        return (
            "Each taxon was tested with a quasi-likelihood model of mean abundance, whose variance is a "
            "smooth function of the mean that is learnt from the data (Shi et al. 2023)."
        )
