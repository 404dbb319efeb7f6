"""Dates written as text. pandas parses them, but would guess day against month in each cell anew."""

import re
import warnings
from collections.abc import Collection

import pandas as pd

from skda._inputs.metadata.numbers import AmbiguousText
from skda._messages import listed
from skda._spelling import option

DATE_ORDERS = ("dmy", "mdy")
_IN_FIGURES = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b(.*)"
_YEAR_FIRST = r"(19|20)\d\d([-/.]\d\d?[-/.]\d\d?(\D.*)?|-(0\d|1[0-2])|[01]\d[0-3]\d)"
_MONTH_AND_YEAR = r"\d\d?/(19|20)\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_MONTH_BY_NAME = rf"(.*[\W\d])?{_MONTH}(.*\d{{4}}.*|(-|\W+\d\w*\W+)\d\d)|\d\w*?\W*{_MONTH}\W*\d\d"
_ZONE = r"(?i)(\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?) ?(?:Z|UTC|GMT)?(?:[+-]\d\d?(?::?\d\d)?)?$"
_DATE = re.compile("|".join([_IN_FIGURES, _YEAR_FIRST, _MONTH_AND_YEAR, _MONTH_BY_NAME]), re.IGNORECASE)


def _parsed(text: pd.Series, order: str) -> pd.Series:
    """Parse each label as a local time, with day, month and year in `order`. An invalid date is NaT."""
    parts = text.str.extract(_IN_FIGURES).set_axis([*order, "time"], axis=1).dropna()
    year = parts["y"].where(parts["y"].str.len() == 4, "20" + parts["y"].str.zfill(2))
    iso_dates = year + "-" + parts["m"] + "-" + parts["d"] + parts["time"]
    text = text.mask(text.index.isin(parts.index), iso_dates)
    # pandas would take a month over 12 for the day.
    has_invalid_month = text.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)")
    text = text.mask(has_invalid_month)
    text = text.str.replace(r"^(?=[A-Za-z]+\W\d\d$)", "1 ", regex=True)  # Excel's Feb-24
    text = text.str.replace(_ZONE, r"\1", regex=True)  # In UTC, a time near midnight has another date.
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="mixed", utc=True, errors="coerce").dt.tz_localize(None)
    # A year of two digits is the latest that is not in the future.
    is_early = ~text.index.str.contains(r"\d{4}") & (times.dt.year > pd.Timestamp.now().year + 1)
    return times.mask(is_early, times - pd.DateOffset(years=100))


def readings(labels: Collection[str]) -> dict[str, pd.Series]:
    """Return the parsed labels under each order of day and month that parses the most of them.

    The result is empty unless most labels look like dates.
    """
    dates = list(filter(_DATE.fullmatch, labels))
    if len(dates) <= len(labels) / 2:
        return {}
    text = pd.Series(dates, pd.Index(dates, dtype=object), dtype=object)
    orders = (*DATE_ORDERS, "ymd") if text.str.match(r"\d\d-\d\d-\d\d\b").any() else DATE_ORDERS
    found = {order: _parsed(text, order).reindex(list(labels)) for order in orders}
    most = max(times.count() for times in found.values())
    if most <= len(labels) / 2:
        return {}
    return {order: times for order, times in found.items() if times.count() == most}


def to_dates(name: str, labels: Collection[str], order: str | None) -> pd.Series | None:
    """Each label's local time, or None if the labels are not dates. `order` settles day against month."""
    if not (found := readings(labels)):
        return None
    times, *others = [found[order]] if order in found else found.values()
    if len(odd := times.index[times.isna()]):
        raise AmbiguousText(
            f"Column {name!r} looks like dates, but also holds {listed(odd)}. Write them all as YYYY-MM-DD, "
            f"or read the file with {option('missing', odd[0])}. For groups, use 'C({name})'."
        )
    for other in others:
        if len(unsure := times.index[times != other]):
            raise AmbiguousText(
                f"Column {name!r} holds dates such as {unsure[0]!r}, and nothing shows which is the day and "
                f"which the month. Write them as YYYY-MM-DD, or read the file with {option('date_order')} "
                f"set to 'dmy' or 'mdy'. For groups, use 'C({name})'."
            )
    return times
