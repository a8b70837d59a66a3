"""Where scripts/random_model.py puts its model."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "random_model.py"


def write_model(output, **streams):
    command = [sys.executable, "-B", SCRIPT, "tiny-llama", output]
    return subprocess.run(command, check=False, **streams).returncode


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("model.gguf")
    assert write_model(tmp_path / "link") == 0
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "model.gguf").read_bytes().startswith(b"GGUF")


def test_a_log_behind_standard_output_is_not_replaced(tmp_path):
    log = tmp_path / "log"
    log.write_text("mine")
    with log.open("a") as stream:
        assert write_model("/dev/fd/1", stdout=stream) == 2
    assert log.read_text() == "mine"
