"""What `multiply` computes, with NumPy as the oracle."""

import json
import math

import numpy as np
import pytest


def assert_same(found, expected, dtype="f4"):
    np.testing.assert_array_equal(
        found, np.asarray(expected).astype(dtype), strict=True
    )


def as_bf16(array):
    return (array.astype("f4").view("u4") >> 16).astype("u2").view("V2")


def from_bf16(array):
    return (array.view("u2").astype("u4") << 16).view("f4")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((37, 19), (19, 41)),
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((2, 1, 3, 1, 2, 5), (1, 4, 3, 2, 5, 3)),
        ((4, 0), (0, 3)),
        ((0,), (0,)),
        ((0, 5), (5, 3)),
        ((0, 2, 5), (1, 5, 3)),
    ],
    ids=str,
)
def test_shapes_follow_matmul(anygemm, on_device, integers, a_shape, b_shape, order):
    a, b = (
        np.asarray(integers(a_shape), order=order),
        np.asarray(integers(b_shape), order=order),
    )
    assert_same(anygemm.multiply(a, b, *on_device), a @ b)


@pytest.mark.parametrize("seed", range(150))
def test_random_broadcasts_orders_and_transposes(anygemm, integers, seed):
    random = np.random.default_rng(seed)
    m, n, k = random.integers(1, 5, 3)
    batch = random.integers(1, 4, random.integers(0, 5))

    def shrunk(shape):
        tail = shape[
            random.integers(0, len(shape) + 1) if random.random() < 0.4 else 0 :
        ]
        return tuple(size if random.random() < 0.7 else 1 for size in tail)

    def array(shape):
        return np.asarray(integers(shape), order=random.choice(["C", "F"]))

    flags = []
    stored, used = [], []
    for flag, matrix in (("--trans-a", (m, k)), ("--trans-b", (k, n))):
        is_vector, transposed = random.random() < 0.15, random.random() < 0.5
        x = array(
            (k,)
            if is_vector
            else shrunk(batch) + (matrix[::-1] if transposed else matrix)
        )
        stored.append(x)
        used.append(x.swapaxes(-1, -2) if transposed and not is_vector else x)
        flags += [flag] * transposed
    product = used[0] @ used[1]
    c = array(shrunk(product.shape))
    anygemm.save(c=c)
    found = anygemm.multiply(
        *stored, *flags, "--c", "c.npy", "--beta", "-2", "--device", "cpu"
    )
    assert_same(found, product - 2 * c)


@pytest.mark.parametrize(
    ("a_type", "b_type", "out_type"),
    [
        ("f2", "f2", None),
        ("f2", "f4", "f16"),
        ("bf16", "bf16", "bf16"),
        ("bf16", "f4", None),
    ],
)
def test_types(anygemm, on_device, integers, a_type, b_type, out_type):
    a, b = integers((9, 7)), integers((7, 11))
    stored = [
        as_bf16(x) if name == "bf16" else x.astype(name)
        for x, name in ((a, a_type), (b, b_type))
    ]
    found = anygemm.multiply(
        *stored, *on_device, *(["--out-type", out_type] if out_type else [])
    )
    assert_same(
        from_bf16(found) if out_type == "bf16" else found,
        a @ b,
        "f2" if out_type == "f16" else "f4",
    )


def test_one_f64_array_makes_the_gemm_f64(anygemm):
    fine, one, cpu = np.array([1 + 2.0**-40]), np.ones(1, "f4"), ("--device", "cpu")
    anygemm.save(fine=fine)
    assert_same(anygemm.multiply(one, fine, *cpu), fine[0], "f8")
    assert_same(
        anygemm.multiply(one, one, "--bias", "fine.npy", *cpu), fine[0] + 1, "f8"
    )
    assert_same(
        anygemm.multiply(one, one, "--alpha", "0.1", "--out-type", "f64", *cpu),
        0.1,
        "f8",
    )
    cancelling = np.array([fine[0], -1])
    assert_same(
        anygemm.multiply(cancelling, np.ones(2), "--out-type", "f32", *cpu), 2.0**-40
    )


@pytest.mark.device
def test_f64_runs_where_the_device_has_it_and_is_refused_elsewhere(anygemm):
    a = np.random.default_rng(2).standard_normal((20, 20))
    if anygemm.report("devices", "--device", "0")["devices"][0]["facts"]["float64"]:
        np.testing.assert_allclose(
            anygemm.multiply(a, a, "--device", "0"), a @ a, rtol=0, atol=1e-13
        )
    else:
        anygemm.save(a=a)
        assert "64" in anygemm.refuses(
            "multiply", "a.npy", "a.npy", "-o", "d.npy", "--device", "0"
        )


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
}


@pytest.mark.parametrize(
    ("activation", "per"), [("relu", "row"), ("gelu", "column"), ("silu", None)]
)
def test_epilogue(anygemm, on_device, integers, activation, per):
    a, b, c, bias = (
        integers((2, 6, 5)),
        integers((5, 6)),
        integers((6, 1), "f2"),
        integers(6),
    )
    anygemm.save(c=c, bias=bias)
    flags = f"--alpha -0.125 --c c.npy --bias bias.npy --activation {activation}"
    found = anygemm.multiply(
        a, b, *flags.split(), *(["--bias-per", per] if per else []), *on_device
    )
    linear = (
        -0.125 * (a @ b).astype("f8") + c + (bias[:, None] if per == "row" else bias)
    )
    np.testing.assert_allclose(
        found, ACTIVATIONS[activation](linear), rtol=1e-4, atol=1e-30
    )


def test_zero_scalars_hide_nan(anygemm, on_device):
    ones, nans = np.ones((3, 3), "f4"), np.full((3, 3), np.nan, "f4")
    anygemm.save(ones=ones, nans=nans)
    assert_same(
        anygemm.multiply(ones, ones, "--c", "nans.npy", "--beta", "0", *on_device),
        3 * ones,
    )
    assert_same(
        anygemm.multiply(nans, nans, "--c", "ones.npy", "--alpha", "0", *on_device),
        ones,
    )


def test_random_operands_repeat_and_are_reported(anygemm, on_device):
    line = "multiply --random 33,20,50 --type f16 --trans-b --check"
    flags = [*line.split(), *on_device]
    report = anygemm.report(*flags, "--determinism", "run", "-o", "first.npy")
    given = [report["problem"][key] for key in ("m", "n", "k", "a_type")]
    assert given == [33, 20, 50, "f16"]
    assert report["check"]["passed"]
    assert report["check"]["compared"] == 33 * 20
    assert report["result"] == {"shape": [33, 20], "type": "f32", "file": "first.npy"}
    text = anygemm.output(*flags, "-o", "second.npy")
    assert all(
        part in text for part in (report["device"], report["kernel"], "FLOPS", "passed")
    )
    first, second = (anygemm.load(name) for name in ("first.npy", "second.npy"))
    assert_same(first, second)
    assert 0.8 < first.var() / 50 < 1.2


@pytest.mark.device
def test_a_forced_kernel_runs_and_an_unknown_one_is_refused(anygemm):
    others = anygemm.report("plan", 40, 40, 40)["others"]
    kernel = [other["kernel"] for other in others if other["rejection"] is None][-1]
    flags = ["multiply", "--random", "40,40,40", "--check", "--kernel"]
    assert anygemm.report(*flags, kernel)["kernel"] == kernel
    assert "no-such" in anygemm.refuses(*flags, "no-such")


@pytest.mark.device
def test_values_beyond_f16_survive_unless_narrowing_is_allowed(anygemm):
    a, b = np.full((64, 64), 1e6 + 1, "f4"), np.eye(64, dtype="f4")
    assert_same(anygemm.multiply(a, b), a)
    np.testing.assert_allclose(
        anygemm.multiply(a, b, "--allow-narrowing", "bf16"), a, rtol=2**-7
    )


@pytest.mark.device
@pytest.mark.parametrize("size", [1e-9, 1e6])
def test_narrowing_costs_precision_and_no_range(anygemm, size):
    random = np.random.default_rng(1)
    a = (random.standard_normal((64, 96)) * size).astype("f4")
    b = random.standard_normal((96, 64)).astype("f4")
    facts = anygemm.report("devices", "--device", "0")["devices"][0]["facts"]
    kernel = ["--kernel", "matrix"] if facts["matrix_shapes"] else []
    d = anygemm.multiply(a, b, "--allow-narrowing", "f16", "--device", "0", *kernel)
    exact = a.astype("f8") @ b
    assert np.linalg.norm(d - exact) < 2**-10 * np.linalg.norm(exact)


@pytest.mark.device
@pytest.mark.faulty
def test_a_failed_check_exits_1_and_keeps_the_old_output(anygemm):
    anygemm.save(a=as_bf16(np.full((64, 64), 3, "f4")), d=np.zeros(1))
    flags = ["--check", "--device", "0", "--json"]
    # The kernel passes its self-test before the device goes wrong.
    anygemm.output("multiply", "a.npy", "a.npy", "-o", "right.npy", *flags)
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="garble")
    before = anygemm.files()
    done = anygemm.run("multiply", "a.npy", "a.npy", "-o", "d.npy", *flags)
    assert done.returncode == 1
    assert json.loads(done.stdout)["check"]["failures"] == 64 * 64
    assert anygemm.files() == before
