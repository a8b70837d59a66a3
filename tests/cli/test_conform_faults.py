"""`anygemm conform` on a driver with faults: see tests/soak/faulty_loader.cpp."""

import json
import shlex
import signal
import subprocess
from xml.etree import ElementTree

import pytest

pytestmark = [pytest.mark.device, pytest.mark.faulty]

# A is bf16 in this one alone. The others come before it and after it.
STRUCK = "kernel/vector-u1x1x8-w4x1x32-r4x1x1-b1/bf16/rcc"
SOUND = [
    "kernel/vector-u1x1x8-w4x1x32-r4x1x1-b1/f16/rcc",
    "fault/beta-zero/vector",
    "fault/infinity-and-nan/vector",
    "fault/threads/vector",
]
CHOICE = [word for id_ in [STRUCK, *SOUND] for word in ["--case", id_]]


def run_with(anygemm, faults, *arguments):
    """Returns the report's devices."""
    anygemm.environment.update(ANYGEMM_TEST_FAULTS=faults, GALLIVM_PERF="nopt")
    done = anygemm.run("conform", *arguments, "--out", "out", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["verdict"] == "passed" else 1)
    return report["devices"]


def not_passed(device):
    return {
        case["id"]: case["outcome"]
        for case in device["cases"]
        if case["outcome"] != "passed"
    }


@pytest.mark.parametrize(
    ("faults", "flags", "outcome", "words"),
    [
        ("crash", "--workers 1", "crashed", ["signal 6", "<out of registers>"]),
        ("garble", "--mask baseline", "failed", ["A: bf16", "FAILED"]),
        ("misuse", "--validate", "failed", ["validation layers", "sType"]),
        ("gpu,lose", "--workers 3", "lost", ["vkQueueSubmit"]),
    ],
)
def test_a_fault_costs_its_case_alone(anygemm, faults, flags, outcome, words):
    (device,) = run_with(anygemm, faults, *CHOICE, *flags.split())
    assert not_passed(device) == {STRUCK: outcome}
    assert (device["verdict"], device["fault"]) == ("failed", None)
    (case,) = [case for case in device["cases"] if case["id"] == STRUCK]
    assert all(word in case["message"] for word in words), case["message"]

    junit = ElementTree.parse(anygemm.folder / "out/junit.xml")
    (failure,) = junit.iter("failure" if outcome == "failed" else "error")
    assert case["reproduce"] in failure.text
    assert case["reproduce"] in anygemm.text("out/report.html")

    reports = (anygemm.folder / "out/report.json").read_bytes()
    program, *again = shlex.split(case["reproduce"])
    done = anygemm.run(*again)
    assert (program, done.returncode) == ("anygemm", 1)
    assert f"{STRUCK}: {outcome}" in done.stdout.decode()
    assert (anygemm.folder / "out/report.json").read_bytes() == reports
    assert not (anygemm.folder / "anygemm-conform").exists()


def test_a_hang_costs_its_case_alone(anygemm):
    # The other cases take a fraction of a second, and their pipelines are cached.
    choice = ["--case", STRUCK, "--case", SOUND[1], "--workers", 1]
    assert run_with(anygemm, "", *choice)[0]["verdict"] == "passed"
    (device,) = run_with(anygemm, "hang", *choice, "--timeout", "10s")
    assert not_passed(device) == {STRUCK: "hung"}


def test_workers_take_turns_on_a_gpu(anygemm):
    (device,) = run_with(anygemm, "gpu", *CHOICE, "--workers", 5)
    assert device["took_turns"] and not_passed(device) == {}


@pytest.mark.parametrize(
    "pattern",
    [
        "portable/epilogue-f16/scalar",
        "portable/operations/silu",
        "fusion/swiglu/portable",
    ],
)
def test_no_worker_compiles_while_it_has_the_turn(anygemm, pattern):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="chatter", GALLIVM_PERF="nopt")
    listed = anygemm.output("conform", "--list", "--full", "--filter", pattern)
    id_ = next(line for line in listed.splitlines() if " " not in line)
    setup = {"index": 0, "masked_facts": None, "loops_rolled": True}
    setup |= {"validated": False, "took_turns": False}
    has_turn, turns, compiled = False, 0, []
    with anygemm.start(
        "conform", "--worker", stdin=subprocess.PIPE, text=True
    ) as worker:
        print(f"open {json.dumps(setup)}\nrun {id_}", file=worker.stdin, flush=True)
        for line in worker.stdout:
            if line.startswith("@anygemm wants-turn"):
                print("go", file=worker.stdin, flush=True)
                turns += 1
            if line.startswith(("@anygemm wants-turn", "@anygemm ends-turn")):
                has_turn = "wants" in line
            if line == "compiling\n":
                compiled.append(has_turn)
            if "result " in line:
                break
    result = json.loads(line.split(" ", 2)[2])
    assert result["outcome"] == "passed"
    assert compiled and not any(compiled)
    # On a GPU, the pace that one hash measures can give the next another pipeline.
    assert turns >= len(result["hashes"] or {})


@pytest.mark.parametrize(
    ("faults", "cause"),
    [("idle", "computes nothing"), ("crash-opening", "no firmware")],
)
def test_a_driver_that_runs_nothing_fails(anygemm, faults, cause):
    (device,) = run_with(anygemm, faults, "--quick")
    assert cause in device["fault"]
    assert device["counts"]["passed"] == 0 and device["counts"]["not_run"] > 0
    assert anygemm.run("conform", "--compare", "out").returncode == 1


def test_a_crash_while_listing_is_reported(anygemm):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="crash-listing")
    assert "cannot probe" in anygemm.refuses("conform", status=1)


def test_all_devices(anygemm):
    line = "--quick --filter portable/i8 --all-devices"
    devices = run_with(anygemm, "twins", *line.split())
    assert [(device["index"], device["verdict"]) for device in devices] == [
        (0, "passed"),
        (1, "passed"),
    ]
    assert anygemm.report("conform", "--compare", "out")["bits"]["agree"]
    assert "2 devices" in anygemm.refuses("conform", "--mask", "out/report.json")


def test_an_interrupted_run_keeps_what_it_found(anygemm):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="hang", GALLIVM_PERF="nopt")
    with anygemm.start(
        "conform", "--case", STRUCK, "--out", "out", stdout=subprocess.DEVNULL
    ) as process:
        assert any(b"1 of 2 cases" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
    (device,) = anygemm.json("out/report.json")["devices"]
    assert "interrupted" in device["fault"]
    assert not_passed(device) == {STRUCK: "not_run"}
