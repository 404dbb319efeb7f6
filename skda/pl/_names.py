"""Taxon IDs become labels that fit on a plot."""

import re

import pandas as pd

from skda.pp._lineage import rank_table

_LONGEST = 40
_OPAQUE = re.compile(r"[0-9a-f]{32,}|[ACGTN]{32,}")
_NUMBERED = re.compile(r"(asv|z?otu)?[_ -]?\d+", re.IGNORECASE)


def literal(text: str) -> str:
    """Keep matplotlib from reading text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def shorten(text: object) -> str:
    text, half = " ".join(str(text).split()), _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}"


def _lowest_name(ranks: pd.Series) -> str:
    known = ranks.dropna()
    if known.empty:
        return ""
    name = str(known.iloc[-1])
    if known.index[-1] == "species" and "genus" in known and name[0].islower():
        return f"{known['genus']} {name}"
    return name


def _label(taxon: str, ranks: pd.Series) -> str:
    lowest = _lowest_name(ranks)
    if _OPAQUE.fullmatch(taxon):
        # Amplicons of one region begin alike, so a sequence is known by its end as well.
        taxon = f"{taxon[:6]}…{taxon[-8:]}" if taxon.isupper() else f"{taxon[:8]}…"
    elif not _NUMBERED.fullmatch(taxon):
        spelled_out = lowest and re.search(r"[;|]|__", taxon) and lowest.split()[-1] in taxon
        return shorten(lowest if spelled_out else taxon)
    return f"{shorten(lowest)} ({taxon})" if lowest else taxon


def short_names(annotations: pd.DataFrame) -> list[str]:
    """A distinct label for each row: its ID, or its lowest known rank where the ID would not be read."""
    ranks = rank_table(annotations)
    names = pd.Series([_label(str(taxon), row) for taxon, row in ranks.iterrows()], dtype=object)
    numbers = names.groupby(names).cumcount() + 1
    return [
        f"{name} [{number}]" if repeated else name
        for name, number, repeated in zip(names, numbers, names.duplicated(keep=False), strict=True)
    ]
