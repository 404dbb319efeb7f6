"""The search for a grouping or an order, among the metadata's columns, that would inflate a test."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, indicators
from skda._design.correlation import IntraclassCorrelation, Observations, Pairs
from skda._design.dependence import (
    TOLERATED_INFLATION,
    ClusterMeans,
    ClusterSlopes,
    ObservationLevel,
    SampleLevel,
    ScoreTests,
    WithinClusters,
)
from skda._design.design import Design
from skda._design.model.coding import MOST_LEVELS
from skda._design.model.grouping import varies_in
from skda._design.model.structure import Structure
from skda._design.series import is_series, series_codes

#: The probability that any shuffled variable is taken to follow a grouping.
_FOLLOWS = 0.04
#: Significance levels for the intraclass correlation: for a refusal, and for the steps around it.
_STRICT_ALPHA, _LENIENT_ALPHA = 1e-5, 1e-2
#: Over the number of contrasts between groups, the correlation that is put down to their being subtypes.
_OF_SUBTYPES = 0.25
#: Up to this many contrasts, subtypes may change a minority of the taxa by any amount.
_SUBTYPES = 5
#: The clustering is 0 on average for a shuffled variable, and -1 under perfect balance.
_BALANCED = -0.5
_STRETCHES = 6
_LONG_SERIES = 16
_NEARLY_ALL = 0.9
_MOST_TESTS_PER_GROUPING = 3


@dataclass(frozen=True)
class Finding:
    #: As the view sees it.
    structure: Structure
    view: ObservationLevel
    test: int
    pairs: Pairs
    in_runs: bool
    clustering: float
    icc: IntraclassCorrelation
    #: The groups that each have a series of their own along `structure`, if its runs lie within any.
    within: Structure | None = None

    @property
    def inflation(self) -> float:
        return 1 + self.clustering * self.icc.correlation

    @property
    def beyond_subtypes(self) -> float:
        """The inflation without what a few subtypes would explain: small changes, or those of few taxa."""
        icc = self.icc
        of_few_taxa = icc.correlation - icc.of_most_taxa
        forgiven = _OF_SUBTYPES / (icc.contrasts * icc.variance)
        forgiven += of_few_taxa * min(_SUBTYPES / icc.contrasts, 1) ** 2
        return self.inflation - self.clustering * forgiven

    def matters(self, alpha: float) -> bool:
        return self.beyond_subtypes > TOLERATED_INFLATION and self.icc.pvalue < alpha


def _stretches(design: Design) -> Ints:
    """Periods that are long enough to hold most of the drift that the test of a series allows for."""
    assert design.time is not None
    return Structure("", design.time).runs(_STRETCHES)


def _in_view(structure: Structure, view: ObservationLevel) -> Structure:
    """Its values in the view's observations."""
    return structure if len(view.samples) == len(structure.values) else structure.at(view.samples)


class _Followed(NamedTuple):
    pairs: Pairs
    in_runs: bool
    #: Of the tests that follow it most, by their positions.
    clusterings: dict[int, float]


class _Search:
    def __init__(self, design: Design, terms: Sequence[Floats], structures: Sequence[Structure]) -> None:
        self.design = design
        self.structures = structures
        self.tests = tests = ScoreTests(design, terms)
        #: The views for a column that is constant within subjects, and for any other.
        self.of_subjects: list[ObservationLevel] = []
        self.of_samples: list[ObservationLevel] = []
        if design.clusters.repeated:
            self.of_subjects.append(ClusterMeans(tests))
            if any(design.clusters.changes(row) for rows in terms for row in rows):
                self.of_subjects.append(ClusterSlopes(tests))
                self.of_samples.append(WithinClusters(tests, design.subjects))
        else:
            self.of_samples.append(SampleLevel(tests))
        if is_series(design):
            self.of_samples = [WithinClusters(tests, _stretches(design), series_codes(design))]

    def _views(self, structure: Structure) -> list[ObservationLevel]:
        if not self.of_subjects:
            return self.of_samples
        values = np.nan_to_num(structure.values, nan=np.inf)
        return self.of_samples if self.design.clusters.changes(values) else self.of_subjects

    def findings(self, structure: Structure) -> Iterator[Finding]:
        """One for each of its groupings that a tested variable follows."""
        if structure.is_time and is_series(self.design):
            yield from self._several_series(structure)
            return
        for view in self._views(structure):
            observed = _in_view(structure, view)
            groupings = list(_followed(view, observed))
            yield from _measure(view, observed, groupings)
            if isinstance(view, SampleLevel) and any(each.in_runs for each in groupings):
                for series in self._series_along(observed):
                    yield from _measure(view, observed, _followed(view, observed, series.groups()), series)

    def _several_series(self, time: Structure) -> Iterator[Finding]:
        """What is taken for one series may be several, which drift apart."""
        if not self.design.clusters.repeated:
            for series in self._series_along(time):
                view = WithinClusters(self.tests, time.groups())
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


def _followed(
    view: ObservationLevel, structure: Structure, series: Ints | None = None
) -> Iterator[_Followed]:
    """Those of its groupings, within each of the `series`, that some tested variable follows."""
    for groups, in_runs in structure.groupings():
        pairs = Pairs(groups if series is None else cells_of([series, groups]), view.clusters)
        clustering = view.clustering(pairs)
        # A shuffled variable's clustering, plus 1, is about a χ² over its degrees of freedom.
        df = len(groups) ** 2 / max(pairs.count, 1)
        critical_value = chdtri(df, _FOLLOWS / len(view.tests.terms)) / df
        tests = np.flatnonzero(1 + clustering > max(critical_value, TOLERATED_INFLATION))
        if len(tests):
            tests = tests[np.argsort(-clustering[tests])[:_MOST_TESTS_PER_GROUPING]]
            yield _Followed(pairs, in_runs, dict(zip(tests.tolist(), clustering[tests], strict=True)))


def _measure(
    view: ObservationLevel,
    structure: Structure,
    groupings: Iterable[_Followed],
    within: Structure | None = None,
) -> Iterator[Finding]:
    """The taxa's intraclass correlation in each. A quicker estimate, adjusted for less, comes first."""

    @cache
    def adjusted(observations: Observations) -> Observations:
        series = [] if within is None else [indicators([within.groups()])]
        return observations.given(np.vstack([structure.trend(), *series]))

    for pairs, in_runs, clusterings in groupings:
        shared = view.shared_observations(next(iter(clusterings)))
        if shared.icc(pairs).pvalue > _LENIENT_ALPHA or adjusted(shared).icc(pairs).pvalue > _LENIENT_ALPHA:
            continue
        for test, clustering in clusterings.items():
            icc = adjusted(view.observations(test)).icc(pairs)
            yield Finding(structure, view, test, pairs, in_runs, clustering, icc, within)


def _given_balanced(finding: Finding, structures: Sequence[Structure]) -> Finding:
    """Without the correlation that its groups owe to wider ones over which the variable is balanced.

    The samples of one treatment on one date are alike for their date, which cancels in the test.
    """
    view = finding.view
    observed = finding.structure
    groups = observed.groups()
    if finding.within or observed.n_groups > _NEARLY_ALL * len(groups):
        return finding
    least = finding.icc
    for other in structures:
        wider = _in_view(other, view).groups()
        if not 0 < wider.max() < min(groups.max(), MOST_LEVELS) or varies_in(wider, groups).any():
            continue
        if view.clustering(Pairs(wider, view.clusters))[finding.test] < _BALANCED:
            rows = np.vstack([observed.trend(), indicators([wider])])
            icc = view.observations(finding.test).given(rows).icc(finding.pairs)
            least = min(least, icc, key=lambda each: each.correlation)
    return replace(finding, icc=least)


def _foremost(findings: list[Finding]) -> Finding:
    """Of those that inflate the test about as much as any, the one that fits the taxa best.

    A subject's age or town inflates it as much as the subject does.
    """
    most = max(finding.inflation for finding in findings) - 1
    return max(
        (finding for finding in findings if finding.inflation - 1 >= most / 2),
        key=lambda finding: (
            not finding.structure.is_measurement or finding.in_runs,
            round(finding.icc.z, 6),
            finding.structure.dates,
            finding.structure.name,
        ),
    )


def find_structure(
    design: Design, terms: Sequence[Floats], structures: Sequence[Structure]
) -> Finding | None:
    """The structure that matters most to the tests of `terms`, if any matters."""
    structures = [structure.at(design.rows) for structure in structures]
    search = _Search(design, terms, structures)
    found = (finding for structure in structures for finding in search.findings(structure))
    adjusted = (_given_balanced(finding, structures) for finding in found if finding.matters(_STRICT_ALPHA))
    findings = [finding for finding in adjusted if finding.matters(_LENIENT_ALPHA)]
    return _foremost(findings) if findings else None
