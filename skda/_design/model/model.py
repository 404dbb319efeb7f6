"""The terms of an analysis, and the metadata columns behind them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skda._design.model.coding import label, present_levels, read_column
from skda._design.model.contrasts import REFERENCE, Request
from skda._design.model.survival import SurvivalTerm, parse_survival
from skda._design.model.terms import Term, parse_covariates, parse_variable, require_column
from skda._inputs.metadata.labels import text_factor
from skda._inputs.metadata.reader import ColumnReader
from skda._messages import listed


def _asked_for_factors(terms: Sequence[Term], frame: pd.DataFrame) -> set[str]:
    factors = {name for term in terms for name in term.factors}
    for term in terms:
        for name in factors.intersection(term.columns).difference(term.factors):
            if frame[name].dtype.kind in "iufmM":
                raise ValueError(
                    f"{name!r} is a number in {term.name!r}, but a factor in 'C({name})'. "
                    "Write it one way, or copy the column for the other."
                )
    return factors


def _levels_of(column: pd.Series) -> list[str]:
    return present_levels(text_factor(column))


def find_holders(frame: pd.DataFrame, columns: Iterable[str], levels: Collection[str]) -> list[str]:
    """The columns that have all of `levels`: those of text or, failing them, the first of numbers."""
    holders = [name for name in columns if set(levels) <= set(_levels_of(frame[name]))]
    return [name for name in holders if frame[name].dtype.kind not in "iuf"] or holders[:1]


def describe_levels(frame: pd.DataFrame, columns: Iterable[str]) -> str:
    return " ".join(
        f"The levels of {name!r} are {listed(_levels_of(frame[name]), 20)}." for name in islice(columns, 5)
    )


def find_references(frame: pd.DataFrame, reference: Any, terms: Sequence[Term]) -> dict[str, str]:
    """The reference of each column that is given one, by name or as a level of one of the tested `terms`."""

    def holders(level: object, choices: Sequence[Sequence[str]]) -> dict[str, str]:
        columns = dict.fromkeys(name for names in choices for name in names)
        if not (found := find_holders(frame, columns, [label(level)])):
            raise ValueError(f"Unknown reference level {label(level)!r}. {describe_levels(frame, columns)}")
        firsts = (next((name for name in names if name in found), None) for names in choices)
        return dict.fromkeys(filter(None, firsts), label(level))

    if not isinstance(reference, Mapping):
        return {} if reference is None else holders(reference, [term.columns for term in terms])
    references: dict[str, str] = {}
    for name, level in reference.items():
        references |= holders(level, [[require_column(name, frame.columns, "reference")]])
    return references


@dataclass(frozen=True)
class WrittenTerm:
    """A tested term as it was written, and the lower-order terms of an interaction."""

    text: object
    term: Term
    margins: list[Term]
    #: The contrasts that are asked of it.
    requests: Sequence[Request] = (REFERENCE,)


def read_variable(text: object, columns: Sequence[str]) -> WrittenTerm:
    if survival := parse_survival(text, columns):
        return WrittenTerm(text, survival, [])
    return WrittenTerm(text, *parse_variable(text, columns))


class Model:
    """`parts` are further lists of covariates, for the parts of a method that have their own.

    `others` are covariates too, unless they hold the tested term. A column with a reference is a
    factor, even of numbers, as are `factors`. A transformer of covariates does not see `reserved`.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        variable: WrittenTerm,
        covariates: Any,
        references: Mapping[str, str],
        parts: Sequence[Any] = (),
        reserved: Sequence[str] = (),
        others: Sequence[Term] = (),
        factors: Collection[str] = (),
    ) -> None:
        self.columns = frame.columns.tolist()
        self.tested = variable.term
        self.margins = variable.margins
        self.text = variable.text
        self.requests = variable.requests
        self.transformer = None
        self.derived: list[str] = []
        if hasattr(covariates, "fit_transform"):
            self.hidden = [*reserved, *(self.tested.columns if self.tested.parsed is None else [])]
            self.transformer = clone(covariates).fit(frame.drop(columns=self.hidden))
            covariates = self.derived = list(self._transform(frame).columns)
            self.columns = self.columns + self.derived
        named = self.parse(covariates)
        adjustable = [term for term in others if not isinstance(term, SurvivalTerm)]
        self.default = named + [term for term in adjustable if not self.tested.key <= term.key]
        if isinstance(self.tested, SurvivalTerm):
            self.tested.check_apart_from(self.default)
        of_parts = [term for part in parts for term in self.parse(part)]
        unique: dict[frozenset[str], Term] = {}
        for term in [self.tested, *self.margins, *self.default, *of_parts]:
            unique.setdefault(term.key, term)
        self.terms = list(unique.values())
        self._names = {key: term.name for key, term in unique.items()}
        self.references = dict(references)
        #: The columns written in C(), whose labels are taken as they are.
        self.declared = _asked_for_factors([self.tested, *named, *of_parts], frame).union(
            *(term.factors for term in others)
        )
        self.factors = {*self.declared, *references, *factors}

    def parse(self, covariates: Any) -> list[Term]:
        return parse_covariates(covariates, self.columns, self.tested)

    def names(self, covariates: Any) -> tuple[str, ...] | None:
        """The terms that a list or formula stands for, by the names that designs know them by."""
        return None if covariates is None else self.known(self.parse(covariates))

    def known(self, terms: Sequence[Term]) -> tuple[str, ...]:
        return tuple(self._names[term.key] for term in terms)

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        assert self.transformer is not None
        out = self.transformer.transform(frame.drop(columns=self.hidden, errors="ignore"))
        table = pd.DataFrame(out.toarray() if sparse.issparse(out) else out)
        try:
            names = list(self.transformer.get_feature_names_out())
        except AttributeError:
            names = [f"covariate{j}" for j in range(table.shape[1])]
        return table.set_axis(frame.index).set_axis([f"{name} (transformed)" for name in names], axis=1)

    def read(
        self,
        frame: pd.DataFrame,
        factors: Collection[str] = (),
        reader: ColumnReader | None = None,
    ) -> dict[str, Any]:
        """The columns in use, as numbers or factors. `reader` reads those of `frame`."""
        factors = {*self.factors, *factors}
        reader = reader or ColumnReader(frame)
        derived = ColumnReader(self._transform(frame)) if self.derived else reader
        outcome = self.tested.read(reader) if isinstance(self.tested, SurvivalTerm) else {}
        used = dict.fromkeys(name for term in self.terms for name in term.columns if name not in outcome)
        if absent := [name for name in used if name not in frame and name not in self.derived]:
            raise ValueError(f"The columns {listed(absent)} were used at fit, but are missing now.")
        columns = dict(outcome)
        for name in used:
            source = derived if name in self.derived else reader
            if name in self.declared:
                columns[name] = source.read(name, text_factor)
            else:
                columns[name] = source.read(name, read_column, name in factors)
        return columns
