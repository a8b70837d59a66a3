"""Random numbers. They come from PyTorch's generator, and fill a tensor in index order."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from . import _elementary
from ._arithmetic import log
from ._native import as_array
from ._rules import Kind, Refusal, require, rule, working_type

Generator: TypeAlias = torch.Generator | None

# Normal numbers are made this many pairs at a time, so that temporaries stay in the cache.
_PAIRS = 8192


def _fractions(
    shape: Sequence[int], dtype: torch.dtype, generator: Generator
) -> Tensor:
    """Multiples of 2^-24, or of 2^-53 for f64, below 1. Scaling to that range is exact."""
    return torch.rand(shape, dtype=dtype, generator=generator, device="cpu")


@rule("uniform", Kind.RAW)
def _uniform(
    x: Tensor, low: float = 0, high: float = 1, generator: Generator = None
) -> Tensor:
    require(low <= high, f"uniform needs from <= to, and got {low} and {high}")
    values = _fractions(x.shape, working_type(x.dtype), generator)
    values = values.mul_(high - low).add_(low).to(x.dtype)
    # Rounding can reach the upper end, which the range leaves out.
    return values.masked_fill_(values == x.new_tensor(high), low)


def _standard_normal(
    shape: Sequence[int], dtype: torch.dtype, generator: Generator
) -> Tensor:
    """Box and Muller's transform, in f64."""
    count = math.prod(shape)
    pairs = torch.empty((count + 1) // 2, 2, dtype=working_type(dtype), device="cpu")
    for first in range(0, len(pairs), _PAIRS):
        block = as_array(pairs[first : first + _PAIRS])
        u, v = _fractions(block.shape, torch.float64, generator).numpy().T
        radius = np.sqrt(-2 * _elementary.log(1 - u))
        sine, cosine = _elementary.sine_and_cosine(v * math.tau)
        block[:, 0], block[:, 1] = radius * cosine, radius * sine
    return pairs.view(-1)[:count].view(shape)


@rule("normal.default", Kind.RAW)
def _normal_like(
    x: Tensor, mean: Any = 0, std: Any = 1, generator: Generator = None
) -> Tensor:
    require(bool((torch.as_tensor(std) >= 0).all()), "normal needs std >= 0")
    values = _standard_normal(x.shape, x.dtype, generator)
    return values.mul_(std).add_(mean).to(x.dtype)


def _filled(
    draw: Callable[..., Tensor], target: Tensor, generator: Generator
) -> Tensor:
    if target.is_meta:
        return target
    if not target.is_cpu:
        raise Refusal("it is defined only for dense tensors on the CPU")
    return target.copy_(draw(target, generator=generator))


def _new(
    make: Callable[..., Tensor],
    draw: Callable[..., Tensor],
    model: Any,
    generator: Generator = None,
    **options: Any,
) -> Tensor:
    return _filled(draw, make(model, **options), generator)


for _name, _draw in (("rand", _uniform), ("randn", _normal_like)):
    rule(_name, Kind.RAW)(partial(_new, torch.empty, _draw))
    rule(f"{_name}_like", Kind.RAW)(partial(_new, torch.empty_like, _draw))


@rule("normal", Kind.RAW)
def _normal(
    mean: Any,
    std: Any = 1,
    shape: Any = None,
    generator: Generator = None,
    **options: Any,
) -> Tensor:
    if shape is None:
        shape = torch.broadcast_shapes(*(torch.as_tensor(x).shape for x in (mean, std)))
        options["dtype"] = torch.result_type(mean, std)
    draw = partial(_normal_like, mean=mean, std=std)
    return _filled(draw, torch.empty(shape, **options), generator)


@rule("random", Kind.RAW)
def _integers(x: Tensor, *limits: int | None, generator: Generator = None) -> Tensor:
    return x.new_empty(x.shape).random_(*limits, generator=generator)


@rule("randint_like", Kind.RAW)
def _integers_like(
    x: Tensor, *limits: int, generator: Generator = None, **options: Any
) -> Tensor:
    result = torch.empty_like(x, **options)
    return result.copy_(_integers(result, *map(int, limits), generator=generator))


def _trials(shape: Sequence[int], chance: float, generator: Generator) -> Tensor:
    """One draw seeds NumPy's PCG64, which is several times as fast as PyTorch's generator."""
    require(0 <= chance <= 1, f"a probability must be from 0 to 1, and got {chance}")
    count = math.prod(shape)
    seed = torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator)
    words = np.random.PCG64(int(seed)).random_raw((count + 1) // 2).view(np.uint32)
    hits = words[:count] < round(chance * 2**32)
    return torch.from_numpy(hits.view(np.uint8)).view(shape)


@rule("bernoulli", Kind.RAW)
def _bernoulli(x: Tensor, chance: Any = None, generator: Generator = None) -> Tensor:
    if isinstance(chance, int | float):
        return _trials(x.shape, chance, generator).to(x.dtype, copy=True)
    chances = x if chance is None else chance
    require(
        bool(((chances >= 0) & (chances <= 1)).all()),
        "a probability must be from 0 to 1",
    )
    return (_fractions(x.shape, torch.float64, generator) < chances).to(x.dtype)


# The schema's default is left out of the arguments, and differs from that of `bernoulli`.
rule("bernoulli.float", Kind.RAW)(
    lambda x, chance=0.5, generator=None: _bernoulli(x, chance, generator)
)


@rule("native_dropout")
def _dropout(
    x: Tensor, chance: float, is_training: bool | None
) -> tuple[Tensor, Tensor]:
    if is_training is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = _trials(x.shape, 1 - chance, None).bool()
    return _dropout_backward(x, kept, 1 / (1 - chance) if chance < 1 else 0), kept


@rule("native_dropout_backward")
def _dropout_backward(grad: Tensor, kept: Tensor, scale: float) -> Tensor:
    return grad * kept * scale


def _waits(shape: Sequence[int], generator: Generator) -> Tensor:
    """Exponential numbers in f64. None is zero or infinite."""
    return -log(_fractions(shape, torch.float64, generator).clamp_min_(2**-54))


@rule("exponential")
def _exponential(x: Tensor, rate: float = 1, generator: Generator = None) -> Tensor:
    require(rate > 0, "exponential needs a positive rate")
    return (_waits(x.shape, generator) / rate).to(x.dtype)


@rule("multinomial")
def _multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Generator = None
) -> Tensor:
    require(
        weights.dim() in (1, 2)
        and bool(((weights >= 0) & weights.isfinite()).all())
        and bool((weights > 0).any(-1).all()),
        "multinomial needs rows of finite weights, none negative and not all zero",
    )
    require(
        count > 0 and (replacement or count <= weights.shape[-1]),
        f"cannot draw {count} samples from {weights.shape[-1]} categories",
    )
    if replacement:
        edges = np.add.accumulate(as_array(weights), -1, np.float64)
        ends = torch.from_numpy(edges).contiguous()
        draws = _fractions((*weights.shape[:-1], count), torch.float64, generator)
        return torch.searchsorted(ends, (1 - draws) * ends[..., -1:])
    speeds = weights / _waits(weights.shape, generator)
    return speeds.argsort(stable=True, descending=True)[..., :count].contiguous()
