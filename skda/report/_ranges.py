"""Many sentences that differ only in their numbers and their variable become one, with ranges."""

import re
from collections.abc import Mapping, Sequence

from skda._results.analysis import Analysis

_BETWEEN_SENTENCES = re.compile(r"(?<=\.)(?<!\bal\.)(?<!\bvs\.)(?<!\b[A-Za-z]\.) +(?=[A-Z])")
_NUMBER = re.compile(r"(?<![\w.-])(\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?)(?![\w-]|\.\d)")
#: So many versions of a sentence with numbers are each kept, with what they hold for.
_MOST_VERSIONS = 2


def split_sentences(*texts: str) -> list[str]:
    return [sentence for text in texts if text for sentence in _BETWEEN_SENTENCES.split(text)]


def merge_alike(said: Mapping[Analysis, Sequence[str]]) -> dict[Analysis, list[str]]:
    """Each analysis's sentences. They stay true of it, since its numbers lie within the ranges."""
    versions: dict[tuple[str, ...], dict[str, list[str]]] = {}
    wording = {}
    for analysis, sentences in said.items():
        variable = re.compile(rf"(?<=\s){re.escape(analysis.variable)}(?=[,.;]?(\s|$))")
        for sentence in sentences:
            parts = _NUMBER.split(variable.sub("the variable", sentence))
            wording[analysis, sentence] = tuple(parts[::2])
            versions.setdefault(wording[analysis, sentence], {})[sentence] = parts[1::2]
    merged = {
        words: _with_ranges(words, list(numbers.values()))
        for words, numbers in versions.items()
        if len(numbers) > (_MOST_VERSIONS if len(words) > 1 else 1)
    }
    return {
        analysis: [merged.get(wording[analysis, sentence], sentence) for sentence in sentences]
        for analysis, sentences in said.items()
    }


def _with_ranges(words: Sequence[str], numbers: Sequence[Sequence[str]]) -> str:
    ranges = []
    for written in zip(*numbers, strict=True):
        rising = sorted(written, key=lambda number: float(number.replace(",", "")))
        ranges.append("–".join(dict.fromkeys([rising[0], rising[-1]])))
    return "".join(text + number for text, number in zip(words, [*ranges, ""], strict=True))
