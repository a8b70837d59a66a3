"""Writes through indices that may repeat. They take effect in the order of the indices."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._native import as_array
from ._rules import Kind, Refusal, require, rule, working_type


def positions_in(shape: Any) -> Tensor:
    """Numbers the elements. Indexing the result shows which of them an index means."""
    return torch.arange(math.prod(shape)).view(shape)


def add_at(target: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """Adds values, one after another, to the numbered elements of a contiguous target."""
    require(
        values.dtype is target.dtype, f"cannot add {values.dtype} to {target.dtype}"
    )
    terms = as_array(values.expand(positions.shape).reshape(-1))
    with np.errstate(all="ignore"):
        np.add.at(as_array(target.view(-1)), as_array(positions.reshape(-1)), terms)
    return target


def _copy_of(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def _put_at(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """The last of the values for an element stays. PyTorch's threads would race."""
    require(values.dtype is x.dtype, f"cannot put {values.dtype} into {x.dtype}")
    places = as_array(positions.reshape(-1))
    winners = np.full(x.numel(), -1)
    np.maximum.at(winners, places, np.arange(len(places)))
    chosen = values.expand(positions.shape).reshape(-1)[
        torch.from_numpy(winners[places])
    ]
    return _copy_of(x).put_(positions.reshape(-1), chosen)


def _fitted(values: Tensor, positions: Tensor) -> Tensor:
    """An assignment may have more leading dimensions of 1 than its target."""
    while values.dim() > positions.dim() and len(values) == 1:
        values = values[0]
    return values


@rule("index_put _index_put_impl _unsafe_index_put", Kind.RAW)
def _index_put(
    x: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    _is_unchecked: bool = False,
) -> Tensor:
    is_float = x.is_floating_point() or x.is_complex()
    if (not is_float) if accumulate else values.numel() == 1:
        return torch.ops.aten.index_put(x, indices, values, accumulate)
    positions = torch.ops.aten.index(positions_in(x.shape), indices)
    values = _fitted(values, positions)
    if not accumulate:
        return _put_at(x, positions, values)
    wide = working_type(x.dtype)
    return add_at(_copy_of(x.to(wide)), positions, values.to(wide)).to(x.dtype)


@rule("index_copy", Kind.RAW)
def _index_copy(x: Tensor, dim: int, index: Tensor, values: Tensor) -> Tensor:
    return _put_at(x, positions_in(x.shape).index_select(dim, index), values)


@rule("index_add")
def index_add(
    x: Tensor, dim: int, index: Tensor, values: Tensor, alpha: float = 1
) -> Tensor:
    """As PyTorch's."""
    positions = positions_in(x.shape).index_select(dim, index)
    return add_at(_copy_of(x), positions, values * alpha)


def _corner(values: Tensor, index: Tensor) -> Tensor:
    return values[tuple(map(slice, index.shape))] if values.dim() else values


@rule("scatter_add")
def scatter_add(x: Tensor, dim: int, index: Tensor, values: Tensor) -> Tensor:
    """As PyTorch's."""
    positions = positions_in(x.shape).gather(dim, index)
    return add_at(_copy_of(x), positions, _corner(values, index))


@rule("scatter", Kind.RAW)
def _scatter(
    x: Tensor,
    dim: int,
    index: Tensor,
    values: Tensor | float,
    reduce: str | None = None,
) -> Tensor:
    if reduce is not None:
        raise Refusal("it has no definition with a reduction; use scatter_add")
    if not isinstance(values, Tensor) or index.numel() == 0:
        return x.scatter(dim, index, values)
    return _put_at(x, positions_in(x.shape).gather(dim, index), _corner(values, index))


@rule("embedding_dense_backward")
def _embedding_backward(
    grad: Tensor, index: Tensor, rows: int, padding: int, by_frequency: bool
) -> Tensor:
    width = grad.shape[-1]
    index = index.reshape(-1, 1).long()
    grad = grad.reshape(len(index), width)
    if by_frequency:
        grad = grad / torch.bincount(index.view(-1))[index]
    sums = add_at(
        grad.new_zeros(rows, width), index * width + torch.arange(width), grad
    )
    if padding >= 0:
        sums[padding] = 0
    return sums
