"""``Surv(time, event)``: a tested term that is a right-censored time to an event."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skda._design.model.terms import Term, find_column, require_column
from skda._design.variables.survival import Survival, survival
from skda._inputs.metadata.columns import read_column
from skda._inputs.metadata.labels import label
from skda._inputs.metadata.reader import ColumnReader
from skda._messages import listed

CENSORED = "censored"
EVENT = "event"
_CALL = re.compile(r"\s*Surv\s*\((.*)\)\s*", re.DOTALL)
_KEYWORD = re.compile(r"^\s*(time|event)\s*=(?!=)")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_COMPARISON = re.compile(f"(.+?)({'|'.join(_OPERATORS)})(.+)", re.DOTALL)
#: The codings of R's `Surv`, each with the level that marks an event last.
_CODINGS = (("0", "1"), ("1", "2"), ("false", "true"), ("no", "yes"))


@dataclass(frozen=True)
class SurvivalTerm(Term):
    """Its `columns` are the time and the event. Events may be those for which `sign` and `value` hold."""

    sign: str = ""
    value: str = ""

    def read(self, reader: ColumnReader) -> dict[str, Any]:
        """The times as numbers, and the events as a factor of `CENSORED` and `EVENT`."""
        time, event = self.columns
        return {time: reader.read(time, _read_times), event: reader.read(event, self._read_events)}

    def variable(self, data: Mapping[str, Any]) -> Survival:
        """Of the samples whose columns, as `read` gave them, are in `data`."""
        times, events = (data[name] for name in self.columns)
        happened = np.asarray(events == EVENT)
        if not happened.any():
            raise ValueError(f"{self.name} has no events: all {len(times)} samples are censored.")
        return survival(self.name, times, happened)

    def check_apart_from(self, covariates: Sequence[Term]) -> None:
        if shared := [name for term in covariates for name in term.columns if name in self.columns]:
            raise ValueError(f"{listed(shared)} is part of {self.name}, so it cannot also be adjusted for.")

    def _read_events(self, column: pd.Series) -> pd.Categorical:
        if self.sign not in ("", "==", "!="):
            return self._compare_numbers(column)
        values = read_column(column)
        texts = pd.Series(values).map(label, na_action="ignore").astype(object)
        levels = sorted(texts.dropna().unique())
        if not self.sign:
            return _as_events(texts.str.casefold() == _event_level(str(column.name), levels), texts.isna())
        wanted = [level for level in levels if _is_same(level, self.value)]
        if not wanted:
            raise ValueError(
                f"{self.name} names {self.value!r}, but {column.name!r} holds {listed(levels, 20)}."
            )
        return _as_events(texts.isin(wanted) == (self.sign == "=="), texts.isna())

    def _compare_numbers(self, column: pd.Series) -> pd.Categorical:
        values = read_column(column)
        limit = pd.to_numeric(self.value, errors="coerce")
        if isinstance(values, pd.Categorical) or np.isnan(limit):
            raise ValueError(f"In {self.name}, {self.sign} needs a column of numbers and a number.")
        return _as_events(_OPERATORS[self.sign](values, limit), np.isnan(values))


def _is_same(level: str, value: str) -> bool:
    number = pd.to_numeric(value, errors="coerce")
    return level.casefold() == value.casefold() or (not np.isnan(number) and level == label(float(number)))


def _as_events(happened: Any, unknown: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(np.where(unknown, -1, happened), [CENSORED, EVENT])


def _event_level(name: str, levels: list[str]) -> str:
    found = {level.casefold() for level in levels}
    for coding in _CODINGS:
        if found <= set(coding):
            return coding[-1]
    example = f"Surv(time, {name} == {levels[-1]!r})"
    if len(found) > 2:
        raise ValueError(
            f"The event column {name!r} must have two values, for censored and for an event, but it has "
            f"{len(found)}: {listed(levels, 10)}. Say which is the event, as in {example}."
        )
    raise ValueError(
        f"The event column {name!r} holds {listed(levels)}, which is neither 0 and 1, 1 and 2, false and "
        f"true, nor no and yes. Say which is the event, as in {example}."
    )


def _read_times(column: pd.Series) -> np.ndarray:
    times = read_column(column)
    if isinstance(times, pd.Categorical):
        raise ValueError(
            f"The time column {column.name!r} must hold numbers, but it holds {listed(times.categories)}. "
            "Write Surv(time, event)."
        )
    if column.dtype.kind == "M":
        raise ValueError(
            f"The time column {column.name!r} holds dates. Give each sample's time since its start."
        )
    if (times < 0).any():
        raise ValueError(
            f"The time {column.name!r} is negative in samples {listed(column.index[times < 0])}."
        )
    return times


def parse_survival(text: object, columns: Sequence[str]) -> SurvivalTerm | None:
    """The term that `text` stands for, if it is a call of Surv."""
    call = _CALL.fullmatch(text) if isinstance(text, str) and text not in columns else None
    if call is None:
        return None
    inside = call[1]
    # A column's name may hold commas itself, so the arguments part where the first is a column.
    splits = [(inside[:k], inside[k + 1 :]) for k, sign in enumerate(inside) if sign == ","]
    if not splits:
        raise ValueError(f"{text!r} needs two columns: Surv(time, event).")
    splits = [pair[::-1] if _names_event_first(*pair) else pair for pair in splits]
    first, second = next((pair for pair in splits if find_column(_bare(pair[0]), columns)), splits[0])
    if _names_event_first(first, second):
        raise ValueError(f"{text!r} names one argument twice. Write Surv(time=..., event=...).")
    time = require_column(_bare(first), columns, "time")
    sign = value = ""
    second = _KEYWORD.sub("", second)
    if not find_column(_bare(second), columns):
        if comparison := _COMPARISON.fullmatch(second):
            second = comparison[1]
            sign = comparison[2]
            value = comparison[3].strip()
        elif len(splits) > 1:
            raise ValueError(
                f"{text!r} has over two columns. Only right censoring is tested: Surv(time, event)."
            )
    event = require_column(_bare(second), columns, "event")
    if event == time:
        raise ValueError(f"{text!r} needs two different columns: Surv(time, event).")
    name = f"Surv({time}, {event} {sign} {value})" if sign else f"Surv({time}, {event})"
    return SurvivalTerm(name, (time, event), sign=sign, value=value.strip("'\""))


def _names_event_first(first: str, second: str) -> bool:
    """As in R, an argument without a keyword takes the place that is left."""
    return "event" in _KEYWORD.findall(first) or "time" in _KEYWORD.findall(second)


def _bare(argument: str) -> str:
    return _KEYWORD.sub("", argument).strip().strip("`")
