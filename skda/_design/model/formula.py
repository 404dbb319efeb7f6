"""Interactions, splines and other formula terms become rows of numbers, through formulaic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._design.model.expressions import disguised, revealed
from skda._design.model.terms import Term

_CENTRED = " (centred)"


class FormulaCoding:
    """Keeps formulaic's state, such as a spline's knots, from the data that it is built on.

    Numbers in a product are centred, so that a main effect does not depend on their origin.
    """

    def __init__(self, terms: Sequence[Term], data: dict[str, Any]) -> None:
        from formulaic.parser.types import Factor
        from formulaic.parser.types import Term as Parsed

        self.terms = [term for term in terms if term.parsed is not None]
        bare = {f.expr for term in self.terms for f in term.parsed.factors}
        self.centres = {
            name: float(values.mean())
            for name, values in data.items()
            if disguised(name) in bare and not isinstance(values, pd.Categorical)
        }
        centred = set(map(disguised, self.centres))
        # Plain columns are included because they decide which levels a product leaves out.
        self._parsed = {}
        for term in terms:
            plain = [Factor(disguised(term.name), eval_method="lookup")]
            factors = plain if term.parsed is None else term.parsed.factors
            self._parsed[term.name] = Parsed(
                Factor(f.expr + _CENTRED, eval_method="lookup") if f.expr in centred else f for f in factors
            )
        matrix = self._materialise(["1", *self._parsed.values()], data)
        self._spec = matrix.model_spec
        self._places = {term.name: self._spec.term_indices[self._parsed[term.name]] for term in self.terms}
        names = [revealed(column.replace(_CENTRED, ""), data) for column in self._spec.column_names]
        self.labels = {term: [names[j] for j in places] for term, places in self._places.items()}
        self.rows = self._split(matrix.to_numpy(dtype=float).T)

    def _split(self, rows: Floats) -> dict[str, Floats]:
        return {term: np.ascontiguousarray(rows[places]) for term, places in self._places.items()}

    def encode(self, data: dict[str, Any]) -> dict[str, Floats]:
        """Each formula term's rows for new samples, NaN for those with a missing value."""
        complete = ~np.any([pd.isna(values) for values in data.values()], axis=0)
        rows = np.full((len(self._spec.column_names), len(complete)), np.nan)
        if complete.any():
            matrix = self._materialise(self._spec, {name: values[complete] for name, values in data.items()})
            rows[:, complete] = matrix.to_numpy(dtype=float).T
        return self._split(rows)

    def cells(self, term: Term, data: dict[str, Any]) -> Floats:
        """A term's rows with no level left out as the reference."""
        matrix = self._materialise([self._parsed[term.name]], data, ensure_full_rank=False)
        return matrix.to_numpy(dtype=float).T

    def _materialise(self, formula: Any, data: dict[str, Any], **options: Any) -> Any:
        from formulaic import model_matrix
        from formulaic.errors import FormulaicError

        centred = {disguised(name) + _CENTRED: data[name] - centre for name, centre in self.centres.items()}
        try:
            with np.errstate(all="ignore"):
                frame = pd.DataFrame({disguised(name): values for name, values in data.items()} | centred)
                return model_matrix(formula, frame, context={}, na_action="ignore", **options)
        except FormulaicError as error:
            raise ValueError(f"The formula could not be evaluated: {revealed(str(error), data)}") from None
