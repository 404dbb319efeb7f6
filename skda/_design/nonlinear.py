"""The nonlinear terms that a numeric covariate may be given, and the support that each has in a design."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints
from skda._design.basis import indicators
from skda._design.candidates import Association, CandidateTests
from skda._design.design import Design, FunctionalForm, orientation
from skda._design.model.facts import CovariateForm, FormKind

#: The squared z-scores of the taxa and of the variable must add up to this.
_ENOUGH = 14.0
#: A factor needs this much more for each of its columns, over the share of the information that they leave.
_PER_COLUMN = 0.25
#: The taxa's z-score must also reach this, or less where the variable's is between these two, or beyond.
_LEAST_OF_TAXA = 2.3
_VARIABLE_SUFFICES = (3.0, 5.0)
#: A nonlinear term is left out if it could move no common taxon's z-score by the root of this.
_LEAST_SQUARED_BIAS = 0.05
#: The z-score that the taxa are credited with: where they are too few to ask, where the term is
#: a factor, and where they have already shown a term of the same kind.
_WITHOUT_TAXA, _FACTOR_WITHOUT_TAXA = 2.3, 3.15
_AFTER_ONE_STEP, _ONCE_SHOWN = 2.3, 2.8
_FEW_TAXA = 5
_MANY_TAXA = 20
_COSINES = 6
_FINER_COSINES = 20
_CUTS = 24
_FEWEST_BESIDE_A_STEP = 4
_MOST_NONLINEAR_TERMS = 8
_MOST_LEVELS = 100


class TermKind(Enum):
    CURVE = auto()
    STEP = auto()
    FACTOR = auto()


@dataclass(frozen=True)
class NonlinearTerm:
    covariate: "Covariate"
    kind: TermKind
    #: How far its association is beyond what it needs.
    strength: float
    #: For a curve, its height at each of the covariate's distinct values.
    heights: Floats | None = None
    #: For a step, the first value above it.
    threshold: float = 0.0

    def row(self, values: Floats) -> Floats:
        """A curve is level beyond the values that it was chosen on."""
        if self.heights is None:
            return (values >= self.threshold).astype(float)
        return np.interp(values, self.covariate.distinct, self.heights)


class GrowingForm:
    """The nonlinear terms that have been chosen for a covariate, in any of the designs that have it."""

    def __init__(self, name: str, designs: Sequence[Design]) -> None:
        self.name = name
        self.chosen: list[NonlinearTerm] = []
        columns = [design.terms[name][0] for design in designs]
        self.distinct = np.unique(np.concatenate(columns))
        levels = [len(np.unique(values)) for values in columns]
        independent = [
            len(values) if design.clusters.changes(values) else design.clusters.count
            for design, values in zip(designs, columns, strict=True)
        ]
        self.could_be_factor = sum(levels) <= sum(independent) / 2 and max(levels) <= _MOST_LEVELS

    @property
    def is_factor(self) -> bool:
        """Once nonlinear terms take half of the columns that a factor would, it becomes one."""
        if any(term.kind is TermKind.FACTOR for term in self.chosen):
            return True
        return self.could_be_factor and 2 * len(self.chosen) >= len(self.distinct) - 2

    @property
    def steps(self) -> list[float]:
        return sorted(term.threshold for term in self.chosen if term.kind is TermKind.STEP)

    def at(self, values: Floats) -> FunctionalForm:
        if self.is_factor:
            factor = CovariateForm(self.name, FormKind.FACTOR, n_levels=len(self.distinct))
            return FunctionalForm(indicators([values])[1:], factor)
        rows = np.vstack([term.row(values) for term in self.chosen])
        curved = any(term.kind is TermKind.CURVE for term in self.chosen)
        facts = CovariateForm(self.name, FormKind.CURVE if curved else FormKind.LINE, tuple(self.steps))
        return FunctionalForm(rows[np.ptp(rows, axis=1) > 0], facts)


def samples_of(design: Design) -> bytes:
    return np.sort(design.rows).tobytes()


def _reached_by_enough(values: Ints, subjects: Ints) -> float:
    """The least value that enough different subjects are at or under."""
    order = np.argsort(values)
    first_of_subjects = np.sort(np.unique(subjects[order], return_index=True)[1])
    if len(first_of_subjects) < _FEWEST_BESIDE_A_STEP:
        return np.inf
    return values[order[first_of_subjects[_FEWEST_BESIDE_A_STEP - 1]]]


class Covariate:
    """A numeric covariate in one design, and its candidate nonlinear terms."""

    def __init__(self, form: GrowingForm, design: Design, n_tries: int) -> None:
        self.form = form
        self.n_tries = n_tries
        self.values = values = design.terms[form.name][0]
        self.subjects = design.subjects
        self.changes = design.clusters.changes(values)
        self.distinct, self.codes, self.counts = np.unique(values, return_inverse=True, return_counts=True)
        self.determines_variable = False
        #: The designs of the same samples share their evidence from the taxa. Another cohort has its own.
        self.samples = samples_of(design)

    @property
    def shown(self) -> list[TermKind]:
        """The kind of each term that was chosen on its samples."""
        return [term.kind for term in self.form.chosen if term.covariate.samples == self.samples]

    def curves(self) -> Floats:
        """At its distinct values: normal scores, near the log of a skewed covariate; squares; cosines."""
        places = (np.cumsum(self.counts) - self.counts / 2) / len(self.values)
        count = np.clip(len(self.values) // 8, _COSINES, _FINER_COSINES) if self.shown else _COSINES
        cosines = np.cos(np.pi * np.arange(1, count + 1)[:, None] * places)
        scores = ndtri(places)
        standardised = (self.distinct - self.values.mean()) / self.values.std()
        return np.vstack([scores, standardised**2, scores**2, cosines])

    def cuts(self) -> Ints:
        """The places of the values that leave enough subjects on each side, up to the next step or end."""
        edges = [0, *np.searchsorted(self.distinct, self.form.steps), len(self.distinct)]
        cuts = [np.empty(0, np.int64)]
        for start, end in pairwise(edges):
            inside = (start <= self.codes) & (self.codes < end)
            codes = self.codes[inside]
            # The subjects of a few long series count by their samples.
            is_series = self.changes and self.subjects.max() + 1 < 2 * _FEWEST_BESIDE_A_STEP
            subjects = np.arange(len(codes)) if is_series else self.subjects[inside]
            first = _reached_by_enough(codes, subjects) + 1
            last = -_reached_by_enough(-codes, subjects)
            if np.isfinite(first):
                cuts.append(np.arange(first, last + 1).astype(np.int64))
        return np.concatenate(cuts)

    def steps(self, cuts: Ints) -> Floats:
        return (self.codes >= cuts[:, None]).astype(float)


def _strength(association: Association, kind: TermKind, covariate: Covariate, n_taxa: int) -> Floats:
    """How far each candidate's association is beyond what it needs."""
    most = _FACTOR_WITHOUT_TAXA if kind is TermKind.FACTOR else _WITHOUT_TAXA
    credit = float(np.interp(n_taxa, [_FEW_TAXA, _MANY_TAXA], [most, 0]))
    if kind in covariate.shown:
        earned = _AFTER_ONE_STEP if covariate.shown == [TermKind.STEP] else _ONCE_SHOWN
        # Each variable or level that is tested on these samples is another try.
        credit = math.sqrt(max(earned**2 - 2 * math.log(covariate.n_tries), credit**2))
    of_taxa = np.maximum(association.of_taxa, credit)
    # A variable that is a function of the covariate follows any such term, so only the taxa count.
    of_variable = np.where(covariate.determines_variable, 0.0, association.of_variable)
    eligible = of_taxa >= np.interp(of_variable, _VARIABLE_SUFFICES, [_LEAST_OF_TAXA, 0])
    eligible &= (association.squared_bias > _LEAST_SQUARED_BIAS) | (n_taxa <= _FEW_TAXA)
    eligible &= ~association.determines | (kind is TermKind.FACTOR)
    return np.where(eligible, of_taxa**2 + of_variable**2 - _ENOUGH, -np.inf)


def _best_step(covariate: Covariate, tests: CandidateTests) -> Iterator[NonlinearTerm]:
    """Sought among a few evenly spaced cuts, and then ever more finely around the best."""
    cuts = covariate.cuts()
    while len(cuts):
        stride = math.ceil(len(cuts) / _CUTS)
        grid = np.arange(stride // 2, len(cuts), stride)
        tried = np.union1d(grid, len(cuts) - 1 - grid)  # symmetric, so the covariate's sign does not matter
        rows = covariate.steps(cuts[tried])
        strength = _strength(tests.for_each(rows), TermKind.STEP, covariate, len(tests.taxa))
        # Two steps can fit clusters' means equally well. The choice must not depend on the covariate's sign.
        tied = np.flatnonzero(np.isclose(strength, strength.max()))
        best = tied[:: orientation(covariate.values)][0]
        if stride == 1 or strength[best] <= 0:
            threshold = float(covariate.distinct[cuts[tried[best]]])
            yield NonlinearTerm(covariate, TermKind.STEP, strength[best], threshold=threshold)
            return
        cuts = cuts[max(tried[best] - stride + 1, 0) : tried[best] + stride]


def best_terms(covariate: Covariate, tests: CandidateTests) -> Iterator[NonlinearTerm]:
    """The best supported of each kind."""
    if covariate.form.could_be_factor:
        rows = indicators([covariate.codes])[1:]
        association = tests.for_all(rows)
        covariate.determines_variable |= bool(association.determines[0])
        strength = _strength(association, TermKind.FACTOR, covariate, len(tests.taxa))
        if len(tests.taxa) > _FEW_TAXA:
            # A factor holds any curve too. It goes first only if the taxa follow it far more than one row.
            share_left = max(tests.df - len(rows), 2) / tests.df
            strength = (strength - _PER_COLUMN * len(rows) / share_left) / np.sqrt(len(rows))
        yield NonlinearTerm(covariate, TermKind.FACTOR, strength[0])
    if len(covariate.shown) < _MOST_NONLINEAR_TERMS:
        curves = covariate.curves()
        rows = curves[:, covariate.codes]
        strength = _strength(tests.for_each(rows), TermKind.CURVE, covariate, len(tests.taxa))
        yield NonlinearTerm(covariate, TermKind.CURVE, strength.max(), curves[strength.argmax()])
        yield from _best_step(covariate, tests)
