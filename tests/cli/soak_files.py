"""Reads and writes the files of a soak test, for its tests."""

import json
import shlex


def entries(folder):
    """The journal's whole lines."""
    path = folder / "journal.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def steps_begun(folder):
    return [entry for entry in entries(folder) if entry["event"] == "begin"]


def write_journal(folder, *lines, tail=""):
    folder.mkdir(exist_ok=True)
    text = "".join(json.dumps(line) + "\n" for line in lines)
    (folder / "journal.jsonl").write_text(text + tail)


def run_entry(name="A GPU", **settings):
    return {
        "event": "run",
        "format_version": 1,
        "device": {"name": name},
        "settings": settings,
    }


def ladder_entries(number, batch):
    shape = {"weights": "q4_k", "m": 14336, "n": batch, "k": 4096}
    begin = {"event": "begin", "number": number, "pattern": "ladder", "shapes": [shape]}
    return begin, {"event": "end", "number": number, "outcome": "passed"}


def steady_entries(number=1, **result):
    begin, end = ladder_entries(number, 2)
    return {**begin, "pattern": "steady"}, {**end, **result}


def write_passed_journal(folder, *samples, name="A GPU", **settings):
    run = run_entry(name, patterns=["steady"], **settings)
    write_journal(folder, run, *steady_entries(), *samples, {"event": "finish"})


def profile_of(anygemm, device):
    vendor, model, driver = (
        int(str(device["facts"][f"{name}_id"]), 0)
        for name in ("vendor", "device", "driver")
    )
    folder = anygemm.folder / "config" / "anygemm"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"profile-{vendor:08x}-{model:08x}-{driver}.txt"


def advised_arguments(text):
    """Those of the last command in the text, as a shell would split them."""
    return shlex.split(text.rpartition("run: anygemm ")[2].splitlines()[0])
