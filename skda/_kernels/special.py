"""Scalar functions for inner loops."""

import math

import numpy as np

from skda._arrays import Floats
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
    # Adding 2**52 leaves a whole number in the last bits. Few processors convert a vector to integers.
    return series * np.int64(np.float64(power + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@inline
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inline
def softplus(x: float) -> tuple[float, float]:
    """log(1 + e**x) to 1e-9 of itself, by the series of atanh, and its slope. It vectorises."""
    small = exp(-abs(x))
    s = small / (2.0 + small)
    q = s * s
    tail = 1 / 9 + q * (1 / 11 + q * (1 / 13 + q * (1 / 15 + q / 17)))
    rest = 2.0 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * tail))))
    return (x if x > 0.0 else 0.0) + rest, (1.0 if x > 0.0 else small) / (1.0 + small)


def _mills_polynomial() -> Floats:
    """Q(x) / φ(x) / t in powers of t = 4 / (4 + x), highest first. It is good to 1e-10 up to x = 35."""

    def exact(t: float) -> float:
        x = 4 / t - 4
        return math.sqrt(math.pi / 2) * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) / t

    series = np.polynomial.Chebyshev.interpolate(np.vectorize(exact), 13, [0.1, 1])
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(float)


_MILLS = _mills_polynomial()


@inline
def normal_mass(z: float) -> tuple[float, float]:
    """Φ(z) and φ(z) / Φ(z), for z clipped to ±35. Unlike the C library's erfc, it vectorises."""
    size = abs(z) if abs(z) < 35.0 else 35.0
    t, ratio = 4.0 / (4.0 + size), 0.0
    for k in range(len(_MILLS)):
        ratio = ratio * t + _MILLS[k]
    density = exp(-0.5 * size * size - LOG_SQRT_2PI)
    mass = density * ratio * t if z < 0.0 else 1.0 - density * ratio * t
    return mass, density / mass


@inline
def sum_of_logs(values: Floats) -> float:
    """Of positive values, with one logarithm to a thousand: exponents are added, and mantissas multiplied."""
    total, exponents = 0.0, -1023 * len(values)
    for first in range(0, len(values), 1000):
        block, product = values[first : first + 1000], 1.0
        for i in range(len(block)):
            bits = np.float64(block[i]).view(np.int64)
            exponents += int(bits >> 52)
            product *= np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
        total += math.log(product)
    return total + exponents * math.log(2.0)
