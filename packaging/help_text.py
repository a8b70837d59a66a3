"""Reads the subcommands and options of anygemm from its --help, in the layouts of CLI11 2.1 to 2.6."""

import re
import subprocess
from dataclasses import dataclass

HELP_COLUMN = 30
# Every description has a plain word in lower case, and no part of an option's head is one.
HEAD_WORD = re.compile(r"-\S+|Needs:|Excludes:|[^a-z]+|\S+\|\S+")


@dataclass(frozen=True)
class Option:
    names: list[str]  # A positional argument has one, without a dash.
    value: str  # Such as FILE or relu|gelu; empty for a switch.
    repeats: bool
    required: bool
    needs: list[str]
    excludes: list[str]
    help: str

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if self.value.islower() else []


@dataclass(frozen=True)
class Command:
    name: str
    help: str
    positionals: list[Option]
    options: list[Option]
    subcommands: list["Command"]

    @property
    def takes_files(self) -> bool:
        """Whether a word that follows no option may name a file."""
        loose = self.positionals + [option for option in self.options if option.repeats]
        return any(option.value == "FILE" for option in loose)


def sections(text: str) -> dict[str, list[tuple[str, str]]]:
    """The heads and descriptions under each heading. Under the name "" is the first paragraph."""
    lines = text.splitlines()
    summary = re.split(r"\n(?:\n|Usage:)", text)[0]
    found = {"": [("", " ".join(summary.split()))]}
    entries: list[tuple[str, str]] = []
    for line in lines:
        head, rest = line[:HELP_COLUMN], line[HELP_COLUMN:].split()
        if re.fullmatch(r"[A-Za-z ]+:", line):
            entries = found.setdefault(line[:-1].lower(), [])
        elif not line.startswith(" "):
            entries = [] if line else entries
        elif head.isspace():
            if entries:
                entries[-1] = (
                    entries[-1][0],
                    " ".join([*entries[-1][1].split(), *rest]),
                )
        elif head.endswith(" ") and not all(map(HEAD_WORD.fullmatch, rest)):
            entries.append((head.strip(), " ".join(rest)))
        else:
            entries.append((line.strip(), ""))
    return found


def read_option(head: str, description: str) -> Option:
    parts = re.fullmatch(
        r"(?P<names>[\w-]+(?:, *-[\w-]+)*)"
        r"(?: (?P<value>(?!REQUIRED|Needs:|Excludes:|\.\.\.)\S+))?"
        r"(?P<repeats> \.\.\.)?(?P<required> REQUIRED)?"
        r"(?: Needs: (?P<needs>.+?))?(?: Excludes: (?P<excludes>.+))?",
        " ".join(head.split()),
    )
    if not parts or not description:
        raise ValueError(f"cannot read the help of '{head}'")
    return Option(
        names=re.split(r", *", parts["names"]),
        value=parts["value"] or "",
        repeats=bool(parts["repeats"]),
        required=bool(parts["required"]),
        # CLI11 orders these by their addresses.
        needs=sorted((parts["needs"] or "").split()),
        excludes=sorted((parts["excludes"] or "").split()),
        help=description,
    )


def read_command(program: str, subcommand: str = "") -> Command:
    words = [program, subcommand] if subcommand else [program]
    found = sections(subprocess.check_output([*words, "--help"], text=True))
    summary = found.pop("")[0][1]
    positionals = [read_option(*entry) for entry in found.pop("positionals", [])]
    names = [name for name, _ in found.pop("subcommands", [])]
    options = [read_option(*entry) for group in found.values() for entry in group]
    subcommands = [read_command(program, name) for name in names]
    return Command(subcommand, summary, positionals, options, subcommands)
