"""The coded columns of a one-taxon fit, and linear predictors on them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import TOLERANCE, extend_basis, indicators
from skda._design.clusters import Clusters
from skda._design.model.study import Study
from skda._inference.intervals import CRITICAL

INTERCEPT = "intercept"
PARAMETER_COLUMNS = ["coef", "se", "ci_low", "ci_high"]


class Columns:
    """`values` has a row per coded column, in the order of X, and a column per analysed sample."""

    def __init__(self, study: Study) -> None:
        self._model = model = study.model
        self._coding = coding = study.coding
        terms = [term for term in model.terms for _ in coding.labels[term.name]]
        names = [name for term in model.terms for name in coding.labels[term.name]]
        places = [
            model.columns.index(t.name) if t.name in model.columns else len(model.columns) for t in terms
        ]
        self._order = np.argsort(places, kind="stable")
        self.names = [names[j] for j in self._order]
        self.terms = [terms[j].name for j in self._order]
        self.tested = model.tested.name
        self.is_tested = np.array(self.terms) == self.tested
        self.values = self._stacked(coding.rows)
        #: Centred indicators, so that coefficients and predictions are those of an average stratum.
        self.strata = self.values[:0]
        if study.clusters.strata is not None and study.clusters.strata_name not in coding.levels:
            rows = indicators([study.clusters.strata])[1:]
            self.strata = rows - rows.mean(axis=1, keepdims=True)

    def _stacked(self, rows: Mapping[str, Floats]) -> Floats:
        return np.concatenate([rows[term.name] for term in self._model.terms])[self._order]

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The same rows for new samples, NaN where a value is missing."""
        return self._stacked(self._coding.encode(self._model.read(frame, self._coding.levels)))


@dataclass(frozen=True)
class Coefficients:
    """An intercept and a slope on each of the coded columns at `rows`. One that was left out is 0."""

    names: list[str]
    rows: Ints
    coef: Floats
    #: NaN where the data do not determine the coefficient.
    se: Floats

    def __call__(self, x: Floats) -> Floats:
        """The linear predictor of the coded samples `x`."""
        return self.coef[0] + self.coef[1:] @ x[self.rows]

    def table(self) -> pd.DataFrame:
        return wald_table(self.names, self.coef, self.se)


class Predictor:
    """A linear predictor on some terms. It is fitted on the orthogonal `basis`, whatever their scales.

    With `samples`, the basis is of those alone. The tested term enters last, so that it is the one to be
    left out if the others determine it.
    """

    def __init__(self, columns: Columns, terms: Collection[str], samples: Bools | None = None) -> None:
        self.rows = np.flatnonzero([term in terms for term in columns.terms])
        self.names = [INTERCEPT, *(columns.names[j] for j in self.rows)]
        x = np.vstack([columns.values[self.rows], columns.strata])
        strata = range(len(self.rows), len(x))
        entering = [*strata, *np.argsort(columns.is_tested[self.rows], kind="stable")]
        self.basis, kept = _orthogonalise(x, entering)
        lost: list[int] = []
        if samples is not None:
            x = x[:, samples]
            in_all = kept
            self.basis, kept = _orthogonalise(x, in_all)
            lost = [j for j in in_all if j not in kept]

        convert = np.zeros((len(x) + 1, len(self.basis)))
        convert[[0, *(j + 1 for j in kept)]] = _change_of_basis(self.basis, x[kept])
        #: It turns parameters of the basis into the intercept and the slopes.
        self.convert = convert[: len(self.names)]
        # A column that others determine among `samples` takes their meaning with it, as when the
        # reference level has none of those samples.
        in_terms_of_others = self.convert @ self.basis @ x[lost].T / x.shape[1]
        self.estimable = self.convert.any(axis=1) & (np.abs(in_terms_of_others) < TOLERANCE).all(axis=1)

    def coefficients(self, theta: Floats, covariance: Floats) -> Coefficients:
        """From the parameters of the basis and their covariance."""
        se = np.sqrt(np.diag(self.convert @ covariance @ self.convert.T))
        return Coefficients(self.names, self.rows, self.convert @ theta, np.where(self.estimable, se, np.nan))

    def undetermined(self, intercept: float) -> Coefficients:
        """For a response that never varies, whose intercept is infinite."""
        coef = np.append(intercept, np.zeros(len(self.rows)))
        return Coefficients(self.names, self.rows, coef, np.full(len(coef), np.nan))


def _orthogonalise(x: Floats, entering: list[int]) -> tuple[Floats, list[int]]:
    """A basis, and those of the `entering` rows of `x` that are not aliased."""
    basis = np.ones((1, x.shape[1]))
    kept: list[int] = []
    for j in entering:
        extended = extend_basis(basis, [x[j]])
        if len(extended) > len(basis):
            kept.append(j)
        basis = extended
    return basis, kept


def _change_of_basis(basis: Floats, x: Floats) -> Floats:
    """The matrix that turns coefficients of `basis` into an intercept and slopes on `x`."""
    identity = np.eye(len(basis))
    centres = x.mean(axis=1)
    triangle = basis[1:] @ (x.T - centres) / x.shape[1]
    to_slopes = solve_triangular(triangle, identity[1:])
    to_intercept = identity[0] - centres @ to_slopes
    return np.vstack([to_intercept, to_slopes])


def inverse_of(information: Floats) -> Floats:
    """It need not have full rank, and only its lower triangle is read."""
    return np.linalg.pinv(np.nan_to_num(information), hermitian=True).astype(float)


def sandwich(information: Floats, scores: Floats, clusters: Clusters, ridge: Floats | float = 0.0) -> Floats:
    """The covariance of parameters whose `scores` (parameters × samples) are independent between clusters.

    A `ridge` that is part of the information counts as a prior, with its own variance. Under separation the
    scores vanish, and without it a coefficient that only the ridge keeps finite would seem precise.
    """
    inverse = inverse_of(information)
    influence = inverse @ clusters.totals(scores)
    return influence @ influence.T + (inverse * ridge) @ inverse


def wald_table(names: list[str], coef: Floats, se: Floats) -> pd.DataFrame:
    """Each coefficient with its 95% interval. One without a standard error is not shown."""
    coef = np.where(np.isnan(se), np.nan, coef)
    values = np.column_stack([coef, se, coef - CRITICAL * se, coef + CRITICAL * se])
    return pd.DataFrame(values, names, PARAMETER_COLUMNS)


def sigma_table(log_sigma: float, se_of_log: float) -> pd.DataFrame:
    """A standard deviation, with the interval of its log."""
    table = np.exp(wald_table(["sigma"], np.array([log_sigma]), np.array([se_of_log])))
    return table.assign(se=table["coef"] * se_of_log)
