"""The logits of tiny models of each family, at the levels batch and portable.

The exhaustive tests take a software driver too long for CI.
"""

import subprocess
import sys

import logits
import pytest

# More than the sliding windows of gpt-oss and Gemma.
TOKENS = 140
FEW_TOKENS = 20
PORTABLE = {
    case: found for case, found in logits.HASHES.items() if case[0].startswith("tiny-")
}
FAMILIES = [model for model, cache in PORTABLE if cache == "f16"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for model in [*FAMILIES, "tiny-qwen3.5"]:
        subprocess.run(
            [
                sys.executable,
                logits.ROOT / "scripts/random_model.py",
                model,
                folder / model,
            ],
            check=True,
        )
    return folder


def assert_schedules_agree(level, cases):
    found = dict(zip(cases, logits.hashes(level, FEW_TOKENS, cases)))
    assert found == {
        (model, schedule, cache): found[model, "prompt", cache]
        for model, schedule, cache in cases
    }


def cases_of(files, models, cache="f16"):
    """An encoder takes a sequence in one batch."""
    return [
        (files / model, schedule, cache)
        for model in models
        for schedule in ("prompt", "nodes", "crowd", "singles")
        if (model, schedule) != ("tiny-bert", "singles")
    ]


def assert_committed_hashes(files, driver, names):
    cases = [(files / model, "prompt", cache) for model, cache in names]
    assert dict(zip(names, logits.hashes("portable", TOKENS, cases, driver))) == {
        name: PORTABLE[name] for name in names
    }


@pytest.mark.parametrize("driver", logits.DRIVERS)
def test_portable_logits_have_the_committed_hashes(files, driver):
    assert_committed_hashes(
        files,
        driver,
        list(PORTABLE) if driver == logits.DRIVERS[0] else [("tiny-gpt-oss", "f16")],
    )


@pytest.mark.parametrize("driver", logits.DRIVERS[1:])
def test_exhaustive_hashes(files, driver):
    assert_committed_hashes(files, driver, list(PORTABLE))


@pytest.mark.parametrize(
    ("level", "models"),
    [("batch", ["tiny-qwen3.5"]), ("portable", ["tiny-qwen3moe", "tiny-bert"])],
)
def test_no_schedule_changes_the_logits(files, level, models):
    assert_schedules_agree(level, cases_of(files, models))


@pytest.mark.parametrize(
    ("level", "more"), [("batch", ["tiny-qwen3.5"]), ("portable", [])]
)
def test_exhaustive_schedules(files, level, more):
    cases = [*cases_of(files, FAMILIES + more), (files / "tiny-llama", "pieces", "f16")]
    for cache in "q8_0", "no-flash":
        cases += cases_of(files, ["tiny-llama"], cache)
    assert_schedules_agree(level, cases)


def test_no_limit_changes_the_logits(files):
    limits = {
        "ANYGEMM_TIME_BUDGET_MS": "1",
        "ANYGEMM_LOAD_LIMIT": "30",
        "ANYGEMM_MAX_BATCH": "100",
    }
    found = logits.hashes(
        "portable", TOKENS, [(files / "tiny-llama", "prompt", "f16")], **limits
    )
    assert found == [PORTABLE["tiny-llama", "f16"]]


def test_the_same_comparisons_fail_at_the_level_run(files):
    """lavapipe 22 has no matrix units, and so compiles quickly."""
    cases = [
        (files / "tiny-llama", schedule, "f16") for schedule in ("prompt", "singles")
    ]
    prompt, singles = logits.hashes(
        "run", FEW_TOKENS, cases, "gpu" if logits.ON_GPU else "lavapipe-22"
    )
    assert prompt != singles
    assert logits.ON_GPU or [prompt] != logits.hashes(
        "run", FEW_TOKENS, cases[:1], "swiftshader"
    )


def test_a_node_that_cannot_keep_the_level_is_refused_by_name(files):
    done = logits.run("portable", 4, [(files / "tiny-qwen3.5", "prompt", "f16")])
    assert done.returncode != 0
    assert not done.stdout
    assert (
        "cannot keep ANYGEMM_DETERMINISM=portable; the highest level for it is batch"
        in done.stderr
    )
