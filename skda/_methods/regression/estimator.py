"""The base of the estimators that are whole models of a taxon's abundance."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Floats
from skda._design.model.arguments import as_frame, is_labelled, match_each_other, per_sample, read_taxon
from skda._design.model.study import Study
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._methods.estimator import TaxonEstimator, header
from skda._methods.regression.columns import Columns
from skda._methods.regression.depths import Depths
from skda._route.comparison import Comparison


class Regression(Protocol):
    """One paper's model, fitted to one taxon."""

    def parts(self) -> dict[str, pd.DataFrame]:
        """The parameters of each part."""


class NewSamples(NamedTuple):
    """The arguments of a prediction. `x` has a row per coded column, and NaN where a value is missing."""

    X: Any
    frame: pd.DataFrame
    depth: Any
    x: Floats


class TaxonRegressor(RegressorMixin, TaxonEstimator):
    __metadata_request__predict: ClassVar = {"depth": True}
    __metadata_request__score: ClassVar = {"depth": True}

    _regression: Regression

    def _regress(self, study: Study, columns: Columns, taxon: Taxa) -> None:
        """Set `_regression`, and the fitted attributes that follow from it."""
        raise NotImplementedError

    def _mean(self, new: NewSamples) -> Floats:
        """The expected relative abundance."""
        raise NotImplementedError

    def _score(self, new: NewSamples, y: Floats, weights: Floats) -> float:
        """Of the samples that have no missing values."""
        raise NotImplementedError

    def _inspect(
        self, study: Study, comparisons: Sequence[Comparison], values: Floats, layer: str | None
    ) -> None:
        self._columns = Columns(study)
        self._depths = Depths(study, layer)
        self._column_names = study.model.columns
        scale = study.design.scale
        reads = values[None, study.rows] * scale.to_reads
        self._regress(study, self._columns, Taxa(reads, scale.size_factor, no_taxon_covariates(reads)))

    def _check_regression(self) -> None:
        check_is_fitted(self)
        if self.design_.kind == "survival":
            raise NotFittedError(
                "A time to event is tested, but no model of abundance is fitted to it, so there are no "
                "parameters or predictions. summary() has the hazard ratios."
            )

    @property
    def params_(self) -> pd.DataFrame:
        """Every parameter of the fit with the variable, by `part` and `term`, with its 95% interval."""
        self._check_regression()
        with np.errstate(all="ignore"):
            return pd.concat(self._regression.parts(), names=["part", "term"])

    def _frame(self, X: Any) -> pd.DataFrame:
        """`X` under the names of the columns at fit."""
        self._check_regression()
        frame = as_frame(X)
        if isinstance(X, AnnData) or (self._from_anndata and is_labelled(X)):
            return frame
        validate_data(self, header(X, frame), skip_check_array=True, reset=False)
        return frame.set_axis(self._column_names[: frame.shape[1]], axis=1)

    def _new_samples(self, X: Any, frame: pd.DataFrame, depth: Any) -> NewSamples:
        return NewSamples(X, frame, depth, self._columns.encode(frame))

    def _size_factors(self, new: NewSamples) -> Floats:
        return self._depths.of(new.X, new.frame, new.depth)

    def _units(self, new: NewSamples) -> Floats:
        return self._depths.units(new.X, new.frame, new.depth)

    def _as_predicted(self, new: NewSamples, relative: Floats) -> Floats:
        """In the units of y or, if the caller gave depths, in reads."""
        units = self._units(new) if new.depth is None else self._size_factors(new)
        return np.where(units == 0, 0.0, relative * units)

    def _observed(self, new: NewSamples, y: Any) -> Floats:
        if new.depth is not None and not self._depths.were_used:
            raise ValueError("The model was fitted without `depth`. Pass it to fit as well, or leave it out.")
        layer = self._depths.layer if isinstance(y, str) else None
        return read_taxon(new.X, y, new.frame, None, layer).values

    def predict(self, X: Any, depth: Any = None) -> Floats:
        """Return the taxon's expected abundance, in the units of the `y` that was fitted.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit.
        depth : Series, array or str, optional
            Total reads at which to predict a count. Ones give the relative abundance. By default the depth is
            found as at fit: in the same column, or in an AnnData's row sums. If that is needed and cannot be
            done, the call is refused.

        Returns
        -------
        ndarray
            A mean per sample, NaN where a covariate is missing.
        """
        new = self._new_samples(X, self._frame(X), depth)
        with np.errstate(all="ignore"):
            return self._as_predicted(new, self._mean(new))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, depth: Any = None) -> float:
        """Return how well the model predicts `y`. Higher is better.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit.
        y : Series, array or str
            The observed abundance, in the same units as at fit.
        sample_weight : array, optional
            Each sample's weight in the score.
        depth : Series, array or str, optional
            Each sample's total reads. The default is as for :meth:`predict`.

        Returns
        -------
        float
            Over the samples without missing values: the quasi-likelihood's R², the Tobit's mean
            log-likelihood, or minus ZINQ-L's mean pinball loss at the levels 0.1, 0.25, 0.5, 0.75 and 0.9.
        """
        if not is_labelled(X):
            y, depth, sample_weight = match_each_other(y=y, depth=depth, sample_weight=sample_weight)
        new = self._new_samples(X, self._frame(X), depth)
        given = per_sample(sample_weight, new.frame, "sample_weight", is_labelled(X))
        weights = np.ones(len(new.frame)) if given is None else given.to_numpy(dtype=float)
        with np.errstate(all="ignore"):
            return self._score(new, self._observed(new, y), weights)


def mean_of_known(values: Floats, weights: Floats) -> float:
    """The weighted mean of the samples that have a value."""
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan
