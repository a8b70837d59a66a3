"""RADV's own description of an integrated GPU's memory, through its shim. .ci/compilers runs this."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def describe(**variables):
    command = [
        ROOT / "scripts/with-driver",
        "strix1",
        ROOT / "build/bin/anygemm",
        "devices",
        "--json",
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | variables
    )
    return json.loads(done.stdout)["devices"][0], done.stderr


def test_an_integrated_gpu_has_all_its_memory_however_the_driver_divides_it():
    # By default RADV shows two thirds as device-local, and the rest as another heap.
    divided, _ = describe()
    whole, log = describe(radv_enable_unified_heap_on_apu="true")
    assert "radv_enable_unified_heap_on_apu overridden" in log
    assert divided["facts"]["kind"] == "integrated"
    assert abs(divided["memory_bytes"] - whole["memory_bytes"]) < 1 << 20
