"""Runs a request through the library: on device arrays, streamed from the host, or on the CPU."""

import ctypes
import struct
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_uint32, c_void_p
from typing import Any

import numpy as np

from anygemm._array import Array, Buffer, to_device
from anygemm._devices import CPU, Device
from anygemm._gemm.lowering import is_usable, lower
from anygemm._gemm.product import Product
from anygemm._gemm.request import Layouts, Request
from anygemm._layout import Layout, dense_layout, host_address, layout
from anygemm._library import ArgumentError, bind
from anygemm._plans import CompiledPlan
from anygemm._structs import HostOperands, Operands, Problem
from anygemm._types import (
    I8,
    I32,
    MIXING_FLOATS,
    DType,
    Host,
    convert,
    name_of,
    promote,
)
from anygemm._weights import Packing, Weights

_create_plan = bind(
    "anygemm_create_device_plan",
    c_void_p,
    POINTER(Problem),
    c_void_p,
    POINTER(c_void_p),
)
_multiply_host = bind(
    "anygemm_multiply_host", c_void_p, POINTER(Problem), c_void_p, POINTER(HostOperands)
)
_multiply_cpu = bind(
    "anygemm_multiply_cpu", POINTER(Problem), POINTER(HostOperands), c_uint32
)
_C, _OUT = 2, 3
_OPERANDS_SIZE, _HOST_OPERANDS_SIZE = map(ctypes.sizeof, (Operands, HostOperands))
# The bytes of Operands with its first five spans, in a quarter of the time that ctypes takes.
_pack_operands = struct.Struct(f"I10Q{_OPERANDS_SIZE - Operands.a_scales.offset}x").pack
_enqueue = bind("anygemm_enqueue", c_void_p, c_void_p, c_char_p)


def _dtype_to_read(name: str, own: DType, result: DType) -> DType:
    if result == I32:
        return I8 if name in ("a", "b") else I32
    if result not in MIXING_FLOATS or own not in MIXING_FLOATS:
        return result
    # As in NumPy, a narrower `dtype` rounds the factors first. Addends are taken whole.
    return own if name in ("c", "bias") or promote(own, result) == result else result


def _is_column_major(layout: Layout) -> bool:
    return len(layout.shape) > 1 and layout.strides[-2] == 1 != layout.strides[-1]


class _LibraryProduct(Product):
    """Copies the operands that the library cannot read as they lie, and lowers the rest."""

    def __init__(self, request: Request, device: Device, place: Device | None) -> None:
        """`place` is where the library needs the operands: on the device, or None."""
        super().__init__(request, device)
        self._place = place
        self._copied: list[tuple[int, Layout]] = []
        read = [self._layout_to_read(*pair) for pair in enumerate(request.layouts)]
        self._layouts = Layouts(*read)  # type: ignore[arg-type]
        self._extents = [x.extent if x else 0 for x in read]
        self._lowered = lower(request, self._layouts) if all(request.shape) else None

    def _layout_to_read(self, index: int, own: Layout | None) -> Layout | None:
        request, name = self.request, Layouts._fields[index]
        dtype = request.dtype
        if own and name != "out":
            dtype = own.dtype if own.blocks else _dtype_to_read(name, own.dtype, dtype)
        if (
            own
            and own.dtype == dtype
            and (own.device or CPU) is (self._place or CPU)
            and is_usable(request, name, own)
        ):
            self.fills_out |= name == "out"
            return own
        if name == "out":
            return dense_layout(dtype, request.shape, self._place)
        if not own:
            return None
        # A stride of zero can repeat a whole matrix, but not one of its rows.
        core = request.shape[len(request.batch) :]
        shape = np.broadcast_shapes(own.shape, core) if index == _C else own.shape
        copy = dense_layout(dtype, shape, self._place)
        if index < _C and _is_column_major(own):
            strides = (*copy.strides[:-2], 1, shape[-2])
            copy = layout(dtype, shape, strides, self._place)
        self._copied.append((index, copy))
        return copy

    def _copy(self, operand: Host | Array, wanted: Layout) -> Host | Array:
        source = operand._read() if isinstance(operand, Array) else operand
        source = np.broadcast_to(convert(source, wanted.dtype), wanted.shape)
        if _is_column_major(wanted):
            source = source.swapaxes(-1, -2)
        if self._place:
            return Array(to_device(source, self._place)._memory, 0, wanted)
        return np.ascontiguousarray(source)

    def _calls(self, addresses: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """The addresses and the sizes of each call's operands, in the library's order."""
        assert self._lowered
        for offsets in self._lowered.offsets():
            pairs = zip(self._layouts, [*offsets, 0], strict=True)
            skips = [x.bytes_of(offset) if x else 0 for x, offset in pairs]
            starts = [x + skip for x, skip in zip(addresses, skips, strict=True)]
            sizes = [x - skip for x, skip in zip(self._extents, skips, strict=True)]
            if self._lowered.is_swapped:
                starts[:2], sizes[:2] = starts[1::-1], sizes[1::-1]
            yield starts, sizes


class HostProduct(_LibraryProduct):
    """Host arrays, on the CPU or streamed through a device."""

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device, None)
        self.kernel = "cpu" if device is CPU else "streamed"

    def run(self, operands: list[Any]) -> Any:
        if operands[_OUT] is None:
            operands[_OUT] = np.empty(self.request.shape, self.request.dtype)
        if not self._lowered:
            return operands[_OUT]
        for index, wanted in self._copied:
            operands[index] = self._copy(operands[index], wanted)
        addresses = [
            0 if x is None else host_address(x._data if isinstance(x, Weights) else x)
            for x in operands
        ]
        is_plain = self._lowered.is_one_call and not self._lowered.is_swapped
        calls = [(addresses, self._extents)] if is_plain else self._calls(addresses)
        for starts, sizes in calls:
            spans = HostOperands(_HOST_OPERANDS_SIZE, 0, *starts, 0, 0, 0, 0, *sizes)
            if self.device is CPU:
                _multiply_cpu(self._lowered.problem, spans, self.request.threads)
            else:
                self.device._call(_multiply_host, self._lowered.problem, None, spans)
        return operands[_OUT]


class DeviceProduct(_LibraryProduct):
    """Operands on a device, where the result stays. Host arrays among them are uploaded."""

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device, device)
        out = request.layouts.out
        if out and out.device and not self.fills_out:
            raise ArgumentError(
                f"out is on a device, so it must have the dtype {name_of(request.dtype)}, "
                "and a step of one element along one of its last two axes"
            )
        self._packing: Packing | None = None
        self.kernel = "none"
        if not self._lowered:
            return
        problem = self._lowered.problem
        self._weights_index = int(self._lowered.is_swapped)
        if (weights := self._layouts[self._weights_index]) and weights.blocks:
            self._packing = Packing(device, weights, problem)
            problem.a = self._packing.describe(problem)
            self._extents[self._weights_index] = self._packing.plan.info.packed_bytes
        self._plan = CompiledPlan(device, _create_plan, problem)
        self.kernel = self._plan.info.kernel.decode()

    def run(self, operands: list[Any]) -> Any:
        result = operands[_OUT]
        if result is None:
            memory = Buffer(self.device, self._extents[_OUT])
            result = operands[_OUT] = Array(memory, 0, self._layouts.out)  # type: ignore[arg-type]
        if not self._lowered:
            return result
        for index, wanted in self._copied:
            operands[index] = self._copy(operands[index], wanted)
        if self._packing:
            weights = operands[self._weights_index]
            packed = weights._packed_by(self._packing)
            operands[self._weights_index] = Array(packed, 0, weights._layout)
        addresses = [
            0 if x is None else x._memory.address + x._offset for x in operands
        ]
        if not self._lowered.is_one_call:
            for starts, sizes in self._calls(addresses):
                self._enqueue(starts, sizes, False)
        else:
            self._enqueue(addresses, self._extents, self._lowered.is_swapped)
        return result

    def _enqueue(self, at: list[int], size: list[int], a: int) -> None:
        """`a` is the index of the library's A."""
        b = 1 - a
        spans = _pack_operands(
            _OPERANDS_SIZE,
            at[a],
            size[a],
            at[b],
            size[b],
            at[2],
            size[2],
            at[3],
            size[3],
            at[4],
            size[4],
        )
        self.device._call(_enqueue, self._plan.handle, spans)
