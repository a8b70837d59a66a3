"""Matrix products, which are anygemm's GEMM at the `portable` level."""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

import anygemm

from ._native import as_array
from ._rules import Refusal, require, rule

DEVICE: ContextVar[str | int | None] = ContextVar("device", default=None)


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, for stacks of matrices that broadcast. The result is contiguous."""
    if a.dtype is not torch.float32 or b.dtype is not torch.float32:
        require(a.dtype is b.dtype, f"cannot multiply {a.dtype} by {b.dtype}")
        raise Refusal(f"matrix products have no portable form in {a.dtype}")
    stack = a.shape[:-2]
    if stack != b.shape[:-2]:
        stack = torch.broadcast_shapes(stack, b.shape[:-2])
    result = a.new_empty((*stack, a.shape[-2], b.shape[-1]))
    anygemm.matmul(
        as_array(a),
        as_array(b),
        out=as_array(result),
        bias=None if bias is None else as_array(bias),
        determinism="portable",
        device=DEVICE.get(),
        threads=torch.get_num_threads(),
    )
    return result


def _check(a: Tensor, b: Tensor, rank: int) -> None:
    first, second = a.shape, b.shape
    if not (
        len(first) == len(second) == rank
        and first[:-2] == second[:-2]
        and first[-1] == second[-2]
    ):
        raise RuntimeError(
            f"shapes {list(first)} and {list(second)} cannot be multiplied"
        )


def _plus(result: Tensor, c: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    """alpha * result + beta * c, in place. A beta of zero leaves c unread."""
    if alpha != 1:
        result.mul_(alpha)
    return result if beta == 0 else result.add_(c if beta == 1 else c * beta)


@rule("mm")
def _mm(a: Tensor, b: Tensor) -> Tensor:
    _check(a, b, 2)
    return product(a, b)


@rule("bmm")
def _bmm(a: Tensor, b: Tensor) -> Tensor:
    _check(a, b, 3)
    return product(a, b)


@rule("mv")
def _mv(a: Tensor, x: Tensor) -> Tensor:
    return _mm(a, x.unsqueeze(-1)).squeeze(1)


@rule("dot vdot")
def _dot(x: Tensor, y: Tensor) -> Tensor:
    return _mv(x.unsqueeze(0), y).squeeze(0)


@rule("addmm")
def _addmm(c: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    _check(a, b, 2)
    if not factors and c.shape == b.shape[1:]:
        # The epilogue adds a bias with the same rounding, and saves a pass.
        return product(a, b, c)
    return _plus(product(a, b), c, **factors)


@rule("baddbmm")
def _baddbmm(c: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    return _plus(_bmm(a, b), c, **factors)


@rule("addbmm")
def _addbmm(c: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    _check(a, b, 3)
    return _plus(product(a.transpose(0, 1).flatten(1), b.flatten(0, 1)), c, **factors)


@rule("addmv")
def _addmv(c: Tensor, a: Tensor, x: Tensor, **factors: Any) -> Tensor:
    return _plus(_mv(a, x), c, **factors)


@rule("addr")
def _addr(c: Tensor, x: Tensor, y: Tensor, **factors: Any) -> Tensor:
    return _plus(torch.outer(x, y), c, **factors)
