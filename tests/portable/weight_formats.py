"""Takes quantized rows apart into the values, scales and offsets that docs/numerics.md names."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from definition import Weights, f32, widen
from gguf import quants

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


def q2_k(blocks):
    sc, m = blocks[:, :16] % 16, blocks[:, :16] // 16
    return (
        fields(blocks[:, 16:80], 2, 32),
        half(blocks, 80) * sc.astype(f32),
        -half(blocks, 82) * m.astype(f32),
    )


def q3_k(blocks):
    codes = fields(blocks[:, 32:96], 2, 32) + 4 * fields(blocks[:, :32], 1, 32)
    sc = fields(blocks[:, 96:104], 4, 8) + 16 * fields(blocks[:, 104:108], 2, 4) - 32
    return codes - 4, half(blocks, 108) * sc.astype(f32)


def tq1_0(blocks):
    runs = [(blocks[:, :32], 5), (blocks[:, 32:48], 5), (blocks[:, 48:52], 4)]
    digits = [
        run * 3 ** (n + 1) // 256 % 3 for run, count in runs for n in range(count)
    ]
    return np.hstack(digits) - 1, half(blocks, 52)


def tq2_0(blocks):
    return fields(blocks[:, :64], 2, 32) - 1, half(blocks, 64)


def q1_0(blocks):
    return 2 * fields(blocks[:, 2:], 1, 1) - 1, half(blocks, 0)


def q2_0(blocks):
    return fields(blocks[:, 2:], 2, 1) - 1, half(blocks, 0)


def e4m3_magnitude(byte):
    exponent, fraction = byte // 8 % 16, byte % 8
    return np.where(
        exponent == 0, fraction / 512, np.ldexp(1 + fraction / 8, exponent - 7)
    ).astype(f32)


def nvfp4(blocks):
    scales = np.where(
        blocks[:, :4] == 0x7F, f32(0), e4m3_magnitude(blocks[:, :4]) / f32(2)
    )
    return TWICE_E2M1[fields(blocks[:, 4:], 4, 8)], scales


def entries(kind, indexes):
    """From the codebook that the `gguf` package holds."""
    kind.init_grid()
    return kind.grid[0, 0].astype(np.int64)[indexes].reshape(len(indexes), -1)


def words(data, size):
    return data.reshape(len(data), -1, size) @ 256 ** np.arange(size)


def bit_fields(numbers, width):
    """The four lowest fields of each."""
    return (numbers[..., None] >> width * np.arange(4) & (1 << width) - 1).reshape(
        len(numbers), -1
    )


def signs(octets):
    return 1 - 2 * fields(octets, 1, 1)


def even_signs(sevens):
    return signs(sevens + 128 * (np.bitwise_count(sevens).astype(np.int64) % 2))


def odd_scale(d, sc, divisor=1):
    return d * (2 * sc + 1).astype(f32) / f32(divisor)


def iq1_s(blocks):
    rest = words(blocks[:, 34:], 2)
    scale = odd_scale(half(blocks, 0), rest >> 12 & 7)
    value = entries(quants.IQ1_S, blocks[:, 2:34] + 256 * bit_fields(rest, 3))
    return value, scale, scale / np.where(rest >> 15, f32(-8), f32(8))


def iq1_m(blocks):
    nibbles, rest = fields(blocks[:, 32:48], 4, 1), words(blocks[:, 48:], 2)
    d = widen((rest >> 12) @ 16 ** np.arange(4)[:, None], "f16")
    value = 8 * entries(quants.IQ1_M, blocks[:, :32] + 256 * (nibbles % 8))
    return value + np.repeat(1 - 2 * (nibbles // 8), 8, axis=1), odd_scale(
        d, bit_fields(rest, 3), 8
    )


def iq2_xxs(blocks):
    indexes, rest = words(blocks[:, 2:], 4)[:, ::2], words(blocks[:, 2:], 4)[:, 1::2]
    value = entries(quants.IQ2_XXS, bit_fields(indexes, 8)) * even_signs(
        bit_fields(rest, 7)
    )
    return value, odd_scale(half(blocks, 0), rest >> 28, 8)


def iq2_xs(blocks):
    codes = words(blocks[:, 2:66], 2)
    value = entries(quants.IQ2_XS, codes % 512) * even_signs(codes // 512)
    return value, odd_scale(half(blocks, 0), fields(blocks[:, 66:], 4, 1), 8)


def iq2_s(blocks):
    indexes = blocks[:, 2:34] + 256 * fields(blocks[:, 66:74], 2, 1)
    value = entries(quants.IQ2_S, indexes) * signs(blocks[:, 34:66])
    return value, odd_scale(half(blocks, 0), fields(blocks[:, 74:], 4, 1), 8)


def iq3_xxs(blocks):
    rest = words(blocks[:, 66:], 4)
    value = entries(quants.IQ3_XXS, blocks[:, 2:66]) * even_signs(bit_fields(rest, 7))
    return value, odd_scale(half(blocks, 0), rest >> 28, 4)


def iq3_s(blocks):
    indexes = blocks[:, 2:66] + 256 * fields(blocks[:, 66:74], 1, 1)
    value = entries(quants.IQ3_S, indexes) * signs(blocks[:, 74:106])
    return value, odd_scale(half(blocks, 0), fields(blocks[:, 106:], 4, 1))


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
    "q2_k": Format(256, 84, {"d": (80, "f16"), "dmin": (82, "f16")}, q2_k),
    "q3_k": Format(256, 110, {"d": (108, "f16")}, q3_k),
    "iq1_s": Format(256, 50, D_FIRST, iq1_s),
    "iq1_m": Format(256, 56, {"d": (48, "f16")}, iq1_m),
    "iq2_xxs": Format(256, 66, D_FIRST, iq2_xxs),
    "iq2_xs": Format(256, 74, D_FIRST, iq2_xs),
    "iq2_s": Format(256, 82, D_FIRST, iq2_s),
    "iq3_xxs": Format(256, 98, D_FIRST, iq3_xxs),
    "iq3_s": Format(256, 110, D_FIRST, iq3_s),
    "tq1_0": Format(256, 54, {"d": (52, "f16")}, tq1_0),
    "tq2_0": Format(256, 66, {"d": (64, "f16")}, tq2_0),
    "q1_0": Format(128, 18, D_FIRST, q1_0),
    "q2_0": Format(64, 18, D_FIRST, q2_0),
    "nvfp4": Format(64, 36, {}, nvfp4),
    "fp8_e4m3": Format(32, 32, {}),
    "fp8_e5m2": Format(32, 32, {}),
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
        halved=value.shape[1] == 16 * factors[0].shape[1],
    )


def fp8_values(name, codes):
    if name == "fp8_e5m2":
        return widen(256 * codes, "f16")
    magnitudes = np.where(codes % 128 == 127, f32(np.nan), e4m3_magnitude(codes))
    return np.where(codes < 128, magnitudes, -magnitudes)


def group_weights(name, rows, scales, zero_points):
    if name.startswith("fp8"):
        return Weights(
            fp8_values(name, rows.astype(np.int64)), spread(scales, rows.shape[1])
        )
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
