"""Attention against its formula in f64."""

import anygemm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(5)
Q, K, V = (
    RANDOM.normal(size=shape).astype("f4")
    for shape in ((2, 6, 5, 32), (2, 2, 19, 32), (2, 2, 19, 16))
)
AHEAD = np.arange(19) - np.arange(14, 19)[:, None]
ADDED = RANDOM.normal(size=(2, 1, 5, 19))
SLOPES = 2.0 ** -np.array([2, 4, 6, 8, 1, 3])[:, None, None]


def hiding(is_hidden):
    return lambda scores: np.where(is_hidden, -np.inf, scores)


def formula(change=lambda scores: scores, sinks=-np.inf):
    k, v = (np.repeat(x, 3, 1).astype("f8") for x in (K, V))
    weights = np.exp(change(Q @ k.swapaxes(2, 3) / 32**0.5))
    total = weights.sum(-1, keepdims=True) + np.exp(sinks).reshape(-1, 1, 1)
    return weights @ v / np.where(total == 0, 1, total)


CASES = {
    "plain": ({}, formula()),
    "scale": ({"scale": 0.5}, formula(lambda x: x * 8**0.5)),
    "causal": ({"causal": True}, formula(hiding(AHEAD > 0))),
    "from-the-start": (
        {"causal": True, "first_position": 0},
        formula(hiding(AHEAD > -14)),
    ),
    "window": ({"window": 3}, formula(hiding(abs(AHEAD) >= 3))),
    "booleans": ({"mask": AHEAD < -16}, formula(hiding(AHEAD >= -16))),
    "added": ({"mask": ADDED}, formula(lambda x: x + ADDED)),
    "per-key": ({"mask": ADDED[0, 0, 0]}, formula(lambda x: x + ADDED[0, 0, 0])),
    "cap": ({"soft_cap": 1.5}, formula(lambda x: 1.5 * np.tanh(x / 1.5))),
    "alibi": ({"max_bias": 8}, formula(lambda x: x - SLOPES * abs(AHEAD))),
    "sinks": ({"sinks": np.arange(6.0)}, formula(sinks=np.arange(6.0))),
}


@pytest.mark.parametrize("name", CASES)
def test_each_option(device, name):
    options, wanted = CASES[name]
    found = anygemm.attention(Q, K, V, device=device, **options)
    assert found.dtype == np.float32
    assert_allclose(found, wanted, atol=2e-5)
    found = anygemm.attention(Q, K, V, device="cpu", determinism="portable", **options)
    assert_allclose(found, wanted, atol=2e-3)


def test_device_arrays_views_and_fewer_axes(device):
    q = anygemm.to_device(Q.swapaxes(1, 2), device).transpose(0, 2, 1, 3)
    k = anygemm.to_device(K, device)
    found = anygemm.attention(q, k[:, :, :], V[:, :, ::-1].copy()[:, :, ::-1])
    assert found.device is device
    assert_allclose(found, formula(), atol=2e-5)
    assert_allclose(
        anygemm.attention(q[1, 4], k[1, 1], V[1, 1]), formula()[1, 4], atol=2e-5
    )
    shared = anygemm.attention(q, k[0], V[0])
    assert_allclose(shared[0], formula()[0], atol=2e-5)


def test_no_keys_give_zeros_and_no_queries_nothing(device):
    found = anygemm.attention(Q, K[:, :, :0], V[:, :, :0], device=device)
    assert_array_equal(found, np.zeros((2, 6, 5, 16)))
    assert anygemm.attention(Q[:, :, :0], K, V, device=device).shape == (2, 6, 0, 16)


def test_portable_bits_are_the_cpus(vulkan):
    q, k, v = (x.astype("f2") for x in (Q, K, V))
    here, there = (
        anygemm.attention(q, k, v, causal=True, determinism="portable", device=place)
        for place in ("cpu", vulkan)
    )
    assert here.dtype == np.float16
    assert here.tobytes() == there.tobytes()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("q", Q.astype("f8")),
        ("q", Q[0, 0, 0]),
        ("k", K[..., :8]),
        ("k", np.ones((2, 4, 19, 32), "f4")),
        ("v", V[:, :, 1:]),
        ("mask", np.ones((5, 18))),
        ("mask", np.ones((5, 19), int)),
        ("sinks", np.ones(2)),
        ("scale", np.nan),
        ("window", 0),
        ("soft_cap", -1),
    ],
)
def test_an_error_names_the_argument(name, value):
    with pytest.raises(anygemm.Error, match=f"^{name} "):
        anygemm.attention(**{"q": Q, "k": K, "v": V, name: value})
