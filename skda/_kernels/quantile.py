"""Exact quantile regression by a simplex that steps over several vertices at a time.

The tableau has a row per coefficient, each the change in every residual along one edge, and a
last row of residuals. Its columns are the samples, padding, and one for an artificial sample whose
residual is minus the coefficient of the tested variable.
"""

import numpy as np

from skda._arrays import Floats, Ints
from skda._kernels.jit import finite_inline, inline, kernel
from skda._kernels.linalg import add
from skda._kernels.special import exp

_FAR = 1e300
_NEGLIGIBLE = 1e-9
_ENOUGH = 0.7  # a step may end once this fraction of the loss's slope is spent: later ones do the rest
_LANES = 16  # samples are padded with zeros to a multiple of this, so that no vector loop has a remainder
# A trace of relative noise keeps tied values from stalling the simplex; residuals near it are ties.
_NOISE, _TIED = 1e-8, 3e-7


@finite_inline
def _weighted_select(ratio: Floats, weight: Floats, need: float, guess: float) -> float:
    """The smallest ratio up to which the weights sum to `need`, or one just short, by vectorised passes."""
    low, high = 0.0, _FAR
    for attempt in range(200):
        total, below, above = 0.0, 0.0, _FAR
        for i in range(len(ratio)):
            value = ratio[i]
            inside = value <= guess
            total += weight[i] if inside else 0.0
            lower, upper = (value, _FAR) if inside else (0.0, value)
            below = lower if lower > below else below
            above = upper if upper < above else above
        if _ENOUGH * need <= total < need:
            return below
        if total >= need or (above == _FAR and below > 0.0):
            high = below
        else:
            low = above
        if low >= high:
            return high
        guess = guess * (1.0 + _ENOUGH) / 2.0 * need / total if total > 0.0 else low
        if attempt > 3 and low > 0.0:
            guess = np.sqrt(low) * np.sqrt(high) if high < _FAR else 4.0 * low
        guess = max(low, min(guess, high * (1.0 - 1e-15)))
    return high


@finite_inline
def _line_search(edge: Floats, residual: Floats, slope: float, ratio: Floats, weight: Floats) -> int:
    """A sample near which the loss, falling at the signed rate `slope`, stops falling along `edge`."""
    sign = 1.0 if slope > 0.0 else -1.0
    squares, spread = _NEGLIGIBLE, 0.0
    for i in range(len(ratio)):
        change = sign * edge[i]
        crosses = (change * residual[i] > 0.0) & (abs(change) > _NEGLIGIBLE)
        ratio[i] = residual[i] / (change if crosses else 1.0) if crosses else _FAR
        weight[i] = abs(change) if crosses else 0.0
        squares += change * change
        spread += abs(residual[i])
    need = max(abs(slope), 1e-14)
    step = _weighted_select(ratio, weight, need, 3.0 * need * spread / (len(ratio) * squares))
    found = -1
    for i in range(len(ratio)):
        found = max(found, i if ratio[i] == step else -1)
    return found if step < _FAR else -1


@inline
def _pivot(tableau: Floats, edge: int, sample: int) -> None:
    """Make `sample` the one that `edge` moves off the fitted plane."""
    inverse = 1.0 / tableau[edge, sample]
    for i in range(tableau.shape[1]):
        tableau[edge, i] *= inverse
    for j in range(len(tableau)):
        if j != edge:
            add(-tableau[j, sample], tableau[edge], tableau[j])
            tableau[j, sample] = 0.0


@inline
def _descend(tableau: Floats, basis: Ints, level: Floats, score: Floats, work: Floats, dual: Floats) -> int:
    """Minimise the check loss, leave the rank scores in `score`, and count the pinned samples.

    `basis` names the sample that pins each coefficient: -1 for none yet, -2 for an aliased one.
    """
    n, free = len(score), len(basis)
    residual = tableau[-1]
    for _ in range(100 + 50 * free):
        for i in range(n):
            score[i] = level[i] - (1.0 if residual[i] < 0.0 else 0.0)
        for j in range(free):
            if basis[j] >= 0:
                score[basis[j]] = 0.0
        edge, slope, steepest = -1, 0.0, 0.0
        for j in range(free):
            pull, norm = 0.0, 0.0
            for i in range(n):
                pull += score[i] * tableau[j, i]
                norm += tableau[j, i] * tableau[j, i]
            dual[j] = -pull
            if basis[j] == -1 and norm < _NEGLIGIBLE:
                basis[j] = -2
            if basis[j] == -1:
                edge, slope = j, pull
                break
            if basis[j] >= 0:
                excess = max(pull - 1.0 + level[basis[j]], -pull - level[basis[j]])
                if excess > 1e-11 and excess * excess > steepest * norm:
                    edge, slope, steepest = j, np.copysign(excess, pull), excess * excess / norm
        if edge < 0:
            break
        sample = _line_search(tableau[edge], residual, slope, work[0, :n], work[1, :n])
        if sample >= 0:
            _pivot(tableau, edge, sample)
            basis[edge] = sample
        elif basis[edge] == -1:
            basis[edge] = -2
        else:
            break
    pinned = 0
    for j in range(free):
        if basis[j] >= 0:
            score[basis[j]] = dual[j]
            pinned += 1
    return pinned


@inline
def _load(
    y: Floats,
    covariates: Floats,
    taxon_covariates: Floats,
    samples: Ints,
    noise: Floats,
    tableau: Floats,
    basis: Ints,
) -> None:
    n = len(samples)
    for j in range(len(basis)):
        row = covariates[j] if j < len(covariates) else taxon_covariates[j - len(covariates)]
        for i in range(n):
            tableau[j, i] = row[np.uint64(samples[i])]
        tableau[j, -1] = 1.0 if j == len(covariates) else 0.0
        basis[j] = -1
    for i in range(n):
        tableau[-1, i] = y[samples[i]] * (1.0 + _NOISE * noise[samples[i]])


@inline
def _store(
    y: Floats,
    residual: Floats,
    score: Floats,
    samples: Ints,
    pinned: int,
    tau: float,
    dual: bool,
    out: Floats,
) -> None:
    """Write the scores by sample. Those on the fitted plane get τ, or their dual scores, averaged if tied."""
    on_plane, total = 0, 0.0
    for i in range(len(samples)):
        out[samples[i]] = score[i]
        if abs(residual[i]) <= _TIED * y[samples[i]]:
            on_plane += 1
            total += score[i]
    if on_plane > pinned or not dual:
        for i in range(len(samples)):
            if abs(residual[i]) <= _TIED * y[samples[i]]:
                out[samples[i]] = total / on_plane if dual else tau


@inline
def _sparsity(residual: Floats, pinned: int) -> float:
    """One over the residuals' density at 0, by a normal kernel of Silverman's width.

    The `pinned` samples that the fit passes through are left out.
    """
    free = max(len(residual) - pinned, 1)
    spread = 0.0
    for i in range(len(residual)):
        spread += abs(residual[i])
    width, mass = 1.06 * (spread / free + 1e-9) * free**-0.2, 0.0
    for i in range(len(residual)):
        mass += exp(-0.5 * (residual[i] / width) ** 2)
    return 2.5066282746310002 * width * free / max(mass - pinned, 0.5)


@kernel
def fit_quantiles(
    values: Floats, covariates: Floats, taxon_covariates: Floats, levels: Floats, noise: Floats, dual: bool
) -> tuple[Floats, Floats, Floats]:
    """Fit each taxon's positive values at each quantile level, on `covariates` and its own covariates.

    Returns the rank scores, the coefficient of the first `taxon_covariates` row, and the sparsity.
    """
    taxa, total = values.shape
    size = len(covariates) + taxon_covariates.shape[1]
    scores = np.zeros((taxa, len(levels), total))
    effects, sparsity = np.empty((taxa, len(levels))), np.empty((taxa, len(levels)))
    samples, basis = np.empty(total, np.int64), np.empty(size, np.int64)
    work, duals = np.zeros((4, total + _LANES)), np.empty(size)
    for t in range(taxa):
        n = 0
        for i in range(total):
            samples[n] = i
            n += values[t, i] > 0.0
        padded = -(-n // _LANES) * _LANES
        tableau = np.zeros((size + 1, padded + 1))
        level, score = work[2, :padded], work[3, :padded]
        _load(values[t], covariates, taxon_covariates[t], samples[:n], noise, tableau, basis)
        for k in range(len(levels)):
            for i in range(n):  # a nudge that picks one solution where several fit equally well
                level[i] = levels[k] + 1e-9 * (2.0 - noise[samples[i]] ** 2)
            pinned = _descend(tableau, basis, level, score, work, duals)
            _store(values[t], tableau[-1], score, samples[:n], pinned, levels[k], dual, scores[t, k])
            estimable = size > len(covariates) and basis[len(covariates)] >= 0
            effects[t, k] = -tableau[-1, -1] if estimable else np.nan
            sparsity[t, k] = _sparsity(tableau[-1, :n], pinned)
    return scores, effects, sparsity
