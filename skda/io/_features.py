"""A feature table as it was read, before it is oriented as samples × taxa."""

from dataclasses import dataclass, field

import numpy as np
from anndata import AnnData

from skda.io._layouts import Orientation


@dataclass
class FeatureTable:
    """`data` has its rows and columns as in the file until it is oriented.

    `corner` is a sheet's first header cell. `declared_metadata` are the names that the user or the layout
    gave as sample information, and `skipped` the rows and columns that were passed over.
    """

    data: AnnData
    format: str
    orientation: Orientation | None
    corner: str = ""
    separator: str | None = None
    skipped: tuple[list[str], list[str]] = ([], [])
    declared_metadata: set[str] = field(default_factory=set)

    def keep(self, samples: np.ndarray | None = None, taxa: np.ndarray | None = None) -> None:
        """Apply boolean masks. A sheet's values move within their own memory, as a copy would double it."""
        data = self.data
        rows = np.ones(data.n_obs, dtype=bool) if samples is None else samples
        columns = np.ones(data.n_vars, dtype=bool) if taxa is None else taxa
        if rows.all() and columns.all():
            return
        if self.format == "h5ad" or not isinstance(data.X, np.ndarray):
            self.data = data[rows, columns].copy()
        else:
            self.data = AnnData(_compacted(data.X, rows, columns), data.obs[rows], data.var[columns])


def _compacted(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if not values.flags.c_contiguous:
        return _compacted(values.T, columns, rows).T
    kept = values.reshape(-1)[: rows.sum() * columns.sum()].reshape(rows.sum(), columns.sum())
    for k, row in enumerate(np.flatnonzero(rows)):
        kept[k] = values[row, columns]
    return kept
