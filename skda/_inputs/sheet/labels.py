"""Labels of groups and subjects: their spellings, and which of them name nothing."""

import re
import unicodedata
from collections.abc import Mapping
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from skda._inputs.sheet.missing import missing_or_unknown, number_codes
from skda._inputs.sheet.numerals import FEW_LEVELS, Doubt
from skda._messages import listed

_AS_WRITTEN = "levels as written"
_ALLELES = r"([^\W\d_])[/| ]?(\1)|(\w+)[/|](\3)"
_GENOTYPE = re.compile(rf"(?:(?:{_ALLELES})[ ;,]*)+", re.IGNORECASE)
_LOCUS = re.compile(_ALLELES, re.IGNORECASE)


def label(value: object) -> str:
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def tidied(text: str) -> str:
    return " ".join(text.split())


def as_written(column: pd.Series) -> pd.Series:
    """Mark a categorical whose levels an analysis must not reinterpret, because its author declared them.

    The mark is the name of its categories, which stays with a column that is sliced, copied or joined.
    """
    levels = column.cat.categories.rename(_AS_WRITTEN)
    return pd.Series(pd.Categorical.from_codes(column.cat.codes, levels), column.index, name=column.name)


def is_as_written(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.name == _AS_WRITTEN


def relabelled(factor: pd.Categorical, names: list[str | None]) -> pd.Categorical:
    """Give each level a new name. Levels of one name become one, and those without a name missing."""
    levels = [name for name in dict.fromkeys(names) if name]
    if factor.categories.inferred_type == "string" and factor.categories.is_monotonic_increasing:
        levels.sort()  # so that a stray spelling does not decide which level comes first
    position: dict[str | None, int] = {name: k for k, name in enumerate(levels)}
    codes = np.array([*(position.get(name, -1) for name in names), -1])
    return pd.Categorical.from_codes(codes[factor.codes], levels)


def text_factor(column: pd.Series) -> pd.Categorical:
    """A factor whose levels are text, in a categorical's own order or else sorted. Blank text is missing."""
    factor = column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)
    return relabelled(factor, [label(level).strip() for level in factor.categories])


def level_counts(factor: pd.Categorical) -> dict[str, int]:
    """The number of samples of each level in use."""
    counts = np.bincount(factor.codes + 1, minlength=len(factor.categories) + 1)[1:].tolist()
    return {level: count for level, count in zip(factor.categories, counts, strict=True) if count}


def _is_heterozygote(text: str) -> bool:
    loci = ([allele for allele in alleles if allele] for alleles in _LOCUS.findall(text))
    return bool(_GENOTYPE.fullmatch(text)) and any(first != second for first, second in loci)


def other_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map labels to a more common one that differs only by case, spaces or a final period.

    In genotypes such as AA, Aa and aa, case is the meaning.
    """
    spellings: dict[str, list[str]] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text.isupper(), text)):
        key = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        key = re.sub(r"(?<!\d) | (?!\d)", "", key)
        spellings.setdefault(key, []).append(text)
    alike = [texts for texts in spellings.values() if len(texts) > 1]
    are_alleles = len(spellings) == 1 and all(len(text) == 1 for text in counts)
    if not alike or are_alleles or all(map(_GENOTYPE.fullmatch, counts)):
        return {}
    return {text: texts[0] for texts in alike if not any(map(_is_heterozygote, texts)) for text in texts[1:]}


def check_spelling(name: str, counts: Mapping[str, int]) -> None:
    """Refuse a group of one or two samples whose name is a slip of the finger away from a large group's."""
    if len(counts) > FEW_LEVELS:
        return
    words = [text for text in counts if text.isalpha() and text[1:].islower()]
    for rare in (text for text in words if counts[text] <= 2):
        for common in (text for text in words if counts[text] >= 5 * counts[rare] and len(text) > 3):
            a, b = rare.lower(), common.lower()
            shared = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
            if shared >= max(len(a), len(b), 4) - 1:
                raise Doubt(
                    f"Column {name!r} has {listed([rare])} in {counts[rare]} sample(s), which looks like a "
                    f"typo for {listed([common])}. Correct it or, if it is a group, use 'C({name})'."
                )


def read_subjects(column: pd.Series) -> pd.Categorical:
    """IDs of subjects or other units as a factor, in which `unknown`, `-`, `?` and -999 are missing.

    Taken as an ID, such a code would make one subject of all the samples whose subject is not known.
    """
    factor = text_factor(column)
    counts = level_counts(factor)
    missing = missing_or_unknown(counts)
    if len(counts) > FEW_LEVELS or any(map(str.isdigit, "".join(counts.keys() - missing))):
        # Among IDs these name nobody, though a stratum may be called "none" or "-".
        missing |= {text for text in counts if text.lower() == "none" or not text.strip("-–—")}
    elif is_as_written(column):
        return factor
    codes = number_codes(pd.to_numeric(pd.Series(list(counts)), errors="coerce").to_numpy(dtype=float))
    missing |= {label(code) for code in (*codes.certain, *codes.likely) if code != 9}
    return relabelled(factor, [None if text in missing else text for text in factor.categories])
