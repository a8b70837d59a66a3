"""Flags, exit statuses, and the `devices` and `plan` subcommands."""

import json

import pytest

RANDOM = "multiply --random 2,2,2 --device cpu"
BASELINE = {"format_version": 1, "name": "Baseline"}
MATRIX_UNITS = {
    **BASELINE,
    "name": "Matrix GPU",
    "shared_memory_bytes": 49152,
    "max_invocations": 1024,
    "compute_units": 64,
    "full_subgroups": True,
    "matrix_shapes": [{"type": "f16", "m": 16, "n": 16, "k": 16}],
}


@pytest.mark.parametrize("command", ["devices", "multiply", "plan"])
def test_help(anygemm, command):
    assert command in anygemm.output("--help")
    assert all(
        flag in anygemm.output(command, "--help") for flag in ("--device", "--json")
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "multiply"),
        ("divide", "divide"),
        ("multiply", "two files"),
        ("multiply a.npy -o d.npy", "two files"),
        ("multiply a.npy b.npy", "-o"),
        ("multiply a.npy b.npy -o d.npy --type f16", "--random"),
        ("multiply --random 2,2", "3 whole numbers"),
        ("multiply --random 2,-2,2", "3 whole numbers"),
        ("multiply --random 1,1,2147483649", "k is 2147483649"),
        (f"{RANDOM} a.npy", "excludes"),
        (f"{RANDOM} --alpha 0,5", "--alpha is '0,5'"),
        (f"{RANDOM} --alpha nan", "finite"),
        (f"{RANDOM} --alpha 1e39", "range of f32"),
        (f"{RANDOM} --beta 1", "--c"),
        (f"{RANDOM} --bias-per row", "--bias"),
        (f"{RANDOM} --out-type f8", "f32|f16|bf16|f64"),
        (f"{RANDOM} --allow-narrowing f32", "f16|bf16"),
        (f"{RANDOM} --determinism never", "run|batch|portable"),
        (f"{RANDOM} --kernel scalar", "Vulkan device"),
        (f"{RANDOM} --load-limit 100", "Vulkan device"),
        ("plan 1 2", "K"),
        ("plan 1 2 1e3", "K is '1e3'"),
        ("plan 1 2 3 --workspace-limit 1.5G", "--workspace-limit"),
        ("plan 1 2 3 --a-type f64", "f64"),
        ("plan 1 2 3 --device cpu", "reference"),
        ("plan 1 2 3 --device-file absent.json", "absent.json"),
    ],
)
def test_bad_usage(anygemm, line, cause):
    assert cause in anygemm.refuses(*line.split())


@pytest.fixture
def plan(anygemm):
    def report(facts, line):
        (anygemm.folder / "device.json").write_text(json.dumps(facts))
        return anygemm.report("plan", *line.split(), "--device-file", "device.json")

    return report


def test_a_plan_beats_the_others_and_can_be_forced(anygemm, plan):
    line = "2048 1024 0512 --type f16 --trans-b --batch 2,3"
    chosen = plan(MATRIX_UNITS, line)
    assert chosen["device"] == "Matrix GPU"
    found = [chosen["problem"][key] for key in ("m", "n", "k", "batches")]
    assert found == [2048, 1024, 512, 6]
    assert chosen["kernel"].startswith("matrix")
    assert chosen["passes"][0]["workgroups"] > 0
    runners_up = [other for other in chosen["others"] if other["rejection"] is None]
    assert (
        min(other["estimated_seconds"] for other in runners_up)
        >= 0.999 * chosen["estimated_seconds"]
    )

    text = anygemm.output("plan", *line.split(), "--device-file", "device.json")
    assert chosen["kernel"] in text
    assert all(
        other["kernel"] in text and (other["rejection"] or "") in text
        for other in chosen["others"]
    )

    forced = plan(MATRIX_UNITS, f"{line} --kernel {runners_up[-1]['kernel']}")
    assert (forced["kernel"], forced["tile"]) == (
        runners_up[-1]["kernel"],
        runners_up[-1]["tile"],
    )
    assert forced["others"][0]["kernel"] == chosen["kernel"]


def test_narrowing_opens_the_matrix_units_to_f32(plan):
    assert not plan(MATRIX_UNITS, "4096 4096 4096")["kernel"].startswith("matrix")
    assert plan(MATRIX_UNITS, "4096 4096 4096 --allow-narrowing f16")[
        "kernel"
    ].startswith("matrix")


@pytest.mark.parametrize("facts", [BASELINE, MATRIX_UNITS], ids=["baseline", "matrix"])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--a-format q4_k --pack --allow-narrowing f16", ["q4_k", "f32", 64, None]),
        ("--a-type w4 --group-size row --zero-points", ["w4", "f32", 64, None]),
        ("--type i8", ["i8", "i32", 64, None]),
        ("--type i8 --out-type i8 --layout column", ["i8", "i8", 64, None]),
        ("--a-format q6_k --experts 128,8", ["q6_k", "f32", 1, 128]),
    ],
)
def test_plans_for_inference(plan, facts, flags, expected):
    chosen = plan(facts, f"768 64 2048 {flags}")
    assert [
        chosen["problem"][key] for key in ("a_type", "d_type", "n", "experts")
    ] == expected
    assert chosen["passes"]


def test_each_allowed_narrowing_counts(plan):
    def kernels(flags):
        facts = {**MATRIX_UNITS, "int8_dot_product": True}
        chosen = plan(facts, f"{flags} 4096 512 4096 --a-format q4_0")
        usable = {
            other["kernel"] for other in chosen["others"] if not other["rejection"]
        }
        return {name.split("/split")[0] for name in usable | {chosen["kernel"]}}

    f16, int8 = kernels("--allow-narrowing f16"), kernels("--allow-narrowing int8")
    assert f16 - int8
    assert int8 - f16
    assert kernels("--allow-narrowing int8,f16") == f16 | int8
    assert kernels("--allow-narrowing f16 --allow-narrowing int8") == f16 | int8


def test_the_workspace_limit_holds(plan):
    assert plan(MATRIX_UNITS, "64 64 1000000")["workspace_bytes"] > 4096
    assert (
        plan(MATRIX_UNITS, "64 64 1000000 --workspace-limit 4KiB")["workspace_bytes"]
        <= 4096
    )


def test_an_empty_gemm_has_no_pass(plan):
    assert plan(BASELINE, "0 5 5")["passes"] == []


@pytest.mark.parametrize(
    "contents",
    ["", "[1]", '{"devices": []}', '{"devices": [{}]}', '{"format_version": 99}'],
)
def test_a_bad_device_file_is_named(anygemm, contents):
    (anygemm.folder / "device.json").write_text(contents)
    assert "device.json: " in anygemm.refuses(
        "plan", 1, 1, 1, "--device-file", "device.json"
    )


def test_without_a_driver_only_the_reference_runs(anygemm):
    anygemm.hide_drivers()
    assert "Vulkan" in anygemm.refuses("devices", status=1)
    assert "Vulkan" in anygemm.refuses(
        "multiply", "--random", "2,2,2", "-o", "d.npy", status=1
    )
    assert "reference" in anygemm.output(*RANDOM.split())


@pytest.mark.device
def test_devices_are_listed_and_chosen_by_index_or_name(anygemm):
    device = anygemm.report("devices")["devices"][0]
    text = anygemm.output("devices", "--device", "0")
    assert all(
        part in text
        for part in (device["name"], "matrix units", device["kernels"][0]["kernel"])
    )
    (dots,) = [line for line in text.splitlines() if "dot products" in line[:16]]
    for kind in ("int8", "f16"):
        assert (kind in dots) == device["facts"].get(f"{kind}_dot_product", False)
    for selector in ("0", device["name"].upper()):
        assert (
            anygemm.report("multiply", "--random", "2,2,2", "--device", selector)[
                "device"
            ]
            == device["name"]
        )
    for command in (["devices"], ["plan", 1, 1, 1], ["multiply", "--random", "2,2,2"]):
        assert device["name"] in anygemm.refuses(*command, "--device", "no such device")


@pytest.mark.device
def test_a_saved_listing_plans_as_the_device_does(anygemm, plan):
    listing = anygemm.report("devices")
    line = "4096 4096 4096 --device 0"
    live = anygemm.report("plan", *line.split())
    assert live["kernel"] == listing["devices"][0]["kernels"][0]["kernel"]
    assert plan(listing, line) == live
    assert plan(listing["devices"][0]["facts"], line) == live
