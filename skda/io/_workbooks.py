"""Which worksheet holds the table, the metadata or the taxonomy."""

from collections.abc import Collection
from contextlib import suppress

from skda._inputs.metadata.numbers import is_number
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANK_OF_COLUMN
from skda._messages import listed
from skda._spelling import option
from skda.io._files import ReadError
from skda.io._ids import partners
from skda.io._rows import Page
from skda.io._sheet import Sheet, read_sheet


def visible(pages: list[Page], taken: str | None) -> list[Page]:
    """The pages that are neither hidden, empty nor called `taken`."""
    return [page for page in pages if not page.hidden and page.name != taken and any(page.rows())]


def _candidates(pages: list[Page], name: str | None, taken: str | None = None) -> list[Sheet]:
    """The sheet called `name`, or else the visible ones that have a header and rows, except `taken`."""
    if name is not None and pages[0].name:
        if not (named := [page for page in pages if page.name == name]):
            raise ReadError(f"It has no sheet {name!r}. Sheets: {listed((page.name for page in pages), 20)}.")
        return [read_sheet(named[0])]
    shown = visible(pages, taken)
    sheets = []
    if len(shown) > 1:
        for page in shown:
            with suppress(ReadError):
                sheet = read_sheet(page)
                if sheet.head:
                    sheets.append(sheet)
    return sheets or [read_sheet((shown or pages)[0])]


def _numbers_in(sheet: Sheet) -> int:
    """How many numbers its first rows hold, or 0 if words are more common."""
    columns = [j for j, name in enumerate(sheet.header) if j and name.lower() not in RANK_OF_COLUMN]
    cells = [cell for j in columns for cell in sheet.top_of(j) if cell]
    numbers = sum(map(is_number, cells))
    return numbers if numbers > len(cells) / 2 else 0


def has_taxonomy(sheet: Sheet) -> bool:
    names = {name.lower() for name in sheet.header[1:]}
    return bool(names.intersection(LINEAGE_COLUMNS)) or len(names.intersection(RANK_OF_COLUMN)) > 1


def table_sheet(pages: list[Page], name: str | None, taken: str | None) -> Sheet:
    """The first sheet of numbers, unless a later one of another layout has more."""
    if len(sheets := _candidates(pages, name, taken)) == 1:
        return sheets[0]
    first, *others = [sheet for sheet in sheets if _numbers_in(sheet)] or sheets[:1]
    if any(
        _numbers_in(other) > _numbers_in(first) and other.header[1:] != first.header[1:] for other in others
    ):
        names = listed((sheet.page.name for sheet in (first, *others)), 20)
        raise ReadError(f"Each of the sheets {names} could be the table. Choose one with {option('sheet')}.")
    return first


def metadata_sheet(pages: list[Page], name: str | None, taken: str | None, ids: Collection[str]) -> Sheet:
    """The first sheet that lists about as many of `ids` as any, and is no taxonomy or second table."""
    if len(sheets := _candidates(pages, name, taken)) == 1:
        return sheets[0]
    plausible = []
    for sheet in sheets:
        is_second_table = all(name in ids for name in sheet.header[1:])
        if not has_taxonomy(sheet) and not is_second_table:
            plausible.append(sheet)
    sheets = plausible or sheets
    matches = [len(partners({cell for row in sheet.head for cell in row.cells}, ids)) for sheet in sheets]
    return next(sheet for sheet, count in zip(sheets, matches, strict=True) if count >= max(matches) * 0.75)


def taxonomy_sheet(pages: list[Page]) -> Sheet:
    sheets = _candidates(pages, None)
    return next(filter(has_taxonomy, sheets), sheets[0])
