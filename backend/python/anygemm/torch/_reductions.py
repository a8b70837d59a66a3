"""Sums, means, norms, extremes, sorting and the softmax."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._arithmetic import exp, log, power, sqrt, without_negative_zero
from ._native import as_array, softmax_of_rows, total
from ._rules import Kind, require, rule

Dims = Sequence[int] | int | None


def axes_of(x: Tensor, dims: Dims) -> list[int]:
    """The dimensions in ascending order. As in PyTorch, none stands for all."""
    rank = x.dim()
    dims = [dims] if isinstance(dims, int) else dims
    if not dims:
        return list(range(rank))
    if not all(-max(rank, 1) <= dim < max(rank, 1) for dim in dims):
        raise IndexError(f"a tensor of {rank} dimensions has none of {list(dims)}")
    axes = sorted({dim % rank for dim in dims}) if rank else []
    require(not rank or len(axes) == len(dims), "a dimension appears twice")
    return axes


def _count(x: Tensor, axes: Sequence[int]) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _finish(values: Tensor, x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return (values if keepdim else values.squeeze(axes)).to(x.dtype)


def mean_in_f64(x: Tensor, axes: Sequence[int], factor: Tensor | None = None) -> Tensor:
    """Like `total`, divided by the number of terms."""
    return total(x, axes, factor).div_(_count(x, axes))


@rule("sum")
def sum_over(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    """The fixed-order sum, rounded once."""
    axes = axes_of(x, dims)
    return _finish(total(x, axes), x, axes, keepdim)


@rule("mean")
def mean_over(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    """The fixed-order mean, rounded once."""
    axes = axes_of(x, dims)
    return _finish(mean_in_f64(x, axes), x, axes, keepdim)


@rule("nansum")
def _nansum(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return sum_over(torch.where(x.isnan(), 0, x), dims, keepdim)


@rule("trace")
def _trace(x: Tensor) -> Tensor:
    require(x.dim() == 2, "trace needs a matrix")
    return sum_over(x.diagonal())


def _moments(
    x: Tensor,
    dims: Dims = None,
    *,
    is_root: bool,
    correction: float | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, Tensor]:
    axes = axes_of(x, dims)
    mean = mean_in_f64(x, axes)
    centred = x.double() - mean
    freedom = max(_count(x, axes) - (1 if correction is None else correction), 0)
    variance = total(centred, axes, centred) / freedom
    spread = sqrt(variance) if is_root else variance
    return _finish(spread, x, axes, keepdim), _finish(mean, x, axes, keepdim)


def _spread(*args: Any, **kwargs: Any) -> Tensor:
    return _moments(*args, **kwargs)[0]


rule("var")(partial(_spread, is_root=False))
rule("std")(partial(_spread, is_root=True))
rule("var_mean", Kind.WIDENED_ALL)(partial(_moments, is_root=False))
rule("std_mean", Kind.WIDENED_ALL)(partial(_moments, is_root=True))


@rule("linalg_vector_norm norm")
def _norm(
    x: Tensor, order: float | None = 2, dims: Dims = None, keepdim: bool = False
) -> Tensor:
    axes = axes_of(x, dims)
    if order is None or order == 2:
        norm = sqrt(total(x, axes, x))
    elif order == 0:
        norm = total((x != 0).to(x.dtype), axes)
    elif math.isinf(order):
        norm = (torch.amax if order > 0 else torch.amin)(x.abs(), axes, True)
    else:
        norm = power(total(power(x.double().abs(), order), axes), 1 / order)
    return _finish(norm, x, axes, keepdim)


def _running(step: np.ufunc, x: Tensor, dim: int) -> Tensor:
    """Goes from the first element to the last, in f64."""
    axes_of(x, dim)
    values = np.atleast_1d(as_array(x))
    with np.errstate(all="ignore"):
        running = step.accumulate(values, dim, np.float64)
    return x.new_empty(x.shape).copy_(torch.from_numpy(running).reshape(x.shape))


rule("cumsum")(partial(_running, np.add))
rule("cumprod")(partial(_running, np.multiply))


@rule("prod")
def _prod(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    if dim is None or x.dim() == 0:
        x, dim, keepdim = x.reshape(-1), 0, False
    ones = x.new_ones([1 if at == dim % x.dim() else n for at, n in enumerate(x.shape)])
    last = _running(np.multiply, torch.cat([ones, x], dim), dim).narrow(dim, -1, 1)
    return (last if keepdim else last.squeeze(dim)).clone()


def _extreme(choose: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    found = choose(*args, **kwargs)
    if isinstance(found, Tensor):
        return without_negative_zero(found)
    return tuple(
        without_negative_zero(each) if each.is_floating_point() else each
        for each in found
    )


for _name in ("max", "min", "amax", "amin", "aminmax"):
    rule(_name, Kind.WIDENED_ALL)(partial(_extreme, getattr(torch, _name)))


@rule("sort", Kind.RAW)
def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Tensor, ...]:
    # An unstable sort orders ties by the instruction set, those of integers too.
    return tuple(torch.sort(x, stable=True, dim=dim, descending=descending))


@rule("topk", Kind.RAW)
def _topk(
    x: Tensor, k: int, dim: int = -1, largest: bool = True, _is_sorted: bool = True
) -> tuple[Tensor, ...]:
    require(0 <= k <= (x.size(dim) if x.dim() else 1), "topk's k is out of range")
    ranked = _sort(x, dim, largest)
    return tuple(
        each.narrow(dim, 0, k).contiguous() if x.dim() else each for each in ranked
    )


@rule("logsumexp", Kind.REAL)
def _logsumexp(x: Tensor, dims: Dims, keepdim: bool = False) -> Tensor:
    axes = axes_of(x, dims)
    if x.numel() == 0:
        return log(sum_over(x, dims, keepdim))
    peak = x.amax(axes, True).nan_to_num_(0, 0, 0)
    return _finish(log(total(exp(x - peak), axes)) + peak, x, axes, keepdim)


@rule("_softmax")
def _softmax(x: Tensor, dim: int, _half_to_float: bool = False) -> Tensor:
    if axes_of(x, dim) in ([], [x.dim() - 1]):
        return softmax_of_rows(x)
    return softmax_of_rows(x.transpose(dim, -1)).transpose(dim, -1).contiguous()


@rule("_safe_softmax", Kind.RAW)
def _safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """Attention's softmax, which gives zeros for a row that is all hidden."""
    x = x.to(dtype or x.dtype)
    weights = _softmax(x if x.dtype is torch.float64 else x.float(), dim)
    # A row is NaN throughout or not at all, so one element tells.
    if x.numel() and weights.select(dim, 0).isnan().any():
        weights.masked_fill_(x.isneginf().all(dim, True), 0)
    return weights.to(x.dtype)


@rule("_softmax_backward_data")
def _softmax_backward(grad: Tensor, y: Tensor, dim: int, _type: torch.dtype) -> Tensor:
    grad = grad.contiguous()
    return (grad - total(grad, axes_of(y, dim), y).to(y.dtype)).mul_(y)


@rule("_log_softmax")
def _log_softmax(x: Tensor, dim: int, _half_to_float: bool = False) -> Tensor:
    if x.numel() == 0:
        return x.clone()
    x = x.contiguous()
    behind = x - without_negative_zero(x.amax(dim, True))
    return behind.sub_(log(total(exp(behind), axes_of(x, dim))).to(x.dtype))


@rule("_log_softmax_backward_data")
def _log_softmax_backward(
    grad: Tensor, y: Tensor, dim: int, _type: torch.dtype
) -> Tensor:
    return grad.contiguous() - exp(y).mul_(sum_over(grad, dim, True))
