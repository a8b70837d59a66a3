"""Elementary functions of f64 arrays, from IEEE's basic operations alone.

docs/pytorch.md has their definitions and bounds. NumPy rounds each operation by itself,
and its square root, frexp, ldexp and rint are IEEE's on every machine.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._rules import Refusal

# An array of f64. NumPy's stubs lose the element type in most expressions.
Array = Any

LOG2_E, LOG10_E = 1.4426950408889634, 0.4342944819032518
LN_2 = 0.6931471805599453
# The first part has 24 bits, so that its product with an exponent is exact.
_LN_2_HIGH, _LN_2_LOW = 0.693147182464599609375, -1.904654299957768e-09
# Pi / 2 in parts of 24 bits, for the same reason.
_HALF_PI = [
    math.ldexp(digits, -23 - 24 * place)
    for place, digits in enumerate([0xC90FDA, 0xA22168, 0xC234C4, 0xC6628B, 0x80DC1C])
]
_MOST_ANGLE = 2**29
_ROOT_PI = math.sqrt(math.pi)

_EXPM1 = [1 / math.factorial(k) for k in range(1, 15)]
_ATANH = [1 / k for k in range(1, 23, 2)]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(9)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(10)]
_ERF = [2**k / math.prod(range(1, 2 * k + 2, 2)) for k in range(32)]


def _series(coefficients: Sequence[float], x: Array) -> Array:
    value = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value *= x
        value += coefficient
    return value


def _scaled_exp(rest: Array, exponent: Array) -> Array:
    return np.ldexp(rest * _series(_EXPM1, rest) + 1, exponent.astype(np.int32))


def exp(x: Array) -> Array:
    """e to the power of x."""
    x = np.clip(x, -800, 800)
    n = np.rint(x * LOG2_E)
    return _scaled_exp(x - n * _LN_2_HIGH - n * _LN_2_LOW, n)


def exp2(x: Array) -> Array:
    """2 to the power of x, which is exact for an integer."""
    x = np.clip(x, -1100, 1100)
    n = np.rint(x)
    return _scaled_exp((x - n) * LN_2, n)


def expm1(x: Array) -> Array:
    """exp(x) - 1, without cancellation."""
    return np.where(abs(x) < 0.5, x * _series(_EXPM1, x), exp(x) - 1)


def _split_log(x: Array) -> tuple[Array, Array]:
    """An exponent of two, and the natural logarithm of what is left."""
    fraction, exponent = np.frexp(x)
    is_low = fraction < math.sqrt(0.5)
    fraction = np.where(is_low, fraction + fraction, fraction)
    s = (fraction - 1) / (fraction + 1)
    rest = 2 * s * _series(_ATANH, s * s)
    edge = np.where(x == 0, -np.inf, np.where(x > 0, x, np.nan))
    is_ordinary = (x > 0) & (x < np.inf)
    return np.where(is_ordinary, exponent - is_low, 0), np.where(
        is_ordinary, rest, edge
    )


def log(x: Array) -> Array:
    """The natural logarithm."""
    exponent, rest = _split_log(x)
    return exponent * _LN_2_HIGH + (exponent * _LN_2_LOW + rest)


def log2(x: Array) -> Array:
    """The logarithm to base 2, which is exact for a power of two."""
    exponent, rest = _split_log(x)
    return exponent + rest * LOG2_E


def log10(x: Array) -> Array:
    """The logarithm to base 10."""
    return log(x) * LOG10_E


def log1p(x: Array) -> Array:
    """log(1 + x). The quotient makes up for the rounding of the sum."""
    whole = 1 + x
    return np.where((whole == 1) | (x == np.inf), x, log(whole) * (x / (whole - 1)))


def power(x: Array, y: Array) -> Array:
    """x to the power of y, with C's special cases."""
    size = np.where((y == 0) | (abs(x) == 1), 1, exp2(y * log2(abs(x))))
    signed = np.where(np.signbit(x) & (abs(np.fmod(y, 2)) == 1), -size, size)
    return np.where((x < 0) & (x > -np.inf) & (np.rint(y) != y), np.nan, signed)


def sine_and_cosine(x: Array) -> tuple[Array, Array]:
    """Both, as they share the reduction to an eighth of a turn."""
    if ((abs(x) > _MOST_ANGLE) & np.isfinite(x)).any():
        raise Refusal("it has no definition for an angle beyond 2^29")
    n = np.rint(x * (2 / math.pi)) + 0
    for part in _HALF_PI:
        x = x - n * part
    sine, cosine = x * _series(_SINE, x * x), _series(_COSINE, x * x)
    quarter = n.astype(np.int64) & 3
    return (
        np.choose(quarter, [sine, cosine, -sine, -cosine]),
        np.choose(quarter, [cosine, -sine, -cosine, sine]),
    )


def sin(x: Array) -> Array:
    """The sine."""
    return sine_and_cosine(x)[0]


def cos(x: Array) -> Array:
    """The cosine."""
    return sine_and_cosine(x)[1]


def tan(x: Array) -> Array:
    """The tangent."""
    return np.divide(*sine_and_cosine(x))


def _erf_and_erfc(size: Array) -> tuple[Array, Array]:
    """A series below 2, and a continued fraction from there on."""
    bell = exp(-size * size) / _ROOT_PI
    near = 2 * size * _series(_ERF, size * size) * bell
    fraction = size
    for k in range(60, 0, -1):
        fraction = size + (k / 2) / fraction
    far = bell / fraction
    return np.where(size < 2, near, 1 - far), np.where(size < 2, 1 - near, far)


def erf(x: Array) -> Array:
    """The error function."""
    return np.copysign(_erf_and_erfc(abs(x))[0], x)


def erfc(x: Array) -> Array:
    """1 - erf(x)."""
    tail = _erf_and_erfc(abs(x))[1]
    return np.where(x < 0, 2 - tail, tail)


def erfinv(x: Array) -> Array:
    """The inverse of erf, by Halley's method from an estimate that is good to 6%."""
    size = abs(x)
    y = np.sqrt(-log1p(-size * size)) * (0.886 + 0.06 * size * size)
    for _ in range(4):
        below, above = _erf_and_erfc(y)
        excess = np.where(y < 2, below - size, (1 - size) - above)
        step = excess * (_ROOT_PI / 2) * exp(y * y)
        y = y - step / (1 + y * step)
    return np.copysign(np.where(size == 1, np.inf, y), x)
