"""Numbers written with a decimal point or a decimal comma, and with or without thousands marks."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from skda.io._files import ReadError

_SPACES = " \u00a0\u202f'’"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?"
    )
    for mark, thousands in _THOUSANDS.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", thousands) for mark, thousands in _THOUSANDS.items()}


def is_number(text: str) -> bool:
    """Whether ``text`` is a number with either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def proven_marks(numbers: Collection[str]) -> dict[str, str]:
    """Return each decimal mark that some number cannot be read without, with that number."""
    proofs = {}
    for mark, other in (".,", ",."):
        if proof := next((text for text in numbers if not _PATTERNS[other].fullmatch(text)), None):
            proofs[mark] = proof
    return proofs


def parse_numbers(
    numbers: Collection[str], separator: str | None, decimal: str | None, where: str
) -> np.ndarray:
    """Convert numbers that share one convention. ``decimal`` settles those that could be read both ways."""
    proofs = proven_marks(numbers)
    if len(proofs) == 2:
        raise ReadError(
            f"{where} mixes decimal points ({proofs['.']}) with decimal commas ({proofs[',']}). Use only one."
        )
    mark = next(iter(proofs), None) or _unproven_mark(numbers, separator, decimal, where)
    return _converted(numbers, mark)


def _unproven_mark(numbers: Collection[str], separator: str | None, decimal: str | None, where: str) -> str:
    doubtful = [text for text in numbers if "." in text or "," in text]
    only_points = not any("," in text for text in doubtful)
    if not doubtful or (only_points and separator is None):
        return "."
    if decimal is not None:
        return decimal
    # Spreadsheets that group thousands with points never separate cells with commas.
    if only_points and (separator == "," or (separator != ";" and len(doubtful) == len(numbers))):
        return "."
    point, comma = (_converted(doubtful[:1], mark)[0] for mark in ".,")
    raise ReadError(
        f"{where} has {doubtful[0]}, which could be {point:g} or {comma:g}. "
        "Set decimal to '.' or ',' to say which is the decimal mark."
    )


def _converted(numbers: Iterable[str], mark: str) -> np.ndarray:
    return np.array([float(text.translate(_TO_PLAIN[mark])) for text in numbers])
