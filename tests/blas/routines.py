"""The preloaded CBLAS routines on row-major arrays, through ctypes, and a check of every one."""

import ctypes
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ROW_MAJOR, AS_STORED, TRANSPOSED, CONJUGATED, UPPER, LOWER = (
    101,
    111,
    112,
    113,
    121,
    122,
)
LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
process = ctypes.CDLL(None)
NAMING = os.environ.get("BLAS_NAMING", "{}")
IS_WIDE = NAMING.endswith("64_") or "BLAS_IS_WIDE" in os.environ
INTEGER = ctypes.c_int64 if IS_WIDE else ctypes.c_int32


def call(name, dtype, *arguments):
    """Arrays pass as pointers, floats and complex numbers as scalars of `dtype`."""
    dtype = np.dtype(dtype)

    def passed(value):
        if isinstance(value, int):
            return INTEGER(value)
        if isinstance(value, np.ndarray) or dtype.kind == "c":
            array = value if isinstance(value, np.ndarray) else np.array(value, dtype)
            return array.ctypes.data_as(ctypes.c_void_p)
        return np.ctypeslib.as_ctypes_type(dtype)(value)

    symbol = NAMING.format("cblas_" + name.replace("?", LETTERS[dtype.name]))
    getattr(process, symbol)(ROW_MAJOR, *map(passed, arguments))


def ld(matrix):
    """The leading dimension."""
    return matrix.strides[-2] // matrix.itemsize


def gemm(alpha, a, b, beta, c, a_form=AS_STORED, b_form=AS_STORED, name="?gemm"):
    k = a.shape[1 if a_form == AS_STORED else 0]
    inputs = (a, ld(a), b, ld(b))
    call(name, c.dtype, a_form, b_form, *c.shape, k, alpha, *inputs, beta, c, ld(c))


def product(a, b):
    """Without a BLAS."""
    return np.einsum("...ik,...kj->...ij", a, b)


class Data:
    """Small whole numbers, whose products are exact anywhere. Each row is followed by NaNs."""

    def __init__(self, dtype, seed=1):
        self.dtype, self.random = np.dtype(dtype), np.random.default_rng(seed)

    def __call__(self, *shape):
        values = self.random.integers(-4, 5, shape)
        if self.dtype.kind == "c":
            values = values + 1j * self.random.integers(-4, 5, shape)
        padded = np.full((*shape[:-1], shape[-1] + 3), np.nan, self.dtype)
        padded[..., :-3] = values
        return padded[..., :-3]


def check(matrix, expected):
    np.testing.assert_array_equal(matrix, expected)
    assert np.isnan(matrix.base[..., -3:]).all()


def check_gemm(data, m=40, n=36, k=20):
    a, b, c = data(m, k), data(k, n), data(m, n)
    expected = 2 * product(a, b) - 3 * c
    gemm(2.0, a, b, -3.0, c)
    check(c, expected)
    c[:] = np.nan
    gemm(1.0, a, b, 0.0, c)
    check(c, product(a, b))


def check_conjugates(data):
    a, b, c = data(20, 40), data(36, 20), data(40, 36)
    expected = (2 + 1j) * product(a.T.conj(), b.T.conj()) + 3j * c
    gemm(2 + 1j, a, b, 3j, c, CONJUGATED, CONJUGATED)
    check(c, expected)


def check_vectors(data, m=70, n=45):
    a, x, y = data(m, n), data(2 * n - 1), data(m)
    expected = 2 * product(a, x[::-2, None])[:, 0] - y[::-1]
    call("?gemv", a.dtype, AS_STORED, m, n, 2.0, a, ld(a), x, -2, -1.0, y, -1)
    check(y, expected[::-1])
    expected = a + 3 * y[:, None] * x[::-2]
    call("?ger", a.dtype, m, n, 3.0, y, 1, x, -2, a, ld(a))
    check(a, expected)


def check_triangles(data, n=70, k=20):
    a, b, x, y = data(n, k), data(n, k), data(n), data(n)
    ab, xy = product(a, b.T), x[:, None] * y[::-1]
    for name, arguments, beta, term in (
        ("?syr", (n, 2.0, x, 1), 1, x[:, None] * x),
        ("?syr2", (n, 2.0, x, 1, y, -1), 1, xy + xy.T),
        ("?syrk", (AS_STORED, n, k, 2.0, a, ld(a), 3.0), 3, product(a, a.T)),
        ("?syr2k", (AS_STORED, n, k, 2.0, a, ld(a), b, ld(b), 3.0), 3, ab + ab.T),
    ):
        for triangle, cut in ((UPPER, np.triu), (LOWER, np.tril)):
            c = data(n, n)
            expected = np.where(cut(np.ones((n, n))), 2 * term + beta * c, c)
            call(name, c.dtype, triangle, *arguments, c, ld(c))
            check(c, expected)


def gemm_batches(alpha, a, b, beta, c):
    a_, b_, c_ = ((x, ld(x), x.strides[0] // x.itemsize) for x in (a, b, c))
    shape = (AS_STORED, AS_STORED, *c.shape[1:], a.shape[2])
    call("?gemm_batch_strided", c.dtype, *shape, alpha, *a_, *b_, beta, *c_, len(c))


def check_strided_batches(data):
    a, b = data(3, 40, 20), np.broadcast_to(data(20, 36), (3, 20, 36))
    interleaved = data(40, 3, 36).transpose(1, 0, 2)
    for beta, c in ((-1.0, data(3, 40, 36)), (0.0, interleaved)):
        expected = 2 * product(a, b) + beta * c
        gemm_batches(2.0, a, b, beta, c)
        check(c, expected)


class Group(NamedTuple):
    """GEMMs of one shape. `a`, `b` and `c` are sequences of matrices."""

    alpha: float
    a: Sequence
    b: Sequence
    beta: float
    c: Sequence
    form: int = AS_STORED

    def integers(self):
        """m, n, k, lda, ldb, ldc and the size of the group."""
        k = self.a[0].shape[1 if self.form == AS_STORED else 0]
        leading = (ld(x[0]) for x in (self.a, self.b, self.c))
        return (*self.c[0].shape, k, *leading, len(self.c))


def pointer_batch_arguments(groups):
    alpha, a, b, beta, c, forms = zip(*groups)
    alpha, beta = (np.array(x, c[0][0].dtype) for x in (alpha, beta))
    a, b, c = (np.uintp([m.ctypes.data for g in x for m in g]) for x in (a, b, c))
    integers = np.array([group.integers() for group in groups], INTEGER)
    m, n, k, lda, ldb, ldc, sizes = integers.T.copy()
    shape = (np.intc(forms), np.intc(forms), m, n, k)
    return [*shape, alpha, a, lda, b, ldb, beta, c, ldc, len(groups), sizes]


def gemm_groups(*groups):
    call("?gemm_batch", groups[0].c[0].dtype, *pointer_batch_arguments(groups))


def check_pointer_batches(data):
    a, b, c = (
        data(3, 40, 20),
        np.broadcast_to(data(20, 36), (3, 20, 36)),
        data(3, 40, 36),
    )
    x, y, z = data(7, 20, 40), data(7, 36, 20), data(7, 40, 36)
    scaled = data(2, 40, 36)
    ab, xy = product(a, b), product(x.swapaxes(1, 2), y.swapaxes(1, 2)).conj()
    expected = (2 * ab - c, 3 * xy, 5 * scaled)
    # The spacing changes, and is negative once.
    x_, y_, z_ = ([m[i] for i in (0, 1, 2, 5, 3, 4, 6)] for m in (x, y, z))
    gemm_groups(
        Group(2, a, b, -1, c),
        Group(3, x_, y_, 0, z_, CONJUGATED),
        Group(0, a[:2], b[:2], 5, scaled),
    )
    for result, right in zip((c, z, scaled), expected):
        check(result, right)


def check_bf16(data):
    a, b, c = data(40, 20), data(36, 20), data(40, 36)
    expected = 2 * product(a, b.T) - c
    a, b = ((x.copy().view("u4") >> 16).astype("u2") for x in (a, b))
    gemm(2.0, a, b, -1.0, c, b_form=TRANSPOSED, name="sbgemm")
    check(c, expected)


def check_every_routine():
    for dtype in LETTERS:
        data = Data(dtype)
        check_gemm(data)
        check_strided_batches(data)
        check_pointer_batches(data)
        if data.dtype.kind == "c":
            check_conjugates(data)
        else:
            check_vectors(data)
            check_triangles(data)
    check_bf16(Data("f4"))
