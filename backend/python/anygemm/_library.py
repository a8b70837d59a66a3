"""Loads libanygemm, and turns its statuses into exceptions."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anygemm._structs import ErrorRecord


class Error(Exception):
    """The base of anygemm's exceptions."""


class ArgumentError(Error, ValueError):
    """An argument has a wrong value or shape. The message names it."""


class ArgumentTypeError(Error, TypeError):
    """An argument has a wrong type or dtype. The message names it."""


class UnsupportedError(Error, NotImplementedError):
    """The device or the level of determinism cannot do what was asked."""


class OutOfMemoryError(Error, MemoryError):
    """The device or the host has too little memory."""


class DeviceError(Error, RuntimeError):
    """A device is missing, or its driver failed."""


class NoDeviceError(DeviceError):
    """There is no Vulkan loader, driver or usable device."""


class DeviceLostError(DeviceError):
    """The device was lost or did not answer. Its arrays are gone."""


_ERROR_OF_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: UnsupportedError,
    3: NoDeviceError,
    4: OutOfMemoryError,
    5: DeviceLostError,
    6: DeviceLostError,
    7: DeviceError,
}

_SUFFIX = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
_library = ctypes.CDLL(str(Path(__file__).with_name(f"libanygemm.{_SUFFIX}")))


def bind_plain(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Returns a C function that cannot fail. Every call releases the GIL."""
    function = _library[name]
    function.restype = result
    function.argtypes = arguments
    return function


def bind(name: str, *arguments: Any) -> Callable[..., None]:
    """Returns a C function without its last argument, which raises on a failure."""
    function = bind_plain(name, ctypes.c_int32, *arguments, ctypes.POINTER(ErrorRecord))

    def call(*values: Any) -> None:
        record = ErrorRecord()
        if status := function(*values, record):
            message = record.message.decode(errors="replace")
            raise _ERROR_OF_STATUS.get(status, Error)(message)

    return call


def library_version() -> str:
    return str(bind_plain("anygemm_version", ctypes.c_char_p)().decode())
