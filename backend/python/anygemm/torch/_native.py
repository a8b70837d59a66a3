"""Hands tensors to NumPy, and to the library's portable functions and ordered sum."""

import math
from collections.abc import Sequence
from ctypes import c_double, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._library import bind
from ._rules import Refusal, require

_apply = bind(
    "anygemm_apply_cpu", c_uint32, c_void_p, c_void_p, c_uint64, c_uint64, c_double
)
_sum = bind("anygemm_sum_cpu", c_uint32, *[c_void_p] * 3, *[c_uint64] * 3)

# As anygemm_type numbers them.
_TYPES = {torch.float32: 0, torch.float64: 3}


class Function(IntEnum):
    """As anygemm_portable.h numbers them."""

    EXP = 0
    SIGMOID = 1
    TANH = 2
    SILU = 3
    GELU = 4
    GELU_TANH = 5
    SOFTMAX = 8
    GELU_SLOPE = 9
    GELU_TANH_SLOPE = 10


class _Memory:
    """Describes a tensor to NumPy, and keeps it alive."""

    def __init__(self, x: Tensor) -> None:
        size = x.element_size()
        self.tensor = x
        self.__array_interface__ = {
            "version": 3,
            "shape": x.shape,
            "typestr": f"={'f' if x.is_floating_point() else 'i'}{size}",
            "strides": tuple([stride * size for stride in x.stride()]),
            # An empty tensor has no address, and NumPy wants one.
            "data": (x.data_ptr() or size, False),
        }


def as_array(x: Tensor) -> Any:
    """A view of f32, f64 or integers. `Tensor.numpy` would forbid resizing the tensor for good."""
    return np.asarray(_Memory(x))


def _require_f32(x: Tensor) -> None:
    if x.dtype is not torch.float32:
        raise Refusal(f"it has no definition for {x.dtype}")


def apply(function: Function, x: Tensor) -> Tensor:
    """A function of each element. The result has the layout that PyTorch would give it."""
    _require_f32(x)
    result = torch.empty_like(x)
    source = x if result.stride() == x.stride() else result.copy_(x)
    _apply(function, source.data_ptr(), result.data_ptr(), 1, x.numel(), 0)
    return result


def softmax_of_rows(x: Tensor) -> Tensor:
    """The softmax along the last dimension."""
    _require_f32(x)
    x = x.contiguous()
    result = torch.empty_like(x)
    rows, columns = math.prod(x.shape[:-1]), math.prod(x.shape[-1:])
    _apply(Function.SOFTMAX, x.data_ptr(), result.data_ptr(), rows, columns, 0)
    return result


def total(x: Tensor, dims: Sequence[int], factor: Tensor | None = None) -> Tensor:
    """The f64 sums of x, or of x * factor, over ascending `dims`, which keep a size of 1.

    The terms are numbered as in a contiguous tensor, so strides change no bit.
    """
    if x.dtype not in _TYPES:
        raise Refusal(f"it has no definition for {x.dtype}")
    shape = list(x.shape)
    terms = [x]
    if factor is not None:
        require(
            factor.shape == x.shape and factor.dtype is x.dtype,
            "the factors of a sum differ in shape or type",
        )
        terms.append(factor)
    length = inner = 1
    for dim in dims:
        length *= shape[dim]
        shape[dim] = 1
    if dims and dims[-1] - dims[0] >= len(dims):
        order = [dim for dim in range(x.dim()) if dim not in dims] + list(dims)
        terms = [each.permute(order) for each in terms]
    elif dims:
        inner = math.prod(shape[dims[-1] + 1 :])
    terms = [each.contiguous() for each in terms]
    sums = x.new_empty(shape, dtype=torch.float64)
    second = None if factor is None else terms[1].data_ptr()
    outer = sums.numel() // max(inner, 1)
    _sum(
        _TYPES[x.dtype],
        terms[0].data_ptr(),
        second,
        sums.data_ptr(),
        outer,
        length,
        inner,
    )
    return sums
