"""The search for a grouping or an order, among the metadata's columns, that would inflate a test."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, indicators, sum_of_squares
from skda._design.correlation import IntraclassCorrelation, Observations, Pairs, totals
from skda._design.dependence import (
    TOLERATED_INFLATION,
    AcrossClusters,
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
#: For batches that cut across subjects: the inflation that matters in a tenth of the taxa.
_OF_FEW_TAXA = 1.5
#: Over the number of contrasts between groups, the correlation that is put down to their being subtypes.
_OF_SUBTYPES = 0.25
#: Up to this many contrasts, subtypes may change a minority of the taxa by any amount.
_SUBTYPES = 5
#: A variable is balanced over groups if its squared totals in them are under this times a shuffled one's.
_BALANCED = 0.5
_STRETCHES = 6
_LONG_SERIES = 16
_NEARLY_ALL = 0.9
_MOST_TESTS_PER_GROUPING = 3
#: Groups hold nearly one value each if no more than this fraction of the variable's variance is within them.
_WITHIN_GROUPS = 0.1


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

    @cached_property
    def variable(self) -> Floats:
        """The rows of the tested term, in the view's observations."""
        view = self.view
        rows = view.tests.term(self.test)
        if len(view.samples) == rows.shape[1]:
            return rows
        clusters = view.tests.design.clusters
        return clusters.means(rows)[:, np.searchsorted(clusters.starts, view.samples)].round(9)

    @cached_property
    def is_crossed(self) -> bool:
        """Whether the variable differs within its groups, and not just slightly or in a minority of them."""
        rows = self.variable
        groups = np.unique(self.pairs.groups, return_inverse=True)[1]
        sizes = np.bincount(groups)
        is_mixed = varies_in(cells_of(list(rows)), groups)
        if sizes[is_mixed].sum() <= sizes[sizes > 1].sum() / 2:
            return False
        within = sum_of_squares(rows - (totals(rows, groups) / sizes)[:, groups]).sum()
        return within / (len(groups) - len(sizes)) > _WITHIN_GROUPS * rows.var(axis=1, ddof=1).sum()

    @property
    def splits_subjects(self) -> bool:
        """Whether the column changes within subjects that were named."""
        return self.view.clusters is not None and self.view.tests.design.clusters.repeated

    @property
    def beyond_subtypes(self) -> float:
        """The inflation without what a few subtypes would explain: small changes, or those of few taxa."""
        icc = self.icc
        of_few_taxa = icc.correlation - icc.of_most_taxa
        forgiven = _OF_SUBTYPES / (icc.contrasts * icc.variance)
        forgiven += of_few_taxa * min(_SUBTYPES / icc.contrasts, 1) ** 2
        return self.inflation - self.clustering * forgiven

    def matters(self, alpha: float) -> bool:
        if isinstance(self.view, AcrossClusters):
            # No allowance is due: a subtype is a kind of subject, or lies within one value of the variable.
            is_clear = self.icc.pvalue < _LENIENT_ALPHA
            return is_clear and self.inflation > _OF_FEW_TAXA and self.is_crossed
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
            self.of_samples.append(AcrossClusters(tests))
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
            if type(view) is SampleLevel and any(each.in_runs for each in groupings):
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
        if isinstance(view, AcrossClusters) and (in_runs or not structure.could_be_factor):
            return
        pairs = Pairs(groups if series is None else cells_of([series, groups]), view.clusters)
        clustering = view.clustering(pairs)
        # A shuffled variable's clustering, plus 1, is about a χ² over its degrees of freedom.
        df = len(groups) ** 2 / max(pairs.count, 1)
        critical_value = chdtri(df, _FOLLOWS / len(view.tests.terms)) / df
        least = np.maximum((critical_value - 1) * view.chance_scale(pairs), TOLERATED_INFLATION - 1)
        tests = np.flatnonzero(clustering > least)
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


def _restates_variable(finding: Finding) -> bool:
    rows = finding.variable
    return not finding.within and len(rows) == 1 and finding.structure.restates(rows[0])


def _is_wider_and_balanced(wider: Ints, finding: Finding) -> bool:
    """Whether most of the finding's groups lie within one of `wider`, each of which holds the same mix."""
    view = finding.view
    groups = finding.pairs.groups
    if not 0 < wider.max() < min(groups.max(), MOST_LEVELS) or varies_in(wider, groups)[groups].mean() > 0.5:
        return False
    h = view.multipliers[finding.test, None]
    if_shuffled = max(sum_of_squares(h), sum_of_squares(Pairs(wider, view.clusters).in_cells(h)))
    return bool(sum_of_squares(totals(h, wider)) < _BALANCED * if_shuffled)


def _cells_of_design(finding: Finding, others: Sequence[Ints]) -> Floats:
    """Rows for the variable's own effect in each cell of the covariates and `others` that it is crossed with.

    Strata are left out: a block's samples of one treatment are a plot, which has to be named.
    """
    view = finding.view
    design = view.tests.design
    covariates = [design.terms[name] for name in design.default_terms if len(design.terms[name])]
    named = [*covariates, *([] if design.time is None else [design.time[None]])]
    cells = np.zeros(len(view.samples), np.int64)
    for codes in [*(cells_of(list(rows[:, view.samples])) for rows in named), *others]:
        if _is_wider_and_balanced(finer := cells_of([cells, codes]), finding):
            cells = finer
    if not cells.any():
        return np.empty((0, len(cells)))
    margins = (design.terms[name] for name in design.variable.factors)
    term = np.vstack([np.ones(len(design.x)), view.tests.term(finding.test), *margins])[:, view.samples]
    return (indicators([cells])[:, None] * term).reshape(-1, len(cells))


def _given_design(finding: Finding, structures: Sequence[Structure]) -> Finding:
    """Without the correlation that its groups owe to wider ones over which the variable is balanced.

    The samples of one treatment on one date are alike for their date, which cancels in the test, and for
    what the treatment did on that date, which is part of its effect.
    """
    view = finding.view
    if finding.within:
        return finding
    groupings = (_in_view(other, view).groups() for other in structures)
    wider = [groups for groups in groupings if _is_wider_and_balanced(groups, finding)]
    candidates = [indicators([groups]) for groups in wider]
    if not isinstance(view, ClusterSlopes):
        # Cells that cut across named subjects cannot be plots, whether or not their other factor is named.
        candidates.append(_cells_of_design(finding, wider if finding.splits_subjects else []))
    least = finding.icc
    for rows in filter(len, candidates):
        fitted = np.vstack([finding.structure.trend(), view.at_level(rows)])
        icc = view.observations(finding.test).given(fitted).icc(finding.pairs)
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


def find_structure(design: Design, terms: Sequence[Floats], structures: Sequence[Structure]) -> list[Finding]:
    """All that matter to the tests of `terms`, and first the one that matters most."""
    structures = [structure.at(design.rows) for structure in structures]
    search = _Search(design, terms, structures)
    found = (each for structure in structures if structure.suspect for each in search.findings(structure))
    strong = (each for each in found if each.matters(_STRICT_ALPHA) and not _restates_variable(each))
    adjusted = (_given_design(finding, structures) for finding in strong)
    findings = [finding for finding in adjusted if finding.matters(_LENIENT_ALPHA)]
    return [_foremost(findings), *findings] if findings else []
