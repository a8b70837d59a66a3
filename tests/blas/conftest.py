"""Runs programs with the library that BLAS_LIBRARY names preloaded, and reads its counts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TESTERS = ROOT / ".deps/blas"
FORCED = {"ANYGEMM_BLAS_MIN_FLOPS": "0"}
ON_DEVICE = {"driver": "lavapipe", **FORCED}
OPENBLAS64 = ROOT / ".deps/openblas64/libraries"
NAMINGS = ("{}", "{}64_", "scipy_{}", "scipy_{}64_")
PLACES = ("device", "next", "own", "no_product", "refused")
COUNTS = re.compile(
    r"^anygemm: (\w+): (\d+) device, (\d+) next BLAS, (\d+) own CPU code, (\d+) no product, (\d+) refused$",
    re.MULTILINE,
)


class Run:
    def __init__(self, done):
        self.output, self.log = done.stdout, done.stderr
        self.counts = {
            name: dict(zip(PLACES, map(int, numbers)))
            for name, *numbers in COUNTS.findall(self.log)
        }

    def places(self, routine):
        """Where the GEMMs of a routine went."""
        return {place for place in PLACES[:3] if self.counts[routine][place]}


class Preloader:
    testers = TESTERS / "testers"

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache

    def run(self, *command, driver=None, stdin="", meddles=False, **settings):
        """Without a driver, there is no Vulkan device."""
        environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("ANYGEMM_")},
            "LD_PRELOAD": os.environ["BLAS_MEDDLED" if meddles else "BLAS_LIBRARY"],
            "LD_LIBRARY_PATH": str(TESTERS / "libraries"),
            "VK_DRIVER_FILES": str(self.folder / "no-driver.json"),
            "XDG_CACHE_HOME": str(self.cache),
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            # lavapipe compiles in half the time, and its threads cost more than tiny GEMMs do.
            "GALLIVM_PERF": "nopt",
            "LP_NUM_THREADS": "0",
            "ANYGEMM_LOG": "info",
            **settings,
        }
        launcher = [ROOT / "scripts/with-driver", driver] if driver else []
        done = subprocess.run(
            [*launcher, *command],
            cwd=self.folder,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "VUID" not in done.stderr and "self-test" not in done.stderr, done.stderr
        return Run(done)

    def scenario(self, name, has_blas=True, **options):
        """Debian's NumPy loads the reference BLAS. PyPI's has none under the usual names."""
        script = ["-B", Path(__file__).with_name("scenarios.py"), name]
        if not has_blas:
            return self.run(sys.executable, *script, **options)
        return self.run(
            TESTERS / "usr/bin/python3.11",
            *script,
            PYTHONHOME=str(TESTERS / "usr"),
            PYTHONPATH=str(TESTERS / "usr/lib/python3/dist-packages"),
            **options,
        )


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    fetch = 'source "$0/scripts/lib/blas.sh" && provide_blas_testers'
    subprocess.run(["bash", "-euo", "pipefail", "-c", fetch, ROOT], check=True)
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def preloader(tmp_path, cache):
    return Preloader(tmp_path, cache)
