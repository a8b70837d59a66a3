"""Starts programs with the settings that make PyTorch and NumPy act as on another CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def _machine(aten, mkl, onednn, threads, **others):
    return {
        "ATEN_CPU_CAPABILITY": aten,
        "MKL_ENABLE_INSTRUCTIONS": mkl,
        "ONEDNN_MAX_CPU_ISA": onednn,
        "OMP_NUM_THREADS": threads,
        "MKL_NUM_THREADS": threads,
        **others,
    }


MACHINES = {
    # PyTorch would crash if it were told to use instructions that the CPU lacks.
    "widest": {},
    "avx2": _machine("avx2", "AVX2", "AVX2", "1", NPY_DISABLE_CPU_FEATURES="X86_V4"),
    "sse4.2": _machine(
        *("default", "SSE4_2", "SSE41", "2"),
        NPY_DISABLE_CPU_FEATURES="X86_V3 X86_V4",
        GLIBC_TUNABLES="glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
    ),
}


def run_on(machine, script, *arguments):
    """Returns what the script prints, as JSON. On "lavapipe" it must take --device."""
    command = [sys.executable, "-B", HERE / script, *arguments]
    if machine == "lavapipe":
        launcher = HERE.parents[1] / "scripts/with-driver"
        command = [launcher, "lavapipe", *command, "--device", "llvmpipe"]
    done = subprocess.run(
        command,
        env={**os.environ, **MACHINES.get(machine, {"GALLIVM_PERF": "nopt"})},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
