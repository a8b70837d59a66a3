"""GEMMs of int8 inputs, with NumPy as the oracle."""

import numpy as np
import pytest

CPU = ("--device", "cpu")


def any_bytes(shape, seed):
    return np.random.default_rng(seed).integers(-128, 128, shape, "i1")


def powers_of_two(shape, least):
    return 2.0 ** np.random.default_rng(5).integers(least, least + 3, shape)


def test_sums_are_exact_beyond_f32(anygemm, on_device):
    a, b = any_bytes((9, 3000), 1), any_bytes((3000, 11), 2)
    a[0], b[:, 0], b[0, 0] = 127, 127, 2
    expected = a.astype("i4") @ b
    assert int(expected.astype("f4")[0, 0]) != expected[0, 0]
    found = anygemm.multiply(a, b, *on_device)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_an_i32_epilogue_wraps(anygemm):
    a, b = any_bytes((2, 5, 40), 1), any_bytes((40, 6), 2)
    c, bias = any_bytes((5, 6), 3).astype(">i4") * 70001, any_bytes(6, 4)
    anygemm.save(c=c, bias=bias)
    flags = "--alpha 16777217 --c c.npy --beta -3 --bias bias.npy --activation relu"
    exact = 16777217 * (a.astype("i8") @ b) - 3 * c + bias
    np.testing.assert_array_equal(
        anygemm.multiply(a, b, *flags.split(), *CPU),
        np.maximum(exact.astype("i4"), 0),
        strict=True,
    )


def test_an_i8_result_rounds_to_even_and_saturates(anygemm, on_device):
    a = np.array([[1], [3], [5], [-1], [-3], [127]], "i1")
    b = np.array([[1, 3, -3]], "i1")
    anygemm.save(half=np.float32(0.5))
    flags = ["--a-scales", "half.npy", "--out-type", "i8", *on_device]
    expected = np.rint(a.astype("f8") @ b / 2).clip(-128, 127).astype("i1")
    np.testing.assert_array_equal(anygemm.multiply(a, b, *flags), expected, strict=True)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5, 9), (9, 4)),
        ((3, 5, 9), (9,)),
        ((9,), (2, 9, 4)),
        ((2, 1, 5, 9), (3, 9, 4)),
        ((2, 1, 2, 5, 9), (3, 1, 9, 4)),
    ],
    ids=str,
)
def test_scales_follow_their_factors(anygemm, a_shape, b_shape, order, keepdims):
    a, b = any_bytes(a_shape, 1), any_bytes(b_shape, 2)
    k_of_b = max(b.ndim - 2, 0)
    a_scales = powers_of_two(a.sum(-1, keepdims=True).shape, -6)
    b_scales = powers_of_two(b.sum(k_of_b, keepdims=True).shape, -4).astype("f2")
    expected = ((a * a_scales) @ (b * b_scales.astype("f8"))).astype("f4")
    if not keepdims:
        a_scales, b_scales = a_scales.squeeze(-1), b_scales.squeeze(k_of_b)
    a, b, a_scales, b_scales = (
        np.asarray(x, order=order) for x in (a, b, a_scales, b_scales)
    )
    anygemm.save(sa=a_scales, sb=b_scales)
    found = anygemm.multiply(a, b, "--a-scales", "sa.npy", "--b-scales", "sb.npy", *CPU)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_scales_belong_to_the_transposed_factors(anygemm):
    a, b = any_bytes((9, 5), 1), any_bytes((2, 4, 9), 2)
    a_scales, b_scales = powers_of_two((1, 5), -6), powers_of_two(4, -4)
    anygemm.save(sa=a_scales, sb=b_scales)
    flags = "--trans-a --trans-b --a-scales sa.npy --b-scales sb.npy --out-type f16"
    expected = (a * a_scales).T @ (b.swapaxes(1, 2) * b_scales)
    np.testing.assert_array_equal(
        anygemm.multiply(a, b, *flags.split(), *CPU), expected.astype("f2"), strict=True
    )


@pytest.mark.parametrize("out_type", ["i32", "bf16", "i8"])
def test_random_bytes(anygemm, out_type):
    flags = ["--random", "20,30,64", "--type", "i8", "--out-type", out_type, "--check"]
    text = anygemm.output("multiply", *flags, *CPU)
    assert f"i8 x i8 -> {out_type}" in text
    assert "passed: 600 elements" in text
    assert "FLOPS" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.npy f.npy", "b is f32 and a is i8"),
        ("f.npy a.npy", "b is i8 and a is f32"),
        ("a.npy u.npy", "u.npy is uint8, but only a quantized A may be"),
        ("i.npy i.npy", "a is i32"),
        ("a.npy a.npy --out-type f64", "a.npy is i8, which does not mix with f64"),
        ("f.npy f.npy --out-type i32", "--out-type i32 needs int8 inputs"),
        ("a.npy a.npy --alpha 0.5", "alpha must be an integer"),
        ("a.npy a.npy --activation gelu", "none or ReLU"),
        ("a.npy a.npy --c f.npy", "c is f32"),
        ("a.npy a.npy --a-scales s.npy --out-type i32", "whose output is not i32"),
        ("a.npy a.npy --a-scales a.npy", "a.npy is i8; scales must be floats"),
        ("a.npy a.npy --b-scales f.npy", "must broadcast to (3,)"),
    ],
)
def test_bad_integers_are_refused_by_name(anygemm, arguments, message):
    square = np.ones((3, 3), "i1")
    anygemm.save(a=square, u=square.view("u1"), s=np.ones(3, "f4"))
    anygemm.save(f=square.astype("f4"), i=square.astype("i4"))
    assert message in anygemm.refuses(
        "multiply", *arguments.split(), "-o", "d.npy", *CPU
    )
