"""Layer, group and batch normalization, which differ only in the dimensions they span."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._arithmetic import lerp, rsqrt
from ._native import total
from ._reductions import mean_in_f64
from ._rules import Kind, require, rule, working_type

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def _standardize(
    x: Tensor, axes: Sequence[int], epsilon: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result, the mean, the inverse deviation, and the variance in f64."""
    mean = mean_in_f64(x, axes).to(x.dtype)
    centred = x - mean
    variance = mean_in_f64(centred, axes, centred)
    inverse = rsqrt(variance + epsilon).to(x.dtype)
    return centred.mul_(inverse), mean, inverse, variance


def _affine(
    y: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Sequence[int]
) -> Tensor:
    if weight is not None:
        y.mul_(weight.reshape(shape))
    return y if bias is None else y.add_(bias.reshape(shape))


def _input_gradient(
    grad: Tensor, y: Tensor, inverse: Tensor, axes: Sequence[int]
) -> Tensor:
    """The gradient through `_standardize`, whose result was y."""
    along = y * mean_in_f64(grad, axes, y).to(y.dtype)
    return (grad - mean_in_f64(grad, axes).to(y.dtype)).sub_(along).mul_(inverse)


def _affine_gradients(
    grad: Tensor,
    y: Tensor,
    axes: Sequence[int],
    shape: Sequence[int],
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None]:
    return (
        total(grad, axes, y).to(y.dtype).view(shape) if wanted[1] else None,
        total(grad, axes).to(y.dtype).view(shape) if wanted[2] else None,
    )


@rule("native_layer_norm")
def _layer_norm(
    x: Tensor,
    shape: list[int],
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    first = x.dim() - len(shape)
    require(
        list(x.shape[first:]) == shape,
        f"an input of shape {list(x.shape)} does not end in normalized_shape {shape}",
    )
    y, mean, inverse, _ = _standardize(x.contiguous(), range(first, x.dim()), epsilon)
    return _affine(y, weight, bias, shape), mean, inverse


@rule("native_layer_norm_backward")
def _layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: list[int],
    mean: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    _bias: Tensor | None,
    wanted: list[bool],
) -> Gradients:
    first = x.dim() - len(shape)
    grad, y = grad.contiguous(), (x.contiguous() - mean).mul_(inverse)
    scaled = grad if weight is None else grad * weight
    axes = range(first, x.dim())
    return (
        _input_gradient(scaled, y, inverse, axes) if wanted[0] else None,
        *_affine_gradients(grad, y, range(first), shape, wanted),
    )


@rule("native_group_norm")
def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    grouped = x.contiguous().view(batch, groups, channels // groups * area)
    y, mean, inverse, _ = _standardize(grouped, [2], epsilon)
    y = _affine(y.view(batch, channels, area), weight, bias, [channels, 1])
    return y.view(x.shape), mean.squeeze(2), inverse.squeeze(2)


@rule("native_group_norm_backward")
def _group_norm_backward(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    wanted: list[bool],
) -> Gradients:
    grouped = (batch, groups, channels // groups * area)
    inverse = inverse.unsqueeze(2)
    y = (x.contiguous().view(grouped) - mean.unsqueeze(2)).mul_(inverse)
    grad = grad.contiguous().view(batch, channels, area)
    scaled = (grad if weight is None else grad * weight.unsqueeze(1)).view(grouped)
    return (
        _input_gradient(scaled, y, inverse, [2]).view(x.shape) if wanted[0] else None,
        *_affine_gradients(grad, y.view(grad.shape), [0, 2], [channels], wanted),
    )


def _per_channel(x: Tensor) -> tuple[list[int], list[int]]:
    """The dimensions that a batch norm spans, and the shape of a channel's numbers."""
    return [0, *range(2, x.dim())], [x.shape[1]] + [1] * (x.dim() - 2)


# It is raw because the running statistics must be updated where they are.
@rule("native_batch_norm", Kind.RAW)
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    axes, shape = _per_channel(x)
    wide = x.to(working_type(x.dtype))
    if is_training:
        y, mean, inverse, variance = _standardize(wide, axes, epsilon)
        count = x.numel() // x.shape[1]
        unbiased = variance * count / (count - 1)
        for running, now in ((running_mean, mean), (running_variance, unbiased)):
            if running is not None:
                moved = lerp(running.double(), now.double().flatten(), momentum)
                running.copy_(moved.to(wide.dtype))
    else:
        y, _ = _with_running(wide, running_mean, running_variance, epsilon)
        mean = inverse = wide.new_empty(0)
    y = _affine(y, weight, bias, shape)
    return y.to(x.dtype), mean.flatten(), inverse.flatten()


def _with_running(
    x: Tensor, mean: Tensor | None, variance: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor]:
    if mean is None or variance is None:
        raise RuntimeError("outside training, a batch norm needs running statistics")
    _, shape = _per_channel(x)
    inverse = rsqrt(variance.double() + epsilon).to(x.dtype).view(shape)
    return (x - mean.to(x.dtype).view(shape)).mul_(inverse), inverse


@rule("native_batch_norm_backward")
def _batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    mean: Tensor,
    inverse: Tensor,
    is_training: bool,
    epsilon: float,
    wanted: list[bool],
) -> Gradients:
    axes, shape = _per_channel(x)
    scaled = grad if weight is None else grad * weight.view(shape)
    if is_training:
        inverse = inverse.view(shape)
        y = (x - mean.view(shape)).mul_(inverse)
        through = _input_gradient(scaled, y, inverse, axes)
    else:
        y, inverse = _with_running(x, running_mean, running_variance, epsilon)
        through = torch.mul(scaled, inverse)
    return (
        through if wanted[0] else None,
        *_affine_gradients(grad, y, axes, shape[:1], wanted),
    )
