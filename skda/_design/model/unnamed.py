"""Refusing a study whose metadata show a dependence between samples that the analysis would ignore."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.dependence import ClusterMeans, ClusterSlopes
from skda._design.design import Design
from skda._design.forms import with_functional_forms
from skda._design.model.grouping import Grouping, varies_in
from skda._design.model.samples import Samples
from skda._design.model.search import Finding, find_structure
from skda._design.model.structure import Structure, read_structure
from skda._design.model.study import Study
from skda._design.series import is_series
from skda._messages import counted, listed
from skda._spelling import option

_trusted = ContextVar("trusted", default=False)


def _cause(finding: Finding, variable: str, what: str) -> str:
    name = finding.structure.name
    if finding.within:
        series = finding.within.name
        return f"in each {series!r}, samples near in {name!r} are alike in their taxa and in {variable!r}"
    if finding.in_runs:
        return f"{what} that are near in {name!r} are alike, both in their taxa and in {variable!r}"
    view = finding.view
    groups = counted(finding.pairs.groups.max() + 1, "group")
    return (
        f"it sorts the {len(view.samples):,} {what} into {groups} that are alike, both in their taxa "
        f"and in {'how they change with ' if isinstance(view, ClusterSlopes) else ''}{variable!r}"
    )


def _cuts_across_units(finding: Finding, grouping: Grouping) -> bool:
    """Whether it splits the unit of inference, or fails to nest with any other that was named."""
    view = finding.view
    groups = finding.pairs.groups
    levels = grouping.nested_codes(view.tests.design.rows[view.samples])
    is_crossed = (varies_in(groups, codes).any() and varies_in(codes, groups).any() for codes in levels)
    return finding.splits_subjects or any(is_crossed)


def _ways_to_name(finding: Finding, variable: str, grouping: Grouping) -> Iterator[str]:
    """How the analysis can allow for the column."""
    structure = finding.structure
    name = structure.name
    design = finding.view.tests.design
    only_you = "Only you can know whether it is a cause of the taxa's differences or a result."
    position = f"If it is a position, name it and any other axis with {option('coordinates')}."
    if finding.within:
        series = finding.within.name
        yield f"If they are time series, set {option('subject', series)} and {option('time', name)}."
    elif finding.in_runs:
        if not grouping.subjects:
            yield f"If it is the time of a series, set {option('time', name)}."
        if not structure.dates:
            yield position
        yield f"If it falls into batches or seasons, name those with {option('strata')}."
        if name not in design.terms:
            yield f"{only_you} If it is a cause, add it to {option('covariates')}."
    elif finding.is_crossed and not isinstance(finding.view, ClusterSlopes):
        if structure.could_be_axis:
            yield position
        factor = f"C({name})" if name.isidentifier() else f"C(`{name}`)"
        yield f"{only_you} If it is a cause, such as a batch, add {factor!r} to {option('covariates')}."
    elif not _cuts_across_units(finding, grouping):
        units = [name, *grouping.subjects] if grouping.subjects else name
        yield f"If it marks subjects, cages or plots, set {option('subject', units)}."
    else:
        yield (
            "Its groups cut across the units that you named, so they cannot be units too. If they are "
            f"batches, this study cannot tell their effect from that of {variable!r}."
        )


def _message(findings: Sequence[Finding], variable: str, samples: Samples) -> str:
    """About the first finding. To go on without naming anything, all of their columns must be ignored."""
    finding = findings[0]
    name, *others = dict.fromkeys(each.structure.name for each in findings)
    what = "subjects" if isinstance(finding.view, ClusterMeans | ClusterSlopes) else "samples"
    ways = " ".join(_ways_to_name(finding, variable, samples.grouping))
    also = f" The same shows in {listed(others)}." if others else ""
    return (
        f"The column {name!r} shows that the {what} are not independent: {_cause(finding, variable, what)}. "
        f"Ignoring that would make the test's variance about {finding.inflation:.1f} times what it is taken "
        f"for, and give false discoveries.{also} {ways} If it is a result of the variable or of the taxa, "
        f"set {option('ignore_columns', [*samples.ignored_columns, name, *others])}."
    )


def settled_columns(study: Study) -> set[str]:
    """Those that are tested, and those whose functional form a formula such as `I(age)` has decided."""
    written = (term for term in study.model.terms if term.parsed is not None)
    return {name for term in (study.model.tested, *written) for name in term.columns}


def read_structures(samples: Samples, settled: Collection[str]) -> list[Structure]:
    """Those of the columns that name no subjects, cohorts or axes. Of `settled` columns, only dates."""
    passed_over = {
        *samples.grouping.subjects,
        *samples.grouping.cohort,
        *samples.coordinates,
        *samples.ignored_columns,
    }
    structures: list[Structure | None] = []
    if samples.time is not None:
        name = str(samples.time.name)
        is_suspect = name not in samples.ignored_columns
        passed_over.add(name)
        structures.append(Structure(name, samples.time.to_numpy(), True, is_time=True, suspect=is_suspect))
    structures += [
        read_structure(column) for name, column in samples.frame.items() if name not in passed_over
    ]
    usable = [found for found in structures if found and (found.dates or found.name not in settled)]
    if not samples.coordinates:
        return usable
    # The test allows for all that changes smoothly from place to place, such as sites and elevation.
    points = np.column_stack(list(samples.coordinates.values()))
    return [replace(found, suspect=False) if found.is_smooth_over(points) else found for found in usable]


def refuse_structure(
    samples: Samples, design: Design, terms: Mapping[str, Floats], structures: Sequence[Structure]
) -> None:
    """`terms` has the rows of each tested term, by name, over the samples of `design`."""
    findings = find_structure(design, list(terms.values()), structures)
    if not findings:
        return
    with_forms = with_functional_forms(design)
    if with_forms.forms:  # numbered batches may be adjusted for after all
        if with_forms.skip_reason:
            return
        findings = find_structure(with_forms, list(terms.values()), structures)
    if findings:
        variable = list(terms)[findings[0].view.tests.term_of[findings[0].test]]
        raise ValueError(_message(findings, variable, samples))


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
