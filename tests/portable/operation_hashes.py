"""Draws the cases of host/cpu/portable/operation_cases.txt and hashes their results under operations.py.

Run as a program, it writes the hashes into that file.
"""

import numpy as np
import operations
from definition import stored_bits
from hashes import CASES_FILE, Case, write_hashes
from weight_formats import FORMATS, block_weights

OPERATION_CASES_FILE = CASES_FILE.with_name("operation_cases.txt")
f32 = np.float32


def packed_blocks(scale, offset, codes, name):
    """In ggml's layout."""
    factors = [x for x in (scale, offset) if x is not None]
    parts = [
        np.where(np.isnan(x), 0x7E00, x.astype(np.float16).view(np.uint16))
        .astype("<u2")
        .view(np.uint8)
        for x in factors
    ]
    if name.startswith("q5"):
        parts.append(np.packbits(codes >> 4, -1, "little"))
    parts.append(
        codes if name == "q8_0" else codes[:, :16] % 16 + codes[:, 16:] % 16 * 16
    )
    return np.hstack([part.astype(np.uint8) for part in parts])


class OperationCase(Case):
    def number(self, key):
        return self.scalar(key, "0,0")

    def cache(self, key, name, lines, length):
        if name not in FORMATS:
            return self.values(key, name, lines, length)
        _, size, factors, _ = FORMATS[name]
        blocks = self.bits(key, "i8", lines, length // 32 * size).reshape(
            lines, -1, size
        )
        drawn = self.bits("d", "f16", lines, length // 16)
        for index, (at, _) in enumerate(factors.values()):
            blocks[:, :, at + 1], blocks[:, :, at] = np.divmod(drawn[:, index::2], 256)
        weights = block_weights(name, blocks.reshape(lines, -1))
        found = weights.scale * weights.value.astype(f32)
        return found if weights.offset is None else found + weights.offset

    def attention_rows(self):
        """For each row of the output, the arguments of operations.attention."""
        queries, keys = map(int, self.parts("shape"))
        heads, key_heads = map(int, self.parts("heads"))
        key_dim, value_dim = map(int, self.parts("dims"))
        types = self.parts("types")
        q = self.values("q", types[0], queries * heads, key_dim)
        k = self.cache("k", types[1], keys * key_heads, key_dim)
        v = self.cache("v", types[2], keys * key_heads, value_dim)
        behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
        mask = self.values("mask", "f16", queries, keys)
        if mask is None:
            mask = -abs(behind).astype(f32) * ("max-bias" in self.settings)
        mask[(behind < 0) & ("causal" in self.settings)] = -np.inf
        mask[abs(behind) >= int(self.settings.get("window", keys))] = -np.inf
        sinks = self.values("sinks", "f32", 1, heads)
        for row in range(queries * heads):
            query, head = divmod(row, heads)
            own = slice(head * key_heads // heads, None, key_heads)
            options = {
                "scale": self.number("scale"),
                "cap": self.number("cap"),
                "head_slope": operations.slope(self.number("max-bias"), head, heads),
                "sink": -np.inf if sinks is None else sinks[0, head],
            }
            yield (q[row], k[own], v[own], mask[query]), options

    def floats(self):
        """The result of an operation that gives only floats."""
        name = self.settings["op"].replace("-", "_")
        if name == "attention":
            return np.stack(
                [
                    operations.attention(*row, **options)
                    for row, options in self.attention_rows()
                ]
            )
        x, y = self.operand("x"), self.operand("y")
        if name == "rope":
            factors = self.values("factors", "f32", 1, x.shape[1] // 2)
            return operations.rope(
                x,
                self.values("positions", "i32", 1, len(x))[0],
                log2_scale=self.number("log2-scale"),
                stretch=self.number("stretch"),
                magnitude=self.number("magnitude"),
                neox="neox" in self.settings,
                factors=None if factors is None else factors[0],
                yarn=(*map(int, self.parts("yarn")), 1)
                if "yarn" in self.settings
                else None,
            )
        if name == "clamped_swiglu":
            return operations.clamped_swiglu(x, y, 1.702, 7)
        if name == "divide":
            return x / (y + f32(0))
        function = getattr(operations, "total" if name == "sum" else name)
        return (
            function(x, self.number("epsilon"))
            if name.endswith("norm")
            else function(x)
        )

    def operand(self, key):
        return self.values(key, "f32", *map(int, self.parts("shape")))

    @np.errstate(all="ignore")
    def result(self):
        if self.settings["op"] == "quantize":
            name = self.settings["type"]
            return packed_blocks(
                *operations.quantize(self.operand("x").reshape(-1, 32), name), name
            )
        if self.settings["op"] == "router":
            order, weights = operations.router(
                self.operand("x"), int(self.settings["chosen"]), "last" in self.settings
            )
            return np.append(order.astype(np.uint32), stored_bits(weights, "f32"))
        floats = self.floats()
        assert floats.dtype == f32
        return stored_bits(floats, self.parts("types", "f32")[-1])


if __name__ == "__main__":
    write_hashes(OPERATION_CASES_FILE, OperationCase)
