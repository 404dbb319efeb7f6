"""Labels of groups and subjects."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skda._inputs.metadata.missing import MISSING, is_missing_number, missing_labels, stray_codes
from skda._inputs.metadata.numbers import AmbiguousText
from skda._spelling import option

FEW_LEVELS = 8
_ALLELES = r"([^\W\d_])[/| ]?(\1)|(\w+)[/|](\3)"
_GENOTYPE = re.compile(rf"(?:(?:{_ALLELES})[ ;,]*)+", re.IGNORECASE)
_LOCUS = re.compile(_ALLELES, re.IGNORECASE)


def label(value: object) -> str:
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def rename_levels(factor: pd.Categorical, names: Sequence[str | None]) -> pd.Categorical:
    """Give each level a new name. Levels of one name become one, and those without a name missing."""
    levels = [name for name in dict.fromkeys(names) if name]
    if factor.categories.inferred_type == "string" and factor.categories.is_monotonic_increasing:
        levels.sort()  # so that a stray spelling does not decide which level comes first
    position: dict[str | None, int] = {name: k for k, name in enumerate(levels)}
    codes = np.array([*(position.get(name, -1) for name in names), -1])
    return pd.Categorical.from_codes(codes[factor.codes], levels, validate=False)


def without(factor: pd.Categorical, missing: set[str]) -> pd.Categorical:
    if not missing:
        return factor
    return rename_levels(factor, [None if text in missing else text for text in factor.categories])


def text_factor(column: pd.Series) -> pd.Categorical:
    """Labels, in a Categorical's order or else sorted. In text, `NA` and the like are missing."""
    factor = column.array if is_categorical(column) else pd.Categorical(column)
    names = [label(level).strip() for level in factor.categories.tolist()]
    factor = rename_levels(factor, names)
    return factor if is_categorical(column) else without(factor, set(filter(MISSING.fullmatch, names)))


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
    variants = [texts for texts in spellings.values() if len(texts) > 1]
    are_alleles = len(spellings) == 1 and all(len(text) == 1 for text in counts)
    if not variants or are_alleles or all(map(_GENOTYPE.fullmatch, counts)):
        return {}
    replacements = {}
    for commonest, *others in variants:
        if not any(map(_is_heterozygote, [commonest, *others])):
            replacements.update(dict.fromkeys(others, commonest))
    return replacements


def read_subjects(column: pd.Series) -> pd.Categorical:
    """Read the IDs of subjects or other clusters. Refuse a missing-value code that would join samples."""
    factor = text_factor(column)
    if not is_categorical(column):
        factor = without(factor, missing_labels(level_counts(factor)))
    counts = level_counts(factor)
    numbers = pd.to_numeric(pd.Series(list(counts), dtype=object), errors="coerce").to_numpy(dtype=float)
    codes = [label(code) for code in stray_codes(numbers) if code != 9]
    if len(counts) > FEW_LEVELS or re.search(r"\d", "".join(counts)):  # a stratum may be called "none"
        codes += [text for text in counts if is_missing_number(text) or re.fullmatch("(?i)none|-9{2,}", text)]
    if shared := [code for code in codes if counts.get(code, 0) > 1]:
        raise AmbiguousText(
            f"Column {column.name!r} has {shared[0]!r} in {counts[shared[0]]} samples, which looks like a "
            f"code for missing. Empty those cells, or read the file with {option('missing', shared[0])}. "
            "If it is an ID, rename it."
        )
    return factor
