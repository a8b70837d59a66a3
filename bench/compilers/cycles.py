"""Estimates the cycles of a kernel's main loop on AMD's GPUs, from RADV's listing under ACO_DEBUG=perfinfo."""

import re
from dataclasses import dataclass, field

from assembly import GLOBAL_LOAD, loops_in, multiply_adds_of

BLOCK = re.compile(r"BB(\d+)$")
PREDECESSORS = re.compile(r"linear preds:([^/]*)/")
INSTRUCTION = re.compile(r"\(\s*(\d+) clk\)\s+(?:[^=]*= )?(\w+)")
SKIP = re.compile(r"s_cbranch_execz block:BB(\d+)")

# The rates of AMD's vector units, as RADV's compiler takes them.
QUARTER_RATE = re.compile(r"v_mul_(lo|hi)_[iu]32")
SLOW_ON_GCN = re.compile(r"v_(rcp|rsq|sqrt|exp|log|sin|cos)_")
HALF_RATE = re.compile(r"v_(lshl|lshr|ashr)rev_[bi]64|v_mad_(co_)?[iu]64")
# From RDNA3 on, these take one cycle for 64 lanes.
DUAL_ISSUE = re.compile(
    r"v_((fma|fmac|fmaak|fmamk|mul|add|sub|subrev|max|min)_(num_)?f(32|16)|(mov|cndmask)_b32|dot2c?_f32_f16)"
)


@dataclass(frozen=True)
class Hardware:
    generation: int  # Zero for GCN, and otherwise that of RDNA.
    lanes: int

    def vector_cycles(self, mnemonic: str) -> int:
        """For how long an instruction holds the vector unit."""
        if not mnemonic.startswith("v_"):
            return 0
        if mnemonic.startswith("v_wmma"):
            if self.generation == 3:
                return 32
            return 8 if mnemonic.endswith("iu8") else 16
        cycles = 4 if QUARTER_RATE.match(mnemonic) else 1
        cycles = 2 if HALF_RATE.match(mnemonic) else cycles
        if self.generation == 0:
            return 16 if SLOW_ON_GCN.match(mnemonic) else 4 * cycles
        if self.generation >= 3 and DUAL_ISSUE.match(mnemonic):
            return 1
        return cycles * self.lanes // 32


@dataclass
class Cost:
    """Of one subgroup."""

    alone: int = 0  # The cycles with a SIMD to itself, and a fixed latency of memory.
    vector: int = 0  # The cycles for which it holds the vector unit.
    multiply_adds: float = 0
    wide_multiply_adds: float = 0  # Those of matrix units and of int8 dot products.

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.alone + other.alone,
            self.vector + other.vector,
            self.multiply_adds + other.multiply_adds,
            self.wide_multiply_adds + other.wide_multiply_adds,
        )

    def cycles(self, subgroups: float) -> float:
        """The SIMD's cycles for each of so many subgroups, which hide each other's waits."""
        return max(self.vector, self.alone / subgroups)


@dataclass
class Block:
    cost: Cost = field(default_factory=Cost)
    loads: bool = False
    successors: list[int] = field(default_factory=list)
    # Where it jumps if no lane takes a divergent branch.
    skips_to: int | None = None


def blocks_of(listing: str, hardware: Hardware) -> dict[int, Block]:
    blocks: dict[int, Block] = {}
    number = 0
    for line in map(str.strip, listing.splitlines()):
        if label := BLOCK.match(line):
            number = int(label[1])
            blocks.setdefault(number, Block())
        elif predecessors := PREDECESSORS.search(line):
            for each in re.findall(r"\d+", predecessors[1]):
                blocks.setdefault(int(each), Block()).successors.append(number)
        elif instruction := INSTRUCTION.match(line):
            clocks, mnemonic = instruction.groups()
            block = blocks[number]
            count = hardware.lanes * multiply_adds_of(line, hardware.lanes)
            block.cost += Cost(
                int(clocks),
                hardware.vector_cycles(mnemonic),
                count,
                count if mnemonic.startswith(("v_wmma", "v_dot4")) else 0,
            )
            block.loads |= GLOBAL_LOAD.match(mnemonic) is not None
            if skip := SKIP.search(line):
                block.skips_to = int(skip[1])
    return blocks


def usual_pass(blocks: dict[int, Block], body: set[int]) -> list[int]:
    """The way through a loop that has the fewest cycles for each multiply-add.

    So it leaves out rare work behind uniform branches, as for masks. Some lane takes each side of a divergent
    branch. Blocks are numbered so that only a loop's last branch leads backwards.
    """
    header = min(body)

    def cheapest(price: float) -> list[int]:
        ways = {header: (0.0, [header])}
        for number in sorted(body):
            if number not in ways:
                continue
            block = blocks[number]
            onward = [each for each in block.successors if each in body]
            if len(onward) > 1:
                onward = [each for each in onward if each != block.skips_to]
            for following in (each for each in onward if each > number):
                cost = blocks[following].cost
                total = ways[number][0] + cost.alone - price * cost.multiply_adds
                if following not in ways or total < ways[following][0]:
                    ways[following] = (total, [*ways[number][1], following])
        ends = [each for each in ways if header in blocks[each].successors]
        return min((ways[each] for each in ends), default=(0.0, []))[1]

    # Dinkelbach's method: each way's ratio is the price at which to look for a better one.
    price, best = 1e9, list[int]()
    while way := cheapest(price):
        cost = sum((blocks[each].cost for each in way), Cost())
        if cost.multiply_adds == 0 or cost.alone / cost.multiply_adds >= price:
            break
        price, best = cost.alone / cost.multiply_adds, way
    return best


def main_loop_cost(listing: str, hardware: Hardware, trips: int = 1) -> Cost | None:
    """One pass through the loop that reads memory and has the fewest cycles for each multiply-add.

    An inner loop counts as so many trips if it multiplies, and as one if not.
    """
    blocks = blocks_of(listing, hardware)
    bodies = loops_in({number: block.successors for number, block in blocks.items()})
    costs = []
    for body in bodies:
        way = set(usual_pass(blocks, body))
        inner = [other for other in bodies if other < body and min(other) in way]
        repeats = dict.fromkeys(way.union(*inner), 1)
        for other in inner:
            if any(blocks[each].cost.multiply_adds for each in other):
                repeats |= dict.fromkeys(other, trips)
        if any(blocks[each].loads for each in repeats):
            costs.append(
                sum(
                    (
                        blocks[each].cost
                        for each, count in repeats.items()
                        for _ in range(count)
                    ),
                    Cost(),
                )
            )
    return min(costs, key=lambda cost: cost.alone / cost.multiply_adds, default=None)
