"""The flexible quasi-likelihood estimator."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.arguments import (
    amounts,
    as_frame,
    is_labelled,
    match_each_other,
    per_sample,
    read_taxon,
)
from skda._design.model.effects import ODDS_OF_PRESENCE, EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._design.model.study import Study
from skda._inference.intervals import INTERVAL_COLUMNS, estimated
from skda._methods.estimator import TaxonEstimator, header
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.quasi.method import CalibratedQuasi, PublishedQuasi
from skda._methods.quasi.model import QuasiSettings
from skda._methods.quasi.regression import regress
from skda._route.method import Method


@documented
class FlexibleQuasiLikelihood(RegressorMixin, TaxonEstimator):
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

    __metadata_request__predict: ClassVar = {"depth": True}
    __metadata_request__score: ClassVar = {"depth": True}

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

    def _inspect(self, study: Study, values: Floats) -> None:
        model = study.model
        labels = study.coding.labels
        self._terms = model
        self._coding = study.coding
        names = [name for term in model.terms for name in labels[term.name]]
        places = [
            model.columns.index(term.name) if term.parsed is None else len(model.columns)
            for term in model.terms
            for _ in labels[term.name]
        ]
        self._order = np.argsort(places, kind="stable")
        design_matrix = np.concatenate(list(study.coding.rows.values()))
        fit = regress(study.design, design_matrix, len(study.tested), values, self._settings())
        self._variance = fit.variance
        self.mean_range_ = fit.variance.mean_range
        self.depth_column_ = self._depth_column
        self.coef_names_ = [names[j] for j in self._order]
        self.intercept_ = float(fit.coef[0])
        self.coef_ = fit.coef[1:][self._order]
        self._se = np.append(fit.se[0], fit.se[1:][self._order])
        self._tested = labels[study.design.name]
        self.n_iter_ = abs(fit.steps)
        if fit.steps < 0:
            warnings.warn(
                f"No convergence in max_iter={self.max_iter} steps.", ConvergenceWarning, stacklevel=3
            )

    def predict(self, X: Any, depth: Any = None) -> Floats:
        """Return the mean abundance.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit.
        depth : Series, array or str, optional
            Total reads, which turn the relative abundance into an expected count. If a column gave the depth
            at fit, that column is the default.

        Returns
        -------
        ndarray
            A mean per sample, NaN where a covariate is missing.
        """
        check_is_fitted(self)
        frame = as_frame(X)
        if not isinstance(X, AnnData) and not (self._from_anndata and is_labelled(X)):
            validate_data(self, header(X, frame), skip_check_array=True, reset=False)
            frame = frame.set_axis(self._terms.columns[: frame.shape[1]], axis=1)
        coded = self._coding.encode(self._terms.read(frame, self._coding.levels))
        design_matrix = np.concatenate(list(coded.values()))[self._order]
        mean = np.exp(self.intercept_ + self.coef_ @ design_matrix)
        depths = amounts(self._depth_column if depth is None else depth, frame, "depth", is_labelled(X))
        return mean if depths is None else mean * depths

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, depth: Any = None) -> float:
        """Return the R² of the predicted means.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit.
        y : Series, array or str
            The observed abundance, as at fit.
        sample_weight : array, optional
            Each sample's weight in the score.
        depth : Series, array or str, optional
            As for :meth:`predict`.

        Returns
        -------
        float
            The coefficient of determination, over the samples without missing values.
        """
        check_is_fitted(self)
        frame = as_frame(X)
        depth = self._depth_column if depth is None else depth
        if not is_labelled(X):
            y, depth, sample_weight = match_each_other(y=y, depth=depth, sample_weight=sample_weight)
        values, scale, *_ = read_taxon(X, y, frame, depth, self._layer if isinstance(y, str) else None)
        if scale.normalization != self.design_.normalization and values.max() > 1:
            raise ValueError(
                "Pass `depth` to both fit and score, or to neither. In cross-validation, make it the name "
                "of a column of X, or enable metadata routing."
            )
        predicted = self.predict(X, scale.size_factor)
        known = ~np.isnan(predicted)
        weights = per_sample(sample_weight, frame, "sample_weight", is_labelled(X))
        weights = None if weights is None else weights.to_numpy(dtype=float)[known]
        return float(r2_score((values * scale.to_reads)[known], predicted[known], sample_weight=weights))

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
        return self._variance(np.array(mu, dtype=float))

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
        overall = self.test(level)
        coef = np.append(self.intercept_, self.coef_)
        with np.errstate(all="ignore"):
            wald = estimated(coef / self._se, coef, self._se)
            columns = wald.interval() | {"pvalue": wald.pvalue, "inference": "published"}
        table = pd.DataFrame(columns, pd.Index(["intercept", *self.coef_names_], name="coefficient"))
        for name, contrast in zip(self._tested, self._contrasts, strict=False):
            result = self.test(contrast)
            table.loc[name] = [*(getattr(result, c) for c in (*INTERVAL_COLUMNS, "pvalue")), self.inference]
        return self._annotate(table, overall)
