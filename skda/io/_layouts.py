"""How each tool lays out its table in a sheet."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.messages import check_unique, listed
from skda.io._columns import MISSING, storable
from skda.io._files import ReadError
from skda.io._numbers import is_number, parse_numbers
from skda.io._record import Record
from skda.io._sheet import Sheet, names_ids
from skda.pp._lineage import LINEAGE_COLUMNS, RANK_OF_COLUMN, RANK_OF_LETTER

Orientation = Literal["samples_as_rows", "samples_as_columns"]

TAXONOMY_COLUMNS = {*LINEAGE_COLUMNS, *RANK_OF_COLUMN}
_ANNOTATIONS = TAXONOMY_COLUMNS | {
    *("ncbi_tax_id", "clade_taxid", "additional_species", "taxonomy_id", "taxid", "tax_id"),
    *("confidence", "sequence"),
}
_TOTAL = re.compile(r"(grand )?(totals?|sum)([ _]?(reads|counts?))?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """A table with its rows and columns as in the file, and what its format says about them."""

    data: AnnData
    format: str
    orientation: Orientation | None
    corner: str = ""


def sheet_table(sheet: Sheet, stem: str, decimal: str | None, record: Record) -> Table:
    """Recognise the tool that wrote ``sheet``. A file of one unnamed sample calls it ``stem``."""
    corner = sheet.header[0].lstrip("# ").lower()
    orientation: Orientation | None = "samples_as_columns"
    if [name.lower() for name in sheet.header[:3]] == ["label", "group", "numotus"]:
        kind, orientation, sheet = "mothur", "samples_as_rows", _mothur(sheet, record)
    elif sheet.header[:3] == ["name", "taxonomy_id", "taxonomy_lvl"]:
        kind, sheet = "bracken", _bracken(sheet, stem, record)
    elif corner == "clade_name":
        kind, sheet = "metaphlan", _metaphlan(sheet, stem)
    elif corner in ("pathway", "gene family") or re.match("(pathway|gene family) humann", corner):
        kind, sheet = "humann", _unstratified(sheet, record)
    elif corner == "otu id" and sheet.header[0].startswith("#"):
        kind = "biom_tsv"
    elif all(re.fullmatch("[ACGTN]{20,}", name) for name in sheet.header[1:]):
        kind, orientation = "dada2", "samples_as_rows"
    else:
        kind, orientation = {None: "xlsx", "\t": "tsv"}.get(sheet.separator, "csv"), None
        sheet = _ids_first(sheet)
    return Table(_matrix(_without_totals(sheet, record), decimal, record), kind, orientation, sheet.header[0])


def _mothur(sheet: Sheet, record: Record) -> Sheet:
    labels = sheet.cells[:, 0]
    record.leave_out("mothur_labels", pd.unique(labels)[1:], f"the OTU definitions after {labels[0]!r}")
    sheet = sheet.rows(labels == labels[0])
    return sheet.columns([1, *(j for j in range(3, len(sheet.header)) if any(sheet.cells[:, j]))])


def _bracken(sheet: Sheet, stem: str, record: Record) -> Sheet:
    levels = set(sheet.column("taxonomy_lvl"))
    if len(levels) > 1:
        raise ReadError(f"It mixes the ranks {listed(sorted(levels))}. Combine Bracken outputs of one rank.")
    counts = [j for j, name in enumerate(sheet.header) if name.endswith("_num") or name == "new_est_reads"]
    samples = [
        stem if sheet.header[j] == "new_est_reads" else sheet.header[j].removesuffix("_num") for j in counts
    ]
    record.notes.append("Read Bracken's estimated read counts, not its fractions.")
    rank = RANK_OF_LETTER.get(levels.pop().lower())
    ranks = [rank] if rank else []
    sheet = sheet.columns([0, 1, *[0] * len(ranks), *counts])
    return replace(sheet, header=["name", "taxonomy_id", *ranks, *samples])


def _metaphlan(sheet: Sheet, stem: str) -> Sheet:
    if "relative_abundance" not in sheet.header:
        return sheet
    profile = sheet.columns([0, sheet.header.index("relative_abundance")])
    return replace(profile, header=[sheet.header[0], stem])


def _unstratified(sheet: Sheet, record: Record) -> Sheet:
    stratified = np.array(["|" in name for name in sheet.cells[:, 0]])
    if stratified.all():
        raise ReadError("It has only rows stratified by taxon. Give HUMAnN's full or unstratified table.")
    record.leave_out("stratified_rows", sheet.cells[stratified, 0], "rows that split a feature by taxon")
    return sheet.rows(~stratified)


def _ids_first(sheet: Sheet) -> Sheet:
    """Drop the row numbers that R and pandas put before the IDs, and refuse IDs that stand elsewhere."""
    first = list(sheet.cells[:, 0])
    named = [name for name in sheet.header[1:] if names_ids(name)]
    if names_ids(sheet.header[0]) or not named or not all(map(is_number, first)):
        return sheet
    if sheet.header[0]:
        raise ReadError(
            f"The IDs seem to be in column {named[0]!r}, but must come first. Move that column, "
            f"or rename {sheet.header[0]!r} to 'id' if it holds the IDs."
        )
    numbered = any(first == [str(start + i) for i in range(len(first))] for start in (0, 1))
    is_id = named[0] == sheet.header[1] and named[0].lower() not in RANK_OF_COLUMN
    return sheet.columns(list(range(1, len(sheet.header)))) if numbered and is_id else sheet


def _without_totals(sheet: Sheet, record: Record) -> Sheet:
    rows = np.array([bool(_TOTAL.fullmatch(name)) for name in sheet.cells[:, 0]])
    columns = [name for name in sheet.header[1:] if _TOTAL.fullmatch(name)]
    if not (rows.any() or columns):
        return sheet
    record.leave_out("totals", [*sheet.cells[rows, 0], *columns], "rows and columns of totals")
    return sheet.rows(~rows).columns([j for j, name in enumerate(sheet.header) if name not in columns])


def _matrix(sheet: Sheet, decimal: str | None, record: Record) -> AnnData:
    """Split a sheet into IDs, columns that describe each row, and numbers."""
    ids = sheet.cells[:, 0]
    if "" in ids:
        raise ReadError(
            f"Line {sheet.lines[ids == ''][0]} has no ID in its first cell. Name or remove the row."
        )
    check_unique(ids, "IDs in the first column")
    check_unique(sheet.header[1:], "IDs in the header")
    is_text = {j: _describes_rows(sheet.header[j], sheet.cells[:, j]) for j in range(1, len(sheet.header))}
    numeric = sheet.columns([j for j, text in is_text.items() if not text])
    if not numeric.cells.size:
        raise ReadError(
            "It has no column of numbers. Check that this is the feature table, not the metadata."
        )
    described = {sheet.header[j]: pd.Categorical(sheet.cells[:, j]) for j, text in is_text.items() if text}
    unknown = [name for name in described if name.lower() not in _ANNOTATIONS]
    record.leave_out("text_columns", unknown, "of the abundances the columns that hold only text")
    rows = storable(pd.DataFrame(described, index=list(ids)), record)
    return AnnData(_values(numeric, ids, decimal), obs=rows, var=pd.DataFrame(index=numeric.header))


def _describes_rows(name: str, cells: np.ndarray) -> bool:
    if name.lower() in _ANNOTATIONS:
        return True
    has_words = (not MISSING.fullmatch(cell) and re.search(r"[^\W\d]", cell) for cell in cells)
    return not any(map(is_number, cells)) and any(has_words)


def _values(sheet: Sheet, ids: np.ndarray, decimal: str | None) -> np.ndarray:
    codes, spellings = pd.factorize(sheet.cells.ravel())
    for code, text in enumerate(spellings):
        if not is_number(text):
            i, j = np.unravel_index(np.argmax(codes == code), sheet.cells.shape)
            found = f"{listed([text])}, which is not a number," if text else "an empty cell"
            raise ReadError(
                f"Line {sheet.lines[i]} ({listed([ids[i]])}) has {found} in column "
                f"{listed([sheet.header[j]])}. Every abundance must be a number; write 0 for absence."
            )
    return parse_numbers(spellings, sheet.separator, decimal, "The table")[codes].reshape(sheet.cells.shape)
