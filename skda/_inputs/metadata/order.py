"""The order of a factor's levels: one that was given, or that of the numbers in them."""

import re
from collections.abc import Mapping
from contextlib import suppress

import pandas as pd

from skda._inputs.metadata.columns import Notation, from_text
from skda._inputs.metadata.labels import is_categorical, label, text_factor
from skda._inputs.metadata.missing import is_missing_number
from skda._inputs.metadata.numbers import AmbiguousText, is_number
from skda._messages import listed
from skda._spelling import option

# The dash of `Week-4` joins, and that of `Day -4` is a minus.
_NUMBER = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)?(?:e-?\d+)?")


def _as_anndata_sorts(text: str) -> list[str | int]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", text))]


def has_given_order(column: pd.Series) -> bool:
    """Whether the user chose the order of a Categorical's levels.

    pandas and anndata sort their categories, so a sorted order counts as chosen only if it is `ordered`.
    """
    if not is_categorical(column):
        return False
    levels = list(map(str, column.cat.categories))
    return column.cat.ordered or levels not in (sorted(levels), sorted(levels, key=_as_anndata_sorts))


def numbers_in(levels: list[str]) -> dict[str, tuple[float, ...]]:
    """The numbers of labels that differ in nothing else, such as `Week 2` and `Week 10`. Empty for others."""
    words = {
        re.sub(r"s\b|[\s_+-]", "", _NUMBER.sub("", level).casefold()) for level in levels if level != "0"
    }
    numbers = {
        level: tuple(float(text.replace("−", "-").replace(",", ".")) for text in _NUMBER.findall(level))
        for level in levels
    }
    are_distinct = all(numbers.values()) and len(set(numbers.values())) == len(levels)
    return numbers if len(words) == 1 and are_distinct else {}


def rising_order(column: pd.Series, levels: list[str]) -> list[str] | None:
    if has_given_order(column):
        return [level for level in text_factor(column).categories if level in levels]
    numbers = numbers_in(levels)
    return sorted(numbers, key=numbers.__getitem__) or None


def trend_orders(frame: pd.DataFrame, factors: Mapping[str, list[str]]) -> dict[str, tuple[str, ...]]:
    """The rising levels of the tested factor that a trend is over: in a product, the last with an order."""
    graded = [name for name in reversed(list(factors)) if len(factors[name]) > 2]
    for name in graded:
        if order := rising_order(frame[name], factors[name]):
            return {name: tuple(order)}
    if graded:
        raise ValueError(
            f"A trend needs an order, and the levels of {graded[0]!r} have none: "
            f"{listed(factors[graded[0]], 20)}. List them from low to high in {option('contrasts')}, "
            "or make the column an ordered Categorical."
        )
    return {}


def with_text_restored(obs: pd.DataFrame, uns: Mapping) -> pd.DataFrame:
    """Type the columns that `skda.read` could not, after the study was stored or cut to some samples.

    anndata makes Categoricals of text when it writes, which is undone. A column that held words beside
    its numbers, such as `Mock` for a control's temperature, is numbers once those samples are gone.
    """
    record = uns.get("skda_read", {})
    left = [name for name in record.get("text_columns", ()) if name in obs]
    converted = [name for name in left if is_categorical(obs[name]) and not has_given_order(obs[name])]
    obs = obs.astype(dict.fromkeys(converted, object)) if converted else obs
    for name, mark in record.get("numbers_among_words", {}).items():
        if name in obs and obs[name].dtype.kind == "O" and not has_given_order(obs[name]):
            labels = map(label, obs[name].dropna().unique())
            if all(is_number(text) or is_missing_number(text) for text in labels):
                with suppress(AmbiguousText):
                    typed = from_text(obs[name].astype(object), Notation(decimal=mark))
                    obs = obs.copy()
                    obs[name] = typed
    return obs
