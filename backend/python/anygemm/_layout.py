"""Describes how an operand lies in memory, apart from its address."""

import functools
import math
from dataclasses import dataclass

from anygemm._devices import Device
from anygemm._types import DType, Host

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Blocks:
    """The format of weights: the library's type, and the size of one of its blocks."""

    type: int
    elements: int
    bytes: int


@dataclass(frozen=True, eq=False)
class Layout:
    """Equal layouts are usually one object, so that a plan is found by identity."""

    dtype: DType
    shape: Shape
    strides: Shape  # In elements.
    device: Device | None  # None for a host array.
    blocks: Blocks | None  # None unless these are Weights.

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def extent(self) -> int:
        """The bytes from the first element to the end of the last."""
        if self.size == 0:
            return 0
        last = sum((n - 1) * s for n, s in zip(self.shape, self.strides, strict=True))
        return self.bytes_of(last + 1)

    def bytes_of(self, elements: int) -> int:
        if self.blocks:
            return elements // self.blocks.elements * self.blocks.bytes
        return elements * self.dtype.itemsize

    def broadcast_strides(self, shape: Shape) -> Shape:
        own = (
            s if n != 1 else 0 for n, s in zip(self.shape, self.strides, strict=True)
        )
        return (0,) * (len(shape) - len(self.shape)) + tuple(own)

    def goes_forward(self) -> bool:
        return min(self.broadcast_strides(self.shape), default=0) >= 0

    def has_distinct_elements(self) -> bool:
        """The library's rule for an output: each axis steps over all the shorter ones."""
        covered = 1
        for stride, count in sorted(zip(self.strides, self.shape, strict=True)):
            if count > 1 and stride < covered:
                return False
            covered += stride * max(count - 1, 0)
        return True


@functools.lru_cache(maxsize=4096)
def layout(
    dtype: DType,
    shape: Shape,
    strides: Shape,
    device: Device | None = None,
    blocks: Blocks | None = None,
) -> Layout:
    return Layout(dtype, shape, strides, device, blocks)


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense_layout(dtype: DType, shape: Shape, device: Device | None = None) -> Layout:
    return layout(dtype, shape, dense_strides(shape), device)


@functools.lru_cache(maxsize=4096)
def _from_byte_strides(dtype: DType, shape: Shape, strides: Shape) -> Layout:
    return layout(dtype, shape, tuple(stride // dtype.itemsize for stride in strides))


def host_layout(array: Host) -> Layout:
    return _from_byte_strides(array.dtype, array.shape, array.strides)


def host_address(array: Host) -> int:
    return array.ctypes.data
