"""Checks of the floating-point exceptions that the routines leave and the subnormals that they keep, for scenarios.py."""

import ctypes
import platform

import numpy as np
from routines import AS_STORED, LOWER, call, gemm, gemm_batches

INVALID, OVERFLOW, UNDERFLOW, ALL = {
    "x86_64": (0x01, 0x08, 0x10, 0x3D),
    "aarch64": (0x01, 0x04, 0x08, 0x1F),
}[platform.machine()]
libm = ctypes.CDLL("libm.so.6")


def check_numpy():
    for dtype, large in (("f4", 1e30), ("f8", 1e200), ("c8", 1e30)):
        for left, right, watched, is_raised in (
            (large, large, "over", True),
            (np.inf, 0, "invalid", True),
            (1 / large, 1 / large, "under", True),
            (large, 1 / large, "all", False),
            (np.nan, 1, "all", False),
            (np.inf, 1, "over", False),
            (0, 1, "all", False),
        ):
            a, b = np.full((5, 3), left, dtype), np.full((3, 4), right, dtype)
            try:
                with np.errstate(**{"all": "ignore", watched: "raise"}):
                    a @ b
            except FloatingPointError:
                assert is_raised, (dtype, left, right)
            else:
                assert not is_raised, (dtype, left, right)


def flags_of(function, *arguments, before=0, **options):
    libm.feclearexcept(ALL)
    libm.feraiseexcept(before)
    function(*arguments, **options)
    return libm.fetestexcept(INVALID | OVERFLOW | UNDERFLOW)


def ending_in(value, *shape):
    array = np.ones(shape, "f4")
    array.flat[-1] = value
    return array


def flags_of_each_routine(left, right, old):
    """The last elements of A, B and C have these values, and all others are 1."""
    a, b = ending_in(left, 4, 4), ending_in(right, 4, 4)
    x, y = ending_in(left, 4), ending_in(right, 4)
    a16, b16 = ((m.view("u4") >> 16).astype("u2") for m in (a, b))
    batches = ending_in(left, 3, 4, 4), ending_in(right, 3, 4, 4)
    yield flags_of(gemm, 1.0, a, b, 1.0, ending_in(old, 4, 4))
    yield flags_of(gemm, 1.0, a16, b16, 1.0, ending_in(old, 4, 4), name="sbgemm")
    yield flags_of(gemm_batches, 1.0, *batches, 1.0, ending_in(old, 3, 4, 4))
    gemv = (AS_STORED, 4, 4, 1.0, a, 4, y, 1, 1.0, ending_in(old, 4), 1)
    yield flags_of(call, "?gemv", "f4", *gemv)
    for name, *arguments in (
        ("?ger", 4, 4, 1.0, x, 1, y, 1),
        ("?syr2", LOWER, 4, 1.0, x, 1, y, 1),
        ("?syr2k", LOWER, AS_STORED, 4, 4, 1.0, a, 4, b, 4, 1.0),
    ):
        yield flags_of(call, name, "f4", *arguments, ending_in(old, 4, 4), 4)


def check_routines():
    for left, right, old, expected in (
        (2, 3, 4, 0),
        (2.0**100, 2.0**100, 1, OVERFLOW),
        (2.0**63, 2.0**63, 3e38, OVERFLOW),
        (np.inf, 0, 1, INVALID),
        (np.inf, 1, -np.inf, INVALID),
        (np.inf, 1, np.inf, 0),
        (np.nan, 1, np.nan, 0),
    ):
        seen = list(flags_of_each_routine(left, right, old))
        assert set(seen) == {expected}, (left, right, old, seen)

    ones, c = np.ones((4, 4), "f4"), np.full((4, 4), np.inf, "f4")
    assert flags_of(gemm, 1.0, ones, ones, 0.0, c) == 0
    assert flags_of(gemm, 1.0, ones, ones, 0.0, c, before=OVERFLOW) == OVERFLOW
    assert flags_of(gemm, 2.0**127, ones, ones, 0.0, c) == OVERFLOW
    # C is large enough to be added to on several threads.
    tall, c = np.ones((2000, 1), "f4"), ending_in(3e38, 2000, 2000)
    assert flags_of(gemm, 1.0, tall, tall.reshape(1, -1), 2.0, c) == OVERFLOW


def check_exact_product():
    """It is large enough to be timed and placed."""
    a, c = np.ones((140, 140), "f4"), np.ones((140, 140), "f4")
    libm.feclearexcept(ALL)
    gemm(1.0, a, a, 0.0, c)
    assert libm.fetestexcept(ALL) == 0


def check_subnormals():
    """The last result is the only one with a term, and a device that flushes would give zero for it."""
    for left, right, alpha, expected in (
        (2.0**-140, 2.0**100, 1.0, 0),
        (2.0**-70, 2.0**-70, 1.0, 0),
        (2.0**-70, 2.0**-70, 2.0**100, 0),
        (2.0**-50, 2.0**-50, 2.0**-40, 0),
        (1e-20, 1e-20, 1.0, UNDERFLOW),
    ):
        a, b, c = (np.zeros(shape, "f4") for shape in ((40, 3), (3, 50), (40, 50)))
        a[-1, 1], b[1, -1] = left, right
        assert flags_of(gemm, alpha, a, b, 0.0, c) == expected, (left, right, alpha)
        assert c[-1, -1] == np.float32(left * right * alpha) != 0, (left, right, alpha)
        assert np.count_nonzero(c) == 1
