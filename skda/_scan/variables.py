"""The second table of a scan, in memory or on disk, read a block of variables at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._inputs.frames import as_pandas, is_foreign_frame
from skda._inputs.ids import explain_mismatch
from skda._inputs.metadata.columns import read_column, refuse_not_detected
from skda._inputs.table.values import matrix_of
from skda._messages import check_unique, listed

#: A table on disk is read this many cells at a time, since each read may have to pass over all of it.
_READ_CELLS = 2**24


class Variables:
    """`samples` are the IDs of the table of taxa, if it has any, and `n` is their number."""

    def __init__(self, data: Any, samples: pd.Index | None, n: int) -> None:
        #: By the position of each variable of two named levels, the reference and the other.
        self.levels: dict[int, tuple[str, str]] = {}
        #: By position, why a variable is neither numbers nor two levels. It is read as missing throughout.
        self.unreadable: dict[int, str] = {}
        #: The numbers that mean "missing", in a file whose reader left its values on disk.
        self.missing_codes = []
        if isinstance(data, AnnData):
            self.missing_codes = data.uns.get("skda_read", {}).get("missing", [])
        self.matrix, ids, names = self._unwrapped(data)
        if len(self.matrix.shape) != 2 or 0 in self.matrix.shape:
            raise ValueError(
                f"`variables` must be samples × variables, but has the shape {self.matrix.shape}."
            )
        self.names = pd.Index([f"v{j}" for j in range(self.matrix.shape[1])]) if names is None else names
        self.names = self.names.to_flat_index()
        check_unique(self.names, "names of variables")
        #: For each sample of the table of taxa, its row here, or -1.
        self.rows = _matching_rows(samples, n, ids, self.names, self.matrix.shape[0])

    def __len__(self) -> int:
        return len(self.names)

    def _unwrapped(self, data: Any) -> tuple[Any, pd.Index | None, pd.Index | None]:
        """The values, and the IDs of samples and variables that `data` has."""
        if isinstance(data, AnnData):
            return _by_column(matrix_of(data, None)), data.obs_names, data.var_names
        if is_foreign_frame(data):
            frame = as_pandas(data)
            return self._numbers(frame), None if frame.index.name is None else frame.index, frame.columns
        if isinstance(data, pd.DataFrame | pd.Series):
            frame = pd.DataFrame(data)
            return self._numbers(frame), frame.index, frame.columns
        if data is None or isinstance(data, str) or (isinstance(data, list) and all(map(np.isscalar, data))):
            raise ValueError(
                "`variables` must be a table with a row per sample and a column per variable. "
                "For columns of the metadata, pass `metadata[names]`."
            )
        matrix = data if hasattr(data, "shape") and hasattr(data, "dtype") else np.asarray(data)
        if len(matrix.shape) == 1:
            matrix = matrix[:, None]
        if matrix.dtype.kind not in "biuf" and len(matrix.shape) == 2:
            frame = pd.DataFrame(np.asarray(matrix)).add_prefix("v")
            return self._numbers(frame), None, frame.columns
        return _by_column(matrix), None, None

    def _numbers(self, frame: pd.DataFrame) -> np.ndarray:
        check_unique(frame.columns, "names of variables")
        if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
            values = frame.to_numpy()
            return values.astype(float) if values.dtype == object else values
        values = np.full(frame.shape, np.nan, order="F")
        is_numeric = np.array([kind.kind in "biuf" for kind in frame.dtypes], bool)
        values[:, is_numeric] = frame.loc[:, is_numeric].to_numpy(dtype=float, na_value=np.nan)
        for k in np.flatnonzero(~is_numeric):
            try:
                values[:, k] = self._from_text(frame.iloc[:, k], int(k))
            except (ValueError, TypeError) as error:
                self.unreadable[int(k)] = str(error)
        return values

    def _from_text(self, column: pd.Series, position: int) -> Floats:
        """The column as the metadata's would be read, with 0 and 1 for two levels."""
        values = read_column(column)
        if not isinstance(values, pd.Categorical):
            refuse_not_detected(f"Column {column.name!r}", column[np.isnan(values)])
            return values
        values = values.remove_unused_categories()
        levels = values.categories
        if len(levels) > 2:
            raise ValueError(f"Column {column.name!r} has the levels {listed(levels)}.")
        if len(levels) == 2:
            self.levels[position] = (levels[0], levels[1])
        return np.where(values.codes < 0, np.nan, values.codes)

    def measured(self) -> Bools:
        """Which of the table's samples have a value of any variable."""
        present = np.flatnonzero(self.rows >= 0)
        measured = np.zeros(len(self.rows), bool)
        for _, values in self.blocks(np.arange(len(self)), present, 256):
            measured[present] |= ~np.isnan(values).all(axis=0)
            if measured[present].all():
                break
        return measured

    def blocks(self, columns: Ints, samples: Ints, size: int) -> Iterator[tuple[Ints, Floats]]:
        """`size` of the rising `columns` at a time, with their values in `samples`: variables × samples."""
        in_memory = isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix)
        span = size if in_memory else size * max(1, _READ_CELLS // self.matrix.shape[0] // size)
        for first in range(0, len(columns), span):
            wanted = columns[first : first + span]
            stored = self._read(wanted)
            for start in range(0, len(wanted), size):
                values = stored[self.rows[samples], start : start + size]
                if len(self.missing_codes):
                    values = np.where(np.isin(values, self.missing_codes), np.nan, values)
                yield wanted[start : start + size], np.ascontiguousarray(values.T, dtype=float)

    def _read(self, columns: Ints) -> np.ndarray:
        first = int(columns[0])
        last = int(columns[-1])
        is_range = last - first == len(columns) - 1
        values = self.matrix[:, first : last + 1] if is_range else self.matrix[:, columns]
        if hasattr(values, "dask"):
            values = values.compute()
        if np.ma.isMaskedArray(values):
            return np.ma.filled(values.astype(float), np.nan)
        return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _by_column(matrix: Any) -> Any:
    return matrix.tocsc() if sparse.issparse(matrix) else matrix


def _matching_rows(
    samples: pd.Index | None, n: int, ids: pd.Index | None, names: pd.Index, size: int
) -> Ints:
    """By ID where both tables have IDs, and otherwise by position."""
    if samples is None or ids is None:
        if size != n:
            hint = " It seems to be transposed: pass samples × variables." if len(names) == n else ""
            raise ValueError(f"Inconsistent numbers of samples: `variables` has {size} and X has {n}.{hint}")
        return np.arange(n)
    check_unique(ids, "sample IDs in `variables`")
    rows = ids.get_indexer(samples)
    if names.isin(samples).sum() > max((rows >= 0).sum(), len(names) / 2):
        raise ValueError(
            f"`variables` seems to be transposed: its columns, such as {listed(names, 3)}, are the samples. "
            "Pass samples × variables, for example `variables.T`."
        )
    if (rows < 0).all():
        raise ValueError(explain_mismatch(samples, ids, None, "`variables`"))
    return rows
