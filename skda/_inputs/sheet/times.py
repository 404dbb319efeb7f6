"""A column of times becomes positions on an axis."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skda._inputs.sheet.columns import in_days, interpreted
from skda._inputs.sheet.dates import MONTHS
from skda._inputs.sheet.labels import level_counts

# The dash of `Week-4` joins, and that of `Day -4` is a minus.
_NUMBER = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)?")
_DAYS_PER = {
    r"h|hrs?|hours?": 1 / 24,
    r"d|days?": 1,
    r"w|wks?|weeks?": 7,
    r"m|mos?|months?": 365.25 / 12,
    r"y|yrs?|years?": 365.25,
}
_STAGES = {
    r"screening|enrol+ment": -2,
    r"base ?line|bl|pre\b.*|pre(?:treatment|op)|before.*|start|birth|initial": -1,
    r"during.*|mid\b.*": 1,
    r"post.*|after.*|end\b.*|final|eot": 2,
    r"wash.?out|follow.?up|fu": 3,
    **{f"{month}[a-z]*": k for k, month in enumerate(MONTHS, start=1)},
}


@dataclass(frozen=True)
class Times:
    """`positions` has a number per sample, or NaN; for `dates` it is days since 1970.

    `ticks` names the positions of a column of labels, in rising order.
    """

    positions: np.ndarray
    dates: bool = False
    ticks: dict[float, str] = field(default_factory=dict)


def read_times(column: pd.Series) -> Times:
    """Numbers and dates as they are, and labels such as `Week 12` or `baseline` in the order of time."""
    meant = interpreted(column)
    if not isinstance(meant.dtype, pd.CategoricalDtype):
        is_date = meant.dtype.kind == "M"
        return Times(in_days(meant) if meant.dtype.kind in "mM" else meant.to_numpy(), is_date)
    levels = list(level_counts(meant.array))
    is_chosen = isinstance(column.dtype, pd.CategoricalDtype) and (
        column.cat.ordered or levels != sorted(levels)
    )
    numbers = _numbered(levels)
    if len(numbers) == len(set(numbers.values())) == len(levels):
        places = numbers
    else:
        if not is_chosen:
            levels.sort(key=lambda level: _sort_key(level, numbers))
        places = {level: float(k) for k, level in enumerate(levels)}
    positions = meant.astype(object).map(places).to_numpy(dtype=float)
    return Times(
        positions, ticks={place: level for level, place in sorted(places.items(), key=lambda p: p[1])}
    )


def _looked_up(table: dict[str, float] | dict[str, int], text: str) -> float | None:
    return next(
        (value for pattern, value in table.items() if re.fullmatch(pattern, text, re.IGNORECASE)), None
    )


def _numbered(levels: list[str]) -> dict[str, float]:
    """The number in each label that has one, if their words agree, or are units that convert to days."""
    numbers, words = {}, {}
    for level in levels:
        if len(found := _NUMBER.findall(level)) == 1:
            numbers[level] = float(found[0].replace("−", "-").replace(",", "."))
            words[level] = _NUMBER.sub("", level).strip(" _.+-").casefold()
    if len(set(words.values())) <= 1:
        return numbers
    days = {level: _looked_up(_DAYS_PER, word) for level, word in words.items()}
    return (
        {level: numbers[level] * unit for level, unit in days.items() if unit} if all(days.values()) else {}
    )


def _sort_key(level: str, numbers: dict[str, float]) -> tuple[float, float, str]:
    """Stages such as `baseline` and `follow-up` go around the numbered visits."""
    if level in numbers:
        return -3 * (numbers[level] < 0), numbers[level], ""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), level.casefold())
    return _looked_up(_STAGES, level.replace("_", " ").rstrip("0123456789 ")) or 0.5, 0, padded
