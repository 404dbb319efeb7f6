"""A tested term of several columns becomes comparisons of one column each."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.basis import TOLERANCE, extend_basis, spans
from skda._design.design import Design

TOO_FEW_SUBJECTS = "too few subjects"
CONFOUNDED = "aliased with covariates"


def with_variable_where_known(design: Design, x: Floats) -> Design:
    """With `x` as the variable, on the samples in which it is not NaN."""
    keep = ~np.isnan(x)
    if not keep.any():
        return replace(design, skip_reason=TOO_FEW_SUBJECTS)
    if keep.all():
        return checked(design.with_values(x))
    return checked(without_redundant_rows(design.subset(keep)).with_values(x[keep]))


def without_redundant_rows(design: Design) -> Design:
    """Drop the covariates' redundant rows: among fewer samples, one may be constant or lack a level."""
    terms = {}
    labels = dict(design.labels)
    for name, rows in design.terms.items():
        used, _ = independent_rows(np.ones((1, len(design.x))), rows)
        terms[name] = rows[used]
        labels[name] = [labels[name][k] for k in np.flatnonzero(used)]
    numeric = tuple(name for name in design.numeric_terms if len(terms[name]))
    return replace(design, terms=terms, labels=labels, numeric_terms=numeric)


def independent_rows(basis: Floats, rows: Floats) -> tuple[Bools, Floats]:
    """Which of `rows` add to `basis` and to those before them, and the basis with them."""
    used = np.zeros(len(rows), bool)
    for k, row in enumerate(rows):
        rank = len(basis)
        basis = extend_basis(basis, [row])
        used[k] = len(basis) > rank
    return used, basis


def column_given_others(design: Design, columns: Floats, k: int) -> Design:
    """The design that tests the term's `k`-th column, adjusted for its other columns."""
    name = design.name
    labels = design.labels[design.name]
    return checked(
        replace(
            design.with_values(columns[k]),
            terms={**design.terms, name: np.delete(columns, k, axis=0)},
            labels={**design.labels, name: labels[:k] + labels[k + 1 :]},
            forced_terms=(*design.forced_terms, name),
        )
    )


def each_against_rest(design: Design, cells: Iterable[Floats]) -> list[Design]:
    """Without the cells that covariates determine, or that repeat an earlier comparison."""
    basis = design.basis()
    directions = list[Floats]()
    comparisons = []
    for cell in cells:
        wider = extend_basis(basis, [cell])
        if len(wider) == len(basis):
            continue
        direction = wider[-1]
        if all(abs(direction @ earlier) < len(direction) * (1 - 1e-9) for earlier in directions):
            directions.append(direction)
            comparisons.append(checked(design.with_values(np.ascontiguousarray(cell))))
    return comparisons


def checked(design: Design) -> Design:
    """The design, with a `skip_reason` if its variable cannot be tested."""
    basis = design.basis(design.terms)
    groups = (design.x == design.x.max(), design.x < design.x.max()) if design.variable.binary else ()
    has_group_of_one = any(len(np.unique(design.subjects[group])) < 2 for group in groups)
    if len(basis) + 1 >= len(design.x) or has_group_of_one:
        return replace(design, skip_reason=TOO_FEW_SUBJECTS)
    return replace(design, skip_reason=CONFOUNDED) if spans(basis, design.variable.values) else design


def checked_once_fitted(design: Design) -> Design:
    """A time to event leaves nothing to test if, at each event, no one else in its stratum is at risk."""
    if design.skip_reason is not None or design.variable.kind != "survival":
        return design
    residuals = design.with_fitted_variable().variable.values
    return design if residuals.std() > TOLERANCE else replace(design, skip_reason=CONFOUNDED)
