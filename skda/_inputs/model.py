"""The terms of an analysis, and the metadata columns behind them."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skda._inputs.coding import label, read_column
from skda._inputs.messages import listed
from skda._inputs.terms import Term, parse_covariates, parse_variable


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


class Model:
    """`parts` are further lists of covariates, for the parts of a method that have their own.

    Those of `others` that the tested term does not use are covariates too.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        variable: object,
        covariates: Any,
        reference: object,
        parts: Sequence[Any] = (),
        reserved: Sequence[str] = (),
        others: Sequence[str] = (),
    ) -> None:
        self.variable, self.columns = variable, list(frame.columns)
        self.tested, self.margins = parse_variable(variable, self.columns)
        self.transformer, self.derived = None, list[str]()
        if hasattr(covariates, "fit_transform"):
            self.hidden = [*reserved, *([self.tested.name] if self.tested.parsed is None else [])]
            self.transformer = clone(covariates).fit(frame.drop(columns=self.hidden))
            covariates = self.derived = list(self._transform(frame).columns)
            self.columns = self.columns + self.derived
        rest = [Term(name, (name,)) for name in others if name not in self.tested.columns]
        named = self.parse(covariates)
        self.default = named + rest
        own = [term for part in parts for term in self.parse(part)]
        unique: dict[frozenset[str], Term] = {}
        for term in [self.tested, *self.margins, *self.default, *own]:
            unique.setdefault(term.key, term)
        self.terms = list(unique.values())
        self._names = {key: term.name for key, term in unique.items()}
        self.factors = _asked_for_factors([self.tested, *named, *own], frame)
        self.references = {} if reference is None else self._find_reference(frame, label(reference))

    def parse(self, covariates: Any) -> list[Term]:
        return parse_covariates(covariates, self.columns, self.tested)

    def names(self, covariates: Any) -> tuple[str, ...] | None:
        """The terms that a list or formula stands for, by the names that designs know them by."""
        return None if covariates is None else self.known(self.parse(covariates))

    def known(self, terms: Sequence[Term]) -> tuple[str, ...]:
        return tuple(self._names[term.key] for term in terms)

    def _find_reference(self, frame: pd.DataFrame, reference: str) -> dict[str, str]:
        """A reference makes a factor of the tested column that holds it, even of numbers."""
        valid = []
        for name in sorted(self.tested.columns, key=lambda name: frame[name].dtype.kind in "iuf"):
            factor = read_column(frame[name], as_factor=True)
            levels = list(factor.remove_unused_categories().categories)  # type: ignore[union-attr]
            if reference in levels:
                self.factors.add(name)
                return {name: reference}
            valid.append(f"The levels of {name!r} are {listed(levels, 20)}.")
        raise ValueError(f"Unknown reference level {reference!r}. {' '.join(valid)}")

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        assert self.transformer is not None
        out = self.transformer.transform(frame.drop(columns=self.hidden, errors="ignore"))
        table = pd.DataFrame(out.toarray() if sparse.issparse(out) else out)
        try:
            names = list(self.transformer.get_feature_names_out())
        except AttributeError:
            names = [f"covariate{j}" for j in range(table.shape[1])]
        return table.set_axis(frame.index).set_axis([f"{name} (transformed)" for name in names], axis=1)

    def read(self, frame: pd.DataFrame, factors: Collection[str] = ()) -> dict[str, Any]:
        """The columns in use, as numbers or factors. Unused ones are never looked at."""
        factors = {*self.factors, *factors}
        derived = self._transform(frame) if self.derived else frame
        used = dict.fromkeys(name for term in self.terms for name in term.columns)
        if absent := [name for name in used if name not in frame and name not in self.derived]:
            raise ValueError(f"The columns {listed(absent)} were used at fit, but are missing now.")
        return {
            name: read_column((derived if name in self.derived else frame)[name], name in factors)
            for name in used
        }
