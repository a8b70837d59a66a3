"""scripts/fit_cost_model.py, with the real anygemm-estimate."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = os.environ["ANYGEMM_PROGRAM"]
DEVICE = ROOT / "tests/fixtures/devices/nvidia-h100.json"
KERNELS = ["scalar-u4x4x4-w16x8x1-r1x1x8-b1", "vector-u1x1x8-w4x1x32-r4x1x1-b1"]


def run(*command, text=""):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=False
    )


def script(*arguments):
    return run(sys.executable, ROOT / "scripts/fit_cost_model.py", *arguments)


def fit(data, *options):
    return script("fit", data, DEVICE, "--program", PROGRAM, *options)


def rows_of(output):
    return {
        " ".join(line.split()[:2]): line.split()[2:] for line in output.splitlines()
    }


def group(m, n, k, costs):
    """What anygemm-bench would report on a GPU that had these costs."""
    names = [f"{kernel}/split{split}" for kernel in KERNELS for split in (1, 2)]
    times = run(
        PROGRAM, DEVICE, text=f"{m}x{n}x{k} | | {' '.join(names)}\n{costs}\n"
    ).stdout
    case = {"m": m, "n": n, "k": k, "batch": 1, "padding": 0, "packed": False}
    for name, layout in (("a", "row"), ("b", "column"), ("d", "column")):
        case[name] = {"type": "f32", "layout": layout}
    rows = [
        {
            "kernel": name,
            "determinism": "run",
            "seconds": float(time),
            "estimated_seconds": 1,
        }
        for name, time in zip(names, times.split(), strict=True)
    ]
    return {"case": case | {"allowed_narrowing": [], "masked": []}, "rows": rows}


def test_a_fit_finds_the_cost_that_differs(tmp_path):
    costs = "vector.load_wait_seconds=1.8e-6"
    sides = [
        (m, n, k) for m in (256, 1024, 4096) for n in (1, 64) for k in (512, 2048, 8192)
    ]
    report = {
        "device": "GPU",
        "driver": "1",
        "groups": [group(*s, costs) for s in sides],
    }
    (tmp_path / "report.json").write_text(json.dumps(report))
    data = script("collect", tmp_path / "report.json").stdout
    # As an editor on Windows would save it.
    (tmp_path / "data.txt").write_text(data, encoding="utf-8-sig", newline="\r\n")

    rows = rows_of(fit(tmp_path / "data.txt").stdout)
    assert float(rows["present held-out"][2]) > 1.2
    assert float(rows["refit held-out"][2]) < 1.05
    assert float(rows["vector.load_wait_seconds 5.9e-07"][0]) == pytest.approx(
        1.8e-6, rel=0.25
    )
    assert not any(name.startswith(("matrix", "dot")) for name in rows)


def test_the_planner_still_matches_the_committed_data():
    result = fit(ROOT / "bench/cost_model/nvidia-h100.txt", "--iterations", "0")
    _, rows, error, regret, _ = map(float, rows_of(result.stdout)["present held-out"])
    assert rows > 1000
    assert error < 1.5
    assert regret < 1.15


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"8x8x8 | | {KERNELS[0]} 1=fast", "data.txt:2 is not"),
        (f"8x8x8 | | {KERNELS[0]} 1=0", "data.txt:2 is not"),
        (f"8x8x8 a=f17 | | {KERNELS[0]} 1=3", "a=f17"),
        (f"8x8x8 | matrix | {KERNELS[0]} 1=3", "no mask named matrix"),
        ("8x8x8 | | scaler 1=3", "scaler"),
        ("", "to hold some out"),
    ],
)
def test_bad_data_is_refused_by_its_fault(tmp_path, line, message):
    (tmp_path / "data.txt").write_text(f"64x8x8 | | {KERNELS[0]} 1=3\n{line}\n")
    result = fit(tmp_path / "data.txt")
    assert result.returncode != 0
    assert message in result.stderr
    assert "Traceback" not in result.stderr
