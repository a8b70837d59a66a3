"""Convolutions in any number of dimensions, as products with a matrix of patches.

A transposed convolution is the gradient of a plain one, so three products serve both.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ._products import product
from ._reductions import sum_over
from ._rules import require, rule

# Samples are taken in runs whose patches have about this many elements.
_MOST_PATCH_ELEMENTS = 1 << 24


def per_dimension(values: Sequence[int], rank: int) -> list[int]:
    """PyTorch lets one number stand for all dimensions."""
    return list(values) * rank if len(values) == 1 else list(values)


@dataclass(frozen=True)
class Window:
    """A kernel that slides over the last dimensions of a [sample][channel] tensor."""

    kernel: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    def _reach(self) -> list[int]:
        return [
            (k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True)
        ]

    def places(self, sizes: Sequence[int]) -> list[int]:
        """How often it fits along each dimension."""
        each = zip(sizes, self._reach(), self.stride, self.padding, strict=True)
        return [(n + 2 * pad - reach) // step + 1 for n, reach, step, pad in each]

    def covered(self, places: Sequence[int]) -> list[int]:
        """The least sizes that have this many places."""
        each = zip(places, self._reach(), self.stride, self.padding, strict=True)
        return [(n - 1) * step + reach - 2 * pad for n, reach, step, pad in each]

    def _view(self, padded: Tensor, places: Sequence[int]) -> Tensor:
        steps = padded.stride()
        within = [s * d for s, d in zip(steps[2:], self.dilation, strict=True)]
        between = [s * d for s, d in zip(steps[2:], self.stride, strict=True)]
        return padded.as_strided(
            (*padded.shape[:2], *self.kernel, *places), (*steps[:2], *within, *between)
        )

    def patches(self, x: Tensor, places: Sequence[int]) -> Tensor:
        """[sample][channel][kernel...][place...], with zeros for the padding."""
        sides = [pad for pad in reversed(self.padding) for _ in range(2)]
        return self._view(torch.constant_pad_nd(x, sides) if any(sides) else x, places)

    def overlap(self, patches: Tensor, sizes: Sequence[int]) -> Tensor:
        """Adds patches to where they came from, in the order of the kernel's elements."""
        whole = [n + 2 * pad for n, pad in zip(sizes, self.padding, strict=True)]
        padded = patches.new_zeros((*patches.shape[:2], *whole))
        targets = self._view(padded, patches.shape[2 + len(sizes) :])
        for element in itertools.product(*map(range, self.kernel)):
            targets[:, :, *element].add_(patches[:, :, *element])
        inner = (
            slice(pad, pad + n) for n, pad in zip(sizes, self.padding, strict=True)
        )
        return padded[:, :, *inner].contiguous()


def _runs(samples: int, patch_elements: int) -> Iterator[slice]:
    length = max(_MOST_PATCH_ELEMENTS // max(patch_elements, 1), 1)
    return (slice(first, first + length) for first in range(0, samples, length))


def _by_group(x: Tensor, groups: int, rank: int) -> Tensor:
    """[sample][group][the group's channels, and any kernel][place]."""
    return x.flatten(-rank).flatten(1, -2).unflatten(1, (groups, -1))


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.flatten(1).unflatten(0, (groups, -1))


def _gather(
    x: Tensor, weight: Tensor, window: Window, groups: int, places: Sequence[int]
) -> Tensor:
    result = x.new_empty((len(x), len(weight), *places))
    for run in _runs(len(x), x.shape[1] * math.prod([*window.kernel, *places])):
        patches = _by_group(window.patches(x[run], places), groups, len(places))
        result[run] = product(_filters(weight, groups), patches).view_as(result[run])
    return result


def _spread(
    y: Tensor, weight: Tensor, window: Window, groups: int, sizes: Sequence[int]
) -> Tensor:
    channels = weight.shape[1] * groups
    shape = (channels, *window.kernel, *y.shape[2:])
    result = y.new_empty((len(y), channels, *sizes))
    for run in _runs(len(y), math.prod(shape)):
        patches = product(
            _filters(weight, groups).mT, _by_group(y[run], groups, len(sizes))
        )
        result[run] = window.overlap(patches.view(-1, *shape), sizes)
    return result


def _weight_gradient(
    x: Tensor, y: Tensor, weight: Tensor, window: Window, groups: int
) -> Tensor:
    """Each sample has a product of its own, and they are added in order, in f64."""
    places = y.shape[2:]
    sums = weight.new_zeros(weight.shape, dtype=torch.float64)
    elements = x.shape[1] * math.prod([*window.kernel, *places])
    for run in _runs(len(x), max(elements, weight.numel())):
        patches = _by_group(window.patches(x[run], places), groups, len(places))
        for sample in product(_by_group(y[run], groups, len(places)), patches.mT):
            sums.add_(sample.view_as(sums))
    return sums.to(weight.dtype)


def _window_of(weight: Tensor, *settings: Sequence[int]) -> Window:
    rank = weight.dim() - 2
    return Window(weight.shape[2:], *(per_dimension(each, rank) for each in settings))


@rule("convolution _convolution")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_padding: list[int],
    groups: int,
    *_cudnn_options: bool,
) -> Tensor:
    require(
        x.dim() == weight.dim() > 2
        and groups > 0
        and len(weight) % groups == 0
        and x.shape[1] == (len(weight) if is_transposed else weight.shape[1] * groups),
        f"an input of shape {list(x.shape)} does not go with "
        f"weights of shape {list(weight.shape)} in {groups} groups",
    )
    require(
        min(stride + dilation) > 0 and min(padding + output_padding) >= 0,
        "strides and dilations must be positive, and padding not negative",
    )
    window, rank = _window_of(weight, stride, padding, dilation), x.dim() - 2
    if is_transposed:
        extras = per_dimension(output_padding, rank)
        least = window.covered(x.shape[2:])
        sizes = [n + extra for n, extra in zip(least, extras, strict=True)]
    else:
        sizes = window.places(x.shape[2:])
    require(min(sizes) > 0, f"the convolution's result would have sizes {sizes}")
    result = (_spread if is_transposed else _gather)(x, weight, window, groups, sizes)
    if bias is None:
        return result
    return result.add_(bias.view(result.shape[1], *[1] * rank))


@rule("convolution_backward")
def _convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_shape: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    is_transposed: bool,
    _output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    window = _window_of(weight, stride, padding, dilation)
    back = _gather if is_transposed else _spread
    patched, other = (grad, x) if is_transposed else (x, grad)
    return (
        back(grad, weight, window, groups, x.shape[2:]) if wanted[0] else None,
        _weight_gradient(patched, other, weight, window, groups) if wanted[1] else None,
        sum_over(grad, [0, *range(2, grad.dim())]) if wanted[2] else None,
    )
