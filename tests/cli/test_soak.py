"""`anygemm soak`. A test asserts nothing that depends on how far the time let the ladder climb."""

import json
import random
import resource
import signal
import time

import pytest
from soak_files import (
    advised_arguments,
    entries,
    ladder_entries,
    run_entry,
    steps_begun,
    write_journal,
    write_passed_journal,
)

SMALL = ["--max-batch", 2, "--memory", 1]
STEADY = [*SMALL, "--pattern", "steady"]


@pytest.fixture
def start(anygemm):
    """Starts a soak in the folder `out`, and returns once its journal satisfies a condition."""
    started = []

    def start_until(condition, *arguments):
        process = anygemm.start("soak", "--out", "out", *arguments)
        started.append(process)
        while not condition(steps_begun(anygemm.folder / "out")):
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        return process

    yield start_until
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def device(anygemm):
    """The facts of the device under test. Pulses and kills are for software drivers alone."""
    devices = anygemm.report("devices")["devices"]
    if any(each["facts"]["kind"] != "software" for each in devices):
        pytest.skip("needs a software driver")
    return devices[0]


def is_steady(steps):
    return steps and steps[-1]["pattern"] == "steady"


@pytest.mark.device
def test_every_pattern_does_verified_work(anygemm, device):
    patterns = ["--pattern", "all", "--pattern", "Pulse", "--allow-pulses"]
    report = anygemm.report(
        "soak", *SMALL, *patterns, "--duration", "2s", "--trace", "trace.json"
    )
    out = anygemm.folder / "anygemm-soak"
    assert report == json.loads((out / "report.json").read_text())
    assert report["verdict"] in ("passed", "incomplete") and report["faults"] == []
    assert "software driver" in report["headline"]
    assert report["device"]["name"] == device["name"]
    found = [rates["pattern"] for rates in report["rates"]]
    assert found == ["ladder", "steady", "memory", "threads", "pulse"]
    for step in report["steps"]:
        assert step["outcome"] == "passed"
        assert step["products"] >= 3 * len(step["shapes"])
        assert step["verified_flops"] > 0 and step["unverified_flops"] > 0
        assert all(shape["n"] <= 2 for shape in step["shapes"])
    events = [
        entry["event"]
        for entry in entries(out)
        if entry["event"] not in ("sample", "note")
    ]
    assert events == ["run", *["begin", "end"] * len(report["steps"]), "finish"]
    trace = anygemm.json("trace.json")
    names = {event["name"] for event in trace["traceEvents"]}
    assert "compare" in names and any(
        name.startswith("step 1, calibration") for name in names
    )
    assert not (anygemm.folder / "config").exists()


@pytest.mark.device
def test_a_kill_at_any_moment_is_named_and_resumed_below(anygemm, device, start):
    out = anygemm.folder / "out"
    seed = random.randrange(1 << 32)
    print("seed", seed)
    moments = random.Random(seed)
    killers = []
    for again in (["--duration", "1m"], ["--resume"], ["--resume"]):
        before = len(steps_begun(out))
        process = start(
            lambda steps, before=before: len(steps) > before,
            *SMALL,
            "--load-limit",
            "100%",
            *again,
        )
        time.sleep(moments.uniform(0, 0.8))
        process.kill()
        process.wait()
        killers.append(steps_begun(out)[-1]["number"])
    assert "No verdict" in (out / "report.html").read_text()

    done = anygemm.run(
        "soak", "--out", "out", "--resume", "--duration", "0.3", "--json", *STEADY
    )
    assert done.returncode == 0, done.stderr
    assert f"In step {killers[-1]} (" in done.stderr.decode()
    report = json.loads(done.stdout)
    assert [
        step["number"] for step in report["steps"] if step["outcome"] == "killed"
    ] == killers
    found = [run["settings"]["limits"]["load_percent"] for run in report["runs"]]
    assert found == [100, 75, 50, 25]
    assert report["headline"].startswith("Passed under lower limits")
    assert (report["profile"]["load_percent"], report["profile"]["budget_seconds"]) == (
        25,
        0.0125,
    )
    assert (
        report["profile"]["file"] is None and not (anygemm.folder / "config").exists()
    )

    journal = (out / "journal.jsonl").read_bytes()
    accepted = anygemm.report("soak", "--out", "out", "--resume", "--accept-profile")
    assert (out / "journal.jsonl").read_bytes() == journal
    assert accepted["profile"]["file"].startswith(str(anygemm.folder / "config"))
    anygemm.output("multiply", "--random", "8,1,8", "--trace", "trace.json")
    events = anygemm.json("trace.json")["traceEvents"]
    loads = [
        event["args"]["load_percent"]
        for event in events
        if event["name"].startswith("vector-")
    ]
    assert loads and max(loads) <= 25


@pytest.mark.device
def test_a_torn_last_line_loses_nothing(anygemm, device):
    out = anygemm.folder / "out"
    lines = [
        run_entry(device["name"], seconds=0.1, memory_percent=1),
        *ladder_entries(1, 1),
        ladder_entries(2, 2)[0],
    ]
    write_journal(out, *lines, tail='{"event":"end","number":2,"outcome":"pas\0\0\0')
    text = anygemm.output("soak", "--out", "out", "--resume")
    assert "In step 2 (ladder: q4_k 14336 x 4096, batch 2; load limit 100%)" in text
    assert "load limit 75%, time budget 50 ms, batches up to 1\n" in text
    assert entries(out)[: len(lines)] == lines
    assert {
        shape["n"] for step in steps_begun(out)[2:] for shape in step["shapes"]
    } == {1}


@pytest.mark.device
def test_ctrl_c_ends_with_a_report_and_blames_nothing(anygemm, device, start):
    out = anygemm.folder / "out"
    process = start(is_steady, *STEADY, "--duration", "1h30m")
    assert (
        "still running"
        in anygemm.run("soak", "--out", "out", "--resume").stderr.decode()
    )
    process.send_signal(signal.SIGINT)
    assert b"Interrupted after" in process.communicate(timeout=120)[0]
    assert process.returncode == 0
    assert "too early for a verdict" in (out / "report.html").read_text()

    last = steps_begun(out)[-1]
    process = start(lambda steps: steps[-1] != last, "--resume", "--accept-profile")
    process.terminate()
    assert b"no profile to accept" in process.communicate(timeout=120)[1]
    report = json.loads((out / "report.json").read_text())
    found = (report["verdict"], report["faults"], report["profile"])
    assert found == ("interrupted", [], None)
    assert report["settings"]["seconds"] == 5400
    assert [run["continues"] for run in report["runs"]] == [False, True]
    assert all(report["steps"][-1][name] == last[name] for name in ("shapes", "limits"))


@pytest.mark.device
def test_a_full_disk_is_named_and_lowers_no_limit(anygemm, device, start):
    out = anygemm.folder / "out"

    def is_repeating(steps):
        return is_steady(steps) and any(
            entry.get("flops") and entry["seconds"] > steps[-1]["began_at"]
            for entry in entries(out)
        )

    # lavapipe keeps its memory in a file, so it must have all that it needs by now.
    process = start(is_repeating, *STEADY, "--duration", "5m")
    # From here on no file can grow, as on a full disk.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
    message = process.communicate(timeout=300)[1].decode()
    assert process.returncode == 1 and "The disk stopped the test" in message

    report = anygemm.report("soak", "--out", "out", "--resume", "--duration", "0.1")
    assert (report["verdict"], report["faults"]) == ("passed", [])
    assert report["runs"][1]["settings"]["limits"]["load_percent"] == 100
    assert any("the disk was full" in note for note in report["notes"])
    assert "power supply" not in (out / "report.html").read_text()
    assert len(list(out.iterdir())) == 3


@pytest.fixture
def sensors(anygemm, device):
    """The device's folder under `--hwmon-root hwmon`."""
    sensors = anygemm.folder / "hwmon" / "hwmon3"
    (sensors / "device").mkdir(parents=True)
    for name in ("vendor", "device"):
        (sensors / "device" / name).write_text(
            f"{int(str(device['facts'][name + '_id']), 0):#x}\n"
        )
    (sensors / "power1_average").write_text("250000000\n")
    (sensors / "temp1_input").write_text("60000\n")
    (sensors / "temp2_label").write_text("junction\n")
    (sensors / "temp2_input").write_text("104000\n")
    return sensors


@pytest.mark.device
def test_a_lost_sensor_is_told_at_once_and_in_the_verdict(anygemm, sensors, start):
    process = start(is_steady, *STEADY, "--duration", "10m", "--hwmon-root", "hwmon")
    (sensors / "temp1_input").unlink()
    assert any(b"No temperature can be read" in line for line in process.stderr)
    process.terminate()
    assert b"on: the sensor was lost" in process.communicate(timeout=300)[0]


@pytest.mark.device
def test_it_stops_at_the_temperature_limit(anygemm, sensors, start):
    limit = ["--hwmon-root", "hwmon", "--max-temperature", "80 °C"]
    process = start(is_steady, *STEADY, "--duration", "2 min", *limit)
    (sensors / "temp1_input").write_text("81000\n")
    assert (
        b"the GPU is at 81 C, and the limit is 80 C"
        in process.communicate(timeout=300)[0]
    )
    assert process.returncode == 1
    report = anygemm.json("out/report.json")
    assert (report["verdict"], report["outcome"]) == ("failed", "too_hot")
    assert (report["peaks"]["watts"], report["peaks"]["celsius"]) == (250, 81)
    assert report["peaks"]["hotspot_celsius"] == 104


@pytest.mark.device
def test_all_devices_each_get_a_folder(anygemm, device):
    report = anygemm.report(
        "soak", *STEADY, "--all-devices", "--duration", "100ms", "--out", "a/b c"
    )
    assert report["verdict"] == "passed"
    assert report["devices"][0]["device"]["name"] == device["name"]
    own = anygemm.json("a/b c/device-0/report.json")
    assert own == {"format_version": 1, **report["devices"][0]}
    assert "--all-devices" in anygemm.refuses("soak", "--resume", "--out", "a/b c")
    (advice,) = report["devices"][0]["advice"]
    again = advised_arguments(advice.removesuffix(" --accept-profile"))
    assert json.loads(anygemm.output(*again)) == report


@pytest.mark.device
def test_no_file_is_lost_to_a_wrong_out(anygemm, device):
    folder = anygemm.folder
    (folder / "file").write_text("mine")
    write_journal(folder / "dead", run_entry(), ladder_entries(1, 512)[0])
    write_journal(folder / "foreign", tail="my own journal")
    (folder / "reported").mkdir()
    (folder / "reported" / "report.html").write_text("mine")
    (folder / "blocked" / "journal.jsonl").mkdir(parents=True)
    for arguments, message in [
        (["--out", "file"], "cannot make this folder"),
        (["--out", "file/below"], "cannot make this folder"),
        (["--out", "blocked"], "cannot write it"),
        (["--out", "dead"], "--resume"),
        (["--out", "foreign"], "not a soak test's journal"),
        (["--out", "reported"], "holds a report"),
        (
            ["--out", "dead", "--resume", "--trace", "dead/../dead/journal.jsonl"],
            "own journal",
        ),
        (
            ["--out", "dead", "--resume", "--device", "0"],
            "the journal is that of A GPU",
        ),
        (["--trace", "missing/trace.json"], "cannot write it"),
        (["--device", "no such device"], "no such device"),
    ]:
        assert message in anygemm.refuses(
            "soak", "--duration", "1s", *SMALL, *arguments
        )


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("--duration", ["", "0", "-5m", "ten", "10x", "1.2.3", "inf", "1e3", "31d"]),
        ("--duration", ["1,500s", "1h30", "30m1h", "10:00", "0:61:00"]),  # Ambiguous.
        ("--load-limit", ["0", "101", "0.5", "half", "%"]),
        ("--memory", ["0", "101%", "0.8", "8GiB", ""]),
        ("--max-batch", ["0", "-1", "8k", "8,192", "4294967296"]),
        ("--time-budget", ["0", "1us", "2m"]),
        ("--max-temperature", ["185F", "185", "hot", "0"]),
        ("--pattern", ["stairs", "calibration", "ladder;steady"]),
        ("--hwmon-root", ["missing"]),
        ("--out", [""]),
    ],
)
def test_bad_values_are_refused_by_name(anygemm, flag, values):
    for value in values:
        # If the value passed, the device would be refused instead.
        assert flag in anygemm.refuses("soak", "--device", "cpu", flag, value), value


def test_bad_requests_are_refused(anygemm):
    assert "--allow-pulses" in anygemm.refuses(
        "soak", "--device", "cpu", "--pattern", "steady,pulse"
    )
    assert "needs a Vulkan device" in anygemm.refuses("soak", "--device", "cpu")
    assert "--all-devices" in anygemm.refuses(
        "soak", "--device", "cpu", "--all-devices"
    )
    assert "to resume" in anygemm.refuses("soak", "--resume")
    write_journal(anygemm.folder / "pulsed", run_entry(patterns=["pulse"]))
    assert "--allow-pulses" in anygemm.refuses("soak", "--resume", "--out", "pulsed")
    write_journal(anygemm.folder / "torn", tail='{"event":"ru')
    assert "never began" in anygemm.refuses("soak", "--resume", "--out", "torn")
    write_journal(anygemm.folder / "later", {**run_entry(), "format_version": 2})
    assert "format version 2" in anygemm.refuses("soak", "--resume", "--out", "later")


@pytest.mark.parametrize(
    "typed",
    [
        "5400",
        "5400s",
        "90m",
        "90 min",
        " 90 Minutes ",
        "1.5h",
        "1,5 H\r",
        "\t90\u00a0min",
        "1h30m",
        "1 hour 30 min",
        "1:30:00",
    ],
)
def test_a_duration_is_read_as_people_type_it(anygemm, typed):
    # Any other duration would start a new run, for which there is no such device.
    write_passed_journal(anygemm.folder / "out", seconds=5400)
    report = anygemm.report("soak", "--resume", "--out", "out", "--duration", typed)
    assert report["verdict"] == "passed"
