"""The functional form of a numeric covariate: a straight line, a curve, steps or a factor.

A straight line leaves confounding only if both the taxa and the variable depend on the covariate in the
same nonlinear way. So nonlinear terms are added by forward selection, while the commonest taxa and the
variable are associated with them. docs/methods/covariates.md has the reasons.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import compress

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats, Ints
from skda._design.basis import extend_basis, is_binary, orthonormal, spans
from skda._design.candidates import Association, CandidateTests
from skda._design.clusters import Clusters
from skda._design.comparisons import CONFOUNDED, independent_rows
from skda._design.design import Design, FunctionalForm, orientation
from skda._design.model.facts import CovariateForm, FormKind
from skda._design.taxa import no_taxon_covariates
from skda._kernels.logistic import LABEL_RIDGE, PRECISE, fit_logistic
from skda._kernels.ranks import rank_above_zeros, sorting_order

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
#: a factor, and where they have already shown the covariate to be nonlinear.
_WITHOUT_TAXA, _FACTOR_WITHOUT_TAXA, _ONCE_SHOWN = 2.3, 3.15, 2.8
_FEW_TAXA = 5
_MANY_TAXA = 20
_COSINES = 6
_FINER_COSINES = 20
_CUTS = 24
_FEWEST_BESIDE_A_STEP = 4
_MOST_NONLINEAR_TERMS = 8
_MOST_LEVELS = 100
_FEWEST_DF = 6


class _Kind(Enum):
    CURVE = auto()
    STEP = auto()
    FACTOR = auto()


@dataclass(frozen=True)
class _NonlinearTerm:
    covariate: "_Covariate"
    kind: _Kind
    rows: Floats
    #: How far its association is beyond what it needs.
    strength: float
    #: For a step, the place of the first distinct value above it.
    cut: int = 0


class _Covariate:
    """A numeric covariate, its candidate nonlinear terms, and those that have been chosen."""

    def __init__(self, name: str, values: Floats, clusters: Clusters) -> None:
        self.name = name
        self.values = values
        self.changes = clusters.changes(values)
        self.distinct, self.codes, self.counts = np.unique(values, return_inverse=True, return_counts=True)
        independent = len(values) if self.changes else clusters.count
        self.could_be_factor = len(self.distinct) <= min(independent / 2, _MOST_LEVELS)
        self.determines_variable = False
        self.chosen: list[_NonlinearTerm] = []

    def curves(self) -> Floats:
        """Its normal scores, near the log of a skewed covariate; squares; and cosines of its ranks."""
        places = (np.cumsum(self.counts) - self.counts / 2) / len(self.values)
        count = np.clip(len(self.values) // 8, _COSINES, _FINER_COSINES) if self.chosen else _COSINES
        cosines = np.cos(np.pi * np.arange(1, count + 1)[:, None] * places)
        scores = ndtri(places)
        standardised = (self.distinct - self.values.mean()) / self.values.std()
        return np.vstack([scores, standardised**2, scores**2, cosines])[:, self.codes]

    def cuts(self) -> Ints:
        below = np.cumsum(self.counts)
        return 1 + np.flatnonzero(np.minimum(below, len(self.values) - below) >= _FEWEST_BESIDE_A_STEP)

    def steps(self, cuts: Ints) -> Floats:
        return (self.codes >= cuts[:, None]).astype(float)

    def levels(self) -> Floats:
        return (self.codes == np.arange(1, len(self.distinct))[:, None]) * 1.0

    @property
    def is_factor(self) -> bool:
        """Once nonlinear terms take half of the columns that a factor would, it becomes one."""
        if any(term.kind is _Kind.FACTOR for term in self.chosen):
            return True
        return self.could_be_factor and 2 * len(self.chosen) >= len(self.distinct) - 2

    def form(self) -> FunctionalForm:
        if self.is_factor:
            factor = CovariateForm(self.name, FormKind.FACTOR, n_levels=len(self.distinct))
            return FunctionalForm(self.levels(), factor)
        curved = any(term.kind is _Kind.CURVE for term in self.chosen)
        steps = sorted(float(self.distinct[term.cut]) for term in self.chosen if term.kind is _Kind.STEP)
        facts = CovariateForm(self.name, FormKind.CURVE if curved else FormKind.LINE, tuple(steps))
        return FunctionalForm(np.vstack([term.rows for term in self.chosen]), facts)


def _strength(association: Association, kind: _Kind, covariate: _Covariate, n_taxa: int) -> Floats:
    """How far each candidate's association is beyond what it needs."""
    most = _FACTOR_WITHOUT_TAXA if kind is _Kind.FACTOR else _WITHOUT_TAXA
    credit = float(np.interp(n_taxa, [_FEW_TAXA, _MANY_TAXA], [most, 0]))
    if covariate.chosen and kind is not _Kind.FACTOR:
        credit = _ONCE_SHOWN
    of_taxa = np.maximum(association.of_taxa, credit)
    # A variable that is a function of the covariate follows any such term, so only the taxa count.
    of_variable = np.where(covariate.determines_variable, 0.0, association.of_variable)
    eligible = of_taxa >= np.interp(of_variable, _VARIABLE_SUFFICES, [_LEAST_OF_TAXA, 0])
    eligible &= (association.squared_bias > _LEAST_SQUARED_BIAS) | (n_taxa <= _FEW_TAXA)
    eligible &= ~association.determines | (kind is _Kind.FACTOR)
    return np.where(eligible, of_taxa**2 + of_variable**2 - _ENOUGH, -np.inf)


def _best_step(covariate: _Covariate, tests: CandidateTests) -> Iterator[_NonlinearTerm]:
    """Sought among a few evenly spaced cuts, and then ever more finely around the best."""
    cuts = covariate.cuts()
    while len(cuts):
        stride = math.ceil(len(cuts) / _CUTS)
        grid = np.arange(stride // 2, len(cuts), stride)
        tried = np.union1d(grid, len(cuts) - 1 - grid)  # symmetric, so the covariate's sign does not matter
        rows = covariate.steps(cuts[tried])
        strength = _strength(tests.for_each(rows), _Kind.STEP, covariate, len(tests.taxa))
        # Two steps can fit clusters' means equally well. The choice must not depend on the covariate's sign.
        tied = np.flatnonzero(np.isclose(strength, strength.max()))
        best = tied[:: orientation(covariate.values)][0]
        if stride == 1 or strength[best] <= 0:
            yield _NonlinearTerm(covariate, _Kind.STEP, rows[best, None], strength[best], cuts[tried[best]])
            return
        cuts = cuts[max(tried[best] - stride + 1, 0) : tried[best] + stride]


def _nonlinear_terms(covariate: _Covariate, tests: CandidateTests) -> Iterator[_NonlinearTerm]:
    """The best supported of each kind."""
    if covariate.could_be_factor:
        rows = covariate.levels()
        association = tests.for_all(rows)
        covariate.determines_variable |= bool(association.determines[0])
        strength = _strength(association, _Kind.FACTOR, covariate, len(tests.taxa))
        if len(tests.taxa) > _FEW_TAXA:
            # A factor holds any curve too. It goes first only if the taxa follow it far more than one row.
            share_left = max(tests.df - len(rows), 2) / tests.df
            strength = (strength - _PER_COLUMN * len(rows) / share_left) / np.sqrt(len(rows))
        yield _NonlinearTerm(covariate, _Kind.FACTOR, rows, strength[0])
    if len(covariate.chosen) < _MOST_NONLINEAR_TERMS:
        rows = covariate.curves()
        strength = _strength(tests.for_each(rows), _Kind.CURVE, covariate, len(tests.taxa))
        yield _NonlinearTerm(covariate, _Kind.CURVE, rows[strength.argmax(), None], strength.max())
        yield from _best_step(covariate, tests)


def _candidate_tests(design: Design, x: Floats | None, ranks: Floats, within: bool) -> CandidateTests | None:
    """From the clusters' means, or from changes `within` clusters, if there are enough of them."""
    clusters = design.clusters
    basis = design.basis(design.terms)
    to_level = clusters.centred if within else clusters.means
    known = orthonormal(to_level(basis)) if clusters.repeated else basis / np.sqrt(clusters.count)
    df = (basis.shape[1] - clusters.count if within else clusters.count) - len(known)
    return CandidateTests(to_level, known, df, x, ranks) if df >= _FEWEST_DF else None


def _numbers(design: Design) -> list[str]:
    """The numeric covariates of over two values, but for those that repeat another in other units."""
    names = [name for name in design.numeric_terms if not is_binary(design.terms[name][0])]
    if len(names) < 2:
        return names
    rows = np.vstack([design.terms[name] for name in names])
    return list(compress(names, independent_rows(np.ones((1, rows.shape[1])), rows)[0]))


def with_functional_forms(design: Design, use_variable: bool = True) -> Design:
    """Give each numeric covariate the functional form that the data call for.

    Without `use_variable` the taxa alone decide, and the forms serve for any variable.
    """
    covariates = [_Covariate(name, design.terms[name][0], design.clusters) for name in _numbers(design)]
    if not covariates:
        return design
    abundance = design.common / design.scale.size_factor
    ranks = rank_above_zeros(abundance, sorting_order(abundance))
    x = design.x / design.x.std() if use_variable else None
    while True:
        found: list[_NonlinearTerm] = []
        for within in (False, True):
            tried = [
                covariate
                for covariate in covariates
                if not covariate.is_factor and (not within or covariate.changes)
            ]
            if tried and (tests := _candidate_tests(design, x, ranks, within)):
                for covariate in tried:
                    found += _nonlinear_terms(covariate, tests)
        best = max(found, key=lambda term: term.strength, default=None)
        if best is None or best.strength <= 0:
            break
        best.covariate.chosen.append(best)
        design = replace(design, forms={**design.forms, best.covariate.name: best.covariate.form()})
        if use_variable and any(spans(design.basis(), row) for row in (design.x, design.variable.values)):
            return replace(design, skip_reason=CONFOUNDED)
    many = [each.name for each in covariates if len(each.chosen) > 2 and not each.is_factor]
    return (
        _with_collapsed_terms(design, many)
        if many and use_variable and design.variable_is_permuted
        else design
    )


def _with_collapsed_terms(design: Design, names: list[str]) -> Design:
    """Replace each covariate's nonlinear terms, but the first, by the one combination that predicts the
    variable.

    The variable's fitted values stay as they were, and every taxon's fit is cheaper.
    """
    clusters = design.clusters
    later = [design.forms[name].rows[1:] for name in names]
    first = {name: replace(design.forms[name], rows=design.forms[name].rows[:1]) for name in names}
    known = clusters.basis(replace(design, forms={**design.forms, **first}).basis())
    rows = clusters.means(np.vstack(later))
    basis = extend_basis(known, rows)
    x = clusters.first(design.x)
    coef = (basis @ x)[None]
    if design.variable.binary:
        label = (x[None] > x.mean()).astype(float)
        coef = np.zeros(coef.shape)
        fit_logistic(label, basis, no_taxon_covariates(label), LABEL_RIDGE, coef, PRECISE)
    added = slice(len(known), None)
    weights = np.linalg.lstsq(basis[added] @ rows.T, coef[0, added])[0]
    forms = dict(design.forms)
    parts = np.split(weights, np.cumsum([len(each) for each in later[:-1]]))
    for name, each, part in zip(names, later, parts, strict=True):
        combination = part @ each / (np.linalg.norm(part) + 1e-300)
        forms[name] = replace(first[name], rows=np.vstack([first[name].rows, combination]))
    return replace(design, forms=forms)


def covariate_forms(design: Design) -> list[CovariateForm]:
    """That of each numeric covariate that could have had more than a slope."""
    forms = design.forms
    return [forms[name].facts if name in forms else CovariateForm(name) for name in _numbers(design)]
