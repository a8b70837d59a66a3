"""`anygemm conform`: its choice of cases, its reports, and their comparison."""

import json
import resource
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import GGML_FORMATS

FIXTURES = Path(__file__).parents[1] / "fixtures"
# From the first release that had the suite. Every later one must open it as it is.
REPORT_V1 = FIXTURES / "reports" / "conform-v1.json"
FORMATS = [*GGML_FORMATS, "w4", "w8", "fp8_e4m3", "fp8_e5m2"]
# The formats that a family has no kernels for.
LACKING = {
    "dot": {"fp8_e4m3", "fp8_e5m2"},
    "dot_matrix": {"fp8_e4m3", "fp8_e5m2", "i8"},
    "dot2": {*FORMATS, "i8"},
    "gemv_matrix": {"tq1_0"},
}
LAYOUTS = {a + b + d for a in "rc" for b in "rc" for d in "rc"}


def saved(name):
    return FIXTURES / "devices" / f"{name}.json"


def ids_to_run(anygemm, device, *arguments):
    lines = anygemm.output(
        "conform", "--list", "--device-file", saved(device), *arguments
    ).splitlines()
    return [line for line in lines if "skipped: " not in line]


def kernel_cases(ids):
    """The kernel, the input and the layout of each."""
    return [tuple(id_.split("/")[1:]) for id_ in ids if id_.startswith("kernel/")]


@pytest.mark.parametrize("device", ["nvidia-h100", "amd-rdna3", "baseline"])
def test_the_default_run_has_every_kernel_that_the_planner_can_choose(anygemm, device):
    ids = ids_to_run(anygemm, device)
    cases = kernel_cases(ids)
    for line, tested in [
        ("--type f16", {kernel for kernel, _, _ in cases}),
        ("--type i8", {kernel for kernel, _, _ in cases}),
        *[
            (
                f"--a-format q4_0 --allow-narrowing f16,int8 {flag}",
                {kernel for kernel, kind, _ in cases if kind.split("-")[0] in FORMATS},
            )
            for flag in ["", "--pack"]
        ],
        (
            "--a-format q4_0 --allow-narrowing int8 --determinism portable",
            {id_.split("/")[2] for id_ in ids if id_.startswith("portable/")},
        ),
    ]:
        plan = anygemm.report(
            *f"plan 4096 64 4096 --trans-b {line} --device-file".split(), saved(device)
        )
        able = [other["kernel"] for other in plan["others"] if not other["rejection"]]
        assert {name.split("/")[0] for name in [plan["kernel"], *able]} <= tested, line

    for family in {kernel.split("-")[0] for kernel, _, _ in cases}:
        own = [case for case in cases if case[0].startswith(f"{family}-")]
        assert {kind for _, kind, _ in own} >= {*FORMATS, "i8"} - LACKING.get(
            family, set()
        ), family
        # Quantized weights lie along k.
        layouts = {each for each in LAYOUTS if each[0] == "r" or family != "dot_matrix"}
        assert {layout for _, _, layout in own} == layouts, family
    hashes = (Path(__file__).parents[2] / "host/cpu/portable/cases.txt").read_text()
    hashes += (
        Path(__file__).parents[2] / "host/cpu/portable/operation_cases.txt"
    ).read_text()
    assert {
        id_.replace("operations/", "").split("/")[1]
        for id_ in ids
        if id_.startswith("portable/")
    } == {line.split()[1] for line in hashes.splitlines() if line.startswith("family")}


@pytest.mark.parametrize(
    ("device", "families"),
    [("nvidia-h100", {"gemv", "gemv_matrix"}), ("baseline", {"gemv"})],
)
def test_the_default_run_has_each_gemv_family_in_every_format(
    anygemm, device, families
):
    cases = [
        id_.split("/") for id_ in ids_to_run(anygemm, device, "--filter", "gemv/gemv")
    ]
    assert {kernel.split("-")[0] for _, kernel, _, _ in cases} == families
    for family in families:
        own = [case for case in cases if case[1].split("-")[0] == family]
        assert {case[2] for case in own} >= {*FORMATS, "f16", "bf16"} - LACKING.get(
            family, set()
        )
        level = "portable" if family == "gemv" else "batch"
        columns = {"n1", "n2", "n4", "routed"}
        assert {case[3] for case in own} >= {
            *columns,
            "n8",
            *(f"{each}-{level}" for each in columns),
        }


def test_each_level_has_the_one_before(anygemm):
    quick, default, full = (
        ids_to_run(anygemm, "nvidia-h100", *level)
        for level in [["--quick"], [], ["--full"]]
    )
    assert len(set(full)) == len(full)
    assert set(quick) < set(default) < set(full)
    assert {kind.split("-")[0] for _, kind, _ in kernel_cases(quick)} >= set(FORMATS)
    scalar = kernel_cases(ids_to_run(anygemm, "baseline", "--full"))[0][0]
    assert {(scalar, "f32", layout) for layout in LAYOUTS} <= set(kernel_cases(full))


@pytest.mark.parametrize(
    "device", ["nvidia-h100", "amd-rdna4", "intel-xe2", "adreno-qualcomm"]
)
def test_every_default_case_can_be_planned_in_a_few_pipelines(anygemm, device):
    cases = anygemm.report("conform", "--list", "--device-file", saved(device))["cases"]
    kernels = [case for case in cases if case["id"].startswith("kernel/")]
    assert all(1 <= case["pipelines"] <= 4 for case in kernels if not case["skipped"])
    # A run's time grows with these: an H100 takes just over a minute for 700.
    attention = [case for case in cases if case["id"].startswith("attention/")]
    fused = [case for case in cases if case["id"].startswith(("gemv/", "fusion/"))]
    rest = [case for case in cases if case not in attention + fused]
    assert sum(case["pipelines"] for case in rest) < 950
    assert 30 < sum(case["pipelines"] for case in fused) < 200
    # Most of these are shared between cases, and are compiled once by each worker.
    dots = [case for case in attention if case["id"].endswith("/dot2")]
    assert 50 < sum(case["pipelines"] for case in attention if case not in dots) < 170
    assert sum(case["pipelines"] for case in dots) < 70


@pytest.mark.parametrize("device", ["nvidia-h100", "amd-rdna3", "baseline"])
def test_the_default_run_has_every_type_of_attention(anygemm, device):
    ids = ids_to_run(anygemm, device, "--filter", "attention/types/*/scalar")
    keys, values, queries, masks = zip(*(id_.split("/")[2].split("-") for id_ in ids))
    floats = {"f32", "f16", "bf16"}
    blocks = {"q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl"}
    assert {*keys, *values} == floats | blocks
    assert set(queries) == set(masks) == floats


def test_filters(anygemm):
    def chosen(*filters):
        return ids_to_run(anygemm, "nvidia-h100", *filters)

    everything = chosen()
    assert chosen("--filter", "Q4_K") == [id_ for id_ in everything if "q4_k" in id_]
    assert chosen("--filter", "fault/*/vector,arithmetic", "--filter", "gelu") == [
        id_
        for id_ in everything
        if (id_.startswith("fault/") and "/vector" in id_)
        or "arithmetic" in id_
        or "gelu" in id_
    ]
    assert chosen("--case", "operation/random/77") == ["operation/random/77"]


def test_masks_take_away_and_never_add(anygemm):
    def under(device, mask):
        return ids_to_run(anygemm, device, "--mask", mask)

    assert not [id_ for id_ in under("nvidia-h100", "baseline") if "matrix" in id_]
    assert not [id_ for id_ in under("nvidia-h100", "baseline") if "f64" in id_]
    assert not [id_ for id_ in under("amd-vega", "amd-windows") if "matrix" in id_]
    as_amd = under("lavapipe", "amd-windows")
    assert {id_.split("-")[2] for id_ in as_amd if "kernel/matrix" in id_} == {
        "u16x16x16"
    }
    assert as_amd == under("lavapipe", saved("amd-rdna3-windows"))
    # A GPU keeps the work-rounds that stop it from hanging.
    assert set(kernel_cases(ids_to_run(anygemm, "adreno-qualcomm", "--full"))) >= set(
        kernel_cases(under("adreno-qualcomm", saved("nvidia-h100")))
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--quick --full", "excludes"),
        ("--all-devices --device 0", "excludes"),
        ("--device cpu", "reference"),
        ("--workers 0", "--workers"),
        ("--workers many", "--workers"),
        ("--timeout soon", "--timeout"),
        ("--mask nothing", "baseline or amd-windows"),
        ("--device-file x.json", "--list"),
        ("--compare", "--compare"),
        ("--compare absent.json", "absent.json"),
        ("--compare a.json --quick", "excludes"),
    ],
)
def test_bad_usage(anygemm, line, cause):
    assert cause in anygemm.refuses("conform", *line.split())


def test_without_a_driver_the_run_fails(anygemm):
    anygemm.hide_drivers()
    assert "Vulkan" in anygemm.refuses("conform", status=1)


def test_a_stored_report_opens_and_can_be_planned_for(anygemm):
    stored = json.loads(REPORT_V1.read_text())["devices"][0]
    comparison = anygemm.report("conform", "--compare", REPORT_V1)
    assert comparison["devices"][0]["counts"] == stored["counts"]
    assert comparison["bits"]["agree"] is None
    assert comparison["arithmetic"]["fma()"] == ["fused"]

    (anygemm.folder / "facts.json").write_text(json.dumps(stored["facts"]))
    plans = [
        anygemm.report("plan", 512, 64, 512, "--type", "f16", "--device-file", file)
        for file in [REPORT_V1, "facts.json"]
    ]
    assert plans[0] == plans[1]
    assert plans[0]["device"] == stored["name"]

    (anygemm.folder / "plan.json").write_text(json.dumps(plans[0]))
    assert "no device's description" in anygemm.refuses(
        "plan", 1, 1, 1, "--device-file", "plan.json"
    )


def write_changed(anygemm, change):
    report = json.loads(REPORT_V1.read_text())
    change(report, report["devices"][0])
    (anygemm.folder / "changed.json").write_text(json.dumps(report))
    return "changed.json"


def with_hashes(device):
    return next(case for case in device["cases"] if case["hashes"])


def test_a_comparison_tells_whose_bits_differ(anygemm):
    hashes = with_hashes(json.loads(REPORT_V1.read_text())["devices"][0])["hashes"]
    name = min(hashes)

    def go_wrong(report, device):
        device["facts"]["name"] = "<script>Stranger\x1b[2J"
        case = with_hashes(device)
        case["hashes"][name] = "0" * 16
        case.update(outcome="failed", message="wrong", reproduce="anygemm again")
        device["counts"]["passed"] -= 1
        device["counts"]["failed"] += 1
        report["verdict"] = device["verdict"] = "failed"

    files = [REPORT_V1, write_changed(anygemm, go_wrong), REPORT_V1]
    done = anygemm.run("conform", "--compare", *files, "--json")
    comparison = json.loads(done.stdout)
    assert (done.returncode, comparison["verdict"]) == (1, "failed")
    assert (comparison["bits"]["agree"], comparison["bits"]["differing"]) == (
        False,
        [name],
    )
    assert [device["differing_hashes"] for device in comparison["devices"]] == [0, 1, 0]

    text = anygemm.run("conform", "--compare", *files, "--out", "all").stdout.decode()
    page = anygemm.text("all/comparison.html")
    for shown in text, page:
        assert f"DIFFER in {name}" in shown and "anygemm again" in shown
        assert all(
            reason in shown for reason in comparison["skipped"] if "'" not in reason
        )
        assert "\x1b" not in shown
    assert "<script" not in page


def test_alike_reports_agree(anygemm):
    (anygemm.folder / "run").mkdir()
    shutil.copy(REPORT_V1, anygemm.folder / "run/report.json")
    # As an editor on Windows would save it, from a release that has added a member.
    newer = REPORT_V1.read_text().replace("{", '{"new": 1,', 1).replace("\n", "\r\n")
    (anygemm.folder / "newer.json").write_bytes(newer.encode("utf-8-sig"))
    bits = anygemm.report("conform", "--compare", "run", "newer.json")["bits"]
    assert bits["agree"] and bits["compared"] > 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda report, _: report.update(format_version=2), "version 2"),
        (lambda report, _: report.pop("report"), "not a report"),
        (lambda report, _: report.update(devices=[]), "devices"),
        (lambda report, _: report.update(verdict="failed"), "verdict"),
        (lambda _, device: device["cases"].pop(0), "counts.passed"),
        (lambda _, device: device["cases"].append(device["cases"][0]), "].id"),
        (lambda _, device: device["cases"][0].update(outcome="fine"), "outcome"),
        (lambda _, device: device["facts"].update(subgroup_size=3), "subgroup_size"),
        (lambda _, device: device.pop("facts"), "facts"),
        (lambda _, device: with_hashes(device)["hashes"].update(x="12"), "hashes.x"),
        (lambda report, _: report.update(dict.fromkeys(range(2000))), "1024 members"),
    ],
)
def test_a_changed_report_is_named_and_refused(anygemm, change, cause):
    file = write_changed(anygemm, change)
    message = anygemm.refuses("conform", "--compare", REPORT_V1, file, "--out", "all")
    assert f"{file}: " in message and cause in message


def test_a_broken_report_is_named_and_refused(anygemm):
    whole = REPORT_V1.read_bytes()
    cuts = [whole[:length] for length in range(0, len(whole) - 2, len(whole) // 7)]
    for contents in [*cuts, b"\xff" * 99, b"[" * 100000, b"[1]", whole + whole]:
        (anygemm.folder / "bad.json").write_bytes(contents)
        assert "bad.json: " in anygemm.refuses("conform", "--compare", "bad.json")


def with_unlike_cases(count):
    """Each has a group, a reason and a finding of its own, and so three rows."""

    def change(_, device):
        names = ["x" * 100000, *map(str, range(1, count))]
        device["counts"]["skipped"] += count
        device["cases"] += [
            {
                **device["cases"][0],
                **dict.fromkeys(["id", "group", "message"], f"new {name}"),
                "outcome": "skipped",
                "arithmetic": {name: "kept"},
            }
            for name in names
        ]

    return change


def test_a_comparison_grows_with_its_reports(anygemm):
    # Work that grew with the square of the cases would take many minutes.
    def limit_work():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    file = write_changed(anygemm, with_unlike_cases(20000))
    done = anygemm.output("conform", "--compare", file, "--json", preexec_fn=limit_work)
    assert json.loads(done)["skipped"]["new 19999"] == [1]

    file = write_changed(anygemm, with_unlike_cases(100))
    text = anygemm.output("conform", "--compare", file)
    assert len(text) < (anygemm.folder / file).stat().st_size


def test_a_comparison_replaces_only_its_own_page(anygemm):
    line = ["conform", "--compare", REPORT_V1, "--out", "."]
    anygemm.output(*line)
    anygemm.output(*line)
    (anygemm.folder / "comparison.html").write_text("<title>Mine</title>")
    assert "would be replaced" in anygemm.refuses(*line)


@pytest.mark.device
def test_a_run_writes_its_reports(anygemm):
    line = "conform --quick --filter beta-zero/scalar,portable/i8,matrix-bf16 --out out"
    done = anygemm.run(*line.split(), "--json")
    assert done.returncode == 0, done.stdout
    assert b"cases, 0 failed" in done.stderr
    out = anygemm.folder / "out"
    assert done.stdout == (out / "report.json").read_bytes()

    (device,) = json.loads(done.stdout)["devices"]
    listed = anygemm.report("devices")["devices"][device["index"]]["facts"]
    assert device["facts"] == {**listed, "source": "Captured from the driver"}
    cases = {case["id"]: case for case in device["cases"]}
    assert cases["fault/beta-zero/scalar"]["products"] == 3
    arithmetic = cases["arithmetic/scalar"]["arithmetic"]
    assert arithmetic["precise a * b + c"] == "not fused"
    assert "other" not in arithmetic.values()
    committed = (Path(__file__).parents[2] / "host/cpu/portable/cases.txt").read_text()
    for name, found in with_hashes(device)["hashes"].items():
        assert f"{found} {name.split('/')[1]}" in committed

    junit = ElementTree.parse(out / "junit.xml").getroot()
    assert [case.get("name") for case in junit.iter("testcase")] == list(cases)
    assert int(junit.get("skipped")) == device["counts"]["skipped"]
    page = (out / "report.html").read_text()
    assert "PASSED" in page and all(id_ in page for id_ in cases)
    assert not any(way in page for way in ["src=", "href=", "url(", "<script"])


@pytest.mark.device
def test_the_kernels_of_the_users_table_are_tested(anygemm):
    kernel = "scalar-u4x4x4-w4x2x1-r1x1x2-b2-o1"  # The catalogue lacks it.
    line = ["conform", "--filter", f"kernel/{kernel}"]
    assert "nothing was executed" in anygemm.refuses(*line, status=1)

    (device,) = anygemm.report("conform", "--case", "arithmetic/scalar")["devices"]
    identity = "{vendor_id:08x}-{device_id:08x}-{driver_id}".format(**device["facts"])
    (anygemm.folder / "table.txt").write_text(
        f"anygemm tuning 1\ndevice {identity}\n"
        f"48x8x600 a=f16 b=f16 d=f32 | {kernel}/split1 | 1\nend\n"
    )
    anygemm.environment["ANYGEMM_TUNING"] = "table.txt"
    (device,) = anygemm.report(*line)["devices"]
    outcomes = [case["outcome"] for case in device["cases"] if kernel in case["id"]]
    assert outcomes and set(outcomes) == {"passed"}


def test_a_table_that_is_turned_off_adds_no_kernel(anygemm):
    def kernels():
        return {case[0] for case in kernel_cases(ids_to_run(anygemm, "nvidia-h100"))}

    with_table = kernels()
    anygemm.environment["ANYGEMM_TUNING"] = "off"
    assert kernels() < with_table


@pytest.mark.device
def test_a_run_in_which_nothing_executes_fails(anygemm):
    assert "nothing was executed" in anygemm.refuses(
        "conform", "--filter", "no-such", status=1
    )
    assert "no case 'no-such'" in anygemm.refuses("conform", "--case", "no-such")
    done = anygemm.run("conform", "--mask", "baseline", "--filter", "kernel/matrix")
    assert done.returncode == 1
    assert b"none of the chosen cases was executed" in done.stdout
    junit = ElementTree.parse(anygemm.folder / "anygemm-conform/junit.xml").getroot()
    assert junit.get("failures") == "1"


@pytest.mark.device
def test_only_its_own_reports_are_replaced(anygemm):
    line = ["conform", "--filter", "arithmetic/scalar", "--out"]
    (anygemm.folder / "report.json").write_text('{"verdict": "of a soak test"}')
    assert "would be replaced" in anygemm.refuses(*line, ".")
    assert "report.json" in anygemm.refuses(*line, "report.json")
    shutil.copy(REPORT_V1, anygemm.folder / "report.json")
    anygemm.output(*line, ".")
    assert anygemm.report("conform", "--compare", ".")["groups"].keys() == {
        "arithmetic"
    }
    anygemm.output(*line, ".")
    for name in ["junit.xml", "report.html"]:
        (anygemm.folder / name).write_text("<mine/>")
        assert f"{name} is not from" in anygemm.refuses(*line, ".")
