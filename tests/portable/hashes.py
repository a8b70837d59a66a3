"""Draws the cases of host/cpu/portable/cases.txt and hashes their results under definition.py.

Run as a program, it writes the hashes into that file.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import definition
import numpy as np
from definition import widen
from weight_formats import FORMATS, block_weights, group_weights

CASES_FILE = Path(__file__).parents[2] / "host" / "cpu" / "portable" / "cases.txt"
TYPE_BITS = {"f32": 32, "f16": 16, "bf16": 16, "i8": 8, "i32": 32}
FRACTION_BITS_AND_BIAS = {"f32": (23, 127), "f16": (10, 15), "bf16": (7, 127)}


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def splitmix64(seed, index):
    x = np.uint64(seed % 2**64) + (index.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


def float_bits(type_name, exponent, random, keep):
    fraction_bits, bias = FRACTION_BITS_AND_BIAS[type_name]
    cleared = max(fraction_bits - keep, 0)
    fraction = (random % 2**fraction_bits).astype(np.int64) >> cleared << cleared
    field = np.minimum(exponent, bias) + bias
    subnormal = (2**fraction_bits + fraction) >> np.clip(1 - field, 0, 31)
    sign = (random >> 63).astype(np.int64) << TYPE_BITS[type_name] - 1
    return sign | np.where(field > 0, field << fraction_bits | fraction, subnormal)


def paint(elements, layer, seed, type_name):
    words = {}
    for word in layer.split(","):
        name, *numbers = word.split(":")
        words[name] = [int(number, 16 if name == "hex" else 10) for number in numbers]
    chosen = np.zeros(elements.shape, bool)
    chosen[slice(*words.get("lines", [None])), slice(*words.get("depth", [None]))] = (
        True
    )
    modulus, remainder = words.get("every", [1, 0])
    chosen[:, np.arange(elements.shape[1]) % modulus != remainder] = False
    index = np.flatnonzero(chosen)
    if "one-in" in words:
        index = index[splitmix64(~seed, index) % words["one-in"][0] == 0]
    line, place = np.divmod(index, elements.shape[1])
    random = splitmix64(seed, index)
    pick = ((random >> 24) % 2**32).astype(np.int64)

    def between(low, high):
        return low + pick % (high - low + 1)

    if "exp" in words:
        exponent = between(*words["exp"]) + line * words.get("slope", [0])[0]
        bits = float_bits(type_name, exponent, random, words.get("keep", [23])[0])
    elif "int" in words:
        bits = between(*words["int"])
    elif "hex" in words:
        bits = np.array(words["hex"])[pick % len(words["hex"])]
    elif "copy" in words:
        source = place - words["copy"][0]
        assert source.min() >= 0 and not chosen[line, source].any()
        bits = elements[line, source]
    else:
        assert "nudge" in words
        bits = elements[line, place] + between(-1, 1)
    sign = 1 << TYPE_BITS[type_name] - 1
    if "pos" in words:
        bits = bits & ~sign
    if "neg" in words:
        bits = bits ^ sign
    elements[line, place] = bits % (2 * sign)


@dataclass
class Case:
    name: str
    line_number: int
    expected_hash: int
    settings: dict[str, str]

    def parts(self, key, default=None):
        return self.settings.get(key, default).split(",")

    def scalar(self, key, default):
        return math.ldexp(*map(int, self.parts(key, default)))

    def bits(self, key, type_name, lines, k):
        elements = np.zeros((lines, k), np.int64)
        for number, layer in enumerate(self.settings[key].split("+")):
            paint(
                elements,
                layer,
                fnv1a(f"{self.name}/{key}".encode()) + number,
                type_name,
            )
        return elements

    def values(self, key, type_name, lines, k=1):
        return (
            widen(self.bits(key, type_name, lines, k), type_name)
            if key in self.settings
            else None
        )

    def blocks(self, name, rows, k):
        length, size, factors, _ = FORMATS[name]
        blocks = self.bits("a", "i8", rows, k // length * size).reshape(rows, -1, size)
        for key, (at, type_name) in factors.items():
            bits = self.bits(key, type_name, rows, k // length)
            if name == "iq1_m":
                nibbles = bits[..., None] >> 4 * np.arange(4, dtype=bits.dtype) & 15
                blocks[:, :, at + 1 :: 2] = (
                    blocks[:, :, at + 1 :: 2] % 16 + 16 * nibbles
                )
                continue
            for byte in range(TYPE_BITS[type_name] // 8):
                blocks[:, :, at + byte] = bits >> 8 * byte & 255
        return blocks.reshape(rows, -1)

    def a(self, name, rows, k):
        if name not in FORMATS:
            return self.values("a", name, rows, k)
        if "groups" not in self.settings:
            return block_weights(name, self.blocks(name, rows, k))
        size, scale_type = self.parts("groups")
        groups = k // (int(size) or k)
        # Only cases with one matrix share scales among rows.
        shared = int(self.settings.get("group-rows", 1)) or rows
        scales = self.values("a_scales", scale_type, -(-rows // shared), groups)
        scales = np.repeat(scales, shared, axis=0)[:rows]
        zero_points = (
            self.bits("a_zeros", "i8", rows, groups)
            if "a_zeros" in self.settings
            else None
        )
        return group_weights(name, self.blocks(name, rows, k), scales, zero_points)

    @np.errstate(all="ignore")
    def result(self):
        """The bits of D, as [batch][m][n]."""
        m, n, k = map(int, self.parts("shape"))
        a_type, b_type, d_type = self.parts("types")
        experts, slots, tokens = map(int, self.parts("experts", "1,1,1"))
        a = self.a(a_type, experts * m, k)
        b = self.values("b", b_type, tokens * n, k)
        c = self.values("c", d_type, tokens * slots * m, n)
        ids = self.values("ids", "i32", tokens, slots)
        a_scales = (
            self.values("a_scales", "f32", experts * m) if a_type == "i8" else None
        )
        b_scales = self.values("b_scales", "f32", tokens * n)
        bias = None
        if "bias-per" in self.settings:
            side, bias_type = self.parts("bias-per")
            bias = (
                self.values("bias", bias_type, m)
                if side == "row"
                else self.values("bias", bias_type, n).T
            )

        results = []
        for batch, expert in enumerate([0] if ids is None else ids.flat):
            rows = slice(expert * m, (expert + 1) * m)
            columns = slice(batch // slots * n, (batch // slots + 1) * n)
            total, scales = None, []
            if 0 <= expert < experts:
                total = definition.sums(a[rows], b[columns], "int8" in self.settings)
                scales += [] if a_scales is None else [a_scales[rows]]
                scales += [] if b_scales is None else [b_scales[columns].T]
            results.append(
                definition.epilogue(
                    total,
                    (m, n),
                    d_type,
                    alpha=self.scalar("alpha", "1,0"),
                    beta=self.scalar("beta", "0,0"),
                    scales=scales,
                    c=None if c is None else c[batch * m : (batch + 1) * m],
                    bias=bias,
                    activation="relu"
                    if "relu" in self.settings
                    else self.settings.get("activation"),
                )
            )
        return np.stack(results)


def output_hash(bits):
    return fnv1a(bits.astype(bits.dtype.newbyteorder("<")).tobytes())


def read_cases(file=CASES_FILE, kind=Case):
    cases = []
    for number, line in enumerate(file.read_text().splitlines()):
        if not line or line.startswith("#"):
            continue
        first, name, *words = line.split()
        settings = dict(word.partition("=")[::2] for word in words)
        if first == "family":
            family, shared = name, settings
        else:
            cases.append(
                kind(f"{family}/{name}", number, int(first, 16), shared | settings)
            )
    return cases


def write_hashes(file=CASES_FILE, kind=Case):
    lines = file.read_text().splitlines()
    for case in read_cases(file, kind):
        lines[case.line_number] = (
            f"{output_hash(case.result()):016x} {lines[case.line_number].split(' ', 1)[1]}"
        )
    file.write_text("\n".join(lines) + "\n", newline="\n")


if __name__ == "__main__":
    write_hashes()
