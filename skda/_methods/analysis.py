"""Running a method over every comparison of a study, whatever a taxon holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skda._inference.combine import simes
from skda._inference.design import Design
from skda._kernels.special import Floats
from skda._methods.columns import (
    ABSENT,
    CONSTANT,
    FAILED,
    Columns,
    Method,
    gather,
    smallest_positive,
    untested,
)

#: The key of the test of the whole variable, beside those of its levels.
OVERALL = ""


@dataclass(frozen=True)
class Comparison:
    """A design on the samples in `keep`, unless `obstacle` says why it cannot be tested."""

    design: Design
    keep: np.ndarray | None = None
    obstacle: str | None = None


class _Prepared:
    def __init__(self, comparison: Comparison, prepare: Callable[[Design], Method]) -> None:
        self.comparison = comparison
        if comparison.obstacle is None:
            self.method = prepare(comparison.design)

    def __call__(self, values: Floats) -> Columns:
        keep, design = self.comparison.keep, self.comparison.design
        if self.comparison.obstacle is not None:
            return untested(self.comparison.obstacle, len(values))
        values = values if keep is None else np.ascontiguousarray(values[:, keep])
        if (design.reach < design.size).any():  # a finer detection limit than the others' is not used
            values = values * (values / design.size >= smallest_positive(values) / design.reach)
        shares = values / design.size
        top = shares.max(axis=1)
        constant = (shares.min(axis=1) > top * (1 - 1e-9)) | (values.min(axis=1) == values.max(axis=1))
        pieces = [(constant, untested(CONSTANT, 1)), (top == 0, untested(ABSENT, 1))]
        if not constant.all():
            pieces.insert(0, (~constant, self._guarded(values[~constant])))
        return gather(pieces, len(values))

    def _guarded(self, values: Floats) -> Columns:
        try:
            with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN, with a status
                return self.method(values)
        except Exception as error:
            if len(values) == 1:
                return untested(FAILED, 1) | {"error": np.array([f"{type(error).__name__}: {error}"], object)}
        singles = [(np.array([k]), self._guarded(values[k : k + 1])) for k in range(len(values))]
        return gather(singles, len(values))


class Analysis:
    """Maps a chunk of taxa to the columns of each contrast, and of the overall test.

    With several contrasts, the overall p-value is Simes' combination over `directions`, such as
    each level against the rest, which does not depend on the reference.
    """

    def __init__(
        self,
        contrasts: Mapping[str, Comparison],
        directions: Sequence[Comparison],
        prepare: Callable[[Design], Method],
    ) -> None:
        self.contrasts = {level: _Prepared(comparison, prepare) for level, comparison in contrasts.items()}
        self.directions = [_Prepared(comparison, prepare) for comparison in directions]

    def __call__(self, values: Floats) -> dict[str, Columns]:
        results = {level: contrast(values) for level, contrast in self.contrasts.items()}
        if not self.directions:
            return results | {OVERALL: next(iter(results.values()))}
        overall = _any_difference([direction(values) for direction in self.directions])
        overall |= {
            f"effect_{level}": found["effect"] for level, found in results.items() if "effect" in found
        }
        return results | {OVERALL: overall}


def _any_difference(directions: list[Columns]) -> Columns:
    size = len(directions[0]["pvalue"])
    stacked = gather(
        [(np.arange(size) + k * size, found) for k, found in enumerate(directions)], size * len(directions)
    )
    tables = {name: values.reshape(-1, size).T for name, values in stacked.items()}
    strongest = np.nan_to_num(tables["pvalue"], nan=2.0).argmin(axis=1)
    overall = {}
    for name, table in tables.items():
        if name.endswith("pvalue") and name != "effect_pvalue":
            with np.errstate(all="ignore"):
                overall[name] = simes(table)
        elif table.dtype == object:
            overall[name] = table[np.arange(size), strongest]
    return overall
