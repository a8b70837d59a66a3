"""The built libraries and programs must not load code from the current folder."""

import os
import re
import subprocess
from pathlib import Path


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def test_no_search_path_is_empty_or_relative():
    entries = [
        (path.name, entry)
        for folder in os.environ["ANYGEMM_FOLDERS"].split(":")
        for path in Path(folder).iterdir()
        if path.is_file() and is_elf(path)
        for paths in re.findall(
            r"R(?:UN)?PATH\).*\[(.*)\]",
            subprocess.check_output(["readelf", "--dynamic", path], text=True),
        )
        for entry in paths.split(":")
    ]
    assert entries
    assert [pair for pair in entries if not pair[1].startswith(("/", "$ORIGIN"))] == []
