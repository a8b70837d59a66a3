"""The preloaded CBLAS routines on row-major arrays, through ctypes, and a check of every one."""

import ctypes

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


def call(name, dtype, *arguments):
    """Arrays pass as pointers, floats and complex numbers as scalars of `dtype`."""
    dtype = np.dtype(dtype)

    def passed(value):
        if isinstance(value, int):
            return value
        if isinstance(value, np.ndarray) or dtype.kind == "c":
            array = value if isinstance(value, np.ndarray) else np.array(value, dtype)
            return array.ctypes.data_as(ctypes.c_void_p)
        return np.ctypeslib.as_ctypes_type(dtype)(value)

    routine = getattr(process, "cblas_" + name.replace("?", LETTERS[dtype.name]))
    routine(ROW_MAJOR, *map(passed, arguments))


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
    a_, b_, c_ = ((x, ld(x), x.strides[0] // 4) for x in (a, b, c))
    shape = (AS_STORED, AS_STORED, *c.shape[1:], a.shape[2])
    call("?gemm_batch_strided", "f4", *shape, alpha, *a_, *b_, beta, *c_, len(c))


def check_extensions(data):
    a, b = data(3, 40, 20), np.broadcast_to(data(20, 36), (3, 20, 36))
    interleaved = data(40, 3, 36).transpose(1, 0, 2)
    for beta, c in ((-1.0, data(3, 40, 36)), (0.0, interleaved)):
        expected = 2 * product(a, b) + beta * c
        gemm_batches(2.0, a, b, beta, c)
        check(c, expected)

    a, b, c = data(40, 20), data(36, 20), data(40, 36)
    expected = 2 * product(a, b.T) - c
    a, b = ((x.copy().view("u4") >> 16).astype("u2") for x in (a, b))
    gemm(2.0, a, b, -1.0, c, b_form=TRANSPOSED, name="sbgemm")
    check(c, expected)


def check_every_routine():
    for dtype in LETTERS:
        data = Data(dtype)
        check_gemm(data)
        if data.dtype.kind == "c":
            check_conjugates(data)
        else:
            check_vectors(data)
            check_triangles(data)
    check_extensions(Data("f4"))
