"""Compiles every pipeline that the benchmark would run with real GPU compilers. Fails if one spills."""

import os
import re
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
    Plan,
    argument_parser,
    compile_on,
)


@dataclass(frozen=True)
class Instruction:
    """What a GPU's fastest multiplication must be compiled to, and the GEMMs that show it."""

    mnemonic: str
    subgroup_size: int | None
    jobs: tuple[str, ...] = ()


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
F16_DOTS = Instruction(
    "v_dot2",
    None,
    ("--shape 4096 --type f16", "--shape 4096 --type f32 --allow-narrowing f16"),
)
INT8_MATRIX_UNITS = Instruction("v_wmma_i32", 32, (Q4,))
INTEL_MATRIX_UNITS = Instruction("dpas", 16, MATRIX_UNITS.jobs)
INSTRUCTIONS = {
    **dict.fromkeys(("vega20", "navi21", "vangogh"), (PACKED_DOTS, F16_DOTS)),
    **dict.fromkeys(("navi31", "strix1"), (MATRIX_UNITS, INT8_MATRIX_UNITS)),
    "gfx1201": (MATRIX_UNITS,),
    "intel-alchemist": (Instruction("dp4a", None, PACKED_DOTS.jobs),),
    "intel-xe2": (INTEL_MATRIX_UNITS,),
}
# What attention must use for a prompt. One query is bound by memory, and may do without.
ATTENTION_INSTRUCTIONS = {
    "nvk-ampere": Instruction("hmma", 32),
    **dict.fromkeys(("vega20", "navi21", "vangogh"), F16_DOTS),
    **dict.fromkeys(("navi31", "strix1", "gfx1201"), MATRIX_UNITS),
}
LEAST_QUERIES_OF_A_PROMPT = 64
JOB_FILES = {
    "gemm": Path(__file__).with_name("shapes.jobs"),
    "attention": Path(__file__).with_name("attention.jobs"),
}


def spills_in(compiled: Compiled) -> Iterator[str]:
    seen: set[int] = set()
    for plan in compiled.plans:
        for pipeline in plan.pipelines:
            if id(pipeline) not in seen and (spills := pipeline.statistic(SPILLS)):
                yield (
                    f"{plan.case}, {plan.level}, {plan.kernel}: {pipeline.module} has {spills} spills "
                    f"at {pipeline.statistic(REGISTERS)} registers"
                )
            seen.add(id(pipeline))


def missing_instruction(plans: list[Plan], wanted: Instruction) -> Iterator[str]:
    if not plans:
        yield f"nothing was planned that could use {wanted.mnemonic}"
    for plan in plans:
        if wanted.mnemonic not in plan.main.assembly:
            yield f"{plan.case}, {plan.kernel}: no {wanted.mnemonic}"
        if wanted.subgroup_size not in (None, plan.main.subgroup_size):
            yield f"{plan.case}, {plan.kernel}: subgroups of {plan.main.subgroup_size}"


def is_prompt(plan: Plan) -> bool:
    shape = re.match(r"attention (\d+)x", plan.case)
    return shape is not None and int(shape[1]) >= LEAST_QUERIES_OF_A_PROMPT


def compile_gemms(gpu: str, build: Path, jobs: Path) -> tuple[Compiled, list[str]]:
    """Returns the faults of the instructions too. Assembly is long, so only a few GEMMs ask for it."""
    compiled = compile_on(gpu, build, ["--jobs", str(jobs)], with_assembly=False)
    faults: list[str] = []
    for wanted in INSTRUCTIONS.get(gpu, ()):
        for job in wanted.jobs:
            plans = compile_on(gpu, build, job.split(), with_assembly=True).plans
            faults += missing_instruction(plans, wanted)
    return compiled, faults


def compile_attention(gpu: str, build: Path, jobs: Path) -> tuple[Compiled, list[str]]:
    wanted = ATTENTION_INSTRUCTIONS.get(gpu)
    arguments = ["--jobs", str(jobs)]
    compiled = compile_on(gpu, build, arguments, with_assembly=wanted is not None)
    prompts = [plan for plan in compiled.plans if is_prompt(plan)]
    return compiled, list(missing_instruction(prompts, wanted)) if wanted else []


def check(gpu: str, build: Path, operation: str, jobs: Path) -> bool:
    compile_jobs = compile_attention if operation == "attention" else compile_gemms
    try:
        compiled, missing = compile_jobs(gpu, build, jobs)
        faults = [
            *spills_in(compiled),
            *(f"{case}: {why}" for case, why in compiled.refusals.items()),
            *missing,
        ]
        if not compiled.pipelines:
            raise CompileError("nothing was compiled")
        most_registers = max(
            pipeline.statistic(REGISTERS) for pipeline in compiled.pipelines
        )
    except (CompileError, LookupError) as error:
        print(f"{gpu}, {jobs.name} FAILED: {error}", flush=True)
        return False
    summary = (
        f"{gpu}, {jobs.name} {'FAILED' if faults else 'passed'}: {len(compiled.plans)} plans, "
        f"{len(compiled.pipelines)} pipelines, at most {most_registers} registers ({compiled.device})"
    )
    print("\n  ".join([summary, *faults]), flush=True)
    return not faults


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=JOB_FILES, help="check only this operation")
    parser.add_argument(
        "--jobs",
        type=Path,
        help="a job file of anygemm-bench, in place of the check's own",
    )
    options = parser.parse_args()
    if options.jobs:
        job_files = {options.only or "gemm": options.jobs}
    else:
        job_files = {
            operation: jobs
            for operation, jobs in JOB_FILES.items()
            if options.only in (None, operation)
        }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = [
            pool.submit(check, gpu, options.build.resolve(), operation, jobs)
            for operation, jobs in job_files.items()
            for gpu in options.gpus
        ]
    return 0 if all(each.result() for each in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
