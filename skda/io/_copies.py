"""Rows and columns of a table that repeat a column of the metadata.

A similar name is not enough: `X13` may be a taxon and `X13.` a measurement. The values decide.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from skda._inputs.metadata.numbers import is_number
from skda._messages import listed
from skda.io._features import FeatureTable
from skda.io._ids import partners
from skda.io._names import ANNOTATIONS, METADATA_NAME, SAMPLE_HEADER, plain_name
from skda.io._record import Record

COPIES = "the table's own copies of metadata columns"


class Namesakes:
    """Finds the metadata's columns by a name that may differ in case and punctuation."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        may_hold_ids = [j == 0 or bool(SAMPLE_HEADER.fullmatch(name)) for j, name in enumerate(cells)]
        ids = set(map(plain_name, cells.loc[:, may_hold_ids].to_numpy().ravel()))
        self.names = set(map(plain_name, cells)) - ids

    def __contains__(self, name: str) -> bool:
        return bool(self.names) and plain_name(name) in self.names and name.lower() not in ANNOTATIONS

    def is_no_taxon(self, name: str, cells: Sequence[str]) -> bool:
        """Whether a namesake's cells cannot be abundances. One that could be is left to `drop_copies`."""
        filled = set(filter(None, map(str.strip, cells)))
        if METADATA_NAME.fullmatch(name) or not all(
            is_number(cell) and cell[0] not in "-−" for cell in filled
        ):
            return True
        if all(map(str.strip, cells)):
            return False
        # Its gaps are zeros if it is a taxon, and missing values if it is a copy.
        known = _numbers(_columns_named(self.cells, name)).ravel()
        return bool(np.isin(_numbers(pd.DataFrame(list(filled))), known).all())


def drop_copies(table: FeatureTable, metadata: pd.DataFrame, named: Namesakes, record: Record) -> None:
    """Leave out the oriented table's columns that hold a metadata column's numbers, sample by sample."""
    taxa = table.data.var_names
    suspects = [j for j, name in enumerate(taxa) if name in named]
    if not suspects or not (pairs := partners(table.data.obs_names, metadata.index)):
        return
    rows = table.data.obs_names.get_indexer(list(pairs))
    values = table.data.X[:, suspects][rows]
    values = values.toarray() if sparse.issparse(values) else values
    metadata = metadata.loc[list(pairs.values())].assign(**{str(metadata.index.name): list(pairs.values())})
    is_copy = np.zeros(len(taxa), bool)
    for j, own in zip(suspects, values.T, strict=True):
        given = _numbers(_columns_named(metadata, taxa[j]))
        is_copy[j] = any(_agree(own, column) for column in given.T)
    if others := [taxa[j] for j in suspects if not is_copy[j]]:
        record.warn(
            f"Read as taxa, since the metadata's columns of a like name hold other values: {listed(others)}."
        )
    record.leave_out("table_columns", taxa[is_copy], COPIES)
    table.keep(taxa=~is_copy)


def _agree(own: np.ndarray, given: np.ndarray) -> bool:
    """Whether most values are equal, as a copy may be rounded or corrected. Shared zeros are no evidence."""
    telling = ~np.isnan(given) & ((own != 0) | (given != 0))
    return bool(np.isclose(own, given, rtol=0.01)[telling].sum() > telling.sum() / 2)


def _columns_named(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    return cells.loc[:, [plain_name(column) == plain_name(name) for column in cells]]


def _numbers(cells: pd.DataFrame) -> np.ndarray:
    """Text as numbers with either decimal mark, or NaN."""
    text = pd.Series([cell.replace(",", ".") for cell in cells.to_numpy().ravel()], dtype=object)
    return pd.to_numeric(text, errors="coerce").to_numpy(dtype=float).reshape(cells.shape)
