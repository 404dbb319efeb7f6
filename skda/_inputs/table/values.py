"""A samples × taxa table, dense, sparse or on disk, read a block at a time."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, Raw
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from skda._arrays import Floats, Ints
from skda._inputs.frames import as_pandas, is_foreign_frame
from skda._inputs.table.nesting import SAMPLES_COMPARED, one_rank
from skda._messages import check_unique, listed
from skda._spelling import option

_BLOCK_CELLS = 4_000_000
#: The log of half a billion reads.
_LARGEST_LOG = 20


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    if layer is not None and layer not in adata.layers:
        raise ValueError(
            f"Unknown layer {layer!r}. The layers are: {listed(filter(None, adata.layers)) or 'none'}."
        )
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"The AnnData has no X. Name the layer of abundances with {option('layer')}.")
    return matrix


def refuse_raw(data: Any, use_raw: bool = False) -> None:
    if use_raw or isinstance(data, Raw):
        raise ValueError("`raw` has other taxa than its AnnData, and no `obs`. Pass `adata.raw.to_adata()`.")


def obs_of(adata: AnnData) -> pd.DataFrame:
    """`obs` in memory, also for an AnnData from `read_lazy`."""
    return adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()


def var_of(adata: AnnData) -> pd.DataFrame:
    return adata.var if isinstance(adata.var, pd.DataFrame) else adata.var.to_memory()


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
    value = cells.data[k]
    place = f"taxon {str(columns[cells.col[k]])!r} in sample {str(rows[cells.row[k]])!r}"
    if np.isnan(value):
        raise ValueError(f"The abundance of {place} is NaN. If a missing value means not found, make it 0.")
    if np.isinf(value):
        raise ValueError(f"The abundance of {place} is infinite.")
    raise ValueError(
        f"Negative values in data: {place} is {value:g}. "
        "Pass counts, proportions or percentages, not log-ratios or scaled values."
    )


def _are_equal(totals: Floats) -> bool:
    return bool(np.allclose(totals[totals > 0], totals.max(), rtol=1e-4))


def _is_lazy(matrix: Any) -> bool:
    return hasattr(matrix, "dask")


def _unwrapped(X: Any, layer: str | None) -> tuple[Any, pd.Index | None, pd.Index | None]:
    """The values, and the sample and taxon IDs that X has."""
    refuse_raw(X)
    if isinstance(X, AnnData):
        return matrix_of(X, layer), X.obs_names, X.var_names
    if layer is not None:
        raise ValueError(f"{option('layer')} applies only to AnnData.")
    if is_foreign_frame(X):
        frame = as_pandas(X)
        return _frame_matrix(frame), None if frame.index.name is None else frame.index, frame.columns
    if isinstance(X, pd.DataFrame):
        return _frame_matrix(X), X.index, X.columns
    if _is_lazy(X) and getattr(X, "ndim", 0) == 2 and not hasattr(X, "columns"):
        return X, None, None
    return check_array(X, accept_sparse=["csr", "csc"], ensure_all_finite=False), None, None


def _sliceable(matrix: Any) -> tuple[Any, str]:
    """The matrix in a format that can be sliced, and that format: dense, csr or csc."""
    # Dask only guesses the type of its chunks, so look at one.
    layout = getattr(matrix.blocks[0, 0].compute() if _is_lazy(matrix) else matrix, "format", "dense")
    if layout in ("dense", "csr", "csc"):
        return matrix, layout
    if _is_lazy(matrix):
        empty_chunk = sparse.csr_matrix((0, 0), dtype=matrix.dtype)
        return matrix.map_blocks(methodcaller("tocsr"), meta=empty_chunk), "csr"
    return matrix.tocsr(), "csr"


class Table:
    """Every table that skda analyses or transforms is checked here.

    `samples` is None, and `named` false, for a bare matrix. `totals` are the row sums over all taxa, and
    `n_detected` each sample's number of positive values.
    """

    def __init__(self, X: Any, layer: str | None = None) -> None:
        matrix, self.samples, taxa = _unwrapped(X, layer)
        self.named = taxa is not None
        self.taxa = pd.Index([f"x{j}" for j in range(matrix.shape[1])]) if taxa is None else taxa
        self.matrix, self.format = _sliceable(matrix)
        self.n = matrix.shape[0]
        if 0 in matrix.shape:
            raise ValueError(f"The table is empty: it has {self.n} samples and {len(self.taxa)} taxa.")
        check_unique(self.taxa, "taxon names")
        if self.samples is not None:
            check_unique(self.samples, "sample IDs in the table")
        self.totals = np.zeros(self.n)
        self.n_detected = np.zeros(self.n, np.int64)
        self.integer = True
        names = pd.RangeIndex(self.n) if self.samples is None else self.samples
        for rows, columns, block in self.blocks():
            check_abundances(block, names[rows], self.taxa[columns])
            data = block.data if sparse.issparse(block) else block
            self.integer = self.integer and (data.dtype.kind != "f" or bool((data == np.rint(data)).all()))
            self.totals[rows] += np.asarray(block.astype(float, copy=False).sum(axis=1)).ravel()
            self.n_detected[rows] += np.asarray((block > 0).sum(axis=1)).ravel()
        if isinstance(X, AnnData) and "log1p" in X.uns and self._is_logged(X.uns["log1p"].get("base")):
            place = "X" if layer is None else f"The layer {layer!r}"
            raw = "" if X.raw is None else " If `raw` has them, pass `adata.raw.to_adata()`."
            raise ValueError(
                f"{place} holds logged values (uns['log1p'] is set). "
                f"Name the layer of counts with {option('layer')}, or put them back in X.{raw}"
            )

    def _is_logged(self, base: float | None) -> bool:
        """Whether the values are logs. scanpy's `log1p` key names no layer, and stays when X is restored."""
        if self.integer or _are_equal(self.totals):
            return False
        first = self.in_memory(slice(SAMPLES_COMPARED))
        logs = sparse.csr_array(first, dtype=float) * np.log(base or np.e)
        if logs.max() > _LARGEST_LOG:
            return False
        undone = logs.expm1()
        if _are_equal(undone.sum(axis=1)) or np.allclose(undone.data, np.rint(undone.data), 1e-5, 0):
            return True
        # Taxa were dropped since, or values rounded. Relative abundances still sum to about 1 or 100 at most.
        highest = self.totals.max()
        return not (highest < 1.01 or 90 < highest < 101)

    def check_counted_once(self) -> None:
        """Refuse lineages of several ranks whose abundances include each other."""
        if not self.named:
            return
        kept = one_rank(pd.DataFrame(index=self.taxa), self.in_memory(slice(SAMPLES_COMPARED)), None).kept
        if not kept.all():
            raise ValueError(
                f"The table lists its reads at several ranks, such as {listed(self.taxa[~kept], 1)} and "
                f"{listed(self.taxa[kept], 1)}, so each would count several times. Choose a rank, as in "
                f"{option('rank', 'genus')}, or open the file with skda.read, which keeps the lowest."
            )

    def _block(self, rows: slice, columns: Any) -> Any:
        block = self.matrix[rows, columns]
        block = block.compute() if _is_lazy(block) else block
        return np.asarray(block) if self.format == "dense" else block

    def in_memory(self, rows: slice = slice(None)) -> Any:
        """The values, dense or CSR. They may be no copy."""
        values = self._block(rows, slice(None))
        return values if self.format == "dense" else values.tocsr()

    def blocks(self, first: int = 0, last: int | None = None) -> Iterator[tuple[slice, slice, Any]]:
        """Blocks along the axis that is quick to read, of the columns from `first` to `last`."""
        columns = slice(first, len(self.taxa) if last is None else last)
        if self.format == "csc":
            step = max(1, _BLOCK_CELLS // self.n)
            for start in range(first, columns.stop, step):
                part = slice(start, min(start + step, columns.stop))
                yield slice(None), part, self._block(slice(None), part)
            return
        step = max(1, _BLOCK_CELLS // len(self.taxa))
        for start in range(0, self.n, step):
            rows = slice(start, min(start + step, self.n))
            yield rows, columns, self._block(rows, columns)

    def count_positive(self, rows: Ints) -> Ints:
        """In how many of `rows` each taxon is found."""
        counts = np.zeros(len(self.taxa), dtype=np.int64)
        used = np.zeros(self.n, dtype=bool)
        used[rows] = True
        for part, columns, block in self.blocks():
            counts[columns] += np.asarray((block > 0)[used[part]].sum(axis=0)).ravel()
        return counts

    def read(self, columns: Ints) -> Any:
        """The given columns, in rising order, as an array or a CSC matrix in memory."""
        if isinstance(self.matrix, np.ndarray):
            return np.asarray(self.matrix)[:, columns]
        if self.format == "csc" or sparse.issparse(self.matrix):
            return self._block(slice(None), columns).tocsc()
        parts = [block[:, columns - columns[0]] for *_, block in self.blocks(columns[0], columns[-1] + 1)]
        return np.concatenate(parts) if self.format == "dense" else sparse.vstack(parts).tocsc()

    def take(self, rows: Ints, columns: Ints) -> Floats:
        """A dense array of taxa × samples, with the taxa in any order."""
        rising, places = np.unique(columns, return_inverse=True)
        if not len(rising):
            return np.empty((0, len(rows)))
        values = next(self.chunks(rows, rising, len(rising)))
        return values if np.array_equal(rising, columns) else values[places]

    def chunks(self, rows: Ints, columns: Ints, size: int, stored: Ints | None = None) -> Iterator[Floats]:
        """Dense taxa × samples arrays of `size` taxa. `stored` estimates each one's non-zero cells."""
        cells = np.full(len(columns), self.n) if stored is None or self.format == "dense" else stored
        starts = np.arange(0, len(columns), size)
        is_all_samples = np.array_equal(rows, np.arange(self.n))
        # Read whole chunks together, in batches of about `_BLOCK_CELLS` cells.
        batch_of_chunk = np.add.reduceat(cells, starts).cumsum() // _BLOCK_CELLS
        batch_starts = starts[1:][np.diff(batch_of_chunk) > 0]
        for group in np.split(columns, batch_starts):
            block = self.read(group)
            for start in range(0, len(group), size):
                part = block[:, start : start + size].T
                part = part.toarray() if sparse.issparse(part) else part
                yield np.ascontiguousarray(part if is_all_samples else part.take(rows, axis=1), dtype=float)
