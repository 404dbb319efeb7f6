"""Converting rows of cells to numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from skda._arrays import Ints
from skda._inputs.metadata.numbers import Marks, to_floats
from skda.io._cells import joined

#: numpy would read these as numbers. Two patterns are found more quickly than one for both letters.
_LONG_EXPONENTS = {letter: re.compile(letter + rb"[+-]?\d{4}") for letter in (b"e", b"E")}
#: How a table writes zero is looked up in this many bytes.
_FIRST_BYTES = 2000
#: Below this share of zeros, parsing them is quicker than passing over them.
_FEWEST_ZEROS = 0.8


def to_numbers(rows: Sequence[Sequence[str]], marks: Marks, mark: str) -> tuple[np.ndarray, set[str]]:
    """Convert cells to numbers. Also return the cells that became NaN although they are not blank.

    `mark` is taken as the decimal mark until a cell proves which one it is.
    """
    if not rows[0]:
        return np.empty((len(rows), 0)), set()
    text, separator = (part.encode() for part in joined(rows))
    text, places = _without_zeros(text, separator)
    with suppress(ValueError):
        values = _plain_numbers(text, separator, marks)
        return _with_zeros(values, places, rows), set()
    codes, distinct = pd.factorize(np.array(text.decode().split(separator.decode()), dtype=object))
    cells = np.array(list(map(str.strip, distinct)), dtype=object)
    are_numbers = marks.find_numbers(cells)
    values = np.full(len(cells), np.nan)
    values[are_numbers] = to_floats(cells[are_numbers], marks.decimal_mark("The table", None, mark))
    return _with_zeros(values[codes], places, rows), set(cells[~are_numbers]) - {""}


def _without_zeros(text: bytes, separator: bytes) -> tuple[bytes, Ints | slice]:
    """Most cells of most tables are zeros, which need no parsing. Return the others, and their positions.

    The first zero stays, since the way in which it is written may tell the decimal mark.
    """
    zero = rb"0" if separator == b"," else rb"0([.,]0+)?"
    first = re.search(b"%b(%b%b)" % (separator, zero, separator), text[:_FIRST_BYTES])
    if not first:
        return text, slice(None)
    spelling = first[1]  # with the separator after it
    width = len(spelling)
    codes = np.frombuffer(separator + text + separator * width, np.uint8)
    size = len(text) + 1
    # Each cell has a separator before it, and is marked there.
    is_separator = codes[: size + 1] == ord(separator)
    is_zero = is_separator[:-1].copy()
    for offset, code in enumerate(spelling, start=1):
        is_zero &= codes[offset : offset + size] == code
    is_zero[is_zero.argmax()] = False
    if np.count_nonzero(is_zero) < _FEWEST_ZEROS * np.count_nonzero(is_separator):
        return text, slice(None)
    starts = np.flatnonzero(is_separator[:-1] & ~is_zero)
    is_separator[width:] &= ~is_zero[: size + 1 - width]
    ends = np.flatnonzero(is_separator)[1:]
    zeros_before = (starts - np.append(0, ends[:-1])) // width
    places = zeros_before.cumsum() + np.arange(len(starts))
    lengths = np.column_stack([zeros_before * width, ends - starts]).ravel()
    is_kept = np.tile([False, True], len(starts)).repeat(lengths)
    return codes[: ends[-1]][is_kept].tobytes()[1:], places


def _with_zeros(values: np.ndarray, places: Ints | slice, rows: Sequence[Sequence[str]]) -> np.ndarray:
    numbers = np.zeros((len(rows), len(rows[0])), values.dtype)
    numbers.reshape(-1)[places] = values
    return numbers


def _plain_numbers(text: bytes, separator: bytes, marks: Marks) -> np.ndarray:
    """Parse cells that can tell nothing new about the decimal mark: counts, or numbers with the proven mark.

    Raises ValueError if there is any other.
    """
    others = text.translate(None, b"0123456789" + separator)
    if text and not others:
        counts = np.loadtxt([text.decode()], np.int64, delimiter=separator.decode())
        marks.has_unmarked = True
        return counts
    mark = "".join(marks.proofs).encode()
    if not text or len(mark) != 1 or mark == separator or others.translate(None, mark + b"eE+-"):
        raise ValueError
    if any(letter in others and pattern.search(text) for letter, pattern in _LONG_EXPONENTS.items()):
        raise ValueError
    return np.loadtxt([text.replace(mark, b".").decode()], delimiter=separator.decode())
