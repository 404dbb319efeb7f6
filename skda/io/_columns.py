"""Metadata columns of text become numbers or labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from skda._inputs.messages import check_unique, listed
from skda.io._files import ReadError
from skda.io._numbers import is_number, parse_numbers, proven_marks
from skda.io._record import Record

MISSING = re.compile(
    r"|NA|na|<NA>|NaN|nan|NAN|(?i:#?n/a|n\.a\.|null|#(div/0|value|ref|num|null)!|#name\?"
    r"|missing(:.*)?|not[ _](applicable|available|collected|provided)|restricted access)"
)
_MISSING_NUMBER = re.compile(r"[-–—.?]+|unknown|n\.?d\.?", re.IGNORECASE)
# 007 and 7 may be two subjects, and a float cannot tell 16-digit codes apart.
_CODE = re.compile(r"0\d+|\d{16,}")
_NAMES_SUBJECTS = re.compile(r"((.*[\W_])?id|(subject|patient|participant)(id)?)", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{{4}})"
    rf"|\d\d?[ .-]+{_MONTH}[ .-]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:.*)?",
    re.IGNORECASE,
)


def typed_columns(
    text: pd.DataFrame,
    record: Record,
    *,
    declared: Mapping[str, str],
    separator: str | None,
    decimal: str | None,
    merge_labels: bool,
) -> pd.DataFrame:
    """Convert each column of ``text``. ``declared`` holds QIIME 2 types by column name."""
    cells = {name: text[name].map(_tidied).astype(object) for name in text}
    numeric = {name: _number_cells(name, cells[name], declared.get(name, ""), record) for name in text}
    marks = proven_marks({cell for column in numeric.values() if column is not None for cell in column})
    if decimal is None and len(marks) == 1:
        decimal = next(iter(marks))
    typed = {}
    for name, numbers in numeric.items():
        if numbers is None:
            _note_dates(name, cells[name].dropna(), record)
            typed[name] = _labels(name, cells[name], record, merge_labels)
            continue
        values = pd.Series(
            parse_numbers(list(numbers), separator, decimal, f"Column {name!r}"), numbers.index
        )
        values = values.reindex(text.index)
        is_whole = ((values % 1 == 0) & (values.abs() < 2**53)).all()
        typed[name] = values.astype(np.int64) if is_whole else values
    return storable(pd.DataFrame(typed, index=text.index), record)


def storable(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Rename the columns whose names h5ad cannot store."""
    names = [{"_index": "index", ".": "_"}.get(name, name.replace("/", "_")) for name in frame.columns]
    check_unique(names, "column names")
    for old, new in zip(frame.columns, names, strict=True):
        if old != new:
            record.notes.append(f"Column {old!r} is called {new!r}, a name that h5ad can store.")
    return frame.set_axis(names, axis=1)


def _tidied(cell: str) -> str | None:
    cell = " ".join(cell.split())
    return None if MISSING.fullmatch(cell) else cell


def _number_cells(name: str, cells: pd.Series, declared: str, record: Record) -> pd.Series | None:
    """Return the cells that hold numbers if the column is numeric, or else None."""
    if declared == "categorical":
        return None
    present = cells.dropna()
    numbers = present[np.array([is_number(cell) for cell in present], dtype=bool)]
    words = [cell for cell in present.drop(numbers.index) if not _MISSING_NUMBER.fullmatch(cell)]
    if declared == "numeric":
        if words:
            raise ReadError(
                f"Column {name!r} is declared numeric but holds {listed(words)}. Correct or empty them."
            )
        return numbers
    if words and len(numbers) > len(words) and not _NAMES_SUBJECTS.fullmatch(name):
        examples = listed(dict.fromkeys(words))
        record.warn(f"Column {name!r} is read as labels, not numbers, because it holds {examples}.")
    if words or (numbers.empty and not present.empty):
        return None
    if _are_codes(name, set(numbers)):
        record.notes.append(f"Column {name!r} is read as labels, because its numbers are written like codes.")
        return None
    return numbers


def _are_codes(name: str, numbers: set[str]) -> bool:
    if any(_CODE.fullmatch(cell) for cell in numbers):
        return True
    dotted = [cell for cell in numbers if "." in cell]
    return bool(_NAMES_SUBJECTS.fullmatch(name)) and len({cell.rstrip("0") for cell in dotted}) < len(dotted)


def _labels(name: str, cells: pd.Series, record: Record, merge: bool) -> pd.Series:
    """Make a categorical in which each label has its most common spelling."""
    spellings: dict[str, list[str]] = {}
    for label, _ in sorted(
        Counter(cells.dropna()).items(), key=lambda item: (-item[1], item[0].isupper(), item[0])
    ):
        key = unicodedata.normalize("NFKC", label).casefold().replace(" ", "").removesuffix(".")
        spellings.setdefault(key, []).append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    if alike and merge:
        merged = {label: labels[0] for labels in alike for label in labels[1:]}
        changes = "; ".join(f"{listed(labels[1:])} as {labels[0]!r}" for labels in alike[:5])
        record.warn(
            f"Column {name!r} spells {len(alike)} label(s) in several ways. Read {changes}. "
            "Turn merge_labels off if they are different groups."
        )
        cells = cells.map(lambda label: merged.get(label, label))
    return cells.astype("category")


def _note_dates(name: str, cells: pd.Series, record: Record) -> None:
    """Dates stay as written, since 01/02/2024 has two readings; say so."""
    dates = [cell for cell in cells if _DATE.fullmatch(cell)]
    if len(dates) <= len(cells) / 2:
        return
    shapes = {re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "0", cell)): cell for cell in cells}
    if len(shapes) > 1:
        record.warn(
            f"Column {name!r} spells dates in several ways ({listed(shapes.values())}). They stay labels as "
            "written, so one day may count as two. Write them all as YYYY-MM-DD."
        )
    else:
        record.notes.append(
            f"Column {name!r} holds dates, which stay labels. For a trend, give days as numbers."
        )
