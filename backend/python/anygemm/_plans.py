"""Owns the library's compiled plans."""

from collections.abc import Callable
from ctypes import POINTER, c_void_p
from typing import Any

from anygemm._devices import Device
from anygemm._library import bind, bind_plain
from anygemm._structs import Operands, PlanInfo

enqueue = bind("anygemm_enqueue", c_void_p, c_void_p, POINTER(Operands))
_describe = bind("anygemm_describe_plan", c_void_p, POINTER(PlanInfo))


class CompiledPlan:
    """A plan with the default options, from one of the anygemm_create_device_* functions."""

    # A module's globals may be gone when the interpreter collects its last objects.
    _destroy = staticmethod(bind_plain("anygemm_destroy_plan", None, c_void_p))

    def __init__(
        self, device: Device, create: Callable[..., None], *request: Any
    ) -> None:
        self.handle = c_void_p()
        device._call(create, *request, None, self.handle)
        self.info = PlanInfo.make()
        _describe(self.handle, self.info)

    def __del__(self) -> None:
        self._destroy(self.handle)
