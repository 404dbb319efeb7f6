"""Comparing each subject only with itself. See docs/methods/dependence.md.

A subject's mean of the variable becomes a covariate. What is left of the variable then sums to 0 in every
subject, so nothing that is constant within subjects can pass for its effect (Mundlak 1978).
"""

from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import TOLERANCE, orthonormal, sum_of_squares, without_axes
from skda._design.comparisons import (
    CONFOUNDED,
    TOO_FEW_SUBJECTS,
    checked,
    independent_rows,
    with_variable_where_known,
)
from skda._design.correlation import totals
from skda._design.design import Design
from skda._design.model.checks import FEW_CLUSTERS
from skda._design.model.facts import WithinFacts
from skda._design.series import is_series, series_weight

#: By default, subjects are compared with themselves if the first fraction of the variable's variance lies
#: within them. It takes the second if it changes in under `FEW_CLUSTERS` of them.
_LEAST_FRACTION = 0.1
_LEAST_FRACTION_IN_FEW = 0.5
_SUBJECT_MEANS = "(subject means)"


class Subjects:
    """The subjects at one level of their nesting. Arrays are rows × samples, with NaN for missing values."""

    def __init__(self, codes: Ints) -> None:
        self.codes = np.unique(codes, return_inverse=True)[1]

    def means(self, rows: Floats) -> Floats:
        """For each sample, its subject's mean."""
        known = ~np.isnan(rows)
        sums = totals(np.where(known, rows, 0.0), self.codes)
        return (sums / np.maximum(totals(known * 1.0, self.codes), 1))[:, self.codes]

    def changes(self, rows: Floats) -> Floats:
        """Each value less its subject's mean, or 0 if it is missing."""
        return np.nan_to_num(rows - self.means(rows))

    def changing(self, rows: Floats) -> Bools:
        """Rows × subjects: whether a row, whose values are of the order of 1, changes in the subject."""
        return totals(np.abs(self.changes(rows)), self.codes) > TOLERANCE

    def informative(self, variables: Floats, basis: Floats) -> Bools:
        """For each variable, the samples of subjects in which it or a covariate changes."""
        return (self.changing(variables) | self.changing(basis).any(axis=0))[:, self.codes]

    def residuals(self, variables: Floats, basis: Floats) -> Floats:
        """What the covariates and an intercept for each subject leave of each variable."""
        return without_axes(self.changes(variables), orthonormal(self.changes(basis)))


@dataclass(frozen=True)
class Variation:
    """How each of some variables varies within subjects."""

    subjects: Subjects
    #: Of the variance that the covariates leave, the fraction that lies within subjects.
    fraction: Floats
    #: The number of subjects in which it changes.
    n_changing: Ints

    def is_tested_within(self, within_subjects: bool | str) -> Bools:
        if within_subjects != "auto":
            return np.full(len(self.fraction), bool(within_subjects))
        least = np.where(self.n_changing < FEW_CLUSTERS, _LEAST_FRACTION_IN_FEW, _LEAST_FRACTION)
        return (self.fraction >= least) & (self.n_changing > 1)


def subject_levels(design: Design) -> list[Subjects]:
    """Those within which a variable may be compared: the innermost, and then any outer unit of inference."""
    if design.inner_subjects is None:
        return [Subjects(design.subjects)]
    if design.within_subjects != "auto":
        return [Subjects(design.inner_subjects)]
    return [Subjects(design.inner_subjects), Subjects(design.subjects)]


def measure_variation(subjects: Subjects, variables: Floats, residuals: Floats, basis: Floats) -> Variation:
    """`residuals` are those of `variables` on `basis`, with 0 where a value is missing."""
    within = sum_of_squares(subjects.residuals(variables, basis))
    fraction = np.minimum(within / (sum_of_squares(residuals) + 1e-300), 1.0)
    return Variation(subjects, fraction.round(9), subjects.changing(variables).sum(axis=1))


def choose_subjects(design: Design, calibrated: bool = True) -> tuple[Subjects | None, WithinFacts | None]:
    """The subjects that are compared only with themselves, if any are, and the facts of that choice.

    A time series leaves no choice, since its own null model compares samples within each series.
    """
    if design.skip_reason is not None or is_series(design):
        return None, None
    within_subjects = design.within_subjects if calibrated else False
    is_given = calibrated and within_subjects != "auto"
    if design.variable.kind == "survival" or not (design.within or within_subjects is True):
        return None, WithinFacts(False, 0.0, 0, is_given, innermost=False)
    basis = design.basis()
    x = (design.centred / design.centred.std())[None]
    residuals = x - x @ basis.T @ basis / x.size
    levels = [measure_variation(subjects, x, residuals, basis) for subjects in subject_levels(design)]
    chosen = next((level for level in levels if level.is_tested_within(within_subjects)[0]), None)
    level = chosen or next((level for level in levels if level.n_changing[0]), levels[0])
    facts = WithinFacts(
        only_within=bool(chosen or level.fraction[0] == 1),
        fraction=float(level.fraction[0]),
        n_changing=int(level.n_changing[0]),
        is_given=is_given,
        innermost=level is levels[0] and bool(chosen or level.n_changing[0]),
    )
    return chosen.subjects if chosen else None, facts


def of_informative_subjects(design: Design, subjects: Subjects) -> tuple[Design, Subjects]:
    """Without the subjects in which nothing changes. They would only make the study look larger."""
    x = (design.centred / design.centred.std())[None]
    keep = subjects.informative(x, design.basis(design.terms))[0]
    if keep.all() or series_weight(design):
        return design, subjects
    if len(np.unique(design.subjects[keep])) < 2:
        return replace(design, skip_reason=TOO_FEW_SUBJECTS), subjects
    # Without its times, since a study does not become a time series by leaving subjects out.
    values = np.where(keep, design.variable.values, np.nan)
    return with_variable_where_known(replace(design, time=None), values), Subjects(subjects.codes[keep])


def with_subject_means(design: Design, subjects: Subjects) -> Design:
    """Adjusted for each subject's mean of the variable.

    Covariates that change within subjects need their means too. One row does for all: the mean of the
    combination of them that follows the variable within subjects.
    """
    basis = design.basis()
    x = design.centred / design.centred.std()
    axes = orthonormal(subjects.changes(basis))
    slopes = np.linalg.lstsq(axes @ basis.T, axes @ x)[0]
    means = subjects.means(np.array([x, slopes @ basis]))
    means = means[means.std(axis=1) > TOLERANCE]
    means = means[independent_rows(basis, means)[0]]
    if len(means):
        design = replace(
            design,
            terms={**design.terms, _SUBJECT_MEANS: means},
            labels={**design.labels, _SUBJECT_MEANS: [_SUBJECT_MEANS] * len(means)},
            forced_terms=(*design.forced_terms, _SUBJECT_MEANS),
        )
    values = design.variable.values
    changes = subjects.residuals(values[None], basis)[0]
    if changes.std() <= TOLERANCE * values.std():
        return replace(design, skip_reason=CONFOUNDED)
    return checked(replace(design, changes_as_given=changes))
