"""Scalar functions for inner loops."""

import math

import numpy as np

from skda._kernels.jit import inline

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


@inline
def exp(x: float) -> float:
    """Return e**x to 1e-13 for x clipped to ±700. Unlike the C library's, it vectorises."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    power = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - power * 0.6931471805599453
    tail = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r / 39916800))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * tail)))))
    return series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@inline
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inline
def accumulate_log(total: float, product: float, factor: float) -> tuple[float, float]:
    """Add log(`factor`) to `total` + log(`product`), taking a logarithm only when the product needs it."""
    if 1e-100 < product * factor < 1e100:
        return total, product * factor
    return total + math.log(product) + math.log(factor), 1.0
