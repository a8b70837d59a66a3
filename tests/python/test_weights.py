"""Weights from the gguf package, against its own dequantization."""

import re
from pathlib import Path

import anygemm
import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from numpy.testing import assert_allclose, assert_array_equal


def blocks_of(kind, *shape):
    """The gguf package cannot quantize to the K formats, so those get random bytes."""
    random = np.random.default_rng(3)
    if kind != Type.Q4_K:
        return gguf.quants.quantize(random.normal(size=shape).astype("f4"), kind)
    blocks = random.integers(0, 256, (*shape[:-1], shape[-1] // 256, 144), np.uint8)
    blocks[..., :4] = np.array([0.004, 0.03], "f2").view(np.uint8)
    return blocks.reshape(*shape[:-1], -1)


@pytest.fixture(scope="module")
def tensors(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    for kind in Type.Q4_K, Type.Q8_0, Type.F16, Type.BF16:
        writer.add_tensor(kind.name, blocks_of(kind, 24, 512), raw_dtype=kind)
    writer.add_tensor("experts", blocks_of(Type.Q8_0, 3, 24, 64), raw_dtype=Type.Q8_0)
    writer.add_tensor("norm", np.ones(8, "f4"))
    writer.add_tensor("ids", np.ones((2, 8), "i4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def plain(tensor):
    return gguf.quants.dequantize(tensor.data, tensor.tensor_type).astype("f8")


def assert_close(found, wanted):
    assert found.shape == wanted.shape
    assert_allclose(found, wanted, rtol=0, atol=1e-5 * abs(wanted).max())


@pytest.mark.parametrize("name", ["Q4_K", "Q8_0", "F16", "BF16"])
def test_a_layer_from_a_file(device, tensors, draw, name):
    weights, wanted = anygemm.Weights(tensors[name], device), plain(tensors[name])
    assert weights.shape == (24, 512) and name in repr(weights)
    x = draw(2, 9, 512)
    assert type(x @ weights.T) is np.ndarray
    assert_close(x @ weights.T, x @ wanted.T)
    assert_close(weights @ x[0, 0], wanted @ x[0, 0])


def test_a_bias_lies_along_the_last_axis(device, tensors, draw):
    weights, wanted = anygemm.Weights(tensors["Q8_0"], device), plain(tensors["Q8_0"])
    x, bias = draw(24, 512), draw(24)
    there = anygemm.to_device(x, device)
    assert_close(
        anygemm.matmul(there, weights.T, bias=bias).numpy(), x @ wanted.T + bias
    )
    assert_close(anygemm.matmul(weights, x.T, bias=bias), wanted @ x.T + bias)


def test_a_stack_of_experts(device, tensors, draw):
    weights, wanted = (
        anygemm.Weights(tensors["experts"], device),
        plain(tensors["experts"]),
    )
    for x in (
        draw(3, 5, 64),
        draw(5, 64),
        draw(2, 1, 5, 64),
        draw(2, 2, 3, 1, 64)[:, ::-1],
    ):
        assert_close(x @ weights.T, x @ wanted.swapaxes(1, 2))
    assert_close(x @ weights[-1].T, x @ wanted[-1].T)
    assert_close(x @ weights.T[1], x @ wanted[1].T)


def test_weights_are_packed_once(vulkan, draw):
    blocks = blocks_of(Type.Q8_0, 24, 512)
    weights = anygemm.Weights(blocks, vulkan, ggml_type=Type.Q8_0)
    x = draw(9, 512)
    wanted = x @ weights.T
    blocks[...] = 0
    assert_close(x[:1] @ weights.T, wanted[:1])
    assert_close(weights @ x.T, wanted.T)


def test_portable_bits_are_the_cpus(vulkan, tensors):
    x = np.random.default_rng(4).normal(size=(5, 512)).astype("f4")
    here, there = (
        anygemm.matmul(
            x, anygemm.Weights(tensors["Q4_K"], place).T, determinism="portable"
        )
        for place in ("cpu", vulkan)
    )
    assert_array_equal(here, there)


def test_errors_say_what_to_do(device, tensors, draw):
    weights = anygemm.Weights(tensors["Q8_0"], device)
    with pytest.raises(ValueError, match=r"x @ weights\.T"):
        draw(24) @ weights
    with pytest.raises(TypeError, match="^a gives float64.*dtype=numpy.float32"):
        np.ones(512) @ weights.T
    with pytest.raises(ValueError, match="'norm' must have 2 to 4 axes"):
        anygemm.Weights(tensors["norm"], device)
    with pytest.raises(anygemm.UnsupportedError, match="'ids' has the type I32"):
        anygemm.Weights(tensors["ids"], device)
    with pytest.raises(TypeError, match="ggml_type must be given"):
        anygemm.Weights(draw(2, 32), device)
    with pytest.raises(ValueError, match="not whole blocks of 34"):
        anygemm.Weights(np.zeros((2, 32), "u1"), device, ggml_type=Type.Q8_0)


def test_the_manuals_examples_run(tensors, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    monkeypatch.chdir(Path(tensors["Q4_K"].data.filename).parent)
    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(example, names)  # noqa: S102
    assert names["y"].shape == (4, 24) and (names["o"] == 1).all()
    assert_allclose(names["fast"], names["same"], atol=1e-3)
