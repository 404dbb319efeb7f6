"""Terms become rows of numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skda._inputs.messages import listed, warn
from skda._inputs.terms import Term
from skda._kernels.special import Floats

MOST_LEVELS = 500
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def label(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def read_column(column: pd.Series, as_factor: bool = False) -> Floats | pd.Categorical:
    """Numbers, with dates in days, or a factor with text levels. Blank text is missing."""
    kind = column.dtype.kind
    if kind in "mM":
        start = pd.Timedelta(0) if kind == "m" else pd.Timestamp(0, tz=column.dt.tz)
        column = (column - start) / pd.Timedelta(days=1)
    elif kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    numeric = kind in "iufmM" or (column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC)
    if numeric and not as_factor:
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(values).any():
            raise ValueError(
                f"{column.name!r} is infinite in samples {listed(column.index[np.isinf(values)])}."
            )
        return values
    factor = column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)
    names = [label(level) for level in factor.categories]
    levels = [name for name in dict.fromkeys(names) if name.strip()]
    position = {name: k for k, name in enumerate(levels)}
    return pd.Categorical.from_codes(
        np.array([*(position.get(name, -1) for name in names), -1])[factor.codes], levels
    )


def present_levels(factor: pd.Categorical) -> list[str]:
    return list(factor.categories[np.unique(factor.codes[factor.codes >= 0])])


def _check_levels(name: str, levels: list[str], n: int) -> None:
    if len(levels) > MOST_LEVELS or len(levels) > max(0.75 * n, 10):
        raise ValueError(
            f"Column {name!r} has {len(levels)} text values in {n} samples ({listed(levels, 4)}), "
            f"too many for a factor (at most {MOST_LEVELS}, and fewer than the samples). "
            "If it is a number or a date, convert it; if it is an ID, leave it out."
        )
    folded = [level.strip().casefold() for level in levels]
    if len(set(folded)) < len(folded):
        alike = [level for level, key in zip(levels, folded, strict=True) if folded.count(key) > 1]
        warn(f"Column {name!r} has separate levels that differ only by case or spaces: {listed(alike)}.")


class Coding:
    """Learns each factor's levels and each formula's state, so that new samples are coded alike.

    Numbers in a product are centred, so that a main effect does not depend on their origin.
    """

    def __init__(self, terms: Iterable[Term], data: dict[str, Any], references: dict[str, str]) -> None:
        self.terms = list(terms)
        self.levels: dict[str, list[str]] = {}
        for name, values in data.items():
            if isinstance(values, pd.Categorical):
                levels = present_levels(values)
                _check_levels(name, levels, len(values))
                self.levels[name] = sorted(levels, key=lambda level: level != references.get(name))
        factors = [f for term in self.terms if term.parsed is not None for f in term.parsed.factors]
        calls = " ".join(f.expr for f in factors if f.expr not in data)
        bare = {f.expr for f in factors if f.expr in data and f.expr not in calls} - set(self.levels)
        self.centres = {name: float(data[name].mean()) for name in bare}
        self.spec: Any = None
        self.labels: dict[str, list[str]] = {}
        self.rows = self.encode(data)

    def encode(self, data: dict[str, Any]) -> dict[str, Floats]:
        """Each term's rows, NaN where a value is missing."""
        data = {name: self._relevel(name, values) for name, values in data.items()}
        rows = self._encode_formula(data) if any(term.parsed is not None for term in self.terms) else {}
        for term in self.terms:
            if term.parsed is not None:
                continue
            values, levels = data[term.name], self.levels.get(term.name)
            if levels is None:
                rows[term.name], self.labels[term.name] = values[None], [term.name]
            else:
                rows[term.name] = np.where(
                    values.codes < 0, np.nan, values.codes == np.arange(1, len(levels))[:, None]
                )
                self.labels[term.name] = [f"{term.name}[T.{level}]" for level in levels[1:]]
        return {term.name: rows[term.name] for term in self.terms}

    def _relevel(self, name: str, values: Any) -> Any:
        if name not in self.levels:
            if isinstance(values, pd.Categorical):
                raise ValueError(f"Column {name!r} held numbers at fit, but now holds text.")
            return values
        if unknown := [level for level in present_levels(values) if level not in self.levels[name]]:
            raise ValueError(
                f"Unknown level {listed(unknown)} of {name!r}. Valid are {listed(self.levels[name], 40)}."
            )
        return values.set_categories(self.levels[name])

    def _frame(self, data: dict[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(
            {name: v - self.centres[name] if name in self.centres else v for name, v in data.items()}
        )

    def _encode_formula(self, data: dict[str, Any]) -> dict[str, Floats]:
        from formulaic.parser.types import Factor
        from formulaic.parser.types import Term as Parsed

        plain = [
            Parsed([Factor(term.name, eval_method="lookup")]) for term in self.terms if term.parsed is None
        ]
        parsed = {term.name: term.parsed for term in self.terms if term.parsed is not None}
        matrix = _materialise(self.spec or ["1", *plain, *parsed.values()], self._frame(data))
        self.spec, rows = matrix.model_spec, {}
        for name, term in parsed.items():
            part = matrix.iloc[:, self.spec.term_indices[term]]
            rows[name], self.labels[name] = (
                np.ascontiguousarray(part.to_numpy(dtype=float).T),
                list(part.columns),
            )
        return rows

    def cells(self, term: Term, data: dict[str, Any]) -> Floats:
        """A term's rows with no level left out as the reference."""
        frame = self._frame({name: self._relevel(name, values) for name, values in data.items()})
        return _materialise([term.parsed], frame, ensure_full_rank=False).to_numpy(dtype=float).T

    def describe(self, term: Term) -> str:
        if term.parsed is not None:
            centred = "".join(
                f", {name} centred at {self.centres[name]:g}" for name in term.columns if name in self.centres
            )
            return f"formula term with columns {listed(self.labels[term.name])}{centred}"
        if term.name in self.levels:
            reference, *others = self.levels[term.name]
            return f"factor: {listed(others) or 'nothing'} against {reference!r}"
        return "continuous"


def _materialise(formula: Any, frame: pd.DataFrame, **options: Any) -> Any:
    from formulaic import model_matrix
    from formulaic.errors import FormulaicError

    try:
        with np.errstate(all="ignore"):
            return model_matrix(formula, frame, context={}, na_action="ignore", **options)
    except FormulaicError as error:
        raise ValueError(f"The formula could not be evaluated: {error}") from None
