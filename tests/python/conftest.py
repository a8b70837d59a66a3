"""The devices that the tests run on, and fresh processes on the same driver."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import anygemm
import hypothesis
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def vulkan():
    """The best Vulkan device, which may be a software driver."""
    usable = [info for info in anygemm.devices() if not info.unusable]
    return anygemm.get_device(min(usable, key=lambda info: info.kind == "software"))


@pytest.fixture(scope="session", params=["cpu", "vulkan"])
def device(request):
    if request.param == "cpu":
        return anygemm.get_device("cpu")
    return request.getfixturevalue("vulkan")


@pytest.fixture
def draw():
    """Draws small whole numbers, whose products and sums every type holds exactly."""
    random = np.random.default_rng(1)
    return lambda *shape, dtype="f4": random.integers(-3, 4, shape).astype(dtype)


@pytest.fixture
def run_python():
    def run(program, **variables):
        driver = os.environ.get("ANYGEMM_TEST_DRIVER")
        launcher = [ROOT / "scripts/with-driver", driver] if driver else []
        settings = [f"{name}={value}" for name, value in variables.items()]
        # The variables are set inside the launcher, which would replace some.
        preamble = (
            f"import os; os.environ.update(x.split('=', 1) for x in {settings})\n"
        )
        text = preamble + "import anygemm, numpy as np\n" + textwrap.dedent(program)
        done = subprocess.run(
            [*launcher, sys.executable, "-B", "-c", text],
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.split("\n")[:-1]

    return run
