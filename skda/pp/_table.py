"""Taking abundances out of the caller's container, and putting results into one of the same kind."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._inputs.frames import is_foreign_frame, like_foreign
from skda._inputs.table.values import Table, obs_of, var_of, wants_frames


def like(
    data: Any, table: Table, values: Any, var: pd.DataFrame | None = None, rows: Any = slice(None)
) -> Any:
    """Wrap `rows` of `values` as `data` is wrapped, with its samples and, unless `var` is given, its taxa."""
    values = values[rows]
    if isinstance(data, AnnData):
        var = var_of(data) if var is None else var
        obsm = {name: matrix.copy() for name, matrix in (data[rows] if data.obsm else data).obsm.items()}
        # The values were checked, or came from a layer, so they are no logs.
        uns = {key: deepcopy(value) for key, value in data.uns.items() if key != "log1p"}
        return AnnData(values, obs=obs_of(data)[rows].copy(), var=var.copy(), obsm=obsm, uns=uns)
    if not table.named:
        return values
    samples = pd.RangeIndex(table.n) if table.samples is None else table.samples
    frame = _frame(values, samples[rows], table.taxa if var is None else var.index)
    return like_foreign(data, frame) if is_foreign_frame(data) else frame


def _frame(values: Any, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    if not sparse.issparse(values):
        return pd.DataFrame(values, index=index, columns=columns)
    # DataFrame.sparse.from_spmatrix fills float columns with NaN, not zero, in pandas 3.
    by_taxon = sparse.csc_matrix(values)
    arrays = {j: pd.arrays.SparseArray.from_spmatrix(by_taxon[:, j]) for j in range(len(columns))}
    return pd.DataFrame(arrays, index=index).set_axis(columns, axis=1)


class TableTransformer(TransformerMixin, BaseEstimator):
    """A transformer that returns the container it was given, so that sample IDs reach the next step."""

    layer: str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags

    def _validated(self, X: Any, *, reset: bool) -> Table:
        if not reset:
            check_is_fitted(self)
        table = Table(X, self.layer)
        taxa = table.taxa if table.named else None
        named = X if taxa is None else pd.DataFrame(columns=taxa)
        validate_data(self, named, reset=reset, skip_check_array=True)
        if reset:
            self._taxa = taxa
        elif taxa is not None and self._taxa is not None and not taxa.equals(self._taxa):
            # scikit-learn compares only names that are strings.
            raise ValueError("The taxon IDs must be those seen in fit, in the same order.")
        return table

    def _wrapped(self, X: Any, table: Table, values: Any, var: pd.DataFrame | None = None) -> Any:
        if var is None and self._taxa is None:
            var = pd.DataFrame(index=self._input_names(None))
        result = like(X, table, values, var)
        return result.to_df() if isinstance(result, AnnData) and wants_frames(self) else result

    def _input_names(self, input_features: Any) -> np.ndarray:
        check_is_fitted(self)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)


class OneToOneTransformer(TableTransformer):
    """One whose output has the taxa of its input."""

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            The taxon IDs, if ``fit`` saw none.

        Returns
        -------
        ndarray of str
            The taxon IDs.
        """
        return self._input_names(input_features)
