"""The committed hashes follow from the definition, and the cases can tell it from its near misses."""

import definition
import gguf
import numpy as np
import pytest
from hashes import output_hash, read_cases
from weight_formats import FORMATS, block_weights

CASES = {case.name: case for case in read_cases()}


def still_matches(name):
    return output_hash(CASES[name].result()) == CASES[name].expected_hash


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_hash_is_that_of_a_telling_result(case):
    bits = case.result()
    assert f"{output_hash(bits):016x}" == f"{case.expected_hash:016x}"
    values = definition.widen(bits, case.parts("types")[2])
    finite = values[np.isfinite(values)]
    assert finite.size >= values.size / 4
    assert np.unique(finite).size >= 100


def test_names_are_distinct_and_every_format_has_both_families():
    assert len(CASES) == len(read_cases())
    covered = {
        (case.parts("types")[0], "int8" in case.settings) for case in CASES.values()
    }
    assert covered >= {
        (name, narrowed) for name in FORMATS for narrowed in (False, True)
    }


# The package cannot decode Q1_0 and Q2_0. The library's decoders are held to ggml's, and its hashes to these.
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, form in FORMATS.items()
        if form.take_apart and name not in ("q1_0", "q2_0")
    ],
)
def test_weights_are_those_of_gguf(name):
    rows = CASES[f"{name}/ordinary"].blocks(name, 8, 512).astype(np.uint8)
    weights = block_weights(name, rows)
    found = weights.scale * weights.value.astype(np.float32) + (
        0 if weights.offset is None else weights.offset
    )
    np.testing.assert_array_equal(
        found, gguf.dequantize(rows, gguf.GGMLQuantizationType[name.upper()])
    )


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("family", ["f32", "f16", "bf16", "q4_k", "q4_k-int8"])
def test_another_chunk_length_is_noticed(monkeypatch, family, factor):
    monkeypatch.setattr(
        definition, "CHUNK_LENGTH", int(definition.CHUNK_LENGTH * factor)
    )
    assert not still_matches(f"{family}/ordinary")


def sum_by(take_step):
    def float_sums(a, b):
        total = np.float32(0)
        for first in range(0, a.shape[1], definition.CHUNK_LENGTH):
            chunk = np.float32(0)
            for i in range(first, min(first + definition.CHUNK_LENGTH, a.shape[1])):
                chunk = take_step(chunk, a[:, i, None], b[None, :, i])
            total = total + chunk
        return total

    return float_sums


def flushed(x):
    return np.where(np.abs(x) < 2.0**-126, np.float32(0), x)


STEPS = {
    "right": lambda chunk, a, b: chunk + a * b,
    "fused": lambda chunk, a, b: (chunk + a.astype(np.float64) * b).astype(np.float32),
    "flushed inputs": lambda chunk, a, b: chunk + flushed(a) * flushed(b),
    "flushed products": lambda chunk, a, b: chunk + flushed(a * b),
    "flushed sums": lambda chunk, a, b: flushed(chunk + a * b),
}


@pytest.mark.parametrize(
    ("step", "name", "matches"),
    [
        ("right", "f32/ordinary", True),
        ("fused", "f32/ordinary", False),
        ("fused", "f16/ordinary", True),
        ("fused", "bf16/ordinary", True),
        ("fused", "bf16/products-at-2^-140", False),
        ("fused", "bf16/products-overflow", False),
        ("flushed inputs", "f32/subnormal-a", False),
        ("flushed inputs", "bf16/subnormal-b", False),
        ("flushed inputs", "mxfp4/least-scales", False),
        ("flushed products", "f32/products-at-2^-126", True),
        ("flushed products", "f32/products-at-2^-127", False),
        ("flushed sums", "f32/cancels-at-2^-103", True),
        ("flushed sums", "f32/cancels-at-2^-104", False),
        ("flushed sums", "bf16/cancels-at-2^-112", True),
        ("flushed sums", "bf16/cancels-at-2^-113", False),
        ("flushed sums", "f32/softmax", False),
    ],
)
def test_cases_lie_on_both_sides_of_each_shortcut(monkeypatch, step, name, matches):
    monkeypatch.setattr(definition, "float_sums", sum_by(STEPS[step]))
    assert still_matches(name) == matches
