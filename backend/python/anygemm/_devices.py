"""Lists and opens devices, and chooses one for work on host arrays."""

import atexit
import contextlib
import ctypes
import logging
import numbers
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_uint32, c_void_p
from dataclasses import dataclass
from typing import Any

from anygemm._library import (
    ArgumentError,
    ArgumentTypeError,
    DeviceError,
    DeviceLostError,
    NoDeviceError,
    bind,
    bind_plain,
)
from anygemm._options import BATCH
from anygemm._structs import DeviceLimits, DeviceOptions, DeviceRecord, Log

_list = bind("anygemm_list_devices", c_void_p, c_uint32, POINTER(c_uint32))
_open = bind("anygemm_open_device", POINTER(DeviceOptions), POINTER(c_void_p))
_close = bind_plain("anygemm_close_device", None, c_void_p)
_describe_limits = bind("anygemm_describe_limits", c_void_p, POINTER(DeviceLimits))
_wait = bind("anygemm_wait", c_void_p)

_KINDS = ("other", "integrated", "discrete", "virtual", "software")
_BEST_FIRST = ("discrete", "integrated", "virtual", "other", "software")
_FEATURES = ("f64", "f16-matrix", "bf16-matrix", "int8-matrix", "int8-dot")
_FORKED = (
    "a Vulkan driver does not survive fork, and this process was forked after a device "
    'was opened. Start it with the method "spawn", or pass device="cpu" and host arrays'
)

# Round figures for a desktop, which only have to keep small products and products with a
# vector off the bus.
_FLOPS_OF_A_CORE = 40e9
_BUS_BYTES_PER_SECOND = 10e9
_ROUND_TRIP_SECONDS = 200e-6
_CORES = os.cpu_count() or 1

_logger = logging.getLogger("anygemm")


@dataclass(frozen=True)
class DeviceInfo:
    """A Vulkan device, as `devices` lists it."""

    index: int
    name: str
    kind: str
    """One of "discrete", "integrated", "virtual", "software" and "other"."""
    driver: str
    memory_bytes: int
    features: tuple[str, ...]
    """Any of "f64", "f16-matrix", "bf16-matrix", "int8-matrix" and "int8-dot"."""
    unusable: str | None
    """Why anygemm cannot open it, or None if it can."""


class Device:
    """An open Vulkan device, or the CPU. `get_device` returns one."""

    def __init__(self, info: DeviceInfo | None, handle: int) -> None:
        self.info = info
        """None for the CPU."""
        self._handle = handle
        self._fault: DeviceError | None = None

    def __repr__(self) -> str:
        return f"<anygemm.Device {self.name}>"

    @property
    def name(self) -> str:
        """The driver's name for the device, or "cpu"."""
        return self.info.name if self.info else "cpu"

    @property
    def submissions(self) -> int:
        """How often work has been submitted to the device. It is 0 for the CPU."""
        limits = DeviceLimits.make()
        if self.info:
            self._call(_describe_limits, limits)
        return int(limits.submissions)

    def wait(self) -> None:
        """Waits for all work so far, and raises if any of it failed."""
        if self.info:
            self._call(_wait)

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        if self._fault:
            raise type(self._fault)(*self._fault.args)
        try:
            function(self._handle, *arguments)
        except DeviceLostError as error:
            self._fault = DeviceLostError(f"{self.name} was lost earlier: {error}")
            raise


DeviceChoice = Device | DeviceInfo | int | str | None
CPU = Device(None, 0)


class _Process:
    """What this process knows of its devices."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.listing: list[DeviceInfo] | None = None
        self.opened: dict[int, Device] = {}
        self.is_forked = False

    def after_fork(self) -> None:
        self.lock = threading.RLock()
        self.is_forked = bool(self.opened)
        for device in self.opened.values():
            device._fault = DeviceError(_FORKED)

    def at_exit(self) -> None:
        """A software driver's threads must be idle when its code is unloaded."""
        for device in list(self.opened.values()):
            with contextlib.suppress(DeviceError):
                device.wait()


_process = _Process()
atexit.register(_process.at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


def _log(_user: object, severity: int, message: bytes) -> None:
    level = (logging.INFO, logging.WARNING, logging.ERROR)[severity]
    _logger.log(level, "%s", message.decode(errors="replace"))


_LOG = Log(_log)


def _info_of(record: DeviceRecord) -> DeviceInfo:
    return DeviceInfo(
        index=record.index,
        name=record.name.decode(errors="replace"),
        kind=_KINDS[record.kind],
        driver=record.driver.decode(errors="replace"),
        memory_bytes=record.memory_bytes,
        features=tuple(
            name for bit, name in enumerate(_FEATURES) if record.capabilities >> bit & 1
        ),
        unusable=record.unusable.decode(errors="replace") or None,
    )


def devices() -> list[DeviceInfo]:
    """Lists the Vulkan devices. With no Vulkan driver, the list is empty."""
    with _process.lock:
        if _process.listing is None:
            count, records = c_uint32(), (DeviceRecord * 100)()
            records[0].struct_size = ctypes.sizeof(DeviceRecord)
            with contextlib.suppress(NoDeviceError):
                _list(records, len(records), count)
            _process.listing = [_info_of(record) for record in records[: count.value]]
        return list(_process.listing)


def _opened(info: DeviceInfo) -> Device:
    with _process.lock:
        if _process.is_forked:
            raise DeviceError(_FORKED)
        device = _process.opened.get(info.index)
        if device is None or device._fault:
            options = DeviceOptions.make(
                load_percent=100,
                device=str(info.index).encode(),
                submission_seconds=0.1,
                timeout_seconds=60,
                max_buffer_bytes=2**64 - 1,
                max_memory_bytes=2**64 - 1,
                disk_cache=1,
                log=_LOG,
                copy_threads=min(_CORES, 8),
            )
            handle = c_void_p()
            _open(options, handle)
            device = _process.opened[info.index] = Device(info, handle.value or 0)
            weakref.finalize(device, _close, handle).atexit = False
        return device


def _best(candidates: list[DeviceInfo]) -> DeviceInfo | None:
    def rank(info: DeviceInfo) -> tuple[bool, int]:
        return info.unusable is not None, _BEST_FIRST.index(info.kind)

    return min(candidates, key=rank, default=None)


def _named(word: str) -> Device | None:
    word = word.strip().lower()
    if word == "cpu":
        return CPU
    # Model numbers have three digits or more.
    if word.isdecimal() and len(word) <= 2:
        info = _best([info for info in devices() if info.index == int(word)])
    else:
        info = _best([info for info in devices() if word and word in info.name.lower()])
    return _opened(info) if info else None


def _no_match(what: str) -> ArgumentError:
    names = [f"{info.index}: {info.name}" for info in devices()]
    listed = ", ".join(['"cpu"', *names])
    return ArgumentError(f"{what}, which names no device; the devices are {listed}")


def _default() -> Device:
    wanted = os.environ.get("ANYGEMM_DEVICES", "")
    if wanted.strip():
        for word in wanted.split(","):
            if device := _named(word):
                return device
        raise _no_match(f"ANYGEMM_DEVICES is {wanted!r}")
    info = _best([x for x in devices() if x.kind != "software" and not x.unusable])
    return _opened(info) if info else CPU


def get_device(device: DeviceChoice = None) -> Device:
    """Returns a device, and opens it at the first use.

    `device` is "cpu", an index or an entry of `devices()`, or part of a name. None takes
    the first match of the variable ANYGEMM_DEVICES, or else the best GPU, or else the
    CPU. A software Vulkan driver is only used if it is named.
    """
    if isinstance(device, Device):
        return device
    if device is None:
        return CPU if _process.is_forked else _default()
    if isinstance(device, DeviceInfo):
        return _opened(device)
    if isinstance(device, bool) or not isinstance(device, str | numbers.Integral):
        raise ArgumentTypeError(f"device is {device!r}; it must be an index or a name")
    if found := _named(str(device)):
        return found
    raise _no_match(f"device is {device!r}")


def device_for_host_work(
    device: DeviceChoice, determinism: int, flops: float, moved_bytes: float
) -> Device:
    """The named device, or else the side that should be faster, transfers included."""
    if device is not None:
        return get_device(device)
    # These bits belong to one device, so neither a size nor a fork may move the work.
    if determinism == BATCH:
        return _default()
    on_the_bus = _ROUND_TRIP_SECONDS + moved_bytes / _BUS_BYTES_PER_SECOND
    return get_device() if flops / (_CORES * _FLOPS_OF_A_CORE) > on_the_bus else CPU
