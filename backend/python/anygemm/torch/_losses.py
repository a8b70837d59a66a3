"""The losses that are single operations in PyTorch, and their gradients."""

import torch
from torch import Tensor

from ._activations import softplus
from ._arithmetic import log, log1p
from ._reductions import mean_over, sum_over
from ._rules import require, rule

# PyTorch's numbers for the reductions.
_NONE, _MEAN = 0, 1
# PyTorch's limits in the binary cross entropy.
_LEAST_LOG, _LEAST_VARIANCE = -100, 1e-12


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    if reduction == _NONE:
        return losses
    return mean_over(losses) if reduction == _MEAN else sum_over(losses)


def _chained(slopes: Tensor, grad: Tensor, reduction: int) -> Tensor:
    return slopes * (grad / slopes.numel() if reduction == _MEAN else grad)


def _weighted(values: Tensor, weight: Tensor | None) -> Tensor:
    return values if weight is None else values * weight


@rule("mse_loss")
def _mse(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    gap = x - target
    return _reduced(gap * gap, reduction)


@rule("mse_loss_backward")
def _mse_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _chained((x - target) * 2, grad, reduction)


@rule("huber_loss")
def _huber(
    x: Tensor, target: Tensor, reduction: int = _MEAN, delta: float = 1
) -> Tensor:
    require(delta > 0, "huber_loss needs a positive delta")
    gap = (x - target).abs()
    losses = torch.where(gap < delta, gap * gap * 0.5, (gap - delta / 2) * delta)
    return _reduced(losses, reduction)


@rule("huber_loss_backward")
def _huber_backward(
    grad: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float
) -> Tensor:
    return _chained((x - target).clamp(-delta, delta), grad, reduction)


@rule("smooth_l1_loss")
def _smooth_l1(
    x: Tensor, target: Tensor, reduction: int = _MEAN, beta: float = 1
) -> Tensor:
    require(beta >= 0, "smooth_l1_loss needs a beta that is not negative")
    gap = (x - target).abs()
    losses = torch.where(gap < beta, gap * gap * 0.5 / beta, gap - beta / 2)
    return _reduced(losses, reduction)


@rule("smooth_l1_loss_backward")
def _smooth_l1_backward(
    grad: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float
) -> Tensor:
    return _chained(((x - target) / beta).clamp(-1, 1), grad, reduction)


@rule("binary_cross_entropy")
def _binary(
    x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Tensor:
    require(
        all(((each >= 0) & (each <= 1)).all() for each in (x, target)),
        "binary_cross_entropy needs inputs and targets between 0 and 1",
    )
    hit, miss = log(x).clamp_min(_LEAST_LOG), log1p(-x).clamp_min(_LEAST_LOG)
    return _reduced(_weighted((target - 1) * miss - target * hit, weight), reduction)


@rule("binary_cross_entropy_backward")
def _binary_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    slopes = (x - target) / ((1 - x) * x).clamp_min(_LEAST_VARIANCE)
    return _chained(_weighted(slopes, weight), grad, reduction)


@rule("binary_cross_entropy_with_logits")
def _binary_with_logits(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    positive_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    hits = _weighted(target * softplus(-x), positive_weight)
    return _reduced(_weighted(hits + (1 - target) * softplus(x), weight), reduction)


def _targets(
    x: Tensor, target: Tensor, weight: Tensor | None, ignored: int
) -> tuple[int, Tensor, Tensor, Tensor]:
    """The classes' dimension, and along it each target's index, presence and weight."""
    dim = min(x.dim() - 1, 1)
    if dim == 0 and target.shape == (1,):
        target = target[0]
    require(
        target.shape == x.shape[:dim] + x.shape[dim + 1 :]
        and target.dtype in (torch.int64, torch.uint8),
        f"scores of shape {list(x.shape)} do not go with "
        f"{target.dtype} targets of shape {list(target.shape)}",
    )
    require(
        weight is None or weight.shape == (x.shape[dim],),
        "nll_loss needs one weight for each class",
    )
    target = target.long().unsqueeze(dim)
    counts = target != ignored
    index = target * counts
    if ((index < 0) | (index >= x.shape[dim])).any():
        raise IndexError(f"a target is out of bounds for {x.shape[dim]} classes")
    weights = counts.to(x.dtype) if weight is None else weight[index] * counts
    return dim, index, counts, weights


@rule("nll_loss_forward nll_loss2d_forward")
def _nll(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> tuple[Tensor, Tensor]:
    dim, index, counts, weights = _targets(x, target, weight, ignored)
    losses = torch.where(counts, -x.gather(dim, index) * weights, 0).squeeze(dim)
    whole = sum_over(weights)
    if reduction == _NONE:
        return losses, whole
    return sum_over(losses) / whole if reduction == _MEAN else sum_over(losses), whole


@rule("nll_loss_backward nll_loss2d_backward")
def _nll_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    whole: Tensor,
) -> Tensor:
    dim, index, counts, weights = _targets(x, target, weight, ignored)
    if reduction == _NONE:
        grad = grad.unsqueeze(dim)
    slopes = -weights * (grad / whole if reduction == _MEAN else grad)
    return x.new_zeros(x.shape).scatter_(dim, index, torch.where(counts, slopes, 0))
