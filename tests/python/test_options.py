"""The epilogues, the types, the levels of determinism, plans, and the errors."""

import math
import sys
from pathlib import Path

import anygemm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

sys.path.append(str(Path(__file__).parents[1] / "portable"))
import definition

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f4")


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_activations(device, name, dtype):
    a, b, bias = (normal(*shape).astype(dtype) for shape in ((9, 7), (7, 11), (11,)))
    found = anygemm.matmul(a, b, alpha=0.5, bias=bias, activation=name, device=device)
    assert found.dtype == dtype
    assert_allclose(found, ACTIVATIONS[name](0.5 * (a @ b) + bias), atol=1e-5)


def test_a_factor_of_zero_leaves_its_operands_unread(device, draw):
    a, spoilt = draw(4, 4), np.full((4, 4), np.nan, "f4")
    assert_array_equal(anygemm.matmul(a, a, c=spoilt, beta=0, device=device), a @ a)
    assert_array_equal(anygemm.matmul(a, spoilt, c=a, alpha=0, device=device), a)


def test_int8_sums_in_int32(device):
    a = np.full((3, 700), -128, "i1")
    found = anygemm.matmul(a, a.T, dtype=np.int32, alpha=2, device=device)
    assert_array_equal(found, np.full((3, 3), 2 * 700 * 128 * 128, "i4"), strict=True)


def test_f16_sums_in_f32(device):
    a = np.ones(4099, "f2")
    assert anygemm.matmul(a, a, dtype="float32", device=device) == 4099


def test_portable_bits_are_those_of_the_definition(device):
    a, b = normal(37, 600), normal(600, 21)
    wanted = definition.float_sums(a, b.T)
    assert (wanted != a @ b).any()
    found = anygemm.matmul(a, b, determinism="portable", device=device)
    assert found.tobytes() == wanted.tobytes()
    there = anygemm.to_device(a, device)
    found = anygemm.matmul(there, np.asfortranarray(b), determinism="portable")
    assert found.numpy().tobytes() == wanted.tobytes()


def test_at_batch_a_row_does_not_depend_on_the_others(device):
    a, b = normal(70, 600), normal(600, 21)
    whole = anygemm.matmul(a, b, determinism="batch", device=device)
    alone = anygemm.matmul(a[5], b, determinism="batch", device=device)
    assert alone.tobytes() == whole[5].tobytes()


def test_words_may_have_capitals_and_spaces(draw):
    a = draw(4, 4)
    options = {"determinism": " Portable", "activation": "ReLU", "device": "CPU "}
    for narrowing in "f16, BF16", ["f16", "bf16"], {"f16"}, "":
        found = anygemm.matmul(a, a, narrowing=narrowing, **options)
        assert_array_equal(found, np.maximum(a @ a, 0))


def test_a_plan_is_reused_for_new_numbers_and_strides(device, draw):
    a, b, bias = (anygemm.to_device(draw(*x), device) for x in ((6, 6), (6, 6), (6,)))
    before = device.submissions
    plan = anygemm.Plan(a, b, bias=bias, alpha=2)
    assert (plan.shape, plan.dtype, plan.device) == ((6, 6), np.float32, device)
    assert plan.kernel in repr(plan)
    out = anygemm.empty((6, 6), device=device)
    for x, y in (a, b), (b, a), (a.T, b):
        wanted = 2 * x.numpy() @ y.numpy() + bias.numpy()
        assert_array_equal(plan(x, y, bias=bias), wanted)
        assert_array_equal(plan(x, y, out, bias=bias), wanted)
    assert (device.submissions > before) == bool(device.info)
    with pytest.raises(
        ValueError, match=r"^a is \(2, 6\) float32, but the plan is for"
    ):
        plan(a[:2], b, bias=bias)
    with pytest.raises(ValueError, match="^bias is None"):
        plan(a, b)


SQUARE = np.ones((2, 2), "f4")
READ_ONLY = np.broadcast_to(SQUARE, (2, 2))


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("a", 3.0, ValueError),
        ("a", "text", TypeError),
        ("a", [[1], [2, 3]], TypeError),
        ("a", np.ma.array(SQUARE), TypeError),
        ("a", np.ones((2, 3)), ValueError),
        ("b", None, ValueError),
        ("b", np.zeros((2, 2), "M8[s]"), TypeError),
        ("out", np.ones((2, 3), "f4"), ValueError),
        ("out", np.ones((2, 2), "i4"), TypeError),
        ("out", READ_ONLY, ValueError),
        ("out", [[0, 0], [0, 0]], TypeError),
        ("c", np.ones(3), ValueError),
        ("c", np.ones(2, "c8"), TypeError),
        ("bias", SQUARE, ValueError),
        ("alpha", "2", TypeError),
        ("alpha", 1j, TypeError),
        ("beta", [1], TypeError),
        ("activation", "swish", ValueError),
        ("dtype", "float33", TypeError),
        ("determinism", True, ValueError),
        ("narrowing", "f8", ValueError),
        ("device", "no such card", ValueError),
        ("device", 99, ValueError),
        ("device", 1.5, TypeError),
        ("threads", -1, ValueError),
    ],
)
def test_an_error_names_the_argument(name, value, kind):
    given = {"a": SQUARE, "b": SQUARE, name: value}
    with pytest.raises(kind, match=rf"\b{name}\b") as caught:
        anygemm.matmul(given.pop("a"), given.pop("b"), **given)
    assert isinstance(caught.value, anygemm.Error)


def test_a_valid_call_does_not_vouch_for_an_equal_value_of_another_type():
    anygemm.matmul(SQUARE, SQUARE, threads=1, alpha=1)
    with pytest.raises(TypeError, match="threads"):
        anygemm.matmul(SQUARE, SQUARE, threads=1.0, alpha=1)


@pytest.mark.parametrize("dtype", ["f8", "c16", "O"])
def test_a_level_that_cannot_be_kept_is_refused(dtype):
    a = SQUARE.astype(dtype)
    with pytest.raises(anygemm.UnsupportedError, match="determinism"):
        anygemm.matmul(a, a, determinism="portable")
