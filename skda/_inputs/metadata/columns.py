"""Typing a metadata column as numbers, dates or groups. Only text is interpreted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from skda._inputs.metadata.dates import to_dates
from skda._inputs.metadata.labels import (
    FEW_LEVELS,
    is_categorical,
    label,
    level_counts,
    other_spellings,
    rename_levels,
    text_factor,
    without,
)
from skda._inputs.metadata.missing import AMBIGUOUS_MISSING, is_missing_number, missing_labels, stray_codes
from skda._inputs.metadata.numbers import AmbiguousText, Marks, is_number, to_floats
from skda._messages import listed, warn
from skda._spelling import option

MOST_NUMBERED_LEVELS = 20
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NOT_DETECTED = re.compile(r" *n\.?d\.? *", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[~≈<>≤≥(]? ?\d")
# 007 and 7 may be two subjects, and a float cannot tell 16-digit codes apart.
_CODE = re.compile(r"0\d+|\d{16,}")
_QUANTITY = re.compile(r"([$€£¥]?) ?([+−-]?[\d.,]*\d(?:\s\d{3})*)((?: ?[^\W\d]|\s*[%‰°$€£¥]).*)?")


class Notation(NamedTuple):
    """What is known of how a file writes numbers and dates."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None


def read_column(column: pd.Series, as_factor: bool = False) -> np.ndarray | pd.Categorical:
    """Numbers, with dates in days, or a factor with text levels. An ambiguous column is refused."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    if as_factor:
        if column.dtype.kind in "iuf":
            interpreted(column)  # which refuses a code for missing
        factor = text_factor(column)
        return factor if is_categorical(column) else _groups(str(column.name), factor)
    typed = interpreted(column)
    if is_categorical(typed):
        return typed.array
    values = in_days(typed) if typed.dtype.kind in "mM" else typed.to_numpy()
    if np.isinf(values).any():
        raise ValueError(f"{column.name!r} is infinite in samples {listed(column.index[np.isinf(values)])}.")
    return values


def interpreted(column: pd.Series) -> pd.Series:
    """The column as floats, dates, durations or a Categorical of text."""
    held = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if column.dtype.kind in "mM":
        return column
    if is_categorical(column):
        return pd.Series(text_factor(column), column.index, name=column.name)
    if held in ("date", "datetime"):
        return pd.to_datetime(column.map(lambda time: pd.Timestamp(time).tz_localize(None)))
    if column.dtype.kind in "iuf" or held in _NUMERIC:
        return _without_stray_codes(pd.Series(column.to_numpy(float, na_value=np.nan), name=column.name))
    typed = from_text(column, Notation())
    if typed.dtype.kind != "f":
        return typed
    if all(isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) for cell in column.dropna().unique()):
        # Any program would have read these as numbers, so someone made them text.
        return pd.Series(_numbered_groups(str(column.name), text_factor(column)), name=column.name)
    return _without_stray_codes(typed)


def in_days(times: pd.Series) -> np.ndarray:
    """Durations, or dates since 1970. A time with a zone keeps its local date and hour."""
    if times.dtype.kind == "M":
        times = times.dt.tz_localize(None) - pd.Timestamp(0)
    return (times / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)


def from_text(column: pd.Series, notation: Notation) -> pd.Series:
    """Dates, floats or a Categorical. Text with two readings raises AmbiguousText."""
    name = str(column.name)
    cells = column.to_numpy(object, na_value="")
    text = [(cell if isinstance(cell, str) else label(cell)).strip() for cell in cells]
    counts = {cell: count for cell, count in Counter(text).items() if not is_missing_number(cell)}
    if (dates := to_dates(name, counts, notation.date_order)) is not None:
        return dates.reindex(text).set_axis(column.index).rename(column.name)
    numbers = _quantities(name, counts)
    if numbers and not any(map(_CODE.fullmatch, counts)):
        marks = Marks()
        marks.find_numbers(numbers)
        mark = marks.decimal_mark(f"Column {name!r}", notation.separator, notation.decimal)
        value_of = dict(zip(counts, to_floats(numbers, mark), strict=True))
        return pd.Series([value_of.get(cell, np.nan) for cell in text], column.index, name=column.name)
    are_numbered = sum(bool(_STARTS_AS_NUMBER.match(cell)) for cell in counts) > len(counts) / 2
    read_groups = _numbered_groups if are_numbered else _groups
    return pd.Series(read_groups(name, text_factor(column)), column.index, name=column.name)


def _without_stray_codes(numbers: pd.Series) -> pd.Series:
    if codes := stray_codes(numbers.to_numpy()):
        raise AmbiguousText(
            f"Column {numbers.name!r} holds {listed(map(label, codes))}, far from its other values, which "
            f"looks like a code for missing. Empty those cells, or read the file with "
            f"{option('missing', label(codes[0]))}. If it is real, give the column in another unit."
        )
    return numbers


def refuse_not_detected(where: str, cells: Iterable[object]) -> None:
    """Among concentrations, `ND` is more often the lowest value than a missing one."""
    if found := sorted(cell for cell in cells if isinstance(cell, str) and _NOT_DETECTED.fullmatch(cell)):
        raise AmbiguousText(
            f"{where} holds {found[0]!r}, which may mean not detected or not determined. Write 0 for a value "
            f"under the limit of detection, or read the file with {option('missing', found[0])}."
        )


def _number_and_unit(text: str) -> tuple[str, str] | None:
    if is_number(text):
        return text, ""
    if (match := _QUANTITY.fullmatch(text)) and is_number(match[2]):
        return match[2], re.sub(r"(?<=\w\w)s$", "", match[1] + (match[3] or ""))
    return None


def written_unit(labels: Iterable[str]) -> str:
    """The unit of a column that was read as numbers: `kg` for `45 kg`."""
    return max(parts[1].strip().casefold() if (parts := _number_and_unit(text)) else "" for text in labels)


def _quantities(name: str, counts: Mapping[str, int]) -> list[str]:
    """Return the number in each label, if all labels have the same unit or none.

    The result is empty if the labels are names of groups. `counts` holds the samples per label.
    """
    parsed = {text: parts for text in counts if (parts := _number_and_unit(text))}
    unit_of = {text: written.strip().casefold() for text, (_, written) in parsed.items()}
    units = Counter(unit_of.values())
    if not units:
        return []
    unit = max(units, key=lambda unit: (units[unit], unit))
    odd = [text for text in counts if text != "0" and unit_of.get(text) != unit]
    first_characters = [written[:1] for _, written in parsed.values()]
    unit_touches_number = unit.isalpha() and any(map(str.isalpha, first_characters))
    if not odd and unit_touches_number:
        if len(counts) <= 2:  # such as 16S and 18S
            return []
        if any(map(str.isupper, first_characters)) or len(unit) == 1:
            raise AmbiguousText(
                f"Column {name!r} holds {listed(counts, 3)}, which may be labels or numbers with a unit. "
                f"For groups, use 'C({name})'. For numbers, remove the unit or put a space before it."
            )
    if not odd:
        return [number for number, _ in parsed.values()] if len(counts) > 1 or not unit else []
    if len(counts) > FEW_LEVELS:
        is_ambiguous = len(parsed) > len(counts) / 2
    else:  # a few labels of several samples each, such as 0, 1, 2 and 3+, are groups
        in_odd = [counts[text] for text in odd]
        is_ambiguous = min(in_odd) < 3 and sum(in_odd) < sum(counts.values()) / 2
    if is_ambiguous:
        kind = f"numbers in {unit!r}" if unit else "numbers"
        raise AmbiguousText(
            f"Column {name!r} looks like {kind}, but also holds {listed(odd)}. Correct or empty those "
            f"cells, or read the file with {option('missing', odd[0])}. For groups, use 'C({name})'."
        )
    return []


def _numbered_groups(name: str, factor: pd.Categorical) -> pd.Categorical:
    counts = level_counts(factor)
    is_measured = sum(counts.values()) < 3 * len(counts) or any("." in text for text in counts)
    if len(counts) > (FEW_LEVELS if is_measured else MOST_NUMBERED_LEVELS):
        raise AmbiguousText(
            f"Column {name!r} holds numbers as text, with {len(counts)} different values. "
            f"Convert it to numbers or, for groups, use 'C({name})'."
        )
    return _groups(name, factor)


def _groups(name: str, factor: pd.Categorical) -> pd.Categorical:
    """A factor without words for missing, and with one spelling of each label."""
    factor = without(factor, missing_labels(level_counts(factor)))
    counts = level_counts(factor)
    has_numbers = any(is_number(text) and not AMBIGUOUS_MISSING.fullmatch(text) for text in counts)
    for text in filter(AMBIGUOUS_MISSING.fullmatch, counts):
        if not (has_numbers and is_number(text)):
            raise AmbiguousText(
                f"Column {name!r} holds {text!r}, which may be a group or a missing value. For a group, use "
                f"'C({name})'. Otherwise empty those cells, or read the file with {option('missing', text)}."
            )
    merged = other_spellings(counts)
    if not merged:
        return factor
    warn(
        f"Joined labels of {name!r} that differ only by case or spaces: "
        f"{listed(sorted({*merged, *merged.values()}))}. If they are different groups, use 'C({name})'."
    )
    return rename_levels(factor, [merged.get(text, text) for text in factor.categories])
