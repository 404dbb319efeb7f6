"""Lineage strings and rank columns become one table of ranks."""

import re
from collections.abc import Iterable

import pandas as pd

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
RANK_OF_LETTER = {rank[0]: rank for rank in RANKS} | {"d": "kingdom", "sk": "kingdom"}
RANK_OF_COLUMN = {rank: rank for rank in RANKS} | {"domain": "kingdom", "superkingdom": "kingdom"}
LINEAGE_COLUMNS = ("taxonomy", "taxon", "lineage", "consensus lineage", "consensuslineage")

# Greengenes, GTDB and MetaPhlAn write g__Name; SILVA 132 writes D_5__Name; mothur appends (confidence).
_LEVEL = re.compile(r"(?:(?P<letter>sk|[a-z])__|D_\d+__|__)?(?P<name>.*?)(?:\(\d+(?:\.\d+)?\))?", re.DOTALL)
_LINEAGE = re.compile(r"(sk|[dkpcofgs]|D_0)__|(Root|Bacteria|Archaea|Eukaryota|Fungi|Viruses)(\(\d+\))?[;|]")
_UNASSIGNED = {"", "na", "nan", "unassigned", "unclassified", "unknown"}


def check_rank(rank: str) -> None:
    """Raise a ValueError unless ``rank`` is one of the seven ranks."""
    if rank not in RANKS:
        raise ValueError(f"Unknown rank {rank!r}. Choose from: {', '.join(RANKS)}.")


def is_lineage(name: object) -> bool:
    """Whether an ID spells out a lineage."""
    return isinstance(name, str) and _LINEAGE.match(name) is not None


def split_lineage(lineage: str) -> dict[str, str]:
    """Map ranks to names, by prefix where a level has one and otherwise by position."""
    levels = [level.strip(" \"'") for level in re.split(r"[;|]", lineage)]
    if levels[0].lower() == "root":
        levels = levels[1:]
    ranks: dict[str, str] = {}
    for position, level in enumerate(levels):
        match = _LEVEL.fullmatch(level)
        assert match is not None
        by_position = RANKS[position] if position < len(RANKS) else None
        rank = RANK_OF_LETTER.get(match["letter"]) if match["letter"] else by_position
        if rank and match["name"].lower() not in _UNASSIGNED:
            ranks.setdefault(rank, match["name"])
    return ranks


def rank_table(annotations: pd.DataFrame) -> pd.DataFrame:
    """Return the known ranks of each taxon, from rank columns, a lineage column or the IDs.

    The result has the index of ``annotations`` and a categorical column per rank that any taxon has.
    """
    columns = {str(name).lower(): name for name in annotations.columns}
    sources = [columns[name] for name in LINEAGE_COLUMNS if name in columns]
    lineages: Iterable[object]
    if sources:
        lineages = annotations[sources[0]]
    else:
        lineages = (name if is_lineage(name) else None for name in annotations.index)
    records = [split_lineage(lineage) if isinstance(lineage, str) else {} for lineage in lineages]
    ranks = pd.DataFrame(records, index=annotations.index, columns=list(RANKS), dtype=object)
    for name, rank in RANK_OF_COLUMN.items():
        if name in columns and (name == rank or rank not in columns):
            ranks[rank] = [_bare_name(value) for value in annotations[columns[name]]]
    return ranks.dropna(axis=1, how="all").astype("category")


def _bare_name(value: object) -> str | None:
    return None if pd.isna(value) else next(iter(split_lineage(str(value)).values()), None)
