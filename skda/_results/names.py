"""Taxon IDs become labels that fit on a plot."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

import pandas as pd

from skda._inputs.table.lineage import rank_table
from skda._messages import listed

_LONGEST = 48
_WORD = re.compile(r"[^\s_;|:/-]+[\s_;|:/-]*|[\s_;|:/-]+")
_OPAQUE = re.compile(r"[0-9a-f]{32,}|[ACGTN]{32,}")
_NUMBERED = re.compile(r"(asv|z?otu)?[_ -]?\d+", re.IGNORECASE)
# Latin endings tell "Dorea longicatena" from "Butyric acid" where no taxonomy does.
_GENUS = r"\[?[A-Z][a-z]+(?:a|us|um|[eo]r|es|[ai]s|[ae]ns|o|on|x)\]?"
_EPITHET = r"(?!bacterium|incertae|species|genus)[a-z]{2,}(?:a|ae|i|[iuen]s|um|[aeo]r|x|[ai]le|nse|[mnrv]e)"
# A name with one of these endings is a genus whatever follows it.
_PLAINLY_GENUS = r"[A-Z][a-z]*(?:ella|acter|acterium|occus|acillus|monas|oides|ibrio|ostridium)(?![\w-])"
_LATIN = re.compile(
    rf"{_GENUS}(?:(?: [A-Z])? {_EPITHET}(?![\w-])|(?= spp?(?![a-z])))|Candidatus(?= )|{_PLAINLY_GENUS}"
)

#: A column of the taxa's annotations, or a label for each taxon's ID.
Labels: TypeAlias = str | Mapping[str, str] | pd.Series | None


@dataclass(frozen=True)
class Label:
    """A taxon's name as people write it: a Latin name in italics, if it has one, and then upright text."""

    italic: str
    upright: str

    def __str__(self) -> str:
        return self.italic + self.upright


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


def _known_ranks(annotations: pd.DataFrame) -> list[dict[str, str]]:
    ranks = rank_table(annotations)
    return [
        {rank: name for rank, name in zip(ranks.columns, row, strict=True) if not pd.isna(name)}
        for row in ranks.to_numpy(dtype=object)
    ]


def _distinct(texts: list[str]) -> list[str]:
    names = pd.Series(texts, dtype=object)
    numbers = names.groupby(names).cumcount() + 1
    return [
        f"{name} [{number}]" if repeated else name
        for name, number, repeated in zip(names, numbers, names.duplicated(keep=False), strict=True)
    ]


def short_names(annotations: pd.DataFrame, cut: Callable[[str], str] = shorten) -> list[str]:
    """A distinct name for each row: its ID, or its lowest known rank where the ID would not be read."""
    rows = zip(annotations.index, _known_ranks(annotations), strict=True)
    return _distinct([cut(_label(str(taxon), known)) for taxon, known in rows])


def taxon_labels(
    annotations: pd.DataFrame, labels: Labels = None, cut: Callable[[str], str] = shorten
) -> list[Label]:
    """A distinct label for each row. A taxon that `labels` lacks has its short name, without underscores."""
    lineages = _known_ranks(annotations)
    texts = []
    for taxon, known, given in zip(annotations.index, lineages, _given(annotations, labels), strict=True):
        text = _spaced(given or _label(str(taxon), known))
        # The caller's own text stays as it is, unless it is a Latin name.
        texts.append(cut(given if given and not _LATIN.match(text) else text))
    return [_with_italics(text, known) for text, known in zip(_distinct(texts), lineages, strict=True)]


def _given(annotations: pd.DataFrame, labels: Labels) -> list[str]:
    """The caller's label for each row, which is empty where there is none."""
    if labels is None:
        labels = {}
    if isinstance(labels, str):
        if labels not in annotations:
            known = (
                f"They have {listed(annotations.columns, 20)}." if annotations.shape[1] else "They have none."
            )
            raise ValueError(
                f"The taxa's annotations have no column {labels!r}. {known} "
                "`labels` also takes a mapping from taxon IDs to labels."
            )
        labels = annotations[labels]
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError(
            f"`labels` takes a column's name or a mapping from taxon IDs, not {type(labels).__name__}."
        )
    by_taxon = dict(labels.items())
    given = [by_taxon.get(taxon) for taxon in annotations.index]
    return ["" if pd.isna(text) else str(text).strip() for text in given]


def _spaced(text: str) -> str:
    return " ".join(text.replace("_", " ").split()) or text


def _with_italics(text: str, ranks: dict[str, str]) -> Label:
    """Species and genera are italic. Strains, "sp." and higher ranks are not."""
    genus = re.match(r"[A-Z][a-z]+(?![a-zA-Z\d-])", ranks.get("genus", ""))
    latin = _LATIN.match(text)
    if not latin and genus and not genus[0].endswith(("aceae", "ales")):
        latin = re.match(rf"{genus[0]}\b", text)
    end = latin.end() if latin else 0
    return Label(text[:end], text[end:])
