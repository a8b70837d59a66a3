"""`anygemm tune`, and the tables that it leaves."""

import json
import os
import signal
import time

import numpy as np
import pytest

SHAPE = "48x1x256 a=f16 b=f16 d=f32"
STRUCK = "48x1x256 a=bf16 b=bf16 d=f32"  # The faulty driver fails on every kernel of this one.
QUICK = ["tune", "--rolled", "--time", "6"]


def table_of(anygemm):
    (path,) = (anygemm.folder / "config/anygemm").glob("tuning-*.txt")
    return path


def journal_lines(anygemm, verb):
    journals = list(anygemm.folder.rglob("*.journal"))
    lines = journals[0].read_text().splitlines() if journals else []
    return [line for line in lines if line.startswith(verb + " | ")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--time", "soon"], "--time"),
        (["--time", "0"], "--time"),
        (["--suite", "everything"], "default|dense"),
        (["--shape", "12x12"], "'12x12'"),
        (["--shape", "8x8x8 a=q9_9"], "a=q9_9"),
        (["--shape", "8x8x100 a=Q4_0"], "100"),
        (["--shape", "attention 1x64 heads=4"], "lacks the sizes, the heads or"),
        (["--shapes", "missing.txt"], "missing.txt cannot be read"),
        (["--shapes", "."], "cannot be read"),
        (["--shapes", "empty.txt"], "holds no shape"),
        (["--shapes", "bad.txt"], "bad.txt, line 3"),
        (["--shapes", "/dev/zero"], "line 1: it is longer than"),
        (["--load-limit", "0"], "--load-limit"),
        (["--device", "cpu"], "needs a Vulkan device"),
    ],
)
def test_bad_input_is_refused(anygemm, arguments, words):
    (anygemm.folder / "empty.txt").write_text("# Nothing.\n\n")
    (anygemm.folder / "bad.txt").write_text("8x8x8\r\n\n8x8xk\n")
    assert words in anygemm.refuses("tune", *arguments)


@pytest.mark.device
def test_another_file_is_not_replaced(anygemm):
    (anygemm.folder / "notes.txt").write_text("mine\n")
    message = anygemm.refuses(*QUICK, "--shape", SHAPE, "-o", "notes.txt")
    assert "notes.txt is not one of anygemm's" in message
    os.mkfifo(anygemm.folder / "pipe")
    for stream in ["pipe", "/dev/stdout"]:
        assert "ordinary file" in anygemm.refuses(
            *QUICK, "--shape", SHAPE, "-o", stream
        )


@pytest.mark.device
def test_a_table_keeps_its_link_its_permissions_and_its_comments(anygemm):
    table, link = anygemm.folder / "table.txt", anygemm.folder / "link.txt"
    table.touch(0o600)
    link.symlink_to(table.name)
    # The time is up before any shape has had its turn, so this only starts the files.
    anygemm.run("tune", "--time", "0.001s", "--shape", SHAPE, "-o", link)
    mine = b"# Mine.\r\n8x8x8 | scalar-u4x4x4-w4x2x1-r1x1x2-b2-o1/split1 | 1 # By hand.\r\n"
    start = table.read_bytes().replace(b"\n", b"\r\n").removesuffix(b"end\r\n") + mine
    table.write_bytes(start + b"end\r\n")
    journal = anygemm.folder / "link.txt.journal"
    journal.write_bytes(journal.read_bytes().replace(b"\n", b"\r\n"))

    with anygemm.start(
        "tune", "--rolled", "--shape", SHAPE, "-o", link, stdout=None, stderr=None
    ) as process:
        while not journal_lines(anygemm, "time") and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 0
    assert table.read_bytes().startswith(start + SHAPE.encode())
    assert link.is_symlink() and table.stat().st_mode & 0o777 == 0o600


@pytest.mark.device
def test_logged_shapes_are_tuned_and_then_used(anygemm):
    a = np.random.default_rng(1).standard_normal((48, 600)).astype("f2")
    flags = ["--determinism", "portable"]
    anygemm.environment["ANYGEMM_SHAPE_LOG"] = "shapes.txt"
    before = anygemm.multiply(a, a[:8].T.copy(), *flags)
    anygemm.environment["ANYGEMM_SHAPE_LOG"] = ""
    (logged,) = set(anygemm.text("shapes.txt").splitlines())
    assert logged.startswith("48x8x600 a=f16") and logged.endswith("level=portable")

    report = anygemm.report(*QUICK, "--shapes", "shapes.txt", "--time-budget", "2s")
    (shape,) = report["shapes"]
    assert (shape["shape"], report["banned"]) == (logged, {})
    assert 0 < shape["seconds"] <= shape["untuned_seconds"]
    table = table_of(anygemm)
    assert f"{logged} | {shape['kernel']} | " in table.read_text()

    # Another kernel than the search is likely to have chosen.
    kernel = "scalar-u4x4x4-w4x2x1-r1x1x2-b2-o1/split2"
    table.write_text(table.read_text().replace(shape["kernel"], kernel))
    command = ["multiply", "a.npy", "b.npy", "-o", "d.npy", *flags]
    assert anygemm.report(*command)["kernel"] == kernel
    assert anygemm.load("d.npy").tobytes() == before.tobytes()
    plan = ["plan", 48, 8, 600, "--type", "f16", *flags]
    assert anygemm.report(*plan)["tuned"]

    # However short, a new search replaces no entry that it has not raced.
    earlier = len(journal_lines(anygemm, "time"))
    anygemm.report(*QUICK, "--shapes", "shapes.txt", "--restart")
    first_race = journal_lines(anygemm, "time")[earlier:][:9]
    assert kernel in [line.split(" | ")[2] for line in first_race]

    anygemm.environment["ANYGEMM_TUNING"] = "off"
    assert not anygemm.report(*plan)["tuned"]
    anygemm.environment["ANYGEMM_TUNING"] = ""
    table.write_text(table.read_text()[:-5])
    done = anygemm.run(*plan, "--json")
    assert b"is damaged" in done.stderr and not json.loads(done.stdout)["tuned"]


@pytest.mark.device
def test_an_attention_is_tuned_resumed_and_then_used(anygemm):
    shape = "attention 2x300 heads=2/1 dims=32x32 mask=given narrowing=none"
    typed = f"\ufeff# Mine.\r\n{shape.upper()} \r\n"
    (anygemm.folder / "shapes.txt").write_bytes(typed.encode())
    for _ in range(2):
        earlier = journal_lines(anygemm, "time")
        arguments = ["tune", "--rolled", "--shapes", "shapes.txt", "--json"]
        with anygemm.start(*arguments, stderr=None) as process:
            while journal_lines(anygemm, "time") == earlier and process.poll() is None:
                time.sleep(0.05)
            process.terminate()
            report = json.loads(process.stdout.read())
        assert (process.returncode, report["banned"]) == (0, {})
        assert journal_lines(anygemm, "time")[: len(earlier)] == earlier
    kernels = [line.split(" | ")[2] for line in journal_lines(anygemm, "time")]
    assert len(set(kernels)) == len(kernels) >= 2

    (tuned,) = report["shapes"]
    assert tuned["shape"] == shape and 0 < tuned["seconds"] <= tuned["untuned_seconds"]
    assert table_of(anygemm).read_text().startswith("anygemm tuning 2\n")
    plan = anygemm.report("plan", "--shape", shape)
    assert (plan["kernel"], plan["tuned"]) == (tuned["kernel"], True)


@pytest.mark.device
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_progress_outlives_the_process(anygemm, ending):
    arguments = ["tune", "--rolled", "--shape", SHAPE, "--load-limit", "50", "--json"]
    with anygemm.start(*arguments, stderr=None) as process:
        while len(journal_lines(anygemm, "time")) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(ending)
        output = process.stdout.read()
    if ending == signal.SIGINT:
        assert (process.returncode, json.loads(output)["ending"]) == (0, "interrupted")
        assert SHAPE in table_of(anygemm).read_text()
    earlier = journal_lines(anygemm, "time")
    assert len(earlier) >= 2

    anygemm.report("tune", "--rolled", "--time", "3", "--shape", SHAPE)
    later = journal_lines(anygemm, "time")
    assert later[: len(earlier)] == earlier
    kernels = [line.split(" | ")[2] for line in later]
    assert len(set(kernels)) == len(kernels)


def run_with(anygemm, fault, *shapes):
    anygemm.environment.update(ANYGEMM_TEST_FAULTS=fault, GALLIVM_PERF="nopt")
    chosen = [word for shape in shapes for word in ["--shape", shape]]
    return anygemm.run(*QUICK, *chosen, "--json")


@pytest.mark.device
def test_a_run_that_times_nothing_claims_no_gain(anygemm):
    done = anygemm.run(*QUICK, "--shape", "65536x65536x65536")
    assert done.returncode == 1
    text = done.stdout.decode()
    assert "skipped: " in text and "0 of 1 shapes" in text
    assert not any(line.startswith("gain") for line in text.splitlines())


@pytest.mark.device
@pytest.mark.faulty
def test_a_wrong_candidate_is_never_timed(anygemm):
    done = run_with(anygemm, "garble", SHAPE, STRUCK)
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert report["banned"]
    for candidate, reason in report["banned"].items():
        assert "a=bf16" in candidate and "a wrong result" in reason
    timed = journal_lines(anygemm, "time")
    assert timed and not any("bf16" in line for line in timed)
    assert SHAPE in table_of(anygemm).read_text()


@pytest.mark.device
@pytest.mark.faulty
@pytest.mark.parametrize("fault", ["crash", "lose"])
def test_a_candidate_that_took_the_driver_down_is_not_tried_again(anygemm, fault):
    done = run_with(anygemm, fault, STRUCK)
    assert done.returncode == (-signal.SIGABRT if fault == "crash" else 1)
    met = journal_lines(anygemm, "begin")

    report = json.loads(run_with(anygemm, "", STRUCK).stdout)
    assert met[0].split(" | ")[1] in report["banned"]
    later = {
        line.split(" | ")[1] for line in journal_lines(anygemm, "begin")[len(met) :]
    }
    assert later and not later & report["banned"].keys()
    assert "kernel" in report["shapes"][0]
