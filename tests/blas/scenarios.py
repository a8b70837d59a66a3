"""Programs that the tests run under the preloaded library, by name. Each checks its own results."""

import ctypes
import hashlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import exception_flags
import numpy as np
import routines
from routines import AS_STORED, LOWER, Data, call, check_gemm, gemm, ld, product

every_routine = routines.check_every_routine
numpy_exceptions = exception_flags.check_numpy
flags = exception_flags.check_routines
exact_product = exception_flags.check_exact_product
subnormals = exception_flags.check_subnormals


def plain_numpy():
    for dtype in routines.LETTERS:
        data = Data(dtype)
        a, b = data(40, 20).copy(), data(20, 36).copy()
        with np.errstate(all="raise"):
            for left, right in ((a, b), (a, a.T), (a, b[:, :1])):
                np.testing.assert_array_equal(left @ right, product(left, right))


def portable_wheels():
    """NumPy's and SciPy's BLAS in one process, each with its own naming and width."""
    from scipy.linalg import blas

    random = np.random.default_rng(1)
    a, b = (random.standard_normal(s).astype("f4") for s in ((9, 600), (600, 9)))
    for result in (a @ b, blas.sgemm(1, a, b)):
        np.testing.assert_array_equal(result, defined_sum(a, b))


def wheels():
    """Prints a hash of what each library's BLAS returns, and lets it complain of a bad argument."""
    from scipy.linalg import blas

    a = np.random.default_rng(1).standard_normal((60, 60)).astype("f4")
    for _ in range(2):
        for result in (a @ a, a @ a.T, a @ a[0], blas.sgemm(1, a, a), blas.ssyrk(1, a)):
            print(hashlib.sha256(result.tobytes()).hexdigest(), flush=True)
    # A leading dimension of 0 gets past SciPy's own checks.
    blas.ssyrk(1, a[:0])


def small_and_large():
    check_gemm(Data("f4"))
    check_gemm(Data("f4"), 140, 130, 120)
    routines.check_vectors(Data("f4"), 1500, 1500)


def spacings():
    """Four GEMMs of 57,600 operations each: in f32 equally spaced, and in f64 not."""
    for dtype, order in (("f4", (0, 1, 2, 3)), ("f8", (3, 2, 1, 0))):
        data = Data(dtype)
        a, b, c = data(4, 40, 20), data(4, 20, 36), data(4, 40, 36)
        a_, b_, c_ = ([x[i] for i in order] for x in (a, b, c))
        routines.gemm_groups(routines.Group(1, a_, b_, 0, c_))
        routines.check(c, product(a, b))


def pointers_to_one_output():
    """They are equally spaced, but no batched GEMM may have outputs that overlap."""
    data = Data("f4")
    a, b, c = data(3, 40, 20), data(3, 20, 36), data(40, 36)
    expected = product(a[2], b[2])
    routines.gemm_groups(routines.Group(1, a, b, 0, [c] * 3))
    routines.check(c, expected)


def repeated():
    data = Data("f4")
    a, b, c = data(140, 120), data(120, 130), data(140, 130)
    for _ in range(4):
        expected = product(a, b) - c
        gemm(1.0, a, b, -1.0, c)
        routines.check(c, expected)


def blocks():
    routines.check_triangles(Data("f4"), 1100, 2)
    check_gemm(Data("c16"), 1030, 8200, 1)


def strips():
    """Two GEMMs, of which the first reaches C before the second is begun."""
    data = Data("f4")
    a, c = data(1040, 4), data(1040, 1040)
    expected = np.where(np.tri(1040), product(a, a.T) + 2 * c, c)
    call("?syrk", "f4", LOWER, AS_STORED, 1040, 4, 1.0, a, ld(a), 2.0, c, ld(c))
    routines.check(c, expected)
    check_gemm(data)


def threads():
    start = threading.Barrier(8)

    def work(seed):
        start.wait()
        for _ in range(5):
            check_gemm(Data("f4", seed))
            routines.check_vectors(Data("f4", seed))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def in_a_child(dtype="f4", **settings):
    """It leaves through the C library's exit, so that its counts are printed."""
    child = os.fork()
    if child == 0:
        routines.process.alarm(120)
        os.environ.update(settings)
        check_gemm(Data(dtype))
        routines.process.exit(0)
    assert os.waitpid(child, 0)[1] == 0


def child_of_a_device():
    check_gemm(Data("f4"))
    in_a_child()


def child_with_new_settings():
    check_gemm(Data("f8"))
    in_a_child("f8", ANYGEMM_DETERMINISM="portable")


def forks():
    in_a_child()
    check_gemm(Data("f4"))
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            check_gemm(Data("f4"))

    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(10):
                in_a_child()
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def defined_sum(a, b):
    """The sum of docs/numerics.md."""
    total = np.zeros((len(a), b.shape[1]), "f4")
    for first in range(0, len(b), 512):
        chunk = np.zeros_like(total)
        for i in range(first, min(first + 512, len(b))):
            chunk = chunk + a[:, i, None] * b[i]
        total = total + chunk
    return total


def portable():
    random = np.random.default_rng(1)
    a, b, c = (
        random.standard_normal(s).astype("f4") for s in ((9, 600), (9, 600), (9, 9))
    )
    a[1] *= 1e-41
    c[1] *= 1e-41
    a[2, 5], a[3], c[3] = np.inf, 0, -0.0
    x, y = a[:, 0].copy(), b[:, 0].copy()
    alpha, beta = np.float32(-0.7), np.float32(1.3)
    inputs = (9, 600, alpha, a, 600, b, 600, beta)

    def compare(run, left, right, factor, kept):
        with np.errstate(all="ignore"):
            expected = alpha * defined_sum(left, right) + factor * c + np.float32(0)
        expected[np.isnan(expected)] = np.nan
        result = c.copy()
        # The program's rounding mode must not show. 0xC00 is towards zero on x86.
        libm = ctypes.CDLL("libm.so.6")
        libm.fesetround(0xC00)
        mode = libm.fegetround()
        run(result)
        assert libm.fegetround() == mode
        libm.fesetround(0)
        expected = np.where(kept, expected, c)
        np.testing.assert_array_equal(result.view("u4"), expected.view("u4"))

    both, lower, bt = np.ones((9, 9)), np.tri(9), b.T.copy()
    compare(
        lambda d: gemm(alpha, a, b, beta, d, b_form=routines.TRANSPOSED),
        a,
        b.T,
        beta,
        both,
    )
    compare(
        lambda d: call("?syr2k", "f4", LOWER, AS_STORED, *inputs, d, 9),
        *(np.hstack((a, b)), np.hstack((b, a)).T, beta, lower),
    )
    compare(
        lambda d: call("?syr2", "f4", LOWER, 9, alpha, x, 1, y, 1, d, 9),
        *(np.stack((x, y), 1), np.stack((y, x)), np.float32(1), lower),
    )
    compare(
        lambda d: routines.gemm_groups(routines.Group(alpha, [a], [bt], beta, [d])),
        *(a, bt, beta, both),
    )
    check_gemm(Data("f8"))


def bad_arguments():
    a, c = np.ones((2, 2), "f4"), np.ones((2, 2), "f4")
    shape = (AS_STORED, AS_STORED, 2, 2, 2, 1.0)
    call("sbgemm", "f4", *shape, a, 2, a, 1, 0.0, c, 2)
    good = [2, 4, 2, 4, 2, 4, 1]
    for index, value in enumerate((1, -4, 1, -4, 1, 3, -1)):
        bad = [*good[:index], value, *good[index + 1 :]]
        bad[6] += index == 5
        call(
            "?gemm_batch_strided",
            "f4",
            *shape,
            a,
            *bad[:2],
            a,
            *bad[2:4],
            0.0,
            c,
            *bad[4:],
        )
    assert (c == 1).all()


def bad_groups():
    """Spoils each integer of the second group in turn, and prints the complaint that is due."""
    a = np.ones((2, 2))
    group = routines.Group(1, [a], [a], 0, [a])
    for place in (2, 4, 5, 6, 9, 11, 14, 15, 16):
        arguments = routines.pointer_batch_arguments([group, group])
        if place == 15:
            arguments[place - 2] = -1
        else:
            arguments[place - 2][1] = -1
        call("?gemm_batch", "f8", *arguments)
        print(f"argument {place} of cblas_dgemm_batch")
    assert (a == 1).all()


def each_bad_argument():
    """Spoils each integer of a valid call in turn, and prints the complaint that is due."""
    a = np.ones((2, 2))
    matrix, vector = (a, 2), (a, 1)
    for name, *valid in (
        ("gemm", AS_STORED, AS_STORED, 2, 2, 2, 1.0, *matrix, *matrix, 0.0, *matrix),
        ("gemv", AS_STORED, 2, 2, 1.0, *matrix, *vector, 0.0, *vector),
        ("ger", 2, 2, 1.0, *vector, *vector, *matrix),
        ("syr", LOWER, 2, 1.0, *vector, *matrix),
        ("syr2", LOWER, 2, 1.0, *vector, *vector, *matrix),
        ("syrk", LOWER, AS_STORED, 2, 2, 1.0, *matrix, 0.0, *matrix),
        ("syr2k", LOWER, AS_STORED, 2, 2, 1.0, *matrix, *matrix, 0.0, *matrix),
    ):
        for i, value in enumerate(valid):
            if isinstance(value, int):
                bad = value - 1 if valid[i - 1] is a else -1
                call("?" + name, "f8", *valid[:i], bad, *valid[i + 1 :])
                print(f"argument {i + 2} of cblas_d{name}")
    assert (a == 1).all()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
