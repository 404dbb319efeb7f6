"""What a metadata column means: numbers, dates or groups. Only columns in use come here."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd

from skda._inputs.sheet.dates import to_dates
from skda._inputs.sheet.labels import (
    check_spelling,
    is_as_written,
    label,
    level_counts,
    other_spellings,
    relabelled,
    text_factor,
)
from skda._inputs.sheet.missing import is_missing_number, missing_labels, missing_or_unknown, number_codes
from skda._inputs.sheet.numerals import FEW_LEVELS, Doubt, quantities, to_floats
from skda._messages import listed, warn
from skda._spelling import option

MOST_NUMBERED_LEVELS = 20
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_STARTS_AS_NUMBER = re.compile(r"[~≈<>≤≥(]? ?\d")
# 007 and 7 may be two subjects, and a float cannot tell 16-digit codes apart.
CODE = re.compile(r"0\d+|\d{16,}")
Measured: TypeAlias = np.ndarray | pd.Series  # numbers, or dates and durations


def read_column(column: pd.Series, as_factor: bool = False) -> np.ndarray | pd.Categorical:
    """Numbers, with dates in days, or a factor with text levels. A doubtful column is refused."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    if as_factor:
        factor = text_factor(column)
        return factor if is_as_written(column) else _groups(str(column.name), factor)
    meant = _meaning(column)
    if isinstance(meant, pd.Categorical):
        return meant
    values = in_days(meant) if isinstance(meant, pd.Series) else meant
    if np.isinf(values).any():
        raise ValueError(f"{column.name!r} is infinite in samples {listed(column.index[np.isinf(values)])}.")
    return values


def interpreted(column: pd.Series) -> pd.Series:
    """The column as floats, dates, durations or a categorical of text."""
    return pd.Series(_meaning(column))


def in_days(times: pd.Series) -> np.ndarray:
    """Durations, or dates since 1970."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    return (times / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)


def _meaning(column: pd.Series) -> Measured | pd.Categorical:
    name, kind = str(column.name), column.dtype.kind
    held = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if kind in "mM":
        return column
    if held in ("date", "datetime"):
        return pd.to_datetime(column, utc=True)
    if kind in "iuf" or held in _NUMERIC:
        return _numbers(name, column.to_numpy(dtype=float, na_value=np.nan))
    factor = text_factor(column)
    if is_as_written(column):
        return factor
    is_numbered = (
        isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype.kind in "iuf"
    )
    measured = None if is_numbered else _from_text(name, factor, held in ("mixed", "mixed-integer"))
    if measured is not None:
        return measured
    groups = _groups(name, factor)
    check_spelling(name, level_counts(groups))
    return groups


def _numbers(name: str, values: np.ndarray) -> Measured:
    codes = number_codes(values)
    if codes.likely:
        raise Doubt(
            f"Column {name!r} holds {listed(map(label, codes.likely))}, far from its other values, which "
            f"looks like a code for missing. Empty those cells, or read the file with "
            f"{option('missing', label(codes.likely[0]))}. If it is real, give the column in another unit."
        )
    if codes.certain:
        values = np.where(np.isin(values, codes.certain), np.nan, values)
    present = values[~np.isnan(values)]
    if len(present) and 19_000_101 <= present.min() <= present.max() <= 20_991_231:  # QIIME's YYYYMMDD
        dates = pd.to_datetime(pd.Series(values).map(label), format="%Y%m%d", errors="coerce")
        if dates.count() == len(present):
            return dates
    return values


def _from_text(name: str, factor: pd.Categorical, has_numbers: bool) -> Measured | None:
    """Dates or numbers, or None if the text names groups. `has_numbers` if some cells were not text."""
    everything = level_counts(factor)
    counts = {text: count for text, count in everything.items() if not is_missing_number(text)}
    if dates := to_dates(name, sorted(counts.keys() - missing_labels(counts))):
        return pd.to_datetime(pd.Series(factor).astype(object).map(dates), utc=True)
    if not (found := quantities(name, counts)):
        if all(map(_STARTS_AS_NUMBER.match, counts)):
            _check_numbered_groups(name, counts)
        return None
    values = to_floats(name, found, separator=";", decimal=None)
    # Text that any program would have read as numbers was made text on purpose, or by mistake.
    is_plain = len(counts) == len(everything) and all(map(_PLAIN_NUMBER.fullmatch, counts))
    if (is_plain and not has_numbers) or any(map(CODE.fullmatch, counts)):
        _check_numbered_groups(name, counts)
        return None
    return _numbers(name, pd.Series(factor).astype(object).map(values).to_numpy(dtype=float))


def _check_numbered_groups(name: str, counts: dict[str, int]) -> None:
    is_measured = sum(counts.values()) < 3 * len(counts) or any("." in text for text in counts)
    if len(counts) > (FEW_LEVELS if is_measured else MOST_NUMBERED_LEVELS):
        raise Doubt(
            f"Column {name!r} holds numbers as text, with {len(counts)} different values. "
            f"Convert it to numbers or, for groups, use 'C({name})'."
        )


def _groups(name: str, factor: pd.Categorical) -> pd.Categorical:
    """A factor without codes for missing, and with one spelling of each label."""
    counts = level_counts(factor)
    missing = missing_or_unknown(counts)
    merged = other_spellings({text: count for text, count in counts.items() if text not in missing})
    if merged:
        alike = listed(sorted({*merged, *merged.values()}))
        warn(f"Joined labels of {name!r} that differ only by case or spaces: {alike}.")
    if not (missing or merged):
        return factor
    return relabelled(
        factor, [None if text in missing else merged.get(text, text) for text in factor.categories]
    )
