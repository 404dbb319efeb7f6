"""Taxon IDs become labels that fit on a plot."""

import re
from collections.abc import Callable
from itertools import accumulate

import pandas as pd

from skda._inputs.table.lineage import rank_table

_LONGEST = 48
_WORD = re.compile(r"[^\s_;|:/-]+[\s_;|:/-]*|[\s_;|:/-]+")
_OPAQUE = re.compile(r"[0-9a-f]{32,}|[ACGTN]{32,}")
_NUMBERED = re.compile(r"(asv|z?otu)?[_ -]?\d+", re.IGNORECASE)


def literal(text: str) -> str:
    """Keep matplotlib from reading text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def words(text: str) -> list[str]:
    """The pieces between which a line may break. Names join their words with more than spaces."""
    return _WORD.findall(text)


def wrap(text: str, width: int) -> str:
    """Break lines between words only."""
    lines = [""]
    for word in words(text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def shorten(text: object) -> str:
    """Leave out the middle of a long name: whole words, if it has them."""
    text = " ".join(str(text).split())
    half = _LONGEST // 2
    if len(text) <= _LONGEST:
        return text
    ends = list(accumulate(map(len, words(text))))
    head = max((end for end in ends if half // 2 <= end < half + half // 2), default=half - 1)
    tail = len(text) - (_LONGEST - 1 - head)
    tail = min((end for end in ends[:-1] if end >= tail), default=tail)
    return f"{text[:head]}…{text[tail:]}"


def _lowest_name(known: dict[str, str]) -> str:
    if not known:
        return ""
    rank, name = list(known.items())[-1]
    if rank == "species" and "genus" in known and name[0].islower():
        return f"{known['genus']} {name}"
    return name


def _label(taxon: str, ranks: dict[str, str]) -> str:
    lowest = _lowest_name(ranks)
    if _OPAQUE.fullmatch(taxon):
        # Amplicons of one region begin alike, so a sequence is known by its end as well.
        taxon = f"{taxon[:6]}…{taxon[-8:]}" if taxon.isupper() else f"{taxon[:8]}…"
    elif not _NUMBERED.fullmatch(taxon):
        spelled_out = lowest and re.search(r"[;|]|__", taxon) and lowest.split()[-1] in taxon
        return lowest if spelled_out else taxon
    return f"{lowest} ({taxon})" if lowest else taxon


def short_names(annotations: pd.DataFrame, cut: Callable[[str], str] = shorten) -> list[str]:
    """A distinct label for each row: its ID, or its lowest known rank where the ID would not be read."""
    ranks = rank_table(annotations)
    lineages = [
        {rank: name for rank, name in zip(ranks.columns, row, strict=True) if not pd.isna(name)}
        for row in ranks.to_numpy(dtype=object)
    ]
    names = pd.Series(
        [cut(_label(str(taxon), known)) for taxon, known in zip(ranks.index, lineages, strict=True)],
        dtype=object,
    )
    numbers = names.groupby(names).cumcount() + 1
    return [
        f"{name} [{number}]" if repeated else name
        for name, number, repeated in zip(names, numbers, names.duplicated(keep=False), strict=True)
    ]
