"""Takes an operation's arrays in, and hands its result back."""

from typing import Any

import numpy as np

from anygemm._array import Array, adopt
from anygemm._devices import CPU
from anygemm._interop import host_input, host_view, like
from anygemm._layout import Layout, host_layout
from anygemm._library import ArgumentError, ArgumentTypeError
from anygemm._types import Host, convert
from anygemm._weights import Weights


def take(value: Any, argument: str) -> tuple[Any, Layout]:
    """Weights, an Array of a Vulkan device or a NumPy array, and its layout."""
    if isinstance(value, Array):
        own = value._layout
        return (value._read() if own.device is CPU else value), own
    if isinstance(value, Weights):
        return value, value._layout
    array = host_input(value, argument)
    return array, host_layout(array)


def writable_view(out: Any) -> Host:
    if isinstance(out, list | tuple | Weights) or np.isscalar(out):
        raise ArgumentTypeError(f"out is a {type(out).__name__}; it must be an array")
    view = host_view(out, "out")
    if not view.flags.writeable:
        raise ArgumentError("out is read-only")
    return view


def overlap(first: Any, second: Any) -> bool:
    """Whether two operands that `take` returned may share memory."""
    if isinstance(first, Array) and isinstance(second, Array):
        return (
            first._memory is second._memory
            and first._offset < second._offset + second._layout.extent
            and second._offset < first._offset + first._layout.extent
        )
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.may_share_memory(first, second)
    return False


def store(result: Host | Array, out: Host) -> None:
    out[...] = convert(
        result._read() if isinstance(result, Array) else result, out.dtype
    )


def hand_back(result: Host | Array, *sources: Any) -> Any:
    """An Array if one of the sources is, and otherwise an array of their type."""
    for source in sources:
        if isinstance(source, Array):
            return result if isinstance(result, Array) else adopt(result)
    return like(result._read() if isinstance(result, Array) else result, *sources)
