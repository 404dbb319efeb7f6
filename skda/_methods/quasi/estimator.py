"""The flexible quasi-likelihood estimator."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.effects import ODDS_OF_PRESENCE, EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._design.model.study import Study
from skda._design.taxa import Taxa
from skda._inference.intervals import INTERVAL_COLUMNS, estimated
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.quasi.method import CalibratedQuasi, PublishedQuasi
from skda._methods.quasi.model import QuasiSettings
from skda._methods.quasi.regression import QuasiRegression, regress
from skda._methods.regression.columns import Columns
from skda._methods.regression.estimator import NewSamples, TaxonRegressor
from skda._route.method import Method


@documented
class FlexibleQuasiLikelihood(TaxonRegressor):
    """Regress a taxon's mean abundance, with a variance function learnt from the data (Shi et al. 2023).

    The mean has a log link and the log depth as offset. The effect is the log ratio of mean abundance.

    Parameters
    ----------
    {design}
    {inference}
    n_splines : int, default 6
        The number of cubic B-splines in the variance function, from 4 to 50.
    smoothing : float, optional
        The weight of their second-difference penalty. By default, chosen by generalised cross-validation.
    max_iter : int, default 100
        The most Fisher scoring steps.
    tol : float, default 0.001
        Scoring stops after a step shorter than this many standard errors.

    Attributes
    ----------
    {fitted}
    {params}
        Its one part is ``mean``.
    coef_ : ndarray
        A coefficient per coded column, in the order of ``X``. It is 0 for an aliased one.
    coef_names_ : list of str
        The names of those columns.
    intercept_ : float
        The log mean abundance where all of them are 0.
    n_iter_ : int
        The number of scoring steps.
    mean_range_ : ndarray
        The two ends of the means over which the variance function was fitted.
    depth_column_ : str or None
        The column that gave the depth, if one did.

    Examples
    --------
    >>> from skda import FlexibleQuasiLikelihood, datasets
    >>> X, y = datasets.make_fql_simulation("gamma", effect=0.5)
    >>> model = FlexibleQuasiLikelihood().fit(X, y)
    >>> result = model.test()
    >>> result.ci_low < 0.5 < result.ci_high
    True
    """

    _title = "Flexible quasi-likelihood"
    _regression: QuasiRegression
    _tests_survival = False

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        inference: str = "calibrated",
        n_splines: int = QuasiSettings.n_splines,
        smoothing: float | None = None,
        max_iter: int = QuasiSettings.max_iter,
        tol: float = QuasiSettings.tol,
    ) -> None:
        self.variable = variable
        self.covariates = covariates
        self.reference = reference
        self.inference = inference
        self.n_splines = n_splines
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol

    def _effect_units(self, design: Design) -> tuple[EffectUnit, EffectUnit]:
        return EffectUnit(EffectScale.FOLD_CHANGE, "log ratio of mean abundance"), ODDS_OF_PRESENCE

    def _settings(self) -> QuasiSettings:
        check_number(
            "n_splines", self.n_splines, lambda k: 4 <= k <= 50, "an integer from 4 to 50", whole=True
        )
        check_number("max_iter", self.max_iter, lambda k: k >= 1, "a positive integer", whole=True)
        check_number("tol", self.tol, lambda v: v > 0, "a positive number")
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, lambda v: 0 < v < np.inf, "a positive number")
        return QuasiSettings(self.n_splines, self.smoothing, self.max_iter, self.tol)

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        settings = self._settings()
        method = PublishedQuasi if is_published(self.inference) else CalibratedQuasi
        return lambda design: method(design, settings)

    def _regress(self, study: Study, columns: Columns, taxon: Taxa) -> None:
        self._regression = fit = regress(columns, taxon, study.design.clusters, self._settings())
        self.mean_range_ = fit.variance.mean_range
        self.depth_column_ = self._depths.column
        self.coef_names_ = list(columns.names)
        self.intercept_ = float(fit.log_mean.coef[0])
        self.coef_ = fit.log_mean.coef[1:].copy()
        self.n_iter_ = abs(fit.steps)
        if fit.steps < 0:
            warnings.warn(
                f"No convergence in max_iter={self.max_iter} steps.", ConvergenceWarning, stacklevel=4
            )

    def _mean(self, new: NewSamples) -> Floats:
        return np.exp(self._regression.log_mean(new.x))

    def _score(self, new: NewSamples, y: Floats, weights: Floats) -> float:
        predicted = self._mean(new) * self._units(new)
        known = ~np.isnan(predicted)
        return float(r2_score(y[known], predicted[known], sample_weight=weights[known]))

    def variance(self, mu: Any) -> Floats:
        """Return the fitted variance function.

        Parameters
        ----------
        mu : array
            Means, in reads if there was a depth. Beyond the fitted means, V grows as μ to the power 1.5.

        Returns
        -------
        ndarray
            The variance at each mean.
        """
        check_is_fitted(self)
        return self._regression.variance(np.array(mu, dtype=float))

    def summary(self, level: object = None) -> pd.DataFrame:
        """Return each coefficient with its interval and p-value.

        Parameters
        ----------
        level : str, optional
            Not needed, since every level has its row. It is checked as for :meth:`test`.

        Returns
        -------
        DataFrame
            A row per coefficient. The tested variable's rows are those of :meth:`test`. The others
            have the paper's sandwich Wald test, as the ``inference`` column says.
        """
        check_is_fitted(self)
        fit = self._regression.log_mean
        with np.errstate(all="ignore"):
            wald = estimated(fit.coef / fit.se, fit.coef, fit.se)
            columns = wald.interval() | {"pvalue": wald.pvalue, "inference": "published"}
        table = pd.DataFrame(columns, pd.Index(fit.names, name="coefficient"))
        for row, contrast in zip(np.flatnonzero(self._columns.is_tested), self._contrasts, strict=False):
            result = self.test(contrast)
            table.iloc[1 + row] = [
                *(getattr(result, c) for c in (*INTERVAL_COLUMNS, "pvalue")),
                self.inference,
            ]
        return self._annotate(table, level)
