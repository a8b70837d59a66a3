"""Prints what real GPU compilers make of the planner's kernels and of ggml-vulkan's, as a Markdown table.

amd.py has a closer comparison for AMD's GPUs.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from compiled import (
    REGISTERS,
    SPILLS,
    SUBGROUPS,
    CompileError,
    Pipeline,
    argument_parser,
    compile_on,
)

JOBS = (
    "--shape 4096 --type f16",
    "--shape 4096x512x14336 --type q4_k --allow-narrowing f16,int8",
    "--shape 4096x1x14336 --type q4_k --allow-narrowing f16,int8",
)
HEADINGS = (
    "GPU",
    "GEMM",
    "Kernel",
    "Registers",
    "Spills",
    "Occupancy",
    "Multiply-adds an instruction",
)


def figures_of(pipeline: Pipeline) -> list[str]:
    loop = pipeline.loop
    density = (
        f"{loop.multiply_adds / loop.instructions:.2f}{'*' * loop.has_inner_loops}"
        if loop
        else ""
    )
    return [
        *(str(pipeline.statistic(names)) for names in (REGISTERS, SPILLS, SUBGROUPS)),
        density,
    ]


def gemm_among(pipelines: list[Pipeline]) -> Pipeline:
    """ggml's pipelines have no names here. The others only convert an input or add up partial sums."""
    return max(
        pipelines,
        key=lambda pipeline: (pipeline.statistic(REGISTERS), len(pipeline.assembly)),
    )


def rows_of(gpu: str, build: Path, job: str) -> Iterator[list[str]]:
    compiled = compile_on(
        gpu, build, ["--peers", "ggml", *job.split()], with_assembly=True
    )
    for plan in compiled.plans:
        yield [gpu, plan.case, f"`{plan.kernel}`", *figures_of(plan.main)]
    for case, pipelines in compiled.ggml.items():
        if pipelines:
            yield [gpu, case, "ggml-vulkan", *figures_of(gemm_among(pipelines))]


def main() -> int:
    parser = argument_parser(
        __doc__,
        ("apple-m1", "adreno-740", "nvk-ampere", "intel-alchemist", "intel-xe2"),
    )
    parser.add_argument(
        "--job",
        action="append",
        help="options of anygemm-bench, in one word; repeatable",
    )
    options = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n|{'---|' * len(HEADINGS)}")
    status = 0
    for gpu in options.gpus:
        for job in options.job or JOBS:
            try:
                for row in rows_of(gpu, options.build.resolve(), job):
                    print(f"| {' | '.join(row)} |", flush=True)
            except (CompileError, LookupError) as error:
                print(f"{gpu}, {job}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
