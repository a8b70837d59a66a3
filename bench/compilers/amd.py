"""Compares the main loops of the planner's kernels with ggml-vulkan's on AMD's compilers, as a Markdown table.

It fails if one of ours takes more estimated cycles for each multiply-add, or has under half the occupancy.
"""

import math
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compiled import (
    REGISTERS,
    SUBGROUPS,
    CompileError,
    Pipeline,
    Plan,
    argument_parser,
    compile_on,
)
from cycles import Cost, Hardware, main_loop_cost

# Zero for GCN, and otherwise the generation of RDNA.
GENERATIONS = {
    "polaris10": 0,
    "vega20": 0,
    "navi21": 2,
    "vangogh": 2,
    "navi31": 3,
    "strix1": 3,
    "gfx1201": 4,
}
MMA_ROWS = 16


@dataclass(frozen=True)
class Work:
    name: str
    options: tuple[str, ...]
    rows: int  # The tokens, or the queries times the heads of a group. A wider tile is partly wasted.
    head_size: int = 0  # Of attention.


def quantized(tokens: int) -> Work:
    options = (
        "--shape",
        f"4096x{tokens}x14336",
        "--type",
        "q4_k",
        "--allow-narrowing",
        "f16,int8",
    )
    return Work(f"Q4_K, {tokens} token{'s' * (tokens > 1)}", options, tokens)


def attention(queries: int) -> Work:
    shape = f"attention {queries}x16384 heads=32/8 dims=128x128 mask=given"
    name = f"Attention, {queries} {'queries' if queries > 1 else 'query'}"
    return Work(name, ("--shape", shape), 4 * queries, head_size=128)


WORK = (
    Work("f16", ("--shape", "4096", "--type", "f16"), 4096),
    quantized(512),
    quantized(1),
    attention(512),
    attention(1),
)


@dataclass(frozen=True)
class Estimate:
    registers: int
    occupancy: int
    cycles: float  # Of a SIMD at that occupancy, for 1,000 multiply-adds.
    alone: float  # The same with one subgroup.


def estimate_of(
    pipeline: Pipeline, hardware: Hardware, cost: Cost, multiply_adds: float
) -> Estimate:
    occupancy = pipeline.statistic(SUBGROUPS)
    # On RDNA the driver counts in subgroups of 32.
    subgroups = occupancy * 32 / hardware.lanes if hardware.generation else occupancy
    scale = 1000 / multiply_adds
    return Estimate(
        pipeline.statistic(REGISTERS),
        occupancy,
        cost.cycles(subgroups) * scale,
        cost.alone * scale,
    )


def grid_of(plan: Plan, lanes: int) -> float:
    """The subgroups of a workgroup, from the kernel's name."""
    size = re.search(r"-[wt]([\dx]+)", plan.kernel)
    if size is None:
        raise LookupError(f"{plan.kernel} names no grid")
    count = math.prod(map(int, size[1].split("x")))
    return count if "matrix" in plan.kernel else count / lanes


def ours(plan: Plan, generation: int, work: Work) -> Estimate:
    """Only the multiply-adds that the tile needs count, however many instructions each takes."""
    hardware = Hardware(generation, plan.main.subgroup_size)
    rows, columns, step = plan.tile
    if work.head_size:
        needed = min(rows, work.rows) * 2 * work.head_size * step
    else:
        needed = rows * min(columns, work.rows) * step
    # The dot family alone has an inner loop, over the sub-blocks of a step.
    cost = main_loop_cost(
        plan.main.listing, hardware, step // 32 if plan.kernel.startswith("dot-") else 1
    )
    if cost is None:
        raise LookupError(f"{plan.kernel} has no main loop")
    multiply_adds = needed / grid_of(plan, hardware.lanes)
    if multiply_adds > 1.05 * cost.multiply_adds:
        raise LookupError(
            f"the loop that was found in {plan.kernel} is not all of a step"
        )
    # In a plain GEMV, those that dequantize are as many again. ggml's cannot be told apart, so both sides' count.
    if work.rows == 1 and not cost.wide_multiply_adds:
        multiply_adds = cost.multiply_adds
    return estimate_of(plan.main, hardware, cost, multiply_adds)


def ggmls(pipelines: list[Pipeline], generation: int, work: Work) -> Estimate:
    """Its tiles are not known here, so its multiply-adds are counted from its instructions."""
    loops = [
        (pipeline, hardware, cost)
        for pipeline in pipelines
        if (
            cost := main_loop_cost(
                pipeline.listing,
                hardware := Hardware(generation, pipeline.subgroup_size),
            )
        )
    ]
    if not loops:
        raise LookupError("none of ggml's pipelines has a main loop")
    pipeline, hardware, cost = max(loops, key=lambda loop: loop[2].multiply_adds)
    multiply_adds = cost.multiply_adds
    if cost.wide_multiply_adds and not work.head_size:
        multiply_adds = cost.wide_multiply_adds
    if "v_wmma" in pipeline.listing:
        multiply_adds *= min(work.rows / MMA_ROWS, 1)
    return estimate_of(pipeline, hardware, cost, multiply_adds)


def row_of(gpu: str, build: Path, work: Work) -> tuple[str, bool]:
    """A line of the table, and whether it meets the rule."""
    try:
        compiled = compile_on(
            gpu, build, ["--peers", "ggml", *work.options], with_cycles=True
        )
        [plan], [pipelines] = compiled.plans, compiled.ggml.values()
        own, peer = (
            ours(plan, GENERATIONS[gpu], work),
            ggmls(pipelines, GENERATIONS[gpu], work),
        )
    except (CompileError, LookupError, ValueError) as error:
        return f"| {gpu} | {work.name} | FAILED: {error} |", False
    is_met = own.cycles <= peer.cycles and 2 * own.occupancy >= peer.occupancy
    cells = (
        gpu,
        work.name,
        f"`{plan.kernel.partition('/')[0]}`",
        f"{own.registers} / {peer.registers}",
        f"{own.occupancy} / {peer.occupancy}",
        f"{own.cycles:.1f} / {peer.cycles:.1f}{'' if is_met else ' MISSED'}",
        f"{own.alone:.1f} / {peer.alone:.1f}",
    )
    return f"| {' | '.join(cells)} |", is_met


def main() -> int:
    parser = argument_parser(__doc__, tuple(GENERATIONS))
    options = parser.parse_args()
    if unknown := set(options.gpus) - set(GENERATIONS):
        parser.error(f"not one of AMD's compilers: {', '.join(sorted(unknown))}")
    print(
        "| GPU | Work | Kernel | Registers | Occupancy | Cycles | Alone |\n|---|---|---|---|---|---|---|"
    )
    all_met = True
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = [
            pool.submit(row_of, gpu, options.build.resolve(), work)
            for gpu in options.gpus
            for work in WORK
        ]
        for row in rows:
            line, is_met = row.result()
            print(line, flush=True)
            all_met &= is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
