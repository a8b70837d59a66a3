"""Compiles every pipeline that the benchmark would run with real GPU compilers. Fails if one spills."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compiled import (
    REGISTERS,
    SPILLS,
    Compiled,
    CompileError,
    argument_parser,
    compile_on,
)


@dataclass(frozen=True)
class Instruction:
    """What a GPU's fastest multiplication must be compiled to, and the GEMMs that show it."""

    mnemonic: str
    subgroup_size: int | None
    jobs: tuple[str, ...]


Q4 = "--shape 4096x512x4096 --type q4_k --allow-narrowing f16,int8"
MATRIX_UNITS = Instruction(
    "v_wmma", 32, ("--shape 4096 --type f16", "--shape 4096 --type i8", Q4)
)
PACKED_DOTS = Instruction(
    "v_dot4",
    None,
    (
        "--shape 4096 --type i8",
        Q4,
        "--shape 4096x32x4096 --type q4_k --allow-narrowing f16,int8",
    ),
)
INSTRUCTIONS = {"navi21": PACKED_DOTS, "navi31": MATRIX_UNITS, "gfx1201": MATRIX_UNITS}


def spills_in(compiled: Compiled) -> Iterator[str]:
    seen: set[int] = set()
    for plan in compiled.plans:
        for pipeline in plan.pipelines:
            if id(pipeline) not in seen and (spills := pipeline.statistic(SPILLS)):
                yield f"{plan.case}, {plan.level}, {plan.kernel}: {pipeline.module} has {spills} spills"
            seen.add(id(pipeline))


def missing_instructions(gpu: str, build: Path, wanted: Instruction) -> Iterator[str]:
    for job in wanted.jobs:
        plans = compile_on(gpu, build, job.split(), with_assembly=True).plans
        if not plans:
            yield f"{job}: nothing was planned"
        for plan in plans:
            if wanted.mnemonic not in plan.gemm.assembly:
                yield f"{plan.case}, {plan.kernel}: no {wanted.mnemonic}"
            if wanted.subgroup_size not in (None, plan.gemm.subgroup_size):
                yield f"{plan.case}, {plan.kernel}: subgroups of {plan.gemm.subgroup_size}"


def check(gpu: str, build: Path, jobs: Path) -> bool:
    try:
        compiled = compile_on(gpu, build, ["--jobs", str(jobs)], with_assembly=False)
        faults = [
            *spills_in(compiled),
            *(f"{case}: {why}" for case, why in compiled.refusals.items()),
        ]
        if not compiled.pipelines:
            raise CompileError("nothing was compiled")
        most_registers = max(
            pipeline.statistic(REGISTERS) for pipeline in compiled.pipelines
        )
        if wanted := INSTRUCTIONS.get(gpu):
            faults += missing_instructions(gpu, build, wanted)
    except (CompileError, LookupError) as error:
        print(f"{gpu} FAILED: {error}", flush=True)
        return False
    summary = (
        f"{gpu} {'FAILED' if faults else 'passed'}: {len(compiled.plans)} plans, {len(compiled.pipelines)} "
        f"pipelines, at most {most_registers} registers ({compiled.device})"
    )
    print("\n  ".join([summary, *faults]), flush=True)
    return not faults


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--jobs",
        type=Path,
        default=Path(__file__).with_name("shapes.jobs"),
        help="a job file of anygemm-bench",
    )
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(
            pool.map(
                lambda gpu: check(gpu, options.build.resolve(), options.jobs),
                options.gpus,
            )
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
