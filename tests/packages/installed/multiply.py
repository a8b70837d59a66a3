"""Checks the Python package in an environment of its own. The argument names the device."""

import sys
from importlib import metadata
from pathlib import Path

import anygemm
import numpy as np

package = Path(anygemm.__file__).parent
assert (
    package.is_relative_to(Path(sys.prefix).resolve())
    and (package / "py.typed").exists()
)
assert anygemm.__version__ == metadata.version("anygemm")
assert {x.name for x in metadata.distributions()} - {"pip", "setuptools"} == {
    "anygemm",
    "numpy",
}
assert {"LICENSE", "NOTICES"} <= {file.name for file in metadata.files("anygemm")}

name = sys.argv[1]
assert bool(anygemm.devices()) == (name != "cpu")
device = anygemm.get_device(None if name == "cpu" else name)
a, b = np.random.default_rng(0).integers(-9, 9, (2, 70, 70)).astype("f4")
for level in "run", "portable":
    assert np.array_equal(anygemm.matmul(a, b, determinism=level, device=device), a @ b)
assert (device.submissions > 0) == (name != "cpu")
