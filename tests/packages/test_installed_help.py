"""The installed completions work in real shells, and the man page renders. .ci/check-install runs this."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

SHARE = Path(os.environ["ANYGEMM_PREFIX"]) / "share"

# What is typed before the tab key, and the word that it must become.
CASES = {
    "mul": "multiply",
    "--vers": "--version",
    "multiply --determ": "--determinism",
    "multiply --determinism po": "portable",
    "multiply --determinism=po": "--determinism=portable",
    "multiply --check lef": "left factor.npy",
    "multiply A.npy B.npy -o lef": "left factor.npy",
    "multiply --alpha lef": "lef",
    "plan --device-f": "--device-file",
    "plan --dura": "--dura",
    "soak --dura": "--duration",
    "soak --out rep": "reports",
    "soak --out lef": "lef",
    "devices lef": "lef",
}


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("left factor.npy").touch()
    Path("reports").mkdir()
    # It stands in for the command, and notes its last argument.
    stub = tmp_path / "bin/anygemm"
    stub.parent.mkdir()
    stub.write_text('#!/bin/sh\nfor word; do :; done\necho "$word" >> words\n')
    stub.chmod(0o755)
    path = f"{stub.parent}:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}


def type_into(shell, setup, environment):
    """Types each case at the shell's prompt, and returns the last words that the command got."""
    terminal, theirs = pty.openpty()
    process = subprocess.Popen(
        shell,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=environment,
        start_new_session=True,
    )
    os.close(theirs)
    keys = "".join(f"anygemm {typed}\t\n" for typed in CASES)
    os.write(terminal, f"{setup}\n{keys}exit\n".encode())
    # Reading fails once the shell has gone.
    with contextlib.suppress(OSError):
        while os.read(terminal, 4096):
            pass
    process.wait()
    os.close(terminal)
    words = [word.rstrip("/=") for word in Path("words").read_text().splitlines()]
    return dict(zip(CASES, words, strict=True))


def test_bash(environment):
    setup = f"source '{SHARE}/bash-completion/completions/anygemm'"
    assert type_into(["bash", "--norc", "-i"], setup, environment) == CASES


def test_zsh(environment):
    setup = f"fpath+='{SHARE}/zsh/site-functions'; autoload compinit; compinit -uD"
    assert type_into(["zsh", "-fi"], setup, environment) == CASES


def test_fish(environment):
    found = {}
    for typed in CASES:
        script = f"source '{SHARE}/fish/vendor_completions.d/anygemm.fish'; complete -C 'anygemm {typed}'"
        offers = subprocess.check_output(
            ["fish", "--no-config", "-c", script], env=environment, text=True
        )
        # fish also offers words that hold the typed letters further in.
        start = typed.split()[-1]
        words = [line.split("\t")[0].rstrip("/") for line in offers.splitlines()]
        found[typed] = " ".join(w for w in words if w.startswith(start)) or start
    assert found == CASES


def test_man_page_renders_without_warnings():
    result = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", SHARE / "man/man1/anygemm.1"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stderr == ""
    assert "--determinism run|batch|portable" in result.stdout
