"""Pipeline steps whose output does not change when a sample's reads are multiplied."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from skda._inputs.table.values import Table
from skda.pp._table import OneToOneTransformer

#: The detection threshold lies above at most this fraction of the non-zero relative abundances.
_MAX_BELOW_THRESHOLD = 0.1


def _divided(table: Table, totals: np.ndarray) -> Any:
    """A sample without reads stays all zero."""
    size_factors = np.where(totals > 0, totals, 1)
    values = table.in_memory().astype(float)
    if sparse.issparse(values):
        values.data /= size_factors.repeat(np.diff(values.indptr))
        return values
    return values / size_factors[:, None]


class Shares(OneToOneTransformer):
    """Divide each sample by its total, as a Pipeline step.

    Put it before a step that selects taxa, while the totals are still known.

    Parameters
    ----------
    layer : str, optional
        The AnnData layer to read instead of ``X``.

    Attributes
    ----------
    n_features_in_ : int
        The number of taxa seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_taxa,)
        Their IDs, when these are strings.

    See Also
    --------
    LogShares : The step to put after the selection.

    Examples
    --------
    >>> from skda.pp import Shares
    >>> Shares().fit_transform([[60, 40], [5, 15]]).tolist()
    [[0.6, 0.4], [0.25, 0.75]]
    """

    def __init__(self, *, layer: str | None = None) -> None:
        self.layer = layer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the taxa.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Counts, proportions or percentages: samples × taxa.
        y : None
            Ignored.

        Returns
        -------
        Shares
            This transformer, fitted.
        """
        self._validated(X, reset=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return each taxon's relative abundance.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Abundances of the taxa seen in ``fit``.

        Returns
        -------
        AnnData, DataFrame, array or sparse matrix
            The relative abundances, in the shape and container of ``X``.
        """
        table = self._validated(X, reset=False)
        return self._wrapped(X, table, _divided(table, table.totals))


class _ThresholdedLogs(OneToOneTransformer):
    def __init__(self, floor: float | None = None, *, layer: str | None = None) -> None:
        self.floor = floor
        self.layer = layer

    def _relative_abundances(self, table: Table) -> Any:
        raise NotImplementedError

    def _from_logs(self, logs: np.ndarray) -> np.ndarray:
        return logs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the taxa and fix the detection threshold.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Counts, proportions or percentages: samples × taxa.
        y : None
            Ignored.

        Returns
        -------
        self
            This transformer, fitted.
        """
        if self.floor is not None and not (isinstance(self.floor, Real) and 0 < self.floor < 1):
            raise ValueError(f"floor must be a relative abundance between 0 and 1, not {self.floor!r}.")
        table = self._validated(X, reset=True)
        self.floor_ = (
            _learn_threshold(self._relative_abundances(table)) if self.floor is None else float(self.floor)
        )
        return self

    def transform(self, X: Any) -> Any:
        """Take logs, with every relative abundance below ``floor_`` raised to it.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Abundances of the taxa seen in ``fit``.

        Returns
        -------
        AnnData, DataFrame or array
            In the shape of ``X``, and dense.
        """
        table = self._validated(X, reset=False)
        relative = self._relative_abundances(table)
        dense = relative.toarray() if sparse.issparse(relative) else relative
        return self._wrapped(X, table, self._from_logs(np.log(np.maximum(dense, self.floor_))))


def _learn_threshold(relative: Any) -> float:
    values = relative.data if sparse.issparse(relative) else relative
    found = values[values > 0]
    if not found.size:
        return 1.0
    zeros = 1 - found.size / np.prod(relative.shape)
    return float(np.quantile(found, min(zeros, _MAX_BELOW_THRESHOLD)))


class LogShares(_ThresholdedLogs):
    """The natural log of each taxon's relative abundance, as a Pipeline step.

    A sample that sums to 1 or less holds relative abundances already, perhaps of selected taxa, and is not
    divided again. Any other is divided by its total.

    Parameters
    ----------
    floor : float, optional
        The detection threshold: smaller relative abundances, zeros included, are raised to this.
        By default it is learnt in ``fit``.
    layer : str, optional
        The AnnData layer to read instead of ``X``.

    Attributes
    ----------
    floor_ : float
        The detection threshold of every ``transform``.
    n_features_in_ : int
        The number of taxa seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_taxa,)
        Their IDs, when these are strings.

    Notes
    -----
    A pseudocount would give a zero a value that depends on the sample's depth. Here all samples have the same
    detection threshold, ``floor``. By default it is the 10% quantile of the non-zero relative abundances, so
    a trace that only a deep sample can show counts as a zero too. Where fewer than 10% of the values are
    zero, their proportion sets the quantile, so a table without zeros is not changed.

    Examples
    --------
    >>> from skda.pp import LogShares
    >>> LogShares(floor=0.001).fit_transform([[10, 90], [0, 20]]).round(1).tolist()
    [[-2.3, -0.1], [-6.9, 0.0]]
    """

    def _relative_abundances(self, table: Table) -> Any:
        return _divided(table, np.maximum(table.totals, 1))


class CLR(_ThresholdedLogs):
    """The centred log ratio: each log relative abundance less its sample's mean, as a Pipeline step.

    Its values can be negative, so it cannot come before one of skda's tests.

    Parameters
    ----------
    floor : float, optional
        The detection threshold: smaller relative abundances, zeros included, are raised to this.
        By default it is learnt in ``fit``, as by :class:`LogShares`.
    layer : str, optional
        The AnnData layer to read instead of ``X``.

    Attributes
    ----------
    floor_ : float
        The detection threshold of every ``transform``.
    n_features_in_ : int
        The number of taxa seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_taxa,)
        Their IDs, when these are strings.

    Examples
    --------
    >>> from skda.pp import CLR
    >>> CLR().fit_transform([[10, 90], [100, 900]]).round(1).tolist()
    [[-1.1, 1.1], [-1.1, 1.1]]
    """

    def _relative_abundances(self, table: Table) -> Any:
        return _divided(table, table.totals)

    def _from_logs(self, logs: np.ndarray) -> np.ndarray:
        return logs - logs.mean(axis=1, keepdims=True)
