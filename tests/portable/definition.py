"""The definition of `portable` in docs/numerics.md, as plain NumPy. It shares no code with the library."""

from dataclasses import dataclass

import numpy as np
import operations

CHUNK_LENGTH = 512
ONE_IN_127 = np.uint32(0x3C010204).view(np.float32)

f32 = np.float32


@dataclass
class Weights:
    """Three arrays of [rows][k], so that each weight has its own copy of its scale and offset."""

    value: np.ndarray
    scale: np.ndarray
    offset: np.ndarray | None = None
    halved: bool = False

    def __getitem__(self, rows):
        offset = None if self.offset is None else self.offset[rows]
        return Weights(self.value[rows], self.scale[rows], offset, self.halved)


def widen(bits, type_name):
    """From unsigned bit patterns to f32, or to integers for an integer type."""
    if type_name == "f16":
        return bits.astype(np.uint16).view(np.float16).astype(f32)
    if type_name == "bf16":
        return (bits.astype(np.uint32) << 16).view(f32)
    if type_name == "i8":
        return bits.astype(np.uint8).view(np.int8).astype(np.int64)
    if type_name == "i32":
        return bits.astype(np.uint32).view(np.int32).astype(np.int64)
    return bits.astype(np.uint32).view(f32)


def chunked_sum(step, k, step_length):
    total = f32(0)
    for first in range(0, k, CHUNK_LENGTH):
        chunk = f32(0)
        for i in range(first, min(first + CHUNK_LENGTH, k), step_length):
            chunk = chunk + step(i)
        total = total + chunk
    assert total.dtype == f32
    return total


def float_sums(a, b):
    """`a` is [m][k] and `b` is [n][k], here and below."""
    return chunked_sum(lambda i: a[:, i, None] * b[None, :, i], a.shape[1], 1)


def weight_sums(weights, b):
    w = weights.scale * weights.value.astype(f32)
    return float_sums(w if weights.offset is None else w + weights.offset, b)


def round_to_8_bits(x):
    """Returns q and b_scale of [n][32] activations."""
    top = np.abs(x).max(axis=1)
    finite = np.isfinite(x).all(axis=1)
    wide = x.astype(np.float64)
    q = np.sign(wide) * np.floor(
        np.abs(127 * wide / top[:, None].astype(np.float64)) + 0.5
    )
    q = np.where((finite & (top != 0))[:, None], q, 0).astype(np.int64)
    return q, np.where(finite, top * ONE_IN_127, f32(np.nan))


def narrowed_sums(weights, b):
    def step(i):
        q, b_scale = round_to_8_bits(b[:, i : i + 32])

        def scaled_dot(first, end):
            dot = weights.value[:, i + first : i + end] @ q[:, first:end].T
            return weights.scale[:, i + first, None] * dot.astype(f32)

        u = (
            scaled_dot(0, 16) + scaled_dot(16, 32)
            if weights.halved
            else scaled_dot(0, 32)
        )
        if weights.offset is not None:
            for first, end in [(0, 16), (16, 32)] if weights.halved else [(0, 32)]:
                sum_q = q[:, first:end].sum(axis=1).astype(f32)
                u = u + weights.offset[:, i + first, None] * sum_q
        return u * b_scale

    return chunked_sum(step, b.shape[1], 32)


def wrapped(integers):
    return integers.astype(np.int32).astype(np.int64)


def sums(a, b, int8_narrowing):
    if isinstance(a, Weights):
        narrows = int8_narrowing and a.value.dtype != f32
        return narrowed_sums(a, b) if narrows else weight_sums(a, b)
    return wrapped(a @ b.T) if a.dtype == np.int64 else float_sums(a, b)


def stored_bits(x, type_name):
    """Steps 6 and 7."""
    nan = np.isnan(x)
    if type_name == "i8":
        return (
            np.where(nan, 0, np.clip(np.rint(x), -128, 127))
            .astype(np.int8)
            .view(np.uint8)
        )
    if type_name == "f32":
        bits, sign, nan_bits = x.view(np.uint32), 0x80000000, 0x7FC00000
    elif type_name == "f16":
        bits, sign, nan_bits = x.astype(np.float16).view(np.uint16), 0x8000, 0x7E00
    else:
        upper, lower = np.divmod(x.view(np.uint32), 0x10000)
        up = (lower > 0x8000) | ((lower == 0x8000) & (upper % 2 == 1))
        bits, sign, nan_bits = (upper + up).astype(np.uint16), 0x8000, 0x7FC0
    return np.where(nan, nan_bits, np.where(bits == sign, 0, bits)).astype(bits.dtype)


def epilogue(total, shape, d_type, *, alpha, beta, scales, c, bias, activation):
    """Returns D's bits. `total`, `c` and `bias` are None, and `scales` empty, where there are none."""
    if d_type == "i32":
        x = np.zeros(shape, np.int64)
        for factor, term in (alpha, total), (beta, c), (1, bias):
            if term is not None:
                x = wrapped(x + int(factor) * term)
        return (np.maximum(x, 0) if activation else x).astype(np.uint32)

    x = np.zeros(shape, f32)
    if total is not None and f32(alpha) != 0:
        x = f32(alpha) * total.astype(f32)
        for scale in scales:
            x = x * scale
    if f32(beta) != 0:
        x = x + f32(beta) * c.astype(f32)
    if bias is not None:
        x = x + bias.astype(f32)
    if activation == "relu":
        x = np.where(x < 0, f32(0), x)
    elif activation:
        x = getattr(operations, activation)(x)
    assert x.dtype == f32
    return stored_bits(x, d_type)
