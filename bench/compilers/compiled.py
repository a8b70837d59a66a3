"""Runs anygemm-bench --compile-only on one GPU's compiler, and reads what it and the statistics layer print."""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from assembly import Loop, main_loop

ROOT = Path(__file__).resolve().parents[2]
# The slowest to compile come first.
GPUS = (
    "apple-m1",
    "adreno-740",
    "nvk-ampere",
    "polaris10",
    "vega20",
    "navi21",
    "vangogh",
    "navi31",
    "strix1",
    "gfx1201",
)
# Each driver's names for the same things.
REGISTERS = ("VGPRs", "Number of GPRs", "Registers used", "GPRs", "Max live registers")
SUBGROUPS = (
    "Subgroups per SIMD",
    "Max warps/SM",
    "Max Waves Per Core",
    "Threads",
    "Max dispatch width",
)
SPILLS = ("Spilled VGPRs", "Spills to memory", "STP Count", "Spills")
SCRATCH = ("Scratch size", "SLM size", "STP Count", "Scratch")


@dataclass
class Pipeline:
    module: str
    subgroup_size: int
    statistics: dict[str, int]
    assembly: str
    listing: str  # RADV's, with the cycles of each instruction.

    def statistic(self, names: tuple[str, ...]) -> int:
        for name in names:
            if name in self.statistics:
                return self.statistics[name]
        raise LookupError(f"the driver reports none of {', '.join(names)}")

    @cached_property
    def loop(self) -> Loop | None:
        return main_loop(self.assembly, self.subgroup_size)


@dataclass
class Plan:
    case: str
    level: str
    kernel: str
    tile: tuple[int, int, int]
    pipelines: list[Pipeline]

    @property
    def main(self) -> Pipeline:
        """The pipeline that multiplies. The others rearrange, classify or add up."""
        words = self.kernel.split("-")
        family = "_".join(words[:2]) if words[0] == "attention" else words[0]
        return next(
            pipeline
            for pipeline in self.pipelines
            if pipeline.module.startswith(family)
        )


@dataclass
class Compiled:
    device: str = ""
    pipelines: list[Pipeline] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    ggml: dict[str, list[Pipeline]] = field(default_factory=dict)


class CompileError(Exception):
    pass


def read_output(output: str) -> Compiled:
    compiled = Compiled()
    receiver, module = compiled.pipelines, ""
    by_number: dict[int, Pipeline] = {}
    number = -1
    listing: list[str] = []
    for line in output.splitlines():
        if not line.startswith('{"'):
            listing.append(line)
            continue
        record = json.loads(line)
        if "device" in record:
            compiled.device = f"{record['device'].strip()}, {record['driver']}"
        elif "compiling" in record:
            receiver, module, number = (
                compiled.pipelines,
                record["module"],
                record["compiling"],
            )
        elif "ggml" in record:
            receiver, module = compiled.ggml.setdefault(record["case"], []), "ggml"
        elif "statistics" in record:
            receiver.append(Pipeline(module, listing="\n".join(listing), **record))
            listing.clear()
            by_number.setdefault(number, receiver[-1])
        elif "refusal" in record:
            compiled.refusals[record["case"]] = record["refusal"]
        elif missing := set(record["pipelines"]) - set(by_number):
            raise CompileError(
                f"{record['case']}: no statistics for {len(missing)} of its pipelines"
            )
        else:
            pipelines = [by_number[each] for each in record["pipelines"]]
            compiled.plans.append(
                Plan(
                    record["case"],
                    record["level"],
                    record["kernel"],
                    tuple(record["tile"]),
                    pipelines,
                )
            )
    return compiled


def compile_on(
    gpu: str,
    build: Path,
    arguments: list[str],
    *,
    with_assembly: bool = False,
    with_cycles: bool = False,
) -> Compiled:
    environment = os.environ | {
        "VK_LAYER_PATH": str(build / "lib"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_ANYGEMM_statistics",
    }
    if with_assembly:
        environment["ANYGEMM_STATISTICS_ASSEMBLY"] = "1"
    if with_cycles:
        environment |= {"ACO_DEBUG": "perfinfo", "MESA_SHADER_CACHE_DISABLE": "true"}
    command: list[str | Path] = [
        ROOT / "scripts/with-driver",
        gpu,
        build / "bin/anygemm-bench",
        "--compile-only",
        *arguments,
    ]
    # The peer's lines come on standard error, and their order among the others tells whose they are.
    run = subprocess.run(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if run.returncode != 0:
        remarks = [
            line
            for line in run.stdout.splitlines()
            if not line.startswith(('{"subgroup', '{"case'))
        ]
        raise CompileError(
            f"exit status {run.returncode}, after:\n" + "\n".join(remarks[-5:])
        )
    return read_output(run.stdout)


def argument_parser(
    description: str | None, gpus: tuple[str, ...] = GPUS
) -> argparse.ArgumentParser:
    """A parser with the options that the commands of this folder share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "gpus",
        nargs="*",
        default=gpus,
        metavar="GPU",
        help=f"default: {' '.join(gpus)}",
    )
    parser.add_argument(
        "--build", type=Path, default=ROOT / "build", help="the build folder"
    )
    return parser
