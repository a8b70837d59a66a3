"""Where the calls of the programs in scenarios.py go. The programs check the answers."""

import os
import re
import subprocess

import pytest
from conftest import FORCED, NAMINGS, ON_DEVICE, OPENBLAS64

REAL = ("gemm", "gemv", "ger", "syr", "syr2", "syrk", "syr2k")
NAMES = {letter + name for letter in "sd" for name in REAL} | {"cgemm", "zgemm"}
BATCHES = {
    f"{letter}gemm_batch{form}" for letter in "sdcz" for form in ("", "_strided")
}
CBLAS = {"cblas_" + name for name in NAMES | BATCHES | {"sbgemm"}}


def test_only_the_blas_symbols_and_the_load_hook_are_exported():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
    symbols = subprocess.check_output([*command, os.environ["BLAS_LIBRARY"]], text=True)
    routines = CBLAS | {name + "_" for name in NAMES}
    renamed = {naming.format(name) for naming in NAMINGS for name in routines}
    assert set(symbols.split()) == renamed | {"__gmon_start__"}


def test_debians_numpy_multiplies_on_the_device(preloader):
    run = preloader.scenario("plain_numpy", **ON_DEVICE)
    for name in (
        "sgemm",
        "dgemm",
        "cgemm",
        "zgemm",
        "ssyrk",
        "dsyrk",
        "sgemv",
        "dgemv",
    ):
        assert run.places("cblas_" + name) == {"device"}


def test_every_routine_is_right_on_the_device_and_valid_vulkan(preloader):
    run = preloader.scenario("every_routine", ANYGEMM_VALIDATION="1", **ON_DEVICE)
    assert all(run.places(routine) == {"device"} for routine in CBLAS)


def test_a_device_without_f64_leaves_that_to_the_next_blas(preloader):
    run = preloader.scenario("every_routine", driver="swiftshader", **FORCED)
    assert "without f64" in run.log
    for routine in CBLAS:
        is_double = routine.removeprefix("cblas_")[0] in "dz"
        assert run.places(routine) == {"next" if is_double else "device"}


def test_without_a_device_the_next_blas_takes_everything(preloader):
    run = preloader.scenario("every_routine", **FORCED)
    assert run.log.count("the CPU takes all BLAS calls") == 1
    assert re.search("next BLAS: .*libblas.so.3", run.log)
    # The reference CBLAS calls the Fortran routines, which must not count again.
    assert set(run.counts) == CBLAS
    assert all(run.places(routine) == {"next"} for routine in CBLAS)


def test_the_shortcut_is_right_and_silent(preloader):
    assert preloader.scenario("every_routine", ANYGEMM_LOG="").log == ""


@pytest.mark.parametrize("name", ["every_routine", "blocks"])
def test_without_another_blas_our_own_code_serves(preloader, name):
    run = preloader.scenario(name, has_blas=False)
    assert {"cblas_zgemm", "cblas_ssyr2k"} <= set(run.counts)
    assert all(run.places(routine) == {"own"} for routine in run.counts)


@pytest.mark.parametrize(
    "naming, place", [("{}64_", "own"), ("scipy_{}", "own"), ("scipy_{}64_", "device")]
)
def test_every_routine_is_right_under_its_other_names(preloader, naming, place):
    settings = ON_DEVICE if place == "device" else {}
    run = preloader.scenario(
        "every_routine", has_blas=False, BLAS_NAMING=naming, **settings
    )
    assert set(run.counts) == set(map(naming.format, CBLAS))
    assert all(run.places(routine) == {place} for routine in run.counts)


def test_a_caller_without_a_blas_borrows_one_of_its_naming(preloader):
    """That of PyPI's NumPy is the only one in the process."""
    run = preloader.scenario("repeated", has_blas=False, BLAS_NAMING="scipy_{}64_")
    assert run.places("scipy_cblas_sgemm64_") == {"next"}


def test_a_blas_with_wide_integers_has_them_in_arrays_too(preloader):
    run = preloader.scenario(
        "every_routine",
        has_blas=False,
        LD_PRELOAD=f"{os.environ['BLAS_LIBRARY']}:{OPENBLAS64}/libopenblas64.so.0",
        BLAS_IS_WIDE="1",
    )
    assert all(run.places(routine) == {"next"} for routine in CBLAS)


def test_only_equally_spaced_matrices_become_one_gemm(preloader):
    run = preloader.scenario(
        "spacings", driver="lavapipe", ANYGEMM_BLAS_MIN_FLOPS="2e5"
    )
    assert run.places("cblas_sgemm_batch") == {"device"}
    assert run.places("cblas_dgemm_batch") == {"next"}


def test_outputs_that_overlap_are_written_in_turn(preloader):
    run = preloader.scenario("pointers_to_one_output", has_blas=False)
    assert run.places("cblas_sgemm_batch") == {"own"}


def test_short_programs_never_open_the_device(preloader):
    run = preloader.scenario("small_and_large", driver="lavapipe")
    assert "device: none was opened" in run.log
    assert all(run.places(routine) == {"next"} for routine in run.counts)


def test_a_threshold_divides_the_calls(preloader):
    run = preloader.scenario(
        "small_and_large", driver="lavapipe", ANYGEMM_BLAS_MIN_FLOPS=" 4e6 "
    )
    assert run.counts["cblas_sgemm"]["device"] == run.counts["cblas_sgemm"]["next"] == 2
    assert run.places("cblas_sgemv") == {"device"}


def test_the_rule_takes_a_gpu_that_is_faster(preloader):
    run = preloader.scenario(
        "repeated",
        driver="lavapipe",
        meddles=True,
        MEDDLE_SLOW_BLAS="1",
        MEDDLE_GPU="1",
    )
    assert run.places("cblas_sgemm") == {"next", "device"}


def test_the_rule_never_takes_a_software_device(preloader):
    run = preloader.scenario(
        "repeated", driver="lavapipe", meddles=True, MEDDLE_SLOW_BLAS="1"
    )
    assert "runs on the CPU" in run.log
    assert run.places("cblas_sgemm") == {"next"}


def test_a_device_that_is_lost_at_any_point_loses_nothing(preloader):
    # The first run leaves the self-tests' verdicts, so that later ones count only the call's own submissions.
    for submission in (1000, *range(1, 1000, 2)):
        run = preloader.scenario(
            "strips",
            meddles=True,
            MEDDLE_LOSE_AT=str(submission),
            **ON_DEVICE,
        )
        if run.places("cblas_ssyrk") == {"device"} and submission != 1000:
            break
        assert run.log.count("the CPU takes all BLAS calls") == (submission != 1000)
        assert run.places("cblas_sgemm") == {"device" if submission == 1000 else "next"}
    assert 8 < submission < 100


def test_a_lost_update_is_done_again(preloader):
    run = preloader.scenario("threads", meddles=True, MEDDLE_LOSE_AT="300", **ON_DEVICE)
    assert "until it failed" in run.log
    assert run.places("cblas_sger") == run.places("cblas_sgemm") == {"device", "next"}


def test_eight_threads_make_their_first_calls_at_once(preloader):
    run = preloader.scenario("threads", **ON_DEVICE)
    assert run.counts["cblas_sgemm"]["device"] == 80
    assert run.counts["cblas_sger"]["device"] == 40


def test_only_a_child_forked_before_the_device_was_opened_uses_one(preloader):
    run = preloader.scenario("forks", **ON_DEVICE)
    lines = re.findall(r"cblas_sgemm: (\d+) device, (\d+) next", run.log)
    assert lines[:-1] == [("2", "0")] + [("0", "2")] * 10
    assert run.log.count("was forked") == 10
    assert run.places("cblas_sgemm") == {"device"}


@pytest.mark.parametrize("driver", [None, "lavapipe", "swiftshader"])
def test_portable_bits_are_those_of_the_definition(preloader, driver):
    settings = FORCED if driver else {}
    run = preloader.scenario(
        "portable", driver=driver, ANYGEMM_DETERMINISM="Portable", **settings
    )
    for routine in ("cblas_sgemm", "cblas_ssyr2k", "cblas_ssyr2", "cblas_sgemm_batch"):
        assert run.places(routine) == {"device" if driver else "own"}
    assert run.places("cblas_dgemm") == {"device" if driver == "lavapipe" else "next"}


def test_bad_arguments_are_named_where_there_is_no_xerbla(preloader):
    run = preloader.scenario("bad_arguments", has_blas=False)
    named = re.findall(r"argument (\d+) of cblas_(\w+) is not valid", run.log)
    assert named == [("11", "sbgemm")] + [
        (str(place), "sgemm_batch_strided") for place in (9, 10, 12, 13, 16, 17, 18)
    ]


@pytest.mark.parametrize("name, count", [("each_bad_argument", 41), ("bad_groups", 9)])
def test_each_bad_argument_is_named_by_its_own_place(preloader, name, count):
    run = preloader.scenario(name, has_blas=False)
    named = re.findall(r"argument \d+ of \w+", run.log)
    assert named == run.output.splitlines() and len(named) == count


@pytest.mark.parametrize(
    "driver, settings",
    [
        ("lavapipe", FORCED),
        (None, {"ANYGEMM_DETERMINISM": "portable"}),
        (None, {"LD_PRELOAD": ""}),
    ],
    ids=["device", "own code", "reference"],
)
def test_numpy_sees_floating_point_exceptions(preloader, driver, settings):
    run = preloader.scenario("numpy_exceptions", driver=driver, **settings)
    if "LD_PRELOAD" not in settings:
        # Of the seven GEMMs, the one that underflows is done again on the CPU.
        assert run.counts["cblas_sgemm"]["device" if driver else "own"] >= 6


def test_a_gemm_that_needs_subnormals_keeps_them(preloader):
    run = preloader.scenario("subnormals", has_blas=False, **ON_DEVICE)
    assert run.places("cblas_sgemm") == {"own"} and "device: llvmpipe" in run.log


@pytest.mark.parametrize("driver", ["lavapipe", None])
def test_every_kind_of_routine_raises_the_flags_of_its_arithmetic(preloader, driver):
    run = preloader.scenario("flags", driver=driver, has_blas=False, **FORCED)
    assert all(
        run.places(name) == {"device" if driver else "own"} for name in run.counts
    )


def test_placing_an_exact_gemm_raises_no_flag(preloader):
    run = preloader.scenario("exact_product", driver="lavapipe")
    assert run.places("cblas_sgemm") == {"next"}


@pytest.mark.parametrize(
    "scenario, driver, determinism, reason",
    [
        ("child_of_a_device", "lavapipe", "batch", "was forked"),
        ("plain_numpy", "swiftshader", "batch", "without f64"),
        ("plain_numpy", None, "batch", "device: none"),
        ("plain_numpy", None, "portable", "d and z"),
        ("child_with_new_settings", None, "run", "d and z"),
    ],
)
def test_bits_that_cannot_be_given_are_reported_once(
    preloader, scenario, driver, determinism, reason
):
    run = preloader.scenario(
        scenario, driver=driver, ANYGEMM_DETERMINISM=determinism, ANYGEMM_LOG=""
    )
    (line,) = re.findall("anygemm: ANYGEMM_DETERMINISM=.* does not hold.*", run.log)
    assert reason in line


@pytest.mark.parametrize(
    "driver, determinism", [("lavapipe", "batch"), (None, "portable")]
)
def test_bits_that_are_given_are_not_remarked_on(preloader, driver, determinism):
    run = preloader.scenario(
        "repeated", driver=driver, ANYGEMM_DETERMINISM=determinism, ANYGEMM_LOG=""
    )
    assert "anygemm" not in run.log


def test_a_program_that_never_calls_is_told_so_at_info(preloader):
    assert preloader.run("true").log.count("true made no BLAS call") == 1
    assert preloader.run("true", ANYGEMM_LOG="").log == ""
    assert "made no BLAS call" not in preloader.scenario("repeated").log


@pytest.mark.parametrize("flops", ["-1", "1,5", "nan"])
def test_bad_settings_are_reported_once_and_ignored(preloader, flops):
    bad = {
        "ANYGEMM_BLAS_MIN_FLOPS": flops,
        "ANYGEMM_DETERMINISM": "exact",
        "ANYGEMM_LOG": "loud",
    }
    lines = preloader.scenario("plain_numpy", **bad).log.splitlines()
    assert len(lines) == len(bad)
    for name, value in bad.items():
        assert any(
            line.startswith(f"anygemm: {name} is '{value}', not ") for line in lines
        )


@pytest.mark.parametrize("name", ["ANYGEMM_DEVICES", "ANYGEMM_LOAD_LIMIT"])
def test_a_device_that_cannot_be_opened_as_asked_is_reported(preloader, name):
    run = preloader.scenario(
        "plain_numpy", driver="lavapipe", **{name: "nonsense"}, **FORCED
    )
    assert re.search("the CPU takes all BLAS calls.*nonsense", run.log)
    assert run.places("cblas_sgemm") == {"next"}


def test_the_sweep_checks_and_times_both_sides(preloader):
    options = ["--blas", "libblas.so.3", "--most", "32", "--seconds", "0.01"]
    run = preloader.run(os.environ["BLAS_SWEEP"], *options, LD_PRELOAD="")
    assert re.findall(r"^ *(\d+) .*x$", run.output, re.MULTILINE) == ["16", "24", "32"]
    assert run.places("cblas_sgemm") == {"next"}
