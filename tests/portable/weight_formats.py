"""Takes quantized rows apart into the values, scales and offsets that docs/numerics.md names."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from definition import Weights, f32, widen

IQ4_TABLE = np.array(
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
)
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
TWICE_E2M1 = (2 * np.concatenate([E2M1, -E2M1])).astype(np.int64)


def fields(data, width, span):
    """Each `span` bytes give all their lowest fields of `width` bits, then the next ones, and so on."""
    spans = data.reshape(len(data), -1, 1, span)
    return (spans >> np.arange(0, 8, width)[:, None] & (1 << width) - 1).reshape(
        len(data), -1
    )


def half(blocks, at):
    return widen(blocks[:, at, None] + 256 * blocks[:, at + 1, None], "f16")


def q4_0(blocks):
    return fields(blocks[:, 2:], 4, 16) - 8, half(blocks, 0)


def q4_1(blocks):
    return fields(blocks[:, 4:], 4, 16), half(blocks, 0), half(blocks, 2)


def q5_0(blocks):
    return fields(blocks[:, 6:], 4, 16) + 16 * fields(blocks[:, 2:6], 1, 1) - 16, half(
        blocks, 0
    )


def q5_1(blocks):
    codes = fields(blocks[:, 8:], 4, 16) + 16 * fields(blocks[:, 4:8], 1, 1)
    return codes, half(blocks, 0), half(blocks, 2)


def q8_0(blocks):
    return widen(blocks[:, 2:], "i8"), half(blocks, 0)


def scales_and_offsets(blocks):
    first_scales, first_minimums, rest = (
        blocks[:, 4:8],
        blocks[:, 8:12],
        blocks[:, 12:16],
    )
    sc = np.hstack([first_scales % 64, rest % 16 + first_scales // 64 * 16])
    m = np.hstack([first_minimums % 64, rest // 16 + first_minimums // 64 * 16])
    return half(blocks, 0) * sc.astype(f32), -half(blocks, 2) * m.astype(f32)


def q4_k(blocks):
    return fields(blocks[:, 16:], 4, 32), *scales_and_offsets(blocks)


def q5_k(blocks):
    return fields(blocks[:, 48:], 4, 32) + 16 * fields(
        blocks[:, 16:48], 1, 32
    ), *scales_and_offsets(blocks)


def q6_k(blocks):
    codes = fields(blocks[:, :128], 4, 64) + 16 * fields(blocks[:, 128:192], 2, 32)
    return codes - 32, half(blocks, 208) * widen(blocks[:, 192:208], "i8").astype(f32)


def iq4_nl(blocks):
    return IQ4_TABLE[fields(blocks[:, 2:], 4, 16)], half(blocks, 0)


def iq4_xs(blocks):
    sc = fields(blocks[:, 4:8], 4, 1) + 16 * fields(blocks[:, 2:4], 2, 1) - 32
    return IQ4_TABLE[fields(blocks[:, 8:], 4, 16)], half(blocks, 0) * sc.astype(f32)


def mxfp4(blocks):
    return TWICE_E2M1[fields(blocks[:, 1:], 4, 16)], np.ldexp(
        1.0, blocks[:, :1] - 128
    ).astype(f32)


class Format(NamedTuple):
    length: int
    size: int
    factors: dict[str, tuple[int, str]]  # Where each lies, and its type.
    take_apart: Callable | None = None


D_FIRST = {"d": (0, "f16")}
D_AND_DMIN = D_FIRST | {"dmin": (2, "f16")}
FORMATS = {
    "q4_0": Format(32, 18, D_FIRST, q4_0),
    "q4_1": Format(32, 20, D_AND_DMIN, q4_1),
    "q5_0": Format(32, 22, D_FIRST, q5_0),
    "q5_1": Format(32, 24, D_AND_DMIN, q5_1),
    "q8_0": Format(32, 34, D_FIRST, q8_0),
    "q4_k": Format(256, 144, D_AND_DMIN, q4_k),
    "q5_k": Format(256, 176, D_AND_DMIN, q5_k),
    "q6_k": Format(256, 210, {"d": (208, "f16")}, q6_k),
    "iq4_nl": Format(32, 18, D_FIRST, iq4_nl),
    "iq4_xs": Format(256, 136, D_FIRST, iq4_xs),
    "mxfp4": Format(32, 17, {"d": (0, "i8")}, mxfp4),
    "w4": Format(32, 16, {}),
    "w8": Format(32, 32, {}),
}


def spread(factors, k):
    return np.repeat(factors, k // factors.shape[1], axis=1)


def block_weights(name, rows):
    """`rows` holds bytes, as [rows][bytes of a row]."""
    blocks = rows.astype(np.int64).reshape(-1, FORMATS[name].size)
    value, *factors = (
        part.reshape(len(rows), -1) for part in FORMATS[name].take_apart(blocks)
    )
    return Weights(
        value,
        *(spread(factor, value.shape[1]) for factor in factors),
        halved=name == "q6_k",
    )


def group_weights(name, rows, scales, zero_points):
    codes, z0 = (
        (fields(rows.astype(np.int64), 4, 1), 8)
        if name == "w4"
        else (rows.astype(np.int64), 128)
    )
    weights = Weights(codes - z0, spread(scales, codes.shape[1]))
    if zero_points is not None:
        weights.offset = spread(
            scales * (z0 - zero_points.astype(np.int64)).astype(f32), codes.shape[1]
        )
    return weights
