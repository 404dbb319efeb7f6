"""The words, signs and numbers that people write for a missing value."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skda._inputs.sheet.numerals import is_number

INSDC = re.compile(
    r"missing(:.*)?|not[ _](applicable|collected|provided)|restricted[ _]access", re.IGNORECASE
)
MISSING = re.compile(
    r"|NA|na|<NA>|NaN|nan|NAN|NaT|(?i:#?n/a|n\.a\.?|null|#(div/0|value|ref|num|null)!|#name\?"
    rf"|not[ _]available|{INSDC.pattern})"
)
UNKNOWN = re.compile(
    r"unknown|unkn?|(?-i:nd)|n/k|n\.d\.?|no[ _]data"
    r"|not[ _](known|recorded|reported|given|specified|measured|done)",
    re.IGNORECASE,
)
_DASHES = re.compile(r"[-–—−]+")
_SIGNS = re.compile(r"[?.*_]+|\((blank|empty)\)|[-−]9{2,}([.,][09]+)?")
_CODE_AMONG_WORDS = re.compile(r"(-[19]|-?(9{2,}|99+[78]|8{3,}|7{3,}))(\.0)?")
_CODES = np.array([99, 99.9, 99.99, 777, 888, 997, 998, 999, 999.9, 999.99, 7777, 8888, 9998, 9999, 9999.9])
_CODES = np.concatenate([_CODES, [10**digits - 1 for digits in range(5, 11)]])
_CODES = np.sort(np.concatenate([_CODES, -_CODES, [9, -9, -1]]))


def is_missing_number(label: str) -> bool:
    """Whether a label means "missing" in a column of numbers or dates."""
    patterns = (MISSING, UNKNOWN, _DASHES)
    return any(pattern.fullmatch(label) for pattern in patterns) or label.strip("?._").lower() in ("", "nd")


def missing_labels(counts: Mapping[str, int]) -> set[str]:
    """The labels that mean "missing" in a column of groups. `counts` holds the samples per label.

    A dash is a group beside a plus, beside a single other label, or in most samples: there it means "no".
    """
    missing = {label for label in counts if MISSING.fullmatch(label) or _SIGNS.fullmatch(label)}
    dashes = set(filter(_DASHES.fullmatch, counts))
    codes = set(filter(_CODE_AMONG_WORDS.fullmatch, counts))
    others = counts.keys() - missing - dashes - codes
    if others and not any(map(is_number, others)):
        missing |= codes
    has_plus = any(re.fullmatch(r"[-+/±()]+", label) for label in others)
    is_common = sum(counts[label] for label in dashes) > sum(counts.values()) / 2
    return missing if has_plus or is_common or len(others) < 2 else missing | dashes


def missing_or_unknown(counts: Mapping[str, int]) -> set[str]:
    """Those labels, and words such as "unknown", which a file keeps but an analysis takes for no group."""
    return missing_labels(counts) | set(filter(UNKNOWN.fullmatch, counts))


class NumberCodes(NamedTuple):
    """Values that can only mean "missing", as a BMI of -999, and ones that may, as an age of 999."""

    certain: list[float]
    likely: list[float]


def number_codes(values: np.ndarray) -> NumberCodes:
    """The usual codes among `values` that lie far from all the other values."""
    present = values[np.isfinite(values)]
    is_code = _CODES.take(np.searchsorted(_CODES, present), mode="clip") == present
    if is_code.all() or not is_code.any():
        return NumberCodes([], [])
    codes, rest = np.unique(present[is_code]).tolist(), np.unique(present[~is_code])
    certain = [code for code in codes if code <= -99 and rest[0] > code / 2]
    return NumberCodes(certain, [code for code in codes if code not in certain and _stands_out(code, rest)])


def _stands_out(code: float, rest: np.ndarray) -> bool:
    """`rest` holds the other distinct values, in rising order."""
    low, high = rest[0], rest[-1]
    if len(rest) < 2:
        return False
    if code == 9 or (code == -1 and low == 1 and high == 2):
        return rest.tolist() in ([0, 1], [1, 2])
    if code > 0:
        return bool(code - high > 3 * (high - low))
    # A few days on either side of zero are usual; a lone negative below many positive values is not.
    spans = 0.25 if len(rest) > 10 and low > 0 else 3
    return bool(low >= 0 and low - code > spans * (high - low))
