"""Ridge Cox regression, with Efron's rule for ties.

Samples are sorted by stratum, the latest first, so a sum over a risk set is a running total. Efron's rule
mixes two of them: the total through an event's ties, and the total before them.
"""

import numpy as np

from skda._arrays import Bools, Floats, Ints
from skda._kernels.jit import finite_inline, inline, kernel
from skda._kernels.linalg import add, cholesky, combine, copy, fill, gram, place, project, solve
from skda._kernels.special import exp

_MOST_STEPS = 50
#: No sample's log hazard may move further than this against another's in one step. Otherwise Newton's steps
#: overshoot where few carriers have the events.
_LONGEST_STEP = 3.0
_TOLERANCE = 1e-9


@finite_inline
def _extremes(values: Floats) -> tuple[float, float]:
    lowest = highest = values[0]
    for i in range(len(values)):
        lowest = min(lowest, values[i])
        highest = max(highest, values[i])
    return lowest, highest


@inline
def _sums_at_risk(
    values: Floats, risk: Floats, strata: Ints, ties: Ints, efron: Floats, totals: Floats, out: Floats
) -> None:
    """For each event, the sum of `values * risk` over its risk set. The last of `totals` is 0."""
    for s in range(len(strata) - 1):
        total = 0.0
        for i in range(np.uint64(strata[s]), np.uint64(strata[s + 1])):
            total += values[i] * risk[i]
            totals[i] = total
    for e in range(len(efron)):
        out[e] = (1.0 - efron[e]) * totals[np.uint64(ties[0, e])] + efron[e] * totals[np.uint64(ties[1, e])]


@inline
def _cumulative_hazard(jumps: Floats, strata: Ints, ties: Ints, efron: Floats, out: Floats) -> None:
    """For each sample, the sum of `jumps` over the events at which it was at risk."""
    fill(out, 0.0)
    for e in range(len(efron)):
        out[np.uint64(ties[0, e])] += (1.0 - efron[e]) * jumps[e]
        out[np.uint64(ties[1, e])] += efron[e] * jumps[e]
    for s in range(len(strata) - 1):
        total = 0.0
        for i in range(strata[s + 1] - 1, strata[s] - 1, -1):
            total += out[np.uint64(i)]
            out[np.uint64(i)] = total


@kernel
def fit_cox(
    own: Floats,
    shared: Floats,
    events: Bools,
    strata: Ints,
    ties: Ints,
    efron: Floats,
    ridges: Floats,
    coef: Floats,
) -> Floats:
    """Fit each taxon's `own` rows and the `shared` ones; return the first row of each covariance matrix.

    `strata` are the bounds of the strata. For each event, `ties` has the position of the last that is tied
    with it, and of the sample before the first, or the number of samples if its stratum has none.
    `efron` is the share of them that has left its risk set. `coef` holds starting values and receives
    the estimates.
    """
    taxa, size = coef.shape
    n, n_events = len(events), len(efron)
    covariances = np.empty((taxa, size))
    rows, means = np.empty((size, n)), np.empty((size, n_events))
    information, of_means = np.empty((size, size)), np.empty((size, size))
    step, jumps = np.empty(size), np.empty(n_events)
    risk, expected, residual, ones = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    totals, hazard = np.empty(n + 1), np.empty(n + 1)
    fill(ones, 1.0)
    totals[n] = 0.0
    place(shared, own.shape[1], rows)
    for t in range(taxa):
        place(own[t], np.int64(0), rows)
        decrement = np.inf
        for steps in range(_MOST_STEPS + 1):
            combine(rows, coef[t], risk)
            _, highest = _extremes(risk)
            for i in range(n):
                risk[i] = exp(risk[i] - highest)
            _sums_at_risk(ones, risk, strata, ties, efron, totals, jumps)
            for e in range(n_events):
                jumps[e] = 1.0 / jumps[e]
            _cumulative_hazard(jumps, strata, ties, efron, hazard)
            for i in range(n):
                expected[i] = risk[i] * hazard[i]
                residual[i] = events[i] - expected[i]
            for j in range(size):
                _sums_at_risk(rows[j], risk, strata, ties, efron, totals, means[j])
                for e in range(n_events):
                    means[j, e] *= jumps[e]
            gram(rows, expected, information)
            gram(means, ones[:n_events], of_means)
            project(rows, residual, step)
            for j in range(size):
                for k in range(size):
                    information[j, k] -= of_means[j, k]
                information[j, j] += ridges[j]
                step[j] -= ridges[j] * coef[t, j]
            cholesky(information, 0.0, information)
            if decrement <= _TOLERANCE or steps == _MOST_STEPS:
                break
            decrement = solve(information, step)
            combine(rows, step, residual)
            lowest, highest = _extremes(residual)
            add(1.0 / max((highest - lowest) / _LONGEST_STEP, 1.0), step, coef[t])
        fill(step, 0.0)
        step[0] = 1.0
        solve(information, step)
        copy(step, covariances[t])
    return covariances
