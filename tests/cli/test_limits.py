"""The limits and the trace of `multiply`."""

import json

import numpy as np
import pytest
from soak_files import profile_of

KERNEL = ["--kernel", "scalar-u4x4x4-w8x4x1-r1x2x2-b2/split1"]


def gemms_in(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    submissions = [
        event
        for event in events
        if event.get("cat") == "submission" and event["name"] == KERNEL[1]
    ]
    numbers = {event["args"]["submission"] for event in submissions}
    kernels = [
        event
        for event in events
        if event.get("cat") == "kernel" and event["args"]["submission"] in numbers
    ]
    return submissions, kernels


@pytest.mark.device
def test_limits_show_in_the_trace_and_change_no_bit(anygemm):
    random = np.random.default_rng(1)
    a, b = random.normal(size=(2, 256, 256)).astype("f4")
    trace = anygemm.folder / "trace.json"

    def run(*flags):
        result = anygemm.multiply(a, b, *KERNEL, "--trace", trace, *flags)
        return result.tobytes(), *gemms_in(trace)

    bits, submissions, (kernel,) = run("--time-budget", "60s")
    assert [event["args"]["load_percent"] for event in submissions] == [100]

    sliced, submissions, _ = run("--time-budget", "0.5")
    assert sliced == bits
    assert len(submissions) > 1

    limited, submissions, kernels = run("--load-limit", "16%", "--time-budget", "60s")
    assert limited == bits
    assert submissions[0]["args"]["load_percent"] == 2
    assert kernels[0]["args"]["workgroups"] < kernel["args"]["workgroups"] / 8

    anygemm.environment["ANYGEMM_MAX_BATCH"] = "64"
    batched, submissions, _ = run("--max-batch", "128", "--time-budget", "60s")
    assert batched == bits
    assert len(submissions) == 4


@pytest.mark.device
def test_a_senseless_variable_is_refused(anygemm):
    anygemm.environment["ANYGEMM_LOAD_LIMIT"] = "half"
    assert "ANYGEMM_LOAD_LIMIT" in anygemm.refuses("multiply", "--random", "1,1,1")


@pytest.mark.device
def test_a_profile_is_obeyed_as_typed_or_stops_the_command(anygemm):
    profile = profile_of(anygemm, anygemm.report("devices")["devices"][0])
    multiply = ["multiply", "--random", "8,8,8", "--device", 0, *KERNEL]

    profile.write_bytes(b"# Mine\r\nLoad_Percent = 16%\r\n")
    anygemm.output(*multiply, "--trace", "trace.json", "--time-budget", "0,5 S")
    submissions, _ = gemms_in(anygemm.folder / "trace.json")
    assert submissions[0]["args"]["load_percent"] == 2  # The ramp's first eighth.

    profile.write_text("# Mine\nload_percent = half\n")
    assert f"{profile}, line 2: load_percent is 'half'" in anygemm.refuses(*multiply)


@pytest.mark.parametrize(
    "flags",
    [
        ["--load-limit", "0"],
        ["--load-limit", "101"],
        ["--load-limit", "0.5"],
        ["--time-budget", "0"],
        ["--time-budget", "-5ms"],
        ["--time-budget", "nan"],
        ["--time-budget", "ms"],
        ["--time-budget", "2h"],
        ["--time-budget", "1,500"],
        ["--max-batch", "many"],
        ["--trace", ""],
        ["--trace", "a.npy"],
        ["--trace", "./d.npy"],
        ["--trace", "t.json", "--device", "cpu"],
        ["--load-limit", "50", "--device", "cpu"],
    ],
)
def test_bad_limits_are_refused_by_name(anygemm, integers, flags):
    anygemm.save(a=integers((2, 2)))
    assert flags[0] in anygemm.refuses(
        "multiply", "a.npy", "a.npy", "-o", "d.npy", *flags
    )


def test_a_trace_that_cannot_be_written_stops_the_gemm(anygemm):
    message = anygemm.refuses("multiply", "--random", "1,1,1", "--trace", "no/t.json")
    assert "no/t.json cannot be written" in message
