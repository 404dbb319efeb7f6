"""Refusing a study whose sheet shows a dependence between samples that the analysis would ignore."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, indicators
from skda._design.design import Design
from skda._design.shapes import with_shapes
from skda._inference.dependence import (
    TOLERATED_INFLATION,
    AcrossUnits,
    OfChanges,
    OfMeans,
    OfSamples,
    Tests,
    View,
)
from skda._inference.likeness import Likeness, Observations, Pairs
from skda._inference.series import is_series, series_codes
from skda._inputs.model.coding import MOST_LEVELS
from skda._inputs.model.grouping import varies_in
from skda._inputs.model.samples import Samples
from skda._inputs.model.structure import Structure, read_structure
from skda._inputs.model.study import Study
from skda._messages import counted
from skda._spelling import option

#: The chance that any shuffled variable is taken to follow a grouping.
_FOLLOWS = 0.04
#: The chance that unrelated samples look as alike: for a refusal, and for the steps around it.
_EVIDENT, _LIKELY = 1e-5, 1e-2
#: Over the number of contrasts between groups, the correlation that is put down to their being subtypes.
_OF_SUBTYPES = 0.25
#: Up to this many contrasts, subtypes may change a minority of the taxa by any amount.
_SUBTYPES = 5
#: An exposure is 0 on average for a shuffled variable, and -1 under perfect balance.
_BALANCED = -0.5
_STRETCHES = 6
_LONG_SERIES, _NEARLY_ALL = 16, 0.9
_MOST_TESTS_PER_GROUPING = 3
_trusted = ContextVar("trusted", default=False)


@dataclass(frozen=True)
class Finding:
    #: As the view sees it.
    structure: Structure
    view: View
    test: int
    pairs: Pairs
    in_runs: bool
    exposure: float
    likeness: Likeness
    #: The groups that each have a series of their own along `structure`, if its runs lie within any.
    within: Structure | None = None

    @property
    def inflation(self) -> float:
        return 1 + self.exposure * self.likeness.correlation

    @property
    def beyond_subtypes(self) -> float:
        """The inflation without what a few subtypes would explain: small changes, or those of few taxa."""
        likeness = self.likeness
        of_few_taxa = likeness.correlation - likeness.of_most_taxa
        forgiven = _OF_SUBTYPES / (likeness.contrasts * likeness.variance)
        forgiven += of_few_taxa * min(_SUBTYPES / likeness.contrasts, 1) ** 2
        return self.inflation - self.exposure * forgiven

    def matters(self, level: float) -> bool:
        return self.beyond_subtypes > TOLERATED_INFLATION and self.likeness.pvalue < level


def _stretches(design: Design) -> Ints:
    """Periods that are long enough to hold most of the drift that the test of a series allows for."""
    assert design.time is not None
    return Structure("", design.time).runs(_STRETCHES)


def _seen(structure: Structure, view: View) -> Structure:
    """Its values in the view's observations."""
    return structure if len(view.samples) == len(structure.values) else structure.at(view.samples)


class _Followed(NamedTuple):
    pairs: Pairs
    in_runs: bool
    #: Of the tests that follow it most, by their positions.
    exposures: dict[int, float]


class _Search:
    def __init__(self, design: Design, terms: Sequence[Floats], structures: Sequence[Structure]) -> None:
        self.design = design
        self.structures = structures
        self.tests = tests = Tests(design, terms)
        self.above, self.beside = list[View](), list[View]()
        if design.units.repeated:
            self.above.append(OfMeans(tests))
            if any(design.units.changes(row) for rows in terms for row in rows):
                self.above.append(OfChanges(tests))
                self.beside.append(AcrossUnits(tests, design.subjects))
        else:
            self.beside.append(OfSamples(tests))
        if is_series(design):
            self.beside = [AcrossUnits(tests, _stretches(design), series_codes(design))]

    def _views(self, structure: Structure) -> list[View]:
        if not self.above:
            return self.beside
        values = np.nan_to_num(structure.values, nan=np.inf)
        return self.beside if self.design.units.changes(values) else self.above

    def findings(self, structure: Structure) -> Iterator[Finding]:
        """One for each of its groupings that a tested variable follows."""
        if structure.is_time and is_series(self.design):
            yield from self._several_series(structure)
            return
        for view in self._views(structure):
            seen = _seen(structure, view)
            groupings = list(_followed(view, seen))
            yield from _measure(view, seen, groupings)
            if isinstance(view, OfSamples) and any(each.in_runs for each in groupings):
                for series in self._series_along(seen):
                    yield from _measure(view, seen, _followed(view, seen, series.groups()), series)

    def _several_series(self, time: Structure) -> Iterator[Finding]:
        """What is taken for one series may be several, which drift apart."""
        if not self.design.units.repeated:
            for series in self._series_along(time):
                view = AcrossUnits(self.tests, time.groups())
                yield from _measure(view, time, _followed(view, time, series.groups()), series)

    def _series_along(self, order: Structure) -> Iterator[Structure]:
        """Groupings with one sample at each place in an order that has ties, as subjects have visits."""
        n = len(order.values)
        if not _LONG_SERIES <= order.n_groups <= 2 / 3 * n:
            return
        for other in self.structures:
            # Among many more cells than samples, most samples would be alone by chance.
            cells = other.n_groups * order.n_groups
            if other.n_groups * _LONG_SERIES <= n and _NEARLY_ALL * n < cells <= 2 * n:
                filled = np.count_nonzero(np.bincount(other.groups() * order.n_groups + order.groups()))
                if filled > _NEARLY_ALL * n:
                    yield other


def _followed(view: View, structure: Structure, series: Ints | None = None) -> Iterator[_Followed]:
    """Those of its groupings, within each of the `series`, that some tested variable follows."""
    for groups, in_runs in structure.groupings():
        pairs = Pairs(groups if series is None else cells_of([series, groups]), view.units)
        exposure = view.exposure(pairs)
        # A shuffled variable's exposure, plus 1, is about a χ² over its degrees of freedom.
        df = len(groups) ** 2 / max(pairs.count, 1)
        by_chance = chdtri(df, _FOLLOWS / len(view.tests.terms)) / df
        tests = np.flatnonzero(1 + exposure > max(by_chance, TOLERATED_INFLATION))
        if len(tests):
            tests = tests[np.argsort(-exposure[tests])[:_MOST_TESTS_PER_GROUPING]]
            yield _Followed(pairs, in_runs, dict(zip(tests.tolist(), exposure[tests], strict=True)))


def _measure(
    view: View, structure: Structure, groupings: Iterable[_Followed], within: Structure | None = None
) -> Iterator[Finding]:
    """The taxa's likeness in each. It is first sought with less taken out, which is quicker."""

    @cache
    def adjusted(observations: Observations) -> Observations:
        series = [] if within is None else [indicators([within.groups()])]
        return observations.given(np.vstack([structure.trend(), *series]))

    for pairs, in_runs, exposures in groupings:
        glance = view.at_a_glance(next(iter(exposures)))
        if glance.likeness(pairs).pvalue > _LIKELY or adjusted(glance).likeness(pairs).pvalue > _LIKELY:
            continue
        for test, exposure in exposures.items():
            likeness = adjusted(view.observations(test)).likeness(pairs)
            yield Finding(structure, view, test, pairs, in_runs, exposure, likeness, within)


def _given_balanced(finding: Finding, structures: Sequence[Structure]) -> Finding:
    """Without the likeness that its groups owe to wider ones over which the variable is balanced.

    The samples of one treatment on one date are alike for their date, which cancels in the test.
    """
    view = finding.view
    seen = finding.structure
    groups = seen.groups()
    if finding.within or seen.n_groups > _NEARLY_ALL * len(groups):
        return finding
    least = finding.likeness
    for other in structures:
        wider = _seen(other, view).groups()
        if not 0 < wider.max() < min(groups.max(), MOST_LEVELS) or varies_in(wider, groups).any():
            continue
        if view.exposure(Pairs(wider, view.units))[finding.test] < _BALANCED:
            rows = np.vstack([seen.trend(), indicators([wider])])
            likeness = view.observations(finding.test).given(rows).likeness(finding.pairs)
            least = min(least, likeness, key=lambda each: each.correlation)
    return replace(finding, likeness=least)


def _foremost(findings: list[Finding]) -> Finding:
    """Of those that inflate the test about as much as any, the one that fits the taxa best.

    A subject's age or town inflates it as much as the subject does.
    """
    most = max(finding.inflation for finding in findings) - 1
    return max(
        (finding for finding in findings if finding.inflation - 1 >= most / 2),
        key=lambda finding: (
            not finding.structure.is_measurement or finding.in_runs,
            round(finding.likeness.z, 6),
            finding.structure.dates,
            finding.structure.name,
        ),
    )


def _message(finding: Finding, variable: str, subjects: list[str]) -> str:
    name, view = finding.structure.name, finding.view
    is_above = isinstance(view, OfMeans | OfChanges)
    what = "subjects" if is_above else "samples"
    adjust = f"{option('strata', name)} or {option('covariates', f'C({name})')}"
    if finding.within:
        series = finding.within.name
        cause = f"in each {series!r}, samples near in {name!r} are alike in their taxa and in {variable!r}"
        ways = [f"If they are time series, set {option('subject', series)} and {option('time', name)}."]
    elif finding.in_runs:
        cause = f"{what} that are near in {name!r} are alike, both in their taxa and in {variable!r}"
        ways = [f"If it is the time of a series, set {option('time', name)}."] if not subjects else []
        ways.append(f"If it falls into batches or seasons, name those with {option('strata')}.")
    else:
        groups = counted(finding.pairs.groups.max() + 1, "group")
        cause = (
            f"it sorts the {len(view.samples):,} {what} into {groups} that are alike, both in their taxa "
            f"and in {'how they change with ' if isinstance(view, OfChanges) else ''}{variable!r}"
        )
        units = [name, *subjects] if is_above else name
        ways = [f"If it marks subjects, cages or plots, set {option('subject', units)}."]
        if not isinstance(view, OfChanges) and not _is_constant_within(finding):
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


def find_structure(
    design: Design, terms: Sequence[Floats], structures: Sequence[Structure]
) -> Finding | None:
    """The structure that matters most to the tests of `terms`, if any matters."""
    structures = [structure.at(design.rows) for structure in structures]
    search = _Search(design, terms, structures)
    found = (finding for structure in structures for finding in search.findings(structure))
    adjusted = (_given_balanced(finding, structures) for finding in found if finding.matters(_EVIDENT))
    findings = [finding for finding in adjusted if finding.matters(_LIKELY)]
    return _foremost(findings) if findings else None


def read_structures(samples: Samples, tested: Collection[str]) -> list[Structure]:
    """Those of the columns that name no subjects or cohorts. Of `tested` columns, only dates."""
    named = {*samples.grouping.subjects, *samples.grouping.cohort}
    structures: list[Structure | None] = []
    if samples.time is not None:
        named.add(name := str(samples.time.name))
        structures.append(Structure(name, samples.time.to_numpy(), ordered=True, is_time=True))
    structures += [read_structure(column) for name, column in samples.frame.items() if name not in named]
    return [found for found in structures if found and (found.dates or found.name not in tested)]


def refuse_structure(
    samples: Samples, design: Design, terms: Mapping[str, Floats], structures: Sequence[Structure]
) -> None:
    """`terms` has the rows of each tested term, by name, over the samples of `design`."""
    finding = find_structure(design, list(terms.values()), structures)
    if finding and (shaped := with_shapes(design)).shapes:  # numbered batches may be adjusted for after all
        finding = None if shaped.obstacle else find_structure(shaped, list(terms.values()), structures)
    if finding:
        variable = list(terms)[finding.view.tests.term_of[finding.test]]
        raise ValueError(_message(finding, variable, list(samples.grouping.subjects)))


@contextmanager
def trusting_the_sheet() -> Iterator[None]:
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
    structures = read_structures(samples, {name for study in studies for name in study.model.tested.columns})
    if not structures:
        return
    batches = list[tuple[Design, dict[str, Floats]]]()
    for study in studies:
        design = study.design
        terms = next((terms for first, terms in batches if _are_alike(first, design)), None)
        if terms is None:
            batches.append((design, terms := {}))
        terms[design.name] = study.tested_rows()
    for design, terms in batches:
        refuse_structure(samples, design, terms, structures)
