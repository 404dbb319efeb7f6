"""Each column of the metadata is read once, and whole."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from skda._arrays import Bools


@dataclass(frozen=True)
class ColumnReader:
    """A subset of the samples gets its rows of the whole column's reading.

    Alone it could be read otherwise: 1 marks an event among 0 and 1, but censoring among 1 and 2.
    """

    whole: pd.DataFrame
    members: Bools | slice = field(default_factory=lambda: slice(None))
    _readings: dict[Hashable, Any] = field(default_factory=dict)

    def read(self, name: str, how: Callable[..., Any], *arguments: Hashable) -> Any:
        """The members' values of `how(column, *arguments)`, which is an array with a value per sample."""
        key = (name, how, *arguments)
        if key not in self._readings:
            self._readings[key] = how(self.whole[name], *arguments)
        return self._readings[key][self.members]

    def of(self, members: Bools) -> "ColumnReader":
        return replace(self, members=members)
