"""R's vectors as names and as columns."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from skda.io import _files
from skda.io import _r_format as r
from skda.io._files import check_size
from skda.io._r_format import Budget, RObject
from skda.io._record import Record
from skda.io._rows import normalised

# Upper bounds, in bytes, on what pandas takes for a column apart from its cells, and for an ID in an index.
COLUMN_BYTES = 10_000
ID_BYTES = 500
_BASIC_CLASSES = {r.LIST: "list", r.TEXT: "character", r.CLOSURE: "function", r.LOGICAL: "logical"}
_SECONDS_PER_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)  # On Windows, datetime.fromtimestamp takes nothing earlier.
#: In seconds from 1970. A time beyond it, such as Inf, is missing.
_FURTHEST_TIME = 1e15


def class_of(item: RObject) -> str:
    if "class" in item:
        return str(r.texts(item["class"])[0])
    return "matrix" if "dim" in item else _BASIC_CLASSES.get(item.type, "vector")


def inherits(item: RObject, name: str) -> bool:
    return name in r.texts(item["class"])


def names(vector: RObject, budget: Budget) -> list[str]:
    texts = r.numbers_as_text(vector, budget) if vector.type in (r.INTEGER, r.DOUBLE) else r.texts(vector)
    budget.spend(8 * len(texts))
    return [normalised(text or "") for text in texts]


def numbered(n: int, budget: Budget, prefix: str = "") -> list[str]:
    """The names that R gives to rows or columns that have none."""
    check_size(n, _files.MAX_IDS, "samples or taxa")
    budget.spend(ID_BYTES * n)
    return [f"{prefix}{k + 1}" for k in range(n)]


def row_names(frame: RObject, budget: Budget) -> list[str]:
    """R writes the numbers 1 to n as NA and n."""
    stored = frame["row.names"]
    if stored.type == r.INTEGER and len(stored.value) == 2 and stored.value[0] == r.NA_INTEGER:
        return numbered(abs(int(stored.value[1])), budget)
    return names(stored, budget)


def plain_columns(frame: RObject, n_rows: int, budget: Budget, record: Record) -> tuple[list[str], list[Any]]:
    """The names and the values of the columns that hold one value in each row."""
    header = []
    columns = []
    nested = []
    for name, vector in zip(names(frame["names"], budget), r.elements(frame), strict=True):
        values = column(vector, budget)
        if values is None or len(values) != n_rows:
            nested.append(name)
        else:
            header.append(name)
            columns.append(values)
    record.leave_out("nested_columns", nested, "the columns that hold lists or tables")
    return header, columns


def column(vector: RObject, budget: Budget) -> Any:
    """Convert an R vector to a column, or return None if it is a list or a table."""
    if vector.type not in (r.TEXT, r.LOGICAL, r.INTEGER, r.DOUBLE):
        return None
    budget.spend(COLUMN_BYTES + 16 * len(vector.value))
    if vector.type == r.TEXT:
        return np.array([text and normalised(text) for text in vector.value], dtype=object)
    values = r.floats(vector, budget)
    is_complete = not np.isnan(values).any()
    if inherits(vector, "factor"):
        return _factor(values - 1, r.texts(vector["levels"]), inherits(vector, "ordered"), budget)
    if vector.type == r.LOGICAL:
        return values.astype(bool) if is_complete else _factor(values, ["FALSE", "TRUE"], False, budget)
    if inherits(vector, "Date"):
        return _times_as_text(np.floor(values) * _SECONDS_PER_DAY, UTC, budget)
    if inherits(vector, "POSIXct"):
        return _times_as_text(values, _zone(vector), budget)
    return values.astype(np.int64) if vector.type == r.INTEGER and is_complete else values


def _factor(codes: np.ndarray, levels: list[str | None], ordered: bool, budget: Budget) -> pd.Categorical:
    budget.spend(48 * len(codes) + ID_BYTES * len(levels))
    labels = pd.Index([*(level and normalised(level) for level in levels), None], dtype=object)
    positions, categories = labels.factorize()
    codes = positions[np.nan_to_num(codes, nan=-1).astype(int)]
    return pd.Categorical.from_codes(codes, list(categories), ordered)


def _zone(times: RObject) -> tzinfo | None:
    """As in R, times without a zone are in this computer's (None), and those of an unknown zone in UTC."""
    name, *_ = r.texts(times["tzone"]) or [""]
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        return UTC


def _utc_offset(second: float, zone: tzinfo | None) -> float:
    try:
        local = (_EPOCH + timedelta(seconds=second)).astimezone(zone)
    except (ValueError, OverflowError, OSError):  # after the year 9999 or, for Windows' own zone, before 1970
        local = datetime.now(UTC).astimezone(zone)
    return (local.replace(tzinfo=UTC) - local).total_seconds()


def _times_as_text(seconds: np.ndarray, zone: tzinfo | None, budget: Budget) -> np.ndarray:
    """The local date, and the time of day unless all are midnight. As text, h5ad can store them."""
    budget.spend(4 * r.TEXT_BYTES * len(seconds))
    is_known = np.abs(seconds) < _FURTHEST_TIME
    distinct, positions = np.unique(np.floor(seconds[is_known]), return_inverse=True)
    local = distinct + [_utc_offset(second, zone) for second in distinct.tolist()]
    times = local.astype(np.int64).astype("datetime64[s]")
    written = np.datetime_as_string(times, "s" if (local % _SECONDS_PER_DAY).any() else "D")
    texts = np.full(len(seconds), None)
    texts[is_known] = np.array([text.replace("T", " ") for text in written.tolist()], dtype=object)[positions]
    return texts
