"""The man page and the completions that the build makes say what the command's --help does."""

import os
import re
import subprocess
from pathlib import Path

import pytest

MANUAL = Path(os.environ["ANYGEMM_MANUAL"])
PROGRAM = os.environ["ANYGEMM_PROGRAM"]


def help_of(*words):
    return subprocess.check_output([PROGRAM, *words, "--help"], text=True)


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z0-9-]*", text))


def flags_of(subcommand):
    heads = r"^ {2,10}(?:-\w, *)?(--\S+)"
    return set(re.findall(heads, help_of(subcommand), re.MULTILINE))


SUBCOMMANDS = re.findall(
    r"^  (\w+) ", re.split("(?i)subcommands:", help_of())[1], re.MULTILINE
)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_man_page_has_each_flag_and_its_examples_no_other(subcommand):
    page = (MANUAL / "anygemm.1").read_text().replace(r"\-", "-")
    section = re.split(r"\n\.S[SH] ", page.split(f"\n.SS {subcommand}\n")[1])[0]
    entries = "\n".join(re.findall(r"\.TP\n(.*)", section))
    assert flags_in(entries) == flags_of(subcommand) - {"--help"}
    examples = re.findall(rf"^\.B anygemm {subcommand} .*", page, re.MULTILINE)
    assert flags_in(" ".join(examples)) <= flags_of(subcommand)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_each_completion_has_each_flag_and_no_other(subcommand):
    bash, zsh, fish = (
        (MANUAL / f"anygemm.{shell}").read_text() for shell in ("bash", "zsh", "fish")
    )
    wanted = flags_of(subcommand)
    assert flags_in(re.search(rf" {subcommand}\)\n(.*)", bash)[1]) == wanted
    case = zsh.split(f" {subcommand})\n")[1].split(";;")[0]
    assert set(re.findall(r"(--[\w-]+)=?\[", case)) == wanted
    names = re.findall(rf"from {subcommand}'(?: -s \w)? -l (\S+)", fish)
    assert {f"--{name}" for name in names} == wanted
