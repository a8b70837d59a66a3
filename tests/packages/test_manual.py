"""The committed man page and completions say what the command's --help does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"
PROGRAM = os.environ["ANYGEMM_PROGRAM"]


def help_of(*words):
    return subprocess.check_output([PROGRAM, *words, "--help"], text=True)


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z0-9-]*", text))


SUBCOMMANDS = re.findall(
    r"^  (\w+) ", re.split("(?i)subcommands:", help_of())[1], re.MULTILINE
)


def check(program):
    return subprocess.run(
        [sys.executable, "-B", PACKAGING / "generate.py", "--check", program],
        capture_output=True,
        text=True,
        check=False,
    )


def test_files_are_current():
    result = check(PROGRAM)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "edit", ["s/--trans-a/--trans-z/", "s/|silu/|silu|tanh/", "/^  plan /d"]
)
def test_a_changed_command_is_noticed_in_every_file(tmp_path, edit):
    changed = tmp_path / "anygemm"
    changed.write_text(f"#!/bin/sh\n'{PROGRAM}' \"$@\" | sed '{edit}'\n")
    changed.chmod(0o755)
    result = check(changed)
    assert result.returncode == 1
    assert re.search(r"Out of date: .*\.1, .*bash, .*zsh, .*fish", result.stdout)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_man_page_has_each_flag_and_its_examples_no_other(subcommand):
    page = (PACKAGING / "anygemm.1").read_text().replace(r"\-", "-")
    section = re.split(r"\n\.S[SH] ", page.split(f"\n.SS {subcommand}\n")[1])[0]
    entries = "\n".join(re.findall(r"\.TP\n(.*)", section))
    heads = re.findall(r"^ {2,10}(?:-\w, *)?(--\S+)", help_of(subcommand), re.MULTILINE)
    assert flags_in(entries) == set(heads) - {"--help"}
    examples = re.findall(rf"^\.B anygemm {subcommand} .*", page, re.MULTILINE)
    assert flags_in(" ".join(examples)) <= set(heads)
