"""Average pooling, and the gradient of max pooling."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ._convolution import Window, per_dimension
from ._indexing import scatter_add
from ._native import total
from ._rules import Refusal, require, rule


def _max_backward(rank: int, grad: Tensor, x: Tensor, *settings: Any) -> Tensor:
    chosen = settings[-1].flatten(-rank)
    zeros = grad.new_zeros(x.shape).flatten(-rank)
    return scatter_add(zeros, -1, chosen, grad.flatten(-rank)).view(x.shape)


rule("max_pool2d_with_indices_backward adaptive_max_pool2d_backward")(
    partial(_max_backward, 2)
)
rule("max_pool3d_with_indices_backward")(partial(_max_backward, 3))


def _planes(x: Tensor, rank: int) -> Tensor:
    return x.reshape(math.prod(x.shape[:-rank]), 1, *x.shape[-rank:])


def _window_sums(planes: Tensor, window: Window) -> Tensor:
    places = window.places(planes.shape[2:])
    require(min(places) > 0, f"the pooling's result would have sizes {places}")
    axes = list(range(2, planes.dim()))
    return total(window.patches(planes, places), axes).squeeze(axes)


def _averaging(
    x: Tensor,
    rank: int,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    rounds_up: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> tuple[Window, Tensor | int]:
    """The window, and what the sum at each of its places is divided by."""
    settings = (kernel, stride or kernel, padding, [1])
    window = Window(*(per_dimension(each, rank) for each in settings))
    require(
        min(*window.kernel, *window.stride) > 0 and min(window.padding) >= 0,
        "kernels and strides must be positive, and padding not negative",
    )
    sizes = list(x.shape[-rank:])
    if rounds_up and window.covered(window.places(sizes)) != sizes:
        raise Refusal("it has no definition for a window that ceil_mode cuts short")
    if divisor or counts_padding:
        return window, divisor or math.prod(window.kernel)
    return window, _window_sums(x.new_ones(1, 1, *sizes), window)


def _average(rank: int, x: Tensor, *settings: Any) -> Tensor:
    window, divisor = _averaging(x, rank, *settings)
    means = _window_sums(_planes(x, rank), window) / divisor
    return means.to(x.dtype).view(*x.shape[:-rank], *means.shape[2:])


def _average_backward(rank: int, grad: Tensor, x: Tensor, *settings: Any) -> Tensor:
    window, divisor = _averaging(x, rank, *settings)
    shares = (_planes(grad, rank) / divisor).to(x.dtype)
    patches = shares[:, :, *[None] * rank].expand(-1, -1, *window.kernel, *[-1] * rank)
    return window.overlap(patches, x.shape[-rank:]).view(x.shape)


for _rank in (2, 3):
    rule(f"avg_pool{_rank}d")(partial(_average, _rank))
    rule(f"avg_pool{_rank}d_backward")(partial(_average_backward, _rank))


def _cells(sizes: Sequence[int], counts: Sequence[int]) -> list[tuple[Any, Any]]:
    """For each element of an adaptive pooling's result, its index and its window's."""
    rows, columns = (
        [slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
        for size, count in zip(sizes, counts, strict=True)
    )
    return [
        ((..., slice(i, i + 1), slice(j, j + 1)), (..., row, column))
        for i, row in enumerate(rows)
        for j, column in enumerate(columns)
    ]


@rule("_adaptive_avg_pool2d")
def _adaptive_average(x: Tensor, counts: list[int]) -> Tensor:
    result = x.new_empty(*x.shape[:-2], *counts)
    for cell, window in _cells(x.shape[-2:], counts):
        area = math.prod(x[window].shape[-2:])
        result[cell] = total(x[window], [x.dim() - 2, x.dim() - 1]) / area
    return result


@rule("_adaptive_avg_pool2d_backward")
def _adaptive_average_backward(grad: Tensor, x: Tensor) -> Tensor:
    result = x.new_zeros(x.shape)
    for cell, window in _cells(x.shape[-2:], grad.shape[-2:]):
        result[window].add_(grad[cell] / math.prod(x[window].shape[-2:]))
    return result
