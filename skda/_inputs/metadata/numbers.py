"""Numbers with either decimal mark, and with thousands marks.

pandas must be told the marks, and then reads `1,5` as 15 and `1.2.3` as 123. So the marks are checked here.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats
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
_BREAK = "\0"
_FIRST_ZERO = "\1"
_TO_SHAPE = str.maketrans("0123456789" + _FIRST_ZERO, "1111111111" + "0")


class AmbiguousText(ValueError):
    """Text that has more than one reading, or none."""


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return text.isdecimal() or bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def to_floats(numbers: Collection[str], mark: str) -> Floats:
    plain = _BREAK.join(numbers).translate(_TO_PLAIN[mark])
    return np.array(plain.split(_BREAK) if plain else [], dtype=float)


class Marks:
    """Evidence about the decimal mark: `1,5` proves a comma, whereas `1,234` leaves it open."""

    def __init__(self) -> None:
        self.proofs: dict[str, str] = {}
        self.open: dict[str, str] = {}
        self.has_unmarked = False

    def find_numbers(self, cells: Collection[str]) -> Bools:
        """Which cells are numbers. Those that differ only in their digits are checked once."""
        text = _BREAK.join(["", *cells])
        for start in (_BREAK, "-"):
            text = text.replace(start + "0", start + _FIRST_ZERO)
        codes, _ = pd.factorize(np.array(text.translate(_TO_SHAPE).split(_BREAK)[1:], dtype=object))
        examples = np.array(list(cells), dtype=object)[np.unique(codes, return_index=True)[1]]
        return np.array(list(map(self._learn, examples)), dtype=bool)[codes]

    def _learn(self, text: str) -> bool:
        fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
        if len(fitting) == 1:
            self.proofs.setdefault(fitting[0], text)
        elif fitting and (mark := re.search("[.,]", text)):
            self.open.setdefault(mark[0], text)
        elif fitting:
            self.has_unmarked = True
        return bool(fitting)

    def decimal_mark(self, where: str, separator: str | None, given: str | None) -> str:
        """Return the decimal mark, or refuse if it is ambiguous. `separator` is the file's, if it has one."""
        if len(self.proofs) == 2:
            raise AmbiguousText(
                f"{where} mixes decimal points ({self.proofs['.']}) with decimal commas "
                f"({self.proofs[',']}). Use only one."
            )
        if self.proofs or not self.open:
            return next(iter(self.proofs), ".")
        if given is not None:
            return given
        # Spreadsheets that group thousands with points never separate cells with commas.
        is_point = separator == "," or (separator in ("\t", " ") and not self.has_unmarked)
        if is_point and "," not in self.open:
            return "."
        text = next(iter(self.open.values()))
        raise AmbiguousText(
            f"{where} has {text}, which could be {to_floats([text], '.')[0]:g} or "
            f"{to_floats([text], ',')[0]:g}. Say which is the decimal mark by reading the file with "
            f"{option('decimal')} set to '.' or ','."
        )
