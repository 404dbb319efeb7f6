"""What a row's or a column's name says about it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import is_number
from skda._inputs.table.lineage import LINEAGE_COLUMNS, RANK_OF_COLUMN, is_lineage

_PUNCTUATION = re.compile(r"[\W_]")
SAMPLE_HEADER = re.compile(r"#?\s*samples?([ _.-]?(id|name)s?)?", re.IGNORECASE)
TAXON_HEADER = re.compile(
    r"#?\s*(otu|asv|feature|taxon|taxa|taxonomy|clade|species|genus|pathway|gene family)s?"
    r"([ _.-]?(id|name))?",
    re.IGNORECASE,
)
TAXONOMY_COLUMNS = {*LINEAGE_COLUMNS, *RANK_OF_COLUMN}
ANNOTATIONS = TAXONOMY_COLUMNS | {
    *("ncbi_tax_id", "clade_taxid", "additional_species", "taxonomy_id", "taxid", "tax_id"),
    *("confidence", "sequence", "clade", "subspecies", "species group", "species subgroup"),
}
TAXON_ID = re.compile(r"(z?otu|asv)[ _.-]?\d.*|[ACGTN]{20,}|[0-9a-f]{32}", re.IGNORECASE)
METADATA_NAME = re.compile(
    r"age|bmi|ph|sex|gender|group|case|batch|cage|dose|weight|height|date|time(.?point)?|visit"
    r"|subclass|(day|week|month|year)s?|(subject|patient)(.?id)?|(read.?|seq(uencing)?.?)?depth|library.?size",
    re.IGNORECASE,
)
_OTHER_TAXON = re.compile(
    r"^((?i:un(assigned|classified|known|mapped))|Others?$)|(?i:spike)|[;|].*[;|]"
    r"|^[A-Z]\w*(bacter(ia|ium|oides)?|coccus|aceae|iales|ella)\b"
)
TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average)([ _]?(reads|counts?))?:?", re.IGNORECASE)


def names_ids(cell: str) -> bool:
    """Whether a header cell is a usual name for a column of IDs."""
    return cell.lower() in ("id", "#id", "tax_id", "taxid") or bool(
        SAMPLE_HEADER.fullmatch(cell) or TAXON_HEADER.fullmatch(cell)
    )


def names_taxon_ids(cell: str) -> bool:
    """Whether a header cell is a usual name for taxa's IDs, such as `OTU_ID`, and not for a rank."""
    return bool(TAXON_HEADER.fullmatch(cell)) and cell.lower() not in ANNOTATIONS


def is_mothur_header(cells: Sequence[str]) -> bool:
    return bool(re.fullmatch(r"label,group,num\w+", ",".join(cells[:3]).lower()))


def plain_name(name: str) -> str:
    """A column's name without the case and punctuation that R and people change."""
    return _PUNCTUATION.sub("", name.casefold()) or name


def is_text(cells: Iterable[str]) -> bool:
    """Whether cells hold words or dates, and no number."""
    has_words = False
    for cell in map(str.strip, cells):
        if is_number(cell):
            return False
        has_words = has_words or not is_missing_number(cell)
    return has_words


def are_taxa(ids: pd.Index) -> bool:
    ids = ids[:: len(ids) // 1000 + 1].drop("Unassigned", errors="ignore")
    return sum(is_lineage(name) or bool(TAXON_ID.fullmatch(name)) for name in ids) > len(ids) / 2


def are_metadata(names: Sequence[str], beside_text: bool) -> np.ndarray:
    """Which of a table's IDs name sample metadata: the usual names, and those around a run of lineages.

    QIIME 2's bar plots put metadata after the lineages. Where a table is known to hold metadata, because
    some are text, a run of IDs such as `ASV1` counts too.
    """
    has_usual_name = np.array([bool(METADATA_NAME.fullmatch(name)) for name in names], dtype=bool)
    run = [
        j for j, name in enumerate(names) if is_lineage(name) or (beside_text and TAXON_ID.fullmatch(name))
    ]
    if not run:
        return has_usual_name
    others = np.array([not (_OTHER_TAXON.search(name) or TAXON_ID.fullmatch(name)) for name in names])
    others[run] = False
    is_whole = all(re.match(r"[dk]__|D_0__|.*[;|]", names[j]) for j in run)
    is_most = len(run) > (others & ~has_usual_name).sum()
    is_unbroken = not others[run[0] : run[-1]].any()
    is_bar_plot = is_whole and not others[: max(run[-1], 2)].any()
    return (
        has_usual_name | others if is_bar_plot or (is_most and (is_whole or is_unbroken)) else has_usual_name
    )
