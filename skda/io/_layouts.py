"""How each tool lays out its table in a sheet."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from typing import Literal

import pandas as pd

from skda._inputs.metadata.numbers import is_number
from skda._inputs.table.lineage import RANK_OF_COLUMN, RANK_OF_LETTER, is_lineage
from skda._messages import listed
from skda._spelling import option
from skda.io._files import ReadError
from skda.io._ids import partners
from skda.io._names import (
    ANNOTATIONS,
    METADATA_NAME,
    SAMPLE_HEADER,
    TAXON_HEADER,
    TAXONOMY_COLUMNS,
    is_mothur_header,
    is_text,
    names_ids,
    names_taxon_ids,
)
from skda.io._record import Record
from skda.io._rows import Row
from skda.io._sheet import ONE_COLUMN, Sheet

Orientation = Literal["samples_as_rows", "samples_as_columns"]
_METAPHLAN_2 = re.compile(r"Metaphlan\d?_Analysis", re.IGNORECASE)
# In the order in which they are preferred. Those in the second group are no abundances.
_COVERM = ("Read Count", "Relative Abundance (%)", "TPM", "RPKM", "Trimmed Mean", "Mean", "Reads per base")
_COVERM_OTHERS = ("Covered Fraction", "Covered Bases", "Variance", "Length", "ANIr")


@dataclass(frozen=True)
class Layout:
    """A sheet with IDs in its first column, and what its format says about it.

    `above` has a column for each row above the header that describes the header's names. `before_ids`
    counts the columns that stood before the IDs, which are no taxa.
    """

    sheet: Sheet
    format: str
    orientation: Orientation | None = "samples_as_columns"
    above: pd.DataFrame = field(default_factory=pd.DataFrame)
    before_ids: int = 0


def find_layout(sheet: Sheet, stem: str, listed_in_metadata: Collection[str], record: Record) -> Layout:
    """Recognise the tool that wrote `sheet`. A file of one unnamed sample calls it `stem`."""
    sheet = _with_ids_from_the_end(_with_header(sheet, stem), listed_in_metadata)
    header = sheet.header
    corner = header[0].lstrip("# ").lower()
    if len(header) == 1:
        raise ReadError(ONE_COLUMN)
    if not sheet.head:
        raise ReadError("There are no rows of data below the header.")
    if is_mothur_header(header):
        return Layout(_mothur(sheet, record), "mothur", "samples_as_rows")
    if header[:3] == ["name", "taxonomy_id", "taxonomy_lvl"]:
        return Layout(_bracken(sheet, stem, record), "bracken")
    if corner == "clade_name" or any(map(_METAPHLAN_2.fullmatch, [header[1], *sheet.top_of(1)])):
        profiles = [
            j for j, name in enumerate(header) if name == "relative_abundance" or _METAPHLAN_2.fullmatch(name)
        ]
        if len(profiles) == 1:
            sheet = sheet.columns([0, *profiles], [header[0], stem])
        return Layout(sheet, "metaphlan")
    if re.fullmatch(r"(pathway|gene family|reaction)( humann.*)?", corner):
        if all(name.endswith("_Coverage") for name in header[1:]):
            record.warn(
                f"HUMAnN's coverages are no abundances. Test them with {option('normalization', 'none')}."
            )
        return Layout(sheet, "humann")
    if corner == "otu id" and header[0].startswith("#"):
        return Layout(sheet, "biom_tsv")
    if all(re.fullmatch("[ACGTN]{20,}", name) for name in header[1:]):
        return Layout(sheet, "dada2", "samples_as_rows")
    if corner in ("genome", "contig") or header[1].endswith(_COVERM[1]) or sheet.top_of(0)[0] == "unmapped":
        return Layout(_coverm(sheet, record), "coverm")
    if re.match(r"((tax_)?id,)?(species,genus|genus,family|family,order),", ",".join(header[:3]) + ","):
        return Layout(_emu(sheet), "emu")
    has_groups = len(set(header[1:])) <= len(header[1:]) / 2 and corner and not TAXON_HEADER.fullmatch(corner)
    if has_groups or (corner == "class" and len(set(header)) < len(header)) or sheet.top_of(0)[0] == "class":
        return _lefse(sheet)
    above = [cells for cells in sheet.above if len(cells) == len(header) > 2 and all(cells)]
    first_half = header[: len(header) // 2 + 1]
    j = next((j for j, name in enumerate(first_half) if SAMPLE_HEADER.fullmatch(name)), 0)
    if j and corner and not names_ids(header[0]) and is_text(sheet.top_of(j)):
        return replace(with_ids_in(sheet, j), orientation="samples_as_rows")
    if j := _later_ids(sheet):
        record.notes.append(f"Took the IDs from column {header[j]!r}.")
        layout = with_ids_in(sheet, j)
        return layout if all(is_text(sheet.top_of(k)) for k in range(1, j)) else replace(layout, before_ids=0)
    return Layout(_with_lineages(_without_row_numbers(sheet)), _kind(sheet), None, _described(header, above))


def _with_header(sheet: Sheet, stem: str) -> Sheet:
    """One sample's list of taxa and numbers may have no header, as Kraken's in MetaPhlAn's style has none."""
    first = sheet.header
    if len(first) != 2 or not first[0] or names_ids(first[0]) or not sheet.head:
        return sheet
    if not is_number(first[1]) and not is_lineage(first[0]):
        return sheet
    row = Row(sheet.head[0].line - 1, first)
    return replace(sheet, header=["taxon", stem], rows=lambda: chain([row], sheet.rows()))


def _kind(sheet: Sheet) -> str:
    return {None: sheet.page.format, "\t": "tsv"}.get(sheet.page.separator, "csv")


def with_ids_in(sheet: Sheet, column: int) -> Layout:
    """Move the column of IDs to the front. Row numbers, which have no name, are dropped.

    The columns before it are no abundances, unless no numbers follow it.
    """
    before = [j for j in range(column) if sheet.header[j]]
    others = [*before, *range(column + 1, len(sheet.header))]
    if sheet.header[column].lower() in RANK_OF_COLUMN:  # It is still a rank.
        others.insert(len(before), column)
    moved = sheet.columns([column, *others])
    are_last = all(is_text(sheet.top_of(j)) for j in range(column + 1, len(sheet.header)))
    return Layout(moved, _kind(sheet), None, before_ids=0 if are_last else len(before))


def _later_ids(sheet: Sheet) -> int:
    """The position of the IDs if ranks or descriptions stand before them, and otherwise 0."""
    header = sheet.header
    first = sheet.top_of(0)
    if names_ids(header[0]) and header[0].lower() not in TAXONOMY_COLUMNS:
        return 0
    if not header[0] and not all(map(str.isdecimal, first)):
        return 0
    if header[0].lower() in RANK_OF_COLUMN:
        for j, name in enumerate(header):
            if names_taxon_ids(name) and is_text(sheet.top_of(j)):
                return j
    after_taxonomy = False
    for j, name in enumerate(header):
        cells = sheet.top_of(j)
        is_named = names_taxon_ids(name) or (after_taxonomy and name.lower() in ("id", "#id"))
        if j and is_named and (after_taxonomy or is_text(cells)) and len(set(cells)) == len(cells):
            return j
        after_taxonomy = after_taxonomy or name.lower() in TAXONOMY_COLUMNS
        if j and name.lower() not in ANNOTATIONS and not is_text(cells):
            break
    # No name shows them. If the first column cannot tell the rows apart, one of the next must.
    texts = [k for k in range(1, j) if is_text(sheet.top_of(k))]
    is_rank = header[0].lower() in RANK_OF_COLUMN
    if not texts or not header[0] or not (is_rank or len(set(first)) < len(first)):
        return 0
    cells_of = sheet.columns([0, *texts], list(map(str, [0, *texts]))).frame()
    distinct = [int(k) for k, column in cells_of.items() if column.is_unique and column.all()]
    # A rank that happens to differ in every row is not preferred to a column that is no rank.
    return min(distinct, key=lambda k: k > 0 and header[k].lower() in ANNOTATIONS, default=0)


def _with_lineages(sheet: Sheet) -> Sheet:
    """A table that starts with ranks and has no IDs gets its lineages as IDs."""
    ranks = [j for j, name in enumerate(sheet.header) if name.lower() in RANK_OF_COLUMN]
    if len(ranks) < 2 or ranks[0] or len(set(ids := [row.cells[0] for row in sheet.rows()])) == len(ids):
        return sheet
    rows = sheet.rows
    return replace(
        sheet,
        header=["taxon", *sheet.header],
        rows=lambda: (
            Row(line, [";".join(cells[j].strip() for j in ranks), *cells]) for line, cells in rows()
        ),
    )


def _described(header: list[str], rows: Sequence[Sequence[str]]) -> pd.DataFrame:
    described = pd.DataFrame({cells[0]: cells[1:] for cells in rows}, header[1:])
    return described[~described.index.duplicated()]


def _mothur(sheet: Sheet, record: Record) -> Sheet:
    first = sheet.head[0].cells
    labels = list(dict.fromkeys(row.cells[0].strip() for row in sheet.rows()))
    record.leave_out("mothur_labels", labels[1:], f"the OTU definitions after {first[0]!r}")
    sheet = sheet.where(lambda row: row.cells[0].strip() == first[0])
    return sheet.columns([1, *(j for j in range(3, len(first)) if any(sheet.top_of(j)))])


def _bracken(sheet: Sheet, stem: str, record: Record) -> Sheet:
    levels = {row.cells[2].strip() for row in sheet.rows()}
    if len(levels) > 1:
        raise ReadError(f"It mixes the ranks {listed(sorted(levels))}. Combine Bracken outputs of one rank.")
    counts = {j: name.removesuffix("_num") for j, name in enumerate(sheet.header) if name.endswith("_num")}
    counts |= {j: stem for j, name in enumerate(sheet.header) if name == "new_est_reads"}
    record.notes.append("Read Bracken's estimated read counts, not its fractions.")
    columns = {"name": 0, "taxonomy_id": 1}
    if rank := RANK_OF_LETTER.get(min(levels).lower()):
        columns[rank] = 0
    return sheet.columns([*columns.values(), *counts], [*columns, *counts.values()])


def _coverm(sheet: Sheet, record: Record) -> Sheet:
    """CoverM writes a column for each sample and measure, and a row for the reads that met no genome."""
    unmapped = [row.cells[0] for row in sheet.rows() if row.cells[0].strip().lower() == "unmapped"]
    record.leave_out("unmapped", unmapped, "the reads that map to no genome")
    sheet = sheet.where(lambda row: row.cells[0].strip().lower() != "unmapped")
    columns: dict[str, dict[int, str]] = {}
    for j, name in enumerate(sheet.header):
        if measure := next((end for end in (*_COVERM, *_COVERM_OTHERS) if name.endswith(f" {end}")), None):
            columns.setdefault(measure, {})[j] = name.removesuffix(f" {measure}").rpartition("/")[2]
    if not columns:
        return sheet
    if (measure := next((name for name in _COVERM if name in columns), None)) is None:
        raise ReadError(
            f"It holds only {listed(columns)}. Run CoverM with the method count or relative_abundance."
        )
    record.notes.append(f"Read CoverM's {measure!r}.")
    return sheet.columns([0, *columns[measure]], [sheet.header[0], *columns[measure].values()])


def _emu(sheet: Sheet) -> Sheet:
    """Emu's first column may be a rank, which is empty in the row of unplaced reads."""
    if sheet.header[0] in RANK_OF_COLUMN:
        sheet = sheet.columns([0, *range(len(sheet.header))], ["id", *sheet.header])
    rows = sheet.rows
    return replace(
        sheet,
        rows=lambda: (Row(line, [cells[0].strip() or "unassigned", *cells[1:]]) for line, cells in rows()),
    )


def _lefse(sheet: Sheet) -> Layout:
    """LEfSe's first rows hold the groups. One of them may hold the samples' IDs, which are else numbered."""

    def describes_samples(row: Row) -> bool:
        name, *cells = row.cells
        return names_ids(name) or bool(METADATA_NAME.fullmatch(name)) or not any(map(is_number, cells))

    top = list(takewhile(describes_samples, sheet.head))
    rows = [sheet.header, *(list(row.cells) for row in top)]
    numbered = ["", *(f"sample{j}" for j in range(1, len(sheet.header)))]
    could_be_ids = (cells for cells in rows if names_ids(cells[0]) or not any(map(is_number, cells)))
    header = next((cells for cells in could_be_ids if len(set(cells)) == len(cells)), numbered)
    body = sheet.where(lambda row: not top or row.line > top[-1].line)
    sample_rows = [cells for cells in rows if cells is not header]
    return Layout(replace(body, header=header), "lefse", above=_described(header, sample_rows))


def _with_ids_from_the_end(sheet: Sheet, listed_in_metadata: Collection[str]) -> Sheet:
    """The last column holds the IDs if the first is one of abundances, as the metadata shows."""
    first = sheet.header[0]
    last = sheet.top_of(-1)
    if not first or names_ids(first) or is_text(sheet.top_of(0)):
        return sheet
    known = set(listed_in_metadata)
    names_samples = SAMPLE_HEADER.fullmatch(sheet.header[-1]) and known.issuperset(last)
    if names_samples or (partners([first], known) and not all(map(is_number, last))):
        return sheet.columns([len(sheet.header) - 1, *range(len(sheet.header) - 1)])
    return sheet


def _without_row_numbers(sheet: Sheet) -> Sheet:
    """Drop the row numbers that R and pandas put before the IDs, and refuse IDs that stand elsewhere."""
    header = sheet.header
    first = sheet.top_of(0)
    named = [name for name in header if names_ids(name)]
    if not named or named[0] == header[0] or not all(map(is_number, first)):
        return sheet
    if header[0] and header[1].lower() not in ANNOTATIONS:
        raise ReadError(
            f"The IDs seem to be in column {named[0]!r}, but {header[0]!r} comes first. "
            f"Name the one that holds them with {option('table_columns')}."
        )
    numbered = any(first == [str(start + i) for i in range(len(first))] for start in (0, 1))
    is_id = not header[0] and named[0] == header[1] and named[0].lower() not in RANK_OF_COLUMN
    return sheet.columns(range(1, len(header))) if numbered and is_id else sheet
