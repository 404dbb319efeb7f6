"""How each tool lays out its table in a sheet."""

import re
from typing import Literal, NamedTuple

from skda._inputs.sheet.numerals import is_number
from skda._inputs.table.lineage import RANK_OF_COLUMN, RANK_OF_LETTER
from skda._messages import listed
from skda.io._files import ReadError
from skda.io._names import names_ids
from skda.io._record import Record
from skda.io._sheet import ONE_COLUMN, Sheet

Orientation = Literal["samples_as_rows", "samples_as_columns"]
_METAPHLAN_2 = re.compile(r"Metaphlan\d?_Analysis", re.IGNORECASE)


class Layout(NamedTuple):
    """A sheet with IDs in its first column, and what its format says about it."""

    sheet: Sheet
    format: str
    orientation: Orientation | None = "samples_as_columns"


def find_layout(sheet: Sheet, stem: str, record: Record) -> Layout:
    """Recognise the tool that wrote ``sheet``. A file of one unnamed sample calls it ``stem``."""
    header = sheet.header
    corner = header[0].lstrip("# ").lower()
    if len(header) == 1:
        raise ReadError(ONE_COLUMN)
    if not sheet.head:
        raise ReadError("There are no rows of data below the header.")
    if [name.lower() for name in header[:3]] == ["label", "group", "numotus"]:
        return Layout(_mothur(sheet, record), "mothur", "samples_as_rows")
    if header[:3] == ["name", "taxonomy_id", "taxonomy_lvl"]:
        return Layout(_bracken(sheet, stem, record), "bracken")
    if corner == "clade_name" or any(map(_METAPHLAN_2.fullmatch, [header[1], *sheet.top_of(1)])):
        own = [
            j for j, name in enumerate(header) if name == "relative_abundance" or _METAPHLAN_2.fullmatch(name)
        ]
        return Layout(sheet.columns([0, *own], [header[0], stem]) if len(own) == 1 else sheet, "metaphlan")
    if corner in ("pathway", "gene family") or re.match("(pathway|gene family) humann", corner):
        return Layout(sheet, "humann")
    if corner == "otu id" and header[0].startswith("#"):
        return Layout(sheet, "biom_tsv")
    if all(re.fullmatch("[ACGTN]{20,}", name) for name in header[1:]):
        return Layout(sheet, "dada2", "samples_as_rows")
    return Layout(_ids_first(sheet), {None: "xlsx", "\t": "tsv"}.get(sheet.page.separator, "csv"), None)


def _mothur(sheet: Sheet, record: Record) -> Sheet:
    first = sheet.head[0].cells
    labels = list(dict.fromkeys(row.cells[0] for row in sheet.rows()))
    record.leave_out("mothur_labels", labels[1:], f"the OTU definitions after {first[0]!r}")
    sheet = sheet.where(lambda row: row.cells[0] == first[0])
    return sheet.columns([1, *(j for j in range(3, len(first)) if any(sheet.top_of(j)))])


def _bracken(sheet: Sheet, stem: str, record: Record) -> Sheet:
    levels = {row.cells[2] for row in sheet.rows()}
    if len(levels) > 1:
        raise ReadError(f"It mixes the ranks {listed(sorted(levels))}. Combine Bracken outputs of one rank.")
    counts = {j: name.removesuffix("_num") for j, name in enumerate(sheet.header) if name.endswith("_num")}
    counts |= {j: stem for j, name in enumerate(sheet.header) if name == "new_est_reads"}
    record.notes.append("Read Bracken's estimated read counts, not its fractions.")
    ranks = [RANK_OF_LETTER[level.lower()] for level in levels if level.lower() in RANK_OF_LETTER]
    return sheet.columns(
        [0, 1, *[0] * len(ranks), *counts], ["name", "taxonomy_id", *ranks, *counts.values()]
    )


def _ids_first(sheet: Sheet) -> Sheet:
    """Drop the row numbers that R and pandas put before the IDs, and refuse IDs that stand elsewhere."""
    first = sheet.top_of(0)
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
    return sheet.columns(range(1, len(sheet.header))) if numbered and is_id else sheet
