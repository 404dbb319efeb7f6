"""The order of a factor's levels, for a trend. The alphabet would put `high` before `low`."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from skda._inputs.sheet.labels import text_factor
from skda._inputs.sheet.times import read_times
from skda._messages import listed, warn
from skda._spelling import option

_GRADES = (
    r"none|no|never|absent|controls?|healthy|placebo|vehicle|remission|inactive",
    r"very low|minimal|rarely",
    r"lo|low|mild|light|small|early|young|former|sometimes",
    r"mid|middle|med|medium|moderate|intermediate|normal",
    r"hi|high|severe|heavy|large|late|old|advanced|current|often",
    r"very high|very severe|critical|always",
)
_NUMBERED = re.compile(r"\d|\b[IVX]+\b")


def _grade(level: str) -> int | None:
    words = level.replace("_", " ")
    return next((k for k, grade in enumerate(_GRADES) if re.fullmatch(grade, words, re.IGNORECASE)), None)


def _evident_order(column: pd.Series, levels: list[str]) -> list[str] | None:
    """A categorical's own order unless it is merely sorted, or that of grades, numbers or visits."""
    given = [level for level in text_factor(column).categories if level in levels]
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if is_ordered or given != sorted(given):
        return given
    grades = {_grade(level): level for level in levels}
    if None not in grades and len(grades) == len(levels):
        return [grades[k] for k in range(len(_GRADES)) if k in grades]
    numbered = [level for level in given if _grade(level) != 0]
    in_time = [numbered[k] for k in np.argsort(read_times(pd.Series(numbered)).positions, kind="stable")]
    if in_time != numbered or all(map(_NUMBERED.search, numbered)):
        return [*(level for level in given if level not in numbered), *in_time]
    return None


def trend_orders(frame: pd.DataFrame, factors: Mapping[str, list[str]]) -> dict[str, tuple[str, ...]]:
    """The rising levels of the tested factor that a trend is over: in a product, the last with an order."""
    graded = [name for name in reversed(list(factors)) if len(factors[name]) > 2]
    for name in graded:
        if order := _evident_order(frame[name], factors[name]):
            return {name: tuple(order)}
    for name in graded[:1]:
        warn(
            f"The levels of {name!r} show no order, so the trend is over {listed(factors[name], 20)}. "
            f"For another, list them in {option('contrasts')}."
        )
    return {name: tuple(factors[name]) for name in graded[:1]}
