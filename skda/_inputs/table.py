"""A samples × taxa table, dense, sparse or on disk, read a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from skda._arrays import Floats, Ints
from skda._inputs.messages import check_unique, listed, warn

_BLOCK_CELLS = 4_000_000


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    if layer is not None and layer not in adata.layers:
        raise ValueError(
            f"Unknown layer {layer!r}. The layers are: {listed(filter(None, adata.layers)) or 'none'}."
        )
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError("The AnnData has no X. Name the layer that holds the abundances with `layer`.")
    return matrix


def wants_frames(transformer: Any) -> bool:
    """`set_output` has no public getter, and cannot turn an AnnData into a frame itself."""
    config = getattr(transformer, "_sklearn_output_config", {})
    return bool(config.get("transform", get_config()["transform_output"]) != "default")


def _frame_matrix(frame: pd.DataFrame) -> Any:
    kinds = set(frame.dtypes)
    if kinds and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return frame.sparse.to_coo()
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return frame.to_numpy()
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    if len(text := frame.columns[(numbers.isna() & frame.notna()).any()]):
        raise ValueError(
            f"The table must hold only abundances, but these columns are not numeric: {listed(text)}."
        )
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def check_abundances(values: Any, rows: Any, columns: Any) -> None:
    """Refuse negative, NaN and infinite values, naming the first."""
    data = values.data if sparse.issparse(values) else values
    if data.size == 0 or (data.min() >= 0 and np.isfinite(data.max())):
        return
    cells = sparse.coo_array(values)
    k = np.flatnonzero(~((cells.data >= 0) & np.isfinite(cells.data)))[0]
    value, place = (
        cells.data[k],
        f"taxon {str(columns[cells.col[k]])!r} in sample {str(rows[cells.row[k]])!r}",
    )
    if np.isnan(value):
        raise ValueError(f"The abundance of {place} is NaN. If a missing value means not found, make it 0.")
    if np.isinf(value):
        raise ValueError(f"The abundance of {place} is infinite.")
    raise ValueError(
        f"Negative values in data: {place} is {value:g}. "
        "Pass counts, proportions or percentages, not log-ratios or scaled values."
    )


class Table:
    """`samples` is None for a bare matrix. `totals` are the row sums over all taxa."""

    def __init__(self, X: Any, layer: str | None = None) -> None:
        self.samples: pd.Index | None = None
        if isinstance(X, AnnData):
            if layer is None and "log1p" in X.uns:
                warn("uns['log1p'] shows that X is logged. Name the layer of counts with `layer`.")
            matrix, self.samples, self.taxa = matrix_of(X, layer), X.obs_names, X.var_names
        elif layer is not None:
            raise ValueError("`layer` applies only to AnnData.")
        elif isinstance(X, pd.DataFrame):
            matrix, self.samples, self.taxa = _frame_matrix(X), X.index, X.columns
        else:
            matrix = check_array(X, accept_sparse=["csr", "csc"], ensure_all_finite=False)
            self.taxa = pd.Index([f"x{j}" for j in range(matrix.shape[1])])
        self.format = getattr(matrix, "format", "dense")
        self.matrix = matrix if self.format in ("dense", "csr", "csc") else matrix.tocsr()
        self.n = matrix.shape[0]
        if 0 in matrix.shape:
            raise ValueError(f"The table is empty: it has {self.n} samples and {len(self.taxa)} taxa.")
        check_unique(self.taxa, "taxon names")
        if self.samples is not None:
            check_unique(self.samples, "sample IDs in the table")
        self.totals, self.integer = np.zeros(self.n), True
        names = pd.RangeIndex(self.n) if self.samples is None else self.samples
        for rows, columns, block in self._blocks():
            check_abundances(block, names[rows], self.taxa[columns])
            data = block.data if sparse.issparse(block) else block
            self.integer = self.integer and (data.dtype.kind != "f" or bool((data == np.rint(data)).all()))
            self.totals[rows] += np.asarray(block.astype(float, copy=False).sum(axis=1)).ravel()

    def _blocks(self, first: int = 0, last: int | None = None) -> Iterator[tuple[slice, slice, Any]]:
        """Blocks along the axis that is quick to read, of the columns from `first` to `last`."""
        columns = slice(first, len(self.taxa) if last is None else last)
        if self.format == "csc":
            step = max(1, _BLOCK_CELLS // self.n)
            for start in range(first, columns.stop, step):
                part = slice(start, min(start + step, columns.stop))
                yield slice(None), part, self.matrix[:, part]
            return
        step = max(1, _BLOCK_CELLS // len(self.taxa))
        for start in range(0, self.n, step):
            rows = slice(start, min(start + step, self.n))
            block = self.matrix[rows, columns]
            yield rows, columns, np.asarray(block) if self.format == "dense" else block

    def count_positive(self, rows: Ints) -> Ints:
        """In how many of `rows` each taxon is found."""
        used, counts = np.zeros(self.n, dtype=bool), np.zeros(len(self.taxa), dtype=np.int64)
        used[rows] = True
        for part, columns, block in self._blocks():
            counts[columns] += np.asarray((block > 0)[used[part]].sum(axis=0)).ravel()
        return counts

    def read(self, columns: Ints) -> Any:
        """The given columns, in rising order, as an array or a CSC matrix in memory."""
        if isinstance(self.matrix, np.ndarray):
            return np.asarray(self.matrix)[:, columns]
        if self.format == "csc" or sparse.issparse(self.matrix):
            return self.matrix[:, columns].tocsc()
        parts = [block[:, columns - columns[0]] for *_, block in self._blocks(columns[0], columns[-1] + 1)]
        return np.concatenate(parts) if self.format == "dense" else sparse.vstack(parts).tocsc()

    def chunks(self, rows: Ints, columns: Ints, size: int, stored: Ints | None = None) -> Iterator[Floats]:
        """Dense taxa × samples arrays of `size` taxa. `stored` estimates each one's non-zero cells."""
        cells = np.full(len(columns), self.n) if stored is None or self.format == "dense" else stored
        starts = np.arange(0, len(columns), size)
        batch = np.add.reduceat(cells, starts).cumsum() // _BLOCK_CELLS
        for group in np.split(columns, starts[1:][np.diff(batch) > 0]):
            block = self.read(group)
            for start in range(0, len(group), size):
                part = block[:, start : start + size].T
                part = part.toarray() if sparse.issparse(part) else part
                yield np.ascontiguousarray(part.take(rows, axis=1), dtype=float)
