"""`anygemm report`: its benchmark, its one file, and how `conform --compare` shows that."""

import getpass
import json
import os
import socket
from pathlib import Path

import pytest

REPORTS = Path(__file__).parents[1] / "fixtures" / "reports"
WITHOUT_SPEED = REPORTS / "conform-v1.json"
# From the first release that had the benchmark. Every later one must open it as it is.
WITH_SPEED = REPORTS / "report-v1.json"


def run(anygemm, *arguments, status=0):
    """Returns the device of the file."""
    anygemm.environment.update(GALLIVM_PERF="nopt")
    done = anygemm.run("report", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    assert list(anygemm.files()) == [anygemm.folder / "anygemm-report.json"]
    assert "anygemm-report.json" in done.stdout.decode()
    (device,) = anygemm.json("anygemm-report.json")["devices"]
    return device


@pytest.fixture
def broken_peer(tmp_path_factory):
    library = tmp_path_factory.mktemp("Quentin Folderowner") / "libggml-vulkan.so"
    library.write_text("no library")
    return ["--ggml-vulkan", library.parent]


@pytest.mark.device
def test_without_a_peer_the_report_has_our_rate_and_the_reason(anygemm, broken_peer):
    device = run(anygemm, "--filter", "speed/f16,fault/beta-zero/vector", *broken_peer)
    assert device["counts"]["passed"] == 2
    (case,) = device["speed"]
    assert (case["id"], case["outcome"], case["peer"]) == ("speed/f16", "passed", None)
    side = int(case["shape"].split("x")[0])
    assert case["flops"] == 2 * side**3 and case["full_size"] == (side == 4096)
    assert case["seconds"] > 0 and case["relative_rms_error"] < 1e-5
    assert case["kernel"].split("-")[0] in {"scalar", "matrix"}
    assert "ggml" in case["no_peer"] and "Folderowner" not in case["no_peer"]
    shown = anygemm.output("conform", "--compare", "anygemm-report.json")
    assert case["kernel"] in shown and case["no_peer"] in shown


@pytest.mark.device
@pytest.mark.skipif(
    "ANYGEMM_GGML_LIBRARY_PATH" not in os.environ, reason="needs ggml and lavapipe"
)
def test_a_ratio_has_host_time_on_both_sides(anygemm):
    (case,) = run(anygemm, "--filter", "speed/attention/1-query")["speed"]
    assert case["no_peer"] is None and case["kernel"].startswith("attention-")
    peer, ours = case["peer"], case["seconds"] + case["recording_seconds"]
    assert case["recording_seconds"] > 0 and 0 < peer["relative_rms_error"] < 0.1
    assert peer["speedup"] == pytest.approx(peer["seconds"] / ours, rel=1e-9)


@pytest.mark.device
def test_a_load_limit_rules_the_benchmark_out(anygemm):
    anygemm.environment.update(ANYGEMM_LOAD_LIMIT="50")
    speed = run(anygemm, "--filter", "speed/")["speed"]
    assert len(speed) == 7
    assert all(
        case["outcome"] == "not_run" and "limits" in case["message"] for case in speed
    )


@pytest.mark.device
@pytest.mark.faulty
def test_a_wrong_result_is_not_timed_and_fails_the_report(anygemm):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="swap,garble")
    device = run(anygemm, "--filter", "speed/f16", status=1)
    (case,) = device["speed"]
    assert (case["outcome"], case["seconds"]) == ("failed", 0)
    assert (device["verdict"], device["fault"]) == ("failed", "speed/f16 failed")
    assert anygemm.run("conform", "--compare", "anygemm-report.json").returncode == 1


@pytest.mark.device
@pytest.mark.faulty
def test_the_file_names_nobody(anygemm):
    home = "/srv/O'Hara (old)/zebedee"
    own = f"{getpass.getuser()}@{socket.gethostname()}"
    gossip = [
        f"Mesa 99.1 built by Xanthippe@quokka-den.wombat.example for {own}",
        f"cannot open {home}/.cache/mesa/index: denied",
        r"C:\Users\Ysolde Yarrow\AppData\amdvlk64.dll, D:/Ysolde/x and \\NARWHAL\share",
        f"'/mnt/Some Stranger/lib/libdrm.so.2' in {anygemm.folder}",
        "GPU-0fa1c3d2-77aa-4b1e-9c55-deadbeef0123 or 0FA1C3D277AA4B1E9C55DEADBEEF0123",
        "USER=xanthippe in xanthippes_cache on QUOKKA-DEN, as Zoë; SUDO_USER=bo, a box",
        "x" * 294 + " xanthippe",
    ]
    anygemm.environment.update(
        ANYGEMM_TEST_FAULTS="swap,crash,gossip",
        ANYGEMM_TEST_GOSSIP="\n".join(gossip),
        HOME=home,
        USER="xanthippe",
        USERNAME="Zoë",
        SUDO_USER="bo",
        HOSTNAME="quokka-den.wombat.example",
        SOME_TOKEN="swordfish",
    )
    filters = "fault/beta-zero/vector,speed/f16"
    device = run(anygemm, "--filter", filters, status=1)
    text = anygemm.text("anygemm-report.json").lower()
    secrets = "xanth quokka wombat hara zebedee ysolde yarrow narwhal stranger deadbeef"
    for secret in [*secrets.split(), "swordfish", "=bo", "as zo", own.lower()]:
        assert secret not in text, secret
    assert anygemm.folder.name not in text

    assert device["facts"]["driver_info"].startswith("Mesa 99.1 built by <name>@<name>")
    case = device["cases"][1]
    assert case["reproduce"].endswith("--case fault/beta-zero/vector")
    for kept in ["<path>: denied", "<folder>/amdvlk64.dll", "libdrm.so.2' in", "a box"]:
        assert kept in case["message"]


@pytest.mark.device
@pytest.mark.faulty
def test_a_crash_in_the_benchmark_costs_its_case_alone(anygemm, broken_peer):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS="swap,crash,gossip")
    anygemm.environment.update(ANYGEMM_TEST_GOSSIP="no /home/xanthippe/x")
    filters = "speed/f16,speed/q4_k/1-token/int8"
    speed = run(anygemm, "--filter", filters, *broken_peer, status=1)["speed"]
    assert [case["outcome"] for case in speed] == ["crashed", "passed"]
    assert speed[0]["message"].endswith("The driver printed:\n  no <path>")


def test_bad_usage(anygemm):
    (anygemm.folder / "notes.json").write_text("mine")
    for line, cause in [
        ("-o notes.json", "would be replaced"),
        ("-o absent/report.json", "absent"),
        ("--ggml-vulkan .", "no file"),
        ("--ggml-vulkan notes.json", "is not libggml-vulkan.so"),
        ("--device cpu", "reference"),
        ("--mask baseline", "--mask"),
    ]:
        assert cause in anygemm.refuses("report", *line.split()), line


def changed(anygemm, change):
    report = json.loads(WITH_SPEED.read_text())
    change(report["devices"][0]["speed"])
    (anygemm.folder / "changed.json").write_text(json.dumps(report))
    return "changed.json"


def test_speed_is_compared_beside_reports_that_have_none(anygemm):
    def change(speed):
        speed[0].update(flops=2e12, seconds=0.5, full_size=False, kernel="<b>\x1b")
        speed[0]["peer"].update(speedup=1.5, version="9.9")
        speed[1].update(bytes=3e7, flops=9e7, seconds=1e-3, full_size=True)
        speed[1].update(peer=None, no_peer="it is <shy>")
        speed[2].update(outcome="not_run", message="too late")
        del speed[3:]

    files = [WITHOUT_SPEED, changed(anygemm, change), WITH_SPEED]
    text = anygemm.output("conform", "--compare", *files, "--out", "out")
    page = anygemm.text("out/comparison.html")
    table = text.split("\nSpeed\n")[1].split("\n\n")[0].splitlines()[:-1]
    cells = [[cell.strip() for cell in row.split("  ") if cell] for row in table]
    assert [row[:3] for row in cells[:5]] == [
        ["ggml-vulkan", "-", "9.9"],
        ["speed/f16", "-", "4 TFLOPS, 1.50x *"],
        ["speed/q4_k/1-token", "-", "30 GB/s"],
        ["speed/q4_k/1-token/int8", "-", "not timed"],
        ["speed/q4_k/512-tokens", "-", "-"],
    ]
    assert all(f">{cell}<" in page for row in cells for cell in row[1:])
    assert "it is <shy>" in text and "too late" in text and "\x1b" not in text
    assert "it is &#60;shy" in page and "<b>" not in page

    stored = json.loads(WITH_SPEED.read_text())["devices"][0]["speed"]
    assert all(case["kernel"] in text and case["kernel"] in page for case in stored)
    devices = anygemm.report("conform", "--compare", *files)["devices"]
    assert (devices[0]["speed"], devices[2]["speed"]) == ([], stored)
    assert "Speed" not in anygemm.output("conform", "--compare", WITHOUT_SPEED)


@pytest.mark.parametrize(
    ("member", "value", "cause"),
    [
        ("seconds", 0, "speed[1].seconds"),
        ("flops", "many", "speed[1].flops"),
        ("id", "speed/f16", "unlike every other"),
        ("outcome", "failed", "to go by its benchmark"),
        ("peer", {}, "peer.version"),
    ],
)
def test_damaged_speed_is_refused(anygemm, member, value, cause):
    file = changed(anygemm, lambda speed: speed[1].update({member: value}))
    assert cause in anygemm.refuses("conform", "--compare", file)
