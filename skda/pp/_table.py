"""Taking abundances out of the caller's container, and putting results into one of the same kind."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from skda._inputs.messages import check_unique
from skda._inputs.table import matrix_of, wants_frames


def axis_ids(data: Any) -> tuple[pd.Index | None, pd.Index | None]:
    """Return the sample and taxon IDs, which a bare matrix does not have."""
    if isinstance(data, AnnData):
        return data.obs_names, data.var_names
    if isinstance(data, pd.DataFrame):
        return data.index, data.columns
    return None, None


def abundances(data: Any, layer: str | None = None) -> Any:
    """Return the checked samples x taxa values, dense or CSR. They may be the caller's own array."""
    for ids, what in zip(axis_ids(data), ("sample IDs", "taxon IDs"), strict=True):
        if ids is not None:
            check_unique(ids, what)
    if isinstance(data, AnnData):
        if layer is None and "log1p" in data.uns:
            raise ValueError("X holds logged values (uns['log1p'] is set). Name the raw counts with layer=.")
        data = matrix_of(data, layer)
    elif layer is not None:
        raise ValueError("`layer` applies only to AnnData.")
    values = check_array(data, accept_sparse="csr", input_name="X")
    check_non_negative(values, "skda.pp")
    return values


def like(data: Any, values: Any, var: pd.DataFrame | None = None) -> Any:
    """Wrap ``values`` as ``data`` is wrapped, with the same samples and, unless ``var`` is given, taxa."""
    if isinstance(data, AnnData):
        var = data.var if var is None else var
        obsm = {name: matrix.copy() for name, matrix in data.obsm.items()}
        return AnnData(values, obs=data.obs.copy(), var=var.copy(), obsm=obsm, uns=deepcopy(dict(data.uns)))
    if isinstance(data, pd.DataFrame):
        return _frame(values, data.index, data.columns if var is None else var.index)
    return values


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

    def _validated(self, X: Any, *, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        values, taxa = abundances(X, self.layer), axis_ids(X)[1]
        named = X if taxa is None else pd.DataFrame(columns=taxa)
        validate_data(self, named, reset=reset, skip_check_array=True)
        if reset:
            self._taxa = taxa
        elif taxa is not None and self._taxa is not None and not taxa.equals(self._taxa):
            # scikit-learn compares only names that are strings.
            raise ValueError("The taxon IDs must be those seen in fit, in the same order.")
        return values

    def _wrapped(self, X: Any, values: Any, var: pd.DataFrame | None = None) -> Any:
        if var is None and self._taxa is None:
            var = pd.DataFrame(index=self._input_names(None))
        result = like(X, values, var)
        return result.to_df() if isinstance(result, AnnData) and wants_frames(self) else result

    def _input_names(self, input_features: Any) -> np.ndarray:
        check_is_fitted(self)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)
