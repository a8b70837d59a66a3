"""Arrays that stay on a device."""

import math
import numbers
from ctypes import POINTER, c_uint64, c_void_p
from typing import Any, Self

import numpy as np

import anygemm
from anygemm._devices import CPU, Device, DeviceChoice, get_device
from anygemm._interop import host_input
from anygemm._layout import Layout, Shape, dense_layout, host_address, layout
from anygemm._library import ArgumentError, ArgumentTypeError, bind, bind_plain
from anygemm._options import parse_integer
from anygemm._structs import Span
from anygemm._types import (
    LIBRARY_TYPES,
    DType,
    Host,
    computable,
    convert,
    name_of,
    parse_dtype,
)

_create = bind("anygemm_create_buffer", c_void_p, c_uint64, POINTER(c_void_p))
_span = bind_plain("anygemm_buffer_span", Span, c_void_p, c_uint64)
_upload = bind("anygemm_upload", c_void_p, c_void_p, c_uint64, c_void_p, c_uint64)
_download = bind("anygemm_download", c_void_p, c_void_p, c_uint64, c_void_p, c_uint64)


class Buffer:
    """Memory of a Vulkan device. The library keeps it until submitted work is done."""

    __slots__ = ("address", "device", "handle")
    # A module's globals may be gone when the interpreter collects its last objects.
    _destroy = staticmethod(bind_plain("anygemm_destroy_buffer", None, c_void_p))

    def __init__(self, device: Device, size: int) -> None:
        self.device, self.handle = device, c_void_p()
        device._call(_create, size, self.handle)
        self.address: int = _span(self.handle, 0).address

    def __del__(self) -> None:
        self._destroy(self.handle)

    def write(self, offset: int, source: Host) -> None:
        address = host_address(source)
        self.device._call(_upload, self.handle, offset, address, source.nbytes)

    def read(self, offset: int, target: Host) -> None:
        address = host_address(target)
        self.device._call(_download, self.handle, offset, address, target.nbytes)


class Array:
    """An array in a device's memory, from `to_device`, `empty` or an operation.

    Operations on it return at once, and run in order. Reading it waits for them.
    Indexing, `reshape` and the transposes give views.
    """

    __slots__ = ("_layout", "_memory", "_offset")
    # Has `ndarray @ Array` call __rmatmul__, and stay on the device.
    __array_ufunc__ = None

    def __init__(self, memory: Buffer | Host, offset: int, layout: Layout) -> None:
        self._memory, self._offset, self._layout = memory, offset, layout

    def __repr__(self) -> str:
        return (
            f"<anygemm.Array {self.shape} {name_of(self.dtype)} on {self.device.name}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the elements. They are loaded onto the default device."""
        return to_device, (self._read().copy(),)

    def __copy__(self, _memo: object = None) -> "Array":
        return to_device(self._read(), self.device)

    __deepcopy__ = __copy__

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._layout.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self._layout.dtype

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return self._layout.device or CPU

    def _view(self, shape: Shape, strides: Shape, skipped: int = 0) -> Self:
        offset = self._offset + (skipped * self.dtype.itemsize if all(shape) else 0)
        viewed = layout(self.dtype, shape, strides, self._layout.device)
        return type(self)(self._memory, offset, viewed)

    def transpose(self, *axes: Any) -> Self:
        """Permutes the axes. With none given, it reverses them."""
        if len(axes) == 1 and isinstance(axes[0], tuple | list):
            axes = tuple(axes[0])
        order = axes or tuple(reversed(range(self.ndim)))
        order = tuple(axis + self.ndim if axis < 0 else axis for axis in order)
        if sorted(order) != list(range(self.ndim)):
            raise ArgumentError(
                f"axes is {axes}, which is no order of {self.ndim} axes"
            )
        shape, strides = self.shape, self._layout.strides
        return self._view(
            tuple(shape[i] for i in order), tuple(strides[i] for i in order)
        )

    @property
    def T(self) -> Self:
        """The array with its axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """The array with its last two axes swapped."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def reshape(self, *shape: Any) -> Self:
        """Gives a contiguous array another shape, in which one length may be -1."""
        own = self._layout.broadcast_strides(self.shape)
        dense = dense_layout(self.dtype, self.shape).broadcast_strides(self.shape)
        if self._layout.size and own != dense:
            raise ArgumentError("only a contiguous array can be reshaped")
        try:
            # Elements of no bytes let NumPy check the shape without allocating.
            lengths = np.empty(self.shape, []).reshape(*shape).shape
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"shape is {shape}: {error}") from error
        return self._view(lengths, dense_layout(self.dtype, lengths).strides)

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentTypeError("an array with no axes has no length")
        return self.shape[0]

    def __getitem__(self, index: Any) -> Self:
        """Takes integers, slices with a positive step, None and an ellipsis."""
        parts = list(index) if isinstance(index, tuple) else [index]
        ellipses = [i for i, part in enumerate(parts) if part is Ellipsis]
        rest = self.ndim - sum(part is not None for part in parts) + len(ellipses)
        if rest < 0 or len(ellipses) > 1:
            raise IndexError(f"{index} has too many indices for the shape {self.shape}")
        at = ellipses[0] if ellipses else len(parts)
        parts[at : at + 1] = [slice(None)] * rest

        axes = iter(zip(self.shape, self._layout.strides, strict=True))
        kept, skipped = [], 0
        for part in parts:
            length, stride = (1, 0) if part is None else next(axes)
            if part is None or isinstance(part, slice):
                taken = range(length)[part or slice(None)]
                if taken.step < 0:
                    raise IndexError("a device array takes no negative step")
                kept.append((len(taken), stride * taken.step))
                skipped += stride * taken.start
            elif isinstance(part, numbers.Integral) and not isinstance(part, bool):
                if not -length <= int(part) < length:
                    raise IndexError(f"index {part} is outside an axis of {length}")
                skipped += stride * (int(part) % length)
            else:
                raise IndexError(f"a device array cannot be indexed by {part!r}")
        return self._view(tuple(n for n, _ in kept), tuple(s for _, s in kept), skipped)

    def _read(self) -> Host:
        """The elements with their own dtype. On the CPU this is no copy."""
        if isinstance(self._memory, Buffer):
            memory = np.empty(self._layout.extent, np.uint8)
            self._memory.read(self._offset, memory)
        else:
            memory = self._memory[self._offset :]
        strides = [stride * self.dtype.itemsize for stride in self._layout.strides]
        return np.ndarray(self.shape, self.dtype, memory.data, strides=strides)

    def numpy(self) -> Host:
        """Waits for the array, and returns a copy in host memory. bfloat16 becomes float32."""
        array = convert(self._read(), computable(self.dtype))
        return array if isinstance(self._memory, Buffer) else array.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ArgumentError("copy is False, but a device array must be copied")
        return np.asarray(self.numpy(), dtype)

    def __matmul__(self, other: Any) -> Any:
        return anygemm.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return anygemm.matmul(other, self)


def _check_dtype(dtype: DType, argument: str) -> None:
    if dtype not in LIBRARY_TYPES:
        names = ", ".join(map(name_of, LIBRARY_TYPES))
        raise ArgumentTypeError(f"{argument} {dtype}; a device holds only {names}")


def empty(
    shape: int | Shape, dtype: Any = np.float32, device: DeviceChoice = None
) -> Array:
    """Allocates an array on a device, as for `out=`. Its contents are undefined."""
    given = shape if isinstance(shape, tuple | list) else (shape,)
    lengths = tuple(parse_integer("a length in shape", n, 0, 2**62) for n in given)
    element = parse_dtype(dtype)
    _check_dtype(element, "dtype is")
    size = math.prod(lengths) * element.itemsize
    if size > 2**62:
        raise ArgumentError(f"shape is {shape}, which no memory can hold")
    place = get_device(device)
    memory = np.empty(size, np.uint8) if place is CPU else Buffer(place, size)
    return Array(memory, 0, dense_layout(element, lengths, place))


def to_device(array: Any, device: DeviceChoice = None, *, dtype: Any = None) -> Array:
    """Copies an array to a device, or with no GPU to host memory.

    It takes float32, float16, bfloat16, float64, int8 and int32, or converts to `dtype`.
    The copy is contiguous, and the source may be changed as soon as this returns.
    """
    source = array._read() if isinstance(array, Array) else host_input(array, "array")
    if dtype is not None:
        source = convert(source, parse_dtype(dtype))
    _check_dtype(source.dtype, "array has the dtype")
    result = empty(source.shape, source.dtype, device)
    if isinstance(result._memory, Buffer):
        result._memory.write(0, np.ascontiguousarray(source))
    else:
        result._read()[...] = source
    return result


def adopt(array: Host) -> Array:
    """A new result in host memory, as an Array of the CPU."""
    memory = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return Array(memory, 0, dense_layout(array.dtype, array.shape, CPU))
