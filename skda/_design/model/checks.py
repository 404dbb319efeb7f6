"""Whether a design can answer its question: enough subjects, and a variable that covariates leave free."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from skda._arrays import Floats, Ints
from skda._design.basis import extend_basis
from skda._design.comparisons import independent_rows
from skda._design.design import Design
from skda._design.model.coding import label
from skda._design.model.description import DesignSummary
from skda._design.model.facts import Layout
from skda._design.model.grouping import Membership, varies_in
from skda._design.model.terms import Term
from skda._design.series import is_series
from skda._messages import counted_units, listed, warn
from skda._spelling import option

MOST_TESTED_COLUMNS = 50
#: With fewer, sign flips of whole units can hardly give a p-value that survives a correction.
FEW_CLUSTERS = 8
_HANDFUL = 6
_FEWEST_PERMUTATIONS = 40  # two of 40 are as extreme as can be, which is p = 0.05


def check_terms(terms: dict[str, Floats], term: Term, ids: pd.Index) -> None:
    """Every term is finite, and the tested `term` varies."""
    for name, rows in terms.items():
        if (bad := ~np.isfinite(rows).all(axis=0)).any():
            raise ValueError(f"The term {name!r} is NaN or infinite in samples {listed(ids[bad])}.")
    name = term.name
    tested = terms[term.name]
    if not np.ptp(tested, axis=1).any():
        hint = (
            " One of its columns is constant, or a combination of levels is empty." if term.is_product else ""
        )
        raise ValueError(
            f"The tested variable {name!r} takes only one value in n_samples = {len(ids)}, "
            f"so there is nothing to compare.{hint}"
        )
    if len(tested) > MOST_TESTED_COLUMNS:
        raise ValueError(
            f"{name!r} has {len(tested)} contrasts; at most {MOST_TESTED_COLUMNS} can be tested."
        )


def ways_on(summary: DesignSummary) -> str:
    """Sentences on how few subjects, with many samples that differ in the variable, may be tested instead."""
    is_within = summary.layout in (Layout.WITHIN_SUBJECTS, Layout.WITHIN_AND_BETWEEN)
    if not is_within or summary.n_samples <= 2 * summary.n_subjects:
        return ""
    advice = ""
    if list(summary.subject_columns) == [summary.subject]:
        strata = option("strata", [*summary.strata_columns, summary.subject])
        advice += (
            f" If each {summary.subject} is a block of independent samples, "
            f"use {strata} in place of {option('subject')}."
        )
    if not summary.time:
        advice += f" If each was sampled many times, name the column of times with {option('time')}."
    return advice


def check_subjects(design: Design, per_level: dict[str, tuple[int, int]], summary: DesignSummary) -> bool:
    """Whether it warned that the units are too few for a significant p-value."""
    if is_series(design):
        subjects = {level: samples for level, (samples, _) in per_level.items()}
        n_units = len(design.x)
    else:
        subjects = {level: count for level, (_, count) in per_level.items()}
        n_units = design.clusters.count
    lone = [level for level, count in subjects.items() if count < 2]
    hint = ways_on(summary)
    if n_units < 2 or len(subjects) - len(lone) < min(2, len(subjects)):
        where = f"level {listed(lone)} of {design.name!r} has" if lone else "the study has"
        raise ValueError(
            f"The design is too thin to test: {where} only one subject (1 sample or several).{hint}"
        )
    if lone:
        warn(f"Level {listed(lone)} of {design.name!r} has only one subject: too thin to test on its own.")
    elif n_units < _FEWEST_PERMUTATIONS:
        smallest_group = min(subjects.values(), default=n_units // 2)
        n_permutations = 2**n_units if design.within else math.comb(n_units, smallest_group)
        if n_permutations < _FEWEST_PERMUTATIONS:
            warn(
                f"The design is too thin: with {counted_units(n_units, summary.subject)}, no p-value for "
                f"{design.name!r} can fall much under 0.05.{hint}"
            )
            return True
    return False


def check_changes_within(design: Design, tested: Floats, subjects: Sequence[str]) -> None:
    """For ``within_subjects=True``. `subjects` are the columns of nested units, the outermost first."""
    if is_series(design):
        return
    asked = f"{option('within_subjects', True)} compares each subject with itself"
    if not subjects:
        raise ValueError(f"{asked}, so name the column of subjects with {option('subject')}.")
    codes = design.subjects if design.inner_subjects is None else design.inner_subjects
    if design.variable.kind == "survival" or not any(varies_in(row, codes).any() for row in tested):
        raise ValueError(
            f"{asked}, but {design.name!r} never changes within one {subjects[-1]}. "
            f"Leave {option('within_subjects')} out to compare the subjects with each other."
        )


def check_strata(tested: Floats, clusters: Membership, name: str) -> None:
    if clusters.strata is not None and not any(varies_in(row, clusters.strata).any() for row in tested):
        raise ValueError(
            f"The tested variable {name!r} is constant within each stratum of {clusters.strata_name}, so "
            f"nothing can be compared within them. If they are its units, name them with {option('subject')}."
        )


def find_aliases(design: Design, tested: Floats, needed_rank: int) -> list[str]:
    """The covariate columns that earlier ones determine. They must leave `needed_rank` of `tested` free."""
    shared = design.adjusted_for()
    aliased = []
    basis = np.ones((1, len(design.x)))
    for term in shared:
        used, basis = independent_rows(basis, design.terms[term])
        aliased += [design.labels[term][k] for k in np.flatnonzero(~used)]
        if not len(design.terms[term]):
            aliased.append(term)
    of_parts = (row for term, rows in design.terms.items() if term not in shared for row in rows)
    basis = extend_basis(basis, of_parts)
    if len(basis) + len(tested) >= len(design.x):
        raise ValueError(
            f"Too few samples: the design is too thin to test, with n_samples = {len(design.x)} for "
            f"{len(basis) + len(tested)} coefficients."
        )
    if _gain(basis, tested) < needed_rank:
        raise ValueError(
            f"The tested variable {design.name!r} cannot be told apart from "
            f"{listed(_culprits(design, tested, needed_rank)) or 'a constant'}: "
            "leave that covariate out, write I(name) if its numbers are a trend and not groups, "
            "or, for an interaction, look for an empty cell."
        )
    return aliased


def warn_of_aliases(design: Design, aliased: list[str], strata: Ints | None, derived: Sequence[str]) -> None:
    """It is no surprise in the columns that a transformer `derived`, or in those that strata absorb."""
    expected = set(derived)
    if strata is not None:
        for name, rows in design.terms.items():
            for row, column in zip(rows, design.labels[name], strict=True):
                if np.ptp(row) and not varies_in(row, strata).any():
                    expected.add(column)
    if unexpected := [column for column in aliased if column not in expected]:
        warn(f"Covariates {listed(unexpected)} are constant or follow from the others, and were dropped.")


def _gain(basis: Floats, rows: Floats) -> int:
    return len(extend_basis(basis, rows)) - len(basis)


def _culprits(design: Design, tested: Floats, needed_rank: int) -> list[str]:
    """A set of terms that is aliased with `tested`, and would not be without any one of them."""
    culprits = list(design.terms)
    free = replace(design, forced_terms=())
    for term in design.terms:
        fewer = [other for other in culprits if other != term]
        if _gain(free.basis(fewer), tested) < needed_rank:
            culprits = fewer
    return culprits


def warn_of_trend(design: Design) -> None:
    values = np.unique(design.variable.values)
    if 2 < len(values) <= min(_HANDFUL, len(design.x) / 2) and (values == np.rint(values)).all():
        warn(
            f"{design.name!r} holds only the integers {listed(map(label, values.tolist()), _HANDFUL)} "
            f"and is read as a linear trend. If they are groups, make them text or use 'C({design.name})'."
        )


def few_outer_units(unit: str, count: int) -> str:
    return (
        f"The units within one {unit} could not be taken as independent, so each {unit} counts "
        f"once. With only {count}, a discovery is hardly possible."
    )
