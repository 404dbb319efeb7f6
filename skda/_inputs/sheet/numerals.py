"""Numbers as people write them: with either decimal mark, with thousands marks, or with a unit."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import partial
from string import digits
from typing import NamedTuple

import numpy as np
import pandas as pd

from skda._messages import listed
from skda._spelling import option

_SPACES = " \u00a0\u202f'’"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_PATTERNS = {
    mark: re.compile(
        rf"[+−-]?((\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?"
    )
    for mark, thousands in _THOUSANDS.items()
}
_TO_PLAIN = {mark: str.maketrans(mark + "−", ".-", thousands) for mark, thousands in _THOUSANDS.items()}
# A digit within a unit follows a letter, as in kg/m2.
_WITH_UNIT = re.compile(r"(?P<number>.*?\d)(?P<unit>\s*(?:[^\W\d_]|[%‰°/$€£¥])(?:\D|(?<=[^\W\d])\d$)*)")
_WITH_RATE = re.compile(r"(?P<number>\S+)(?P<unit> [x×]? ?10\S+/\w+)")
_WITH_CURRENCY = re.compile(r"(?P<unit>[$€£¥]) ?(?P<number>.*)")
_USUAL_UNIT = re.compile(
    r"[\s%‰°$€£¥].*|[dghlmswy]|[a-z]{3,}|.*/.*|(?i:yo|yrs?|mos?|wks?|hrs?|[kmµμunp][glm]|cm|lb|bp)"
)
_PLURAL = re.compile(r"(?<=\w\w)s?\.?$")
_NEEDS_NO_UNIT = re.compile(r"0|-?9{3,}|-99")  # zero, and codes for missing
_SYNONYMS = {"y": "year", "yr": "year", "mo": "month", "w": "week", "wk": "week", "d": "day", "h": "hour"}
_LOOKALIKES = str.maketrans("OoIl", "0011")
FEW_LEVELS = 8
CELL_BREAK = "\0"  # joins cells, as no text file or worksheet may hold it
_SHAPE, _RUNS = str.maketrans(digits[1:], "1" * 9), str.maketrans(digits, "1" * 10)
_OTHER_SIGNS = str.maketrans("", "", digits + CELL_BREAK)
_parse = partial(np.loadtxt, delimiter=CELL_BREAK, ndmin=1)


class Doubt(ValueError):
    """Text that has more than one reading, or none."""


class NotANumber(ValueError):
    """Its arguments are a cell's position and its text."""


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


class NumberReader:
    """Converts numbers that share one convention, and gathers what they show of it.

    `1,234` and `1.234` are read with `mark`; `settled_mark` tells afterwards whether that was right.
    """

    def __init__(self, mark: str = ".") -> None:
        self.mark = mark
        self.proofs: dict[str, str] = {}
        self.ambiguous: dict[str, str] = {}
        self.unmarked = False

    def __call__(self, text: str) -> float:
        """The number, or NaN."""
        marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
        if not marks:
            return math.nan
        if len(marks) == 1:
            self.proofs.setdefault(marks[0], text)
        elif "." in text or "," in text:
            self.ambiguous.setdefault("." if "." in text else ",", text)
        else:
            self.unmarked = True
        return float(text.translate(_TO_PLAIN[marks[0] if len(marks) == 1 else self.mark]))

    def read_all(self, text: str, where: str) -> np.ndarray:
        """The numbers of joined cells, with NaN for blanks. Small counts need no rewriting."""
        runs = f"{CELL_BREAK}{text}{CELL_BREAK}".translate(_RUNS)
        if not (text.translate(_OTHER_SIGNS) or CELL_BREAK * 2 in runs or "1" * 10 in runs):
            self.unmarked = True
            return _parse([text], np.int32)
        codes, distinct = pd.factorize(np.array(text.split(CELL_BREAK), dtype=object))
        cells = [cell.strip() for cell in distinct]
        # Cells that differ only in digits above 0 show the same, so the first of each shape is checked.
        shapes = pd.Index(CELL_BREAK.join(cells).translate(_SHAPE).split(CELL_BREAK), dtype=object)
        for k in np.flatnonzero(~shapes.duplicated()):
            if cells[k] and math.isnan(self(cells[k])):
                raise NotANumber(np.argmax(codes == k), cells[k])
        mark = self.settled_mark(where, separator=";", decimal=self.mark)  # by the cells so far, else ours
        plain = CELL_BREAK.join([cell or "nan" for cell in cells]).translate(_TO_PLAIN[mark])
        if not plain.isascii():
            plain = "".join(str(unicodedata.digit(sign, sign)) for sign in plain)
        return _parse([plain], float)[codes]

    def settled_mark(self, where: str, separator: str | None, decimal: str | None) -> str:
        """The decimal mark. `separator` is that of the file's cells, or None for a workbook."""
        if len(self.proofs) == 2:
            raise Doubt(
                f"{where} mixes decimal points ({self.proofs['.']}) with decimal commas "
                f"({self.proofs[',']}). Use only one."
            )
        only_points = "," not in self.ambiguous
        if self.proofs or not self.ambiguous or (only_points and separator is None):
            return next(iter(self.proofs), ".")
        if decimal is not None:
            return decimal
        # Spreadsheets that group thousands with points never separate cells with commas.
        if only_points and (separator == "," or (separator != ";" and not self.unmarked)):
            return "."
        text = next(iter(self.ambiguous.values()))
        raise Doubt(
            f"{where} has {text}, which could be {NumberReader('.')(text):g} or {NumberReader(',')(text):g}. "
            f"Say which is the decimal mark by reading the file with {option('decimal')} set to '.' or ','."
        )


class Quantity(NamedTuple):
    number: str
    unit: str


def _quantity(label: str, many: bool) -> Quantity | None:
    """Among a few labels, `16S` and `2B` are names; only a usual unit may touch its number."""
    if is_number(label):
        return Quantity(label, "")
    match = _WITH_RATE.fullmatch(label) or _WITH_UNIT.fullmatch(label) or _WITH_CURRENCY.fullmatch(label)
    if not match or not is_number(match["number"]):
        return None
    if not (_USUAL_UNIT.fullmatch(match["unit"]) or (many and match["unit"].isalpha())):
        return None
    unit = _PLURAL.sub("", match["unit"].strip().casefold())
    return Quantity(match["number"], _SYNONYMS.get(unit, unit))


def _is_garbled(label: str) -> bool:
    """A number with a letter for a digit, or with an accountant's minus: 4O, (4) or 4-."""
    return is_number(label.strip("()-").translate(_LOOKALIKES)) and label not in ("I", "II", "III")


def quantities(name: str, counts: Mapping[str, int]) -> dict[str, Quantity] | None:
    """Each label's number if they share one unit or none, or None if the labels are names.

    `counts` holds the samples per label. A column that is numbers but for some cells raises a Doubt.
    """
    many = len(counts) > FEW_LEVELS
    found = {label: quantity for label in counts if (quantity := _quantity(label, many))}
    if not found or (len(counts) == 1 and not is_number(next(iter(found)))):
        return None
    exempt = set(filter(_NEEDS_NO_UNIT.fullmatch, found))
    units: Counter[str] = Counter()
    for label, quantity in found.items():
        units[quantity.unit] += counts[label] * (label not in exempt)
    unit = units.most_common(1)[0][0]
    odd = [
        label for label in counts if label not in exempt and (label not in found or found[label].unit != unit)
    ]
    if not odd:
        return found
    if many:
        doubtful = len({*found, *filter(_is_garbled, odd)}) > len(counts) / 2
    else:
        is_slip = any(counts[label] < 3 or _is_garbled(label) for label in odd)
        doubtful = is_slip and sum(counts[label] for label in odd) < sum(counts.values()) / 2
    if doubtful:
        kind = f"numbers in {unit!r}" if unit else "numbers"
        raise Doubt(
            f"Column {name!r} looks like {kind}, but also holds {listed(odd)}. Correct or empty those "
            f"cells, or read the file with {option('missing', odd[0])}. For groups, use 'C({name})'."
        )
    return None


def to_floats(
    name: str, found: Mapping[str, Quantity], separator: str | None, decimal: str | None
) -> dict[str, float]:
    """Each label's value. The arguments are those of `NumberReader.settled_mark`."""
    survey = NumberReader()
    for quantity in found.values():
        survey(quantity.number)
    reader = NumberReader(survey.settled_mark(f"Column {name!r}", separator, decimal))
    return {label: reader(quantity.number) for label, quantity in found.items()}
