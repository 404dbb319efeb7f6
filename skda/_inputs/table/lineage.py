"""Parsing lineage strings and rank columns into one table of ranks."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

_LINNAEAN = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
RANKS = (*_LINNAEAN, "sgb")
RANK_OF_LETTER = {rank[0]: rank for rank in _LINNAEAN} | {"d": "kingdom", "sk": "kingdom", "t": "sgb"}
RANK_OF_COLUMN = {rank: rank for rank in RANKS} | {"domain": "kingdom", "superkingdom": "kingdom"}
LINEAGE_COLUMNS = ("taxonomy", "taxon", "lineage", "consensus lineage", "consensuslineage")

# GTDB and MetaPhlAn write g__Name, SINTAX g:Name and SILVA 132 D_5__Name; mothur adds (confidence).
_PREFIX = r"(?:sk|[a-z])(?:__|:)|[dkpcofgs]_(?=[A-Z])"
_LEVEL = re.compile(
    rf"(?:(?:tax=)?(?P<prefix>{_PREFIX})|D_\d+__|__)?(?P<name>.*?)(?:\(\d+(?:\.\d+)?\))?", re.DOTALL
)
_BETWEEN_LEVELS = re.compile(r"[;|]|,\s*(?=[a-z]:)|[., ](?=[a-z]__)")
_ROOTS = ("root", "cellular organisms", "cellular_organisms")
_DOMAINS = ("Bacteria", "Archaea", "Eukaryota", "Fungi", "Viruses")
_LINEAGE = re.compile(
    rf"(sk|[dkpcofgs]|D_0)__|(tax=)?[dk](:|_[A-Z])|((?i:{'|'.join(_ROOTS)})|{'|'.join(_DOMAINS)})(\(\d+\))?([;|]|$)"
    r"|.*[;|](tax=[dk]:|[dk]__)|.*[;|] ?[A-Z][a-z]+(ales|aceae)([;|(]|$)"
)
_UNASSIGNED = {"", "na", "nan", "unassigned", "unclassified", "unidentified", "unknown"}
# The codes of nomenclature fix these endings, so they show a rank wherever it stands.
_ENDINGS = {"order": re.compile(r"[A-Z][a-z]+ales"), "family": re.compile(r"[A-Z][a-z]+(aceae|viridae)")}
_PROKARYOTE_KINGDOM = re.compile(r"[A-Z][a-z]+ati")
_MINOR_RANK = re.compile(
    r".*[ _](group|clade|cluster|phyla|subdivisions?|sedis)|[A-Z][a-z]+(idae|ineae|inae|eae)"
)
_ABOVE_PHYLA = re.compile(r".*[ _](group|phyla)")
_EPITHET = re.compile(r"[ _](?!unclassified|uncultured|incertae|sensu|group|genus|(ge|fa|or|cl|ph)$)[a-z]")
# As phyloseq, mia and QIIME 2 head the levels of a lineage.
_NUMBERED_LEVEL = re.compile(r"(rank|ta|taxonomy|level)[ _]?\d+", re.IGNORECASE)


class Lineage(NamedTuple):
    """Names by rank. `unresolved` are the ranks whose position in the lineage could not be determined."""

    names: dict[str, str]
    unresolved: tuple[str, ...] = ()


def rank_name(rank: object) -> str:
    """The name under which a rank, or another column of the taxa's annotations, is looked up and stored."""
    name = str(rank).lower().replace("/", "_")
    return RANK_OF_COLUMN.get(name, name)


def is_lineage(name: object) -> bool:
    """Whether an ID spells out a lineage."""
    return isinstance(name, str) and _LINEAGE.match(name) is not None


def levels_of(lineage: str) -> list[str]:
    """A lineage's levels as written, from the top."""
    text = lineage.replace('"', "").rstrip("; ")
    return [level.strip(" '") for level in _BETWEEN_LEVELS.split(text)]


def split_level(level: str) -> tuple[str, str]:
    """The letter of a level's prefix, if it has one, and its name."""
    match = _LEVEL.fullmatch(level)
    assert match is not None
    return (match["prefix"] or "").rstrip("_:"), match["name"]


def _named(pairs: Iterable[tuple[str | None, str]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for rank, name in pairs:
        if rank and name.lower() not in _UNASSIGNED:
            names.setdefault(rank, name)
    return names


def _genus_of(name: str) -> str | None:
    """The first word of a species' name, or None if this is no such name."""
    genus = name.replace("_", " ").partition(" ")[0]
    is_binomial = genus[:1].isupper() and _EPITHET.match(name, len(genus)) and not _MINOR_RANK.fullmatch(name)
    return genus if is_binomial and not genus.endswith(("aceae", "ales")) else None


def _by_prefixes(levels: list[tuple[str, str]]) -> Lineage:
    """Rank the levels by their prefixes.

    A level without a prefix is ranked by its position, if all prefixed levels stand at their usual positions.
    """
    ranks = [RANK_OF_LETTER.get(letter) for letter, _ in levels]
    places = dict(enumerate(RANKS))
    if all(ranks[k] == places.get(k) for k, (letter, _) in enumerate(levels) if letter):
        ranks[: len(_LINNAEAN)] = _LINNAEAN[: len(levels)]
    elif levels[0][1] in _DOMAINS:
        ranks[0] = "kingdom"
    kingdoms = [("kingdom", name) for letter, name in levels if letter == "k"]  # rather than the domain
    return Lineage(_named([*kingdoms, *zip(ranks, (name for _, name in levels), strict=True)]))


def _anchors(names: list[str]) -> dict[str, int]:
    """Return the positions of the ranks that can be recognised from the form of their names."""
    found = {}
    for rank, ending in _ENDINGS.items():
        if matches := [k for k, name in enumerate(names) if ending.fullmatch(name)]:
            found[rank] = matches[0]
    top = max(found.values(), default=1)
    for species in range(top + 2, len(names)):
        genus = _genus_of(names[species])
        if genus and genus in names[top + 1 : species]:
            return found | {"genus": names.index(genus, top + 1), "species": species}
    return found


def _is_linnaean(names: list[str]) -> bool | None:
    """Whether the levels are the seven ranks in order, or None if nothing shows."""
    if any(map(_ABOVE_PHYLA.fullmatch, names[1:2])):
        return False
    if anchors := _anchors(names):
        return all(_LINNAEAN.index(rank) == k for rank, k in anchors.items())
    return False if len(names) > len(_LINNAEAN) or any(map(_MINOR_RANK.fullmatch, names[1:3])) else None


def _by_anchors(names: list[str]) -> Lineage:
    """Read a lineage with more or fewer levels than ranks, as PR2, NCBI and RDP have them."""
    anchors = _anchors(names)
    ranks = {rank: names[k] for rank, k in anchors.items()}
    end = min(anchors.values(), default=len(names))
    upper = [name for name in names[1:end] if not _MINOR_RANK.fullmatch(name)]
    if names[0] in _DOMAINS:
        ranks["kingdom"] = names[0]
    if names[0] not in ("Bacteria", "Archaea"):
        upper = next((upper[k:] for k, name in enumerate(upper) if name.endswith("cota")), [])
    ranks |= dict(zip(("phylum", "class"), upper if len(upper) == 2 else upper[:1], strict=False))
    below = [
        name for name in names[anchors.get("family", len(names)) + 1 :] if not _MINOR_RANK.fullmatch(name)
    ]
    if below and re.fullmatch(r"[A-Z][a-z]+|Candidatus[ _]\w+", below[0]):
        ranks.setdefault("genus", below[0])
    ended = [rank for rank in _LINNAEAN if ranks.get(rank) == names[-1]]
    reached = _LINNAEAN[: _LINNAEAN.index(ended[-1])] if ended else _LINNAEAN
    return Lineage(_named(ranks.items()), tuple(rank for rank in reached if rank not in ranks))


def split_lineages(lineages: Iterable[str]) -> dict[str, Lineage]:
    """Rank each level by its prefix or, in a lineage without any, by its position where that is safe."""
    found = {}
    bare = {}
    for lineage in lineages:
        levels = [split_level(level) for level in levels_of(lineage) if level.lower() not in _ROOTS]
        if any(letter for letter, _ in levels):
            found[lineage] = _by_prefixes(levels)
            continue
        names = [
            name for j, (_, name) in enumerate(levels) if j != 1 or not _PROKARYOTE_KINGDOM.fullmatch(name)
        ]
        while names and names[-1].lower() in _UNASSIGNED:
            names.pop()
        bare[lineage] = names or [""]
    verdicts = {lineage: _is_linnaean(names) for lineage, names in bare.items()}
    votes = Counter((bare[lineage][0], verdict) for lineage, verdict in verdicts.items())
    for lineage, names in bare.items():
        is_linnaean = verdicts[lineage]
        if is_linnaean is None:
            # Follow its domain's majority. Eukaryotes and viruses seldom have seven levels, so lose a tie.
            domain = names[0]
            majority = votes[domain, True] - votes[domain, False]
            is_linnaean = majority > 0 if domain in ("Eukaryota", "Viruses") else majority >= 0
        if is_linnaean:
            found[lineage] = Lineage(_named(zip(_LINNAEAN, names, strict=False)))
        else:
            found[lineage] = _by_anchors(names)
    return found


def lineages_of(annotations: pd.DataFrame) -> list[str]:
    """Each taxon's lineage, from a lineage column or else its ID. Empty where it has none."""
    columns = {str(name).lower(): name for name in annotations.columns}
    if sources := [columns[name] for name in LINEAGE_COLUMNS if name in columns]:
        return [text if isinstance(text, str) else "" for text in annotations[sources[0]]]
    numbered = [name for name in annotations.columns if _NUMBERED_LEVEL.fullmatch(str(name))]
    if len(numbered) > 1 and not columns.keys() & RANK_OF_COLUMN.keys():
        return list(map(";".join, annotations[numbered].astype(object).fillna("").astype(str).to_numpy()))
    return [name if is_lineage(name) else "" for name in annotations.index]


def unresolved_at(annotations: pd.DataFrame, rank: str) -> np.ndarray:
    """Which taxa have a lineage that does not show which of its levels is `rank`."""
    lineages = lineages_of(annotations)
    split = split_lineages(set(lineages))
    return np.array([rank in split[lineage].unresolved for lineage in lineages], dtype=bool)


def rank_table(annotations: pd.DataFrame) -> pd.DataFrame:
    """Return the known ranks of each taxon, from rank columns, a lineage column or the IDs.

    The result has the index of ``annotations`` and a categorical column per rank that any taxon has.
    """
    codes, lineages = pd.factorize(np.array(lineages_of(annotations), dtype=object))
    split = split_lineages(lineages)
    ranks = pd.DataFrame([split[lineage].names for lineage in lineages], columns=list(RANKS), dtype=object)
    ranks = ranks.dropna(axis=1, how="all").iloc[codes].set_axis(annotations.index)
    columns = {str(name).lower(): name for name in annotations.columns}
    for rank in RANKS:
        sources = [columns[name] for name in columns if RANK_OF_COLUMN.get(name) == rank]
        sources.sort(key=lambda name: str(name).lower() != rank)  # a kingdom, or else the domain
        if sources:
            rows = annotations[sources].to_numpy(dtype=object)
            ranks[rank] = [next(filter(None, map(_bare_name, row)), None) for row in rows]
    return ranks[[rank for rank in RANKS if rank in ranks]].dropna(axis=1, how="all").astype("category")


def _bare_name(value: object) -> str | None:
    name = "" if pd.isna(value) else split_level(str(value).replace('"', "").strip(" ';"))[1]
    return None if name.lower() in _UNASSIGNED else name


def misplaced_names(ranks: pd.DataFrame) -> pd.DataFrame:
    """Find names that stand under the wrong rank, such as a name in -aceae under "genus".

    A cell of the result holds the rank that such a name belongs to, and is "" otherwise. It has a row for
    each taxon with a name whose form implies its rank. A name repeated down a lineage is not misplaced.
    """
    columns = list(ranks.columns)
    rows = list(map(tuple, ranks.to_numpy(dtype=object, na_value="")))
    shown = {row: _implied_ranks(dict(zip(columns, row, strict=True))) for row in set(rows)}
    telling = [k for k, row in enumerate(rows) if shown[row]]
    found = pd.DataFrame([shown[rows[k]] for k in telling], ranks.index[telling], columns, dtype=object)
    return found.where(found.notna() & (found != np.array(columns, dtype=object)), "")


def _implied_ranks(names: dict[str, str]) -> dict[str, str]:
    """Map each column to the rank that the form of its name implies, where it implies one."""
    shown = {}
    for rank, ending in _ENDINGS.items():
        matches = [column for column, name in names.items() if ending.fullmatch(name)]
        if matches and rank in names:
            shown[rank if rank in matches else matches[0]] = rank
    if "family" in names and _genus_of(names.get("genus", "")) == names["family"]:
        shown["genus"] = "species"
    if _ABOVE_PHYLA.fullmatch(names.get("phylum", "")):
        shown["phylum"] = "clade"
    return shown
