"""The words, signs and numbers that people write for a missing value."""

import re
from collections.abc import Mapping

import numpy as np

from skda._arrays import Floats, Ints

INSDC = re.compile(r"(?i:missing(:.*)?|not[ _](applicable|collected|provided)|restricted[ _]access)")
#: What programs write for an empty cell. These are never a label.
MISSING = re.compile(
    rf"[?.]*|NA|na|<NA>|NaN|nan|NAN|NaT|(?i:#?n/a|n\.a\.?|#[a-z/0]+[!?]|not[ _]available)|{INSDC.pattern}"
)
#: These are missing too, unless the column is declared to be groups.
UNKNOWN = re.compile(
    r"(?i:unknown|unkn?|n/k|n\.d\.?|no[ _]data|not[ _](known|recorded|reported|given|specified|measured|done)"
    r"|[*_]+|\((blank|empty)\))|nd"
)
DASH = re.compile(r"[-–—−]+")
#: Among labels, these may be a group or a missing value.
AMBIGUOUS_MISSING = re.compile(r"null|NULL|(-[19]|-?(9{2,}|99+[78]|8{3,}|7{3,}))(\.0)?")
_NO_NUMBER = re.compile("|".join([MISSING.pattern, UNKNOWN.pattern, DASH.pattern, "(?i:nd|null)"]))
_CODES = np.array([99.9, 99.99, 777, 888, 997, 998, 999.9, 999.99, 7777, 8888, 9998, 9999.9])
_CODES = np.concatenate([_CODES, [10**digits - 1 for digits in range(1, 11)]])
_CODES = np.concatenate([_CODES, -_CODES, [-1]])


def is_missing_number(text: str) -> bool:
    """Whether text means "missing" among numbers or dates."""
    return bool(_NO_NUMBER.fullmatch(text))


def missing_labels(counts: Mapping[str, int]) -> set[str]:
    """The labels that mean "missing" among groups. `counts` holds the samples per label.

    A dash is a group beside a plus, beside a single other label, or in most samples: there it means "no".
    """
    missing = {text for text in counts if MISSING.fullmatch(text) or UNKNOWN.fullmatch(text)}
    dashes = set(filter(DASH.fullmatch, counts))
    others = counts.keys() - missing - dashes
    has_plus = any(re.fullmatch(r"[-+/±()]+", text) for text in others)
    is_common = sum(counts[text] for text in dashes) > sum(counts.values()) / 2
    return missing if has_plus or is_common or len(others) < 2 else missing | dashes


def stray_codes(values: Floats) -> list[float]:
    """The usual codes for missing, such as -999, that lie far from all the other values."""
    present = np.unique(values[np.isfinite(values)])
    is_code = np.isin(present, _CODES)
    rest = present[~is_code | (present == 9)]
    return [code for code in present[is_code].tolist() if _stands_out(code, rest[rest != code])]


def may_have_stray_codes(lowest: Floats, highest: Floats) -> Ints:
    """The positions of the columns, of many with these extremes, in which `stray_codes` could find any."""
    return np.flatnonzero(np.isin(lowest, _CODES) | np.isin(highest, _CODES))


def _stands_out(code: float, rest: Floats) -> bool:
    """Whether `code` is an outlier among `rest`, the other distinct values in rising order."""
    if len(rest) < 2:
        return False
    low = rest[0]
    high = rest[-1]
    if code == 9 or (code == -1 and low == 1 and high == 2):
        return rest.tolist() in ([0, 1], [1, 2])
    gap = max(code - high, low - code) / (high - low)
    if code > 0 or low < 0:
        return bool(gap > 3)
    # A few days before day 0 are usual; a lone negative below many positive values is not.
    if len(rest) > 10 and low > 0:
        return bool(code <= -99 or gap > 0.25)
    return bool(code < -100 or gap > (1 if code <= -99 else 3))
