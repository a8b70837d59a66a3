"""The hashes of the operations beside the GEMM follow from their definitions, which keep the manual's error bounds."""

import math

import numpy as np
import operations
import pytest
from hashes import output_hash, read_cases
from operation_hashes import OPERATION_CASES_FILE, OperationCase
from training_hashes import TRAINING_CASES_FILE, TrainingCase

f32, f64 = np.float32, np.float64
U = 2.0**-24
CASES = {case.name: case for case in read_cases(OPERATION_CASES_FILE, OperationCase)}
CASES |= {case.name: case for case in read_cases(TRAINING_CASES_FILE, TrainingCase)}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def spread(random, *shape):
    """Either sign, over six octaves."""
    return (random.normal(size=shape) * 2 ** random.uniform(-3, 3, shape)).astype(f32)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_hash_is_that_of_the_definition(case):
    assert output_hash(case.result()) == case.expected_hash


def test_no_case_has_the_name_of_a_gemm_case():
    assert not CASES.keys() & {case.name for case in read_cases()}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_slope(x):
    bell = math.exp(-x * x / 2) / math.sqrt(math.tau)
    return math.erfc(-x / math.sqrt(2)) / 2 + x * bell


def gelu_tanh_slope(x):
    scale = math.sqrt(8 / math.pi)
    gate = sigmoid(scale * (x + 0.044715 * x**3))
    return gate + x * gate * (1 - gate) * scale * (1 + 3 * 0.044715 * x**2)


# The exact function, the range of its argument, and the bound on its error as a function of the argument and the result.
FUNCTIONS = {
    "exp": (np.exp, 87, lambda x, y: 2 * U * y),
    "sigmoid": (sigmoid, 68, lambda x, y: 5 * U * y),
    "tanh": (np.tanh, 20, lambda x, y: 8 * U * abs(y)),
    "silu": (lambda x: x * sigmoid(x), 68, lambda x, y: 6 * U * abs(y)),
    "gelu_tanh": (
        lambda x: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
        20,
        lambda x, y: 4 * U * abs(x),
    ),
    "gelu": (
        np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
        20,
        lambda x, y: 8 * U * abs(x),
    ),
    "gelu_slope": (np.vectorize(gelu_slope), 20, lambda x, y: 8 * U),
    "gelu_tanh_slope": (gelu_tanh_slope, 20, lambda x, y: 5 * U),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_keeps_its_bound(name):
    exact, limit, bound = FUNCTIONS[name]
    random = np.random.default_rng(1)
    sizes = np.append(
        random.uniform(0, limit, 200_000), 2 ** random.uniform(-60, 3, 200_000)
    )
    x = np.append(sizes, -sizes).astype(f32)
    wanted = exact(x.astype(f64))
    assert (
        0.25
        < (abs(getattr(operations, name)(x) - wanted) / bound(f64(x), wanted)).max()
        <= 1
    )


def test_norms_and_softmax_keep_their_bounds():
    x = spread(np.random.default_rng(2), 300, 4096)
    wide = x.astype(f64)
    normed = wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 1e-5)
    assert (abs(operations.rms_norm(x, 1e-5) - normed) <= 6 * U * abs(normed)).all()
    behind = wide - wide.max(-1, keepdims=True)
    wanted = np.exp(behind) / np.exp(behind).sum(-1, keepdims=True)
    assert (abs(operations.softmax(x) - wanted) <= (8 - behind) * U * wanted).all()


def test_the_ordered_sum_keeps_its_bound():
    x = spread(np.random.default_rng(5), 50, 1001).astype(f64) / 3
    errors = abs(operations.ordered_sum(x) - [math.fsum(row) for row in x])
    assert errors.any()
    assert (errors <= (1001 / 8 + 4) * 2.0**-53 * abs(x).sum(-1)).all()


def test_a_turn_keeps_its_bound_at_far_positions():
    random = np.random.default_rng(3)
    for position, theta in zip(
        random.integers(0, 2**31, 3000), f32(2 ** random.uniform(-20, 0, 3000))
    ):
        # Each product is exact.
        low, high = (
            (int(position) % 2**16) * f64(theta),
            (int(position) >> 16 << 16) * f64(theta),
        )
        wanted = np.exp(1j * low) * np.exp(1j * high)
        cosine, sine = operations.turn(int(position), theta)
        assert max(abs(cosine - wanted.real), abs(sine - wanted.imag)) <= 4 * U


def test_attention_is_near_the_exact_one_and_takes_keys_in_any_order():
    random = np.random.default_rng(4)
    q, k, v = (
        random.normal(size=shape).astype(f32)
        for shape in (128, (3000, 128), (3000, 64))
    )
    mask = np.where(random.random(3000) < 0.3, -np.inf, 0).astype(f32)
    found = operations.attention(q, k, v, mask, scale=0.25)
    weights = np.exp(f64(k) @ f64(q) * 0.25 + mask)
    assert abs(found - weights @ v / weights.sum()).max() < 1e-3
    order = random.permutation(3000)
    assert (
        operations.attention(q, k[order], v[order], mask[order], scale=0.25) == found
    ).all()
