"""Finds the loop over k in the assembly of RADV, NVK and Turnip, and counts what is in it."""

import re
from dataclasses import dataclass, field

LABEL = re.compile(r"(BB\d+|l\d+):|block\S* \d+ (L\d+) ")
BRANCH = re.compile(
    r"\b(s_branch|s_cbranch\w*|bra pT|bra|jump|br|brao|braa|bany|ball)\s.*?\b(BB\d+|L\d+|l\d+)\b"
)
ALWAYS_TAKEN = ("s_branch", "bra pT", "jump")
NOT_AN_INSTRUCTION = re.compile(r"$|;|}|Native code|\(then repeated")
REPEATS = re.compile(r"\(rpt(\d)\)")
GLOBAL_LOAD = re.compile(r"\b((global|flat|buffer)_load|ld\.global|ldg|ldib|isam)")
# The multiply-adds of an instruction, for each lane or for a whole subgroup. The first match counts.
PER_SUBGROUP = (
    (re.compile(r"v_wmma_\w+16x16x16"), 4096),
    (re.compile(r"[hi]mma\.m16n8k32"), 4096),
    (re.compile(r"[hi]mma\.m16n8k16"), 2048),
    (re.compile(r"[hi]mma\.(m16n8k8|m8n8k16)"), 1024),
)
PER_LANE = (
    (re.compile(r"v_dot4|\bidp4|\bdp4acc"), 4),
    (re.compile(r"v_(dual_)?dot2|v_pk_fma|\bhfma2|\bdp2acc"), 2),
    (
        re.compile(
            r"v_(dual_)?(fma|fmac|mac|mad)(_mix)?_f(32|16)|\bffma|\bmad\.f(32|16)"
        ),
        1,
    ),
)


@dataclass
class Block:
    instructions: list[str] = field(default_factory=list)
    target: str | None = None
    falls_through: bool = True


@dataclass(frozen=True)
class Loop:
    instructions: int
    multiply_adds: float  # Of one lane, in one pass through its instructions.
    has_inner_loops: bool  # They are counted once, however often they run.


def blocks_of(assembly: str) -> tuple[list[Block], dict[str, int]]:
    blocks, starts = [Block()], {}
    for line in map(str.strip, assembly.splitlines()):
        if label := LABEL.match(line):
            starts[label[1] or label[2]] = len(blocks)
            blocks.append(Block())
        elif not NOT_AN_INSTRUCTION.match(line):
            repeats = REPEATS.search(line)
            blocks[-1].instructions += [line] * (1 + int(repeats[1]) if repeats else 1)
            if branch := BRANCH.search(line):
                blocks[-1].target = branch[2]
                blocks[-1].falls_through = branch[1] not in ALWAYS_TAKEN
                blocks.append(Block())
    return blocks, starts


def successors_of(blocks: list[Block], starts: dict[str, int]) -> dict[int, list[int]]:
    return {
        index: ([index + 1] if block.falls_through and index + 1 < len(blocks) else [])
        + ([starts[block.target]] if block.target in starts else [])
        for index, block in enumerate(blocks)
    }


def loops_in(successors: dict[int, list[int]]) -> list[set[int]]:
    """Each loop is a header, with the blocks that lead back to it without passing it. Block 0 is the entry."""
    predecessors: dict[int, list[int]] = {index: [] for index in successors}
    bodies: dict[int, set[int]] = {}
    ends: list[tuple[int, int]] = []
    seen, path = {0}, {0: iter(successors[0])}
    while path:
        index = next(reversed(path))
        following = next(path[index], None)
        if following is None:
            del path[index]
            continue
        predecessors[following].append(index)
        if following in path:
            ends.append((following, index))
        elif following not in seen:
            seen.add(following)
            path[following] = iter(successors[following])
    for header, end in ends:
        body, waiting = bodies.setdefault(header, {header}), [end]
        while waiting:
            index = waiting.pop()
            if index not in body:
                body.add(index)
                waiting += predecessors[index]
    return list(bodies.values())


def multiply_adds_of(instruction: str, lanes: int) -> float:
    for pattern, count in PER_SUBGROUP:
        if pattern.search(instruction):
            return count / lanes
    # One of RDNA3's instructions can hold two.
    return next(
        (
            count * found
            for pattern, count in PER_LANE
            if (found := len(pattern.findall(instruction)))
        ),
        0,
    )


def main_loop(assembly: str, lanes: int) -> Loop | None:
    """Of the loops that both read memory and multiply, the one whose instructions multiply the most each."""
    blocks, starts = blocks_of(assembly)
    bodies = loops_in(successors_of(blocks, starts))
    sums = [
        sum(multiply_adds_of(line, lanes) for line in block.instructions)
        for block in blocks
    ]
    loads = [
        any(GLOBAL_LOAD.search(line) for line in block.instructions) for block in blocks
    ]
    loops = [
        Loop(
            instructions=sum(len(blocks[index].instructions) for index in body),
            multiply_adds=sum(sums[index] for index in body),
            has_inner_loops=any(
                other < body and any(sums[index] for index in other) for other in bodies
            ),
        )
        for body in bodies
        if any(loads[index] for index in body) and any(sums[index] for index in body)
    ]
    return max(
        loops, key=lambda loop: loop.multiply_adds / loop.instructions, default=None
    )
