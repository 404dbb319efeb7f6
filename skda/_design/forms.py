"""The functional form of a numeric covariate: a straight line, a curve, steps or a factor.

A straight line leaves confounding only if both the taxa and the variable depend on the covariate in the
same nonlinear way. So nonlinear terms are added by forward selection, while the commonest taxa and the
variable are associated with them. docs/methods/covariates.md has the reasons.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from skda._arrays import Floats
from skda._design.basis import extend_basis, is_binary, orthonormal, spans
from skda._design.candidates import CandidateTests
from skda._design.comparisons import CONFOUNDED, independent_rows
from skda._design.design import Design, orientation
from skda._design.model.facts import CovariateForm, FormKind
from skda._design.nonlinear import Covariate, GrowingForm, NonlinearTerm, TermKind, best_terms, samples_of
from skda._design.taxa import no_taxon_covariates
from skda._kernels.logistic import LABEL_RIDGE, PRECISE, fit_logistic
from skda._kernels.ranks import rank_above_zeros, sorting_order

_FEWEST_DF = 6
#: A shared step may move by this many of the covariate's values.
_NEARBY = 6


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


def _with_forms(design: Design, forms: Mapping[str, GrowingForm], use_variable: bool) -> Design:
    """With the terms chosen so far, and with a `skip_reason` if they leave nothing of the variable."""
    nonlinear = [forms[name] for name in design.numeric_terms if name in forms and forms[name].chosen]
    if not nonlinear:
        return design
    design = replace(design, forms={form.name: form.at(design.terms[form.name][0]) for form in nonlinear})
    if use_variable and any(spans(design.basis(), row) for row in (design.x, design.variable.values)):
        return replace(design, skip_reason=CONFOUNDED)
    return design


class _Selection:
    """Forward selection. A term that any design calls for goes into all of them."""

    def __init__(self, designs: Sequence[Design], use_variable: bool) -> None:
        self.use_variable = use_variable
        numbers = [_numbers(design) for design in designs]
        self.forms = {
            name: GrowingForm(name, list(compress(designs, (name in names for names in numbers))))
            for name in dict.fromkeys(name for names in numbers for name in names)
        }
        n_tries = Counter(map(samples_of, designs))
        self.searches: list[tuple[Design, list[Covariate]]] = []
        #: The common taxa's, by the identity of a design's scale, which those of one study share.
        self.ranks: dict[int, Floats] = {}
        for design, names in compress(zip(designs, numbers, strict=True), numbers):
            tries = n_tries[samples_of(design)]
            self.searches.append((design, [Covariate(self.forms[name], design, tries) for name in names]))
            if id(design.scale) not in self.ranks:
                abundance = design.common / design.scale.size_factor
                self.ranks[id(design.scale)] = rank_above_zeros(abundance, sorting_order(abundance))

    def run(self) -> dict[str, GrowingForm]:
        while self._add_best():
            pass
        return self.forms

    def _tests(self) -> Iterator[tuple[Covariate, CandidateTests]]:
        """For each covariate in each design and at each level of variation, given the terms so far."""
        for design, covariates in self.searches:
            so_far = _with_forms(design, self.forms, self.use_variable)
            if so_far.skip_reason:
                continue
            x = design.x / design.x.std() if self.use_variable else None
            growing = [each for each in covariates if not each.form.is_factor]
            for within in (False, True):
                tried = [each for each in growing if each.changes or not within]
                if tried and (tests := _candidate_tests(so_far, x, self.ranks[id(design.scale)], within)):
                    yield from ((covariate, tests) for covariate in tried)

    def _add_best(self) -> bool:
        found = (term for covariate, tests in self._tests() for term in best_terms(covariate, tests))
        best = max(found, key=lambda term: term.strength, default=None)
        if best is None or best.strength <= 0:
            return False
        is_shared_step = best.kind is TermKind.STEP and len(self.searches) > 1
        best.covariate.form.chosen.append(self._placed_by_all(best) if is_shared_step else best)
        return True

    def _placed_by_all(self, step: NonlinearTerm) -> NonlinearTerm:
        """Moved to the nearby value with the most support over all designs."""
        own = step.covariate
        cuts = own.cuts()
        nearby = cuts[np.abs(cuts - np.searchsorted(own.distinct, step.threshold)) <= _NEARBY]
        thresholds = own.form.distinct[np.isin(np.searchsorted(own.distinct, own.form.distinct), nearby)]
        support = np.zeros(len(thresholds))
        for covariate, tests in self._tests():
            if covariate.form is own.form:
                association = tests.for_each((covariate.values >= thresholds[:, None]).astype(float))
                support += np.maximum(association.of_taxa, 0) ** 2 + association.of_variable**2
        tied = thresholds[np.isclose(support, support.max())]
        return replace(step, threshold=float(tied[:: orientation(own.values)][0]))


class SharedForms:
    """One functional form for each numeric covariate, which serves all of `designs`.

    They are chosen when they are first needed. Without `use_variable` the taxa alone decide, and the forms
    serve for any variable.
    """

    def __init__(self, designs: Iterable[Design], use_variable: bool = True) -> None:
        self._designs = list(designs)
        self._use_variable = use_variable

    @cached_property
    def _forms(self) -> dict[str, GrowingForm]:
        return _Selection(self._designs, self._use_variable).run()

    def apply(self, design: Design) -> Design:
        """`design` may be any comparison among the samples on which the forms were chosen."""
        design = _with_forms(design, self._forms, self._use_variable)
        many = [
            name
            for name, form in design.forms.items()
            if len(form.rows) > 2 and form.facts.kind is not FormKind.FACTOR
        ]
        if many and self._use_variable and design.skip_reason is None and design.variable_is_permuted:
            return _with_collapsed_terms(design, many)
        return design


def with_functional_forms(design: Design, use_variable: bool = True) -> Design:
    """Give each numeric covariate the functional form that this design alone calls for."""
    return SharedForms([design], use_variable).apply(design)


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
