"""The names of columns that belong to one level of a factor."""

from collections.abc import Iterable


def level_column(name: str, level: str) -> str:
    """The column for one level's result, in a table that holds several levels."""
    return f"{name}[{level}]"


def levels_in(name: str, columns: Iterable[object]) -> list[str]:
    """The levels that have a `level_column` of this name."""
    prefix = f"{name}["
    names = [column for column in map(str, columns) if column.startswith(prefix)]
    return [column.removeprefix(prefix).removesuffix("]") for column in names]
