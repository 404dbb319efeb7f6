"""The cells of a long line, left as one text so that numpy can parse them without a string for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

#: Fewer cells are quicker to handle as a list.
MANY = 200


class Cells(Sequence[str]):
    """`text.split(separator)`, which has `size` cells. It is split only as far as is needed."""

    def __init__(self, text: str, separator: str, size: int) -> None:
        self.text = text
        self.separator = separator
        self.size = size

    @cached_property
    def _all(self) -> list[str]:
        return self.text.split(self.separator)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[str]:
        # The first cell is all that most checks of a row need.
        rest = (islice(cells._all, 1, None) for cells in [self])
        return chain([self[0]], chain.from_iterable(rest))

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return (
                self._all[index] if index or self.size == 1 else self.text[: self.text.find(self.separator)]
            )
        wanted = range(self.size)[index]
        if wanted.step != 1:
            return self._all[index]
        return self.pick([wanted]) if wanted else []

    def pick(self, runs: Sequence[range]) -> Sequence[str]:
        """The cells of some runs of adjacent columns."""
        text = self.separator.join(map(self._text_of, runs))
        size = sum(map(len, runs))
        return Cells(text, self.separator, size) if size >= MANY else text.split(self.separator)

    def _text_of(self, run: range) -> str:
        """Split off as few cells as possible."""
        text, separator = self.text, self.separator
        if len(run) > self.size / 2:
            return text.split(separator, run.start)[-1].rsplit(separator, self.size - run.stop)[0]
        if run.start < self.size / 2:
            return separator.join(text.split(separator, run.stop)[run.start : run.stop])
        return separator.join(text.rsplit(separator, self.size - run.start)[1 : len(run) + 1])


def unsplit(line: str, separator: str) -> Cells | None:
    """The cells of a line that has many, and needs none of the csv module's rules for quotes and spaces."""
    if (size := line.count(separator) + 1) < MANY:
        return None
    if " " in line and (line.startswith(" ") or f"{separator} " in line):
        return None
    if line.startswith('"'):  # R quotes the names of rows.
        name, _, rest = line[1:].partition('"')
        if separator in name or not rest.startswith(separator):
            return None
        line = name + rest
    return None if '"' in line else Cells(line.rstrip("\r\n"), separator, size)


def runs_of(columns: Sequence[int]) -> list[range]:
    """`[0, 7, 1, 2, 3]` has the runs 0, 7 and 1 to 3."""
    starts = [k for k, column in enumerate(columns) if k == 0 or column != columns[k - 1] + 1]
    stops = [*starts[1:], len(columns)]
    return [range(columns[start], columns[stop - 1] + 1) for start, stop in zip(starts, stops, strict=False)]


def joined(rows: Sequence[Sequence[str]]) -> tuple[str, str]:
    """All cells as one text, and a separator that none of them holds."""
    texts = [row for row in rows if isinstance(row, Cells)]
    if rows and len(texts) == len(rows):
        return texts[0].separator.join(row.text for row in texts), texts[0].separator
    return "\0".join(map("\0".join, rows)), "\0"
