"""Pointwise arithmetic. Each step is one IEEE operation, so nothing can be fused."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from . import _elementary
from ._native import Function, apply, as_array
from ._rules import Kind, Refusal, require, rule

Operand: TypeAlias = Tensor | float

# The temporaries of an elementary function stay in the cache at this size.
_BLOCK = 8192
_MOST_MULTIPLIED_POWER = 4


def in_f64(function: Callable[..., Any], *operands: Operand) -> Tensor:
    """A NumPy function of broadcast operands, computed in f64 and rounded once."""
    dtype = next(each.dtype for each in operands if isinstance(each, Tensor))
    tensors = torch.broadcast_tensors(
        *(torch.as_tensor(each, dtype=dtype) for each in operands)
    )
    result = torch.empty_like(tensors[0])
    uses: Any = [["readonly"]] * len(tensors) + [["writeonly"]]
    blocks = np.nditer(
        [as_array(each) for each in (*tensors, result)],
        flags=["buffered", "external_loop", "zerosize_ok"],
        op_flags=uses,
        op_dtypes=[np.float64] * (len(tensors) + 1),
        casting="same_kind",
        buffersize=_BLOCK,
    )
    with np.errstate(all="ignore"), blocks:
        for *inputs, output in blocks:
            output[...] = function(*inputs)
    return result


for _name in (
    *("exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "erf", "erfc", "erfinv"),
):
    rule(_name, Kind.REAL)(partial(in_f64, getattr(_elementary, _name)))
for _name in ("fmod", "remainder", "floor_divide"):
    rule(_name, Kind.POINTWISE)(partial(in_f64, getattr(np, _name)))

log = partial(in_f64, _elementary.log)
log1p = partial(in_f64, _elementary.log1p)
expm1 = partial(in_f64, _elementary.expm1)


@rule("exp", Kind.REAL)
def exp(x: Tensor) -> Tensor:
    """The portable function for f32, and the elementary one for f64."""
    if x.dtype is torch.float64:
        return in_f64(_elementary.exp, x)
    return apply(Function.EXP, x)


@rule("sqrt", Kind.REAL)
def sqrt(x: Tensor) -> Tensor:
    """The correctly rounded root. PyTorch's comes from a library that may be an ulp off."""
    result = torch.empty_like(x)
    with np.errstate(invalid="ignore"):
        np.sqrt(as_array(x), out=as_array(result))
    return result


@rule("reciprocal", Kind.REAL)
def reciprocal(x: Tensor) -> Tensor:
    """A true division."""
    return torch.div(1, x)


@rule("rsqrt", Kind.REAL)
def rsqrt(x: Tensor) -> Tensor:
    """A root and then a division."""
    return reciprocal(sqrt(x))


def _times(x: Operand, factor: float) -> Operand:
    return x if factor == 1 else x * factor


@rule("add", Kind.POINTWISE, takes_out=True)
def _add(x: Tensor, y: Operand, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    return (torch.add if out is None else Tensor.add_)(x, _times(y, alpha))


@rule("sub", Kind.POINTWISE, takes_out=True)
def _sub(x: Tensor, y: Operand, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    return (torch.sub if out is None else Tensor.sub_)(x, _times(y, alpha))


@rule("rsub", Kind.POINTWISE)
def _rsub(x: Tensor, y: Operand, alpha: float = 1) -> Tensor:
    return torch.sub(y, _times(x, alpha))


@rule("mul", Kind.POINTWISE, takes_out=True)
def _mul(x: Tensor, y: Operand, out: Tensor | None = None) -> Tensor:
    return (torch.mul if out is None else Tensor.mul_)(x, y)


@rule("div", Kind.REAL, takes_out=True)
def _div(x: Tensor, y: Operand, out: Tensor | None = None) -> Tensor:
    return (torch.div if out is None else Tensor.div_)(x, y)


@rule("div.Tensor_mode div.Scalar_mode div.out_mode", Kind.POINTWISE)
def _rounded_div(x: Tensor, y: Operand, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "floor":
        return in_f64(np.floor_divide, x, y)
    require(rounding_mode in (None, "trunc"), f"no rounding mode is {rounding_mode}")
    return torch.div(x, y).trunc() if rounding_mode else torch.div(x, y)


@rule("addcmul", Kind.POINTWISE, takes_out=True)
def addcmul(
    x: Tensor, y: Tensor, z: Tensor, value: float = 1, out: Tensor | None = None
) -> Tensor:
    """x + (value * y) * z."""
    return _add(x, _times(y, value) * z, out=out)


@rule("addcdiv", Kind.POINTWISE, takes_out=True)
def addcdiv(
    x: Tensor, y: Tensor, z: Tensor, value: float = 1, out: Tensor | None = None
) -> Tensor:
    """x + (value * y) / z."""
    return _add(x, _times(y, value) / z, out=out)


@rule("lerp", Kind.POINTWISE, takes_out=True)
def lerp(x: Tensor, end: Tensor, weight: Operand, out: Tensor | None = None) -> Tensor:
    """Measures from the nearer end, so that weights of 0 and 1 are exact."""
    gap = end - x
    if isinstance(weight, Tensor):
        result = torch.where(
            weight.abs() < 0.5, x + gap * weight, end - gap * (1 - weight)
        )
    elif abs(weight) < 0.5:
        return _add(x, gap.mul_(weight), out=out)
    else:
        result = end - gap.mul_(1 - weight)
    return result if out is None else out.copy_(result)


@rule("pow", Kind.POINTWISE)
def power(x: Operand, y: Operand) -> Tensor:
    """Small whole powers are products, and powers of a half are roots."""
    if isinstance(x, Tensor) and not isinstance(y, Tensor):
        if abs(y) == 0.5:
            return sqrt(x) if y > 0 else rsqrt(x)
        if abs(y) in range(1, _MOST_MULTIPLIED_POWER + 1):
            product = torch.clone(x) if abs(y) == 1 else x * x
            for _ in range(int(abs(y)) - 2):
                product = product * x
            return product if y > 0 else reciprocal(product)
    return in_f64(_elementary.power, x, y)


@rule("xlogy", Kind.REAL)
def _xlogy(x: Operand, y: Operand) -> Tensor:
    return in_f64(
        lambda a, b: np.where((a == 0) & ~np.isnan(b), 0, a * _elementary.log(b)), x, y
    )


@rule("logit", Kind.REAL)
def _logit(x: Tensor, eps: float | None = None) -> Tensor:
    chances = x if eps is None else x.clamp(eps, 1 - eps)
    return in_f64(lambda p: _elementary.log(p / (1 - p)), chances)


@rule("logaddexp", Kind.REAL)
def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    gap = torch.where(x == y, 0, (x - y).abs())
    return torch.maximum(x, y) + log1p(exp(-gap))


# These round once at most, but not for complex numbers, which every rule refuses.
for _name in ("abs", "sgn", "frac", "softshrink"):
    rule(_name, Kind.POINTWISE)(getattr(torch.ops.aten, _name))


@rule("round", Kind.POINTWISE)
def _round(x: Tensor, decimals: int = 0) -> Tensor:
    if decimals != 0:
        raise Refusal("it has no definition with decimals")
    return torch.round(x)


def without_negative_zero(x: Tensor) -> Tensor:
    """Instruction sets disagree on which of two zeros is the greater. Works in place."""
    return x.add_(0.0)


def _choice(choose: Callable[..., Tensor], *operands: Any, **options: Any) -> Tensor:
    return without_negative_zero(choose(*operands, **options))


def _extreme(choose: Callable[..., Tensor], x: Tensor, y: Operand) -> Tensor:
    return _choice(choose, x, torch.as_tensor(y, dtype=x.dtype))


for _name in ("clamp", "clamp_min", "clamp_max", "relu"):
    rule(_name, Kind.POINTWISE)(partial(_choice, getattr(torch, _name)))
for _name in ("maximum", "minimum", "fmax", "fmin"):
    rule(_name, Kind.POINTWISE)(partial(_extreme, getattr(torch, _name)))
rule("hardtanh", Kind.POINTWISE)(partial(_choice, torch.ops.aten.hardtanh))


@rule("arange", Kind.RAW)
def _arange(*limits: float, dtype: torch.dtype | None = None, **options: Any) -> Tensor:
    # PyTorch's kernel checks the arguments, and gives the type and the length.
    result = torch.arange(*limits, dtype=dtype, **options)
    if not result.is_floating_point():
        return result
    start = limits[0] if len(limits) > 1 else 0
    step = limits[2] if len(limits) > 2 else 1
    return result.copy_(torch.arange(len(result)).double() * step + start)


@rule("linspace", Kind.RAW)
def _linspace(start: Operand, end: Operand, steps: int, **options: Any) -> Tensor:
    start, end = float(start), float(end)
    index = torch.arange(steps).double()
    step = (end - start) / max(steps - 1, 1)
    values = torch.where(
        index < steps / 2, start + index * step, end - (steps - 1 - index) * step
    )
    return torch.empty(steps, **options).copy_(values)
