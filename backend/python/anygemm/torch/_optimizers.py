"""What optimizers need beyond pointwise rules: pinned powers, and the fused Adam step."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from ._arithmetic import addcdiv, addcmul, lerp, sqrt
from ._rules import Kind, Refusal, rule, working_type


class _Beta(float):
    """A float whose powers don't come from the C library, where the last bit varies.

    Adam computes `1 - beta ** step` and its square root in Python, out of a mode's sight.
    """

    def __pow__(self, exponent: Any, modulus: None = None) -> Any:
        if not isinstance(exponent, int | float):
            return NotImplemented
        if exponent == 0.5:
            return math.sqrt(self)
        if exponent < 0 or exponent != int(exponent):
            return float(self) ** exponent
        result = 1.0
        for digit in f"{int(exponent):b}":
            result = result * result * (float(self) if digit == "1" else 1)
        return _Beta(result)

    def __rsub__(self, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        return _Beta(other - float(self))


def _retype_betas(old: type, new: type, optimizer: Any, *_: Any) -> None:
    for group in optimizer.param_groups:
        betas = group.get("betas")
        if type(betas) in (tuple, list):
            group["betas"] = type(betas)(new(b) if type(b) is old else b for b in betas)


@contextmanager
def pinned_powers() -> Iterator[None]:
    """Gives every optimizer betas with pinned powers, for the length of each step."""
    with (
        register_optimizer_step_pre_hook(partial(_retype_betas, float, _Beta)),
        register_optimizer_step_post_hook(partial(_retype_betas, _Beta, float)),
    ):
        yield


def _fused_adam(
    is_decoupled: bool,
    parameters: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    peaks: list[Tensor],
    steps: list[Tensor],
    *,
    lr: Tensor | float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    """Takes the steps of the unfused optimizer, so f32 parameters get its bits."""
    if grad_scale is not None or found_inf is not None:
        raise Refusal("it has no definition with a gradient scaler")
    for i, parameter in enumerate(parameters):
        state = [parameter, means[i], squares[i], *peaks[i : i + 1]]
        wide = working_type(parameter.dtype)
        x, mean, square, *peak = (each.to(wide) for each in state)
        grad = -grads[i].to(wide) if maximize else grads[i].to(wide)
        if weight_decay != 0 and is_decoupled:
            x.mul_(1 - float(lr) * weight_decay)
        elif weight_decay != 0:
            grad = grad + x * weight_decay
        lerp(mean, grad, 1 - beta1, out=mean)
        addcmul(square.mul_(beta2), grad, grad, 1 - beta2, out=square)
        if amsgrad:
            torch.maximum(peak[0], square, out=peak[0])
        first, second = (1 - _Beta(b) ** float(steps[i]) for b in (beta1, beta2))
        scale = sqrt(peak[0] if amsgrad else square).div_(math.sqrt(second)).add_(eps)
        addcdiv(x, mean, scale, -(float(lr) / first), out=x)
        for stored, value in zip(state, (x, mean, square, *peak), strict=True):
            stored.copy_(value)


rule("_fused_adam", Kind.RAW)(partial(_fused_adam, False))
rule("_fused_adamw", Kind.RAW)(partial(_fused_adam, True))
