"""Runs the benchmark that ANYGEMM_PROGRAM names on the CPU. No test depends on how long anything takes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

OPENBLAS = Path(__file__).parents[2] / ".deps" / "openblas" / "peer"
QUICK = "--seconds 0.001 --rounds 3 --rotate-mb 1"


def bench(folder, flags):
    search_path = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(OPENBLAS)])
    return subprocess.run(
        [os.environ["ANYGEMM_PROGRAM"], *f"{QUICK} --json out.json {flags}".split()],
        cwd=folder,
        env={**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(search_path)},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def rows_of(folder, flags):
    done = bench(folder, f"--device cpu {flags}")
    assert done.returncode == 0, done.stdout + done.stderr
    return [
        group["rows"]
        for group in json.loads((folder / "out.json").read_text())["groups"]
    ]


@pytest.mark.skipif(not OPENBLAS.exists(), reason="OpenBLAS has not been fetched")
@pytest.mark.parametrize("layouts", ["rcc", "crr", "rrc", "ccr"])
def test_both_sides_are_checked_and_timed(tmp_path, layouts):
    flags = f"--type f32 --shape 33x17x65 --shape 33x1x65 --batch 2 --pad 3 --layouts {layouts} --threads 2"
    matrix, vector = rows_of(tmp_path, flags)
    for own, peer in matrix, vector:
        assert (own["side"], own["determinism"], peer["side"]) == (
            "anygemm",
            "portable",
            "openblas",
        )
        assert 0 < own["relative_rms_error"] < 1e-6
        assert 0 < peer["relative_rms_error"] < 1e-6
        assert own["speedup_over"] == {
            "openblas": pytest.approx(peer["seconds"] / own["seconds"])
        }


def test_routed_weights_are_timed_without_a_peer(tmp_path):
    (rows,) = rows_of(
        tmp_path,
        "--type w4 --shape 24x5x256 --experts 4 --used 2 --allow-narrowing int8",
    )
    assert (rows[0]["outcome"], rows[0]["precision"]) == ("timed", "f32, int8 in")
    assert all(peer["outcome"] == "skipped" for peer in rows[1:])


def test_f64_costs_only_its_row(tmp_path):
    ((row,),) = rows_of(tmp_path, "--type f64 --shape 8 --peers none")
    assert row["outcome"] == "skipped"
    assert "f64" in row["message"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--device cpu --kernel scalar", "no kernels"),
        ("--device cpu --packed", "packs nothing"),
        ("--device cpu --threads 0", "--threads"),
        ("--threads 2", "needs --device cpu"),
        ("--determinism never", "portable"),
    ],
)
def test_bad_usage_is_named(tmp_path, flags, words):
    done = bench(tmp_path, flags)
    assert done.returncode == 2
    assert words in done.stderr
