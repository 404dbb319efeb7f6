"""One taxon's whole regression in the units of its covariates, which the estimator shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._methods.quasi.kernels.spline import variance_at
from skda._methods.quasi.model import MEAN, QuasiFit, QuasiSettings
from skda._methods.regression.columns import Coefficients, Columns, Predictor


@dataclass(frozen=True)
class VarianceFunction:
    """V(μ) of Equation 2: the spline's two ends and its coefficients, for values in units of `unit`."""

    spline: Floats
    unit: float

    @property
    def mean_range(self) -> Floats:
        return self.unit * np.exp(self.spline[:2])

    def __call__(self, mean: Floats) -> Floats:
        mu = mean.ravel() / self.unit
        variance = variance_at(np.log(np.maximum(mu, 1e-300)), self.spline)
        lower_bound = mu * (1 - mu)
        return self.unit**2 * np.maximum(variance, lower_bound).reshape(mean.shape)


@dataclass(frozen=True)
class QuasiRegression:
    """Equations 1 and 2. `steps` is negative without convergence."""

    log_mean: Coefficients
    variance: VarianceFunction
    steps: int

    def parts(self) -> dict[str, pd.DataFrame]:
        return {MEAN: self.log_mean.table()}


def regress(columns: Columns, taxon: Taxa, clusters: Clusters, settings: QuasiSettings) -> QuasiRegression:
    """β, and its standard errors from Equation 7."""
    predictor = Predictor(columns, columns.terms)
    if not taxon.reads.any():
        no_variance = VarianceFunction(np.full(settings.n_splines + 2, np.nan), np.nan)
        return QuasiRegression(predictor.undetermined(-np.inf), no_variance, 0)
    fit = QuasiFit(taxon, predictor.basis, taxon.taxon_covariates, settings)
    log_mean = predictor.coefficients(fit.beta[0], fit.sandwich(clusters)[0])
    variance = VarianceFunction(fit.splines[0], float(taxon.least[0, 0]))
    return QuasiRegression(log_mean, variance, int(fit.steps[0]))
