"""A samples × taxa table, dense, sparse or on disk, read a block at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData, Raw
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from skda._arrays import Floats, Ints
from skda._inputs.frames import as_pandas, is_foreign_frame
from skda._inputs.table.cells import BlockSummary, nonzero_cells, side_by_side, sum_by_taxon, summarise_block
from skda._inputs.table.detection import VALUES_COMPARED
from skda._inputs.table.nesting import SAMPLES_COMPARED, one_rank
from skda._messages import check_unique, listed
from skda._spelling import option
from skda._threads import map_in_threads

_BLOCK_CELLS = 4_000_000
#: The log of half a billion reads.
_LARGEST_LOG = 20
#: A pass over an array takes blocks this many times smaller, since each thread makes several copies of one.
_DENSE_PARTS = 4
#: A dense block's non-zero cells are kept beside it if their values take at most this share of its memory.
_MOST_KEPT = 0.2
_Result = TypeVar("_Result")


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

    `samples` is None, and `named` false, for a bare matrix. One pass, in `n_jobs` threads, finds each
    sample's `totals` over all taxa, its number of positive values `n_detected`, the `smallest` of those,
    the sum of their square `roots`, and whether each `is_whole`.
    """

    def __init__(self, X: Any, layer: str | None = None, n_jobs: int | None = 1) -> None:
        self.n_jobs = n_jobs
        matrix, self.samples, taxa = _unwrapped(X, layer)
        self.named = taxa is not None
        self.taxa = pd.Index([f"x{j}" for j in range(matrix.shape[1])]) if taxa is None else taxa
        self.matrix, self.format = _sliceable(matrix)
        # A frame's values are usually stored column by column.
        self._is_fortran = isinstance(self.matrix, np.ndarray) and np.isfortran(self.matrix)
        self.n = matrix.shape[0]
        if 0 in matrix.shape:
            raise ValueError(f"The table is empty: it has {self.n} samples and {len(self.taxa)} taxa.")
        check_unique(self.taxa, "taxon names")
        if self.samples is not None:
            check_unique(self.samples, "sample IDs in the table")
        self._summarise()
        if isinstance(X, AnnData) and "log1p" in X.uns and self._is_logged(X.uns["log1p"].get("base")):
            place = "X" if layer is None else f"The layer {layer!r}"
            raw = "" if X.raw is None else " If `raw` has them, pass `adata.raw.to_adata()`."
            raise ValueError(
                f"{place} holds logged values (uns['log1p'] is set). "
                f"Name the layer of counts with {option('layer')}, or put them back in X.{raw}"
            )

    def _summarise(self) -> None:
        names = pd.RangeIndex(self.n) if self.samples is None else self.samples
        # Later sums over a dense table of mostly zeros are far quicker from its other cells, by block.
        self._kept_cells: dict[tuple[int, int], sparse.csr_array] = {}

        def summarise(rows: slice, columns: slice) -> BlockSummary:
            cells = self._cells(rows, columns)
            check_abundances(cells, names[rows], self.taxa[columns])
            is_array = isinstance(self.matrix, np.ndarray)
            if is_array and cells.data.nbytes <= _MOST_KEPT * self._block(rows, columns).nbytes:
                self._kept_cells[rows.start, columns.start] = cells
            return summarise_block(cells)

        self.is_whole = np.ones(self.n, bool)
        self.totals = np.zeros(self.n)
        self.n_detected = np.zeros(self.n, np.int64)
        self.smallest = np.full(self.n, np.inf)
        self.roots = np.zeros(self.n)
        self._taxon_sums = np.zeros((2, len(self.taxa)))
        for rows, columns, block in self._map_blocks(summarise):
            self.is_whole[rows] &= block.is_whole
            self.totals[rows] += block.totals
            self.n_detected[rows] += block.n_detected
            self.smallest[rows] = np.minimum(self.smallest[rows], block.smallest)
            self.roots[rows] += block.roots
            self._taxon_sums[:, columns] += block.taxon_sums
        self.integer = bool(self.is_whole.all())

    def _cells(self, rows: slice, columns: slice) -> sparse.csr_array:
        kept = self._kept_cells.get((rows.start, columns.start))
        return nonzero_cells(self._block(rows, columns)) if kept is None else kept

    def _map_blocks(self, work: Callable[[slice, slice], _Result]) -> Iterator[tuple[slice, slice, _Result]]:
        """Each block's rows and columns, and what `work` makes of them in a thread."""
        size = _BLOCK_CELLS // _DENSE_PARTS if isinstance(self.matrix, np.ndarray) else _BLOCK_CELLS
        bounds = list(self._bounds(0, len(self.taxa), self._is_fortran or self.format == "csc", size))
        return map_in_threads(lambda block: (*block, work(*block)), bounds, self.n_jobs)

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
        last = len(self.taxa) if last is None else last
        for rows, columns in self._bounds(first, last, self.format == "csc", _BLOCK_CELLS):
            yield rows, columns, self._block(rows, columns)

    def _bounds(self, first: int, last: int, by_column: bool, size: int) -> Iterator[tuple[slice, slice]]:
        if by_column:
            step = max(1, size // self.n)
            for start in range(first, last, step):
                yield slice(None), slice(start, min(start + step, last))
        else:
            step = max(1, size // len(self.taxa))
            for start in range(0, self.n, step):
                yield slice(start, min(start + step, self.n)), slice(first, last)

    def sums(self, members: Floats, weights: Floats) -> Floats:
        """In how many of each group's `members` each taxon is found, and its sum with the group's `weights`.

        Both are groups × samples, and the result is 2 × groups × taxa.
        """

        def of_block(rows: slice, columns: slice) -> Floats:
            return sum_by_taxon(self._cells(rows, columns), members[:, rows], weights[:, rows])

        sums = np.zeros((2, len(weights), len(self.taxa)))
        for _, columns, part in self._map_blocks(of_block):
            sums[..., columns] += part
        return sums

    @cached_property
    def few_smallest(self) -> Floats:
        """Each sample's smallest positive values in rising order, and infinity for those that it lacks."""

        def few_of(values: Floats) -> Floats:
            return np.sort(values, axis=1)[:, :VALUES_COMPARED].copy()

        def of_block(rows: slice, columns: slice) -> Floats:
            return few_of(side_by_side(self._cells(rows, columns), VALUES_COMPARED))

        found = np.full((self.n, VALUES_COMPARED), np.inf)
        for rows, _, part in self._map_blocks(of_block):
            found[rows] = few_of(np.hstack([found[rows], part]))
        return found

    def taxon_sums(self, rows: Ints) -> Floats:
        """In how many of `rows` each taxon is found, and its total in them: 2 × taxa."""
        used = np.zeros((1, self.n))
        used[0, rows] = 1
        if not self.n_detected[used[0] == 0].any():
            return self._taxon_sums.copy()
        is_in_memory = isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix)
        if is_in_memory and len(rows) * len(self.taxa) <= _BLOCK_CELLS:  # as for each of many cohorts
            return summarise_block(nonzero_cells(self.matrix[used[0] > 0])).taxon_sums
        return self.sums(used, used)[:, 0]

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
        # Read whole chunks together, in batches of about `_BLOCK_CELLS` cells, unless one alone is as quick.
        batch_of_chunk = np.add.reduceat(cells, starts).cumsum() // _BLOCK_CELLS
        batch_starts = starts[1:][self._is_fortran | (np.diff(batch_of_chunk) > 0)]
        for group in np.split(columns, batch_starts):
            block = self.read(group)
            for start in range(0, len(group), size):
                part = block[:, start : start + size].T
                part = part.toarray() if sparse.issparse(part) else part
                yield np.ascontiguousarray(part if is_all_samples else part.take(rows, axis=1), dtype=float)
