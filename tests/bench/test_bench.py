"""Runs the benchmark that ANYGEMM_PROGRAM names. No test depends on how long anything takes."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

QUICK = ["--seconds", "0.001", "--rounds", "3", "--rotate-mb", "1"]

needs_ggml = pytest.mark.skipif(
    "ANYGEMM_PLUGIN" not in os.environ, reason="built without ggml or the plugin"
)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def run(*arguments):
        return subprocess.run(
            [os.environ["ANYGEMM_PROGRAM"], *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )

    return run


@pytest.fixture
def results(bench, tmp_path):
    def run(*arguments):
        done = bench(*QUICK, "--json", "out.json", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        report = json.loads((tmp_path / "out.json").read_text())
        assert report["format_version"] == 1
        for group in report["groups"]:
            assert group["case"]["name"] in done.stdout
            for row in group["rows"]:
                assert row.get("kernel", row["side"]) in done.stdout
        return report

    return run


def test_a_shape_is_checked_and_timed(results):
    report = results(
        "--shape",
        "33x17x65",
        "--type",
        "bf16",
        "--layouts",
        "crr",
        "--batch",
        "2",
        "--peers",
        "none",
    )
    (group,) = report["groups"]
    assert [group["case"][size] for size in ("m", "n", "k", "batch")] == [33, 17, 65, 2]
    assert group["case"]["a"] == {"type": "bf16", "layout": "column"}
    assert group["copies_of_a"] > 100
    (row,) = group["rows"]
    assert (row["side"], row["outcome"], row["precision"]) == (
        "anygemm",
        "timed",
        "f32",
    )
    assert 0 < row["relative_rms_error"] < 1e-5
    assert row["least_seconds"] <= row["seconds"] <= row["most_seconds"]
    assert row["tflops"] == pytest.approx(2 * 33 * 17 * 65 * 2 / row["seconds"] / 1e12)
    assert report["peers"] == {}
    assert report["wall_seconds"].keys() == {"compiling", "data", "anygemm", "timing"}
    assert report["wall_seconds"]["timing"] > row["most_seconds"]


def test_a_sweep_goes_on_past_a_kernel_that_cannot_run(results, tmp_path):
    (tmp_path / "jobs").write_text(
        "# A comment.\n\n--kernel nonsense --kernel vector\n--shape 8x4x16 --kernel auto\n"
    )
    first, second = results("--jobs", "jobs", "--shape", "16", "--peers", "none")[
        "groups"
    ]
    assert [row["outcome"] for row in first["rows"]] == ["skipped", "timed"]
    assert "nonsense" in first["rows"][0]["message"]
    assert first["rows"][1]["kernel"].startswith("vector")
    assert (first["case"]["m"], second["case"]["m"]) == (16, 8)


def test_missing_peers_cost_only_their_cells(results):
    report = results("--shape", "16", "--peers", "ggml", "--ggml-peer", "./absent")
    assert "absent" in report["missing_peers"]["ggml"]
    assert [row["outcome"] for row in report["groups"][0]["rows"]] == ["timed"]


def test_weights_are_timed_packed_and_plain(results, tmp_path):
    (tmp_path / "jobs").write_text("--packed\n--unpacked\n")
    arguments = "--shape 40x2x128 --type w4 --group-size 64 --zero-points --peers none"
    report = results("--jobs", "jobs", *arguments.split())
    (packed,), (plain,) = (group["rows"] for group in report["groups"])
    assert (packed["outcome"], plain["outcome"]) == ("timed", "timed")
    assert packed["packing"] != plain["packing"] == "none"
    assert [band["largest_error"] for band in report["summary"]] == [
        packed["relative_rms_error"],
        plain["relative_rms_error"],
    ]


def test_int8_is_exact_without_matrix_units(results):
    arguments = "--shape 33x17x65 --type i8 --mask matrix-units --peers none"
    ((row,),) = (group["rows"] for group in results(*arguments.split())["groups"])
    assert (row["outcome"], row["relative_rms_error"]) == ("timed", 0)
    assert not row["kernel"].startswith("matrix")


def test_a_sweep_can_check_each_pipeline_once(results):
    arguments = "--shape 8x1x2048 --shape 16x1x2048 --top 1 --splits --check once"
    report = results(*arguments.split(), "--avoid", "matrix,scalar", "--peers", "none")
    first, second = (group["rows"] for group in report["groups"])
    assert "relative_rms_error" in first[0]
    (again,) = (row for row in second if row["kernel"] == first[0]["kernel"])
    assert "relative_rms_error" not in again
    assert len({row["kernel"].split("/")[0] for row in first}) == 1
    assert len({row["split"] for row in first}) == len(first)


@needs_ggml
def test_ggml_multiplies_the_same_quantized_and_routed_weights(results, tmp_path):
    (tmp_path / "jobs").write_text(
        "--shape 64x2x256 --shape 64x3x256\n--shape 64x2x256 --experts 4 --used 2\n"
    )
    report = results("--jobs", "jobs", "--type", "q4_k", "--peers", "ggml")
    speedups = []
    for group in report["groups"]:
        own, peer = group["rows"]
        assert {row["outcome"] for row in (own, own["plugin"], peer)} == {"timed"}
        speedups.append(own["speedup_over"]["ggml"])
    assert [band["mean_speedup_over_ggml"] for band in report["summary"]] == (
        pytest.approx([(speedups[0] * speedups[1]) ** 0.5, speedups[2]])
    )


@needs_ggml
def test_both_sides_of_a_ggml_ratio_pay_their_host_time(results, tmp_path):
    jobs = "--determinism run,batch\n--kernel vector\n--layouts rrr\n"
    (tmp_path / "jobs").write_text(jobs)
    report = results("--jobs", "jobs", "--shape", "64x1x256", "--peers", "ggml")
    planned, forced, foreign = (group["rows"] for group in report["groups"])
    *levels, peer = planned
    assert (peer["side"], peer["outcome"]) == ("ggml", "timed")
    assert 0 < peer["relative_rms_error"] < 1e-5
    for own in levels:
        assert own["host_time_beside_ggml"] == "plugin"
        assert 0 < own["plugin"]["relative_rms_error"] < 1e-5
        ratio = peer["seconds"] / own["plugin"]["seconds"]
        assert own["speedup_over"]["ggml"] == pytest.approx(ratio)
    assert report["peers"].keys() == {"ggml", "plugin", "plugin-batch"}

    own, peer = forced
    assert own["host_time_beside_ggml"] == "recording"
    ratio = peer["seconds"] / (own["seconds"] + own["recording_seconds"])
    assert own["speedup_over"] == {"ggml": pytest.approx(ratio)}
    assert [row["outcome"] for row in foreign] == ["timed", "skipped"]
    assert foreign[0]["speedup_over"] == {}


ATTENTION = "attention 5x96 heads=4/2 dims=64x64"


def test_attention_is_checked_and_timed_beside_the_reader(results):
    shape = f"{ATTENTION} k=q8_0 mask=given"
    report = results("--shape", shape, "--peers", "read")
    (group,) = report["groups"]
    assert group["case"]["name"] == group["case"]["attention"] == shape
    assert group["copies_of_a"] > 20
    own, reader = group["rows"]
    assert (own["outcome"], own["precision"]) == ("timed", "f32, f16 in")
    assert 0 < own["relative_rms_error"] < 1e-2
    pairs = 92 + 93 + 94 + 95 + 96
    assert own["tflops"] == pytest.approx(2 * 4 * 128 * pairs / own["seconds"] / 1e12)
    cache_bytes = 96 * 2 * (68 + 128)
    for row in own, reader:
        rate = cache_bytes / row["seconds"]
        assert row["cache_bytes_per_second"] == pytest.approx(rate)
    band = report["other_summaries"]["read"][0]
    ratio = reader["seconds"] / own["seconds"]
    assert band["least_speedup_over_read"] == pytest.approx(ratio)


def test_attention_takes_kernels_and_levels_from_a_job_file(results, tmp_path):
    (tmp_path / "jobs").write_text(
        f'--shape "{ATTENTION}" --kernel vector --kernel scalar\n'
        f"--shape '{ATTENTION}' --top 1 --avoid matrix\n"
        f'--shape "{ATTENTION} level=batch" --determinism run,portable\n'
    )
    report = results("--jobs", "jobs", "--peers", "none")
    (foreign, forced), (best,), levels = (group["rows"] for group in report["groups"])
    assert (foreign["outcome"], forced["outcome"]) == ("skipped", "timed")
    assert forced["kernel"].startswith("attention-scalar")
    assert best["kernel"] == forced["kernel"]
    assert [(row["determinism"], row["outcome"]) for row in levels] == [
        ("batch", "timed"),
        ("portable", "timed"),
    ]


def cpu_backend_in(variable):
    """Returns a CPU backend of that folder's ggml that runs anywhere."""
    folder = Path(os.environ[variable], "libraries/ggml")
    return min(folder.glob("*/libggml-cpu-x64.so"), default=None) or min(
        folder.glob("*/libggml-cpu*.so")
    )


@needs_ggml
def test_each_backend_runs_with_its_own_base_and_has_its_own_column(results, tmp_path):
    old, new = cpu_backend_in("ANYGEMM_LLAMA_CPP"), cpu_backend_in("ANYGEMM_GGML_ROOT")
    shutil.copy(new, tmp_path / "libmoved.so")
    report = results(
        *["--shape", "64x2x256", "--type", "q4_k", "--peers", "old,new,moved"],
        *["--ggml-backend", f"old={old}", "--ggml-backend", f"new={new}"],
        *["--ggml-backend", "libmoved.so", "--ggml-base", f"moved={new.parents[2]}"],
    )
    versions = {name: text.split()[0] for name, text in report["peers"].items()}
    assert versions["old"] == versions["plugin"]
    assert versions["new"] == versions["moved"]
    assert (new.parents[2] / f"libggml-base.so.{versions['new']}").exists()
    own, *peers = report["groups"][0]["rows"]
    assert [peer["side"] for peer in peers] == ["old", "new", "moved"]
    for peer in peers:
        name, ratio = peer["side"], peer["seconds"] / own["plugin"]["seconds"]
        (band,) = report["other_summaries"][name]
        assert band[f"mean_speedup_over_{name}"] == pytest.approx(ratio)


@needs_ggml
def test_ggml_attends_to_the_same_cache_under_the_same_mask(results, tmp_path):
    (tmp_path / "jobs").write_text(
        f'--shape "{ATTENTION} mask=given batches=2"\n'
        f'--shape "{ATTENTION} mask=causal"\n'
        f'--shape "{ATTENTION} k=q8_0 mask=given" --no-plugin --peers cpu\n'
        f'--shape "{ATTENTION} q=f16"\n'
    )
    backend = f"cpu={cpu_backend_in('ANYGEMM_LLAMA_CPP')}"
    report = results("--jobs", "jobs", "--peers", "ggml,cpu", "--ggml-backend", backend)
    *compared, foreign = (group["rows"] for group in report["groups"])
    for _, *peers in compared:
        for peer in peers:
            assert peer["outcome"] == "timed"
            assert 0 < peer["relative_rms_error"] < 3e-2
    host_times = [rows[0]["host_time_beside_ggml"] for rows in compared]
    assert host_times == ["plugin", "recording", "recording"]
    assert [row["outcome"] for row in foreign] == ["timed", "skipped", "skipped"]
    assert "f32 queries" in foreign[1]["message"]
    band = report["summary"][0]
    assert (band["cases"], band["compared"]) == (4, 2)
    ratios = [rows[0]["speedup_over"]["ggml"] for rows in compared[:2]]
    assert band["least_speedup_over_ggml"] == min(ratios)


@needs_ggml
def test_a_backend_with_another_base_is_refused(results, tmp_path):
    backend = cpu_backend_in("ANYGEMM_LLAMA_CPP")
    # The same backend, as if it had been built for a major version that is not here.
    stray = re.sub(rb"libggml-base\.so\.\d", b"libggml-base.so.x", backend.read_bytes())
    (tmp_path / "libstray.so").write_bytes(stray)
    report = results(
        "--shape", "16", "--peers", "stray", "--ggml-backend", "libstray.so"
    )
    assert "another version of ggml" in report["missing_peers"]["stray"]
    assert "--ggml-base" in report["missing_peers"]["stray"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--shape", "4x4"], "4x4 is not MxNxK"),
        (["--shape", "4x0x4"], "4x0x4 is not MxNxK"),
        (["--shape", "4x99999999999x4"], "n is 99999999999"),
        (["--shape", "4", "--layouts", "rc"], "--layouts"),
        (["--shape", "4", "--type", "f64", "--out-type", "f32"], "f64"),
        (["--shape", "4x4x48", "--type", "q4_0"], "whole number of q4_0 blocks"),
        (["--shape", "4", "--experts", "2", "--used", "3"], "--used"),
        (["--suite", "quantized", "--only-tokens", "5"], "leave no case"),
        (["--suite", "attention-range", "--only-types", "q5_1"], "leave no case"),
        (["--shape", "attention 1x8 heads=4/2"], "lacks the sizes, the heads or"),
        (["--shape", "attention 1x8 heads=4/3 dims=8x8"], "multiple of key_heads"),
        (["--shape", ATTENTION, "--type", "q8_0"], "--type: it describes a GEMM"),
        (["--shape", ATTENTION, "--device", "cpu"], "no attention"),
        (["--shape", ATTENTION, "--study", "load"], "nor attention"),
        (["--suite", "sparse"], "sparse"),
        (["--peers", "mkl"], "mkl"),
        (["--ggml-backend", "absent.so"], "absent.so: there is no such file"),
        (["--ggml-backend", "cublas=jobs"], "the name cublas is taken"),
        (["--ggml-backend", "jobs", "--peers", "cublas"], "jobs would not run"),
        (["--ggml-base", "cuda=jobs"], "NAME=PATH"),
        (["--seconds", "nan"], "--seconds"),
        (["--jobs", "absent"], "absent"),
        (["--jobs", "jobs"], "jobs:2"),
        (["--shape", "4", "--device", "no such card"], "no such card"),
        (["--shape", "4", "--json", "absent/out.json"], "absent/out.json"),
    ],
)
def test_bad_usage_is_named(bench, tmp_path, arguments, words):
    (tmp_path / "jobs").write_text("--shape 4\n--shape 4 --colour red\n")
    done = bench(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


ON_THE_CPU = [*QUICK, "--device", "cpu", "--peers", "none"]


def test_results_keep_their_link_and_jobs_may_come_from_windows(bench, tmp_path):
    (tmp_path / "jobs").write_bytes(b"\xef\xbb\xbf# Mine.\r\n--shape 4\r\n\r\n")
    (tmp_path / "link").symlink_to("out.json")
    done = bench(*ON_THE_CPU, "--jobs", "jobs", "--json", "link")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "link").is_symlink()
    assert len(json.loads((tmp_path / "out.json").read_text())["groups"]) == 1


def test_standard_output_gets_the_results_once_and_alone(bench):
    done = bench(*ON_THE_CPU, "--shape", "4", "--shape", "8", "--json", "/dev/fd/1")
    assert len(json.loads(done.stdout)["groups"]) == 2
    assert "Device:" in done.stderr


def test_levels_are_timed_side_by_side(results):
    flags = "--shape 32x1x64 --shape 64x1x64 --type q4_0 --unpacked --peers none"
    report = results(*flags.split(), "--determinism", "portable,run,batch")
    for group in report["groups"]:
        run, *stricter = group["rows"]
        levels = [row["determinism"] for row in group["rows"]]
        assert levels == ["run", "batch", "portable"]
        assert run["speedup_over"] == {}
        for row in stricter:
            ratio = run["seconds"] / row["seconds"]
            assert row["speedup_over"] == {"run": pytest.approx(ratio)}
    first, second = (group["rows"][2]["speedup_over"] for group in report["groups"])
    bands = {band["band"]: band for band in report["levels"]}
    mean = bands["all cases, portable"]["mean_speedup_over_run"]
    assert mean == pytest.approx((first["run"] * second["run"]) ** 0.5)


@pytest.mark.parametrize(
    ("study", "rows"),
    [
        ("slicing", ["none", "100", "100", "5", "5"]),
        ("load", ["25%", "50%", "75%", "100%"]),
    ],
)
def test_a_study_has_a_row_for_each_limit(bench, monkeypatch, tmp_path, study, rows):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ["LOAD_LIMIT", "TIME_BUDGET_MS", "MAX_BATCH"]:
        monkeypatch.setenv(f"ANYGEMM_{name}", "")
    kernel = "scalar-u4x4x4-w8x4x1-r1x2x2-b2/split1"
    case = ["--shape", "96", "--type", "f32", "--kernel", kernel]
    done = bench("--study", study, *case, "--seconds", "0.02", "--rounds", "1")
    assert done.returncode == 0, done.stdout + done.stderr
    lines = done.stdout.splitlines()
    assert [line.split()[0] for line in lines if line.endswith("same")] == rows
    assert bench("--study", study, *case, "--all-kernels").returncode == 2
