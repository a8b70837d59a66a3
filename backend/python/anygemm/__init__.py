"""Matrix multiplication and attention on any Vulkan GPU, or on the CPU.

>>> import anygemm, numpy as np
>>> anygemm.matmul(np.eye(2, dtype="f"), np.ones(2, "f"), determinism="portable")
array([1., 1.], dtype=float32)

`anygemm.torch` makes PyTorch's results the same on every machine.
"""

import importlib
from typing import TYPE_CHECKING

from anygemm._array import Array, empty, to_device
from anygemm._attention import attention
from anygemm._devices import Device, DeviceInfo, devices, get_device
from anygemm._library import (
    ArgumentError,
    ArgumentTypeError,
    DeviceError,
    DeviceLostError,
    Error,
    OutOfMemoryError,
    UnsupportedError,
    library_version,
)
from anygemm._matmul import Plan, matmul
from anygemm._types import bfloat16
from anygemm._weights import Weights

__version__ = library_version()
__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "Array",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "OutOfMemoryError",
    "Plan",
    "UnsupportedError",
    "Weights",
    "attention",
    "bfloat16",
    "devices",
    "empty",
    "get_device",
    "matmul",
    "to_device",
]

if TYPE_CHECKING:
    from anygemm import torch as torch
else:

    def __getattr__(name: str) -> object:
        # PyTorch is optional, and takes seconds to import.
        if name == "torch":
            return importlib.import_module("anygemm.torch")
        raise AttributeError(f"module 'anygemm' has no attribute {name!r}")
