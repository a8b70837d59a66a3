"""Compares the command's output between software drivers, which do differ unless told not to."""

import os
import subprocess

import numpy as np

DRIVERS = ["lavapipe", "lavapipe-25", "lavapipe-22", "swiftshader"]


def distinct_outputs(folder, level, drivers):
    outputs = set()
    for driver in drivers:
        command = [os.environ["ANYGEMM_PROGRAM"], "multiply", "a.npy", "b.npy"]
        command += ["-o", "d.npy", "--determinism", level]
        if driver == "cpu":
            command += ["--device", "cpu"]
        else:
            # One kernel for all, so that only the drivers' arithmetic can differ.
            command += ["--kernel", "scalar-u4x4x4-w8x4x1-r1x1x2-b2/split1"]
            command = [os.environ["ANYGEMM_WITH_DRIVER"], driver, *command]
        environment = {**os.environ, "XDG_CACHE_HOME": str(folder)}
        subprocess.run(command, cwd=folder, env=environment, check=True)
        outputs.add((folder / "d.npy").read_bytes())
    return len(outputs)


def test_only_portable_bits_agree(tmp_path):
    random = np.random.default_rng(1)
    a = random.standard_normal((20, 700), np.float32)
    a[:4] *= np.float32(2.0**-130)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", random.standard_normal((700, 9), np.float32))
    assert distinct_outputs(tmp_path, "portable", [*DRIVERS, "cpu"]) == 1
    assert distinct_outputs(tmp_path, "run", DRIVERS) > 1
