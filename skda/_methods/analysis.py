"""Running a method over every comparison of a study, whatever a taxon holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._inference.combine import simes
from skda._inference.design import Design
from skda._methods.columns import (
    ABSENT,
    CONSTANT,
    FAILED,
    TOO_FEW,
    Columns,
    Method,
    gather,
    level_column,
    untested,
)
from skda._methods.detection import Detection, equalise_detection

#: The key of the test of the whole variable, beside those of its levels.
OVERALL = ""


@dataclass(frozen=True)
class Comparison:
    """A design on the samples in `keep`, unless `obstacle` says why it cannot be tested."""

    design: Design
    keep: np.ndarray | None = None
    obstacle: str | None = None


def _reraise_interrupt(error: BaseException | None) -> None:
    """Ctrl-C during a compiled kernel arrives as the cause of a SystemError."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise error from None
        error = error.__cause__


class _Prepared:
    def __init__(self, comparison: Comparison, prepare: Callable[[Design], Method], calibrated: bool) -> None:
        self.comparison, self.detection = comparison, Detection(comparison.design)
        if comparison.obstacle is None:
            self.detection = equalise_detection(comparison.design) if calibrated else self.detection
            self.method = prepare(self.detection.design)

    def __call__(self, values: Floats) -> Columns:
        keep = self.comparison.keep
        if self.comparison.obstacle is not None:
            return untested(self.comparison.obstacle, len(values))
        values = values if keep is None else np.ascontiguousarray(values[:, keep])
        shares = values / self.comparison.design.size
        top = shares.max(axis=1)
        constant = (shares.min(axis=1) > top * (1 - 1e-9)) | (values.min(axis=1) == values.max(axis=1))
        values = self.detection.thin(values)
        testable = values.any(axis=1) & ~constant
        pieces = [(testable, self._guarded(values[testable]))] if testable.any() else []
        for status, taxa in ((TOO_FEW, ~testable), (CONSTANT, constant), (ABSENT, top == 0)):
            pieces.append((taxa, untested(status, 1)))
        return gather(pieces, len(values))

    def _guarded(self, values: Floats) -> Columns:
        try:
            with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN, with a status
                return self.method(values)
        except Exception as error:
            _reraise_interrupt(error)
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
        calibrated: bool,
    ) -> None:
        self.contrasts = {level: _Prepared(c, prepare, calibrated) for level, c in contrasts.items()}
        self.directions = [_Prepared(c, prepare, calibrated) for c in directions]
        self.detections = [c.detection for c in [*self.contrasts.values(), *self.directions]]

    def __call__(self, values: Floats) -> dict[str, Columns]:
        results = {level: contrast(values) for level, contrast in self.contrasts.items()}
        if not self.directions:
            return results | {OVERALL: next(iter(results.values()))}
        overall = _any_difference([direction(values) for direction in self.directions])
        overall |= {
            level_column("effect", level): found["effect"]
            for level, found in results.items()
            if "effect" in found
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
