"""The shape of a numeric covariate: a slope, a curve, steps or a factor.

A slope leaves confounding only if both the taxa and the variable depart from it in the same way.
So departures are added one at a time, while the commonest taxa and the variable show that they
matter. docs/methods/covariates.md has the reasons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats
from skda._design.basis import is_binary, spans
from skda._design.comparisons import CONFOUNDED
from skda._design.design import Design, Shape
from skda._design.evidence import Evidence, Support, orthonormal
from skda._design.units import Units
from skda._kernels.ranks import rank_above_zeros, sorting_order

#: The squared deviates of the taxa and of the variable must add up to this, and the first must pass that.
_ENOUGH, _LEAST_OF_TAXA = 14.0, 1.65
#: A factor is one try, where curves and steps are about ten. This is 2 log 10.
_ONE_TRY = 4.6
_LEAST_HARM = 0.05
#: Without a table, the taxa are taken to follow every shape by this deviate. It fades as they get more.
_PRESUMED, _FEW_TAXA, _MANY_TAXA = 2.3, 5, 20
_WAVES, _CUTS, _FEWEST_BESIDE_A_STEP = 6, 24, 4
_MOST_ROWS, _MOST_LEVELS, _FEWEST_DF = 8, 256, 6
_LINE = "a straight line"


class _Kind(Enum):
    CURVE = auto()
    STEP = auto()
    FACTOR = auto()


@dataclass(frozen=True)
class _Departure:
    covariate: "_Covariate"
    kind: _Kind
    rows: Floats
    #: How far its support is beyond what it needs.
    strength: float
    #: For a step, the place of the first distinct value above it.
    cut: int = 0


class _Covariate:
    """A numeric covariate, the departures from a slope that it could have, and those that it has."""

    def __init__(self, name: str, values: Floats, units: Units) -> None:
        self.name = name
        self.values = values
        self.changes = units.changes(values)
        self.distinct, self.codes, self.counts = np.unique(values, return_inverse=True, return_counts=True)
        independent = len(values) if self.changes else units.count
        self.could_be_factor = len(self.distinct) <= min(independent / 2, _MOST_LEVELS)
        self.chosen: list[_Departure] = []

    def curves(self) -> Floats:
        """Waves in its ranks, its normal scores, which are near the log of a skewed one, and squares."""
        places = (np.cumsum(self.counts) - self.counts / 2) / len(self.values)
        waves = np.cos(np.pi * np.arange(1, _WAVES + 1)[:, None] * places)
        scores = ndtri(places)
        standardised = (self.distinct - self.values.mean()) / self.values.std()
        return np.vstack([scores, standardised**2, scores**2, waves])[:, self.codes]

    def cuts(self) -> np.ndarray:
        below = np.cumsum(self.counts)
        return 1 + np.flatnonzero(np.minimum(below, len(self.values) - below) >= _FEWEST_BESIDE_A_STEP)

    def steps(self, cuts: np.ndarray) -> Floats:
        return (self.codes >= cuts[:, None]).astype(float)

    def levels(self) -> Floats:
        return (self.codes == np.arange(1, len(self.distinct))[:, None]) * 1.0

    @property
    def is_factor(self) -> bool:
        """Once departures take half of what a factor would, they stand for one."""
        if any(departure.kind is _Kind.FACTOR for departure in self.chosen):
            return True
        return self.could_be_factor and 2 * len(self.chosen) >= len(self.distinct) - 2

    def shape(self) -> Shape:
        if self.is_factor:
            return Shape(self.levels(), f"a factor with {len(self.distinct)} levels")
        curved = any(departure.kind is _Kind.CURVE for departure in self.chosen)
        words = "a curve" if curved else _LINE
        cuts = sorted(departure.cut for departure in self.chosen if departure.kind is _Kind.STEP)
        if cuts:
            places = " and ".join(f"{self.distinct[cut]:.6g}" for cut in cuts)
            words += f" with {'a step' if len(cuts) == 1 else 'steps'} at {places}"
        return Shape(np.vstack([departure.rows for departure in self.chosen]), words)


def _strength(support: Support, n_taxa: int, factor: bool = False) -> Floats:
    presumed = np.interp(n_taxa, [_FEW_TAXA, _MANY_TAXA], [_PRESUMED, 0])
    of_taxa = np.maximum(support.of_taxa, presumed)
    cautious = presumed > _LEAST_OF_TAXA
    matters = cautious | ((of_taxa > _LEAST_OF_TAXA) & (support.harm > _LEAST_HARM))
    # A departure that determines the variable ends the test. Only a factor may, and on the taxa's word.
    matters &= factor | ~support.determines
    of_variable = np.where(support.determines & (not cautious), 0.0, support.of_variable)
    needed = _ENOUGH - _ONE_TRY if factor else _ENOUGH
    return np.where(matters, of_taxa**2 + of_variable**2 - needed, -np.inf)


def _best_step(covariate: _Covariate, evidence: Evidence) -> Iterator[_Departure]:
    """Sought among a few evenly spaced cuts, and then ever more finely around the best."""
    cuts = covariate.cuts()
    while len(cuts):
        stride = -(-len(cuts) // _CUTS)
        tried = np.arange(stride // 2, len(cuts), stride)
        rows = covariate.steps(cuts[tried])
        strength = _strength(evidence.for_each(rows), len(evidence.taxa))
        best = strength.argmax()
        if stride == 1 or strength[best] <= 0:
            yield _Departure(covariate, _Kind.STEP, rows[best, None], strength[best], cuts[tried[best]])
            return
        cuts = cuts[max(tried[best] - stride + 1, 0) : tried[best] + stride]


def _departures(covariate: _Covariate, evidence: Evidence) -> Iterator[_Departure]:
    """The best supported of each kind."""
    if covariate.could_be_factor:
        rows = covariate.levels()
        strength = _strength(evidence.for_all(rows), len(evidence.taxa), factor=True)
        yield _Departure(covariate, _Kind.FACTOR, rows, strength[0])
    if len(covariate.chosen) < _MOST_ROWS:
        rows = covariate.curves()
        strength = _strength(evidence.for_each(rows), len(evidence.taxa))
        yield _Departure(covariate, _Kind.CURVE, rows[strength.argmax(), None], strength.max())
        yield from _best_step(covariate, evidence)


def _evidence(design: Design, x: Floats | None, ranks: Floats, within: bool) -> Evidence | None:
    """From the units' means, or from changes `within` units, if there are enough of them."""
    units, basis = design.units, design.basis(design.terms)
    view = units.centred if within else units.means
    known = orthonormal(view(basis)) if units.repeated else basis / np.sqrt(units.count)
    df = (basis.shape[1] - units.count if within else units.count) - len(known)
    return Evidence(view, known, df, x, ranks) if df >= _FEWEST_DF else None


def with_shapes(design: Design, use_variable: bool = True) -> Design:
    """Give each numeric covariate the shape that the evidence calls for.

    Without `use_variable` the taxa alone decide, and the shapes serve for any variable.
    """
    names = sorted(design.numeric_terms)
    covariates = [_Covariate(name, design.terms[name][0], design.units) for name in names]
    covariates = [covariate for covariate in covariates if len(covariate.distinct) > 2]
    if not covariates:
        return design
    abundance = design.common / design.scale.divisor
    ranks = rank_above_zeros(abundance, sorting_order(abundance))
    x = design.x / design.x.std() if use_variable else None
    while True:
        found: list[_Departure] = []
        for within in (False, True):
            tried = [
                covariate
                for covariate in covariates
                if not covariate.is_factor and (not within or covariate.changes)
            ]
            if tried and (evidence := _evidence(design, x, ranks, within)):
                found += [departure for covariate in tried for departure in _departures(covariate, evidence)]
        best = max(found, key=lambda departure: departure.strength, default=None)
        if best is None or best.strength <= 0:
            return design
        best.covariate.chosen.append(best)
        design = replace(design, shapes={**design.shapes, best.covariate.name: best.covariate.shape()})
        if use_variable and spans(design.basis(), design.variable.values):
            return replace(design, obstacle=CONFOUNDED)


def describe_shapes(design: Design) -> dict[str, str]:
    """In words, for each numeric covariate that could have had more than a slope."""
    names = (name for name in design.numeric_terms if not is_binary(design.terms[name][0]))
    return {name: design.shapes[name].words if name in design.shapes else _LINE for name in names}
