"""Runs anygemm-logits, and knows the committed hashes of the level portable."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# With ANYGEMM_TEST_GPU=1 the tests take this machine's GPU in place of the software drivers.
ON_GPU = os.environ.get("ANYGEMM_TEST_GPU") == "1"
DRIVERS = (
    ["gpu"] if ON_GPU else ["lavapipe", "lavapipe-128", "lavapipe-22", "swiftshader"]
)
PLUGIN = os.environ.get("ANYGEMM_PLUGIN", ROOT / "build/lib/libggml-anygemm.so")
PROGRAM = os.environ.get("ANYGEMM_LOGITS", ROOT / "build/bin/anygemm-logits")

_LINES = Path(__file__).with_name("logits.txt").read_text().splitlines()
# By the model's name and its cache.
HASHES = {
    (model, cache): found
    for found, model, cache in (
        line.split() for line in _LINES if not line.startswith("#")
    )
}


def llama_command(driver=DRIVERS[0]):
    choice = [] if driver == "gpu" else ["--driver", driver]
    return [ROOT / "scripts/llama", "--plugin", PLUGIN, *choice]


def run(level, tokens, cases, driver=DRIVERS[0], **variables):
    """A case is a model's file, a schedule and a cache."""
    words = [word for case in cases for word in case]
    return subprocess.run(
        [*llama_command(driver), PROGRAM, str(tokens), *words],
        env=os.environ
        | {
            "ANYGEMM_DETERMINISM": level,
            "ANYGEMM_PRECOMPILE": "0",
            "ANYGEMM_VALIDATION": "0",
        }
        | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def hashes(level, tokens, cases, driver=DRIVERS[0], **variables):
    done = run(level, tokens, cases, driver, **variables)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "anygemm0 compute buffer" in done.stderr
    assert "self-test" not in done.stderr
    found = done.stdout.split()
    assert len(found) == len(cases)
    return found
