"""Padding, folding and interpolation, where a gradient collects from several places."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._convolution import Window, per_dimension
from ._indexing import add_at, index_add, positions_in
from ._rules import require, rule


def _collect(
    copy: Callable[[Tensor], Tensor], grad: Tensor, shape: Sequence[int]
) -> Tensor:
    """The gradient of an operation that only copies. Copying positions shows from where."""
    positions = copy(positions_in(shape).double()).long()
    return add_at(grad.new_zeros(shape), positions, grad)


def _pad_backward(pad: Any, grad: Tensor, x: Tensor, sides: list[int]) -> Tensor:
    return _collect(lambda positions: pad(positions, sides), grad, x.shape)


@rule("unfold_backward")
def _unfold_backward(grad: Tensor, shape: list[int], *window: int) -> Tensor:
    return _collect(lambda positions: positions.unfold(*window), grad, shape)


@rule("col2im")
def _fold(x: Tensor, sizes: list[int], *settings: list[int]) -> Tensor:
    kernel, dilation, padding, stride = (per_dimension(each, 2) for each in settings)
    window = Window(kernel, stride, padding, dilation)
    places = window.places(sizes)
    require(x.dim() in (2, 3), "fold needs two or three dimensions")
    patches = x.unflatten(-1, places).unflatten(-3, (-1, *kernel))
    if x.dim() == 2:
        return window.overlap(patches[None], sizes)[0]
    return window.overlap(patches, sizes)


def _ratio(old: int, new: int, scale: float | None) -> float:
    return 1 / scale if scale else old / new


def _nearest_sources(old: int, new: int, scale: float | None, centre: float) -> Tensor:
    """PyTorch rounds these to f32, and so must we to pick the same neighbours."""
    ratio = float(torch.tensor(_ratio(old, new, scale), dtype=torch.float32))
    places = (torch.arange(new).double() + centre) * ratio
    return places.float().long().clamp_max_(old - 1)


def _nearest(
    centre: float, x: Tensor, sizes: list[int], *scales: float | None
) -> Tensor:
    require(x.dim() == len(sizes) + 2, f"cannot resize {list(x.shape)} to {sizes}")
    for dim, (new, scale) in enumerate(zip(sizes, (*scales, None, None, None)), 2):
        x = x.index_select(dim, _nearest_sources(x.shape[dim], new, scale, centre))
    return x


def _nearest_backward(
    centre: float,
    grad: Tensor,
    sizes: list[int],
    shape: list[int],
    *scales: float | None,
) -> Tensor:
    return _collect(lambda x: _nearest(centre, x, sizes, *scales), grad, shape)


def _neighbours(
    x: Tensor, dim: int, old: int, new: int, aligns_corners: bool, scale: float | None
) -> list[tuple[Tensor, Tensor]]:
    """The indices and weights of the two sources of each element along a dimension."""
    index = torch.arange(new).double()
    if aligns_corners or old == new:
        places = index * ((old - 1) / max(new - 1, 1))
    else:
        places = ((index + 0.5) * _ratio(old, new, scale) - 0.5).clamp_(0, old - 1)
    first = places.long()
    share = (places - first).to(x.dtype).view(-1, *[1] * (x.dim() - dim - 1))
    return [(first, 1 - share), ((first + 1).clamp_max_(old - 1), share)]


def _linear(x: Tensor, sizes: list[int], aligns: bool, *scales: float | None) -> Tensor:
    require(x.dim() == len(sizes) + 2, f"cannot resize {list(x.shape)} to {sizes}")
    for dim, (new, scale) in enumerate(zip(sizes, (*scales, None, None, None)), 2):
        sources = _neighbours(x, dim, x.shape[dim], new, aligns, scale)
        left, right = (x.index_select(dim, at).mul_(weight) for at, weight in sources)
        x = left.add_(right)
    return x


def _linear_backward(
    grad: Tensor,
    sizes: list[int],
    shape: list[int],
    aligns: bool,
    *scales: float | None,
) -> Tensor:
    for dim, (new, scale) in enumerate(zip(sizes, (*scales, None, None, None)), 2):
        sums = grad.new_zeros(*shape[: dim + 1], *sizes[dim - 1 :])
        for at, weight in _neighbours(grad, dim, shape[dim], new, aligns, scale):
            sums = index_add(sums, dim, at, grad * weight)
        grad = sums
    return grad


for _rank, _prefix in enumerate(("", "bi", "tri"), 1):
    for _name in (f"reflection_pad{_rank}d", f"replication_pad{_rank}d"):
        rule(f"{_name}_backward")(
            partial(_pad_backward, getattr(torch.ops.aten, _name))
        )
    for _name, _centre in (("upsample_nearest", 0), ("_upsample_nearest_exact", 0.5)):
        rule(f"{_name}{_rank}d")(partial(_nearest, _centre))
        rule(f"{_name}{_rank}d_backward")(partial(_nearest_backward, _centre))
    rule(f"upsample_{_prefix}linear{_rank}d")(_linear)
    rule(f"upsample_{_prefix}linear{_rank}d_backward")(_linear_backward)
