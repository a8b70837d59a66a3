#!/usr/bin/env python3
"""Writes a GGUF model of random weights, with a real model's shapes and Q4_K_M's mix of formats.

It is for measuring speed and memory: it has no vocabulary, so only tools that make up their own tokens,
such as llama-bench and llama-batched-bench, can run it. It needs only NumPy.
"""

import argparse
import math
import os
import signal
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

ALIGNMENT = 32
BLOCK_LENGTH = 256
POOL_BLOCKS = 65521  # A prime, so that rows do not repeat in step with the pool.


@dataclass(frozen=True)
class Format:
    number: int
    block_length: int
    block_bytes: int


F32, Q3_K, Q4_K, Q6_K = (
    Format(0, 1, 4),
    Format(11, BLOCK_LENGTH, 110),
    Format(12, BLOCK_LENGTH, 144),
    Format(14, BLOCK_LENGTH, 210),
)
MAIN_FORMATS = {"q4_k": Q4_K, "q3_k": Q3_K}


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
    main_format: Format = Q4_K  # Of the matrices that are not Q6_K.


SHAPES = {
    "llama-3-8b": Shape("llama", 32, 4096, 32, 8, 128, 14336, 128256),
    "qwen3-0.6b": Shape("qwen3", 28, 1024, 16, 8, 128, 3072, 151936),
    "qwen3-8b": Shape("qwen3", 36, 4096, 32, 8, 128, 12288, 151936),
    "qwen3-32b": Shape("qwen3", 64, 5120, 64, 8, 128, 25600, 151936),
    "qwen3-30b-a3b": Shape("qwen3moe", 48, 2048, 32, 4, 128, 768, 151936, 128, 8),
    "tiny-llama": Shape("llama", 2, 256, 4, 2, 64, 256, 256),
    "tiny-qwen3moe": Shape("qwen3moe", 2, 256, 4, 2, 64, 256, 256, 8, 4),
}


@dataclass(frozen=True)
class Tensor:
    name: str
    extents: tuple[int, ...]  # The fastest first.
    format: Format

    @property
    def size(self) -> int:
        return (
            math.prod(self.extents)
            // self.format.block_length
            * self.format.block_bytes
        )


def layer_tensors(shape: Shape, layer: int) -> Iterator[Tensor]:
    def tensor(name: str, form: Format, *extents: int) -> Tensor:
        return Tensor(f"blk.{layer}.{name}.weight", extents, form)

    # Q4_K_M gives more bits to the first and last eighths of the layers, and to every third between.
    eighth = shape.layers // 8
    is_finer = (
        layer < eighth or layer >= 7 * shape.layers // 8 or (layer - eighth) % 3 == 2
    )
    main = shape.main_format
    finer = Q6_K if is_finer else main
    queries, keys = shape.heads * shape.head_width, shape.key_heads * shape.head_width
    yield tensor("attn_norm", F32, shape.width)
    yield tensor("attn_q", main, shape.width, queries)
    yield tensor("attn_k", main, shape.width, keys)
    yield tensor("attn_v", finer, shape.width, keys)
    yield tensor("attn_output", main, queries, shape.width)
    if shape.architecture != "llama":
        yield tensor("attn_q_norm", F32, shape.head_width)
        yield tensor("attn_k_norm", F32, shape.head_width)
    yield tensor("ffn_norm", F32, shape.width)
    suffix, experts = ("_exps", [shape.experts]) if shape.experts else ("", [])
    if shape.experts:
        yield tensor("ffn_gate_inp", F32, shape.width, shape.experts)
    yield tensor(f"ffn_gate{suffix}", main, shape.width, shape.hidden, *experts)
    yield tensor(f"ffn_up{suffix}", main, shape.width, shape.hidden, *experts)
    yield tensor(f"ffn_down{suffix}", finer, shape.hidden, shape.width, *experts)


def tensors_of(shape: Shape) -> list[Tensor]:
    return [
        Tensor("token_embd.weight", (shape.width, shape.vocabulary), shape.main_format),
        *(
            tensor
            for layer in range(shape.layers)
            for tensor in layer_tensors(shape, layer)
        ),
        Tensor("output_norm.weight", (shape.width,), F32),
        Tensor("output.weight", (shape.width, shape.vocabulary), Q6_K),
    ]


def metadata_of(shape: Shape) -> dict[str, str | int | float]:
    own: dict[str, int | float] = {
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
    return {
        "general.architecture": shape.architecture,
        "general.name": "random weights",
        "general.file_type": 15
        if shape.main_format == Q4_K
        else 12,  # Q4_K_M or Q3_K_M
        "tokenizer.ggml.model": "none",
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
    if form == Q6_K:
        blocks[:, 208:] = np.array([1.5e-5], "<f2").view(np.uint8)
    elif form == Q3_K:
        blocks[:, 108:] = np.array([4.6e-4], "<f2").view(np.uint8)
    else:
        # Each minimum is 7.5 times its scale, which centres codes that run from 0 to 15.
        blocks[:, :4] = np.array([1.2e-4, 9e-4], "<f2").view(np.uint8)
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks.tobytes()


def write_model(file: BinaryIO, shape: Shape, seed: int) -> None:
    random = np.random.default_rng(seed)
    pools = {
        form: memoryview(block_pool(form, random)) for form in (shape.main_format, Q6_K)
    }
    tensors = tensors_of(shape)
    file.write(header_of(shape, tensors))
    for tensor in tensors:
        if tensor.format == F32:
            mean = 1.0 if len(tensor.extents) == 1 else 0.0
            file.write(
                random.normal(mean, 0.02, math.prod(tensor.extents))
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
        "--format", choices=MAIN_FORMATS, default="q4_k", help="in place of Q4_K"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shape = replace(SHAPES[arguments.shape], main_format=MAIN_FORMATS[arguments.format])
    if arguments.layers is not None:
        shape = replace(shape, layers=arguments.layers)
    if shape.layers < 1 or arguments.seed < 0:
        parser.error("--layers must be at least 1, and --seed at least 0")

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
        partial.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
