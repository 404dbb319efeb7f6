"""Pairing a table's sample IDs with the metadata's."""

import re
from collections.abc import Collection

import pandas as pd

from skda._messages import listed
from skda._spelling import option

# What sequencers add to a sample's name, then file names, MetaPhlAn, HUMAnN, Kraken and Bracken.
_SUFFIX = (
    r"([._-]S\d+)?([._-]L\d{3})?([._-][RI][12](_001)?|_[12](?=\.f))?"
    r"([._]((taxonomic_)?profile|Abundance(-\w+)?|bracken(\.\w+)?|kraken2?|k?report|metaphlan\d?|kneaddata"
    r"|([FR]_)?filt(ered)?|trim(med)?|paired|merged|f(ast)?[aq]|gz|txt|tsv))*"
)
_BEFORE_SUFFIX = re.compile(rf"(?=[._-])(?={_SUFFIX}$)", re.IGNORECASE)


def _stems(name: str) -> list[str]:
    return [name[: place.start()] for place in _BEFORE_SUFFIX.finditer(name)]


def partners(samples: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """Each sample's metadata ID: its own, or else the only one that differs from it by a suffix.

    Two samples may get the same ID.
    """
    known = set(ids)
    pairs = {name: name for name in samples if name in known}
    if not (spare := known - pairs.keys()):
        return pairs
    longer: dict[str, list[str]] = {}
    for name in spare:
        for stem in _stems(name):
            longer.setdefault(stem, []).append(name)
    for name in samples:
        if name not in pairs and (name in longer or _BEFORE_SUFFIX.search(name)):
            found = [*spare.intersection(_stems(name)), *longer.get(name, ())]
            if len(found) == 1:
                pairs[name] = found[0]
    return pairs


def explain_mismatch(missing: pd.Index, samples: pd.Index, taxa: pd.Index, ids: pd.Index) -> str:
    """Name the samples without metadata, and the likeliest cause."""
    found = f"It has no row for {len(missing)} of the table's {len(samples)} samples: {listed(missing)}."
    spare = {_loosely(name): name for name in ids.difference(samples)}
    for name in missing:
        if _loosely(name) in spare:
            return (
                f"{found} IDs are compared as text, and the table's {name!r} is not the metadata's "
                f"{spare[_loosely(name)]!r}. Spell them alike."
            )
    if len(missing) < len(samples):
        return f"{found} Add their rows, or leave them out with {option('drop_unmatched', True)}."
    if taxa.isin(ids).any():
        return (
            f"{found} Its IDs match the taxa, so the table is transposed. "
            f"Set {option('orientation')} the other way."
        )
    return (
        f"{found} Its IDs are {listed(ids, 3)}. "
        f"Check that the files belong together, or set {option('id_column')}."
    )


def _loosely(name: str) -> str:
    """Undo what R and spreadsheets do to IDs: a leading X, changed punctuation, lost zeros, an added .0."""
    bare = re.sub(r"^x(?=\d)|\.0$", "", name.casefold())
    return re.sub(r"[\W_]", "", re.sub(r"(?<!\d)0+(?=\d)", "", bare))
