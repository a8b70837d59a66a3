"""Weights in GGUF's formats, packed once for their device."""

import math
import operator
import threading
from ctypes import POINTER, c_int32, c_uint32, c_void_p
from typing import Any, Self

import numpy as np

import anygemm
from anygemm._array import Buffer
from anygemm._devices import CPU, Device, DeviceChoice, get_device
from anygemm._interop import host_input
from anygemm._layout import Blocks, Layout, Shape, dense_strides, layout
from anygemm._library import (
    ArgumentError,
    ArgumentTypeError,
    UnsupportedError,
    bind,
    bind_plain,
)
from anygemm._options import PORTABLE, parse_integer
from anygemm._plans import CompiledPlan, enqueue
from anygemm._structs import Matrix, Operands, Problem
from anygemm._types import F32, LIBRARY_TYPES, MIXING_FLOATS, Host

_from_ggml = bind("anygemm_type_from_ggml", c_int32, POINTER(c_uint32))
_block_elements = bind_plain("anygemm_block_elements", c_uint32, c_uint32)
_block_bytes = bind_plain("anygemm_block_bytes", c_uint32, c_uint32)
_create_packing_plan = bind(
    "anygemm_create_device_packing_plan",
    *(c_void_p, POINTER(Problem), c_uint32, c_void_p, POINTER(c_void_p)),
)
_PACK_A = 0


class Packing:
    """Packs weights of one layout for the GEMMs that are like `problem`."""

    def __init__(self, device: Device, weights: Layout, problem: Problem) -> None:
        is_portable = problem.determinism == PORTABLE
        self.key = problem.k, problem.b.type, problem.narrowing, is_portable
        self.device = device

        def stacked(kind: int, stride: int) -> Matrix:
            return Matrix(kind, batch_stride=(stride, 0), batch_divisor=(1, 1))

        stack = Problem.make(
            m=problem.m,
            n=1,
            k=problem.k,
            batch_count=(math.prod(weights.shape[:-2]), 1),
            a=stacked(problem.a.type, problem.m * problem.k),
            b=stacked(problem.b.type, 0),
            d=stacked(problem.d.type, problem.m),
            alpha=1,
            narrowing=problem.narrowing,
            determinism=problem.determinism,
        )
        self.plan = CompiledPlan(device, _create_packing_plan, stack, _PACK_A)

    def describe(self, problem: Problem) -> Matrix:
        """The packed form of a problem's A, whose strides count whole matrices."""
        packed = Matrix.from_buffer_copy(self.plan.info.packed)
        for axis, stride in enumerate(problem.a.batch_stride):
            packed.batch_stride[axis] = stride // (problem.m * problem.k)
        return packed

    def pack(self, data: Host) -> Buffer:
        size = self.plan.info.packed_bytes
        plain, packed = Buffer(self.device, data.nbytes), Buffer(self.device, size)
        plain.write(0, data)
        operands = Operands.make(
            a=plain.address, a_bytes=data.nbytes, d=packed.address, d_bytes=size
        )
        self.device._call(enqueue, self.plan.handle, operands)
        return packed


def _blocks_of(ggml_type: Any, name: str) -> Blocks:
    kind = c_uint32()
    try:
        _from_ggml(parse_integer("ggml_type", ggml_type, 0, 2**31 - 1), kind)
        if kind.value in (
            n for t, n in LIBRARY_TYPES.items() if t not in MIXING_FLOATS
        ):
            raise UnsupportedError("weights are quantized, or f32, f16 or bf16")
    except UnsupportedError as error:
        label = getattr(ggml_type, "name", ggml_type)
        raise UnsupportedError(f"{name} has the type {label}: {error}") from None
    return Blocks(kind.value, _block_elements(kind), _block_bytes(kind))


class Weights:
    """A matrix of weights, or a stack of them, in any of GGUF's formats.

    `tensor` is an entry of `gguf.GGUFReader(path).tensors`. With `ggml_type` it is an array
    whose rows hold the blocks, such as `gguf.quants.quantize` returns.

    The shape is (outputs, inputs), as in PyTorch, so a layer is `x @ weights.T`. The first
    product packs the weights for the device, and later ones reuse that. The tensor is not
    copied on the host, so it must not change.
    """

    __array_ufunc__ = None

    def __init__(
        self, tensor: Any, device: DeviceChoice = None, *, ggml_type: int | None = None
    ) -> None:
        name = "tensor"
        if ggml_type is None:
            if not hasattr(tensor, "tensor_type"):
                raise ArgumentTypeError(
                    "tensor is not from gguf.GGUFReader, so ggml_type must be given"
                )
            name = f"tensor {tensor.name!r}"
            # The reader leaves the scales inside a block in the file's byte order.
            if not tensor.field.parts[0].dtype.isnative:
                raise UnsupportedError(f"{name} is from a file of the other byte order")
            tensor, ggml_type = tensor.data, tensor.tensor_type
        blocks = _blocks_of(ggml_type, name)
        data = np.ascontiguousarray(host_input(tensor, name))
        own = [t for t, kind in LIBRARY_TYPES.items() if kind == blocks.type]
        if data.dtype not in (np.dtype(np.uint8), *own):
            raise ArgumentTypeError(
                f"{name} has the dtype {data.dtype}, not the type's bytes"
            )
        self._data = data = data.view(np.uint8)
        if not 2 <= data.ndim <= 4 or data.size == 0:
            raise ArgumentError(f"{name} must have 2 to 4 axes, and not be empty")
        if data.shape[-1] % blocks.bytes:
            raise ArgumentError(
                f"{name} has rows of {data.shape[-1]} bytes, "
                f"which are not whole blocks of {blocks.bytes}"
            )
        shape = (*data.shape[:-1], data.shape[-1] // blocks.bytes * blocks.elements)
        self._layout = layout(
            F32, shape, dense_strides(shape), get_device(device), blocks
        )
        self._ggml_type, self._is_transposed = ggml_type, False
        # Transposes share these.
        self._packed: dict[object, Buffer] = {}
        self._parts: dict[int, Weights] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        label = getattr(self._ggml_type, "name", self._ggml_type)
        return f"<anygemm.Weights {self.shape} {label} on {self.device.name}>"

    @property
    def shape(self) -> Shape:
        """The length of each axis, in weights."""
        return self._layout.shape

    @property
    def device(self) -> Device:
        """The device that multiplies them."""
        return self._layout.device or CPU

    @property
    def T(self) -> Self:
        """The same weights with their last two axes swapped."""
        own, other = self._layout, object.__new__(type(self))
        shape, strides = ((*x[:-2], x[-1], x[-2]) for x in (own.shape, own.strides))
        other.__dict__.update(self.__dict__)
        other._layout = layout(F32, shape, strides, own.device, own.blocks)
        other._is_transposed = not self._is_transposed
        return other

    def __getitem__(self, index: int) -> "Weights":
        """One matrix of a stack, such as an expert. It is packed by itself, once."""
        if len(self.shape) == 2:
            raise IndexError("only a stack of matrices can be indexed")
        index = range(self.shape[0])[operator.index(index)]
        if index not in self._parts:
            part = Weights(self._data[index], self.device, ggml_type=self._ggml_type)
            self._parts.setdefault(index, part)
        return self._parts[index].T if self._is_transposed else self._parts[index]

    def __matmul__(self, other: Any) -> Any:
        return anygemm.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return anygemm.matmul(other, self)

    def _packed_by(self, packing: Packing) -> Buffer:
        if packing.key not in self._packed:
            with self._lock:
                if packing.key not in self._packed:
                    self._packed[packing.key] = packing.pack(self._data)
        return self._packed[packing.key]
