"""Terms become rows of numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._design.model.formula import FormulaCoding
from skda._design.model.survival import SurvivalTerm
from skda._design.model.terms import Term
from skda._inputs.metadata.columns import MOST_NUMBERED_LEVELS
from skda._inputs.metadata.columns import read_column as read_column
from skda._inputs.metadata.labels import label as label
from skda._inputs.metadata.missing import MISSING, UNKNOWN
from skda._messages import counted, listed, warn

MOST_LEVELS = 500


def present_levels(factor: pd.Categorical) -> list[str]:
    return list(factor.categories[np.unique(factor.codes[factor.codes >= 0])])


def _check_levels(name: str, levels: list[str], n: int, asked_for: bool) -> None:
    if len(levels) > MOST_LEVELS or len(levels) > max(0.75 * n, 10):
        raise ValueError(
            f"Column {name!r} has {len(levels)} text values in {n} samples ({listed(levels, 4)}), "
            f"too many for a factor (at most {MOST_LEVELS}, and fewer than the samples). "
            "If it is a number or a date, convert it; if it is an ID, leave it out."
        )
    if asked_for:
        return
    # Only a Categorical can have such levels, and anndata makes one of any text that it stores.
    if len(levels) > MOST_NUMBERED_LEVELS and np.mean([level[0].isdigit() for level in levels]) > 0.9:
        warn(
            f"Column {name!r} holds numbers or dates as categories, and is read as a factor of "
            f"{len(levels)} levels. Convert it, or use 'C({name})' if it is a factor."
        )
    if gaps := [level for level in levels if MISSING.fullmatch(level) or UNKNOWN.fullmatch(level)]:
        warn(
            f"Column {name!r} is categorical, so {listed(gaps)} is read as a group. "
            f"If it means missing, remove that category; if not, use 'C({name})'."
        )


class Coding:
    """Learns each factor's levels and each formula's state, so that new samples are coded alike."""

    def __init__(self, terms: Iterable[Term], data: dict[str, Any], references: dict[str, str]) -> None:
        self.terms = list(terms)
        self.levels: dict[str, list[str]] = {}
        asked_for = {name for term in self.terms for name in term.factors}
        for name, values in data.items():
            if isinstance(values, pd.Categorical):
                levels = present_levels(values)
                _check_levels(name, levels, len(values), name in asked_for)
                self.levels[name] = sorted(levels, key=lambda level: level != references.get(name))
        data = self._relevelled(data)
        columns_or_formulas = [term for term in self.terms if not isinstance(term, SurvivalTerm)]
        plain = all(term.parsed is None for term in self.terms)
        self.formula = None if plain else FormulaCoding(columns_or_formulas, data)
        self.rows = self._join(data, {} if self.formula is None else self.formula.rows)
        self.labels = {term.name: self._labels(term) for term in self.terms}

    def _labels(self, term: Term) -> list[str]:
        if self.formula is not None and term.parsed is not None:
            return self.formula.labels[term.name]
        if term.name in self.levels:
            return [f"{term.name}[T.{level}]" for level in self.levels[term.name][1:]]
        return [term.name]

    def encode(self, data: dict[str, Any]) -> dict[str, Floats]:
        """Each term's rows, NaN where a value is missing."""
        data = self._relevelled(data)
        return self._join(data, {} if self.formula is None else self.formula.encode(data))

    def _join(self, data: dict[str, Any], formula_rows: dict[str, Floats]) -> dict[str, Floats]:
        def rows(term: Term) -> Floats:
            if isinstance(term, SurvivalTerm):
                return term.variable(data).values[None]
            return _plain_rows(data[term.name]) if term.parsed is None else formula_rows[term.name]

        return {term.name: rows(term) for term in self.terms}

    def _relevelled(self, data: dict[str, Any]) -> dict[str, Any]:
        return {name: self.relevel(name, values) for name, values in data.items()}

    def relevel(self, name: str, values: Any) -> Any:
        """A factor with the levels seen at fit, the reference first, or numbers as they are."""
        if name not in self.levels:
            if isinstance(values, pd.Categorical):
                raise ValueError(f"Column {name!r} held numbers at fit, but now holds text.")
            return values
        if values.categories.tolist() == self.levels[name]:
            return values
        if unknown := [level for level in present_levels(values) if level not in self.levels[name]]:
            raise ValueError(
                f"Unknown level {listed(unknown)} of {name!r}. Valid are {listed(self.levels[name], 40)}."
            )
        return values.set_categories(self.levels[name])

    def cells(self, term: Term, data: dict[str, Any]) -> Floats:
        """A formula term's rows with no level left out as the reference."""
        assert self.formula is not None
        return self.formula.cells(term, self._relevelled(data))

    def describe(self, term: Term) -> str:
        if isinstance(term, SurvivalTerm):
            return "time to event"
        if self.formula is not None and term.parsed is not None:
            centres = self.formula.centres
            centred = [f"{name} centred at {centres[name]:g}" for name in sorted(term.key) if name in centres]
            columns = counted(len(self.labels[term.name]), "column")
            return ", ".join([f"formula term with {columns}", *centred])
        if term.name in self.levels:
            reference, *others = self.levels[term.name]
            return f"factor: {listed(others) or 'nothing'} against {reference!r}"
        values = self.rows[term.name]
        return "1 against 0" if ((values == 0) | (values == 1)).all() else "continuous"


def _plain_rows(values: Any) -> Floats:
    if not isinstance(values, pd.Categorical):
        return values[None]
    return np.where(values.codes < 0, np.nan, values.codes == np.arange(1, len(values.categories))[:, None])
