"""Dates written as text."""

import datetime
import re
from collections.abc import Collection

import pandas as pd

from skda._inputs.sheet.numerals import Doubt
from skda._messages import listed
from skda._spelling import option

DATE_ORDERS = ("dmy", "mdy")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<m>{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"(?:,?[ T](?P<time>\d\d?:\d\d.*))?"
_CLEAR = [
    re.compile(_WEEKDAY + pattern + _TIME, re.IGNORECASE)
    for pattern in (
        r"(?P<y>(?:19|20)\d\d)[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
        rf"(?P<y>\d{{4}})[ /-]{_MONTH}[ /-]{_DAY}",
        rf"{_DAY}[ ./-]*{_MONTH}[ ,/-]*{_YEAR}",
        rf"{_MONTH}[ /-]{_DAY}[ ,/-]+{_YEAR}",
        rf"{_MONTH}(?:-|[ /](?=\d{{4}})){_YEAR}",
        r"(?P<m>\d\d?)/(?P<y>(?:19|20)\d\d)",
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
    )
]
_OPEN = re.compile(rf"(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)(?P=mark) ?(?P<c>\d{{4}}|\d\d){_TIME}")


def _match(label: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(label) for pattern in (*_CLEAR, _OPEN))), None)


def _moment(match: re.Match[str], order: str) -> pd.Timestamp | None:
    """The time in UTC, or None if there is no such day. `order` applies to dates such as 01/02/2024."""
    parts = match.groupdict()
    if match.re is _OPEN:
        parts |= zip(order, match.group("a", "b", "c"), strict=True)
    year, month = int(parts["y"]), parts["m"].lower()
    if len(parts["y"]) <= 2:  # the latest such year that is not in the future
        year += 2000 if 2000 + year <= datetime.date.today().year + 1 else 1900
    try:
        number = int(month) if month.isdigit() else MONTHS.index(month) + 1
        day = datetime.date(year, number, int(parts.get("d", 1)))
        moment = pd.Timestamp(f"{day} {parts['time'] or '00:00'}")
    except ValueError:
        return None
    return moment.tz_convert("UTC") if moment.tz else moment.tz_localize("UTC")


def readings(labels: Collection[str]) -> dict[str, dict[str, pd.Timestamp | None]]:
    """For each order that fits best, each label's time or None. Empty unless most labels look like dates."""
    matches = {label: match for label in labels if (match := _match(label))}
    if len(matches) <= len(labels) / 2:
        return {}
    short = any(m.re is _OPEN and m["mark"] == "-" and len(m["c"]) == 2 for m in matches.values())
    orders = [*DATE_ORDERS, *["ymd"] * short]
    found = {
        order: {label: _moment(matches[label], order) if label in matches else None for label in labels}
        for order in orders
    }
    failures = {order: sum(moment is None for moment in found[order].values()) for order in orders}
    return {order: found[order] for order in orders if failures[order] == min(failures.values())}


def to_dates(name: str, labels: Collection[str], order: str | None = None) -> dict[str, pd.Timestamp] | None:
    """Each label's time in UTC, or None if the labels are not dates. `order` settles day against month."""
    if not (found := readings(labels)):
        return None
    candidates = [found[order]] if order in found else list(found.values())
    first = candidates[0]
    if odd := [label for label in labels if first[label] is None]:
        raise Doubt(
            f"Column {name!r} looks like dates, but also holds {listed(odd)}. Write them all as YYYY-MM-DD, "
            f"or read the file with {option('missing', odd[0])}. For groups, use 'C({name})'."
        )
    if unsure := [label for label in labels if any(other[label] != first[label] for other in candidates)]:
        raise Doubt(
            f"Column {name!r} holds dates such as {unsure[0]!r}, and nothing shows which is the day and "
            f"which the month. Write them as YYYY-MM-DD, or read the file with {option('date_order')} set "
            f"to 'dmy' or 'mdy'. For groups, use 'C({name})'."
        )
    return first
