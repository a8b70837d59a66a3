#!/usr/bin/env python3
"""Writes a GGUF model of random weights, with a real model's shapes and one of llama.cpp's mixes of formats.

It is for measuring speed and memory: it has no vocabulary, so only tools that make up their own tokens,
such as llama-bench and llama-batched-bench, can run it. It needs only NumPy.
"""

import argparse
import contextlib
import math
import os
import signal
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

ALIGNMENT = 32
BLOCK_LENGTH = 256
DELTA_WIDTH = 128
CONVOLUTION_TAPS = 4
ENCODER_POSITIONS = 512
POOL_BLOCKS = 65521  # A prime, so that rows do not repeat in step with the pool.


@dataclass(frozen=True)
class Format:
    number: int
    block_length: int
    block_bytes: int
    # The f16 factors that give random codes a deviation near 0.02, and the byte at which they lie.
    factors: tuple[float, ...] = ()
    factors_at: int = 0


F32 = Format(0, 1, 4)
Q8_0 = Format(8, 32, 34, (2.7e-4,))
Q2_K = Format(10, BLOCK_LENGTH, 84, (2e-3, 3e-3), 80)
Q3_K = Format(11, BLOCK_LENGTH, 110, (4.6e-4,), 108)
Q4_K = Format(12, BLOCK_LENGTH, 144, (1.2e-4, 9e-4))
Q5_K = Format(13, BLOCK_LENGTH, 176, (6e-5, 9.3e-4))
Q6_K = Format(14, BLOCK_LENGTH, 210, (1.5e-5,), 208)
IQ2_XXS = Format(16, BLOCK_LENGTH, 66, (4e-4,))
IQ3_S = Format(21, BLOCK_LENGTH, 110, (1.4e-4,))
IQ2_S = Format(22, BLOCK_LENGTH, 82, (4e-4,))
MXFP4 = Format(39, 32, 17)
MXFP4_EXPONENT = 120  # Its one factor is a power of two.


@dataclass(frozen=True)
class Mix:
    """The formats that llama-quantize gives a model whose heads share their keys."""

    file_type: int
    main: Format
    values: Format
    attention_output: Format
    down: Format
    logits: Format
    # Some layers have more bits in their values and in their down projection.
    is_finer: Callable[[int, int], bool]  # Of a layer, and the number of layers.
    finer_values: Format
    finer_down: Format
    experts: Format | None = (
        None  # Of their gate and up projections, if that is not the main one.
    )


def is_at_an_end_or_third(layer: int, layers: int) -> bool:
    eighth = layers // 8
    return layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2


def is_in_first(parts: int) -> Callable[[int, int], bool]:
    return lambda layer, layers: layer < layers // parts


MIXES = {
    "q4_k": Mix(15, Q4_K, Q4_K, Q4_K, Q4_K, Q6_K, is_at_an_end_or_third, Q6_K, Q6_K),
    "q3_k": Mix(12, Q3_K, Q4_K, Q4_K, Q4_K, Q6_K, is_in_first(16), Q5_K, Q5_K),
    "iq2_m": Mix(29, IQ2_S, Q4_K, IQ3_S, IQ2_S, Q5_K, is_in_first(8), Q4_K, IQ3_S),
    "iq2_xxs": Mix(
        19, IQ2_XXS, Q4_K, IQ2_XXS, IQ2_XXS, Q5_K, is_in_first(8), Q4_K, Q2_K
    ),
    "mxfp4": Mix(38, Q8_0, Q8_0, Q8_0, MXFP4, Q8_0, is_in_first(1), Q8_0, MXFP4, MXFP4),
}


@dataclass(frozen=True)
class Shape:
    architecture: str
    layers: int
    width: int
    heads: int
    key_heads: int
    head_width: int
    hidden: int  # Of the feed-forward network, or of one expert.
    vocabulary: int
    experts: int = 0
    used_experts: int = 0
    mix: Mix = MIXES["q4_k"]
    window: int = 0  # Of the layers that attend only to recent tokens.
    # Of the delta nets, which are three layers in four.
    delta_heads: int = 0
    delta_key_heads: int = 0

    def is_delta_net(self, layer: int) -> bool:
        return self.delta_heads != 0 and layer % 4 != 3


SHAPES = {
    "llama-3-8b": Shape("llama", 32, 4096, 32, 8, 128, 14336, 128256),
    "qwen3-0.6b": Shape("qwen3", 28, 1024, 16, 8, 128, 3072, 151936),
    "qwen3-8b": Shape("qwen3", 36, 4096, 32, 8, 128, 12288, 151936),
    "qwen3-32b": Shape("qwen3", 64, 5120, 64, 8, 128, 25600, 151936),
    "qwen3-30b-a3b": Shape("qwen3moe", 48, 2048, 32, 4, 128, 768, 151936, 128, 8),
    "qwen3.5-9b": Shape(
        "qwen35",
        32,
        4096,
        16,
        4,
        256,
        12288,
        248320,
        delta_heads=32,
        delta_key_heads=16,
    ),
    "gpt-oss-20b": Shape(
        "gpt-oss", 24, 2880, 64, 8, 64, 2880, 201088, 32, 4, MIXES["mxfp4"], 128
    ),
    "gemma-3-12b": Shape("gemma3", 48, 3840, 16, 8, 256, 15360, 262144, window=1024),
    "tiny-llama": Shape("llama", 2, 256, 4, 2, 64, 256, 256),
    "tiny-qwen3": Shape("qwen3", 2, 256, 4, 2, 64, 256, 256),
    "tiny-qwen3moe": Shape("qwen3moe", 2, 256, 4, 2, 64, 256, 256, 8, 4),
    "tiny-qwen3.5": Shape(
        "qwen35", 4, 256, 2, 1, 128, 256, 256, delta_heads=2, delta_key_heads=1
    ),
    "tiny-gpt-oss": Shape(
        "gpt-oss", 2, 256, 4, 2, 64, 256, 256, 8, 4, MIXES["mxfp4"], 128
    ),
    "tiny-gemma": Shape("gemma3", 2, 256, 4, 2, 64, 256, 256, window=128),
    "tiny-bert": Shape("bert", 2, 256, 4, 4, 64, 256, 256),
}
LATER_NORMS = {
    "qwen35": ["post_attention_norm"],
    "gpt-oss": ["post_attention_norm"],
    "gemma3": ["post_attention_norm", "ffn_norm", "post_ffw_norm"],
}


@dataclass(frozen=True)
class Tensor:
    name: str
    extents: tuple[int, ...]  # The fastest first.
    format: Format
    mean: float = 0.0  # Of f32 values.

    @property
    def size(self) -> int:
        return (
            math.prod(self.extents)
            // self.format.block_length
            * self.format.block_bytes
        )


def matrix(name: str, form: Format, *extents: int) -> Tensor:
    return Tensor(f"{name}.weight", extents, form)


def norm(name: str, width: int) -> Tensor:
    return Tensor(f"{name}.weight", (width,), F32, 1.0)


def with_biases(shape: Shape, *matrices: Tensor) -> Iterator[Tensor]:
    for each in matrices:
        yield each
        if shape.architecture in ("gpt-oss", "bert"):
            yield Tensor(each.name.replace(".weight", ".bias"), each.extents[1:], F32)


def attention_tensors(shape: Shape, values: Format) -> Iterator[Tensor]:
    mix = shape.mix
    queries, keys = shape.heads * shape.head_width, shape.key_heads * shape.head_width
    # Qwen3.5 has a gate beside each query.
    gated_queries = 2 * queries if shape.architecture == "qwen35" else queries
    yield from with_biases(
        shape,
        matrix("attn_q", mix.main, shape.width, gated_queries),
        matrix("attn_k", mix.main, shape.width, keys),
        matrix("attn_v", values, shape.width, keys),
        matrix("attn_output", mix.attention_output, queries, shape.width),
    )
    if shape.architecture == "gpt-oss":
        yield matrix("attn_sinks", F32, shape.heads)
    elif shape.architecture not in ("llama", "bert"):
        yield norm("attn_q_norm", shape.head_width)
        yield norm("attn_k_norm", shape.head_width)


def delta_net_tensors(shape: Shape, values: Format) -> Iterator[Tensor]:
    inner = shape.delta_heads * DELTA_WIDTH
    channels = inner + 2 * shape.delta_key_heads * DELTA_WIDTH
    yield matrix("attn_qkv", values, shape.width, channels)
    yield matrix("attn_gate", shape.mix.main, shape.width, inner)
    yield matrix("ssm_alpha", shape.mix.main, shape.width, shape.delta_heads)
    yield matrix("ssm_beta", shape.mix.main, shape.width, shape.delta_heads)
    yield Tensor("ssm_conv1d.weight", (CONVOLUTION_TAPS, channels), F32, 0.25)
    yield Tensor("ssm_dt.bias", (shape.delta_heads,), F32)
    yield Tensor("ssm_a", (shape.delta_heads,), F32, -0.2)
    yield norm("ssm_norm", DELTA_WIDTH)
    yield matrix("ssm_out", shape.mix.main, inner, shape.width)


def feed_forward_tensors(shape: Shape, down: Format) -> Iterator[Tensor]:
    suffix, experts = ("_exps", [shape.experts]) if shape.experts else ("", [])
    up = (shape.experts and shape.mix.experts) or shape.mix.main
    if shape.experts:
        yield from with_biases(
            shape, matrix("ffn_gate_inp", F32, shape.width, shape.experts)
        )
    yield from with_biases(
        shape,
        matrix(f"ffn_gate{suffix}", up, shape.width, shape.hidden, *experts),
        matrix(f"ffn_up{suffix}", up, shape.width, shape.hidden, *experts),
        matrix(f"ffn_down{suffix}", down, shape.hidden, shape.width, *experts),
    )


def layer_tensors(shape: Shape, layer: int) -> Iterator[Tensor]:
    mix = shape.mix
    is_finer = mix.is_finer(layer, shape.layers)
    mixer = delta_net_tensors if shape.is_delta_net(layer) else attention_tensors
    for tensor in (
        norm("attn_norm", shape.width),
        *mixer(shape, mix.finer_values if is_finer else mix.values),
        *(
            norm(name, shape.width)
            for name in LATER_NORMS.get(shape.architecture, ["ffn_norm"])
        ),
        *feed_forward_tensors(shape, mix.finer_down if is_finer else mix.down),
    ):
        yield replace(tensor, name=f"blk.{layer}.{tensor.name}")


def encoder_tensors(shape: Shape) -> Iterator[Tensor]:
    main = shape.mix.main
    yield matrix("token_embd", main, shape.width, shape.vocabulary)
    yield matrix("position_embd", F32, shape.width, ENCODER_POSITIONS)
    yield matrix("token_types", F32, shape.width, 2)
    in_layer = [
        *attention_tensors(shape, main),
        *with_biases(
            shape,
            matrix("ffn_up", main, shape.width, shape.hidden),
            matrix("ffn_down", main, shape.hidden, shape.width),
        ),
    ]
    norms = ["token_embd_norm"]
    for layer in range(shape.layers):
        yield from (replace(each, name=f"blk.{layer}.{each.name}") for each in in_layer)
        norms += [f"blk.{layer}.attn_output_norm", f"blk.{layer}.layer_output_norm"]
    for name in norms:
        yield norm(name, shape.width)
        yield Tensor(f"{name}.bias", (shape.width,), F32)


def tensors_of(shape: Shape) -> list[Tensor]:
    if shape.architecture == "bert":
        return list(encoder_tensors(shape))
    return [
        matrix("token_embd", shape.mix.main, shape.width, shape.vocabulary),
        *(
            tensor
            for layer in range(shape.layers)
            for tensor in layer_tensors(shape, layer)
        ),
        norm("output_norm", shape.width),
        matrix("output", shape.mix.logits, shape.width, shape.vocabulary),
    ]


def metadata_of(shape: Shape) -> dict[str, str | int | float | list[int]]:
    own: dict[str, int | float | list[int]] = {
        "block_count": shape.layers,
        "context_length": 32768,
        "embedding_length": shape.width,
        "feed_forward_length": shape.hidden,
        "vocab_size": shape.vocabulary,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.key_heads,
        "attention.key_length": shape.head_width,
        "attention.value_length": shape.head_width,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "rope.dimension_count": shape.head_width,
        "rope.freq_base": 500000.0,
    }
    if shape.experts:
        own["expert_count"] = shape.experts
        own["expert_used_count"] = shape.used_experts
        own["expert_feed_forward_length"] = shape.hidden
    if shape.architecture == "bert":
        own |= {
            "context_length": ENCODER_POSITIONS,
            "attention.layer_norm_epsilon": 1e-12,
            "attention.causal": False,
            "pooling_type": 1,
        }
    if shape.window:
        own["attention.sliding_window"] = shape.window
    if shape.delta_heads:
        own |= {
            "full_attention_interval": 4,
            "rope.dimension_count": 64,
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": CONVOLUTION_TAPS,
            "ssm.state_size": DELTA_WIDTH,
            "ssm.inner_size": shape.delta_heads * DELTA_WIDTH,
            "ssm.time_step_rank": shape.delta_heads,
            "ssm.group_count": shape.delta_key_heads,
        }
    return {
        "general.architecture": shape.architecture,
        "general.name": "random weights",
        "general.file_type": shape.mix.file_type,
        "tokenizer.ggml.model": "none",
        "tokenizer.ggml.token_type_count": 2,
        **{f"{shape.architecture}.{key}": value for key, value in own.items()},
    }


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def header_of(shape: Shape, tensors: list[Tensor]) -> bytes:
    metadata = metadata_of(shape)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        header += text(key)
        if isinstance(value, str):
            header += struct.pack("<I", 8) + text(value)
        elif isinstance(value, bool):
            header += struct.pack("<I?", 7, value)
        elif isinstance(value, list):
            header += struct.pack(f"<IIQ{len(value)}i", 9, 5, len(value), *value)
        else:
            header += (
                struct.pack("<II", 4, value)
                if isinstance(value, int)
                else struct.pack("<If", 6, value)
            )
    offset = 0
    for tensor in tensors:
        rank = len(tensor.extents)
        header += text(tensor.name)
        header += struct.pack(
            f"<I{rank}QIQ", rank, *tensor.extents, tensor.format.number, offset
        )
        offset += tensor.size + -tensor.size % ALIGNMENT
    return header + bytes(-len(header) % ALIGNMENT)


def block_pool(form: Format, random: np.random.Generator) -> bytes:
    """Blocks of random codes, whose weights have a mean near 0 and a deviation near 0.02."""
    blocks = random.integers(0, 256, (POOL_BLOCKS, form.block_bytes), dtype=np.uint8)
    factors = np.array(form.factors, "<f2").view(np.uint8)
    blocks[:, form.factors_at : form.factors_at + len(factors)] = factors
    if form == MXFP4:
        blocks[:, 0] = MXFP4_EXPONENT
    # Each minimum equals its scale, so that the ratio of the factors centres the codes.
    if form == Q2_K:
        blocks[:, :16] = (blocks[:, :16] & 15) * 17
    elif form in (Q4_K, Q5_K):
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks.tobytes()


def write_model(file: BinaryIO, shape: Shape, seed: int) -> None:
    random = np.random.default_rng(seed)
    tensors = tensors_of(shape)
    forms = dict.fromkeys(tensor.format for tensor in tensors if tensor.format != F32)
    pools = {form: memoryview(block_pool(form, random)) for form in forms}
    file.write(header_of(shape, tensors))
    for tensor in tensors:
        if tensor.format == F32:
            file.write(
                random.normal(tensor.mean, 0.02, math.prod(tensor.extents))
                .astype("<f4")
                .tobytes()
            )
        else:
            left = tensor.size
            while left:
                start = (
                    int(random.integers(POOL_BLOCKS // 2)) * tensor.format.block_bytes
                )
                left -= file.write(pools[tensor.format][start : start + left])
        file.write(bytes(-tensor.size % ALIGNMENT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int, help="in place of the model's own number")
    parser.add_argument(
        "--format",
        choices=MIXES,
        help="q4_k and q3_k are Q4_K_M and Q3_K_M. The default is q4_k, or mxfp4 for gpt-oss",
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]
    if arguments.format is not None:
        shape = replace(shape, mix=MIXES[arguments.format])
    if arguments.layers is not None:
        shape = replace(shape, layers=arguments.layers)
    if shape.layers < 1 or arguments.seed < 0:
        parser.error("--layers must be at least 1, and --seed at least 0")
    if any(each.extents[0] % each.format.block_length for each in tensors_of(shape)):
        parser.error(
            f"the rows of {arguments.shape} are not whole blocks of {arguments.format}"
        )

    # Through any links, so that they stay. /dev/stdout may lead to a log.
    output = Path(os.path.realpath(arguments.output))
    if arguments.output.exists() and (
        not output.is_file() or os.path.samestat(output.stat(), os.fstat(1))
    ):
        parser.error("the output must be an ordinary file")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    partial = Path(f"{output}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            write_model(file, shape, arguments.seed)
        partial.replace(output)
    except OSError as error:
        sys.exit(f"error: cannot write {arguments.output}: {error.strerror}")
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


if __name__ == "__main__":
    main()
