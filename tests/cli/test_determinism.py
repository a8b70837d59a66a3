"""--determinism, against the loop that docs/numerics.md gives."""

from pathlib import Path

import numpy as np
import pytest

CHUNK_LENGTH = 512
CPU = ["--device", "cpu"]
SAVED_DEVICE = Path(__file__).parents[1] / "fixtures" / "devices" / "nvidia-h100.json"


def portable_sums(a, b):
    total = np.float32(0)
    for first in range(0, len(b), CHUNK_LENGTH):
        chunk = np.float32(0)
        for i in range(first, min(first + CHUNK_LENGTH, len(b))):
            chunk = chunk + a[:, i, None] * b[i]
        total = total + chunk
    return total


@pytest.fixture
def factors():
    random = np.random.default_rng(1)
    return random.standard_normal((70, 1100), "f4"), random.standard_normal(
        (1100, 9), "f4"
    )


@pytest.mark.parametrize("level", ["batch", "portable"])
def test_the_cpu_gives_the_portable_bits(anygemm, factors, level):
    wanted = np.float32(0.1) * portable_sums(*factors)
    found = anygemm.multiply(*factors, *CPU, "--alpha", "0.1", "--determinism", level)
    assert found.tobytes() == wanted.tobytes()
    assert (
        anygemm.multiply(*factors, *CPU, "--alpha", "0.1").tobytes() != wanted.tobytes()
    )


@pytest.mark.parametrize("flags", [["--activation", "gelu"], ["--out-type", "f64"]])
def test_batch_on_the_cpu_holds_without_a_portable_form(anygemm, factors, flags):
    a, b = factors
    flags = [*CPU, "--determinism", "batch", *flags]
    whole = anygemm.multiply(a, b, *flags)
    assert (
        anygemm.multiply(a[65:68], b[:, 5:6], *flags).tobytes()
        == whole[65:68, 5:6].tobytes()
    )


def test_portable_refuses_f64_by_name(anygemm):
    command = "multiply --random 2,2,2 -o d.npy --determinism portable --type f64"
    assert "f64 has no portable form" in anygemm.refuses(*command.split(), *CPU)


@pytest.mark.parametrize("level", ["run", "batch", "portable"])
def test_reports_show_the_level(anygemm, level):
    multiply = ["multiply", "--random", "3,4,5", *CPU]
    for command in multiply, ["plan", 64, 64, 64, "--device-file", SAVED_DEVICE]:
        flags = [*command, "--determinism", level]
        assert anygemm.report(*flags)["problem"]["determinism"] == level
        assert f"determinism   {level}\n" in anygemm.output(*flags)
