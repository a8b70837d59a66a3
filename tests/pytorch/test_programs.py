"""Whole programs print the committed hashes on every machine, but only with the added line.

To renew hashes.json, as a new release of PyTorch may require, run this file as a program.
"""

import json

import pytest
from machines import HERE, MACHINES, run_on
from programs import PROGRAMS

HASHES = HERE / "hashes.json"


@pytest.mark.parametrize("machine", [*MACHINES, "lavapipe"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_every_machine_gives_the_same_bits(name, machine):
    assert run_on(machine, "programs.py", name) == json.loads(HASHES.read_text())[name]


@pytest.mark.parametrize("name", ["two-layers", "transformer", "distilgpt2"])
def test_plain_pytorch_does_not(name):
    wide, narrow = (
        run_on(x, "programs.py", name, "--plain") for x in ("widest", "sse4.2")
    )
    assert wide != narrow


if __name__ == "__main__":
    hashes = {name: run_on("widest", "programs.py", name) for name in PROGRAMS}
    HASHES.write_text(json.dumps(hashes, indent=2) + "\n")
