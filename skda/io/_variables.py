"""A sheet of many variables, such as metabolites or genotypes, for a scan."""

from collections.abc import Collection
from itertools import islice

import numpy as np
import pandas as pd

from skda._inputs.metadata.labels import label
from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import Marks
from skda._messages import check_unique, listed
from skda.io._files import ReadError
from skda.io._ids import partners
from skda.io._input import File, Input
from skda.io._matrix import CHUNK_CELLS, to_numbers
from skda.io._record import Record
from skda.io._sheet import Sheet


def read_variables(
    file: File, samples: Collection[str], *, decimal: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Samples × variables, for those of `samples` that the sheet has along either axis.

    Numbers are floats, with NaN for gaps. A variable that holds any word is left as text.
    """
    source = Input(file, "variables", encoding, None, Record())
    with source.blamed():
        sheet = source.sheet_about(pd.Index(samples))
        marks = Marks()
        ids, values, words = _read_cells(sheet, marks, ".")
        if marks.decimal_mark("The table", sheet.page.separator, decimal) == "," and marks.open:
            ids, values, words = _read_cells(sheet, marks, ",")
        frame = pd.DataFrame(values, ids, sheet.header[1:])
        check_unique(frame.index, "IDs in the first column")
        check_unique(frame.columns, "IDs in the header")
        in_rows, in_columns = (partners(samples, axis) for axis in frame.axes)
        if len(in_rows) == len(in_columns):
            raise ReadError(
                f"Either its rows ({listed(ids, 3)}) or its columns ({listed(frame.columns, 3)}), but not "
                f"both, must be named as the samples are ({listed(samples, 3)})."
            )
        text = pd.Series(words, dtype=object).unstack() if words else pd.DataFrame()
        if len(in_columns) > len(in_rows):
            frame = frame.T
            text = text.T
        text = text.reindex(frame.index).astype(object)
        text = text.where(text.notna(), frame[text.columns].map(label, na_action="ignore"))
        frame = frame.drop(columns=text.columns).join(text)[frame.columns]
        pairs = max(in_rows, in_columns, key=len)
        check_unique(pairs.values(), "rows for the table's samples")
        return frame.loc[list(pairs.values())].set_axis(list(pairs))


def _read_cells(sheet: Sheet, marks: Marks, mark: str) -> tuple[list[str], np.ndarray, dict]:
    """The rows' IDs, their numbers, and their words by row and column."""
    rows = (row.cells for row in sheet.rows() if not row.is_comment)
    ids: list[str] = []
    blocks = [np.empty((0, len(sheet.header) - 1))]
    words = {}
    while chunk := list(islice(rows, CHUNK_CELLS // len(sheet.header) + 1)):
        numbers, found = to_numbers([cells[1:] for cells in chunk], marks, mark)
        if labels := {word for word in found if not is_missing_number(word)}:
            for i, j in np.argwhere(np.isnan(numbers)).tolist():
                if (cell := chunk[i][j + 1].strip()) in labels:
                    words[chunk[i][0].strip(), sheet.header[j + 1]] = cell
        ids += (cells[0].strip() for cells in chunk)
        blocks.append(numbers)
    return ids, np.concatenate(blocks), words
