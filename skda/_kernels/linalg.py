"""Linear algebra on a handful of long rows, without allocation or LAPACK."""

import math

from skda._arrays import Floats
from skda._kernels.jit import early_inline, inline, small


@inline
def fill(out: Floats, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@inline
def copy(source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] = source[i]


@early_inline
def add(scale: float, source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] += scale * source[i]


@inline
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def place(rows: Floats, first: int, out: Floats) -> None:
    """Copy `rows` into `out`, starting at row `first`."""
    for j in range(len(rows)):
        copy(rows[j], out[first + j])


@inline
def combine(rows: Floats, coef: Floats, out: Floats) -> None:
    """out = coef @ rows, three rows to a pass"""
    fill(out, 0.0)
    last = len(rows) - 1
    for j in range(0, len(rows), 3):
        a, b, c = rows[j], rows[min(j + 1, last)], rows[min(j + 2, last)]
        of_a, of_b, of_c = coef[j], coef[j + 1] if j < last else 0.0, coef[j + 2] if j + 1 < last else 0.0
        for i in range(len(a)):
            out[i] += of_a * a[i] + of_b * b[i] + of_c * c[i]


@inline
def project(rows: Floats, values: Floats, out: Floats) -> None:
    """out = rows @ values, three rows to a pass"""
    last = len(rows) - 1
    for a in range(0, len(rows), 3):
        b, c = min(a + 1, last), min(a + 2, last)
        of_a = of_b = of_c = 0.0
        for i in range(rows.shape[1]):
            of_a += rows[a, i] * values[i]
            of_b += rows[b, i] * values[i]
            of_c += rows[c, i] * values[i]
        out[a], out[b], out[c] = of_a, of_b, of_c


@inline
def gram(rows: Floats, weight: Floats, out: Floats) -> None:
    """out = rows @ diag(weight) @ rows.T, three by three entries to a pass, since reading takes the time."""
    last = len(rows) - 1
    for a in range(0, len(rows), 3):
        b, c = min(a + 1, last), min(a + 2, last)
        for u in range(0, a + 1, 3):
            v, w = min(u + 1, last), min(u + 2, last)
            au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
            for i in range(len(weight)):
                of_a, of_b, of_c = rows[a, i] * weight[i], rows[b, i] * weight[i], rows[c, i] * weight[i]
                au, bu, cu = au + of_a * rows[u, i], bu + of_b * rows[u, i], cu + of_c * rows[u, i]
                av, bv, cv = av + of_a * rows[v, i], bv + of_b * rows[v, i], cv + of_c * rows[v, i]
                aw, bw, cw = aw + of_a * rows[w, i], bw + of_b * rows[w, i], cw + of_c * rows[w, i]
            out[a, u], out[a, v], out[a, w] = au, av, aw
            out[b, u], out[b, v], out[b, w] = bu, bv, bw
            out[c, u], out[c, v], out[c, w] = cu, cv, cw
    for j in range(len(rows)):
        for k in range(j):
            out[k, j] = out[j, k]


@small
def cholesky(matrix: Floats, damping: float, out: Floats) -> int:
    """Factor `matrix + damping * I` and return the rank. `out` may be `matrix`.

    The diagonal of `out` holds reciprocals. A column without a positive pivot is zeroed, so
    that solving leaves its coefficient at 0.
    """
    rank = 0
    for j in range(len(matrix)):
        pivot = matrix[j, j] + damping
        least = 1e-11 * abs(pivot)
        for k in range(j):
            pivot -= out[j, k] * out[j, k]
        inverse = 0.0
        if pivot > least:
            inverse = 1.0 / math.sqrt(pivot)
            rank += 1
        out[j, j] = inverse
        for i in range(j + 1, len(matrix)):
            value = matrix[i, j]
            for k in range(j):
                value -= out[i, k] * out[j, k]
            out[i, j] = value * inverse
    return rank


@inline
def whiten(factor: Floats, rows: Floats) -> None:
    """Replace `rows` by inverse(factor) @ rows."""
    for j in range(len(factor)):
        for k in range(j):
            add(-factor[j, k], rows[k], rows[j])
        scale = factor[j, j]
        for i in range(rows.shape[1]):
            rows[j, i] *= scale


@small
def solve(factor: Floats, vector: Floats) -> float:
    """Replace `vector` by inverse(matrix) @ vector, and return the product of the two."""
    size = len(factor)
    quadratic = 0.0
    for j in range(size):
        value = vector[j]
        for k in range(j):
            value -= factor[j, k] * vector[k]
        vector[j] = value * factor[j, j]
        quadratic += vector[j] * vector[j]
    for j in range(size - 1, -1, -1):
        value = vector[j]
        for k in range(j + 1, size):
            value -= factor[k, j] * vector[k]
        vector[j] = value * factor[j, j]
    return quadratic


@inline
def subtract_fit(rows: Floats, factor: Floats, moment: Floats, values: Floats, out: Floats) -> None:
    """out = values - coef @ rows, where the coefficients solve the normal equations and replace `moment`."""
    solve(factor, moment)
    combine(rows, moment, out)
    for i in range(len(values)):
        out[i] = values[i] - out[i]


@small
def ascent_step(information: Floats, gradient: Floats, factor: Floats) -> float:
    """Turn `gradient` into a Newton step, damped until it leads uphill; return its squared decrement."""
    damping = 0.0
    while cholesky(information, damping, factor) < len(gradient) and damping < 1e12:
        damping = 4.0 * damping + 0.05
    if damping > 0.0:  # only just positive definite would mean a wild step
        cholesky(information, 2.0 * damping, factor)
    return solve(factor, gradient)


@small
def step_length(step: Floats, most: float) -> float:
    """The fraction of `step` that has a norm of at most `most`."""
    squares = 0.0
    for j in range(len(step)):
        squares += step[j] * step[j]
    norm = math.sqrt(squares)
    return most / norm if norm > most else 1.0


@inline
def scoring_step(
    rows: Floats, score: Floats, weight: Floats, ridge: float, coef: Floats, step: Floats, factor: Floats
) -> float:
    """Move `coef` by a Fisher scoring step, with a ridge on all but the intercept.

    Returns the squared length of the full step in standard errors.
    """
    project(rows, score, step)
    gram(rows, weight, factor)
    for j in range(1, len(rows)):
        step[j] -= ridge * coef[j]
        factor[j, j] += ridge
    cholesky(factor, 0.0, factor)
    decrement = solve(factor, step)
    add(step_length(step, 1.5), step, coef)
    return decrement
