"""The file of a scan's variables, such as metabolites or genotypes.

It is opened, matched to the samples and typed as metadata is. It may be far wider, so variables
that hold only numbers are converted as a table's abundances are, and an h5ad file stays on disk.
"""

from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import is_list_like

from skda._arrays import Bools, Floats
from skda._design.model.terms import find_column
from skda._inputs.metadata.columns import refuse_not_detected
from skda._inputs.metadata.labels import label
from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import Marks, is_number
from skda._messages import check_unique, listed
from skda.io._columns import Conventions, typed_columns
from skda.io._containers import backed_h5ad
from skda.io._files import ReadError
from skda.io._ids import find_id_column, partners
from skda.io._input import File, Input
from skda.io._matrix import CHUNK_CELLS
from skda.io._names import SAMPLE_HEADER
from skda.io._numbers import to_numbers
from skda.io._record import Record
from skda.io._sheet import Sheet


def read_variables(
    file: File,
    samples: pd.Index,
    conventions: Conventions,
    encoding: str = "utf-8",
    id_column: str | None = None,
) -> pd.DataFrame | AnnData:
    """Samples × variables, under the IDs that `samples` have. A text file has them along either axis."""
    source = Input(file, "variables", encoding, None, Record())
    with source.blamed():
        if source.path.suffix == ".h5ad" and source.path.is_file():
            return _read_h5ad(source, samples, conventions)
        sheet = source.sheet_about(samples).where(lambda row: not row.is_comment)
        return _read_sheet(_ids_first(sheet, samples, id_column), samples, conventions)


def _read_h5ad(source: Input, samples: pd.Index, conventions: Conventions) -> AnnData:
    adata = backed_h5ad(source.path)
    sample_of = {name: sample for sample, name in _matched(samples, adata.obs_names).items()}
    adata.obs_names = [sample_of.get(name, name) for name in adata.obs_names]
    # The values are not loaded here, so the scan removes the codes from each block that it reads.
    adata.uns["skda_read"] = {"missing": _numeric_codes(conventions)}
    return adata


def _matched(samples: pd.Index, ids: Collection[str]) -> dict[str, str]:
    pairs = partners(samples, ids)
    check_unique(pairs.values(), "rows for the table's samples")
    return pairs


def _codes(conventions: Conventions) -> list[str]:
    """The user's codes for a missing value in any column. Those for named columns are the metadata's."""
    codes = conventions.missing
    if codes is None or isinstance(codes, Mapping):
        return []
    return [label(code).strip() for code in (codes if is_list_like(codes) else [codes])]


def _numeric_codes(conventions: Conventions) -> list[float]:
    numbers = pd.to_numeric(pd.Series(_codes(conventions), dtype=object), errors="coerce")
    return numbers.dropna().tolist()


def _ids_first(sheet: Sheet, samples: pd.Index, id_column: str | None) -> Sheet:
    """Move the column of sample IDs to the front, unless the samples are in the header."""
    if id_column is not None and (named := find_column(id_column, sheet.header)) is not None:
        position = sheet.header.index(named)
    else:
        candidates = [0, *(j for j in range(1, len(sheet.header)) if _may_hold_ids(sheet, j))]
        if len(candidates) == 1 or len(partners(samples, sheet.header[1:])) > len(samples) / 2:
            return sheet
        position = candidates[find_id_column(sheet.columns(candidates).frame(), [samples, samples])]
    if position == 0:
        return sheet
    others = [j for j, name in enumerate(sheet.header) if name and j != position]
    return sheet.columns([position, *others])


def _may_hold_ids(sheet: Sheet, column: int) -> bool:
    """Whether it is named for IDs, or starts with words that all differ."""
    if SAMPLE_HEADER.fullmatch(sheet.header[column]):
        return True
    if any(is_number(row.cells[column]) for row in sheet.head):
        return False
    return len(set(sheet.top_of(column))) == len(sheet.head)


def _read_sheet(sheet: Sheet, samples: pd.Index, conventions: Conventions) -> pd.DataFrame:
    header = pd.Index(sheet.header[1:])
    check_unique(header, "IDs in the header")
    marks = Marks()
    ids, numbers, is_word = _read_numbers(sheet, conventions, marks, ".")
    if marks.decimal_mark("The table", sheet.page.separator, conventions.decimal) == "," and marks.open:
        ids, numbers, is_word = _read_numbers(sheet, conventions, marks, ",")
    check_unique(ids, "IDs in the first column")

    in_rows = len(partners(samples, ids))
    in_header = len(partners(samples, header))
    if in_rows == in_header:
        raise ReadError(
            f"Either its rows ({listed(ids, 3)}) or its columns ({listed(header, 3)}), but not "
            f"both, must be named as the samples are ({listed(samples, 3)})."
        )
    is_transposed = in_header > in_rows
    sample_ids, names = (header, ids) if is_transposed else (ids, header)
    if is_transposed:
        numbers = numbers.T
        is_word = is_word.T
    pairs = _matched(samples, sample_ids)
    rows = sample_ids.get_indexer(list(pairs.values()))
    frame = pd.DataFrame(numbers[rows], list(pairs), names, copy=False)

    with_words = names[is_word[rows].any(axis=0)]
    if with_words.empty:
        return frame
    text = _read_text(sheet, set(with_words), is_transposed).iloc[rows].set_axis(frame.index)
    typed = typed_columns(text, conventions, sheet.page.separator, {}, Record())
    return pd.concat([frame.drop(columns=with_words), typed], axis=1)[names]


def _read_numbers(
    sheet: Sheet, conventions: Conventions, marks: Marks, mark: str
) -> tuple[pd.Index, Floats, Bools]:
    """The first column, the numbers of the others, and which of their cells hold a word instead."""
    codes = _codes(conventions)
    numeric_codes = _numeric_codes(conventions)
    width = len(sheet.header) - 1
    rows = (row.cells for row in sheet.rows())
    ids: list[str] = []
    blocks = [np.empty((0, width))]
    word_blocks: list[Bools] = [np.empty((0, width), bool)]
    while chunk := list(islice(rows, CHUNK_CELLS // len(sheet.header) + 1)):
        numbers, others = to_numbers([cells[1:] for cells in chunk], marks, mark)
        others.difference_update(codes)
        refuse_not_detected("It", others)
        is_word = np.zeros(numbers.shape, bool)
        if words := {cell for cell in others if not is_missing_number(cell)}:
            for i, j in np.argwhere(np.isnan(numbers)).tolist():
                is_word[i, j] = chunk[i][j + 1].strip() in words
        if numeric_codes:
            numbers = np.where(np.isin(numbers, numeric_codes), np.nan, numbers)
        ids += (cells[0].strip() for cells in chunk)
        blocks.append(numbers)
        word_blocks.append(is_word)
    return pd.Index(ids), np.concatenate(blocks), np.concatenate(word_blocks)


def _read_text(sheet: Sheet, names: set[str], is_transposed: bool) -> pd.DataFrame:
    """The cells of the named variables, with a row for each sample of the file."""
    if not is_transposed:
        return sheet.columns([j for j, name in enumerate(sheet.header) if j and name in names]).frame()
    cells = sheet.where(lambda row: row.cells[0].strip() in names).frame()
    return cells.iloc[:, 1:].set_axis(list(cells.iloc[:, 0])).T
