"""Whether a study is a time series: one site, or a few subjects, sampled many times."""

import numpy as np

from skda._arrays import Ints
from skda._design.basis import cells_of, extend_basis, indicators, spans, sum_of_squares
from skda._design.correlation import totals
from skda._design.design import Design

# The series has all of the weight up to the first number of subjects, and none from the second.
_FEW_SUBJECTS = 10
_MANY_SUBJECTS = 20
# It has none up to the first number of visits each for every subject that there is, and all from the second.
_SHORT = 0.5
_LONG = 1.0
# The same for the share of the variable's changes that lie between visits.
_PARTLY_IN_TIME = 0.7
_IN_TIME = 0.9


def series_codes(design: Design) -> Ints:
    """A series is a subject's samples or, where none is sampled twice, all of them."""
    return design.subjects if design.clusters.repeated else np.zeros(len(design.x), np.int64)


def series_weight(design: Design) -> float:
    """The weight, from 0 to 1, of the time series test. Sign flips of whole clusters have the rest."""
    clusters = design.clusters
    if design.time is None or not np.ptp(design.time):
        return 0.0
    if not clusters.repeated:
        return 1.0
    # In group × time, the groups are made of whole subjects.
    tested = [design.terms[name] for name in design.variable.factors] or [design.x[None]]
    if not all(any(map(clusters.changes, rows)) for rows in tested):
        return 0.0
    visits = cells_of([design.subjects, design.time])
    # Samples that differ in the variable at one visit are of different sites or animals, and no series.
    of_visits = (totals(design.x[None], visits)[0] / np.bincount(visits))[visits]
    changes = clusters.centred(np.array([of_visits, design.x]))
    in_time = sum_of_squares(changes)[0] / (sum_of_squares(changes)[1] + 1e-300)
    few = np.interp(clusters.count, [_FEW_SUBJECTS, _MANY_SUBJECTS], [1, 0])
    long = np.interp((visits.max() + 1) / clusters.count**2, [_SHORT, _LONG], [0, 1])
    weight = float(few * long * np.interp(in_time, [_PARTLY_IN_TIME, _IN_TIME], [0, 1]))
    if weight:
        within = extend_basis(design.basis(), indicators([design.subjects]))
        if spans(within, design.x) or len(within) + 1 >= len(design.x):
            return 0.0
    return weight


def is_series(design: Design) -> bool:
    """Whether the time series test has most of the weight."""
    return series_weight(design) >= 0.5
