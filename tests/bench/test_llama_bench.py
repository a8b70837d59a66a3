"""bench/llama/llama_bench.py, on a mock of llama.cpp and once on the real one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = [sys.executable, "-B", ROOT / "bench/llama/llama_bench.py"]

# A backend's file holds its kind, and then its rate or the way in which it misbehaves.
MOCK = """
import json, os, signal, sys
library = os.environ["GGML_BACKEND_PATH"]
kind, behaviour = open(library).read().split()
if "--list-devices" in sys.argv:
    if behaviour != "foreign":
        print(f"load_backend: loaded {kind} backend from {library}", file=sys.stderr)
        print(f"  {kind}0: A card (8 MiB, 8 MiB free)")
    sys.exit()
print(kind, file=open("calls", "a"))
if behaviour == "hangs":
    signal.pause()
if behaviour == "fails":
    sys.exit("out of memory")
samples = [1, 1] + [float(behaviour)] * (int(sys.argv[sys.argv.index("-r") + 1]) - 2)
print(json.dumps({"n_prompt": 512, "n_gen": 0, "n_depth": 0, "samples_ts": samples}))
"""


@pytest.fixture
def mocked(tmp_path):
    (tmp_path / "llama-bench").write_text(f"#!{sys.executable}{MOCK}")
    (tmp_path / "llama-bench").chmod(0o755)
    (tmp_path / "libggml-vulkan.so").write_text("Vulkan 100")
    (tmp_path / "model.gguf").touch()

    def run(*arguments, ours="300", **peers):
        (tmp_path / "ours.so").write_text(f"anygemm {ours}")
        for name, behaviour in peers.items():
            (tmp_path / f"lib{name}.so").write_text(f"{name} {behaviour}")
            arguments += ("--backend", f"lib{name}.so")
        folders = ["--llama", ".", "--plugin", "ours.so", "--model", "model.gguf"]
        return subprocess.run(
            [*SCRIPT, *folders, "--rows", "llama", "--json", "out.json", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_backends_warm_up_and_then_take_turns(mocked, tmp_path):
    done = mocked("--rows", "llama, llama-batch", "--repetitions", "1", cuda="600")
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "calls").read_text().split()
    assert calls == ["anygemm", "Vulkan", "cuda"] * 3 + ["anygemm"] * 3
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[-2:] == [
        "llama pp512 300.0 100.0 600.0 3.00 0.50",
        "llama-batch pp512 300.0",
    ]
    row = json.loads((tmp_path / "out.json").read_text())["rows"][0]
    assert row["speedup_over"] == {"ggml-vulkan": {"pp512": 3}, "cuda": {"pp512": 0.5}}
    assert row["results"]["anygemm"]["samples"] == {"pp512": [300, 300]}


def test_a_peer_that_fails_costs_only_its_cells(mocked, tmp_path):
    done = mocked(broken="fails", other="foreign")
    assert done.returncode == 0, done.stderr
    assert "300.0 100.0 failed 3.00" in " ".join(done.stdout.split())
    assert "out of memory" in done.stdout
    report = json.loads((tmp_path / "out.json").read_text())
    assert "--backend-llama" in report["missing_backends"]["other"]


def test_a_convolution_is_given_in_gflops(mocked, tmp_path):
    tool = tmp_path / "test-backend-ops"
    tool.write_text("#!/bin/sh\necho 'CONV_2D(): 9 runs - 2.00 us/run'")
    tool.chmod(0o755)
    (tmp_path / "rows.toml").write_text('[one]\ncommand = "convolution 3:10:100:f16"')
    done = mocked("--rows-file", "rows.toml", "--rows", "one")
    assert "one 3:10:100:f16 9000.0 9000.0 1.00" in " ".join(done.stdout.split())


def test_a_time_out_of_ours_is_shown_and_fails_the_run(mocked):
    done = mocked("--no-vulkan", "--timeout", "3", ours="hangs")
    assert done.returncode == 1
    assert "did not end within 3 s" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--rows", "lama"], "no row is called 'lama'"),
        (["--rows-file", "ours.so"], "ours.so cannot be read"),
        (["--backend", "absent.so"], "absent.so does not exist"),
        (["--backend", "anygemm=ours.so"], "the name anygemm is taken"),
        (["--turns", "0"], "--turns"),
        (["--json", "absent/out.json"], "cannot write absent/out.json"),
    ],
)
def test_bad_usage_is_named(mocked, arguments, words):
    done = mocked(*arguments)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.skipif(
    "ANYGEMM_PLUGIN" not in os.environ, reason="built without the plugin"
)
def test_both_tools_of_llama_cpp_run_a_random_model(tmp_path):
    subprocess.run(
        [
            *[ROOT / "scripts/with-driver", "lavapipe", *SCRIPT, "--device", "0"],
            *["--llama", os.environ["ANYGEMM_LLAMA_CPP"], "--no-vulkan"],
            *["--plugin", os.environ["ANYGEMM_PLUGIN"], "--models", tmp_path],
            *["--rows", "tiny,tiny-sequences", "--turns", "1", "--repetitions", "1"],
            *["--json", tmp_path / "out.json"],
        ],
        check=True,
    )
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    rates = [row["results"]["anygemm"]["rates"] for row in rows]
    assert [list(tests) for tests in rates] == [
        ["pp4", "tg2"],
        ["tg2 x 1 @ d4", "tg2 x 2 @ d4"],
    ]
    assert all(rate > 0 for tests in rates for rate in tests.values())
