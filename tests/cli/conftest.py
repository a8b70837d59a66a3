"""Runs the command that ANYGEMM_PROGRAM names. Tests marked `device` need a Vulkan device."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

GGML_FORMATS = [
    "q4_0",
    "q4_1",
    "q5_0",
    "q5_1",
    "q8_0",
    "q4_k",
    "q5_k",
    "q6_k",
    "iq4_nl",
    "iq4_xs",
    "mxfp4",
    "q2_k",
    "q3_k",
    "iq1_s",
    "iq1_m",
    "iq2_xxs",
    "iq2_xs",
    "iq2_s",
    "iq3_xxs",
    "iq3_s",
    "tq1_0",
    "tq2_0",
    "q1_0",
    "q2_0",
    "nvfp4",
]


def pytest_configure(config):
    config.addinivalue_line("markers", "device: needs a Vulkan device")
    config.addinivalue_line(
        "markers", "faulty: needs the command of tests/soak/faulty_loader.cpp"
    )


class Command:
    """The command, in a folder of its own."""

    def __init__(self, folder: Path, cache: Path):
        self.folder = folder
        self.environment = {
            **os.environ,
            "XDG_CACHE_HOME": str(cache),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "ANYGEMM_LOAD_LIMIT": "",
            "ANYGEMM_TIME_BUDGET_MS": "",
            "ANYGEMM_MAX_BATCH": "",
            "ANYGEMM_TUNING": "",
            "ANYGEMM_SHAPE_LOG": "",
        }

    def _call(self, function, arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [os.environ["ANYGEMM_PROGRAM"], *map(str, arguments)]
        return function(
            command, cwd=self.folder, env=self.environment, **pipes | options
        )

    def run(self, *arguments, **options):
        return self._call(subprocess.run, arguments, timeout=300, **options)

    def start(self, *arguments, **options):
        return self._call(subprocess.Popen, arguments, **options)

    def output(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        assert b"failed its self-test" not in done.stderr
        return done.stdout.decode()

    def report(self, *arguments):
        report = json.loads(self.output(*arguments, "--json"))
        assert report["format_version"] == 1
        return report

    def text(self, name):
        return (self.folder / name).read_text()

    def json(self, name):
        return json.loads(self.text(name))

    def load(self, name):
        return np.load(self.folder / name)

    def hide_drivers(self):
        absent = str(self.folder / "absent.json")
        self.environment.update(VK_DRIVER_FILES=absent, VK_ICD_FILENAMES=absent)

    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)

    def multiply(self, a, b, *arguments):
        self.save(a=a, b=b)
        self.output("multiply", "a.npy", "b.npy", "-o", "d.npy", "--check", *arguments)
        return self.load("d.npy")

    def files(self):
        return {
            path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()
        }

    def refuses(self, *arguments, status=2, **options):
        """Returns the message, having seen that no file changed and nothing else was printed."""
        before = self.files()
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stdout) == (status, b""), done.stderr
        assert self.files() == before
        return done.stderr.decode()


@pytest.fixture
def anygemm(tmp_path, tmp_path_factory):
    return Command(tmp_path, tmp_path_factory.getbasetemp() / "cache")


@pytest.fixture(params=["cpu", pytest.param("vulkan", marks=pytest.mark.device)])
def on_device(request):
    return ["--device", "cpu"] if request.param == "cpu" else []


@pytest.fixture
def integers():
    """Makes arrays whose products are exact, so that results can be compared for equality."""
    random = np.random.default_rng(1)
    return lambda shape, dtype="f4": np.asarray(random.integers(-4, 5, shape)).astype(
        dtype
    )
