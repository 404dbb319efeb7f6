"""Refusing a study whose metadata show a dependence between samples that the analysis would ignore."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from skda._arrays import Floats
from skda._design.dependence import ClusterMeans, ClusterSlopes
from skda._design.design import Design
from skda._design.forms import with_functional_forms
from skda._design.model.grouping import varies_in
from skda._design.model.samples import Samples
from skda._design.model.search import Finding, find_structure
from skda._design.model.structure import Structure, read_structure
from skda._design.model.study import Study
from skda._design.series import is_series
from skda._messages import counted
from skda._spelling import option

_trusted = ContextVar("trusted", default=False)


def _message(finding: Finding, variable: str, subjects: list[str]) -> str:
    name = finding.structure.name
    view = finding.view
    of_subjects = isinstance(view, ClusterMeans | ClusterSlopes)
    what = "subjects" if of_subjects else "samples"
    adjust = f"{option('strata', name)} or {option('covariates', f'C({name})')}"
    if finding.within:
        series = finding.within.name
        cause = f"in each {series!r}, samples near in {name!r} are alike in their taxa and in {variable!r}"
        ways = [f"If they are time series, set {option('subject', series)} and {option('time', name)}."]
    elif finding.in_runs:
        cause = f"{what} that are near in {name!r} are alike, both in their taxa and in {variable!r}"
        ways = [f"If it is the time of a series, set {option('time', name)}."] if not subjects else []
        ways.append(f"If it falls into batches or seasons, name those with {option('strata')}.")
        if name not in view.tests.design.terms:
            ways.append(f"If it is a confounder, name it with {option('covariates')}.")
    else:
        groups = counted(finding.pairs.groups.max() + 1, "group")
        cause = (
            f"it sorts the {len(view.samples):,} {what} into {groups} that are alike, both in their taxa "
            f"and in {'how they change with ' if isinstance(view, ClusterSlopes) else ''}{variable!r}"
        )
        clusters = [name, *subjects] if of_subjects else name
        ways = [f"If it marks subjects, cages or plots, set {option('subject', clusters)}."]
        if not isinstance(view, ClusterSlopes) and not _is_constant_within(finding):
            ways.append(f"If it marks batches or sites, set {adjust}.")
    if subjects:
        ways.append("If it is a result of the variable, leave it out of the metadata.")
    else:
        ways.append(f"If the samples are independent, set {option('subject', False)}.")
    return (
        f"The column {name!r} shows that the {what} are not independent: {cause}. Ignoring that would make "
        f"the test's variance about {finding.inflation:.1f} times what it is taken for, and give false "
        f"discoveries. {' '.join(ways)}"
    )


def _is_constant_within(finding: Finding) -> bool:
    view = finding.view
    return not varies_in(view.tests.x[finding.test, view.samples], finding.pairs.groups).any()


def settled_columns(study: Study) -> set[str]:
    """Those that are tested, and those whose functional form a formula such as `I(age)` has decided."""
    written = (term for term in study.model.terms if term.parsed is not None)
    return {name for term in (study.model.tested, *written) for name in term.columns}


def read_structures(samples: Samples, settled: Collection[str]) -> list[Structure]:
    """Those of the columns that name no subjects or cohorts. Of `settled` columns, only dates."""
    named = {*samples.grouping.subjects, *samples.grouping.cohort}
    structures: list[Structure | None] = []
    if samples.time is not None:
        name = str(samples.time.name)
        named.add(name)
        structures.append(Structure(name, samples.time.to_numpy(), ordered=True, is_time=True))
    structures += [read_structure(column) for name, column in samples.frame.items() if name not in named]
    return [found for found in structures if found and (found.dates or found.name not in settled)]


def refuse_structure(
    samples: Samples, design: Design, terms: Mapping[str, Floats], structures: Sequence[Structure]
) -> None:
    """`terms` has the rows of each tested term, by name, over the samples of `design`."""
    finding = find_structure(design, list(terms.values()), structures)
    if finding is None:
        return
    with_forms = with_functional_forms(design)
    if with_forms.forms:  # numbered batches may be adjusted for after all
        if with_forms.skip_reason:
            return
        finding = find_structure(with_forms, list(terms.values()), structures)
    if finding:
        variable = list(terms)[finding.view.tests.term_of[finding.test]]
        raise ValueError(_message(finding, variable, list(samples.grouping.subjects)))


@contextmanager
def trusting_the_metadata() -> Iterator[None]:
    """Within this block nothing is refused, as suits the reruns of a study that has passed."""
    token = _trusted.set(True)
    try:
        yield
    finally:
        _trusted.reset(token)


def _are_alike(first: Design, second: Design) -> bool:
    return (
        np.array_equal(first.rows, second.rows)
        and np.array_equal(first.subjects, second.subjects)
        and np.array_equal(first.basis(), second.basis())
        and is_series(first) == is_series(second)
    )


def refuse_unnamed_structure(samples: Samples, studies: Sequence[Study]) -> None:
    """Dependent samples, taken as independent, make most taxa significant by chance."""
    if _trusted.get():
        return
    structures = read_structures(samples, {name for study in studies for name in settled_columns(study)})
    if not structures:
        return
    batches = list[tuple[Design, dict[str, Floats]]]()
    for study in studies:
        design = study.design
        terms = next((terms for first, terms in batches if _are_alike(first, design)), None)
        if terms is None:
            terms = {}
            batches.append((design, terms))
        terms[design.name] = study.tested_rows()
    for design, terms in batches:
        refuse_structure(samples, design, terms, structures)
