"""Whether the data call for a test at the level of cages, though the variable differs within them."""

from collections.abc import Iterator, Sequence

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of
from skda._design.correlation import Pairs
from skda._design.dependence import (
    TOLERATED_INFLATION,
    ClusterMeans,
    ClusterSlopes,
    ObservationLevel,
    ScoreTests,
)
from skda._design.design import Design

#: The significance level for the intraclass correlation. It is lenient, since the cages were named.
_ALPHA = 0.01


def _inflations(view: ObservationLevel, outer: Ints) -> Iterator[float]:
    """The significant ones, when the observations of an outer unit on one side of the test are a group."""
    for test, sides in enumerate(view.multipliers):
        pairs = Pairs(cells_of([outer[view.samples], sides > 1e-6]))
        icc = view.observations(test).icc(pairs)
        if icc.pvalue < _ALPHA:
            yield 1 + view.clustering(pairs)[test] * icc.correlation


def dependent_level(design: Design, tested: Floats, outer_levels: Sequence[Ints]) -> int | None:
    """The outermost of `outer_levels` whose units differ in how their taxa go with the variable."""
    if not outer_levels:
        return None
    tests = ScoreTests(design, [tested])
    views: list[ObservationLevel] = [ClusterMeans(tests)]
    if design.within:
        if not len(design.common):  # nothing can show that the cages are harmless
            return 0
        views.append(ClusterSlopes(tests))
    for level, outer in enumerate(outer_levels):
        found = (inflation for view in views for inflation in _inflations(view, outer))
        if max(found, default=1.0) > TOLERATED_INFLATION:
            return level
    return None
