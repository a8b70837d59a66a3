"""Activation functions and their gradients."""

from functools import partial

import torch
from torch import Tensor

from ._arithmetic import exp, expm1, log1p, without_negative_zero
from ._native import Function, apply
from ._rules import Kind, require, rule

sigmoid = rule("sigmoid", Kind.REAL)(partial(apply, Function.SIGMOID))
tanh = rule("tanh", Kind.REAL)(partial(apply, Function.TANH))
rule("silu")(partial(apply, Function.SILU))


@rule("sigmoid_backward")
def _sigmoid_backward(grad: Tensor, y: Tensor) -> Tensor:
    return grad * (1 - y) * y


@rule("tanh_backward")
def _tanh_backward(grad: Tensor, y: Tensor) -> Tensor:
    return grad * (1 - y * y)


@rule("silu_backward")
def _silu_backward(grad: Tensor, x: Tensor) -> Tensor:
    gate = sigmoid(x)
    return grad * gate * (1 - gate).mul_(x).add_(1)


def _is_tanh(approximate: str) -> bool:
    require(approximate in ("none", "tanh"), "approximate must be 'none' or 'tanh'")
    return approximate == "tanh"


@rule("gelu")
def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return apply(Function.GELU_TANH if _is_tanh(approximate) else Function.GELU, x)


@rule("gelu_backward")
def _gelu_backward(grad: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    slope = Function.GELU_TANH_SLOPE if _is_tanh(approximate) else Function.GELU_SLOPE
    return apply(slope, x).mul_(grad)


@rule("leaky_relu _prelu_kernel")
def _leaky_relu(x: Tensor, slope: Tensor | float = 0.01) -> Tensor:
    return torch.where(x > 0, x, x * slope)


@rule("leaky_relu_backward")
def _leaky_relu_backward(
    grad: Tensor, x: Tensor, slope: float, is_result: bool
) -> Tensor:
    require(
        not is_result or slope >= 0,
        "an in-place leaky_relu with a negative slope has no gradient",
    )
    return torch.where(x > 0, grad, grad * slope)


@rule("_prelu_kernel_backward")
def _prelu_backward(grad: Tensor, x: Tensor, slope: Tensor) -> tuple[Tensor, Tensor]:
    return torch.where(x > 0, grad, grad * slope), torch.where(x > 0, 0, grad * x)


@rule("elu")
def _elu(x: Tensor, alpha: float = 1, scale: float = 1, inner: float = 1) -> Tensor:
    return torch.where(x > 0, x * scale, expm1(x * inner) * (alpha * scale))


@rule("celu")
def _celu(x: Tensor, alpha: float = 1) -> Tensor:
    require(alpha != 0, "celu's alpha must not be 0")
    return _elu(x, alpha, 1, 1 / alpha)


@rule("elu_backward")
def _elu_backward(
    grad: Tensor, alpha: float, scale: float, inner: float, is_result: bool, x: Tensor
) -> Tensor:
    below = x + alpha * scale if is_result else exp(x * inner) * (alpha * scale)
    return grad * torch.where(x > 0, scale, below * inner)


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), without overflow."""
    return x.clamp_min(0) + log1p(exp(-x.abs()))


@rule("softplus")
def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    return torch.where(x * beta > threshold, x, softplus(x * beta) / beta)


@rule("softplus_backward")
def _softplus_backward(
    grad: Tensor, x: Tensor, beta: float, threshold: float
) -> Tensor:
    return torch.where(x * beta > threshold, grad, grad * sigmoid(x * beta))


@rule("log_sigmoid_forward")
def _log_sigmoid(x: Tensor) -> tuple[Tensor, Tensor]:
    # PyTorch's own backward kernel would read exp(-|x|) from the second result.
    return -softplus(-x), exp(-x.abs())


@rule("log_sigmoid_backward")
def _log_sigmoid_backward(grad: Tensor, x: Tensor, _tail: Tensor) -> Tensor:
    return grad * sigmoid(-x)


@rule("mish")
def _mish(x: Tensor) -> Tensor:
    return x * tanh(softplus(x))


@rule("mish_backward")
def _mish_backward(grad: Tensor, x: Tensor) -> Tensor:
    gate = tanh(softplus(x))
    return grad * (gate + x * sigmoid(x) * (1 - gate * gate))


@rule("hardsigmoid")
def _hardsigmoid(x: Tensor) -> Tensor:
    return without_negative_zero((x + 3).clamp_(0, 6)).div_(6)


@rule("hardsigmoid_backward")
def _hardsigmoid_backward(grad: Tensor, x: Tensor) -> Tensor:
    return torch.where(x.abs() < 3, grad / 6, 0)


@rule("hardswish")
def _hardswish(x: Tensor) -> Tensor:
    return x * _hardsigmoid(x)


@rule("hardswish_backward")
def _hardswish_backward(grad: Tensor, x: Tensor) -> Tensor:
    return torch.where(x <= -3, 0, torch.where(x < 3, grad * (x / 3 + 0.5), grad))


@rule("glu")
def _glu(x: Tensor, dim: int = -1) -> Tensor:
    require(x.size(dim) % 2 == 0, "glu needs an even size to halve")
    value, gate = x.chunk(2, dim)
    return value * sigmoid(gate)


@rule("glu_backward")
def _glu_backward(grad: Tensor, x: Tensor, dim: int) -> Tensor:
    value, gate = x.chunk(2, dim)
    gate = sigmoid(gate)
    return torch.cat([grad * gate, _sigmoid_backward(grad * value, gate)], dim)
